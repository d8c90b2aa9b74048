//! The call step: at least once, with retries.

use std::pin::pin;

use tokio::time::timeout;
use tracing::Instrument;

use super::RetryPolicy;
use crate::engine::{Kind, Replay, Store};
use crate::retry::FIRST_PAUSE;
use crate::time::{between, in_words};
use crate::{Code, Error, Result, Stored, pacing};

/// One try of an [`Op::call`](crate::Op::call).
///
/// ```
/// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/run_create.rs"));
/// use stackhand::{New, Op, Result};
/// # async fn create_queue(client_token: String) -> Result<String> { Ok(client_token) }
///
/// async fn create(op: Op<New>) -> Result<()> {
///     let url = op.call("create", async |attempt| create_queue(attempt.token()).await).await?;
///     let _op = op.identify(url);
///     Ok(())
/// }
/// # fn main() { assert_eq!(run_create(create).id().unwrap().len(), 32); }
/// ```
#[derive(Clone, Debug)]
pub struct Attempt {
    token: String,
}

impl Attempt {
    /// An idempotency token of 32 hexadecimal digits. It is the same for every try of this step, in
    /// every invocation, and differs for any other step or operation.
    pub fn token(&self) -> String {
        self.token.clone()
    }
}

pub(super) async fn run<T, F, Fut>(
    replay: &Replay,
    name: &str,
    store: Store,
    policy: RetryPolicy,
    make: F,
) -> Result<T>
where
    T: Stored,
    F: FnMut(Attempt) -> Fut,
    Fut: Future<Output = Result<T>>,
{
    let _turn = replay.take_turn(name).await;
    if let Some(stored) = replay.recall(name, Kind::Call).await {
        return stored;
    }
    // A checkpoint only reads.
    if store != Store::Must {
        replay.permit_call().await;
    }
    async {
        let result = with_retries(replay, name, policy, make).await;
        replay.finish(name, Kind::Call, result, store)
    }
    .instrument(tracing::info_span!("step", step = name))
    .await
}

async fn with_retries<T, F, Fut>(
    replay: &Replay,
    name: &str,
    policy: RetryPolicy,
    mut make: F,
) -> Result<T>
where
    F: FnMut(Attempt) -> Fut,
    Fut: Future<Output = Result<T>>,
{
    replay.require_room(name)?;
    let attempt = Attempt { token: replay.token(name) };
    let since = replay.open_since();
    let deadline = replay.deadline();
    let unfinished = |why: &str| Error::new(Code::NotStabilized, format!("Step \"{name}\" {why}."));
    let took = || in_words(between(since, replay.now()));
    let time_to_pace = || {
        let patience = policy.time_to_pace(between(since, replay.now()))?;
        Some(patience.min(between(replay.now(), deadline.at)))
    };

    // Tries that returned are judged below, where their error is at hand.
    let cut_off = replay.open(|step| step.tries - step.failures.min(step.tries));
    if policy.is_out_of_patience(cut_off, between(since, replay.now())) {
        return Err(unfinished(&format!(
            "timed out: none of {cut_off} tries in {} finished",
            took()
        )));
    }
    loop {
        let left = between(replay.now(), deadline.at);
        if left.is_zero() {
            return Err(unfinished(&format!(
                "timed out before it ran, as {} is near",
                deadline.name
            )));
        }
        let failures = replay.open(|step| {
            step.tries = step.tries.saturating_add(1);
            step.failures
        });
        let traffic = pacing::traffic(failures, time_to_pace().unwrap_or_default());
        let tried = timeout(left, traffic.watch(pin!(make(attempt.clone())))).await;
        let is_throttled =
            pacing::is_throttled(&traffic, tried.as_ref().ok().and_then(|it| it.as_ref().err()));
        if is_throttled {
            pacing::slow_down(replay);
        }
        let error = match tried {
            Ok(Err(error)) if error.is_retryable() => error,
            Ok(settled) => return settled,
            Err(_) => {
                return Err(unfinished(&format!(
                    "timed out with no answer, as {} is near",
                    deadline.name
                )));
            }
        };
        let failures = replay.open(|step| {
            step.failures = step.failures.saturating_add(1);
            step.failures
        });
        let delay = match time_to_pace().filter(|_| is_throttled) {
            Some(left) => pacing::extra_pause(replay, left).max(FIRST_PAUSE),
            None => policy.pause_after(failures),
        };
        let is_over = policy.gives_up(&error, failures, between(since, replay.now()));
        if replay.now() + delay >= deadline.at || is_over {
            if failures == 1 && is_over {
                return Err(error);
            }
            let gave_up = format!("Step \"{name}\" gave up after {failures} tries in {}.", took());
            return Err(error.append(gave_up));
        }
        tracing::warn!(code = %error.code(), aws_code = error.aws_code(), "call failed, retrying");
        replay.report(format!("Retrying \"{name}\" after {error}"), false);
        replay.wait(delay).await;
    }
}
