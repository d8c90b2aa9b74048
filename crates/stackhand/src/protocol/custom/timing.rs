//! The deadlines that follow from a request's `ServiceTimeout` and an invocation's own time.

use tokio::time::Instant;

use super::limits::{CLOCK_SLACK, LONGEST_GRACE, LONGEST_MARGIN, LONGEST_SERVICE_TIMEOUT, TICK};
use super::wire::Operation;
use crate::engine::Deadline;
use crate::protocol::Invocation;
use crate::secs;
use crate::time::{between, from_epoch, in_words};

/// When one invocation's work on an operation ends.
pub(super) struct Timing {
    /// When the steps time out.
    pub(super) due: Deadline,
    /// When this invocation stops the handler.
    pub(super) stop: Instant,
    /// Whether a later invocation goes on from there.
    pub(super) resumes: bool,
}

impl Timing {
    pub(super) fn new(invocation: &Invocation, operation: &Operation, has_ticks: bool) -> Self {
        let timeout = secs(operation.plan.timeout).clamp(secs(1), LONGEST_SERVICE_TIMEOUT);
        let (expires_at, margin) = (from_epoch(operation.expires), LONGEST_MARGIN.min(timeout / 4));
        let grace = (margin / 2).min(LONGEST_GRACE);
        let name = format!("ServiceTimeout ({})", in_words(timeout));
        let due = Deadline { at: expires_at - margin, name };
        let (overruled, work_ends) = (invocation.instant(due.at + grace), invocation.work_ends);
        if overruled <= work_ends {
            return Self { due, stop: overruled, resumes: false };
        }
        if has_ticks && invocation.wall_time(work_ends) + TICK <= expires_at {
            return Self { due, stop: work_ends, resumes: true };
        }
        let grace = grace.min((work_ends - invocation.began) / 10);
        let name = if has_ticks { due.name } else { "the function's timeout".to_owned() };
        let due = Deadline { at: due.at.min(invocation.wall_time(work_ends - grace)), name };
        Self { due, stop: work_ends, resumes: false }
    }
}

/// When a delivery must answer, lease or no lease, or `None` if a tick is sure to come in time.
///
/// It is after a live invocation's own answer, and sooner for an earlier tick, so that of two that
/// wait only one answers.
pub(super) fn last_moment(invocation: &Invocation, expires: u64) -> Option<Instant> {
    let left = between(invocation.now(), from_epoch(expires));
    let reserve = (left / 8).max(CLOCK_SLACK.min(left / 2));
    let wait = if left.is_zero() { LONGEST_GRACE } else { left - reserve };
    (left < TICK).then(|| invocation.work_ends.min(Instant::now() + wait))
}
