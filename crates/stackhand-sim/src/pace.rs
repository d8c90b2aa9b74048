//! How long each phase takes, from published recordings of ECS on Fargate.

use crate::time::{MINUTE, Millis, SECOND};

/// From a deployment's start to its first launch.
pub(crate) const FIRST_LAUNCH: Millis = 19 * SECOND;
/// From a task's launch to `RUNNING`.
pub(crate) const START: Millis = 31 * SECOND;
/// From a task's launch until it is in service.
pub(crate) const READY: Millis = START + 40 * SECOND;
/// From a container's exit to its task's `stoppingAt`.
pub(crate) const EXIT_NOTICED: Millis = 10 * SECOND;
/// From `stoppingAt` to `stoppedAt`.
pub(crate) const STOPPING: Millis = 24 * SECOND;
/// The same for a registered target, which first waits out the deregistration delay.
pub(crate) const TARGET_STOPPING: Millis = 5 * MINUTE + STOPPING;
/// From the replacement of an unhealthy task to its stop.
pub(crate) const UNHEALTHY_LINGERS: Millis = 70 * SECOND;
/// From the stop of a deployment's last task to its disappearance.
pub(crate) const DEPLOYMENT_DRAINING: Millis = 71 * SECOND;
/// The least time for which a deployment drains, as when it had no task running.
pub(crate) const EMPTY_DRAINING: Millis = 15 * SECOND;
/// From this pause on, ECS says that it is backing off.
pub(crate) const ANNOUNCED_BACK_OFF: Millis = 10 * MINUTE;

/// The pause before a relaunch, after this many rounds in a row in which no task started.
pub(crate) fn relaunch(failed_rounds: u64) -> Millis {
    match failed_rounds {
        0..=3 => 20 * SECOND,
        4..=7 => 5 * MINUTE,
        _ => ((failed_rounds - 6) * 5 * MINUTE).min(27 * MINUTE),
    }
}
