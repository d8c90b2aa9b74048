//! How long and how strictly to judge: the caller's options, and our own services' properties.

use std::time::Duration;

use serde_json::Value;
use stackhand_ecs::Watch;

#[derive(Clone, Debug, Default)]
pub(crate) struct Policy {
    /// Of the whole wait. Zero looks once.
    pub(crate) timeout: Duration,
    pub(crate) strictness: Strictness,
    pub(crate) limits: Limits,
    pub(crate) log_lines: usize,
    /// Whether the service's state matters now, and not how the operation's own deployment went.
    pub(crate) is_about_today: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Eq, Ord)]
pub(crate) enum Strictness {
    #[default]
    Lenient,
    Strict,
    Cancelling,
}

/// Whatever is `None` is the judge's default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Limits {
    pub(crate) soak: Option<Duration>,
    pub(crate) allowance: Option<u32>,
    pub(crate) capacity_timeout: Option<Duration>,
    pub(crate) timeout: Option<Duration>,
}

impl Limits {
    /// What a service's properties state. Only ours have these, under whatever type name.
    pub(crate) fn of(properties: &str) -> Self {
        let properties: Value = serde_json::from_str(properties).unwrap_or_default();
        // CloudFormation turns numbers into strings.
        let number = |name: &str| match &properties[name] {
            Value::String(text) => text.parse().ok(),
            value => value.as_u64(),
        };
        let seconds = |name| number(name).map(Duration::from_secs);
        Self {
            soak: seconds("SoakSeconds"),
            allowance: number("AllowableStartupFailures")
                .map(|it| it.try_into().unwrap_or(u32::MAX)),
            capacity_timeout: seconds("CapacityTimeoutSeconds"),
            timeout: seconds("StabilizationTimeoutSeconds"),
        }
    }

    /// Takes from `other` what these leave unset.
    pub(crate) fn or(self, other: Self) -> Self {
        Self {
            soak: self.soak.or(other.soak),
            allowance: self.allowance.or(other.allowance),
            capacity_timeout: self.capacity_timeout.or(other.capacity_timeout),
            timeout: self.timeout.or(other.timeout),
        }
    }

    /// How long a deployment may take to roll out and then soak.
    pub(crate) fn span(self) -> Duration {
        let timeout = self.timeout.unwrap_or(Watch::DEFAULT_TIMEOUT);
        timeout.saturating_add(self.soak.unwrap_or(Watch::DEFAULT_SOAK))
    }

    /// Replaces those of the watch's limits that these state.
    pub(crate) fn apply(self, watch: Watch) -> Watch {
        let watch = self.soak.into_iter().fold(watch, Watch::soak);
        let watch = self.allowance.into_iter().fold(watch, Watch::allowance);
        let watch = self.timeout.into_iter().fold(watch, Watch::timeout);
        self.capacity_timeout.into_iter().fold(watch, Watch::capacity_timeout)
    }
}
