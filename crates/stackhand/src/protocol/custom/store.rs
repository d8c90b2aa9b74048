//! Keeps an item, and changes it only by the machine and only if nobody else has meanwhile.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::try_join_all;
use serde_json::json;
use tokio::time::Instant;

use super::Context;
use super::host::{Condition, Row, Table, WakeUps};
use super::limits::{LARGEST_INLINE_PROPERTIES, NOTE_LIFETIME, PART_SIZE, URL_LIFETIME};
use super::machine::{self, Actor, Effect, Input};
use super::wire::earlier::{self, LostCreate};
use super::wire::{
    Content, Entry, Item, Note, Operation, Payload, Properties, Slot, WakeUp, unpack,
};
use crate::engine::unreadable;
use crate::retry::{retry_briskly_until, retry_until};
use crate::text::{ascii_json, digest};
use crate::time::to_epoch;
use crate::{Code, Error, Result, secret};

#[expect(clippy::large_enum_variant, reason = "an invocation has only one")]
pub(super) enum Backend {
    Table {
        table: Arc<dyn Table>,
        id: String,
        version: Option<String>,
    },
    Rule(RuleState),
    /// Nothing outlasts this invocation.
    Memory,
}

/// A request that is kept in its own slot. There is no conditional write, so each write reads first.
pub(super) struct RuleState {
    pub(super) wake_ups: Arc<dyn WakeUps>,
    pub(super) slot: Slot,
    /// A digest of the request's URL.
    url: String,
    /// Digests of the inputs that this invocation has read or written, which a stale read may show.
    seen: HashSet<String>,
    /// What the slot held when it was last read or written, if that was this request's.
    pub(super) current: Option<WakeUp>,
    is_gone: bool,
}

impl RuleState {
    pub(super) fn new(wake_ups: Arc<dyn WakeUps>, stored: &WakeUp) -> Self {
        let (slot, url) = (stored.slot.clone(), stored.url_digest().unwrap_or_default());
        let seen = HashSet::from([digest(&[&stored.input])]);
        Self { wake_ups, slot, url, seen, current: Some(stored.clone()), is_gone: false }
    }

    /// `false` if the slot is gone, or another invocation has written to it.
    async fn write(&mut self, input: &str, until: Instant) -> Result<bool> {
        let listing = list(&*self.wake_ups, &self.slot, until).await?;
        let is_unchanged = match listing.iter().find(|it| it.slot == self.slot) {
            Some(stored) => self.seen.contains(&digest(&[&stored.input])),
            // An empty list may be a stale read, and the write will tell.
            None => listing.is_empty(),
        };
        if !is_unchanged {
            return Ok(false);
        }
        self.seen.insert(digest(&[input]));
        self.is_gone = !retry_until(until, || self.wake_ups.store(&self.slot, input)).await?;
        self.current = WakeUp::parse(input).ok().filter(|_| !self.is_gone);
        Ok(!self.is_gone)
    }
}

pub(super) async fn list(
    wake_ups: &dyn WakeUps,
    slot: &Slot,
    until: Instant,
) -> Result<Vec<WakeUp>> {
    let inputs = retry_until(until, || wake_ups.list(slot)).await?;
    Ok(inputs.iter().filter_map(|input| WakeUp::parse(input).ok()).collect())
}

pub(super) struct Store<'a> {
    context: &'a Context<'a>,
    pub(super) backend: Backend,
    pub(super) actor: Actor,
    /// As it was last read or written.
    pub(super) item: Item,
    /// Whether the item must be read before it is used.
    pub(super) is_stale: bool,
    /// Since when every use of the back end has failed.
    pub(super) failing_since: Option<Instant>,
}

impl<'a> Store<'a> {
    pub(super) fn new(context: &'a Context<'a>, backend: Backend, key: &str) -> Self {
        let actor = Actor { key: key.to_owned(), holder: fastrand::u32(..) };
        let mut item = Item::default();
        if let Backend::Rule(RuleState { current: Some(stored), .. }) = &backend {
            let listing = std::slice::from_ref(stored);
            item = earlier::item(listing, Some((stored, key)), context.definition);
        }
        Self { context, backend, actor, item, is_stale: true, failing_since: None }
    }

    pub(super) fn entry(&self) -> Option<&Entry> {
        self.item.entry(&self.actor.key)
    }

    pub(super) fn operation(&self) -> Option<&Operation> {
        self.entry()?.operation.as_ref()
    }

    pub(super) async fn read(&mut self, until: Instant) -> Result<()> {
        match &mut self.backend {
            Backend::Memory => {}
            Backend::Table { table, id, version } => {
                let row = retry_briskly_until(until, || table.get(id)).await?;
                self.item =
                    row.as_ref().map_or(Ok(Item::default()), |it| Item::decode(&it.state))?;
                *version = row.map(|row| row.version);
            }
            Backend::Rule(rule) => {
                let mut listing = list(&*rule.wake_ups, &rule.slot, until).await?;
                listing.retain(|_| !rule.is_gone);
                let is_ours = |it: &&WakeUp| {
                    it.slot == rule.slot && it.url_digest().as_ref() == Some(&rule.url)
                };
                rule.current = listing.iter().find(is_ours).cloned();
                rule.seen.extend(rule.current.iter().map(|it| digest(&[&it.input])));
                // Of two slots that format 2 gave one request, only one is worked on.
                let own = earlier::own(&listing, &rule.url).filter(is_ours);
                let own = own.map(|own| (own, self.actor.key.as_str()));
                self.item = earlier::item(&listing, own, self.context.definition);
            }
        }
        self.is_stale = false;
        Ok(())
    }

    /// Gives the machine `input`, and stores what comes of it before returning the effect.
    pub(super) async fn apply(&mut self, input: Input<'_>, until: Instant) -> Result<Effect> {
        self.failing_since.get_or_insert_with(Instant::now);
        let context = self.context;
        let limit = || until.max(context.brief_deadline());
        loop {
            // A conflict shows that the store works and has news, so one more round follows, however late.
            let is_last_round = self.is_stale && Instant::now() >= until;
            if self.is_stale {
                self.read(limit()).await?;
            }
            let now = to_epoch(self.context.invocation.now());
            let (item, effect) = machine::next(self.item.clone(), &self.actor, &input, now);
            if item == self.item || self.write(&item, now, limit()).await? {
                (self.item, self.failing_since) = (item, None);
                return Ok(effect);
            }
            self.is_stale = true;
            if is_last_round {
                return Err(Error::new(Code::Throttling, "Other invocations kept writing first."));
            }
        }
    }

    async fn write(&mut self, item: &Item, now: u64, until: Instant) -> Result<bool> {
        let before = self.item.entry(&self.actor.key).and_then(|it| it.operation.as_ref());
        match &mut self.backend {
            Backend::Memory => Ok(true),
            Backend::Table { table, id, version } => {
                let row = row(ascii_json(item), machine::expiry(item, now));
                let condition = version.as_deref().map_or(Condition::Absent, Condition::Version);
                let is_written =
                    retry_briskly_until(until, || table.put(id, &row, condition)).await?;
                *version = if is_written { Some(row.version) } else { version.take() };
                Ok(is_written)
            }
            Backend::Rule(rule) => {
                let (via, after) = (rule.wake_ups.via(), item.entry(&self.actor.key));
                let input = match (after.and_then(|it| it.operation.as_ref()), before) {
                    (Some(operation), _) if secret::is_in(&json!(operation.journal)) => {
                        return Err(secret_in_rule());
                    }
                    (Some(operation), _) => WakeUp::encode_operation(via, &rule.slot, operation),
                    (None, Some(ended)) => {
                        // Lambda may still repeat a request that died or was stopped.
                        let is_stopped = ended.answer.is_none();
                        let lasts =
                            if is_stopped || ended.has_died { NOTE_LIFETIME.as_secs() } else { 0 };
                        let lost = LostCreate::of(ended).filter(|_| is_stopped);
                        let note =
                            Note { until: now + lasts, url: rule.url.clone(), is_stopped, lost };
                        WakeUp::encode_note(via, &rule.slot, &note)
                    }
                    (None, None) => return Ok(true),
                };
                let (size, limit) = (input.len(), rule.wake_ups.limit());
                if size > limit {
                    let message = format!("it takes {size} characters, and the limit is {limit}.");
                    return Err(Error::internal(message));
                }
                rule.write(&input, until).await
            }
        }
    }

    /// Gives an entry its properties. Large ones are written at once, in rows of their own.
    pub(super) async fn attach(
        &self,
        entry: &mut Entry,
        properties: &Properties,
        until: Instant,
    ) -> Result<()> {
        let payload = match properties.payload() {
            Payload::Packed(packed) if packed.len() > LARGEST_INLINE_PROPERTIES => {
                let parts = packed.as_bytes().chunks(PART_SIZE).map(String::from_utf8_lossy);
                let parts: Vec<_> = parts.map(String::from).collect();
                entry.parts = parts.len();
                self.write_parts(parts, until).await?;
                Payload::Parts(entry.parts)
            }
            payload => payload,
        };
        entry.operation.iter_mut().for_each(|operation| operation.payload = payload.clone());
        Ok(())
    }

    /// Empty parts wipe the properties, which needs no further permission.
    pub(super) async fn write_parts(&self, parts: Vec<String>, until: Instant) -> Result<()> {
        let Backend::Table { table, id, .. } = &self.backend else { return Ok(()) };
        let expires = Some(to_epoch(self.context.invocation.now() + URL_LIFETIME));
        let write = async |(index, part)| {
            let (id, row) = (format!("{id}#{}#{index}", self.actor.key), row(part, expires));
            retry_briskly_until(until, || table.put(&id, &row, Condition::Any)).await
        };
        try_join_all(parts.into_iter().enumerate().map(write)).await.map(drop)
    }

    pub(super) async fn properties(&self, payload: &Payload, until: Instant) -> Result<Properties> {
        let packed = match (payload, &self.backend) {
            (Payload::Plain(properties), _) => return Ok(properties.clone()),
            (Payload::Packed(packed), _) => packed.clone(),
            (Payload::Parts(count), Backend::Table { table, id, .. }) => {
                let read = async |index| {
                    let id = format!("{id}#{}#{index}", self.actor.key);
                    retry_briskly_until(until, || table.get(&id)).await
                };
                let rows = try_join_all((0..*count).map(read)).await?;
                rows.into_iter().flatten().map(|row| row.state).collect()
            }
            (Payload::Parts(_), _) => return Err(unreadable()),
        };
        unpack(&packed).ok_or_else(unreadable)
    }

    /// Whether the request's slot holds a note that must stay for now.
    pub(super) fn has_lasting_note(&self) -> bool {
        let Backend::Rule(RuleState { current: Some(stored), .. }) = &self.backend else {
            return false;
        };
        let now = to_epoch(self.context.invocation.now());
        matches!(&stored.content, Content::Note(note) if note.until > now)
    }
}

pub(super) fn secret_in_rule() -> Error {
    let message = "It holds a secret, which anyone who lists rules could read. Name a table in \
                   STACKHAND_TABLE, in place of `none`.";
    Error::new(Code::InvalidRequest, message)
}

fn row(state: String, expires: Option<u64>) -> Row {
    Row { version: format!("{:016x}", fastrand::u64(..)), state, expires }
}
