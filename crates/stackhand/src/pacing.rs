//! How an operation slows down when it is throttled, and recovers.
//!
//! Operations share a service's rate limit and nothing else, so each backs off by itself. Its
//! slowdown is in the journal, and so carries over to later steps and invocations.

use std::time::Duration;

use crate::replay::Replay;
use crate::retry::back_off_between;
use crate::sdk_error::is_throttling;
use crate::traffic::{Resend, Traffic};
use crate::{Code, Error, secs};

/// In seconds. At the first, a few hundred operations fit in 20 requests a second.
const FIRST_SLOWDOWN: u8 = 14;
const LONGEST_SLOWDOWN: u8 = 24;
/// After this many tries in a row are postponed, the SDK's own retries get a turn at the next.
const MOST_POSTPONED: u32 = 2;
/// With less time left than this, no try is postponed.
const LAST_STRETCH: Duration = secs(10);

/// For a try that follows `failures` failed ones, in a step that has `left` to go.
pub(crate) fn traffic(failures: u32, left: Duration) -> Traffic {
    let may_postpone = failures % (MOST_POSTPONED + 1) < MOST_POSTPONED && left > LAST_STRETCH;
    Traffic::new(if may_postpone { Resend::Postpone } else { Resend::Allow })
}

/// The pause that `error` asks for, up to `left`. It is journalled, since a wake-up may come early.
pub(crate) fn asked_pause(replay: &Replay, error: &Error, left: Duration) -> Duration {
    if error.least_pause().is_zero() {
        return Duration::ZERO;
    }
    // The journal rounds down to a second.
    let pause = (error.least_pause() + secs(1)).min(left);
    replay.open(|step| step.due = replay.second_of(replay.now() + pause));
    pause
}

/// Whether a try met throttling. The error speaks for clients whose traffic is not seen, unless its
/// code is only borrowed to have it retried.
pub(crate) fn is_throttled(traffic: &Traffic, error: Option<&Error>) -> bool {
    let says_so = |error: &Error| {
        error.code() == Code::Throttling && error.aws_code().is_none_or(is_throttling)
    };
    traffic.was_throttled() || error.is_some_and(says_so)
}

pub(crate) fn slow_down(replay: &Replay) {
    replay.slowdown(|seconds| seconds.saturating_mul(2).clamp(FIRST_SLOWDOWN, LONGEST_SLOWDOWN));
}

/// After a poll that was not throttled. Gently, or the whole crowd would be back at once.
pub(crate) fn recover(replay: &Replay) {
    replay.slowdown(|seconds| seconds - seconds.div_ceil(10));
}

/// What the slowdown adds to a pause. It shrinks as the step's time runs out, so that the step still
/// gets its last tries.
pub(crate) fn extra_pause(replay: &Replay, left: Duration) -> Duration {
    match secs(replay.slowdown(|seconds| seconds).into()).min(left / 3) {
        Duration::ZERO => Duration::ZERO,
        longest => back_off_between(1, longest, longest),
    }
}
