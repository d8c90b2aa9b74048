//! A request's rule, which wakes it, and which also keeps its state if there is no table.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::json;
use tokio::time::Instant;

use super::host::WakeUps;
use super::limits::NOTE_LIFETIME;
use super::wire::{Item, LostCreate, Note, Operation, Slot, WakeUp, listing};
use crate::engine::{Definition, Room};
use crate::retry::{retry_briskly_until, retry_until};
use crate::text::digest;
use crate::{Code, Error, Result, secret};

/// One slot of a back end, whether or not it exists.
#[derive(Clone)]
pub(super) struct Rule {
    pub(super) wake_ups: Arc<dyn WakeUps>,
    pub(super) slot: Slot,
}

impl Rule {
    /// The inputs of every slot that has this one's name.
    pub(super) async fn list(&self, until: Instant) -> Result<Vec<WakeUp>> {
        let inputs = retry_until(until, || self.wake_ups.list(&self.slot)).await?;
        Ok(inputs.iter().filter_map(|input| WakeUp::parse(input).ok()).collect())
    }

    /// Whether a request is under way in this slot, if that can be read.
    pub(super) async fn is_active(&self, until: Instant) -> Option<bool> {
        let listing = self.list(until).await.ok()?;
        Some(listing.iter().any(|it| it.slot == self.slot && !it.is_note()))
    }

    /// Whether a slot with a name of its own has been removed. An empty list may be stale, but a rule
    /// that has a target refuses to be deleted.
    pub(super) async fn is_gone(&self, until: Instant) -> bool {
        self.is_active(until).await == Some(false)
            && retry_until(until, || self.wake_ups.delete_if_empty(&self.slot)).await == Ok(true)
    }

    pub(super) async fn create(&self, input: &str, until: Instant) -> Result<()> {
        retry_until(until, || self.wake_ups.create(&self.slot, input)).await
    }

    pub(super) async fn update(&self, input: &str, until: Instant) -> Result<bool> {
        retry_briskly_until(until, || self.wake_ups.update(&self.slot, input)).await
    }

    pub(super) async fn delete_if_empty(&self, until: Instant) -> Result<()> {
        retry_until(until, || self.wake_ups.delete_if_empty(&self.slot)).await.map(drop)
    }

    /// Removes the input, and then the rule unless another slot is in it.
    pub(super) async fn delete(&self, until: Instant) -> Result<()> {
        let Self { wake_ups, slot } = self;
        let is_another = |input: &String| WakeUp::parse(input).is_ok_and(|it| it.slot != *slot);
        let delete = || async {
            wake_ups.remove_input(slot).await?;
            let is_done = wake_ups.delete_if_empty(slot).await?
                || wake_ups.list(slot).await?.iter().any(is_another);
            let is_stale =
                || Error::new(Code::ServiceInternalError, "The rule still has a target.");
            is_done.then_some(()).ok_or_else(is_stale)
        };
        retry_briskly_until(until, delete).await
    }
}

/// A request that is kept in its own slot. There is no conditional write, so each write reads first.
pub(super) struct RuleStore {
    rule: Rule,
    /// A digest of the request's URL.
    url: String,
    /// Digests of the inputs that this invocation has read or written, which a stale read may show.
    seen: HashSet<String>,
    /// What the slot held when it was last read or written, if that was this request's.
    pub(super) current: Option<WakeUp>,
    is_gone: bool,
}

impl RuleStore {
    pub(super) fn new(rule: Rule, stored: &WakeUp) -> Self {
        let url = stored.url_digest().unwrap_or_default();
        let seen = HashSet::from([digest(&[&stored.input])]);
        Self { rule, url, seen, current: Some(stored.clone()), is_gone: false }
    }

    pub(super) async fn read(&mut self, definition: &Definition, until: Instant) -> Result<Item> {
        let mut inputs = self.rule.list(until).await?;
        inputs.retain(|_| !self.is_gone);
        let is_ours =
            |it: &&WakeUp| it.slot == self.rule.slot && it.url_digest().as_ref() == Some(&self.url);
        self.current = inputs.iter().find(is_ours).cloned();
        self.seen.extend(self.current.iter().map(|it| digest(&[&it.input])));
        // Of two slots that format 2 gave one request, only one is worked on.
        let own = listing::find(&inputs, &self.url).filter(is_ours);
        Ok(listing::item(&inputs, own, definition))
    }

    /// Stores the operation. `false` if the slot is gone, or another invocation has written to it.
    pub(super) async fn save(&mut self, operation: &Operation, until: Instant) -> Result<bool> {
        if secret::is_in(&json!(operation.journal)) {
            return Err(secret_in_rule());
        }
        let input = WakeUp::encode_operation(self.rule.wake_ups.via(), &self.rule.slot, operation);
        self.write(&input, until).await
    }

    /// Puts a note in the place of an operation that is over. It returns what [`Self::save`] does.
    pub(super) async fn close(
        &mut self,
        ended: &Operation,
        now: u64,
        until: Instant,
    ) -> Result<bool> {
        // Lambda may still repeat a request that died or was stopped.
        let is_stopped = ended.answer.is_none();
        let lasts = if is_stopped || ended.has_died { NOTE_LIFETIME.as_secs() } else { 0 };
        let lost = LostCreate::of(ended).filter(|_| is_stopped);
        let note = Note { until: now + lasts, url: self.url.clone(), is_stopped, lost };
        let input = WakeUp::encode_note(self.rule.wake_ups.via(), &self.rule.slot, &note);
        self.write(&input, until).await
    }

    async fn write(&mut self, input: &str, until: Instant) -> Result<bool> {
        let Rule { wake_ups, slot } = &self.rule;
        let (size, limit) = (input.len(), wake_ups.limit());
        if size > limit {
            let message = format!("it takes {size} characters, and the limit is {limit}.");
            return Err(Error::internal(message));
        }
        let inputs = self.rule.list(until).await?;
        let is_unchanged = match inputs.iter().find(|it| it.slot == *slot) {
            Some(stored) => self.seen.contains(&digest(&[&stored.input])),
            // An empty list may be a stale read, and the write will tell.
            None => inputs.is_empty(),
        };
        if !is_unchanged {
            return Ok(false);
        }
        self.seen.insert(digest(&[input]));
        self.is_gone = !retry_until(until, || wake_ups.update(slot, input)).await?;
        self.current = WakeUp::parse(input).ok().filter(|_| !self.is_gone);
        Ok(!self.is_gone)
    }

    /// What `operation` leaves of the input for its journal.
    pub(super) fn room(&self, operation: &Operation) -> Room {
        let Rule { wake_ups, slot } = &self.rule;
        let fixed = WakeUp::fixed_size(wake_ups.via(), slot, operation);
        Room {
            characters: wake_ups.limit().saturating_sub(fixed),
            remedy: "Return less from the handler's steps, shorten the properties, or name a table in \
                     STACKHAND_TABLE.",
        }
    }
}

pub(super) fn secret_in_rule() -> Error {
    let message = "It holds a secret, which anyone who lists rules could read. Name a table in \
                   STACKHAND_TABLE, in place of `none`.";
    Error::new(Code::InvalidRequest, message)
}
