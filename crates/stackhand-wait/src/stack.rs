//! One stack's events, and the operation among them that was asked for.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use stackhand::mins;

use crate::history::{Progress, Start, is_undoing, judge, latest};
use crate::reader::Reader;
use crate::{Error, Event, Operation, Verdict};

/// How long a stack may lie at rest before we conclude that the operation was never started.
const APPEARANCE: Duration = mins(1);

/// Which operation of which stack. Whatever is `None` does not narrow the choice.
#[derive(Clone, Debug, Default)]
pub(crate) struct Selection {
    pub(crate) stack: String,
    pub(crate) operation: Option<Operation>,
    pub(crate) token: Option<String>,
    pub(crate) since: Option<SystemTime>,
    /// The id of the operation's first event.
    pub(crate) start: Option<String>,
    pub(crate) start_within: Option<Duration>,
}

impl Selection {
    pub(crate) fn latest(stack: impl Into<String>) -> Self {
        Self { stack: stack.into(), ..Self::default() }
    }

    /// How long the stack may lie at rest before the operation begins.
    pub(crate) fn patience(&self) -> Duration {
        self.start_within.unwrap_or(if self.since.is_some() { Duration::ZERO } else { APPEARANCE })
    }

    fn find(&self, events: &[Event], whole: bool) -> Option<Start> {
        latest(events, whole, self.token.as_deref(), |start| {
            let first = &events[start.index];
            self.operation.map_or_else(|| !is_undoing(events, start), |kind| start.kind == kind)
                && Some(first.time) >= self.since
                && self.start.as_ref().is_none_or(|id| *id == first.id)
        })
    }

    /// Whether a first read has reached back far enough.
    fn is_within(&self, events: &[Event]) -> bool {
        self.find(events, false).is_some()
            || self.since.is_some_and(|since| events.iter().any(|it| it.is_status_before(since)))
    }

    /// The events of the stack of this name that was deleted last, if the operation is among them.
    async fn among_deleted(&self, reader: &Reader) -> Result<Option<EventLog>, Error> {
        let id = match reader.last_deleted(&self.stack).await {
            Ok(Some(id)) => id,
            Err(Error::Aws { code, message }) if self.operation == Some(Operation::Delete) => {
                let message = format!(
                    "stack {} does not exist, and deleted stacks could not be listed, so give its id ({message})",
                    self.stack
                );
                return Err(Error::Aws { code, message });
            }
            _ => return Ok(None),
        };
        let mut log = EventLog::default();
        log.read(reader, &id, |events| self.is_within(events)).await?;
        // An old namesake's success says nothing about a stack that the caller takes to be there.
        let is_ours = self.find(&log.events, log.is_whole).is_some_and(|start| {
            let progress = judge(&log.events[start.index..], start.kind);
            let is_meant = self.operation.is_some() || progress.verdict != Some(Verdict::Succeeded);
            self.token.is_some()
                || self.since.is_some()
                || (is_meant && progress.status() == Some("DELETE_COMPLETE"))
        });
        Ok(is_ours.then_some(log))
    }
}

/// One stack's events without repeats, oldest first.
#[derive(Default)]
pub(crate) struct EventLog {
    pub(crate) events: Vec<Event>,
    /// Whether they reach back to the stack's first event.
    pub(crate) is_whole: bool,
    ids: HashSet<String>,
}

impl EventLog {
    /// Reads back to the events that it has, or while it has none, until there are `enough`.
    pub(crate) async fn read(
        &mut self,
        reader: &Reader,
        stack: &str,
        enough: impl Fn(&[Event]) -> bool,
    ) -> Result<(), Error> {
        let overlaps = |events: &[Event]| events.iter().any(|event| self.ids.contains(&event.id));
        let (events, is_whole) = match self.stack_id() {
            // By id, since the name stops working on deletion and may then be given to another stack.
            Some(id) => reader.events(id, overlaps).await?,
            None => reader.events(stack, enough).await?,
        };
        self.is_whole |= is_whole;
        self.events.extend(events.into_iter().filter(|event| self.ids.insert(event.id.clone())));
        // An event can turn up after newer ones. The sort is stable, so ties keep their order.
        self.events.sort_by_key(|event| event.time);
        Ok(())
    }

    pub(crate) fn stack_id(&self) -> Option<&str> {
        self.events.first().map(|event| event.stack_id.as_str())
    }

    /// The status of the stack itself, whichever operation gave it.
    pub(crate) fn status(&self) -> Option<&str> {
        self.events.iter().rfind(|event| event.is_own()).map(Event::status)
    }
}

pub(crate) struct Stack {
    pub(crate) selection: Selection,
    pub(crate) log: EventLog,
    /// The operation's first event and kind. Once set they stay, whatever starts later.
    start: Option<(String, Operation)>,
    /// Deleted stacks are listed once at most, since an account can have thousands.
    may_be_deleted: bool,
}

impl Stack {
    pub(crate) fn new(selection: Selection) -> Self {
        Self { selection, log: EventLog::default(), start: None, may_be_deleted: true }
    }

    pub(crate) async fn refresh(&mut self, reader: &Reader) -> Result<(), Error> {
        let (selection, may_be_deleted) =
            (&self.selection, std::mem::take(&mut self.may_be_deleted));
        match self.log.read(reader, &selection.stack, |events| selection.is_within(events)).await {
            Err(missing @ Error::NoStack { .. }) if may_be_deleted => {
                self.log = selection.among_deleted(reader).await?.ok_or(missing)?
            }
            read => read?,
        }
        if self.start.is_none() {
            let start = selection.find(&self.log.events, self.log.is_whole);
            self.start = start.map(|start| (self.log.events[start.index].id.clone(), start.kind));
        }
        Ok(())
    }

    /// `None` until the operation has appeared.
    pub(crate) fn operation(&self) -> Option<Operation> {
        self.start.as_ref().map(|(_, kind)| *kind)
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.log.events.last().is_some_and(|last| !last.is_final())
    }

    pub(crate) fn progress(&self) -> Progress<'_> {
        let events = &self.log.events;
        let found = self.start.as_ref().and_then(|(id, kind)| {
            Some(judge(&events[events.iter().position(|event| event.id == *id)?..], *kind))
        });
        found.unwrap_or(Progress { events: &[], verdict: None })
    }

    /// Whether the operation has failed, be the stack at rest or not.
    pub(crate) fn has_failed(&self) -> bool {
        let progress = self.progress();
        progress.verdict == Some(Verdict::Failed)
            || self.operation().is_some_and(|kind| progress.is_doomed(kind))
    }

    /// An error if the operation, which has not appeared, never will.
    pub(crate) fn may_yet_appear(&self, at_rest: Duration) -> Result<(), Error> {
        let Selection { stack, operation, token, .. } = &self.selection;
        if let (Some(token), Some(wanted)) = (token, *operation)
            && let Some(found) = latest(&self.log.events, true, Some(token), |it| it.kind != wanted)
        {
            return Err(Error::WrongOperation { token: token.clone(), found: found.kind, wanted });
        }
        if self.log.status() != Some("DELETE_COMPLETE") && at_rest < self.selection.patience() {
            return Ok(());
        }
        Err(Error::NoOperation {
            stack: stack.clone(),
            operation: *operation,
            token: token.clone(),
        })
    }
}
