//! What steps are built on: the journal, and a way to pause. It knows no handler and no protocol.

mod branches;
mod chain;
mod cursor;
mod deadlines;
pub(crate) mod fork;
mod journal;
mod pause;
mod room;
mod roster;
pub(crate) mod stored;

pub(crate) use self::chain::Replay;
pub(crate) use self::deadlines::{Deadline, Deadlines};
pub(crate) use self::fork::Work;
pub(crate) use self::journal::{Journal, Kind, Open, newer, unreadable};
pub(crate) use self::pause::{Pause, Paused, Store};
pub(crate) use self::room::{JOURNAL_ROOM, ROLLBACK_ROOM, Room};
pub use self::stored::Stored;
