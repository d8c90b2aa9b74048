//! CloudFormation, and the AWS services that the framework itself uses, in memory and with their limits.
//!
//! The kit and `stackhand invoke` reach them through [`Platform::serve`]. A model test calls their
//! methods. Nothing here reads a clock: the caller says what time it is.

mod answer;
mod events;
mod rate;
mod rules;
mod table;
#[cfg(test)]
mod tests;
mod wire;
pub mod xml;

pub use self::answer::{Answer, call_back, stringified};
pub use self::events::{StackEvent, StackEvents, describe_stack_events};
pub use self::rate::RateLimit;
pub use self::rules::Rules;
pub use self::table::{Condition, Row, TABLE, Table};
pub use self::wire::parse_request;

/// One account's wake-ups, table and stack events.
#[derive(Clone, Default)]
pub struct Platform {
    /// EventBridge rules and Scheduler schedules.
    pub rules: Rules,
    /// The DynamoDB table named [`TABLE`].
    pub table: Table,
    /// What CloudFormation has reported.
    pub events: StackEvents,
    /// The limit on calls to EventBridge, if it applies.
    pub rate_limit: Option<RateLimit>,
}

/// Why a service refused a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// The AWS error code.
    pub code: &'static str,
    /// The cause, in words.
    pub message: &'static str,
}

impl Refusal {
    /// A write's [`Condition`] did not hold.
    pub const CONDITION_FAILED: Self =
        Self::new("ConditionalCheckFailedException", "The conditional request failed.");
    /// There is no such rule or schedule.
    pub const NOT_FOUND: Self = Self::new("ResourceNotFoundException", "It does not exist.");

    const fn new(code: &'static str, message: &'static str) -> Self {
        Self { code, message }
    }

    const fn invalid(message: &'static str) -> Self {
        Self::new("ValidationException", message)
    }
}
