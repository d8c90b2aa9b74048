//! The stabilize step: polling on a schedule until a verdict or a time-out.

use std::fmt;
use std::pin::pin;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::time::timeout;

use super::check::Finding;
use crate::replay::{Kind, Replay, Store};
use crate::retry::back_off;
use crate::time::{FOREVER, between, in_words};
use crate::{Check, Code, Error, Result, Stored, mins, pacing, secs};

/// Short enough for a dropped poll to be noticed within one registry invocation.
const LONGEST_POLL: Duration = secs(45);
/// What the last poll gets when the time is already up.
const SHORTEST_POLL: Duration = secs(5);
const SHORTEST_DELAY: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug)]
struct Schedule {
    first: Duration,
    longest: Duration,
    timeout: Duration,
}

impl Schedule {
    /// Waiting as long again as has passed doubles the delay, with no counter to store.
    fn delay_after(&self, waited: Duration) -> Duration {
        waited.saturating_add(self.first).min(self.longest)
    }
}

/// A wait, ready to be given a schedule and awaited. [`Op::stabilize`](crate::Op::stabilize) makes it.
///
/// Throttling lengthens every interval by up to 24 s, and each poll without it takes a tenth of that off.
///
/// ```
/// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/run_create.rs"));
/// use stackhand::{Check, Op, Result, mins, secs};
/// # async fn certificate_issued() -> Result<Check> { Ok(Check::pending("DNS is not validated")) }
///
/// async fn wait(op: Op) -> Result<()> {
///     op.stabilize("issued", certificate_issued).backoff(secs(2), mins(1)).timeout(mins(45)).await
/// }
/// # fn main() {
/// # let outcome = run_create(|op| wait(op.identify("certificate")));
/// # assert_eq!(outcome.reason(), r#"Timed out after 45 min waiting for "issued": DNS is not validated"#);
/// # }
/// ```
#[must_use = "a step does nothing until it is awaited"]
pub struct Stabilize<'a, T> {
    schedule: Schedule,
    start: Box<dyn FnOnce(Schedule) -> BoxFuture<'a, Result<T>> + Send + 'a>,
}

impl<'a, T> Stabilize<'a, T> {
    pub(super) fn new<S, F, Fut>(replay: &'a Replay, name: String, check: F) -> Self
    where
        T: Stored + 'a,
        S: Stored + Default + 'a,
        F: FnMut(S) -> Fut + Send + 'a,
        Fut: Future<Output = Result<Check<T, S>>> + Send + 'a,
    {
        Self {
            schedule: Schedule { first: secs(5), longest: secs(5), timeout: mins(30) },
            start: Box::new(move |schedule| {
                Box::pin(async move {
                    let polls = || poll(replay, &name, schedule, check);
                    replay.step(&name, Kind::Wait, Store::IfCheap, polls).await
                })
            }),
        }
    }

    /// Polls at a fixed interval.
    pub fn every(self, interval: Duration) -> Self {
        self.backoff(interval, interval)
    }

    /// Polls at once and again after `first`, and then doubles the interval up to `longest`.
    pub fn backoff(mut self, first: Duration, longest: Duration) -> Self {
        self.schedule.first = first;
        self.schedule.longest = longest;
        self
    }

    /// Fails with [`Code::NotStabilized`] and the last progress message once `limit` has passed since
    /// the first poll. CloudFormation's own deadline for the operation may come first.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.schedule.timeout = limit.min(FOREVER);
        self
    }
}

impl<'a, T> IntoFuture for Stabilize<'a, T> {
    type Output = Result<T>;
    type IntoFuture = BoxFuture<'a, Result<T>>;

    fn into_future(self) -> Self::IntoFuture {
        (self.start)(self.schedule)
    }
}

impl<T> fmt::Debug for Stabilize<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Stabilize").field(&self.schedule).finish()
    }
}

async fn poll<T, S, F, Fut>(
    replay: &Replay,
    name: &str,
    schedule: Schedule,
    mut check: F,
) -> Result<T>
where
    S: Stored + Default,
    F: FnMut(S) -> Fut,
    Fut: Future<Output = Result<Check<T, S>>>,
{
    let since = replay.open_since();
    let deadline = replay.deadline();
    let limit = deadline.at.min(since + schedule.timeout);
    let (mut progress, mut failed_polls) = (String::new(), 0);
    loop {
        let state = replay.poll_state::<S>(name).await;
        let patience = between(replay.now(), limit).clamp(SHORTEST_POLL, LONGEST_POLL);
        let throttled_polls = replay.open(|step| step.failures);
        let traffic = pacing::traffic(throttled_polls, between(replay.now(), limit));
        let polled = timeout(patience, traffic.watch(pin!(check(state)))).await;
        let polled = polled.unwrap_or_else(|_| {
            Err(Error::new(Code::NetworkFailure, format!("no answer in {}", in_words(patience))))
        });
        let is_throttled = pacing::is_throttled(&traffic, polled.as_ref().err());
        if is_throttled {
            pacing::slow_down(replay);
        } else {
            pacing::recover(replay);
        }
        let is_lost = is_throttled && polled.is_err();
        replay.open(|step| {
            step.failures = if is_lost { throttled_polls.saturating_add(1) } else { 0 }
        });
        let waited = between(since, replay.now());
        let mut delay = schedule.delay_after(waited);
        let left = between(replay.now(), limit);
        let extra = pacing::extra_pause(replay, left);
        let asked = polled.as_ref().err().map(|error| pacing::asked_pause(replay, error, left));
        let mut is_handlers = false;
        let polled = polled.or_else(|error| match error.retry_period() {
            Some(period) => Ok(Check::failed(error).confirmed_for(period)),
            None => Err(error),
        });
        let status = match polled {
            Ok(Check { finding, state, poll_in, must_hold }) => {
                let unconfirmed = time_to_confirm(replay, &finding, must_hold, waited).min(left);
                match finding {
                    Finding::Pending(message) => (progress, is_handlers) = (message, true),
                    Finding::Ready(value) if unconfirmed.is_zero() => return Ok(value),
                    Finding::Failed(error) if unconfirmed.is_zero() => return Err(error),
                    Finding::Failed(error) if error.retry_period().is_some() => {
                        tracing::warn!(code = %error.code(), aws_code = error.aws_code(), "retrying");
                        progress = format!("Retrying \"{name}\" after {error}");
                    }
                    _ => progress = "reading again, to rule out a stale answer".to_owned(),
                }
                delay = poll_in.map_or(delay, |sooner| sooner.min(delay)).saturating_add(extra);
                if !unconfirmed.is_zero() {
                    delay = delay.min(unconfirmed);
                }
                if let Some(state) = state {
                    replay.keep_poll_state(name, &state)?;
                }
                failed_polls = 0;
                progress.clone()
            }
            Err(error) if error.is_retryable() => {
                tracing::warn!(code = %error.code(), aws_code = error.aws_code(), "poll failed");
                failed_polls += 1;
                delay =
                    delay.saturating_add(if is_throttled { extra } else { back_off(failed_polls) });
                format!("{progress} (the last poll failed: {error})").trim_start().to_owned()
            }
            Err(error) => return Err(error),
        };
        if left.is_zero() {
            let why = if limit == deadline.at {
                format!(", as {} is near", deadline.name)
            } else {
                String::new()
            };
            let took = in_words(waited);
            let message = format!("Timed out after {took} waiting for \"{name}\"{why}: {status}");
            return Err(Error::new(Code::NotStabilized, message));
        }
        replay.report(status, is_handlers);
        replay.wait(delay.max(asked.unwrap_or_default()).min(left).max(SHORTEST_DELAY)).await;
    }
}

/// How much longer `finding` must hold. Any other finding starts that time afresh.
fn time_to_confirm<T>(
    replay: &Replay,
    finding: &Finding<T>,
    must_hold: Duration,
    waited: Duration,
) -> Duration {
    let is_success = matches!(finding, Finding::Ready(_));
    let is_tentative = !must_hold.is_zero() && !matches!(finding, Finding::Pending(_));
    let second = u32::try_from(waited.as_secs()).unwrap_or(u32::MAX);
    replay.open(|step| {
        let earlier = step.unconfirmed.take().filter(|(was_success, _)| *was_success == is_success);
        step.unconfirmed = is_tentative.then(|| earlier.unwrap_or((is_success, second)));
        let held = earlier.map_or(0, |(_, since)| second.saturating_sub(since));
        if is_tentative { must_hold.saturating_sub(secs(held.into())) } else { Duration::ZERO }
    })
}
