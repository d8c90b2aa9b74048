//! No task runs beside an earlier one of its resource, and none is stopped before its own time is up.

use stackhand::mins;
use stackhand_sim::Placement;
use stackhand_test::Fault;

use crate::*;

/// Leaves a task of `properties` running, which its create has lost from sight. Returns its id.
async fn lose_task(ecs: &Ecs, properties: Value) -> String {
    let stack = used_stack_in(ecs).await;
    let failed = stack.fault(Fault::deny("DescribeTasks")).create(properties).await;
    fails_saying(&failed, &["may still be running"]);
    failed.id().unwrap().to_owned()
}

fn long_job() -> Ecs {
    let ecs = account(job());
    ecs.script("job:2", [job().after(secs(500))]);
    ecs
}

/// The last task was not started until the earlier one, of `seconds`, had ended.
#[track_caller]
fn ran_after(outcome: &Outcome, seconds: u64) {
    outcome.assert_succeeded();
    took(outcome, seconds + 80..=seconds + 130);
}

#[tokio::test(start_paused = true)]
async fn a_create_waits_for_a_task_that_was_lost_from_sight() {
    let ecs = long_job();
    lose_task(&ecs, revision(2)).await;
    ran_after(&stack_in(&ecs).function_timeout(secs(60)).create(revision(1)).await, 500);
    assert!(ecs.requests("StopTask").is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_release_waits_for_a_task_in_the_old_cluster() {
    let ecs = long_job();
    let old = second_revision_with("Cluster", "old");
    let id = lose_task(&ecs, old.clone()).await;
    ran_after(&stack_in(&ecs).holding(&id, old).begin_update(revision(1)).await, 500);
}

#[tokio::test(start_paused = true)]
async fn a_retry_without_a_rollback_waits_for_a_task_that_reads_do_not_show_yet() {
    let ecs = long_job();
    let mut stack = stack_in(&ecs).fault(Fault::stale("ListTasks", secs(15)));
    stack.create(revision(1)).await.assert_succeeded();
    let mut stack = stack.fault(Fault::crash_after("RunTask"));
    assert!(stack.cancel_after(secs(2)).update(revision(2)).await.was_cancelled());
    let retried = stack.begin_update(revision(3)).await;
    retried.assert_succeeded();
    assert!(retried.elapsed() > secs(550), "{:?}", retried.elapsed());
}

#[tokio::test(start_paused = true)]
async fn the_wait_for_room_begins_when_the_earlier_task_has_ended() {
    let ecs = long_job();
    lose_task(&ecs, revision(2)).await;
    ecs.block_placement(Placement::insufficient_memory().until(secs(600)));
    ran_after(&stack_in(&ecs).create(revision(1)).await, 600);
}

#[tokio::test(start_paused = true)]
async fn an_earlier_task_is_stopped_by_its_own_time_limit_and_not_by_the_new_ones() {
    let ecs = long_job();
    lose_task(&ecs, second_revision_with("TimeoutSeconds", 300)).await;
    ran_after(&stack_in(&ecs).create(template(json!({"TimeoutSeconds": 90}))).await, 324);
    assert_eq!(ecs.requests("StopTask").len(), 1);
}

#[tokio::test(start_paused = true)]
async fn nothing_runs_if_the_earlier_task_outlasts_the_request_or_cannot_be_looked_for() {
    for (fault, words) in [
        (Fault::throttle(0), "has not ended. No task ran"),
        (Fault::deny("ListTasks"), "ListTasks"),
        (Fault::deny("DescribeTasks"), "DescribeTasks"),
    ] {
        let ecs = long_job();
        lose_task(&ecs, revision(2)).await;
        let hasty = template(json!({"ServiceTimeout": 300}));
        fails_saying(&stack_in(&ecs).fault(fault).create(hasty).await, &[words]);
        assert_eq!((runs(&ecs).len(), listed(&ecs).await), (1, [1, 0]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_rollback_that_runs_out_of_time_leaves_the_task_and_says_so() {
    let ecs = long_job();
    let mut stack = stack_in(&ecs);
    let hasty = template(json!({"ServiceTimeout": 300, "TimeoutSeconds": 100}));
    stack.create(hasty).await.assert_succeeded();
    assert!(stack.cancel_after(secs(10)).update(revision(2)).await.was_cancelled());
    fails_saying(&stack.roll_back().await, &["was left running", "ServiceTimeout"]);
    assert_eq!((listed(&ecs).await, ecs.requests("StopTask").len()), ([1, 1], 0));
    stack.settle().await;
}

#[tokio::test(start_paused = true)]
async fn so_does_a_delete_whatever_time_limit_its_properties_have() {
    let ecs = long_job();
    let id = lose_task(&ecs, revision(2)).await;
    let hasty = template(json!({"ServiceTimeout": 300, "TimeoutSeconds": 10, "Cluster": "other"}));
    let mut stack = stack_in(&ecs).holding(&id, hasty);
    fails_saying(&stack.delete().await, &["was left running"]);
    stack.wait(mins(5)).await;
    stack.delete().await.assert_succeeded();
    assert!(ecs.requests("StopTask").is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_retry_with_the_id_of_a_running_task_waits_for_its_verdict() {
    for (exit_code, count) in [(0, 1), (1, 2)] {
        let ecs = account(job());
        ecs.script("job:1", [job().exit_code(exit_code), job()]);
        let id = lose_task(&ecs, revision(1)).await;
        let mut stack = stack_in(&ecs).holding(&id, revision(1));
        stack.update(template(json!({"LogLines": 5}))).await.assert_succeeded();
        assert_eq!(listed(&ecs).await, [0, count]);
    }
}
