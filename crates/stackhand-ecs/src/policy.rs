//! What a rollout is judged by.

use std::time::Duration;

use aws_sdk_ecs::types::{DeploymentConfiguration, DeploymentStrategy, Service};
use stackhand::{mins, secs};

use crate::time::Millis;

#[derive(Clone)]
pub(crate) struct Policy {
    pub(crate) allowance: Option<u32>,
    pub(crate) soak: Duration,
    pub(crate) capacity_timeout: Duration,
    pub(crate) timeout: Option<Duration>,
    /// When the timeout began to run.
    pub(crate) started: Millis,
    /// Whether the rollout is someone else's, and may have been going for a long time.
    pub(crate) is_onlooker: bool,
    /// Whether no later look will follow, as with `why`.
    pub(crate) looks_once: bool,
    pub(crate) replacement: Replacement,
}

/// What it means to an onlooker that another deployment has taken a rollout's place.
#[derive(Clone, Copy, Debug)]
pub enum Replacement {
    /// It is too early to say.
    Undecided,
    /// The stack has rolled back, which is no problem in itself.
    Rollback,
    /// What was asked for does not run.
    Failure,
}

impl Policy {
    pub(crate) const DEFAULT_SOAK: Duration = secs(60);
    pub(crate) const DEFAULT_TIMEOUT: Duration = mins(30);

    pub(crate) fn new(started: Millis) -> Self {
        Self {
            allowance: None,
            soak: Self::DEFAULT_SOAK,
            capacity_timeout: mins(5),
            timeout: None,
            started,
            is_onlooker: false,
            looks_once: false,
            replacement: Replacement::Undecided,
        }
    }

    pub(crate) fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(Self::DEFAULT_TIMEOUT)
    }

    pub(crate) fn allowed_failures(&self, service: &Service) -> u32 {
        let tenth = u32::try_from(service.desired_count() / 10).unwrap_or(0);
        self.allowance.unwrap_or(tenth.max(2))
    }
}

/// How long a blue/green, linear or canary deployment takes at least, once its tasks are in service:
/// shifting traffic, and then baking. It is zero for a rolling one.
///
/// ```
/// use aws_sdk_ecs::types::{DeploymentConfiguration, DeploymentStrategy};
///
/// let canary = DeploymentConfiguration::builder().strategy(DeploymentStrategy::Canary);
/// assert_eq!(stackhand_ecs::bake_time(&canary.bake_time_in_minutes(5).build()).as_secs(), 15 * 60);
/// ```
pub fn bake_time(configuration: &DeploymentConfiguration) -> Duration {
    // The defaults are ECS's.
    let minutes =
        |stated: Option<i32>, default| u64::from(stated.unwrap_or(default).unsigned_abs());
    let shifting = match configuration.strategy() {
        None | Some(DeploymentStrategy::Rolling) => return Duration::ZERO,
        Some(DeploymentStrategy::Canary) => {
            let canary = configuration.canary_configuration();
            minutes(canary.and_then(|it| it.canary_bake_time_in_minutes()), 10)
        }
        Some(DeploymentStrategy::Linear) => {
            let linear = configuration.linear_configuration();
            let percent = linear.and_then(|it| it.step_percent()).unwrap_or(10.0).clamp(1.0, 100.0);
            let pauses = ((100.0 / percent).ceil() as u64).saturating_sub(1);
            pauses * minutes(linear.and_then(|it| it.step_bake_time_in_minutes()), 6)
        }
        Some(_) => 0,
    };
    mins(shifting + minutes(configuration.bake_time_in_minutes(), 15))
}
