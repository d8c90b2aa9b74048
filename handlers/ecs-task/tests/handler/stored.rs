//! Operations under way outlive a deployment of the handler, so every release must finish these.
//!
//! `stored.jsonl` has a wake-up input for each step of a create whose task waits for room and then never
//! ends. Revision 2's `stored-2.jsonl` has the same for one that waits for an earlier task.
//! Lines are only ever added to them.

use aws_sdk_ecs::types::Tag;

use crate::*;

const TASK: &str = "arn:aws:ecs:us-east-1:123456789012:task/main/9e3779b97f4a7c150000000000000000";
const SECOND_TASK: &str =
    "arn:aws:ecs:us-east-1:123456789012:task/main/3c6ef372fe94f82a0000000000000001";

#[tokio::test(start_paused = true)]
async fn every_stored_operation_resumes_to_its_end_with_one_task() {
    for line in include_str!("stored.jsonl").lines() {
        let (ecs, mut stack) = scene(Fate::healthy());
        let client = Client::new(&ecs.config());
        if line.contains(TASK) {
            client.run_task().cluster("main").task_definition("job:1").send().await.unwrap();
        }
        if line.contains(r#""n":"stop""#) {
            client.stop_task().cluster("main").task(TASK).send().await.unwrap();
        }
        let resumed = stack.resume(&serde_json::from_str(line).unwrap()).await;
        fails_saying(&resumed, &["TimeoutSeconds (120 s), and was stopped", "container job"]);
        assert!(resumed.id().unwrap().starts_with(TASK));
        assert_eq!(listed(&ecs).await, [0, 1]);
    }
}

#[tokio::test(start_paused = true)]
async fn so_does_one_that_waits_for_an_earlier_task() {
    for line in include_str!("stored-2.jsonl").lines() {
        let (ecs, mut stack) = scene(Fate::healthy());
        let client = Client::new(&ecs.config());
        let run = client.run_task().cluster("main").task_definition("job:1");
        let origin = Tag::builder().key("stackhand:origin").value("stamp 60").build();
        run.clone().tags(origin).send().await.unwrap();
        let stop = client.stop_task().cluster("main");
        if line.contains(r#"\"n\":\"earlier\",\"v\""#) {
            stop.clone().task(TASK).send().await.unwrap();
        }
        if line.contains(SECOND_TASK) {
            run.send().await.unwrap();
        }
        if line.contains(r#"\"n\":\"stop\""#) {
            stop.task(SECOND_TASK).send().await.unwrap();
        }
        let resumed = stack.resume(&serde_json::from_str(line).unwrap()).await;
        fails_saying(&resumed, &["TimeoutSeconds (120 s), and was stopped", "container job"]);
        assert!(resumed.id().unwrap().starts_with(SECOND_TASK));
        assert_eq!(listed(&ecs).await, [0, 2]);
    }
}
