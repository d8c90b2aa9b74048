//! What comes in, goes out and is stored. Every later release must open what is stored.

mod event;
mod item;
pub(super) mod listing;
mod migration;
mod note;
mod operation;
mod properties;
mod response;
#[cfg(test)]
mod tests;
mod wake_up;

pub use self::event::CustomEvent;
pub(super) use self::item::{Digests, Entry, Item, Kind, Origin, Resource, Standing};
pub(super) use self::note::{LostCreate, Note};
pub(super) use self::operation::{
    Action, Answer, Candidate, Lease, Lost, Operation, Phase, Plan, Previous, Search,
};
pub(super) use self::properties::{Payload, Properties, unpack};
pub use self::response::MARKER;
pub(super) use self::response::Reply;
pub(in crate::protocol) use self::wake_up::FORMAT_KEY;
pub(super) use self::wake_up::{Content, Pointer};
pub use self::wake_up::{Slot, Via, WakeUp};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
