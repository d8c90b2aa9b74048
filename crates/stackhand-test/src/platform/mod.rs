//! CloudFormation, and the AWS services that the framework itself uses, in memory and with their limits.
//!
//! The kit and `stackhand invoke` reach them through [`Platform::serve`]. A model test calls their
//! methods. Nothing here reads a clock: the caller says what time it is.

mod answer;
mod events;
mod rate;
mod refusal;
mod rules;
mod table;
#[cfg(test)]
mod tests;
mod wire;
pub mod xml;

pub use self::answer::{Answer, call_back, stringified};
pub use self::events::{StackEvent, StackEvents, describe_stack_events};
pub use self::rate::RateLimit;
pub use self::refusal::Refusal;
pub use self::rules::Rules;
pub use self::table::{Condition, Row, TABLE, Table};
pub use self::wire::{Platform, parse_request};
