//! One delivery of a request: it takes the lease if it may, gets the verdict to CloudFormation, and
//! removes the rule.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::OptionFuture;
use tokio::time::{Instant, sleep_until};

use super::context::Context;
use super::host::WakeUps;
use super::limits::{
    MOST_CRASHES, NOTE_LIFETIME, PROMPT_CLAIM, QUEUE_POLL, STORE_TIMEOUT, UPLOAD_ROUND,
    URL_LIFETIME,
};
use super::machine::{self, Effect, Input};
use super::phases::{Interruption, Run};
use super::refusals::Update;
use super::rule::{Rule, RuleStore, secret_in_rule};
use super::store::{Backend, Store};
use super::timing::{Timing, last_moment};
use super::wire::{Content, Note, Operation, Phase, Properties, WakeUp, listing};
use crate::time::from_epoch;
use crate::{Code, Error, Result, secret, secs};

pub(super) struct Driver<'a> {
    context: &'a Context<'a>,
    pub(super) store: Store<'a>,
    /// What wakes the request, or would, and its first input.
    pub(super) rule: Option<(Rule, String)>,
    /// Whether this delivery has made the rule, or came from it.
    pub(super) is_armed: bool,
    /// Why the request has no table or no rule, though it should.
    pub(super) refusal: Option<Error>,
    /// These two are known if this delivery is the request itself.
    pub(super) properties: Option<Properties>,
    pub(super) update: Option<Update>,
    /// How many rows of properties this delivery has written.
    pub(super) parts: usize,
}

impl<'a> Driver<'a> {
    pub(super) fn new(context: &'a Context<'a>, key: &str) -> Self {
        Self {
            context,
            store: Store::new(context, key),
            rule: None,
            is_armed: false,
            refusal: None,
            properties: None,
            update: None,
            parts: 0,
        }
    }

    pub(super) async fn wake(context: &'a Context<'a>, tick: &WakeUp) -> Result<()> {
        let wake_ups = context.host.wake_ups(Some(tick.via))?;
        let Content::Pointer(pointer) = &tick.content else {
            let mut driver = Self::new(context, listing::OWN_KEY);
            driver.use_rule_store(wake_ups, tick);
            return driver.drive().await;
        };
        let rule = Rule { wake_ups, slot: tick.slot.clone() };
        let mut driver = Self::new(context, &pointer.request);
        (driver.rule, driver.is_armed) = (Some((rule.clone(), tick.input.clone())), true);
        let no_table = || Error::internal("STACKHAND_TABLE no longer names this request's table.");
        let until = last_moment(context.invocation, pointer.expires);
        let until = until.unwrap_or_else(|| context.deadline_in(STORE_TIMEOUT));
        let open = async {
            let table = context.host.table()?.ok_or_else(no_table)?;
            driver.store.open(table, &pointer.item, until).await
        };
        let Err(error) = open.await else { return driver.drive().await };
        tracing::error!(%error, "the request cannot be loaded");
        if context.now() >= pointer.expires {
            return driver.delete_rule().await;
        }
        // Lambda may be repeating a tick that died with the rule half removed.
        rule.delete_if_empty(context.brief_deadline()).await
    }

    /// Makes the slot that holds `stored` the request's store.
    pub(super) fn use_rule_store(&mut self, wake_ups: Arc<dyn WakeUps>, stored: &WakeUp) {
        let rule = Rule { wake_ups, slot: stored.slot.clone() };
        (self.rule, self.is_armed) = (Some((rule.clone(), stored.input.clone())), true);
        self.store = Store::new(self.context, listing::OWN_KEY);
        self.store.backend = Backend::Rule(RuleStore::new(rule, stored));
        self.store.item =
            listing::item(std::slice::from_ref(stored), Some(stored), self.context.definition);
    }

    /// Whether the request's rule is in place, if that can be read.
    pub(super) async fn has_rule(&self) -> Option<bool> {
        self.rule.as_ref()?.0.is_active(self.context.deadline_in(secs(1))).await
    }

    /// Whether another delivery has answered. One that cannot store its answer leaves no sign but the
    /// rule's removal. That is looked for after a slow claim, and once no tick is sure to come.
    async fn was_overtaken(&self, awaits_tick: bool) -> bool {
        // A rule that this delivery has just made may not show yet.
        let has_made_rule = self.is_armed && self.properties.is_some();
        let has_waited = self.context.invocation.began.elapsed() > PROMPT_CLAIM;
        let Some((rule, _)) = &self.rule else { return false };
        self.store.has_table()
            && (has_waited || !awaits_tick)
            && !has_made_rule
            && rule.is_gone(self.context.deadline_in(secs(1))).await
    }

    pub(super) fn remember_refusal(&self) {
        if let Some(update) = &self.update {
            self.context.host.refusals().add(update, self.context.now());
        }
    }

    /// Whether a tick can take `operation` up from the store.
    fn has_ticks(&self, operation: &Operation) -> bool {
        (self.is_armed || operation.is_armed) && !matches!(self.store.backend, Backend::Memory)
    }

    fn timing(&self, operation: &Operation) -> Timing {
        Timing::new(self.context.invocation, operation, self.has_ticks(operation))
    }

    /// Waits for the lease as long as nobody else is sure to.
    pub(super) async fn drive(&mut self) -> Result<()> {
        let Some(mut known) = self.store.operation().cloned() else {
            self.store.refresh(self.context.deadline_in(STORE_TIMEOUT)).await?;
            return self.clean_up().await;
        };
        known.reply.name_in(&tracing::Span::current());
        self.context.check_url(&known.reply)?;
        let (timing, has_ticks) = (self.timing(&known), self.has_ticks(&known));
        let last = last_moment(self.context.invocation, known.expires);
        let awaits_tick = has_ticks && last.is_none();
        let (limit, can_hand_over) = (last.unwrap_or(timing.stop), awaits_tick && timing.resumes);
        let mut is_first = known.phase == Phase::Queue;
        let error = loop {
            let overrules = Instant::now() >= limit && !can_hand_over;
            let until = if awaits_tick { self.context.deadline_in(STORE_TIMEOUT) } else { limit };
            let until = self.context.extend(until);
            let claim = async {
                if std::mem::take(&mut is_first) {
                    self.stop_requests_in_rules(until).await?;
                }
                self.store.apply(Input::Claim { is_armed: self.is_armed, overrules }, until).await
            };
            match claim.await {
                Ok(Effect::CleanUp) => return self.clean_up().await,
                Ok(Effect::Work(_)) if has_ticks && self.was_overtaken(awaits_tick).await => {
                    // Closing would stop a tick that can still answer, should the rule be there after all.
                    return if awaits_tick { Ok(()) } else { self.close(true).await };
                }
                Ok(Effect::Work(operation)) => return self.work(*operation, overrules).await,
                Ok(Effect::Wait) if Instant::now() < limit || !can_hand_over => {}
                Ok(Effect::Leave) if last.is_some() && !overrules => {}
                Ok(_) => return Ok(()),
                Err(error) if awaits_tick && error.is_retryable() => return Ok(()),
                Err(error) => break error.context("The operation's progress cannot be stored"),
            }
            sleep_until(limit.min(Instant::now() + QUEUE_POLL)).await;
            self.store.is_stale = true;
        };
        // Whoever else could not store an answer has removed the rule.
        match self.store.operation() {
            Some(latest) if !has_ticks || self.has_rule().await != Some(false) => {
                known = latest.clone()
            }
            _ => return self.clean_up().await,
        }
        let answer = self.context.answer(&known.reply, Err(known.journal.explain(error)));
        known.answer.get_or_insert(answer);
        self.upload(known, false).await
    }

    /// Puts a note in the place of each superseded request that is kept in a rule. Whatever works on
    /// such a request, in this release or an earlier one, never reads the table.
    async fn stop_requests_in_rules(&mut self, until: Instant) -> Result<()> {
        self.store.refresh(until).await?;
        let (now, own) = (self.context.now(), self.store.entry().map_or(0, |entry| entry.date));
        let is_recent = |date: u64| date <= own && date / 1000 + URL_LIFETIME.as_secs() > now;
        let stopped = machine::superseded(&self.store.item).filter(|entry| is_recent(entry.date));
        for foreign in stopped.filter_map(|entry| entry.foreign.as_ref()) {
            let Some(slot) = foreign.slot.clone() else { continue };
            let rule = Rule { wake_ups: self.context.host.wake_ups(Some(foreign.via))?, slot };
            let is_running = |it: &&WakeUp| {
                it.slot == rule.slot
                    && !it.is_note()
                    && it.url_digest() == Some(foreign.url.clone())
            };
            if let Some(stored) = rule.list(until).await?.iter().find(is_running) {
                let note = Note {
                    until: now + NOTE_LIFETIME.as_secs(),
                    url: foreign.url.clone(),
                    is_stopped: true,
                    lost: listing::lost_create(stored, self.context.definition),
                };
                rule.update(&WakeUp::encode_note(foreign.via, &rule.slot, &note), until).await?;
            }
        }
        Ok(())
    }

    /// Comes to a verdict under the lease, and stores it.
    async fn work(&mut self, mut operation: Operation, is_overruling: bool) -> Result<()> {
        if operation.answer.is_some() {
            return self.upload(operation, true).await;
        }
        let (now, timing) = (self.context.invocation.now(), self.timing(&operation));
        // Another death after the steps' deadline would leave no time to answer.
        let has_died =
            operation.crashes >= MOST_CRASHES || (operation.crashes > 0 && now >= timing.due.at);
        let is_in_rule = matches!(self.store.backend, Backend::Rule(_));
        let verdict = if has_died && !is_overruling {
            Err(operation.journal.explain(died(&operation)))
        } else if is_overruling || (now >= from_epoch(operation.expires) && !operation.has_acted) {
            Err(operation.journal.explain(out_of_time(&operation)))
        } else {
            let run = Run {
                context: self.context,
                store: &mut self.store,
                operation: &mut operation,
                properties: Properties::default(),
                refusal: self.refusal.as_ref(),
                timing: &timing,
            };
            match run.finish(self.properties.take()).await {
                // The answer is stored before it is uploaded.
                Ok(model) if is_in_rule && secret::is_in(&model) => {
                    Err(secret_in_rule().at("The answer cannot be kept in its rule"))
                }
                Ok(model) => Ok(model),
                Err(Interruption::Failed(error)) => Err(error),
                Err(Interruption::Unstored(error)) => return Err(error),
                Err(Interruption::HandedOver) => return Ok(()),
                Err(Interruption::Over) => return self.release(&operation).await,
            }
        };
        let is_refused = verdict.is_err() && (self.refusal.is_some() || !operation.has_acted);
        if is_refused && !self.store.has_table() {
            self.remember_refusal();
        }
        operation.answer = Some(self.context.answer(&operation.reply, verdict));
        let until = if self.store.failing_since.is_none() { timing.stop } else { Instant::now() };
        let save = Input::Save { operation: &operation, keeps_lease: true };
        match self.store.apply(save, self.context.extend(until)).await {
            Ok(Effect::Work(_)) => self.upload(operation, true).await,
            Ok(Effect::Leave) => Ok(()),
            Ok(_) => self.release(&operation).await,
            Err(error) if timing.resumes && self.store.may_recover(&error) => Err(error),
            Err(_) => self.upload(operation, false).await,
        }
    }

    /// Ends a superseded request, and tells the later one what it has made.
    async fn release(&mut self, operation: &Operation) -> Result<()> {
        tracing::warn!("a later request about this resource has come, so this one stops");
        let until = self.context.deadline_in(Duration::MAX);
        self.store.apply(Input::Save { operation, keeps_lease: false }, until).await?;
        self.clean_up().await
    }

    /// Uploads the answer until it is taken or too late. If it `is_stored`, a tick can take over.
    async fn upload(&mut self, operation: Operation, is_stored: bool) -> Result<()> {
        let context = self.context;
        let body = operation.answer.as_ref().map_or("", |answer| &answer.body);
        let ends = context.deadline_in(Duration::MAX);
        loop {
            let until = ends.min(Instant::now() + UPLOAD_ROUND);
            let error = match context.upload(&operation.reply, body, until).await {
                Err(error) if context.now() < operation.expires => error,
                _ => break,
            };
            let save = Input::Save { operation: &operation, keeps_lease: until < ends };
            let brief = context.brief_deadline();
            match if is_stored { self.store.apply(save, brief).await.ok() } else { None } {
                Some(Effect::CleanUp | Effect::Stop) => return self.release(&operation).await,
                _ if until >= ends && self.has_ticks(&operation) => return Ok(()),
                _ if until >= ends => return Err(error),
                Some(Effect::Leave) => return Ok(()),
                _ => {}
            }
        }
        self.close(is_stored).await
    }

    /// Ends an answered request. Unless that `is_stored`, the rule's removal does not wait for the table,
    /// nor the table for it: either may be the only sign that stops another delivery.
    async fn close(&mut self, is_stored: bool) -> Result<()> {
        let brief = self.context.brief_deadline();
        let rule = self.rule.as_ref().filter(|_| !is_stored && self.store.has_table());
        let removal = OptionFuture::from(rule.map(|(rule, _)| rule.delete(brief)));
        let (closed, _) = tokio::join!(self.store.apply(Input::Close, brief), removal);
        // The rule goes even if the store is slow, or a tick would upload the answer again.
        let cleaned = self.clean_up().await;
        let until = self.context.deadline_in(Duration::MAX);
        if closed.is_err()
            && let Err(error) = self.store.apply(Input::Close, until).await
        {
            tracing::error!(%error, "the answer could not be recorded");
        }
        cleaned
    }

    /// Removes what a request that is over has left. After an error, Lambda tries again.
    async fn clean_up(&mut self) -> Result<()> {
        let parts = vec![String::new(); self.store.entry().map_or(self.parts, |entry| entry.parts)];
        let wiped = self.store.write_parts(parts, self.context.deadline_in(STORE_TIMEOUT));
        let (wiped, deleted) = tokio::join!(wiped, self.delete_rule());
        let is_denied = self.refusal.as_ref().is_some_and(|it| !it.is_retryable());
        match wiped.and(deleted) {
            // Nothing was made, and the answer has given the cause.
            Err(error) if is_denied && !error.is_retryable() => Ok(()),
            cleaned => cleaned,
        }
    }

    pub(super) async fn delete_rule(&self) -> Result<()> {
        let Some((rule, input)) = &self.rule else { return Ok(()) };
        let ends = self.context.invocation.ends;
        let input = match &self.store.backend {
            Backend::Rule(RuleStore { current: Some(stored), .. }) => {
                if matches!(&stored.content, Content::Note(it) if it.until > self.context.now()) {
                    return Ok(());
                }
                let note = Note { url: stored.url_digest().unwrap_or_default(), ..Note::default() };
                &WakeUp::encode_note(stored.via, &rule.slot, &note)
            }
            // The slot is empty or another request's, or the read was stale.
            Backend::Rule(_) => return rule.delete_if_empty(ends).await,
            _ => input,
        };
        let deleted = rule.delete(self.context.deadline_in(STORE_TIMEOUT)).await;
        if deleted.is_err() && self.refusal.is_none() {
            // With its input back, the rule's own ticks go on trying.
            let _ = rule.update(input, ends.min(Instant::now() + UPLOAD_ROUND)).await;
        }
        deleted.map_err(|error| error.context("The wake-up could not be removed"))
    }
}

fn died(operation: &Operation) -> Error {
    Error::internal(format!(
        "The handler's process died {} time(s) in a row {}. Look in the function's log for a Lambda \
         timeout, a lack of memory, or progress that could not be stored.",
        operation.crashes,
        operation.journal.place(),
    ))
}

fn out_of_time(operation: &Operation) -> Error {
    let why = if operation.has_acted {
        "ServiceTimeout is near, and the invocation that was at work has not answered. Look in the \
         function's log for a crash, or for progress that could not be stored."
    } else {
        "Timed out before the handler ran: the request waited in Lambda's queue, or for an earlier one to \
         stop. Raise ServiceTimeout, or the function's concurrency."
    };
    Error::new(Code::NotStabilized, why)
}
