//! Branches, maps, sleeps and retry policies.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use serde_json::{Value, json};
use stackhand::{Branch, Check, Code, Error, Op, Resource, Result, RetryPolicy, mins, secs};
use stackhand_test::{Outcome, Protocol, Stack, no_aws};

use crate::widget::*;

async fn create<R: Resource>(protocol: Protocol, make: fn() -> R) -> Outcome {
    Stack::new(protocol, move |_| make(), &no_aws())
        .function_timeout(secs(60))
        .create(json!({}))
        .await
}

/// Polls at an interval until the second `until`, and returns how often.
async fn count_polls(op: Op, interval: u64, until: u64) -> Result<u32> {
    let request = op.request();
    let poll = |polls: u32| {
        let is_ready = request.now() >= request.started_at() + secs(until);
        async move {
            Ok(if is_ready {
                Check::ready(polls + 1)
            } else {
                Check::pending("soon").keep(polls + 1)
            })
        }
    };
    op.stabilize_with("ready", poll).every(secs(interval)).await
}

resource!(Forked, |op, want| {
    let op = op.identify("w");
    let quick = Branch::new("quick", async |op| count_polls(op, 5, 30).await);
    let slow = Branch::new("slow", async |op| {
        let nested =
            op.map("parts", [100, 200], 2, async |op, until| count_polls(op, 100, until).await);
        Ok(format!("{:?}", nested.await?))
    });
    let (quick, slow) = op.join("both", (quick, slow)).await?;
    Ok(Widget { arn: Some(format!("{quick} {slow}")), ..want })
});

#[tokio::test(start_paused = true)]
async fn branches_wait_at_once_and_each_on_its_own_schedule() {
    for protocol in Protocol::all() {
        let created = create(protocol, || Forked).await;
        assert_eq!(created.attribute("Arn"), Some("7 [2, 3]"), "{protocol:?}");
        assert!((200..=260).contains(&created.elapsed().as_secs()), "{:?}", created.elapsed());
    }
}

#[tokio::test(start_paused = true)]
async fn every_stored_state_of_a_fork_resumes_and_only_a_fork_raises_the_format() {
    for protocol in Protocol::all() {
        let created = create(protocol, || Forked).await;
        for stored in created.stored().iter().step_by(2) {
            let mut stack = Stack::new(protocol, |_| Forked, &no_aws());
            stack.resume(stored).await.assert_succeeded();
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_stored_form_of_a_fork_stays_readable() {
    let created = create(Protocol::Registry, || Forked).await;
    let mut stored = created.stored()[0].clone();
    stored["callbackContext"] =
        json!({"stackhand": include_str!("../../fixtures/journal-2-fork.json")});
    let resumed = Stack::new(Protocol::Registry, |_| Forked, &no_aws()).resume(&stored).await;
    assert_eq!(resumed.attribute("Arn"), Some("70 [20, 32]"));
}

#[tokio::test(start_paused = true)]
async fn three_hundred_children_with_ids_fit_and_keep_to_the_limit() {
    static TOKENS: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    resource!(Many, |op, want| {
        let op = op.identify("w");
        let children = op.map("children", 0..300, 10, async |op, n| {
            let made = op.call("make", async |attempt| {
                TOKENS.lock().unwrap().insert(attempt.token());
                Ok(format!("c-{n:06}"))
            });
            let id = made.await?;
            op.sleep("settle", secs(10)).await.map(|()| id)
        });
        let ids = children.await?;
        assert!(ids.len() == 300 && ids.is_sorted());
        Ok(want)
    });
    for protocol in Protocol::all() {
        TOKENS.lock().unwrap().clear();
        let created = Stack::new(protocol, |_| Many, &no_aws()).create(json!({})).await;
        created.assert_succeeded();
        assert!((300..400).contains(&created.elapsed().as_secs()), "{:?}", created.elapsed());
        assert_eq!(TOKENS.lock().unwrap().len(), 300);
    }
}

#[tokio::test(start_paused = true)]
async fn branches_never_outgrow_the_rule_however_many_run_or_fail() {
    resource!(Wide, |op, want| {
        let op = op.identify("w");
        let children = op.map("children", 0..300, usize::MAX, async |op, _| {
            op.sleep("first", secs(5)).await?;
            let size = want.version;
            let result = || {
                if size == 1 {
                    Err(Error::new(Code::InvalidRequest, "no ".repeat(900)))
                } else {
                    Ok("x".repeat(size as usize))
                }
            };
            let made = op.call("make", async |_| result()).await;
            made.and(op.sleep("then", secs(5)).await)
        });
        children.await.map(|_| want)
    });
    let stack = || Stack::new(Protocol::Custom, |_| Wide, &no_aws());
    let created = stack().create(json!({"Version": 1})).await;
    assert!(
        created.reason().starts_with("children/") && created.reason().contains(": no no"),
        "{created}"
    );
    for (size, reason) in [(0, ""), (1, ": no no"), (100, "characters in the journal")] {
        let created = stack().without_table().create(json!({"Version": size})).await;
        assert!(
            created.succeeded() == reason.is_empty() && created.reason().contains(reason),
            "{created}"
        );
        assert!(created.largest_input() <= 8192);
    }
}

#[tokio::test(start_paused = true)]
async fn after_a_failure_the_running_branches_end_and_no_other_begins() {
    static ENDED: Mutex<Vec<u64>> = Mutex::new(Vec::new());
    resource!(Failing, |op, want| {
        let op = op.identify("w");
        let items = op.map("items", [30, 10, 1], 2, async |op, seconds| {
            op.sleep("work", secs(seconds)).await?;
            op.checkpoint("note", async || {
                ENDED.lock().unwrap().push(seconds);
                Ok(())
            })
            .await?;
            Err::<(), _>(Error::new(Code::NotFound, format!("gone after {seconds} s")))
        });
        items.await.map(|_| want)
    });
    let failed = create(Protocol::Registry, || Failing).await;
    assert_eq!(
        (failed.code(), failed.reason()),
        (Some(Code::GeneralServiceException), "items/1: gone after 10 s")
    );
    assert_eq!(*ENDED.lock().unwrap(), [10, 30]);
}

#[tokio::test(start_paused = true)]
async fn steps_that_overlap_outside_a_fork_are_told_what_to_write() {
    resource!(Overlapping, |op, want| {
        let op = op.identify("w");
        tokio::try_join!(op.sleep("a", secs(1)), op.sleep("b", secs(1))).map(|_| want)
    });
    resource!(Twins, |op, want| {
        let twin = || Branch::new("same", async |_| Ok(()));
        op.identify("w").join("pair", vec![twin(), twin()]).await.map(|_| want)
    });
    assert_fails!(create(Protocol::Custom, || Overlapping).await, "use `op.join` or `op.map`");
    assert_fails!(create(Protocol::Custom, || Twins).await, "two branches named \"same\"");
}

#[tokio::test(start_paused = true)]
async fn a_sleep_spans_invocations_and_one_that_cannot_end_fails_at_once() {
    resource!(Sleepy, |op, want| {
        let (op, minutes) = (op.identify("w"), want.version as u64);
        op.sleep(&format!("{minutes} minutes for {}", op.id()), mins(minutes)).await.map(|()| want)
    });
    for protocol in Protocol::all() {
        let sleep = async |minutes: Value| {
            let stack = Stack::new(protocol, |_| Sleepy, &no_aws());
            stack.function_timeout(secs(60)).create(json!({"Version": minutes})).await
        };
        let slept = sleep(json!(5)).await;
        assert!(slept.succeeded() && (300..=360).contains(&slept.elapsed().as_secs()), "{slept}");
        let refused = sleep(json!(5000)).await;
        assert_fails!(refused, "\"5000 minutes for w\" cannot sleep");
        assert!(refused.elapsed() < secs(5));
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_follows_its_own_retry_policy() {
    static TRIES: AtomicU32 = AtomicU32::new(0);
    resource!(Busy, |op, want| {
        let steady = RetryPolicy::default().backoff(secs(60), secs(60));
        let policy =
            [steady.tries(1), steady.tries(3), steady.within(mins(10))][want.version as usize];
        let busy = async |_| {
            TRIES.fetch_add(1, Relaxed);
            Err::<(), _>(Error::new(Code::Throttling, "Busy."))
        };
        op.identify("w").call_with("busy", policy, busy).await.map(|()| want)
    });
    for (size, tries, seconds) in [(0, 1..=1, 0..=1), (1, 3..=3, 60..=122), (2, 11..=21, 600..=662)]
    {
        let failed = Stack::new(Protocol::Registry, |_| Busy, &no_aws())
            .create(json!({"Version": size}))
            .await;
        assert!(
            tries.contains(&TRIES.swap(0, Relaxed))
                && seconds.contains(&failed.elapsed().as_secs()),
            "{failed}"
        );
    }
}
