//! Keeps an item, and changes it only by the machine and only if nobody else has meanwhile.

use std::sync::Arc;

use futures_util::future::try_join_all;
use tokio::time::Instant;

use super::context::Context;
use super::host::{Condition, Row, Table};
use super::limits::{LARGEST_INLINE_PROPERTIES, LONGEST_OUTAGE, PART_SIZE, URL_LIFETIME};
use super::machine::{self, Actor, Effect, Input};
use super::rule::RuleStore;
use super::wire::{Entry, Item, Operation, Payload, Properties, unpack};
use crate::engine::unreadable;
use crate::retry::retry_briskly_until;
use crate::text::ascii_json;
use crate::{Code, Error, Result};

#[expect(clippy::large_enum_variant, reason = "an invocation has only one")]
pub(super) enum Backend {
    Table {
        table: Arc<dyn Table>,
        id: String,
        version: Option<String>,
    },
    Rule(RuleStore),
    /// Nothing outlasts this invocation.
    Memory,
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
    /// An empty store in memory, for the request that has this key.
    pub(super) fn new(context: &'a Context<'a>, key: &str) -> Self {
        let actor = Actor { key: key.to_owned(), holder: fastrand::u32(..) };
        let (backend, item) = (Backend::Memory, Item::default());
        Self { context, backend, actor, item, is_stale: true, failing_since: None }
    }

    pub(super) fn has_table(&self) -> bool {
        matches!(self.backend, Backend::Table { .. })
    }

    pub(super) fn entry(&self) -> Option<&Entry> {
        self.item.entry(&self.actor.key)
    }

    pub(super) fn operation(&self) -> Option<&Operation> {
        self.item.operation(&self.actor.key)
    }

    /// Whether `error` may pass, so that a later invocation could use the store.
    pub(super) fn may_recover(&self, error: &Error) -> bool {
        error.is_retryable() && self.failing_since.is_none_or(|at| at.elapsed() < LONGEST_OUTAGE)
    }

    /// Makes the item `id` of `table` the back end, and reads it.
    pub(super) async fn open(
        &mut self,
        table: Arc<dyn Table>,
        id: &str,
        until: Instant,
    ) -> Result<()> {
        self.backend = Backend::Table { table, id: id.to_owned(), version: None };
        self.refresh(until).await
    }

    /// Reads the item, if it is stale.
    pub(super) async fn refresh(&mut self, until: Instant) -> Result<()> {
        match &mut self.backend {
            Backend::Table { table, id, version } if self.is_stale => {
                let row = retry_briskly_until(until, || table.get(id)).await?;
                self.item =
                    row.as_ref().map_or(Ok(Item::default()), |it| Item::decode(&it.state))?;
                *version = row.map(|row| row.version);
            }
            Backend::Rule(rule) if self.is_stale => {
                self.item = rule.read(self.context.definition, until).await?;
            }
            _ => {}
        }
        self.is_stale = false;
        Ok(())
    }

    /// Gives the machine `input`, and stores what comes of it before returning the effect.
    pub(super) async fn apply(&mut self, input: Input<'_>, until: Instant) -> Result<Effect> {
        self.failing_since.get_or_insert_with(Instant::now);
        loop {
            // A conflict shows that the store works and has news, so one more round follows, however late.
            let is_last_round = self.is_stale && Instant::now() >= until;
            self.refresh(self.context.extend(until)).await?;
            let now = self.context.now();
            let (item, effect) = machine::next(self.item.clone(), &self.actor, &input, now);
            if item == self.item || self.write(&item, now, self.context.extend(until)).await? {
                (self.item, self.failing_since) = (item, None);
                return Ok(effect);
            }
            self.is_stale = true;
            if is_last_round {
                return Err(Error::new(Code::Throttling, "Other invocations kept writing first."));
            }
        }
    }

    /// `false` if another invocation has written first.
    async fn write(&mut self, item: &Item, now: u64, until: Instant) -> Result<bool> {
        let key = &self.actor.key;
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
            Backend::Rule(rule) => match (item.operation(key), self.item.operation(key)) {
                (Some(operation), _) => rule.save(operation, until).await,
                (None, Some(ended)) => rule.close(ended, now, until).await,
                (None, None) => Ok(true),
            },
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
        let expires = Some(self.context.now() + URL_LIFETIME.as_secs());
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
}

fn row(state: String, expires: Option<u64>) -> Row {
    Row { version: format!("{:016x}", fastrand::u64(..)), state, expires }
}
