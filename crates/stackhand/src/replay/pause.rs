//! How a step hands control to the protocol.

use std::time::Duration;

use tokio::sync::oneshot;

use crate::Error;

/// Why a step hands control to the protocol. To suspend, the protocol simply never resumes it, so
/// there is no error for rollback code to catch by mistake.
pub(crate) enum Pause {
    /// A step is about to begin, and the journal or the identifier has changed since the last one.
    /// Pausing here, and not as a step ends, lets the handler `identify` what that step made.
    Changed(Store),
    /// Nothing to do for this long.
    Wait(Duration),
    /// The handler no longer matches its journal, and must not go on.
    Abort(Error),
}

/// How much it matters that a change is stored before the next step.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Store {
    IfCheap,
    Must,
}

pub(crate) type Paused = (Pause, oneshot::Sender<()>);
