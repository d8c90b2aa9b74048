//! The table, EventBridge and the response URL misbehave. `Stack` itself asserts that there is one answer, in
//! time, and that no rule is left without a target.

use serde_json::json;
use stackhand::{Check, Code, Error, Op, secs};
use stackhand_test::{Fault, Protocol, Stack, no_aws};

use crate::widget::*;

fn throttled(operation: &str, after: usize, times: usize) -> Fault {
    Fault::fail(operation, 400, "ThrottlingException").after(after).times(times)
}

#[tokio::test(start_paused = true)]
async fn any_refused_upload_is_retried() {
    for status in [301, 403, 404] {
        for properties in [version(1), json!({"Version": "invalid"})] {
            let refusal = Fault::fail("PutResponse", status, "Refused").times(3);
            let outcome = stack(Protocol::Custom).0.fault(refusal).create(properties.clone()).await;
            assert_eq!(outcome.succeeded(), properties == version(1), "{outcome}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_spell_of_throttling_in_any_call_leaves_one_answer_and_no_rule() {
    for operation in [
        "GetItem",
        "PutItem",
        "ListTargetsByRule",
        "PutRule",
        "PutTargets",
        "RemoveTargets",
        "DeleteRule",
    ] {
        for (function_timeout, service_timeout) in [(30, 120), (30, 3600), (900, 120), (900, 300)] {
            for (after, times) in [(0, 40), (1, 40), (3, 40), (1, 300), (4, 300), (5, 1000)] {
                // Only the table has the URL, so a tick must be able to read it before the deadline.
                let times =
                    if operation == "GetItem" { times.min(service_timeout / 6) } else { times };
                let (stack, service) = stack(Protocol::Custom);
                let stack = stack.function_timeout(secs(function_timeout));
                let mut stack = stack.fault(throttled(operation, after, times));
                let outcome =
                    stack.create(with(version(1), "ServiceTimeout", service_timeout)).await;
                assert!(!outcome.succeeded() || service.widgets() == ["w:1"]);
                stack.settle().await;
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_table_that_recovers_just_after_an_unstored_answer_brings_no_second_one() {
    for (function_timeout, service_timeout) in [(30, 120), (20, 160)] {
        for times in 1..90 {
            let stack = stack(Protocol::Custom).0.function_timeout(secs(function_timeout));
            let mut stack = stack.fault(throttled("PutItem", 3, times));
            let outcome = stack.create(with(version(1), "ServiceTimeout", service_timeout)).await;
            let mut calls = outcome.calls().iter();
            assert!(calls.any(|call| call == "cloudformation:PutResponse"));
            assert!(!calls.any(|call| call.starts_with("logs:")), "a step followed the answer");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_delivery_that_finds_the_request_answered_clears_the_table() {
    // A step's write is refused, then the answer's, and then each try to close the request.
    for times in 2..=4 {
        let stack = stack(Protocol::Custom).0.fault(Fault::deny("PutItem").after(2).times(times));
        let mut stack = stack.fault(Fault::duplicate_after(secs(5)));
        let outcome = stack.create(with(version(1), "ServiceTimeout", 30)).await;
        assert_fails!(outcome, "cannot be stored");
        let has_url = stack.platform().table.rows().any(|row| row.state.contains("https:"));
        assert!(!has_url, "the URL stays in the table after {times} refusals");
    }
}

#[tokio::test(start_paused = true)]
async fn a_rule_that_only_seems_gone_still_gets_its_request_answered() {
    // The first delivery dies, and only a tick comes in time.
    let stack = stack(Protocol::Custom).0.fault(Fault::crash_after("CreateLogGroup"));
    let mut stack = stack.fault(Fault::fail("ListTargetsByRule", 400, "ResourceNotFoundException"));
    let outcome = stack.create(with(version(1), "ServiceTimeout", 55)).await;
    assert_fails!(outcome, "ServiceTimeout is near");
}

#[tokio::test(start_paused = true)]
async fn lambdas_retry_of_a_tick_does_not_follow_an_unstored_answer() {
    for times in 15..45 {
        let stack = stack(Protocol::Custom).0.function_timeout(secs(10));
        let mut stack = stack.fault(throttled("PutItem", 2, times));
        let outcome = stack.create(with(version(1), "ServiceTimeout", 105)).await;
        let uploads = outcome.calls().iter().filter(|call| *call == "cloudformation:PutResponse");
        assert_eq!(uploads.count(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_spell_without_the_table_only_delays_the_verdict() {
    let mut stack = stack(Protocol::Custom).0.fault(throttled("PutItem", 4, 30));
    let outcome = stack.create(version(1)).await;
    assert_succeeds!(outcome);
    assert_eq!(outcome.calls().iter().filter(|call| *call == "logs:PutRetentionPolicy").count(), 1);
    assert!(outcome.elapsed() < 2 * SETTLES, "{outcome}");
}

#[tokio::test(start_paused = true)]
async fn a_retry_that_cannot_read_the_table_leaves_the_operation_to_a_tick() {
    let (stack, service) = stack(Protocol::Custom);
    let stack = stack.function_timeout(secs(60)).fault(Fault::crash_after("DescribeLogGroups"));
    let outcome = stack.fault(throttled("GetItem", 1, 100)).create(version(1)).await;
    assert_eq!((outcome.succeeded(), outcome.id()), (true, Some("w")), "{outcome}");
    assert_eq!(service.widgets(), ["w:1"]);
}

#[tokio::test(start_paused = true)]
async fn a_duplicate_that_cannot_see_the_rule_keeps_off_the_rollback_target() {
    for delay in [1, 4, 7] {
        let (mut stack, service) = stack(Protocol::Custom);
        stack.create(version(1)).await.assert_succeeded();
        stack.wait(secs(60)).await;
        let stack = stack.fault(Fault::stale("ListTargetsByRule", secs(5)));
        let outcome = stack.fault(Fault::duplicate_after(secs(delay))).update(version(BAD)).await;
        assert_eq!(outcome.reason(), "The new version crashed. Rolled back.");
        assert_eq!(service.widgets(), ["w:1"]);
    }
}

#[tokio::test(start_paused = true)]
async fn only_a_create_that_may_roll_back_keeps_time_for_it() {
    resource!(Cautious, |op, want| {
        op.identify("w").stabilize("never", never).await.map(|()| want)
    });
    resource!(Direct, const CREATE_ROLLS_BACK: bool = false, |op, want| {
        op.identify("w").stabilize("never", never).await.map(|()| want)
    });
    async fn never() -> stackhand::Result<Check> {
        Ok(Check::pending("no"))
    }
    let properties = json!({"ServiceTimeout": 400});
    let cautious =
        Stack::new(Protocol::Custom, |_| Cautious, &no_aws()).create(properties.clone()).await;
    let direct = Stack::new(Protocol::Custom, |_| Direct, &no_aws()).create(properties).await;
    assert_eq!([cautious, direct].map(|it| it.elapsed().as_secs()), [232, 310]);
}

#[tokio::test(start_paused = true)]
async fn a_deletes_not_found_is_logged_with_its_aws_code_unless_it_is_a_dependencys() {
    struct Careful(Widgets);
    impl stackhand::Resource for Careful {
        type Model = Widget;
        const SCHEMA: &'static str = SCHEMA;

        async fn create(&self, op: Op<stackhand::New>, want: Widget) -> stackhand::Result<Widget> {
            self.0.create(op, want).await
        }

        async fn update(
            &self,
            _: Op,
            _: Option<Widget>,
            want: Widget,
        ) -> stackhand::Result<Widget> {
            Ok(want)
        }

        async fn delete(&self, op: Op, _: Option<Widget>) -> stackhand::Result<()> {
            op.call("other", |_| self.0.set("other", 1)).await.map_err(Error::of_dependency)
        }
    }
    let deleted = stack(Protocol::Custom).0.holding("gone", version(1)).delete().await;
    assert_succeeds!(deleted);
    let names_code =
        |line: &String| line.contains("counts as done") && line.contains("ResourceNotFound");
    assert!(deleted.logs().iter().any(names_code));

    for protocol in Protocol::all() {
        let stack =
            Stack::new(protocol, |aws| Careful(Widgets::new(aws)), &Service::default().config());
        let failed = stack.holding("w", version(1)).delete().await;
        assert_fails!(failed, "No such widget");
        assert_ne!(failed.code(), Some(Code::NotFound));
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_by_eventbridge_is_logged_with_its_aws_code() {
    let failed = stack(Protocol::Custom).0.fault(Fault::deny("PutRule")).create(version(1)).await;
    assert!(
        failed.logs().iter().any(|line| line.contains(r#""aws_code":"AccessDeniedException""#))
    );
}
