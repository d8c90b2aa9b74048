//! Instants as milliseconds since the epoch, so that ECS's timestamps and ours compare and store.

use std::time::{Duration, SystemTime};

use aws_sdk_ecs::primitives::DateTime;
use stackhand::{Op, mins};

/// How long reads must agree on something that only an odd reply would show by mistake. What a stale
/// read would show too takes [`STALE_FOR`](stackhand::STALE_FOR).
pub const SECOND_READ: Duration = Duration::from_secs(1);

/// How long ECS may take to show something new.
pub const LONGEST_LAG: Duration = mins(5);

/// Whether the resource that `op` deletes may be too new for ECS to show.
pub fn may_be_new(op: &Op) -> bool {
    let request = op.request();
    match request.created_at() {
        // A create that failed has waited for it already.
        Some(at) => !request.create_failed() && request.now() < at + LONGEST_LAG,
        // Only a registry type has over an hour. It is told no age, and has the time to wait.
        None => op.time_left() > mins(60),
    }
}

pub(crate) type Millis = i64;

pub(crate) const SECOND: Millis = 1000;

pub(crate) fn millis(time: SystemTime) -> Millis {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, span)
}

pub(crate) fn stamp(time: Option<&DateTime>) -> Option<Millis> {
    time?.to_millis().ok()
}

/// Capped far beyond any real wait, so that adding it to an instant cannot overflow.
pub(crate) fn span(duration: Duration) -> Millis {
    Millis::from(u32::try_from(duration.as_secs()).unwrap_or(u32::MAX)) * SECOND
        + Millis::from(duration.subsec_millis())
}

pub(crate) fn duration(span: Millis) -> Duration {
    Duration::from_millis(u64::try_from(span).unwrap_or(0))
}
