//! Rehearses the stackhand resources of a CloudFormation template on a simulated ECS.
//!
//! This is the engine of `stackhand simulate` and `stackhand demo`; [`Rehearsal`] is the way in.
//! The real handlers answer real wire events. Every other resource is passed over, and a
//! placeholder stands in for references to it: this is no CloudFormation emulator.

mod assembly;
mod deployed;
mod document;
mod environment;
mod error;
mod fact;
mod fit;
mod ours;
mod parameters;
mod plan;
mod refusals;
mod rehearsal;
mod report;
mod scenario;
mod source;
mod stack;
mod surroundings;
mod template;
mod timeline;

pub use assembly::CdkStack;
pub use error::Error;
pub use parameters::Parameters;
pub use rehearsal::Rehearsal;
pub use report::{Event, NOT_SIMULATED, Operation, Refusal, Report};
pub use scenario::Scenario;
pub use source::Source;
