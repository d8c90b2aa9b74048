//! Schedules, poll state, tokens, and a handler that changes under its journal.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use aws_sdk_cloudwatchlogs::Client;
use serde_json::{Value, json};
use stackhand::{Check, Code, Error, Resource, mins, secs};
use stackhand_lambda::SdkConfig;
use stackhand_test::{Outcome, Protocol, Reply, Stack, no_aws, scripted_aws};

use crate::widget::*;

async fn create<R: Resource>(protocol: Protocol, make: fn() -> R) -> Outcome {
    Stack::new(protocol, move |_| make(), &no_aws()).create(json!({})).await
}

#[tokio::test(start_paused = true)]
async fn polls_follow_their_schedule_and_keep_their_state() {
    resource!(Timed, |op, want| {
        let op = op.identify("w");
        let request = op.request();
        let mut all = Vec::new();
        for doubling in [false, true] {
            let polled = op.stabilize_with("timed", |mut times: Vec<SystemTime>| {
                times.push(request.now());
                async {
                    Ok(if times.len() < 7 {
                        Check::pending("more").keep(times)
                    } else {
                        Check::ready(times)
                    })
                }
            });
            let times = if doubling {
                polled.backoff(secs(2), secs(20)).await?
            } else {
                polled.every(secs(7)).await?
            };
            all.push(
                times
                    .windows(2)
                    .map(|pair| pair[1].duration_since(pair[0]).unwrap().as_secs())
                    .collect::<Vec<_>>(),
            );
        }
        Ok(Widget { arn: Some(format!("{all:?}")), ..want })
    });
    for protocol in Protocol::all() {
        assert_eq!(
            create(protocol, || Timed).await.attribute("Arn"),
            Some("[[7, 7, 7, 7, 7, 7], [2, 4, 8, 16, 20, 20]]")
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_time_out_quotes_the_last_progress_despite_failed_polls() {
    resource!(Flaky, |op, want| {
        let op = op.identify("w");
        let request = op.request();
        let poll = || async {
            if request.now() > request.started_at() + secs(30) {
                return Err(Error::new(Code::Throttling, "slow down"));
            }
            Ok(Check::<()>::pending("1 of 2 up"))
        };
        op.stabilize("up", poll).timeout(mins(2)).await?;
        Ok(want)
    });
    let outcome = create(Protocol::Custom, || Flaky).await;
    assert_eq!(
        outcome.reason(),
        r#"Timed out after 2 min waiting for "up": 1 of 2 up (the last poll failed: slow down)"#
    );
}

/// Makes a call and then 25 polls of two requests each, of which those at the `throttled` positions are
/// refused. Gives the outcome, and the milliseconds from each request to the next.
async fn paced(protocol: Protocol, throttled: Range<usize>) -> (Outcome, Vec<u128>) {
    thread_local!(static LOGS: RefCell<Option<Client>> = const { RefCell::new(None) });
    resource!(Paced, |op, want| {
        let logs = LOGS.with_borrow(Clone::clone).unwrap();
        let request = || async { Ok(logs.describe_log_groups().send().await.map(drop)?) };
        op.call("make", |_| request()).await?;
        let poll = |polls: u8| async move {
            request().await?;
            request().await?;
            Ok(if polls < 24 { Check::pending("more").keep(polls + 1) } else { Check::ready(()) })
        };
        op.identify("w").stabilize_with("up", poll).every(secs(5)).await?;
        Ok(want)
    });
    let times = Arc::new(Mutex::new(Vec::new()));
    let noted = times.clone();
    let aws = scripted_aws(move |call| {
        let mut times = noted.lock().unwrap();
        times.push(call.time());
        match throttled.contains(&(times.len() - 1)) {
            true => Reply::error("ThrottlingException", "Rate exceeded"),
            false => Reply::json(json!({})),
        }
    });
    let make = |aws: &SdkConfig| {
        LOGS.set(Some(Client::new(aws)));
        Paced
    };
    let outcome =
        Stack::new(protocol, make, &with_retry_budget(&aws, "eu-west-1")).create(json!({})).await;
    let times = times.lock().unwrap();
    let gap = |pair: &[SystemTime]| pair[1].duration_since(pair[0]).unwrap().as_millis();
    (outcome, times.windows(2).map(gap).collect())
}

#[tokio::test(start_paused = true)]
async fn throttling_that_the_sdk_hides_lengthens_the_polls_which_then_recover() {
    for protocol in Protocol::all() {
        let (outcome, gaps) = paced(protocol, 4..5).await;
        assert_succeeds!(outcome);
        assert!(gaps[4] < 1000, "the SDK repeats a poll's second request: {gaps:?}");
        let pauses: Vec<_> =
            gaps.iter().filter(|gap| **gap >= 1000).map(|gap| gap / 1000).collect();
        assert_eq!((pauses.len(), pauses[0], pauses[23]), (24, 5, 5), "{pauses:?}");
        assert!(pauses[1..5].iter().all(|pause| (9..=19).contains(pause)), "{pauses:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_throttled_first_request_is_postponed_twice_and_slows_the_next_step() {
    for protocol in Protocol::all() {
        let (outcome, gaps) = paced(protocol, 0..3).await;
        assert_succeeds!(outcome);
        assert!(gaps[0] >= 7000 && gaps[1] >= 5000 && gaps[2] < 1000, "{gaps:?}");
        assert!(gaps[5] >= 15_000, "{gaps:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_slowed_wait_still_gets_its_polls_in_before_the_time_out() {
    resource!(Hurried, |op, want| {
        let op = op.identify("w");
        let request = op.request();
        let poll = |polls: u8| {
            let is_throttled = request.now() < request.started_at() + secs(60);
            async move {
                match polls {
                    _ if is_throttled => Err(Error::new(Code::Throttling, "slow down")),
                    0..3 => Ok(Check::pending("more").keep(polls + 1)),
                    _ => Ok(Check::ready(())),
                }
            }
        };
        op.stabilize_with("up", poll).every(secs(2)).timeout(secs(90)).await?;
        Ok(want)
    });
    for protocol in Protocol::all() {
        assert_succeeds!(create(protocol, || Hurried).await);
    }
}

#[tokio::test(start_paused = true)]
async fn each_step_runs_once_with_a_token_of_its_own() {
    static TOKENS: Mutex<Vec<String>> = Mutex::new(Vec::new());
    resource!(Looping, |op, want| {
        let op = op.identify("w");
        for _ in 0..3 {
            let record = op.call("again", |attempt| async move {
                TOKENS.lock().unwrap().push(attempt.token());
                Ok(())
            });
            record.await?;
            op.checkpoint("suspend", || async { Ok(()) }).await?;
        }
        Ok(want)
    });
    for protocol in Protocol::all() {
        assert_succeeds!(create(protocol, || Looping).await);
    }
    let tokens = TOKENS.lock().unwrap();
    assert_eq!((tokens.len(), BTreeSet::from_iter(tokens.iter()).len()), (6, 6));
    assert!(tokens.iter().all(|token| token.len() == 32));
}

#[tokio::test(start_paused = true)]
async fn any_chain_of_results_replays_as_it_first_ran() {
    fn result(random: &mut fastrand::Rng) -> stackhand::Result<Value> {
        let text: String = (0..random.usize(..12)).map(|_| random.char(..)).collect();
        match random.u8(..6) {
            0 => Err(Error::new(Code::NotFound, text)),
            1 => Ok(Value::Null),
            2 => Ok(json!([random.f64() * 1e9, random.i64(..), null])),
            _ => Ok(json!({text: random.bool()})),
        }
    }
    resource!(Chain, |op, want| {
        let op = op.identify("w");
        let mut random = fastrand::Rng::with_seed(want.version as u64);
        for _ in 0..10 {
            let expected = result(&mut random);
            let got = op.checkpoint("step", || async { expected.clone() }).await;
            assert_eq!(got, expected);
        }
        Ok(want)
    });
    let mut stack = Stack::new(Protocol::Registry, |_| Chain, &no_aws());
    for seed in 0..30 {
        let outcome = stack.create(version(seed)).await;
        assert_succeeds!(outcome);
        assert_eq!(outcome.invocations(), 10);
    }
}

resource!(Original, |op, want| {
    let op = op.identify("w");
    op.call("first", |_| async { Ok(1) }).await?;
    op.stabilize("second", || async { Ok(Check::<()>::pending("waiting")) })
        .timeout(mins(2))
        .await?;
    Ok(want)
});

async fn resume_with<R: Resource>(protocol: Protocol, stored: &Value, make: fn() -> R) -> Outcome {
    let outcome = Stack::new(protocol, move |_| make(), &no_aws()).resume(stored).await;
    assert_eq!(outcome.id(), Some("w"));
    outcome
}

/// The state with `first` finished and `second` under way.
fn half_way(outcome: &Outcome) -> Value {
    outcome.stored().iter().find(|state| state.to_string().contains("second")).unwrap().clone()
}

#[tokio::test(start_paused = true)]
async fn a_renamed_retyped_or_removed_step_fails_before_any_call() {
    resource!(Renamed, |op, want| {
        // Catching the error must not get the handler past the mismatch.
        let _ = op.identify("w").call::<(), _, _>("other", |_| async { panic!("called") }).await;
        Ok(want)
    });
    resource!(Retyped, |op, want| {
        op.identify("w").call::<String, _, _>("first", |_| async { panic!("called") }).await?;
        Ok(want)
    });
    resource!(Shortened, |op, want| {
        op.identify("w").call("first", |_| async { Ok(1) }).await?;
        Ok(want)
    });
    for protocol in Protocol::all() {
        let stored = half_way(&create(protocol, || Original).await);
        assert_fails!(
            resume_with(protocol, &stored, || Shortened).await,
            r#"without finishing wait "second""#
        );
        assert_fails!(
            resume_with(protocol, &stored, || Renamed).await,
            r#"call "other" where the journal has call "first""#
        );
        assert_fails!(
            resume_with(protocol, &stored, || Retyped).await,
            r#"step "first" now returns another type"#
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_later_revision_resumes_an_earlier_one_but_not_the_reverse() {
    resource!(Second, const REVISION: u32 = 2, |op, want| {
        let op = op.identify("w");
        let arn = Some(op.revision().to_string());
        op.call("first", |_| async { Ok(1) }).await?;
        let check = || async { Ok(if want.version == STUCK { Check::pending("waiting") } else { Check::ready(()) }) };
        op.stabilize("second", check).timeout(mins(2)).await?;
        Ok(Widget { arn, ..want })
    });
    for protocol in Protocol::all() {
        let earlier = half_way(&create(protocol, || Original).await);
        assert_eq!(resume_with(protocol, &earlier, || Second).await.attribute("Arn"), Some("1"));

        let later =
            half_way(&Stack::new(protocol, |_| Second, &no_aws()).create(version(STUCK)).await);
        assert_fails!(
            resume_with(protocol, &later, || Original).await,
            "newer version",
            "revision 2, and this one is 1"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_unreadable_or_newer_state_is_answered_with_the_resources_id() {
    let registry = half_way(&create(Protocol::Registry, || Original).await);
    let mut in_rule = Stack::new(Protocol::Custom, |_| Original, &no_aws()).without_table();
    let custom = half_way(&in_rule.create(json!({})).await);
    let released: Value =
        serde_json::from_str(include_str!("../../fixtures/stored/v2-rule-plain.json")).unwrap();
    for (stored, pointer, value, cause) in [
        (&registry, "/callbackContext", json!({"other": 1}), "unreadable"),
        (&registry, "/callbackContext", json!("text"), "unreadable"),
        (&registry, "/callbackContext/stackhand", json!(r#"{"v":1,"r":1,"t":"#), "unreadable"),
        (&registry, "/callbackContext/stackhand", json!(r#"{"v":3}"#), "journal format 3"),
        (&custom, "/journal", json!([]), "unreadable"),
        (&released, "/journal/v", json!(3), "journal format 3"),
        (&released, "/plan", json!(7), "unreadable"),
        (&custom, "/plan", json!(7), "unreadable"),
        (&custom, "/stackhand", json!(4), "wake-up format 4"),
    ] {
        let mut damaged = stored.clone();
        *damaged.pointer_mut(pointer).unwrap() = value;
        assert_fails!(resume_with(Protocol::Custom, &damaged, || Original).await, cause);
    }
}

#[tokio::test(start_paused = true)]
async fn a_registry_type_reports_progress_and_its_rollback() {
    let mut stack = stack(Protocol::Registry).0;
    stack.create(version(1)).await.assert_succeeded();
    let outcome = stack.update(version(BAD)).await;
    let messages: Vec<_> = outcome.progress().iter().map(|(_, message)| message.as_str()).collect();
    assert_eq!(
        messages,
        [
            "version 13 is settling",
            "Rolling back: The new version crashed.",
            "version 1 is settling"
        ]
    );
    assert!(outcome.elapsed() < 2 * SETTLES + secs(15));
    assert!(outcome.invocations() < 12, "an unchanged wait is slept through in the invocation");
}

#[tokio::test(start_paused = true)]
async fn a_generated_name_does_not_come_back_as_a_stated_one() {
    resource!(Naming, |op, want| {
        let op = op.identify("generated");
        assert_eq!(want.name, None);
        op.checkpoint("first", || async { Ok(()) }).await?;
        op.checkpoint("second", || async { Ok(()) }).await?;
        op.call("third", |_| async { Ok(()) }).await?;
        Ok(want)
    });
    let outcome = create(Protocol::Registry, || Naming).await;
    assert_succeeds!(outcome);
    assert_eq!(outcome.invocations(), 3);
}
