//! A refusal by the table or by EventBridge changes nothing, and never blocks its own rollback.

use serde_json::{Value, json};
use stackhand::{Code, Error, New, Op, Resource, Result, secs};
use stackhand_test::{Fault, Protocol, Stack};

use crate::widget::*;

/// Sets the version whether or not it differs, as most handlers do.
struct Blunt(Widgets);

impl Resource for Blunt {
    type Model = Widget;
    const SCHEMA: &'static str = SCHEMA;

    async fn create(&self, op: Op<New>, want: Widget) -> Result<Widget> {
        self.0.create(op, want).await
    }

    async fn update(&self, op: Op, previous: Option<Widget>, want: Widget) -> Result<Widget> {
        if previous.is_some_and(|previous| previous.kind != want.kind) {
            return Err(Error::new(Code::NotUpdatable, "The kind cannot change."));
        }
        op.call("set", |_| self.0.set(op.id(), want.version)).await.map(|()| want)
    }

    async fn delete(&self, op: Op, last: Option<Widget>) -> Result<()> {
        self.0.delete(op, last).await
    }
}

type Refuse = fn(Stack) -> Stack;

const REFUSALS: [(Refuse, &str); 6] = [
    (|stack| stack.fault(Fault::deny("GetItem")), "Allow dynamodb:GetItem"),
    (|stack| stack.fault(Fault::deny("PutItem")), "dynamodb:PutItem"),
    (
        |stack| stack.fault(Fault::fail("GetItem", 400, "ResourceNotFoundException")),
        "STACKHAND_TABLE is",
    ),
    (|stack| stack.fault(Fault::fail("PutItem", 400, "ThrottlingException")), "Throttling"),
    (|stack| stack.fault(Fault::fail("PutRule", 400, "LimitExceededException")), "raise the quota"),
    (Stack::with_table_unset, "STACKHAND_TABLE is not set"),
];

fn changes() -> [Value; 3] {
    [version(2), with(version(2), "Name", "x"), with(version(2), "Kind", "other")]
}

#[tokio::test(start_paused = true)]
async fn a_refused_create_names_the_remedy_and_can_be_deleted() {
    for (refuse, remedy) in REFUSALS {
        let (stack, service) = stack(Protocol::Custom);
        let mut stack = refuse(stack);
        assert_fails!(stack.create(version(1)).await, remedy);
        assert_succeeds!(stack.delete().await);
        assert!(service.widgets().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn a_refused_update_changes_nothing_and_rolls_back_and_a_delete_goes_ahead() {
    for (refuse, remedy) in REFUSALS {
        for (change, is_cancelled) in
            changes().into_iter().flat_map(|it| [(it.clone(), false), (it, true)])
        {
            let service = Service::default();
            let mut stack =
                Stack::new(Protocol::Custom, |aws| Blunt(Widgets::new(aws)), &service.config());
            stack.create(version(1)).await.assert_succeeded();
            let mut stack = refuse(stack);
            if is_cancelled {
                assert!(stack.cancel_after(secs(0)).update(change).await.was_cancelled());
                stack.settle().await;
            } else {
                assert_fails!(stack.update(change).await, remedy);
            }
            let undone = stack.roll_back().await;
            assert!(undone.succeeded(), "{remedy}, {is_cancelled}: {undone}");
            assert_eq!(service.widgets(), ["w:1"], "{remedy}");

            assert_succeeds!(stack.holding("w", version(1)).delete().await);
            assert!(service.widgets().is_empty());
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_update_that_only_reads_needs_no_table() {
    let (stack, service) = stack(Protocol::Custom);
    service.put("w", 1);
    let mut stack = stack.with_table_unset().holding("w", version(2));
    assert_succeeds!(stack.update(version(1)).await);
    assert_fails!(stack.update(version(3)).await, "STACKHAND_TABLE", "or to `none`");
    assert_eq!(service.widgets(), ["w:1"]);
}

#[tokio::test(start_paused = true)]
async fn a_table_that_fails_for_good_still_lets_the_answer_come_in_time() {
    for (service_timeout, function_timeout) in [(300, 900), (3600, 900), (3600, 300), (3600, 30)] {
        for code in ["ThrottlingException", "AccessDeniedException"] {
            let mut stack = stack(Protocol::Custom).0.function_timeout(secs(function_timeout));
            for (operation, spared) in [("GetItem", 1), ("PutItem", 2)] {
                stack = stack.fault(Fault::fail(operation, 400, code).after(spared));
            }
            let properties = json!({"Name": "w", "Version": 1, "ServiceTimeout": service_timeout});
            assert_fails!(stack.create(properties).await, "dynamodb:");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_delete_needs_the_table_or_the_events_to_show_that_it_is_no_duplicate() {
    for (refuse, remedy) in REFUSALS.into_iter().filter(|(_, it)| *it != "raise the quota") {
        let (mut stack, service) = stack(Protocol::Custom);
        stack.create(version(1)).await.assert_succeeded();
        let mut stack = refuse(stack).fault(Fault::deny("DescribeStackEvents"));
        assert_fails!(stack.delete().await, "The delete was not run", remedy);
        assert_eq!(service.widgets(), ["w:1"], "{remedy}");
    }
}
