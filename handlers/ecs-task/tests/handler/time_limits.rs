//! Waiting for room, stopping a task whose time is up, and letting a cancelled one finish.

use stackhand::mins;
use stackhand_sim::Placement;
use stackhand_test::Fault;

use crate::*;

#[tokio::test(start_paused = true)]
async fn room_that_comes_late_is_used_once_also_across_crashes() {
    for fault in [Fault::throttle(0), Fault::crash_after("RunTask").after(2)] {
        let (ecs, stack) = scene(job());
        ecs.block_placement(Placement::insufficient_memory().until(secs(100)));
        let mut stack = stack.function_timeout(secs(60)).fault(fault);
        stack.create(template(json!({}))).await.assert_succeeded();
        assert_eq!(listed(&ecs).await, [0, 1]);
        assert!(runs(&ecs).len() > 1, "a token that found no room must not be the only one");
    }
}

#[tokio::test(start_paused = true)]
async fn room_that_never_comes_is_named_when_its_time_is_up() {
    for (limits, name, seconds) in [
        (json!({}), "CapacityTimeoutSeconds", 300..=325),
        (json!({"CapacityTimeoutSeconds": 0}), "CapacityTimeoutSeconds", 0..=1),
        (json!({"CapacityTimeoutSeconds": 3600}), "ServiceTimeout", 3300..=3590),
    ] {
        let (ecs, mut stack) = scene(job());
        ecs.block_placement(Placement::insufficient_memory());
        let failed = stack.create(template(limits)).await;
        fails_saying(&failed, &["enough free memory", "No task ran", name]);
        took(&failed, seconds);
        assert!(failed.largest_context() <= 1024);
        stack.delete().await.assert_succeeded();
    }
}

#[tokio::test(start_paused = true)]
async fn a_lack_of_room_that_comes_as_an_error_is_waited_out_or_named() {
    for (words, advice) in [
        ("Tasks provisioning capacity limit exceeded.", "Start fewer tasks"),
        ("You've reached the limit on the number of tasks you can run concurrently", "AWS Support"),
        ("Capacity is unavailable at this time.", "other Availability Zones"),
    ] {
        let (ecs, mut stack) = scene(job());
        ecs.refuse("RunTask", secs(60), "ClientException", words);
        stack.create(revision(1)).await.assert_succeeded();
        ecs.refuse("RunTask", mins(60), "ClientException", words);
        fails_saying(&stack.update(revision(2)).await, &[advice, "No task ran"]);
        assert_eq!(listed(&ecs).await, [0, 1]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stop_that_is_denied_because_it_has_taken_effect_is_no_failure() {
    for lag in [0, 15] {
        let (ecs, stack) = scene(Fate::healthy());
        let stack =
            stack.fault(Fault::lose_answer("StopTask")).fault(Fault::deny("StopTask").after(1));
        let mut stack = stack.fault(Fault::stale("DescribeTasks", secs(lag)));
        let failed = stack.create(template(json!({"TimeoutSeconds": 120}))).await;
        fails_saying(&failed, &["and was stopped."]);
        assert_eq!(failed.calls().iter().filter(|it| *it == "ecs:StopTask").count(), 2);
        assert_eq!(listed(&ecs).await, [0, 1]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_that_never_ends_is_stopped_at_the_nearer_limit() {
    for (limits, name, seconds) in [
        (json!({"TimeoutSeconds": 120, "LogLines": 1}), "within TimeoutSeconds (120 s)", 144..=154),
        (json!({"ServiceTimeout": 400, "LogLines": 1}), "ServiceTimeout", 254..=324),
    ] {
        let (ecs, mut stack) = scene(Fate::healthy().log(["waiting for a lock"]));
        let failed = stack.create(template(limits)).await;
        fails_saying(&failed, &[name, "and was stopped.", "container job", "waiting for a lock"]);
        took(&failed, seconds);
        assert_eq!(listed(&ecs).await, [0, 1]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_that_never_starts_says_what_held_it_up() {
    let (_, mut stack) = scene(Fate::dependency_hangs());
    let failed = stack.create(template(json!({"TimeoutSeconds": 200}))).await;
    fails_saying(&failed, &["TimeoutSeconds", "another depends on failed", "log-router"]);
}

#[tokio::test(start_paused = true)]
async fn a_task_that_cannot_be_seen_or_stopped_is_not_called_stopped() {
    for (fault, words) in [
        (Fault::deny("StopTask"), "may still be running"),
        (Fault::deny("DescribeTasks"), "may still be running"),
        (Fault::fail("DescribeTasks", 500, "ServerException"), "TimeoutSeconds"),
    ] {
        let (_, stack) = scene(Fate::healthy());
        let failed = stack.fault(fault).create(template(json!({"TimeoutSeconds": 60}))).await;
        fails_saying(&failed, &[words]);
        assert!(!failed.reason().contains("was stopped"), "{failed}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_delete_waits_for_a_cancelled_task_but_only_for_the_rest_of_its_time() {
    for (fate, seconds, stops) in
        [(job().after(mins(4)), 232..=244, 0), (Fate::healthy(), 292..=309, 1)]
    {
        let (ecs, mut stack) = scene(fate);
        stack.cancel_after(secs(30));
        assert!(stack.create(template(json!({"TimeoutSeconds": 300}))).await.was_cancelled());
        let deleted = stack.delete().await;
        deleted.assert_succeeded();
        took(&deleted, seconds);
        assert_eq!((listed(&ecs).await, ecs.requests("StopTask").len()), ([0, 1], stops));
        stack.settle().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_delete_succeeds_when_ecs_has_forgotten_the_task() {
    let (_, mut stack) = scene(job());
    stack.create(template(json!({}))).await.assert_succeeded();
    stack.wait(mins(600)).await;
    stack.delete().await.assert_succeeded();
}

#[tokio::test(start_paused = true)]
async fn a_delete_leaves_a_task_alone_that_something_else_started() {
    let (ecs, stack) = scene(Fate::healthy());
    let run = Client::new(&ecs.config()).run_task().cluster("main").task_definition("other:1");
    let id = format!("{}|0", run.send().await.unwrap().tasks()[0].task_arn().unwrap());
    let mut stack = stack.holding(&id, template(json!({"TimeoutSeconds": 1})));
    stack.delete().await.assert_succeeded();
    assert_eq!(listed(&ecs).await, [1, 0]);
}
