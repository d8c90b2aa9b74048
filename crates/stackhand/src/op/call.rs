//! The call step: at least once, with retries.

use std::future::poll_fn;
use std::pin::pin;

use tokio::time::timeout;

use super::RetryPolicy;
use crate::replay::{Kind, Replay, Store};
use crate::retry::FIRST_PAUSE;
use crate::time::{between, in_words};
use crate::traffic::{Resend, Traffic};
use crate::{Code, Error, Result, Stored, pacing};

const NOT_REPEATED: &str = "The step is not tried again, as its POST or PATCH may have taken effect. \
    If a repeat is safe, send an idempotency-key header or mark the request idempotent().";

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

    /// The same try, with the token of one part of the step.
    pub(super) fn of_part(mut self, part: &str) -> Self {
        self.token = crate::text::digest(&[&self.token, part]);
        self
    }
}

pub(super) fn run<T, F, Fut>(
    replay: &Replay,
    name: &str,
    store: Store,
    policy: RetryPolicy,
    make: F,
) -> impl Future<Output = Result<T>>
where
    T: Stored,
    F: FnMut(Attempt) -> Fut,
    Fut: Future<Output = Result<T>>,
{
    // A checkpoint only reads.
    let may_write = store != Store::Must;
    replay
        .step(name, Kind::Call, store, move || with_retries(replay, name, policy, may_write, make))
}

pub(super) async fn with_retries<T, F, Fut>(
    replay: &Replay,
    name: &str,
    policy: RetryPolicy,
    may_write: bool,
    mut make: F,
) -> Result<T>
where
    F: FnMut(Attempt) -> Fut,
    Fut: Future<Output = Result<T>>,
{
    if may_write {
        replay.permit_call().await;
    }
    // Before the side effect, whose result would be lost.
    replay.space().ensure_for_step(name, 0)?;
    let attempt = Attempt { token: replay.token(name) };
    let since = replay.open_since();
    let deadline = replay.deadline();
    let unfinished = |why: &str| Error::new(Code::NotStabilized, format!("Step \"{name}\" {why}."));
    let took = || in_words(between(since, replay.now()));
    let time_to_pace = || {
        let patience = policy.time_to_pace(between(since, replay.now()))?;
        Some(patience.min(between(replay.now(), deadline.at)))
    };

    if replay.open(|step| step.is_last_try) {
        let cut_off = unfinished("was cut off in its last try, at the end of an invocation");
        return Err(if policy.is_counted() { cut_off } else { cut_off.append(NOT_REPEATED) });
    }
    // Tries that returned are judged below, where their error is at hand.
    let cut_off = replay.open(|step| step.tries - step.failures.min(step.tries));
    if policy.is_out_of_patience(cut_off, between(since, replay.now())) {
        return Err(unfinished(&format!(
            "timed out: none of {cut_off} tries in {} finished",
            took()
        )));
    }
    let mut last_error = None;
    loop {
        let left = between(replay.now(), deadline.at);
        if left.is_zero() {
            return Err(unfinished(&format!(
                "timed out before it ran, as {} is near",
                deadline.name
            )));
        }
        let (tries, failures) = replay.open(|step| {
            step.tries = step.tries.saturating_add(1);
            (step.tries, step.failures)
        });
        let traffic = match time_to_pace() {
            Some(left) => pacing::traffic(failures, left),
            None => Traffic::new(Resend::Withhold),
        };
        let is_unrepeatable = || may_write && !policy.is_counted() && traffic.is_unrepeatable();
        let tried = {
            let work = pin!(make(attempt.clone()));
            let mut work = pin!(traffic.watch(work));
            // The journal may be stored, and the invocation may end, whenever the try is waiting.
            let noted = poll_fn(|context| {
                let polled = work.as_mut().poll(context);
                replay
                    .open(|step| step.is_last_try = policy.is_used_up(tries) || is_unrepeatable());
                polled
            });
            timeout(left, noted).await
        };
        let is_throttled =
            pacing::is_throttled(&traffic, tried.as_ref().ok().and_then(|it| it.as_ref().err()));
        if is_throttled {
            pacing::slow_down(replay);
        }
        let error = match tried {
            Ok(Err(error)) if error.is_retryable() => error,
            Ok(settled) => return settled,
            Err(_) => {
                let why = format!("timed out with no answer, as {} is near", deadline.name);
                let before = last_error.map(|error| format!("The try before failed: {error}"));
                return Err(before.into_iter().fold(unfinished(&why), Error::append));
            }
        };
        if is_unrepeatable() {
            return Err(error.append(NOT_REPEATED));
        }
        let failures = replay.open(|step| {
            step.failures = step.failures.saturating_add(1);
            step.failures
        });
        let delay = match time_to_pace().filter(|_| is_throttled) {
            Some(left) => pacing::extra_pause(replay, left).max(FIRST_PAUSE),
            None => policy.pause_after(failures),
        };
        let delay = delay.max(pacing::asked_pause(replay, &error, left));
        let is_over = policy.is_used_up(tries)
            || policy.is_out_of_time(&error, failures, between(since, replay.now()));
        if is_over && tries == 1 {
            return Err(error);
        }
        if is_over || replay.now() + delay >= deadline.at {
            let noun = if tries == 1 { "try" } else { "tries" };
            let gave_up = format!("Step \"{name}\" gave up after {tries} {noun} in {}.", took());
            let is_cut_short = !is_over && (policy.is_counted() || !error.least_pause().is_zero());
            let error = error.append(gave_up);
            return Err(match is_cut_short {
                true => error.append(format!("No further try fits before {}.", deadline.name)),
                false => error,
            });
        }
        tracing::warn!(code = %error.code(), aws_code = error.aws_code(), "call failed, retrying");
        // That something is not ready yet is progress, and no fault.
        let news = match error.code() {
            Code::NotStabilized => error.message().to_owned(),
            _ => format!("Retrying \"{name}\" after {error}"),
        };
        replay.report(news, false);
        last_error = Some(error);
        replay.wait(delay).await;
    }
}
