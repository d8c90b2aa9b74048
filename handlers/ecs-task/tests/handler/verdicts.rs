//! What counts as success, and how a failure is explained.

use stackhand_test::Fault;

use crate::*;

#[tokio::test(start_paused = true)]
async fn each_failure_is_explained_soon_and_not_retried() {
    for (fate, stopped_at, words) in [
        (Fate::crash(), 75, "container job, exit code 1"),
        (Fate::out_of_memory().exit_code(0), 73, "Out of memory"),
        (Fate::spot().exit_code(0), 60, "Spot Task was interrupted"),
        (Fate::image_missing(), 114, "not found"),
        (Fate::dependency_failed(), 65, "container log-router, exit code 1"),
    ] {
        let (ecs, mut stack) = scene(fate);
        let failed = stack.create(template(json!({}))).await;
        fails_saying(&failed, &[words]);
        took(&failed, stopped_at..=stopped_at + 6);
        stack.delete().await.assert_succeeded();
        assert_eq!(runs(&ecs).len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_killed_essential_container_fails_the_task_unless_the_job_is_known() {
    let command = json!({"ContainerOverrides": [{"Name": "app", "Command": ["migrate"]}]});
    for (changes, is_job_known) in [(json!({}), false), (json!({"Overrides": command}), true)] {
        let (ecs, mut stack) = scene(job());
        let define = |is_essential: bool| {
            let agent = json!({"name": "agent", "essential": is_essential});
            ecs.register_task_definition("job:1", [json!({"name": "app"}), agent]);
        };
        // After a success the simulator kills only what was not essential at the launch.
        define(false);
        let redefine = async {
            tokio::time::sleep(secs(30)).await;
            define(true);
        };
        let (outcome, ()) = tokio::join!(stack.create(template(changes)), redefine);
        if is_job_known {
            outcome.assert_succeeded();
        } else {
            fails_saying(&outcome, &["may be the job", "container agent, exit code 137"]);
        }
        assert_eq!(runs(&ecs).len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn log_lines_are_read_only_when_asked_for_and_never_stored_in_a_rule() {
    for lines in [0, 2] {
        let (_, stack) = scene(Fate::crash().log(["starting", "KeyError: 'DATABASE_URL'"]));
        let failed = stack.without_table().create(template(json!({"LogLines": lines}))).await;
        fails_saying(&failed, &["group /ecs/job"]);
        assert_eq!(failed.reason().contains("DATABASE_URL"), lines > 0);
        assert!(!failed.stored().iter().any(|it| it.to_string().contains("DATABASE_URL")));
    }
}

#[tokio::test(start_paused = true)]
async fn a_telling_log_line_has_its_own_next_step() {
    let (_, mut stack) = scene(Fate::crash().log(["exec /app/migrate: exec format error"]));
    let failed = stack.create(template(json!({"LogLines": 5}))).await;
    fails_saying(&failed, &["RuntimePlatform", "Last log lines: exec /app/migrate"]);
}

#[tokio::test(start_paused = true)]
async fn stale_reads_change_no_verdict() {
    let (_, stack) = scene(job());
    let mut stack = stack.fault(Fault::stale("DescribeTasks", secs(15)));
    stack.create(template(json!({}))).await.assert_succeeded();
}

#[tokio::test(start_paused = true)]
async fn nothing_runs_if_its_verdict_could_not_be_known() {
    let (ecs, stack) = scene(job());
    let failed =
        stack.fault(Fault::deny("DescribeTaskDefinition")).create(template(json!({}))).await;
    fails_saying(&failed, &["TaskDefinition", "DescribeTaskDefinition"]);
    assert!(runs(&ecs).is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_refusal_has_its_next_step() {
    let (ecs, mut stack) = scene(job());
    ecs.deregister_task_definition("job:1");
    fails_saying(&stack.create(template(json!({}))).await, &["inactive", "Register the revision"]);
}
