//! A task runs once for each change, whatever crashes, and never for a rollback.

use stackhand::mins;
use stackhand_test::{Fault, check_crashes};

use crate::*;

#[tokio::test(start_paused = true)]
async fn limits_and_the_order_of_a_set_rerun_nothing_even_when_ecs_has_forgotten_the_task() {
    let (ecs, mut stack) = scene(job());
    let with = |[a, b]: [&str; 2], mut more: Value| {
        more["NetworkConfiguration"] =
            json!({"AwsvpcConfiguration": {"Subnets": [a, b], "SecurityGroups": [a, b]}});
        more["Tags"] = json!([{"Key": a}, {"Key": b}]);
        template(more)
    };
    let created = stack.create(with(["a", "b"], json!({}))).await;
    assert!(created.attribute("TaskArn").unwrap().contains(":task/main/"), "{created}");
    stack.wait(mins(600)).await;

    let limits = json!({"TimeoutSeconds": 900, "CapacityTimeoutSeconds": 1, "LogLines": 3});
    let updated = stack.update(with(["b", "a"], limits)).await;
    updated.assert_succeeded();
    took(&updated, 0..=2);
    assert_eq!((updated.id(), updated.model()), (created.id(), created.model()));
    assert_eq!(runs(&ecs), ["job:1"]);
}

#[tokio::test(start_paused = true)]
async fn a_new_revision_a_trigger_and_a_deliberate_return_each_run_it_without_delay() {
    let (ecs, mut stack) = scene(job());
    let mut last = stack.create(revision(1)).await;
    for next in [revision(2), revision(1), template(json!({"Trigger": "again"}))] {
        let updated = stack.update(next).await;
        updated.assert_succeeded();
        took(&updated, 84..=90);
        assert_ne!(updated.attribute("TaskArn"), last.attribute("TaskArn"));
        last = updated;
    }
    assert_eq!(runs(&ecs), ["job:1", "job:2", "job:1", "job:1"]);
}

#[tokio::test(start_paused = true)]
async fn no_kind_of_rollback_runs_the_old_task_even_when_ecs_has_forgotten_it() {
    let (ecs, mut stack) = scene(job());
    ecs.script("job:3", [Fate::crash()]);
    ecs.deregister_task_definition("job:4");
    let created = stack.create(revision(1)).await;
    let invalid = template(json!({"TaskDefinition": "job:5", "LaunchType": "MOON"}));
    for (next, succeeds) in
        [(revision(2), true), (revision(3), false), (revision(4), false), (invalid, false)]
    {
        stack.wait(mins(120)).await;
        assert_eq!(stack.begin_update(next).await.succeeded(), succeeds);
        stack.roll_back().await.assert_succeeded();
    }
    for pause in [0, 30, 600] {
        stack.cancel_after(secs(30));
        assert!(stack.update(revision(6)).await.was_cancelled());
        stack.wait(mins(pause)).await;
        let rolled_back = stack.roll_back().await;
        assert_eq!((rolled_back.id(), rolled_back.model()), (created.id(), created.model()));
        assert_eq!(listed(&ecs).await[0], 0, "the rollback must wait for the task");
        stack.settle().await;
    }
    assert_eq!(runs(&ecs).iter().filter(|it| *it == "job:1").count(), 1);
    assert!(ecs.requests("StopTask").is_empty());
}

#[tokio::test(start_paused = true)]
async fn no_crash_lost_answer_or_duplicate_starts_a_second_task() {
    let world = || {
        let ecs = account(job().after(secs(21)));
        (ecs.config(), move || runs(&ecs))
    };
    let versions = [revision(1), revision(2)];
    check_crashes(EcsTask::new, world, &versions).protocol(Protocol::Custom).retaining().await;
}

#[tokio::test(start_paused = true)]
async fn a_late_duplicate_of_a_request_that_waited_for_room_starts_no_second_task() {
    let (ecs, stack) = scene(job());
    ecs.block_placement(stackhand_sim::Placement::insufficient_memory().until(secs(100)));
    let mut stack = stack.fault(Fault::duplicate_after(mins(10)));
    stack.create(revision(1)).await.assert_succeeded();
    stack.wait(mins(15)).await;
    assert_eq!(listed(&ecs).await, [0, 1]);
    assert_eq!(ecs.requests("DescribeTaskDefinition").len(), 2, "the duplicate must do nothing");
}

#[tokio::test(start_paused = true)]
async fn throttling_starts_no_second_task() {
    let (ecs, stack) = scene(job());
    stack.fault(Fault::throttle(6)).create(revision(1)).await.assert_succeeded();
    assert_eq!(listed(&ecs).await, [0, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_task_whose_start_was_never_recorded_is_still_waited_for() {
    for (deaths, is_update) in [(1, false), (3, false), (1, true), (3, true)] {
        let (ecs, mut stack) = scene(job().after(mins(10)));
        if is_update {
            stack.create(revision(1)).await.assert_succeeded();
        }
        stack = stack.fault(Fault::crash_after("RunTask").times(deaths));
        if deaths == 1 {
            stack.cancel_after(secs(5));
        }
        let undone = if is_update {
            assert!(!stack.update(revision(2)).await.succeeded());
            stack.roll_back().await
        } else {
            assert!(!stack.create(revision(2)).await.succeeded());
            stack.delete().await
        };
        undone.assert_succeeded();
        assert_eq!(listed(&ecs).await, [0, 1 + usize::from(is_update)], "{deaths} {is_update}");
        assert!(ecs.requests("StopTask").is_empty());
        stack.settle().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_retry_after_an_update_that_was_not_rolled_back_runs_the_task() {
    let id = scene(job()).1.create(revision(1)).await.id().unwrap().to_owned();
    let changes = [("TimeoutSeconds", "10"), ("Group", "a"), ("LaunchType", "FARGAT")];
    for failed in changes.map(|(key, value)| second_revision_with(key, value)) {
        let (ecs, stack) = scene(job());
        stack.holding(&id, failed).update(revision(2)).await.assert_succeeded();
        assert_eq!(runs(&ecs), ["job:2"]);
    }
}

/// With no record of the resource, the framework replaces nothing without a change.
#[tokio::test(start_paused = true)]
async fn a_retry_that_cannot_run_the_task_fails_and_says_what_will() {
    let id = scene(job()).1.create(revision(1)).await.id().unwrap().to_owned();
    let (ecs, stack) = scene(job());
    let mut stack = stack.holding(&id, revision(2));
    fails_saying(&stack.update(revision(2)).await, &["Change Trigger"]);
    assert!(runs(&ecs).is_empty());
    stack.update(second_revision_with("Trigger", "again")).await.assert_succeeded();
    assert_eq!(runs(&ecs), ["job:2"]);
}

#[tokio::test(start_paused = true)]
async fn a_retry_that_carries_a_failed_tasks_id_is_never_taken_for_done() {
    for is_remembered in [true, false] {
        let ecs = account(job());
        let mut stack = used_stack_in(&ecs).await;
        ecs.script("job:1", [Fate::crash(), job()]);
        let failed = stack.create(revision(1)).await;
        assert!(!failed.succeeded());
        if !is_remembered {
            stack = stack_in(&ecs).holding(failed.id().unwrap(), revision(1));
        }
        let retried = stack.update(template(json!({"LogLines": 5}))).await;
        retried.assert_succeeded();
        assert_ne!(retried.id(), failed.id());
        assert_eq!(runs(&ecs), ["job:1", "job:1"], "{is_remembered}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_id_that_names_no_task_has_not_run() {
    let (ecs, stack) = scene(job());
    let mut stack = stack.holding("demo-Migration-1A2B3C4D5E6F", revision(1));
    stack.update(template(json!({"LogLines": 5}))).await.assert_succeeded();
    assert_eq!(runs(&ecs), ["job:1"]);
}

#[tokio::test(start_paused = true)]
async fn a_duplicate_runs_nothing_once_ecs_has_forgotten_the_task_or_during_a_later_release() {
    let (ecs, mut stack) = scene(job());
    stack.create(revision(1)).await.assert_succeeded();
    stack.redeliver(0, mins(62)).settle().await;
    for number in [2, 1, 2] {
        stack.redeliver(0, secs(10)).update(revision(number)).await.assert_succeeded();
    }
    assert_eq!(runs(&ecs), ["job:1", "job:2", "job:1", "job:2"]);
}

#[tokio::test(start_paused = true)]
async fn an_update_that_arrives_after_its_rollback_runs_nothing() {
    let (ecs, mut stack) = scene(job());
    stack.create(revision(1)).await.assert_succeeded();
    stack.hold_for(secs(90)).cancel_after(secs(5));
    assert!(stack.update(revision(2)).await.was_cancelled());
    stack.roll_back().await.assert_succeeded();
    stack.settle().await;
    assert_eq!(runs(&ecs), ["job:1"]);
}

#[tokio::test(start_paused = true)]
async fn no_task_ran_stays_true_when_room_comes_and_the_request_is_repeated() {
    let (ecs, mut stack) = scene(job());
    ecs.block_placement(stackhand_sim::Placement::insufficient_memory().until(secs(110)));
    let failed = stack.create(template(json!({"CapacityTimeoutSeconds": 60}))).await;
    fails_saying(&failed, &["No task ran"]);
    stack.delete().await.assert_succeeded();
    stack.redeliver(0, mins(2)).settle().await;
    assert_eq!(listed(&ecs).await, [0, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_retry_with_the_failed_tasks_id_and_properties_runs_it_even_when_ecs_has_forgotten() {
    let (ecs, mut stack) = scene(job());
    ecs.script("job:1", [Fate::crash(), job()]);
    assert!(!stack.create(revision(1)).await.succeeded());
    stack.wait(mins(600)).await;
    stack.update(revision(1)).await.assert_succeeded();
    assert_eq!(runs(&ecs), ["job:1", "job:1"]);
}

#[tokio::test(start_paused = true)]
async fn the_release_after_a_rollback_that_died_at_its_answer_runs_its_task() {
    let (ecs, mut stack) = scene(job());
    ecs.script("job:2", [Fate::crash()]);
    stack.create(revision(1)).await.assert_succeeded();
    assert!(stack.cancel_after(secs(5)).update(revision(2)).await.was_cancelled());
    stack.settle().await;
    let mut stack = stack.fault(Fault::crash_after("cloudformation:PutResponse"));
    stack.roll_back().await.assert_succeeded();
    stack.update(revision(3)).await.assert_succeeded();
    assert_eq!(runs(&ecs), ["job:1", "job:2", "job:3"]);
}

#[tokio::test(start_paused = true)]
async fn the_rollback_of_a_refused_update_succeeds_and_runs_nothing() {
    for refused in ["PutItem", "PutRule"] {
        let (ecs, mut stack) = scene(job());
        let created = stack.create(revision(1)).await;
        let mut stack = stack.fault(Fault::deny(refused));
        fails_saying(&stack.update(revision(2)).await, &[refused]);
        stack.roll_back().await.assert_succeeded();
        // CloudFormation updates back instead, if it has not had the answer.
        let mut stack = stack.holding(created.id().unwrap(), revision(2));
        let rolled_back = stack.update(revision(1)).await;
        rolled_back.assert_succeeded();
        assert_eq!((rolled_back.id(), runs(&ecs).len()), (created.id(), 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_retry_under_the_same_request_id_runs_anew() {
    let (ecs, mut stack) = scene(job());
    ecs.script("job:1", [Fate::crash(), job()]);
    let mut event = stack.create(json!({})).await.answer().clone();
    event.as_object_mut().unwrap().retain(|key, _| key == "StackId" || key == "LogicalResourceId");
    event["RequestType"] = json!("Create");
    event["RequestId"] = json!("again");
    event["ResourceType"] = json!("Custom::EcsTask");
    event["ServiceToken"] = json!("arn:aws:lambda:us-east-1:123456789012:function:handler");
    event["ResourceProperties"] = revision(1);
    for (second, status) in [(1, "FAILED"), (9, "SUCCESS")] {
        let query = format!("X-Amz-Date=20260101T00000{second}Z&X-Amz-Signature=keep-secret");
        event["ResponseURL"] =
            json!(format!("https://127.0.0.1:9/cloudformation-response/a%7Cx?{query}"));
        assert_eq!(stack.invoke(&event.to_string()).await.unwrap()["Status"], status);
    }
    assert_eq!(runs(&ecs), ["job:1", "job:1"]);
}
