//! Steps and waits, within three invocations of 30 seconds.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use stackhand::hook::Finding;
use stackhand::{Check, Error, Op, Result, Secret, mins, secs};
use stackhand_test::{HookProtocol, no_aws};

use crate::support::{assert_undecided, queue, queue_event, stack_of};

async fn wait_for_ever(op: Op) -> Result<Vec<Finding>> {
    op.stabilize("scan", || async { Ok(Check::<()>::pending("the scan is queued")) }).await?;
    Ok(Vec::new())
}

#[tokio::test(start_paused = true)]
async fn a_wait_crosses_invocations_and_earlier_steps_run_once() {
    for protocol in HookProtocol::all() {
        for (wait, invocations) in [(10, 1), (30, 2), (55, 3)] {
            let starts = Arc::new(AtomicUsize::new(0));
            let counter = starts.clone();
            let mut stack = stack_of(protocol, &no_aws(), move |op: Op, _, _| {
                let counter = counter.clone();
                async move {
                    let start = || async { Ok(counter.fetch_add(1, Ordering::Relaxed)) };
                    op.checkpoint("start", start).await?;
                    let request = op.request();
                    op.stabilize("scan", || async {
                        let is_done = request.now() >= request.started_at() + secs(wait);
                        Ok(if is_done { Check::ready(()) } else { Check::pending("scanning") })
                    })
                    .await?;
                    Ok(Vec::new())
                }
            });
            let outcome = stack.change_set(&[queue()]).await;
            outcome.assert_succeeded();
            assert_eq!((outcome.invocations(), starts.load(Ordering::Relaxed)), (invocations, 1));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_never_ends_fails_in_the_third_invocation_with_its_progress() {
    for protocol in HookProtocol::all() {
        let outcome =
            stack_of(protocol, &no_aws(), |op, _, _| wait_for_ever(op)).resource(&queue()).await;
        assert_undecided(outcome.answer(), "three invocations is near: the scan is queued");
        assert_eq!(outcome.invocations(), 3);
    }
}

#[tokio::test(start_paused = true)]
async fn a_secret_within_a_steps_text_is_masked_in_a_later_invocations_error() {
    for protocol in HookProtocol::all() {
        let mut stack = stack_of(protocol, &no_aws(), |op: Op, _, _| async move {
            let fetch = async |_| Ok(format!("ann {}", Secret::new("correct-horse").expose()));
            let login = op.call("fetch", fetch).await?;
            op.sleep("settle", secs(30)).await?;
            Err(Error::other(format!("refused {login}")))
        });
        let outcome = stack.resource(&queue()).await;
        assert_eq!((outcome.invocations(), outcome.reason()), (2, "refused ann ***"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_secret_that_a_step_keeps_escaped_is_masked_in_a_later_invocations_finding() {
    for echo in ["correct%2Fhorse", r"correct\/horse"] {
        let mut stack = stack_of(HookProtocol::Lambda, &no_aws(), move |op: Op, _, _| async move {
            let scan = async |_| {
                let _sent = Secret::new("correct/horse");
                Ok(format!("refused {echo}"))
            };
            let report = op.call("scan", scan).await?;
            op.sleep("settle", secs(30)).await?;
            Ok(vec![Finding::new("Scan", report, "")])
        });
        let outcome = stack.resource(&queue()).await;
        assert_eq!((outcome.invocations(), outcome.reason()), (2, "refused ***."));
    }
}

#[tokio::test(start_paused = true)]
async fn a_hook_that_hangs_is_overruled() {
    let in_step = stack_of(HookProtocol::Lambda, &no_aws(), |op: Op, _, _| async move {
        op.call("ask", |_| pending::<Result<()>>()).await.map(|()| Vec::new())
    });
    let outside = stack_of(HookProtocol::Lambda, &no_aws(), |_, _, _| pending());
    for (mut stack, cause) in [(in_step, "\"ask\" timed out"), (outside, "handler timed out")] {
        assert_undecided(stack.resource(&queue()).await.answer(), cause);
    }
}

#[tokio::test(start_paused = true)]
async fn a_sleep_that_cannot_fit_fails_at_once() {
    let mut stack = stack_of(HookProtocol::Lambda, &no_aws(), |op: Op, _, _| async move {
        op.sleep("settle", mins(2)).await.map(|()| Vec::new())
    });
    let outcome = stack.resource(&queue()).await;
    assert_undecided(outcome.answer(), "cannot sleep for 2 min");
    assert_eq!(outcome.invocations(), 1);
}

#[tokio::test(start_paused = true)]
async fn branches_run_at_once() {
    let mut stack = stack_of(HookProtocol::Registry, &no_aws(), |op: Op, _, _| async move {
        op.map("scans", 0..5, 5, async |op, _| op.sleep("scan", secs(40)).await).await?;
        Ok(Vec::new())
    });
    let outcome = stack.resource(&queue()).await;
    outcome.assert_succeeded();
    assert_eq!(outcome.invocations(), 2);
}

#[tokio::test(start_paused = true)]
async fn the_limit_holds_with_either_the_count_or_the_context_missing() {
    let only_context = |_, answer: &Value| json!({"callbackContext": answer["callbackContext"]});
    let only_count = |count: u32, _: &Value| json!({"invocation": count.to_string()});
    for next in [only_context, only_count] {
        let mut stack = stack_of(HookProtocol::Lambda, &no_aws(), |op, _, _| wait_for_ever(op));
        let (mut event, mut statuses) = (queue_event(), Vec::new());
        for count in 2..=4 {
            let answer = stack.invoke(&event.to_string()).await;
            event["requestContext"] = next(count, &answer);
            statuses.push(answer["hookStatus"].clone());
        }
        assert_eq!(statuses, ["IN_PROGRESS", "IN_PROGRESS", "FAILED"]);
    }
}

/// A hook may be upgraded between two invocations, so never change this fixture.
#[tokio::test(start_paused = true)]
async fn a_stored_context_resumes() {
    let mut stack = stack_of(HookProtocol::Lambda, &no_aws(), |op: Op, _, _| async move {
        let scan = op.call("start", |_| async { Ok("second".to_owned()) }).await?;
        op.stabilize("scan", || async { Ok(Check::ready(())) }).await?;
        Ok(vec![Finding::new("Scan", format!("the {scan} scan failed"), "Read its report")])
    });
    let mut event = queue_event();
    event["requestContext"] =
        serde_json::from_str(include_str!("../../fixtures/hooks/v1-context.json")).unwrap();
    let answer = stack.invoke(&event.to_string()).await;
    assert_eq!(answer["message"], "the first scan failed. Read its report.", "{answer}");
}
