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
