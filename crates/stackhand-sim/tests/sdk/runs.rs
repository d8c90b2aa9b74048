use crate::{Account, refused, wait};
use aws_sdk_ecs::operation::run_task::builders::RunTaskFluentBuilder;
use aws_sdk_ecs::types::{ContainerOverride, Tag, Task, TaskField, TaskOverride};
use serde_json::json;
use stackhand_sim::{Ecs, Fate, Placement};

impl Account {
    fn run(&self) -> RunTaskFluentBuilder {
        self.client.run_task().cluster("main").task_definition("job:1")
    }

    async fn task(&self, arn: &str, include: Option<TaskField>) -> Task {
        let describe = self.client.describe_tasks().cluster("main").tasks(arn);
        describe.set_include(include.map(|it| vec![it])).send().await.unwrap().tasks()[0].clone()
    }
}

#[tokio::test(start_paused = true)]
async fn a_job_keeps_what_it_was_run_with_and_ends_by_itself() {
    let account = Account::new();
    account.ecs.script("job:1", [Fate::job()]);
    let command = ContainerOverride::builder().name("job").command("migrate").build();
    let overrides = TaskOverride::builder().container_overrides(command).build();
    let tag = Tag::builder().key("team").value("web").build();
    let run = account.run().group("migrations").started_by("me").tags(tag.clone());
    let started = run.overrides(overrides.clone()).send().await.unwrap();
    let arn = started.tasks()[0].task_arn().unwrap();
    let list = |by| account.client.list_tasks().cluster("main").started_by(by).send();
    assert_eq!(list("me").await.unwrap().task_arns(), [arn]);
    assert!(list("you").await.unwrap().task_arns().is_empty());

    wait(59).await;
    let running = account.task(arn, None).await;
    assert_eq!((running.last_status(), running.tags()), (Some("RUNNING"), &[][..]));
    wait(25).await;
    let task = account.task(arn, Some(TaskField::Tags)).await;
    assert_eq!((task.group(), task.started_by()), (Some("migrations"), Some("me")));
    assert_eq!((task.tags(), task.overrides()), (&[tag][..], Some(&overrides)));
    assert_eq!(task.stop_code().unwrap().as_str(), "EssentialContainerExited");
    let exits: Vec<_> = task.containers().iter().map(|it| it.exit_code()).collect();
    assert_eq!(exits, [Some(137), Some(0)]);
}

#[tokio::test(start_paused = true)]
async fn a_lack_of_room_is_a_failure_in_the_reply_and_an_empty_cluster_a_refusal() {
    let account = Account::new();
    for (block, reason) in [
        (Placement::insufficient_memory(), "RESOURCE:MEMORY"),
        (Placement::insufficient_cpu(), "RESOURCE:CPU"),
        (Placement::port_in_use(), "RESOURCE:PORTS"),
        (Placement::missing_attribute(), "ATTRIBUTE"),
    ] {
        account.ecs.block_placement(block);
        let reply = account.run().send().await.unwrap();
        assert_eq!((reply.tasks().len(), reply.failures()[0].reason()), (0, Some(reason)));
    }
    account.ecs.block_placement(Placement::no_instances());
    refused(account.run().send().await, "No Container Instances were found in your cluster");
}

#[tokio::test(start_paused = true)]
async fn a_registered_definition_and_the_region_show_on_its_tasks() {
    let account = Account::on(Ecs::new().in_region("aws-cn", "cn-north-1"));
    let proxy = json!({ "name": "proxy", "image": "envoy:1", "essential": false });
    account
        .ecs
        .register_task_definition("job:1", [proxy, json!({ "name": "app", "image": "shop:7" })]);
    account.ecs.script("job:1", [Fate::image_missing()]);
    let started = account.run().send().await.unwrap();
    let arn = started.tasks()[0].task_arn().unwrap();
    assert!(arn.starts_with("arn:aws-cn:ecs:cn-north-1:"), "{arn}");
    wait(90).await;
    let task = account.task(arn, None).await;
    let names: Vec<_> = task.containers().iter().filter_map(|it| it.name()).collect();
    assert_eq!(names, ["proxy", "app"]);
    assert!(task.stopped_reason().unwrap().ends_with("shop:7: not found"));
}
