//! Runs a handler against its journal. It knows neither protocol: they drive it.

mod branches;
mod deadlines;
mod execution;
pub(crate) mod fork;
mod handler;
mod journal;
mod replay;
mod room;
mod roster;
pub(crate) mod stored;

pub(crate) use self::deadlines::{Deadline, Deadlines};
pub use self::execution::panic_text;
pub(crate) use self::execution::{Execution, Progress, guarded};
pub(crate) use self::fork::Work;
pub(crate) use self::handler::{Change, Job};
pub use self::handler::{Definition, Factory, Handler};
pub(crate) use self::journal::{Journal, Kind, Open, newer, unreadable};
pub(crate) use self::replay::{Pause, Replay, Store};
pub(crate) use self::room::{JOURNAL_ROOM, ROLLBACK_ROOM, Room};
