//! One stack's events, and the operation among them that was asked for.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use crate::history::{Progress, Start, is_undoing, judge, latest};
use crate::reader::{Reader, Recent};
use crate::{Error, Event, Operation, Verdict};

/// Which operation of which stack. Whatever is `None` does not narrow the choice.
#[derive(Clone, Debug)]
pub(crate) struct Selection {
    pub(crate) stack: String,
    pub(crate) operation: Option<Operation>,
    pub(crate) token: Option<String>,
    pub(crate) since: Option<SystemTime>,
}

impl Selection {
    pub(crate) fn latest(stack: String) -> Self {
        Self { stack, operation: None, token: None, since: None }
    }

    fn find(&self, events: &[Event], whole: bool) -> Option<Start> {
        latest(events, whole, self.token.as_deref(), |start| {
            self.operation.map_or_else(|| !is_undoing(events, start), |kind| start.kind == kind)
                && Some(events[start.index].time) >= self.since
        })
    }

    /// Reads back to the operation's start, from a deleted stack if no live one has the name.
    async fn first_read(&self, reader: &Reader<'_>, may_be_deleted: bool) -> Result<Recent, Error> {
        // The status before a start shows that it is one.
        let is_too_old = |event: &Event| event.is_known() && Some(event.time) < self.since;
        let enough =
            |events: &[Event]| self.find(events, false).is_some() || events.iter().any(is_too_old);
        let missing = match reader.events(&self.stack, enough).await {
            Err(missing @ Error::NoStack { .. }) if may_be_deleted => missing,
            other => return other,
        };
        let id = match reader.last_deleted(&self.stack).await {
            Ok(Some(id)) => id,
            Err(Error::Aws { code, message }) if self.operation == Some(Operation::Delete) => {
                let message = format!(
                    "stack {} does not exist, and deleted stacks could not be listed, so give its id ({message})",
                    self.stack
                );
                return Err(Error::Aws { code, message });
            }
            _ => return Err(missing),
        };
        let recent = reader.events(&id, enough).await?;
        // An old namesake's success says nothing about a stack that the caller takes to be there.
        let is_ours = self.find(&recent.events, recent.whole).is_some_and(|start| {
            let progress = judge(&recent.events[start.index..], start.kind);
            let is_meant = self.operation.is_some() || progress.verdict != Some(Verdict::Succeeded);
            self.token.is_some()
                || self.since.is_some()
                || (is_meant && progress.status() == Some("DELETE_COMPLETE"))
        });
        if is_ours { Ok(recent) } else { Err(missing) }
    }
}

/// Events without repeats, oldest first.
#[derive(Default)]
pub(crate) struct EventLog {
    pub(crate) events: Vec<Event>,
    ids: HashSet<String>,
}

impl EventLog {
    pub(crate) fn add(&mut self, events: Vec<Event>) {
        self.events.extend(events.into_iter().filter(|event| self.ids.insert(event.id.clone())));
        // An event can turn up after newer ones. The sort is stable, so ties keep their order.
        self.events.sort_by_key(|event| event.time);
    }

    pub(crate) fn overlaps(&self, events: &[Event]) -> bool {
        events.iter().any(|event| self.ids.contains(&event.id))
    }
}

pub(crate) struct Stack<'a> {
    selection: &'a Selection,
    log: EventLog,
    /// Whether the log reaches back to the stack's first event.
    is_whole: bool,
    /// The operation's first event and kind. Once set they stay, whatever starts later.
    start: Option<(String, Operation)>,
    /// Deleted stacks are listed once at most, since an account can have thousands.
    may_be_deleted: bool,
}

impl<'a> Stack<'a> {
    pub(crate) fn new(selection: &'a Selection) -> Self {
        Self {
            selection,
            log: EventLog::default(),
            is_whole: false,
            start: None,
            may_be_deleted: true,
        }
    }

    /// Never takes a deleted stack for it.
    pub(crate) fn if_live(self) -> Self {
        Self { may_be_deleted: false, ..self }
    }

    pub(crate) async fn refresh(&mut self, reader: &Reader<'_>) -> Result<(), Error> {
        // By id, since the name stops working on deletion and may then be given to another stack.
        let recent = match self.id() {
            Some(id) => reader.events(id, |events| self.log.overlaps(events)).await?,
            None => {
                self.selection.first_read(reader, std::mem::take(&mut self.may_be_deleted)).await?
            }
        };
        self.is_whole |= recent.whole;
        self.log.add(recent.events);
        if self.start.is_none() {
            let start = self.selection.find(&self.log.events, self.is_whole);
            self.start = start.map(|start| (self.log.events[start.index].id.clone(), start.kind));
        }
        Ok(())
    }

    pub(crate) fn id(&self) -> Option<&str> {
        self.log.events.first().map(|event| event.stack_id.as_str())
    }

    /// `None` until the operation has appeared.
    pub(crate) fn operation(&self) -> Option<Operation> {
        self.start.as_ref().map(|(_, kind)| *kind)
    }

    /// The status of the stack itself, whichever operation gave it.
    pub(crate) fn status(&self) -> Option<&str> {
        self.log.events.iter().rfind(|event| event.is_own()).map(Event::status)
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
    pub(crate) fn may_yet_appear(
        &self,
        at_rest: Duration,
        patience: Duration,
    ) -> Result<(), Error> {
        let Selection { stack, operation, token, .. } = self.selection;
        if let (Some(token), Some(wanted)) = (token, *operation)
            && let Some(found) = latest(&self.log.events, true, Some(token), |it| it.kind != wanted)
        {
            return Err(Error::WrongOperation { token: token.clone(), found: found.kind, wanted });
        }
        if self.status() != Some("DELETE_COMPLETE") && at_rest < patience {
            return Ok(());
        }
        let (stack, token) = (stack.clone(), token.clone());
        Err(match *operation {
            Some(operation) => Error::NoOperation { stack, operation, token },
            None => Error::NoHistory { stack, token },
        })
    }
}
