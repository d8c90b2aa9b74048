//! What steps share with the protocol that drives them: the journal, and a way to pause.

use std::future::pending;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tracing::Instrument;

use super::cursor::Cursor;
use super::deadlines::{Deadline, Deadlines};
use super::journal::{Finished, Fork, Journal, Kind, Open, mismatch};
use super::pause::{Pause, Paused, Store};
use super::room::{Room, Space, claim};
use super::stored::{Stored, decode, encode};
use crate::text::{ascii_json, digest, shorten};
use crate::time::between;
use crate::{Error, Request, Result, secret, secs};

const LONGEST_PROGRESS: usize = 1000;

/// One chain of steps: the handler's own, or a branch.
pub(crate) struct Replay {
    pub(crate) request: Request,
    deadlines: Deadlines,
    room: Room,
    /// To the protocol, or for a branch, to its fork.
    pauses: mpsc::UnboundedSender<Paused>,
    state: Arc<Mutex<State>>,
    /// The branch's position in each fork around it.
    path: Vec<usize>,
    /// Opens its progress messages.
    prefix: String,
    /// What its steps' tokens derive from.
    seed: String,
    cursor: Mutex<Cursor>,
    is_in_step: AtomicBool,
}

/// What all branches share.
struct State {
    journal: Journal,
    /// The journal's encoded length, without the open step.
    length: usize,
    id: Option<String>,
    progress: Option<String>,
    /// Whether `progress` is the handler's own message. Any other quotes an error, and is not logged.
    is_handlers_progress: bool,
    /// Ends the operation at its first call.
    refusal: Option<Error>,
}

/// Held for the length of a step.
pub(crate) struct Turn<'a>(&'a AtomicBool);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.store(false, Ordering::Relaxed);
    }
}

impl Replay {
    pub(crate) fn new(
        request: Request,
        journal: Journal,
        deadlines: Deadlines,
        room: Room,
        pauses: mpsc::UnboundedSender<Paused>,
    ) -> Self {
        let open_length = journal.open.as_ref().map_or(0, |open| ascii_json(open).len());
        let state = State {
            length: ascii_json(&journal).len() - open_length + r#","s":[]"#.len(),
            journal,
            id: None,
            progress: None,
            is_handlers_progress: false,
            refusal: None,
        };
        Self {
            seed: request.token(),
            request,
            deadlines,
            room,
            pauses,
            state: Arc::new(Mutex::new(state)),
            path: Vec::new(),
            prefix: String::new(),
            cursor: Mutex::default(),
            is_in_step: AtomicBool::default(),
        }
    }

    /// Begins or resumes branch `index` of the open step `name`.
    pub(super) fn branch(
        &self,
        name: &str,
        index: usize,
        (label, key): (&str, &str),
        pauses: mpsc::UnboundedSender<Paused>,
    ) -> Self {
        self.fork(|fork| {
            fork.running.entry(index).or_default();
            fork.begun = fork.begun.max(index + 1);
        });
        // The end of the branch whose place it takes may not be stored yet.
        let cursor = Cursor {
            rolling_back: self.is_rolling_back(),
            changed: Some(Store::IfCheap),
            ..Cursor::default()
        };
        Self {
            request: self.request.clone(),
            deadlines: self.deadlines.clone(),
            room: self.room,
            pauses,
            state: self.state.clone(),
            path: [&self.path[..], &[index]].concat(),
            prefix: format!("{}{name}/{label}: ", self.prefix),
            seed: digest(&[&self.token(name), key]),
            cursor: Mutex::new(cursor),
            is_in_step: AtomicBool::default(),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn cursor(&self) -> MutexGuard<'_, Cursor> {
        self.cursor.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_rolling_back(&self) -> bool {
        self.cursor().rolling_back
    }

    /// The room that the journal and the identifier leave, but for this chain's open step.
    pub(crate) fn space(&self) -> Space {
        let own = if self.path.is_empty() { 0 } else { self.open(|step| ascii_json(step).len()) };
        let (is_rolling_back, state) = (self.is_rolling_back(), self.state());
        let fork = state.journal.open.as_ref().filter(|_| !self.path.is_empty());
        let id = state.id.as_ref().map_or(0, |id| ascii_json(id).len());
        let used = (state.length + id + fork.map_or(0, claim)).saturating_sub(own);
        Space { room: self.room, used, is_rolling_back, branches: fork.map(Open::running_branches) }
    }

    /// Ends the operation if another step of this chain is under way, since their order could differ in
    /// a replay.
    pub(crate) async fn take_turn(&self, name: &str) -> Turn<'_> {
        if self.is_in_step.swap(true, Ordering::Relaxed) {
            let message = format!(
                "The handler began step \"{name}\" inside or beside another. Await one step at a time, \
                 or use `op.join` or `op.map`, and in each branch the `Op` that it is given."
            );
            self.abort::<()>(Error::internal(message)).await;
        }
        Turn(&self.is_in_step)
    }

    /// Lets the handler read and wait, and ends the operation with `refusal` at its first call.
    pub(crate) fn refuse_calls(&self, refusal: Error) {
        self.state().refusal = Some(refusal);
    }

    /// Returns only if a call may be made.
    pub(crate) async fn permit_call(&self) {
        let refusal = self.state().refusal.clone();
        if let Some(refusal) = refusal {
            self.abort::<()>(refusal).await;
        }
    }

    pub(crate) fn now(&self) -> SystemTime {
        self.request.now()
    }

    pub(crate) fn journal(&self) -> Journal {
        self.state().journal.clone()
    }

    pub(crate) fn revision(&self) -> u32 {
        self.state().journal.revision
    }

    /// Changes the operation's slowdown, and returns the new one.
    pub(crate) fn slowdown(&self, change: fn(u8) -> u8) -> u8 {
        let journal = &mut self.state().journal;
        journal.slowdown = change(journal.slowdown);
        journal.slowdown
    }

    pub(crate) fn id(&self) -> Option<String> {
        self.state().id.clone()
    }

    pub(crate) fn identify(&self, id: &str) {
        if self.state().id.replace(id.to_owned()).is_none() {
            self.cursor().changed.get_or_insert(Store::IfCheap);
        }
    }

    pub(crate) fn shape(&self) -> Vec<usize> {
        self.state().journal.shape()
    }

    /// Refuses the success of a handler that has not taken every step in its journal.
    pub(crate) fn require_all_taken(&self) -> Result<()> {
        let state = self.state();
        let unread = state
            .journal
            .finished
            .get(self.cursor().position)
            .map(|step| step.kind.label(&step.name));
        let open = state.journal.open.as_ref().map(|step| step.kind.label(&step.name));
        unread
            .or(open)
            .map_or(Ok(()), |step| Err(mismatch(&format!("it ended without finishing {step}"))))
    }

    pub(crate) fn progress(&self) -> Option<String> {
        self.state().progress.as_deref().map(|progress| shorten(progress, LONGEST_PROGRESS))
    }

    /// It is whole, since a value that has been cut can no longer be hidden.
    pub(crate) fn handlers_progress(&self) -> Option<String> {
        let state = self.state();
        state.progress.clone().filter(|_| state.is_handlers_progress)
    }

    pub(crate) fn report(&self, progress: String, is_handlers: bool) {
        let mut state = self.state();
        state.progress = Some(format!("{}{}", self.prefix, secret::mask(&progress)));
        state.is_handlers_progress = is_handlers;
    }

    /// Where the handler stands, for a reason: `in step "steady"`.
    pub(crate) fn place(&self) -> String {
        self.state().journal.place()
    }

    pub(crate) fn deadline(&self) -> Deadline {
        let unidentified = self.deadlines.unidentified.clone().filter(|_| self.id().is_none());
        unidentified.unwrap_or_else(|| self.final_deadline())
    }

    /// Whether the protocol can store the journal as things stand.
    pub(crate) fn can_store(&self) -> bool {
        self.deadlines.unidentified.is_none() || self.id().is_some()
    }

    /// The deadline once the resource is identified.
    pub(crate) fn final_deadline(&self) -> Deadline {
        let Deadlines { forward, rollback, .. } = &self.deadlines;
        if self.is_rolling_back() { rollback.clone() } else { forward.clone() }
    }

    /// The idempotency token of the next step. Counting lets a loop reuse a name.
    pub(crate) fn token(&self, name: &str) -> String {
        let earlier = self.cursor().passed.get(name).copied().unwrap_or_default();
        digest(&[&self.seed, name, &earlier.to_string()])
    }

    pub(crate) async fn pause(&self, why: Pause) {
        let (resume, resumed) = oneshot::channel();
        if self.pauses.send((why, resume)).is_err() || resumed.await.is_err() {
            pending().await
        }
    }

    /// Pauses the open step for `delay`.
    pub(crate) async fn wait(&self, delay: Duration) {
        if !self.path.is_empty() {
            self.open(|step| step.due = self.second_of(self.now() + delay));
        }
        self.pause(Pause::Wait(delay)).await;
    }

    /// Ends the operation over the handler's head, and so never returns.
    pub(super) async fn abort<T>(&self, error: Error) -> T {
        self.pause(Pause::Abort(error)).await;
        pending().await
    }

    /// Takes one step: its stored result, or else that of `work`, which is then journalled.
    pub(crate) async fn step<T: Stored, Fut: Future<Output = Result<T>>>(
        &self,
        name: &str,
        kind: Kind,
        store: Store,
        work: impl FnOnce() -> Fut,
    ) -> Result<T> {
        let _turn = self.take_turn(name).await;
        if let Some(stored) = self.recall(name, kind).await {
            return stored;
        }
        let span = tracing::info_span!("step", step = name);
        // Boxed, or the SDK's nested futures count against the recursion limit of the handler's crate.
        let result = Box::pin(work()).instrument(span.clone()).await;
        span.in_scope(|| self.finish(name, kind, result, store))
    }

    /// The next step's stored result. If it has none, that step becomes the open one.
    pub(crate) async fn recall<T: Stored>(&self, name: &str, kind: Kind) -> Option<Result<T>> {
        let finished =
            self.state().journal.steps(&self.path).map_or(0, |(finished, _)| finished.len());
        let does_work = self.cursor().position == finished && kind != Kind::Rollback;
        let changed = self.cursor().changed.take_if(|_| does_work);
        if let Some(store) = changed {
            self.pause(Pause::Changed(store)).await;
        }
        self.cursor().may_skip = size_of::<T>() == 0 && decode::<T>(&Value::Null).is_some();
        let is_skipped = self.cursor().is_at_skipped();
        match self.stored_step(name, kind) {
            Ok(None) => {
                let second = self.open(|step| step.due);
                let due = self.request.started_at() + secs(second.into());
                if second > 0 && self.now() < due {
                    self.pause(Pause::Wait(between(self.now(), due))).await;
                }
                None
            }
            Ok(Some(Finished { failure: Some(failure), .. })) if !is_skipped => {
                Some(Err(failure.into()))
            }
            Ok(Some(step)) => match decode(&step.value) {
                Some(value) => Some(Ok(value)),
                None => {
                    self.abort(mismatch(&format!("step \"{name}\" now returns another type"))).await
                }
            },
            Err(what) => self.abort(mismatch(&what)).await,
        }
    }

    fn stored_step(&self, name: &str, kind: Kind) -> Result<Option<Finished>, String> {
        let offset = self.second_of(self.now());
        let mut state = self.state();
        let (steps, open) =
            state.journal.steps(&self.path).ok_or("it used the `Op` of a branch that has ended")?;
        let finished = steps.get(self.cursor().position).cloned();
        let (stored_kind, stored_name) = match &finished {
            Some(step) => (step.kind, &step.name),
            None => {
                let open = open.get_or_insert_with(|| Open::new(kind, name, offset));
                (open.kind, &open.name)
            }
        };
        if (stored_kind, stored_name.as_str()) != (kind, name) {
            let (found, expected) = (kind.label(name), stored_kind.label(stored_name));
            return Err(format!("it reached {found} where the journal has {expected}"));
        }
        if let Some(step) = &finished {
            self.cursor().pass(step);
        }
        Ok(finished)
    }

    /// Keeps a delete from going on without the step that was last recalled.
    pub(crate) fn forbid_skip(&self) {
        self.cursor().may_skip = false;
    }

    /// If `error` is that of the latest step, and that has no result to give, counts the step as done
    /// and lets the handler run again. Every invocation comes to the same, so nothing is stored.
    pub(crate) fn skip_and_rewind(&self, error: &Error) -> bool {
        let state = self.state();
        self.cursor().skip_and_rewind(&state.journal.finished, error)
    }

    /// The error of the last call, if that was skipped. Where there are only waits, of a skipped wait.
    pub(crate) fn skipped_last_call(&self) -> Option<Error> {
        let state = self.state();
        self.cursor().skipped_last_call(&state.journal.finished)
    }

    /// Reads or changes the step that `recall` opened.
    pub(crate) fn open<T: Default>(&self, action: impl FnOnce(&mut Open) -> T) -> T {
        self.state()
            .journal
            .steps(&self.path)
            .and_then(|(_, open)| open.as_mut())
            .map(action)
            .unwrap_or_default()
    }

    /// Reads or changes the fork that `recall` opened.
    pub(super) fn fork<T: Default>(&self, action: impl FnOnce(&mut Fork) -> T) -> T {
        self.open(|step| action(step.fork.get_or_insert_default()))
    }

    /// `time` as the journal has it: in whole seconds from the operation's start.
    pub(crate) fn second_of(&self, time: SystemTime) -> u32 {
        between(self.request.started_at(), time).as_secs().try_into().unwrap_or(u32::MAX)
    }

    pub(crate) fn open_since(&self) -> SystemTime {
        self.request.started_at() + secs(self.open(|step| step.offset).into())
    }

    pub(crate) async fn poll_state<S: Stored + Default>(&self, name: &str) -> S {
        let Some([stored]) = self.open(|step| step.state.clone()) else {
            return S::default();
        };
        match decode(&stored) {
            Some(state) => state,
            None => self.abort(mismatch(&format!("step \"{name}\" now keeps another type"))).await,
        }
    }

    pub(crate) fn keep_poll_state(&self, name: &str, state: &impl Stored) -> Result<()> {
        let (state, _) = encode(name, state)?;
        self.space().ensure_for_step(name, ascii_json(&state).len())?;
        self.open(|step| step.state = Some([state]));
        Ok(())
    }

    /// Journals a step's result, and returns it as a replay would.
    pub(crate) fn finish<T: Stored>(
        &self,
        name: &str,
        kind: Kind,
        result: Result<T>,
        store: Store,
    ) -> Result<T> {
        let mut step = Finished { kind, name: name.to_owned(), value: Value::Null, failure: None };
        let result = result.and_then(|value| self.space().store_value(&mut step, &value));
        let result = result.map_err(|error| self.space().store_failure(&mut step, &error));
        match &result {
            Ok(_) => tracing::info!("step finished"),
            Err(error) => {
                tracing::warn!(code = %error.code(), aws_code = error.aws_code(), "step failed")
            }
        }
        let (mut state, mut cursor) = (self.state(), self.cursor());
        cursor.pass(&step);
        cursor.changed = cursor.changed.max(Some(store));
        if self.path.is_empty() {
            state.length += ascii_json(&step).len() + 1;
        }
        if let Some((finished, open)) = state.journal.steps(&self.path) {
            finished.push(step);
            *open = None;
        }
        let cause = (kind == Kind::Rollback).then(|| state.journal.rollback_cause()).flatten();
        state.progress = cause.map(|cause| format!("Rolling back: {cause}"));
        state.is_handlers_progress = false;
        result
    }
}
