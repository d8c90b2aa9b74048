//! The `Custom::` protocol. CloudFormation calls once and waits for an upload. So a table remembers
//! each resource's requests, and a rule wakes each request until it is over.
//!
//! `machine` decides, `store` keeps its item, and `admission`, `driver` and `phases` perform its effects.

mod admission;
mod context;
mod driver;
mod host;
mod limits;
mod machine;
mod phases;
mod progress_log;
mod refusals;
mod rule;
mod search;
mod stack_events;
mod store;
mod timing;
mod wire;

use tracing::Instrument;

use self::context::Context;
use self::driver::Driver;
pub use self::host::{
    Condition, CustomHost, EventPage, Row, StackEvent, StackEvents, Table, WakeUps,
};
pub use self::refusals::Refusals;
pub(super) use self::wire::FORMAT_KEY;
pub use self::wire::{CustomEvent, MARKER, Slot, Via, WakeUp};
use super::Invocation;
use crate::engine::{Definition, Factory};
use crate::{Result, secret};

impl CustomEvent {
    /// Records the request and carries it out, unless it is over or another invocation has it.
    ///
    /// # Errors
    ///
    /// When something is left that only another delivery of this event can do.
    pub async fn handle(
        &self,
        definition: &Definition,
        factory: Factory<'_>,
        host: &dyn CustomHost,
        invocation: &Invocation,
    ) -> Result<()> {
        let context = Context { definition, factory, host, invocation };
        let span = span(&self.request_type);
        self.reply.name_in(&span);
        secret::tracked(Box::pin(admission::receive(&context, self))).instrument(span).await
    }
}

impl WakeUp {
    /// Resumes the request, unless it is over or another invocation has it.
    ///
    /// # Errors
    ///
    /// When something is left that only another delivery of this event can do.
    pub async fn handle(
        &self,
        definition: &Definition,
        factory: Factory<'_>,
        host: &dyn CustomHost,
        invocation: &Invocation,
    ) -> Result<()> {
        let context = Context { definition, factory, host, invocation };
        let span = span("WakeUp");
        span.record("wake_up", self.slot.name());
        secret::tracked(Box::pin(Driver::wake(&context, self))).instrument(span).await
    }
}

fn span(action: &str) -> tracing::Span {
    use tracing::field::Empty;
    tracing::info_span!(
        "operation",
        protocol = "custom",
        action,
        stack = Empty,
        resource = Empty,
        wake_up = Empty
    )
}
