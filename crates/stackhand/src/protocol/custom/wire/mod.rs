//! What comes in, goes out and is stored. Every later release must open what is stored.

pub(super) mod earlier;
mod event;
mod item;
mod operation;
mod properties;
mod response;
mod wake_up;

pub use self::event::CustomEvent;
pub(super) use self::item::{Entry, Foreign, Item, Kind, Origin, Resource, Shape, Standing};
pub(super) use self::operation::{
    Action, Answer, Lease, Lost, Operation, Phase, Plan, Previous, Search, Suspect,
};
pub(super) use self::properties::{Payload, Properties, unpack};
pub use self::response::MARKER;
pub(super) use self::response::Reply;
pub(in crate::protocol) use self::wake_up::FORMAT_KEY;
pub(super) use self::wake_up::{Content, Note, Pointer};
pub use self::wake_up::{Slot, Via, WakeUp};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
