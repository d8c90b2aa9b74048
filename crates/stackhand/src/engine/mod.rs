//! Runs a handler against its journal. It knows no protocol: they drive it.

mod definition;
mod delete;
mod execution;
mod handler;
mod panics;

pub use self::definition::Definition;
pub(crate) use self::execution::{Execution, Progress};
pub(crate) use self::handler::{Change, Job};
pub use self::handler::{Factory, Handler};
pub(crate) use self::panics::guarded;
pub use self::panics::panic_text;
pub(crate) use crate::replay::{
    Deadline, Deadlines, JOURNAL_ROOM, Journal, ROLLBACK_ROOM, Room, Store, newer, unreadable,
};
