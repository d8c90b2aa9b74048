//! A running handler, which a protocol advances pause by pause and drops to suspend.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until};

use super::handler::{Change, Factory, Job};
use super::panics::panicked;
use crate::replay::{Deadlines, Journal, Pause, Paused, Replay, Room, Store};
use crate::{Error, New, Op, Request, Result, secs};

/// What a page gets at least before the invocation ends.
const PAGE_TIME: Duration = secs(15);

pub(crate) struct Execution {
    replay: Arc<Replay>,
    handler: BoxFuture<'static, Result<Value>>,
    pauses: mpsc::UnboundedReceiver<Paused>,
    resume: Option<oneshot::Sender<()>>,
}

pub(crate) enum Progress {
    /// The handler has ended, with its model or its error.
    Ended(Result<Value>),
    /// A step is about to begin, after a change to the journal or the identifier.
    Changed(Store),
    /// Advance again at this time.
    Waiting(Instant),
    /// The handler is still at work.
    Busy,
}

impl Execution {
    pub(crate) fn start(
        factory: Factory<'_>,
        change: Change,
        request: Request,
        journal: Journal,
        deadlines: Deadlines,
        room: Room,
    ) -> Result<Self> {
        let (handler, id) = (factory()?, change.id().map(str::to_owned));
        let steps = |op| handler.run(Job::Change(op, change));
        let execution = Self::new(steps, request, journal, deadlines, room);
        if let Some(id) = id {
            execution.replay.identify(&id);
        }
        Ok(execution)
    }

    /// An execution of any `steps`.
    pub(crate) fn new(
        steps: impl FnOnce(Op<New>) -> BoxFuture<'static, Result<Value>>,
        request: Request,
        journal: Journal,
        deadlines: Deadlines,
        room: Room,
    ) -> Self {
        let (sender, pauses) = mpsc::unbounded_channel();
        let replay = Arc::new(Replay::new(request, journal, deadlines, room, sender));
        Self { handler: steps(Op::new(replay.clone())), replay, pauses, resume: None }
    }

    pub(crate) fn replay(&self) -> &Replay {
        &self.replay
    }

    /// Runs the handler until it pauses or ends, or until `until`. Do not call it again after the end.
    pub(crate) async fn advance(&mut self, until: Instant) -> Progress {
        if let Some(resume) = self.resume.take() {
            let _ = resume.send(());
        }
        tokio::select! {
            biased;
            ended = AssertUnwindSafe(&mut self.handler).catch_unwind() => {
                Progress::Ended(match ended {
                    Ok(Ok(model)) => {
                        let complete = self.replay.require_all_taken();
                        complete.map(|()| model).map_err(|error| self.cut_short(error))
                    }
                    Ok(failed) => failed,
                    Err(panic) => Err(self.cut_short(panicked(&self.replay.place(), &*panic))),
                })
            }
            Some((pause, resume)) = self.pauses.recv() => {
                self.resume = Some(resume);
                match pause {
                    Pause::Changed(store) => Progress::Changed(store),
                    Pause::Wait(delay) => Progress::Waiting(Instant::now() + delay),
                    Pause::Abort(error) => Progress::Ended(Err(self.cut_short(error))),
                }
            }
            () = sleep_until(until) => Progress::Busy,
        }
    }

    /// Whether a paging step stands between two pages, with little of the invocation's work time left.
    /// Suspending it now cuts no page off.
    pub(crate) fn should_yield(&self, began: Instant, work_ends: Instant) -> bool {
        let margin = ((work_ends - began) / 4).min(PAGE_TIME);
        Instant::now() + margin >= work_ends
            && self.replay.open(|step| step.pages > 0 && step.tries == 0)
    }

    /// The reason for ending the operation with `error`, over the handler's head.
    pub(crate) fn cut_short(&self, error: Error) -> Error {
        self.replay.journal().explain(error)
    }

    /// The reason for a handler that is still at work when its answer is due.
    pub(crate) fn overdue(&self, limit: &str) -> Error {
        let message = format!("The handler timed out {}, as {limit} is near.", self.replay.place());
        let error = Error::new(crate::Code::NotStabilized, message);
        self.cut_short(match self.replay.progress() {
            Some(progress) => error.append(format!("Last progress: {progress}")),
            None => error,
        })
    }
}
