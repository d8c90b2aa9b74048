//! When an operation's steps must end.

use std::time::{Duration, SystemTime};

use crate::mins;
use crate::time::between;

const LONGEST_ROLLBACK_RESERVE: Duration = mins(10);

#[derive(Clone)]
pub(crate) struct Deadline {
    pub(crate) at: SystemTime,
    /// The outside limit behind it, for the failure's reason.
    pub(crate) name: String,
}

#[derive(Clone)]
pub(crate) struct Deadlines {
    /// For steps before the resource has an identifier, where the protocol cannot wait without one.
    pub(crate) unidentified: Option<Deadline>,
    pub(crate) forward: Deadline,
    pub(crate) rollback: Deadline,
}

impl Deadlines {
    /// Keeps the last quarter of the time, up to ten minutes, for a rollback.
    pub(crate) fn new(started_at: SystemTime, last: Deadline, may_roll_back: bool) -> Self {
        let reserve = (between(started_at, last.at) / 4).min(LONGEST_ROLLBACK_RESERVE);
        let at = if may_roll_back { last.at - reserve } else { last.at };
        Self {
            unidentified: None,
            forward: Deadline { at, name: last.name.clone() },
            rollback: last,
        }
    }
}
