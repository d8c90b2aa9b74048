//! What the `Custom::` protocol needs from the outside world.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::refusals::Refusals;
use super::wire::{Slot, Via};
use crate::Result;

/// The surroundings of a `Custom::` operation.
pub trait CustomHost: Send + Sync {
    /// The table, or `None` if the deployer has chosen to do without. An error if neither was said.
    fn table(&self) -> Result<Option<Arc<dyn Table>>>;

    /// The back end that `via` names, or else the one that new operations use.
    fn wake_ups(&self, via: Option<Via>) -> Result<Arc<dyn WakeUps>>;

    /// Reads what CloudFormation has done.
    fn stack_events(&self) -> Arc<dyn StackEvents>;

    /// What this process has refused.
    fn refusals(&self) -> &Refusals;

    /// Whether a response URL may be plain HTTP, as it is under an emulator.
    fn allows_http(&self) -> bool;

    /// Uploads a response once. A transient error is worth another try.
    fn upload<'a>(&'a self, url: &'a str, body: &'a str) -> BoxFuture<'a, Result<()>>;
}

/// One row of the table. It has no `Debug`, since it may hold a response URL.
#[derive(Clone)]
pub struct Row {
    /// Differs for every write.
    pub version: String,
    /// An item as JSON, or a part of large properties.
    pub state: String,
    /// The second since the epoch from which the row may be removed.
    pub expires: Option<u64>,
}

/// What a write requires of the row that it replaces. A row of the written version always passes,
/// so that a write whose reply was lost can be repeated.
#[derive(Clone, Copy)]
pub enum Condition<'a> {
    /// Nothing.
    Any,
    /// That there is none.
    Absent,
    /// That it has this version.
    Version(&'a str),
}

/// The protocol's memory.
pub trait Table: Send + Sync {
    /// A consistent read.
    fn get<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Result<Option<Row>>>;

    /// `false` if the condition does not hold.
    fn put<'a>(
        &'a self,
        id: &'a str,
        row: &'a Row,
        condition: Condition<'a>,
    ) -> BoxFuture<'a, Result<bool>>;
}

/// Stores inputs in slots, and invokes this function with each of them every minute.
pub trait WakeUps: Send + Sync {
    /// Which back end this is.
    fn via(&self) -> Via;

    /// The longest input, in characters.
    fn limit(&self) -> usize;

    /// Shows, without changing an input, that a slot could be removed. `false` if `slot` is empty.
    fn check_access<'a>(&'a self, slot: &'a Slot) -> BoxFuture<'a, Result<bool>>;

    /// The inputs of every slot that shares `slot`'s name. The answer may be stale.
    fn list<'a>(&'a self, slot: &'a Slot) -> BoxFuture<'a, Result<Vec<String>>>;

    /// Stores a slot's first input, which starts its ticks.
    fn create<'a>(&'a self, slot: &'a Slot, input: &'a str) -> BoxFuture<'a, Result<()>>;

    /// Replaces the input. `false` means that the slot is gone.
    fn update<'a>(&'a self, slot: &'a Slot, input: &'a str) -> BoxFuture<'a, Result<bool>>;

    /// Removes the slot's input, if it has one.
    fn remove_input<'a>(&'a self, slot: &'a Slot) -> BoxFuture<'a, Result<()>>;

    /// Removes what holds the slots of that name. `false` means that one still has an input.
    fn delete_if_empty<'a>(&'a self, slot: &'a Slot) -> BoxFuture<'a, Result<bool>>;
}

/// One event of a stack.
#[derive(Clone)]
pub struct StackEvent {
    /// The resource's name in the template.
    pub logical_id: String,
    /// Empty if the event names none.
    pub physical_id: String,
    /// Such as `CREATE_COMPLETE`.
    pub status: String,
    /// Seconds since the epoch.
    pub at: u64,
}

/// Events, newest first, and the token of the next page unless this is the last.
pub type EventPage = (Vec<StackEvent>, Option<String>);

/// The events of any stack.
pub trait StackEvents: Send + Sync {
    /// The page that `token` names, or else the first.
    fn page<'a>(
        &'a self,
        stack: &'a str,
        token: Option<&'a str>,
    ) -> BoxFuture<'a, Result<EventPage>>;
}
