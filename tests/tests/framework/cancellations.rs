//! Requests that CloudFormation cancels, and the later ones that overlap them.

use serde_json::{Value, json};
use stackhand::{New, Op, Request, Resource, Result, Stamped, mins, secs};
use stackhand_lambda::SdkConfig;
use stackhand_test::{Fault, Outcome, Protocol, Stack, check_cancellations};

use crate::events::custom_event;
use crate::widget::*;

/// Widgets that can be searched.
pub(crate) struct Findable(Widgets);

impl Findable {
    fn new(aws: &SdkConfig) -> Self {
        Self(Widgets::new(aws))
    }
}

impl Resource for Findable {
    type Model = Widget;
    const SCHEMA: &'static str = SCHEMA;

    async fn create(&self, op: Op<New>, want: Widget) -> Result<Widget> {
        self.0.create(op, want).await
    }

    async fn update(&self, op: Op, previous: Option<Widget>, want: Widget) -> Result<Widget> {
        self.0.update(op, previous, want).await
    }

    async fn delete(&self, op: Op, last: Option<Widget>) -> Result<()> {
        self.0.delete(op, last).await
    }

    async fn find_stamped(&self, _: &Request, _: Widget) -> Result<Vec<Stamped>> {
        self.0.stamped().await
    }
}

pub(crate) fn findable() -> (Stack, Service) {
    let service = Service::default();
    (Stack::new(Protocol::Custom, Findable::new, &service.config()), service)
}

fn world() -> (SdkConfig, impl Fn() -> Vec<String>) {
    let service = Service::default();
    (service.config(), move || service.widgets())
}

fn count(outcome: &Outcome, operation: &str) -> usize {
    outcome.calls().iter().filter(|call| call.ends_with(operation)).count()
}

#[tokio::test(start_paused = true)]
async fn a_cancellation_at_any_call_is_undone_when_names_are_stated() {
    let versions = [version(1), version(2), with(version(3), "Name", "renamed")];
    check_cancellations(Findable::new, world, &versions).await;
}

#[tokio::test(start_paused = true)]
async fn a_cancellation_at_any_call_is_undone_when_names_are_generated() {
    let moved = json!({"Version": 2, "Zone": "b"});
    let converted = with(moved.clone(), "Kind", "other");
    check_cancellations(Findable::new, world, &[json!({"Version": 1}), moved, converted]).await;
}

#[tokio::test(start_paused = true)]
#[should_panic(expected = r#"the rollback left ["w:0"], and not []"#)]
async fn the_check_finds_a_resource_that_cannot_be_searched() {
    struct Blind(Widgets);
    impl Resource for Blind {
        type Model = Widget;
        const SCHEMA: &'static str = SCHEMA;

        async fn create(&self, op: Op<New>, want: Widget) -> Result<Widget> {
            op.call("make", |_| self.0.make("w", want.version)).await?;
            let _op = op.identify("w");
            Ok(want)
        }

        async fn update(&self, _: Op, _: Option<Widget>, want: Widget) -> Result<Widget> {
            Ok(want)
        }

        async fn delete(&self, op: Op, last: Option<Widget>) -> Result<()> {
            self.0.delete(op, last).await
        }
    }
    check_cancellations(|aws| Blind(Widgets::new(aws)), world, &[version(1)]).await;
}

#[tokio::test(start_paused = true)]
async fn without_the_method_a_create_that_is_still_running_is_deleted_on_either_back_end() {
    for set_up in [|stack| stack, Stack::scheduler] {
        for function_timeout in [15, 900] {
            let (stack, service) = stack(Protocol::Custom);
            let mut stack = set_up(stack).function_timeout(secs(function_timeout));
            assert!(stack.cancel_after(secs(2)).create(version(1)).await.was_cancelled());
            assert_succeeds!(stack.delete().await);
            stack.settle().await;
            assert!(service.widgets().is_empty());
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_update_makes_no_further_try() {
    let (mut stack, service) = stack(Protocol::Custom);
    stack.create(version(1)).await.assert_succeeded();
    let mut stack = stack.fault(Fault::fail("PutRetentionPolicy", 400, "Throttling").times(25));
    assert!(stack.cancel_after(secs(5)).update(version(2)).await.was_cancelled());
    assert_succeeds!(stack.roll_back().await);
    stack.settle().await;
    assert_eq!(service.widgets(), ["w:1"]);
}

#[tokio::test(start_paused = true)]
async fn lambdas_retry_of_a_superseded_request_changes_nothing() {
    let (mut stack, service) = stack(Protocol::Custom);
    stack.create(version(1)).await.assert_succeeded();
    let mut stack = stack.fault(Fault::crash_after("DescribeLogGroups"));
    assert!(stack.cancel_after(secs(20)).update(version(2)).await.was_cancelled());
    let rolled_back = stack.roll_back().await;
    assert_eq!((rolled_back.succeeded(), count(&rolled_back, "PutRetentionPolicy")), (true, 0));
    stack.settle().await;
    assert_eq!(service.widgets(), ["w:1"]);
}

#[tokio::test(start_paused = true)]
async fn any_number_of_cancellations_in_a_row_leave_the_last_version() {
    let (mut stack, service) = stack(Protocol::Custom);
    stack.create(version(1)).await.assert_succeeded();
    for number in 2..9 {
        assert!(stack.cancel_after(secs(26)).update(version(number)).await.was_cancelled());
    }
    assert_succeeds!(stack.update(version(20)).await);
    stack.settle().await;
    assert_eq!(service.widgets(), ["w:20"]);
}

#[tokio::test(start_paused = true)]
async fn a_create_whose_answers_were_all_lost_is_deleted_under_its_marker() {
    let (stack, service) = findable();
    let mut stack = stack.fault(Fault::lose_answer("CreateLogGroup").times(usize::MAX));
    let failed = stack.create(version(1)).await;
    assert!(failed.id().unwrap().starts_with("stackhand-not-created-"), "{failed}");
    assert_eq!(service.widgets(), ["w:0"]);
    stack.wait(mins(600)).await;
    assert_succeeds!(stack.delete().await);
    assert!(service.widgets().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_second_replacement_after_a_cancelled_one_is_no_rollback() {
    for delay in [0, 600] {
        let (mut stack, service) = findable();
        stack.create(version(1)).await.assert_succeeded();
        assert!(
            stack.cancel_after(secs(5)).update(with(version(2), "Name", "x")).await.was_cancelled()
        );
        stack.wait(secs(delay)).await;
        assert_eq!(stack.update(with(version(3), "Name", "y")).await.id(), Some("y"));
        assert_eq!(service.widgets(), ["y:3"], "{delay}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_original_outlives_a_failed_replacement() {
    let (mut stack, service) = findable();
    let original = stack.create(json!({"Version": 1})).await;
    let mut stack = stack.fault(Fault::deny("CreateLogGroup"));
    assert!(!stack.update(json!({"Version": 1, "Zone": "b"})).await.succeeded());
    assert_succeeds!(stack.roll_back().await);
    assert_eq!(service.widgets(), [format!("{}:1", original.id().unwrap())]);
}

#[tokio::test(start_paused = true)]
async fn a_retained_resource_is_spared_whenever_the_delete_comes() {
    for (age, delay) in [(1, 1), (1, 65), (1, 75), (60, 15), (600, 1)] {
        let (mut stack, service) = findable();
        stack.create(version(1)).await.assert_succeeded();
        stack.wait(mins(age)).await;
        assert!(stack.cancel_after(secs(0)).create(version(1)).await.was_cancelled());
        stack.wait(mins(delay)).await;
        assert_succeeds!(stack.delete().await);
        stack.settle().await;
        assert_eq!(service.widgets(), ["w:1"], "{age} {delay}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_earlier_stacks_resource_is_spared() {
    let (mut stack, service) = findable();
    stack.create(version(1)).await.assert_succeeded();
    let mut other = Stack::new(Protocol::Custom, Findable::new, &service.config()).recreated();
    assert!(other.cancel_after(secs(0)).create(version(1)).await.was_cancelled());
    other.settle().await;
    assert_succeeds!(other.delete().await);
    assert_eq!(service.widgets(), ["w:1"]);
}

#[tokio::test(start_paused = true)]
async fn a_lost_resource_that_cannot_be_deleted_is_named() {
    let (stack, _) = findable();
    let mut stack = stack.fault(Fault::deny("DeleteLogGroup"));
    assert!(stack.cancel_after(secs(2)).create(version(1)).await.was_cancelled());
    assert_fails!(
        stack.delete().await,
        "A cancelled request made w, which could not be deleted: AccessDenied"
    );
}

#[tokio::test(start_paused = true)]
async fn a_search_that_is_denied_costs_only_the_search() {
    let (stack, service) = findable();
    let mut stack = stack.without_table();
    assert!(stack.cancel_after(secs(2)).create(version(1)).await.was_cancelled());
    stack.settle().await;
    let deleted = stack.fault(Fault::deny("DescribeLogGroups")).delete().await;
    assert_succeeds!(deleted);
    assert!(deleted.logs().iter().any(|line| line.contains("AccessDeniedException")));
    assert_eq!(service.widgets(), ["w:1"]);
}

#[tokio::test(start_paused = true)]
async fn a_request_id_that_comes_again_with_something_else_is_another_request() {
    let (stack, service) = stack(Protocol::Custom);
    let mut stack = stack.function_timeout(secs(20));
    let create = |number| with(custom_event(), "ResourceProperties", json!({"Version": number}));
    for number in [1, 2] {
        assert_eq!(stack.invoke(&create(number).to_string()).await, Ok(Value::Null));
    }
    let made = service.widgets();
    let id = made.iter().find_map(|it| it.strip_suffix(":2")).unwrap();
    assert_eq!(made.len(), 2, "each has a name of its own");

    let delete =
        |number, id| with(with(create(number), "RequestType", "Delete"), "PhysicalResourceId", id);
    for delete in [delete(1, "shop-Cart-1GZ3K9QX7TPLM"), delete(2, id)] {
        assert_eq!(stack.invoke(&delete.to_string()).await.unwrap()["Status"], "SUCCESS");
    }
    stack.settle().await;
    assert!(service.widgets().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_registry_create_is_deleted_by_its_id() {
    let (mut stack, service) = stack(Protocol::Registry);
    let cancelled = stack.cancel_after(secs(2)).create(version(1)).await;
    assert_eq!((cancelled.was_cancelled(), cancelled.id()), (true, Some("w")));
    assert_succeeds!(stack.delete().await);
    assert!(service.widgets().is_empty());
}
