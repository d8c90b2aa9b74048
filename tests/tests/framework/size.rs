//! The table takes properties of any size. A rule takes them plain, then compressed, and then refuses
//! them; and a refusal never wedges a stack.

use serde_json::Value;
use stackhand::secs;
use stackhand_test::{Fault, Outcome, Protocol, Stack};

use crate::widget::*;

/// A version with notes that do not compress.
fn noisy(number: i32, length: usize, seed: u64) -> Value {
    let mut random = fastrand::Rng::with_seed(seed);
    with(version(number), "Notes", (0..length).map(|_| random.alphanumeric()).collect::<String>())
}

/// Operations span several invocations, so that the stored form is really read back.
fn short_lived() -> (Stack, Service) {
    let (stack, service) = stack(Protocol::Custom);
    (stack.function_timeout(secs(40)).without_table(), service)
}

fn touched_the_service(outcome: &Outcome) -> bool {
    outcome.calls().iter().any(|call| call.starts_with("logs:"))
}

#[tokio::test(start_paused = true)]
async fn the_table_takes_the_largest_properties_and_keeps_none() {
    for length in [5000, 256_000, 900_000] {
        let (stack, service) = short_lived();
        let mut stack = stack.with_table().fault(Fault::crash_after("CreateLogGroup"));
        assert_succeeds!(stack.create(noisy(1, length, 1)).await);
        let updated = stack.update(noisy(BAD, length, 2)).await;
        assert_eq!(updated.reason(), "The new version crashed. Rolled back.");
        assert!(updated.invocations() > 2 && updated.largest_input() <= 400);
        assert_succeeds!(stack.roll_back().await);
        assert_succeeds!(stack.delete().await);
        assert!(service.widgets().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn small_properties_are_stored_plain_and_large_ones_compressed() {
    let mut stack = short_lived().0;
    let plain = stack.create(version(1)).await;
    assert!(plain.stored().iter().all(|input| input["payload"]["plain"]["new"] == version(1)));

    let packed = stack.update(with(version(2), "Notes", "répétition ".repeat(5000))).await;
    assert_succeeds!(packed);
    assert!(
        packed.invocations() > 1
            && packed.stored().iter().all(|input| input["payload"]["packed"].is_string())
    );
}

#[tokio::test(start_paused = true)]
async fn what_cannot_fit_is_refused_before_any_side_effect() {
    let mut stack = short_lived().0;
    let outcome = stack.create(noisy(1, 9000, 1)).await;
    assert_fails!(outcome, "8,192", "they take 9,0", "Nothing was changed", "STACKHAND_TABLE");
    assert!(
        !outcome.calls().iter().any(|call| call.starts_with("logs:") || call == "events:PutRule")
    );
    assert_succeeds!(stack.delete().await);
}

#[tokio::test(start_paused = true)]
async fn at_any_size_an_accepted_resource_can_be_updated_rolled_back_and_deleted() {
    let mut refusals = 0;
    for length in (4600..6200).step_by(100) {
        let (mut stack, service) = short_lived();
        if !stack.create(noisy(1, length, 1)).await.succeeded() {
            assert!(service.widgets().is_empty());
            refusals += 1;
            continue;
        }
        assert_eq!(
            stack.update(noisy(BAD, length, 1)).await.reason(),
            "The new version crashed. Rolled back."
        );
        assert_succeeds!(stack.roll_back().await);

        let refused = stack.update(noisy(2, 20_000, 2)).await;
        assert_fails!(refused, "8,192");
        assert!(!touched_the_service(&refused));
        assert_succeeds!(stack.roll_back().await);
        assert_succeeds!(stack.delete().await);
    }
    assert!((1..16).contains(&refusals), "the sizes must straddle the limit");
}

#[tokio::test(start_paused = true)]
async fn sets_that_fit_only_apart_update_within_one_invocation() {
    let (stack, service) = stack(Protocol::Custom);
    let mut stack = stack.without_table();
    stack.create(noisy(1, 4500, 1)).await.assert_succeeded();
    assert_succeeds!(stack.update(noisy(2, 4500, 2)).await);
    assert_succeeds!(stack.roll_back().await);
    assert_eq!(service.widgets(), ["w:1"]);

    // Lambda's retry brings the whole request again.
    let mut stack = stack.fault(Fault::crash_after("PutRetentionPolicy"));
    assert_succeeds!(stack.update(noisy(2, 4500, 2)).await);
}

#[tokio::test(start_paused = true)]
async fn a_delete_is_never_refused() {
    let (stack, service) = short_lived();
    service.put("w", 1);
    let mut stack =
        stack.holding("w", noisy(1, 50_000, 1)).fault(Fault::crash_after("DeleteLogGroup"));
    assert_succeeds!(stack.delete().await);
    assert!(service.widgets().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_result_too_large_for_the_journal_fails_its_step() {
    for protocol in Protocol::all() {
        let outcome = stack(protocol).0.create(with(version(1), "Quirk", "large result")).await;
        assert_fails!(outcome, "Step \"hoard\" needs 300,0", "Return less");
    }
}

#[tokio::test(start_paused = true)]
async fn the_journal_never_overflows_a_rule_however_full_it_gets() {
    let outcomes = (2600..3800).step_by(40).map(|length| async move {
        let outcome =
            short_lived().0.create(with(noisy(BAD, length, 1), "Quirk", "keep notes")).await;
        assert!(outcome.largest_input() <= 8192);
        assert!(
            outcome.reason() == "The new version crashed."
                || outcome.reason().contains("in the journal"),
            "{outcome}"
        );
        outcome.reason().contains("in the journal")
    });
    let mut kinds = std::collections::BTreeSet::new();
    for outcome in outcomes {
        kinds.insert(outcome.await);
    }
    assert_eq!(kinds.len(), 2, "the sizes must straddle the limit");
}

#[tokio::test(start_paused = true)]
async fn scheduler_takes_what_a_rule_cannot() {
    let (stack, service) = short_lived();
    let mut stack = stack
        .scheduler()
        .fault(Fault::lose_answer("CreateSchedule"))
        .fault(Fault::crash_after("CreateLogGroup"));
    let outcome = stack.create(noisy(1, 100_000, 1)).await;
    assert_succeeds!(outcome);
    assert!(
        outcome.largest_input() > 100_000
            && !outcome.calls().iter().any(|call| call.starts_with("events:"))
    );
    assert_fails!(stack.update(noisy(2, 400_000, 1)).await, "256,000");
    assert_succeeds!(stack.roll_back().await);
    assert_eq!(service.widgets(), ["w:1"]);
}

#[tokio::test(start_paused = true)]
async fn a_missing_scheduler_permission_is_named() {
    for action in ["CreateSchedule", "GetSchedule", "UpdateSchedule", "DeleteSchedule"] {
        let mut stack = short_lived().0.scheduler().fault(Fault::deny(action));
        let outcome = stack.create(version(1)).await;
        assert_fails!(outcome, &format!("Allow scheduler:{action}"));
        assert!(!touched_the_service(&outcome));
    }
}

#[tokio::test(start_paused = true)]
async fn polls_add_nothing_to_the_context() {
    for protocol in Protocol::all() {
        let few_polls = stack(protocol).0.without_table().create(version(1)).await;
        let many_polls = stack(protocol).0.without_table().create(version(STUCK)).await;
        let while_waiting = |outcome: &Outcome| {
            let journal = |state: &Value| {
                state.get("journal").unwrap_or(&state["callbackContext"]).to_string()
            };
            outcome
                .stored()
                .iter()
                .map(journal)
                .filter(|journal| !journal.contains("NotStabilized"))
                .map(|journal| journal.len())
                .max()
        };
        assert!(many_polls.calls().len() > 5 * few_polls.calls().len());
        assert_eq!(while_waiting(&many_polls), while_waiting(&few_polls));
    }
}
