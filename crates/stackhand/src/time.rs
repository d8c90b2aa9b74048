//! Durations: making them, storing them and saying them.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// A duration in seconds.
///
/// ```
/// assert_eq!(stackhand::secs(120), stackhand::mins(2));
/// ```
pub const fn secs(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// A duration in minutes.
///
/// ```
/// assert_eq!(stackhand::mins(2).as_secs(), 120);
/// ```
pub const fn mins(count: u64) -> Duration {
    Duration::from_secs(count.saturating_mul(60))
}

/// How long AWS's reads may lag behind a change. Before believing something that a stale read would
/// show too, such as a missing resource, have it [confirmed](crate::Check::confirmed_for) for this long.
pub const STALE_FOR: Duration = secs(20);

/// Longer than any operation, yet safe to add to any clock.
pub(crate) const FOREVER: Duration = mins(60 * 24 * 365);

pub(crate) fn to_epoch(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

pub(crate) fn from_epoch(seconds: u64) -> SystemTime {
    // A stored number may be anything, and adding too much to a `SystemTime` panics.
    UNIX_EPOCH + secs(seconds.min(1 << 36))
}

/// The time from `earlier` to `later`, or zero if they are the other way round.
pub(crate) fn between(earlier: SystemTime, later: SystemTime) -> Duration {
    later.duration_since(earlier).unwrap_or_default()
}

/// Says a duration as a reason does: `45 s`, `5 min 30 s`, `3 h 20 min` or `4 days`.
///
/// ```
/// let words = [59, 3599, 12_000, 300_000].map(|it| stackhand::host::in_words(stackhand::secs(it)));
/// assert_eq!(words, ["59 s", "59 min 59 s", "3 h 20 min", "3 days"]);
/// ```
pub fn in_words(duration: Duration) -> String {
    let seconds = duration.as_secs();
    match (seconds / 60, seconds % 60) {
        (0, seconds) => format!("{seconds} s"),
        (minutes @ 2880.., _) => format!("{} days", minutes / 1440),
        (minutes @ 120.., _) => format!("{} h {} min", minutes / 60, minutes % 60),
        (minutes, 0) => format!("{minutes} min"),
        (minutes, seconds) => format!("{minutes} min {seconds} s"),
    }
}
