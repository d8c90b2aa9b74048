//! How one call is retried.

use std::time::Duration;

use crate::retry::{FIRST_PAUSE, LONGEST_PAUSE, back_off_between};
use crate::{Error, mins};

/// A slow call that the end of an invocation cut off still gets its retries.
const LEAST_TRIES: u32 = 3;
const DEFAULT_PERIOD: Duration = mins(5);

/// How [`Op::call_with`](crate::Op::call_with) retries an error that
/// [is retryable](crate::Error::is_retryable). The default is [`Op::call`](crate::Op::call)'s: for five
/// minutes, with jittered pauses that double from 1 s to 20 s. After throttling they last up to 24 s
/// from the start, and within a try the SDK sends a request up to five times. Any other policy keeps
/// its own pauses, and each try sends a request once. A `Retry-After` lengthens any pause.
///
/// A try that the end of an invocation cuts off counts. One that a crash wipes from the journal does
/// not, so no policy stops a crash from repeating the call.
///
/// ```
/// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/run_create.rs"));
/// use stackhand::{Code, Error, Op, Result, RetryPolicy, secs};
/// # async fn send_invitation() -> Result<()> { Err(Error::new(Code::Throttling, "Slow down.")) }
///
/// async fn invite(op: Op) -> Result<()> {
///     let twice = RetryPolicy::default().tries(2).backoff(secs(30), secs(30));
///     op.call_with("invite", twice, |_| send_invitation()).await
/// }
/// # fn main() { assert!(run_create(|op| invite(op.identify("team"))).reason().contains("after 2 tries")); }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct RetryPolicy {
    tries: Option<u32>,
    /// `None` is the default, which an error's own period overrides.
    period: Option<Duration>,
    first: Duration,
    longest: Duration,
}

impl Default for RetryPolicy {
    fn default() -> Self {
        Self { tries: None, period: None, first: FIRST_PAUSE, longest: LONGEST_PAUSE }
    }
}

impl RetryPolicy {
    /// Gives up after this many tries, in place of the five minutes. One means no retry. The count
    /// holds even for a POST that may have taken effect, which is otherwise sent once.
    pub fn tries(self, tries: u32) -> Self {
        Self { tries: Some(tries.max(1)), ..self }
    }

    /// Gives up at the first failure once this long has passed.
    pub fn within(self, period: Duration) -> Self {
        Self { period: Some(period), ..self }
    }

    /// Pauses for up to `first`, and doubles that up to `longest`.
    pub fn backoff(self, first: Duration, longest: Duration) -> Self {
        Self { first, longest, ..self }
    }

    pub(super) fn pause_after(&self, failures: u32) -> Duration {
        back_off_between(failures, self.first, self.longest).max(Duration::from_millis(100))
    }

    /// How much longer throttling may set the pauses. `None` if the handler has chosen its own retries.
    pub(super) fn time_to_pace(&self, elapsed: Duration) -> Option<Duration> {
        (*self == Self::default()).then(|| DEFAULT_PERIOD.saturating_sub(elapsed))
    }

    /// Whether the handler has said how often the call may be sent.
    pub(super) fn is_counted(&self) -> bool {
        self.tries.is_some()
    }

    pub(super) fn is_used_up(&self, tries: u32) -> bool {
        self.tries.is_some_and(|most| tries >= most)
    }

    /// For tries that never returned.
    pub(super) fn is_out_of_patience(&self, tries: u32, elapsed: Duration) -> bool {
        let period = self.period.or((!self.is_counted()).then_some(DEFAULT_PERIOD));
        tries >= LEAST_TRIES && period.is_some_and(|it| elapsed >= it)
    }

    pub(super) fn is_out_of_time(&self, error: &Error, failures: u32, elapsed: Duration) -> bool {
        let period = self.period.or(error.retry_period());
        period.map_or_else(|| self.is_out_of_patience(failures, elapsed), |it| elapsed >= it)
    }
}
