//! Instants as milliseconds since the epoch, so that ECS's timestamps and ours compare and store.

use std::time::{Duration, SystemTime};

use aws_sdk_ecs::primitives::DateTime;

/// How long reads must agree on something that only an odd reply would show by mistake. What a stale
/// read would show too takes [`STALE_FOR`](stackhand::STALE_FOR).
pub const SECOND_READ: Duration = Duration::from_secs(1);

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
