//! Crashes, duplicates and an unreliable AWS.

use stackhand::{Check, Code, New, Op, Result, mins, secs};
use stackhand_test::{Fault, Outcome, Protocol, Stack, check_crashes};

use crate::widget::*;

fn count(outcome: &Outcome, name: &str) -> usize {
    outcome.calls().iter().filter(|call| call.ends_with(name)).count()
}

#[tokio::test(start_paused = true)]
async fn no_fault_at_any_call_changes_how_a_lifecycle_ends() {
    let world = || {
        let service = Service::default();
        (service.config(), move || service.widgets())
    };
    check_crashes(
        Widgets::new,
        world,
        &[version(1), version(BAD), with(version(2), "Name", "renamed")],
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_crash_after_the_change_still_rolls_back_to_the_good_version() {
    for protocol in Protocol::all() {
        let (mut stack, service) = stack(protocol);
        stack.create(version(1)).await.assert_succeeded();
        let outcome =
            stack.fault(Fault::crash_after("PutRetentionPolicy")).update(version(BAD)).await;
        assert_eq!(outcome.reason(), "The new version crashed. Rolled back.");
        assert_eq!(service.widgets(), ["w:1"]);
    }
}

#[tokio::test(start_paused = true)]
async fn lambdas_retry_of_a_crashed_request_never_runs_a_finished_operation_again() {
    // The last step dies about a minute before a tick, so that tick and retry race to resume it.
    struct Late(Widgets);
    impl stackhand::Resource for Late {
        type Model = Widget;
        const SCHEMA: &'static str = SCHEMA;

        async fn create(&self, op: Op<New>, want: Widget) -> Result<Widget> {
            let op = op.identify("w");
            let (request, delay) = (op.request(), secs(want.version as u64));
            let waited = || async {
                let is_late = request.now() >= request.started_at() + delay;
                Ok(if is_late { Check::ready(()) } else { Check::pending("early") })
            };
            op.stabilize("late", waited).every(secs(1)).await?;
            op.call("set", |_| self.0.set("w", 2)).await.map(|()| want)
        }

        async fn update(&self, _: Op, _: Option<Widget>, want: Widget) -> Result<Widget> {
            Ok(want)
        }

        async fn delete(&self, _: Op, _: Option<Widget>) -> Result<()> {
            Ok(())
        }
    }
    for delay in 36..48 {
        let service = Service::default();
        service.put("w", 1);
        let stack = Stack::new(Protocol::Custom, |aws| Late(Widgets::new(aws)), &service.config());
        let outcome =
            stack.fault(Fault::crash_after("PutRetentionPolicy")).create(version(delay)).await;
        assert_eq!((outcome.succeeded(), count(&outcome, "PutResponse")), (true, 1), "{delay}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_process_that_keeps_dying_is_reported() {
    let mut stack =
        stack(Protocol::Custom).0.fault(Fault::crash_after("DescribeLogGroups").times(100));
    let outcome = stack.create(version(1)).await;
    assert_fails!(outcome, "died 3 time(s) in a row after step \"set\"", "memory");
    assert_eq!(outcome.id(), Some("w"));
    assert!(outcome.elapsed() < mins(6));
}

#[tokio::test(start_paused = true)]
async fn duplicates_and_ticks_leave_a_running_operation_alone() {
    let duplicates = [0, 20, 65].map(|delay| Fault::duplicate_after(secs(delay)));
    let mut stack =
        duplicates.into_iter().fold(stack(Protocol::Custom).0, |stack, fault| stack.fault(fault));
    let outcome = stack.create(version(1)).await;
    assert_succeeds!(outcome);
    assert_eq!(outcome.invocations(), 5);
    assert_eq!((count(&outcome, "PutRetentionPolicy"), count(&outcome, "PutResponse")), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn a_duplicate_after_the_answer_makes_no_second_resource() {
    let (stack, service) = stack(Protocol::Custom);
    let outcome = stack
        .fault(Fault::duplicate_after(mins(30)))
        .create(serde_json::json!({"Version": 1}))
        .await;
    assert_eq!((count(&outcome, "PutResponse"), count(&outcome, "CreateLogGroup")), (1, 1));
    assert_eq!(service.widgets(), [format!("{}:1", outcome.id().unwrap())]);
}

#[tokio::test(start_paused = true)]
async fn throttling_delays_but_does_not_fail() {
    for protocol in Protocol::all() {
        let (stack, service) = stack(protocol);
        let mut stack = stack.fault(Fault::throttle(7));
        assert_succeeds!(stack.create(version(1)).await);
        assert_fails!(stack.update(version(BAD)).await, "Rolled back.");
        assert_succeeds!(stack.read().await);
        assert_succeeds!(stack.delete().await);
        assert!(service.widgets().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn server_errors_are_retried_in_every_call_clean_up_included() {
    let operations = [
        "CreateLogGroup",
        "PutRetentionPolicy",
        "DescribeLogGroups",
        "GetItem",
        "PutItem",
        "ListTargetsByRule",
        "PutRule",
        "PutTargets",
        "RemoveTargets",
        "DeleteRule",
    ];
    for protocol in Protocol::all() {
        for operation in operations {
            let aws = with_retry_budget(&Service::default().config(), "eu-west-2");
            let mut stack = Stack::new(protocol, Widgets::new, &aws)
                .fault(Fault::fail(operation, 503, "ServiceUnavailable").times(12));
            assert_succeeds!(stack.create(version(1)).await);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_never_gets_through_gives_up_with_the_services_error() {
    for protocol in Protocol::all() {
        let mut stack =
            stack(protocol).0.fault(Fault::fail("PutRetentionPolicy", 400, "ThrottlingException"));
        let outcome = stack.create(version(1)).await;
        assert_fails!(outcome, "ThrottlingException", "Step \"set\" gave up");
        assert!((mins(5)..mins(6)).contains(&outcome.elapsed()), "{outcome}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_is_not_retried() {
    let outcome =
        stack(Protocol::Registry).0.fault(Fault::deny("CreateLogGroup")).create(version(1)).await;
    assert_eq!(
        (outcome.code(), outcome.id(), outcome.calls().len()),
        (Some(Code::AccessDenied), None, 1)
    );
}

#[tokio::test(start_paused = true)]
async fn a_resource_keeps_its_id_when_the_step_after_identify_always_dies() {
    let mut stack =
        stack(Protocol::Custom).0.fault(Fault::crash_after("PutRetentionPolicy").times(100));
    let outcome = stack.create(version(1)).await;
    assert_fails!(outcome, "died");
    assert_eq!(outcome.id(), Some("w"));
}

#[tokio::test(start_paused = true)]
async fn a_clash_with_another_write_to_the_rule_is_retried() {
    for operation in ["PutRule", "PutTargets", "RemoveTargets", "DeleteRule"] {
        let clash = Fault::fail(operation, 400, "ConcurrentModificationException").times(3);
        assert_succeeds!(stack(Protocol::Custom).0.fault(clash).create(version(1)).await);
    }
}

#[tokio::test(start_paused = true)]
async fn a_duplicate_that_is_slow_to_arm_leaves_the_checkpoint_alone() {
    let (stack, service) = stack(Protocol::Custom);
    service.put("w", 1);
    // The first delivery is still retrying when the second has made its change.
    let stalled = Fault::hang("PutRule").times(1);
    let mut stack =
        stack.holding("w", version(1)).fault(stalled).fault(Fault::duplicate_after(secs(1)));
    assert_eq!(stack.update(version(BAD)).await.reason(), "The new version crashed. Rolled back.");
    assert_eq!(service.widgets(), ["w:1"]);
}
