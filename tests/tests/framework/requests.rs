//! Requests that come late, again or out of order, and what may be removed because of them.

use serde_json::{Value, json};
use stackhand::{mins, secs};
use stackhand_test::{Fault, Outcome, Protocol, Stack};

use crate::cancellations::findable;
use crate::widget::*;

fn count(outcome: &Outcome, prefix: &str) -> usize {
    outcome.calls().iter().filter(|call| call.starts_with(prefix)).count()
}

fn renamed(name: &str) -> Value {
    with(version(2), "Name", name)
}

/// With a table, neither of these needs the stack's events.
fn blind(stack: Stack) -> Stack {
    stack.fault(Fault::deny("DescribeStackEvents"))
}

#[tokio::test(start_paused = true)]
async fn a_healthy_create_is_cheap_and_its_rule_holds_nothing() {
    let mut stack = stack(Protocol::Custom).0;
    let created = stack.create(with(version(1), "Password", "correct-horse")).await;
    assert!(count(&created, "events:") <= 7 && count(&created, "dynamodb:") <= 16);
    assert!(created.largest_input() <= 400);
    let updated = stack.update(version(2)).await;
    assert!(count(&updated, "events:") <= 5 && count(&updated, "dynamodb:") <= 16);
    assert_eq!(count(&updated, "cloudformation:Describe"), 0);
}

#[tokio::test(start_paused = true)]
async fn no_earlier_request_that_comes_again_changes_anything() {
    for delay in [0, 20, 3000, 20_000] {
        let (stack, service) = findable();
        let mut stack = blind(stack);
        stack.create(version(1)).await.assert_succeeded();
        stack.update(version(0)).await.assert_succeeded();
        assert!(stack.cancel_after(secs(15)).update(renamed("x")).await.was_cancelled());
        stack.roll_back().await.assert_succeeded();
        stack.update(renamed("x")).await.assert_succeeded();
        stack.update(version(3)).await.assert_succeeded();
        for request in 0..8 {
            stack.redeliver(request, secs(delay));
        }
        assert_succeeds!(stack.update(version(4)).await);
        stack.settle().await;
        assert_eq!(service.widgets(), ["w:4"], "{delay}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_late_delete_spares_what_was_made_again_with_or_without_a_table() {
    for set_up in [blind, Stack::without_table] {
        let (stack, service) = findable();
        let mut stack = set_up(stack);
        stack.create(version(1)).await.assert_succeeded();
        stack.delete().await.assert_succeeded();
        stack.create(version(2)).await.assert_succeeded();
        stack.redeliver(1, secs(5)).settle().await;
        assert_eq!(service.widgets(), ["w:2"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_that_its_undoing_overtakes_never_runs() {
    for delay in [3, 90, 5000] {
        for change in [version(2), renamed("x"), with(version(2), "Kind", "other")] {
            let (stack, service) = stack(Protocol::Custom);
            let mut stack = blind(stack);
            stack.create(version(1)).await.assert_succeeded();
            let cancelled = stack.hold_for(secs(delay)).cancel_after(secs(0)).update(change).await;
            assert!(cancelled.was_cancelled());
            assert_eq!(stack.roll_back().await.id(), Some("w"));
            stack.settle().await;
            assert_eq!(service.widgets(), ["w:1"], "{delay}");
        }
        let (stack, service) = findable();
        let mut stack = blind(stack);
        assert!(
            stack
                .hold_for(secs(delay))
                .cancel_after(secs(0))
                .create(version(1))
                .await
                .was_cancelled()
        );
        assert_succeeds!(stack.delete().await);
        stack.settle().await;
        assert!(service.widgets().is_empty(), "{delay}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_deadline_runs_from_the_urls_date() {
    let within = |number| with(version(number), "ServiceTimeout", 400);
    assert_succeeds!(stack(Protocol::Custom).0.hold_for(secs(120)).create(within(1)).await);
    assert_fails!(
        stack(Protocol::Custom).0.hold_for(secs(120)).create(within(STUCK)).await,
        "ServiceTimeout"
    );

    let (mut stack, service) = stack(Protocol::Custom);
    assert_fails!(stack.hold_for(secs(390)).create(within(1)).await, "imed out before");
    assert!(service.widgets().is_empty());
}

#[tokio::test(start_paused = true)]
async fn what_a_cancelled_create_identified_is_removed_however_late_and_with_no_stamp() {
    for delay in [0, 3, 200, 60 * 24 * 30] {
        let (mut stack, service) = stack(Protocol::Custom);
        assert!(stack.cancel_after(secs(2)).create(version(1)).await.was_cancelled());
        stack.wait(mins(delay)).await;
        assert_succeeds!(stack.delete().await);
        assert!(service.widgets().is_empty(), "{delay}");
    }
}

#[tokio::test(start_paused = true)]
async fn without_the_events_only_what_was_never_answered_is_removed() {
    for (delay, left) in [(0, 0), (10, 1)] {
        let (stack, service) = findable();
        let mut stack = blind(stack);
        assert!(stack.cancel_after(secs(2)).create(version(1)).await.was_cancelled());
        stack.wait(mins(delay)).await;
        let deleted = stack.delete().await;
        assert_succeeds!(deleted);
        assert_eq!(service.widgets().len(), left);
        assert_eq!(deleted.logs().iter().filter(|line| line.contains("so it stays")).count(), left);
    }
}

#[tokio::test(start_paused = true)]
async fn a_retained_resource_stays_however_little_its_successor_stored() {
    let faults = [
        Fault::crash_after("GetItem"),
        Fault::crash_after("PutItem"),
        Fault::crash_after("PutRule"),
        Fault::fail("PutRule", 400, "LimitExceededException"),
        Fault::fail("PutItem", 400, "ThrottlingException"),
        Fault::deny("GetItem"),
        Fault::deny("DescribeStackEvents"),
    ];
    for fault in faults {
        for (properties, set_up) in
            [(version(1), Stack::with_table as fn(_) -> _), (json!({}), Stack::without_table)]
        {
            let (stack, service) = findable();
            let mut stack = set_up(stack);
            let retained = stack.create(properties.clone()).await;
            let mut stack = stack.fault(fault.clone());
            let _ = stack.cancel_after(secs(0)).create(properties).await;
            stack.wait(mins(10)).await;
            assert_succeeds!(stack.delete().await);
            let is_retained = |it: &String| it.starts_with(retained.id().unwrap());
            assert!(service.widgets().iter().any(is_retained), "{fault:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn of_a_retained_and_a_lost_resource_only_the_lost_one_goes() {
    for set_up in [Stack::with_table, Stack::without_table] {
        let (stack, service) = findable();
        let mut stack = set_up(stack);
        let retained = stack.create(json!({"Version": 1})).await;
        assert!(stack.cancel_after(secs(5)).create(json!({"Version": 1})).await.was_cancelled());
        stack.settle().await;
        assert_succeeds!(stack.delete().await);
        assert_eq!(service.widgets(), [format!("{}:1", retained.id().unwrap())]);
    }
}

#[tokio::test(start_paused = true)]
async fn the_same_release_after_its_rollback_is_no_rollback() {
    for set_up in [Stack::with_table, Stack::without_table] {
        let (stack, service) = findable();
        let mut stack = set_up(stack);
        stack.create(version(1)).await.assert_succeeded();
        assert!(stack.cancel_after(secs(15)).update(renamed("x")).await.was_cancelled());
        stack.wait(mins(3)).await;
        assert_eq!(stack.roll_back().await.id(), Some("w"));
        assert_eq!(service.widgets(), ["w:1"]);
        assert_eq!(stack.update(renamed("x")).await.id(), Some("x"));
        assert_eq!(service.widgets(), ["x:2"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_retry_of_a_cancelled_rename_renames_though_its_old_properties_are_the_new() {
    let (mut stack, service) = stack(Protocol::Custom);
    stack.create(version(1)).await.assert_succeeded();
    assert!(stack.cancel_after(secs(15)).update(renamed("x")).await.was_cancelled());
    assert_eq!(stack.update(renamed("x")).await.id(), Some("x"));
    assert_eq!(service.widgets(), ["x:2"]);
}

#[tokio::test(start_paused = true)]
async fn a_write_that_loses_its_reply_or_its_process_changes_nothing() {
    for fault in [Fault::lose_answer("PutItem"), Fault::crash_after("PutItem")] {
        for spared in 0..8 {
            let (stack, service) = stack(Protocol::Custom);
            let mut stack = stack.fault(fault.clone().after(spared));
            assert_succeeds!(stack.create(version(1)).await);
            stack.assert_faults_struck();
            assert_eq!(service.widgets(), ["w:1"]);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn events_that_lag_prove_nothing_against_what_a_retried_create_made() {
    let (stack, service) = findable();
    let mut stack = stack.fault(Fault::stale("DescribeStackEvents", mins(10)));
    assert!(stack.cancel_after(secs(2)).create(json!({"Version": 1})).await.was_cancelled());
    stack.wait(mins(3)).await;
    // A late request reads the events, and the clean-up then gets the same ones.
    let retried = stack.hold_for(secs(50)).update(json!({"Version": 1})).await;
    assert_eq!(service.widgets(), [format!("{}:1", retried.id().unwrap())]);
}

#[tokio::test(start_paused = true)]
async fn a_queued_delete_leaves_what_the_stack_has_retained_meanwhile() {
    for (statuses, left) in [(&["DELETE_FAILED"][..], 0), (&["DELETE_FAILED", "DELETE_SKIPPED"], 1)]
    {
        let (mut stack, service) = stack(Protocol::Custom);
        let created = stack.create(version(1)).await;
        let delete = json!({
            "RequestType": "Delete", "RequestId": "queued", "PhysicalResourceId": "w",
            "StackId": created.answer()["StackId"], "LogicalResourceId": "Resource",
            "ResourceType": "Custom::Resource", "ResourceProperties": version(1),
            "ResponseURL": "https://127.0.0.1:9/cloudformation-response/queued?X-Amz-Date=20300101T000500Z",
        });
        stack.wait(mins(10)).await;
        statuses.iter().for_each(|status| stack.record_event(status, "w"));
        stack.invoke(&delete.to_string()).await.unwrap();
        stack.settle().await;
        assert_eq!(service.widgets().len(), left, "{statuses:?}");
    }
}
