//! One delivery of a request: it takes the lease if it may, gets the verdict to CloudFormation, and
//! removes the rule.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};
use tokio::time::{Instant, sleep_until};

use super::Context;
use super::host::WakeUps;
use super::limits::{
    BRIEF_PATIENCE, LONGEST_OUTAGE, MOST_CRASHES, NOTE_LIFETIME, QUEUE_POLL, TICK_PATIENCE, Timing,
    UPLOAD_ROUND, URL_LIFETIME, last_moment,
};
use super::machine::{self, Effect, Input};
use super::phases::{Interruption, Run};
use super::refusals::Change;
use super::store::{Backend, RuleState, Store, list, secret_in_rule};
use super::wire::earlier::LostCreate;
use super::wire::{Answer, Content, Note, Operation, Phase, Properties, Reply, Slot, WakeUp};
use crate::protocol::log_outcome;
use crate::retry::{retry_briskly_until, retry_until};
use crate::time::{between, from_epoch, to_epoch};
use crate::{Code, Error, Result, secret, secs};

/// What wakes a request, or would.
pub(super) struct Rule {
    pub(super) wake_ups: Arc<dyn WakeUps>,
    pub(super) slot: Slot,
    pub(super) input: String,
}

pub(super) struct Driver<'a> {
    pub(super) context: &'a Context<'a>,
    pub(super) store: Store<'a>,
    pub(super) rule: Option<Rule>,
    /// Whether this delivery has made the rule, or came from it.
    pub(super) is_armed: bool,
    /// Why the request has no table or no rule, though it should.
    pub(super) refusal: Option<Error>,
    /// Known without reading, if this delivery is the request itself.
    pub(super) properties: Option<Properties>,
    pub(super) change: Option<Change>,
    /// How many rows of properties this delivery has written.
    pub(super) parts: usize,
}

impl<'a> Driver<'a> {
    pub(super) fn new(context: &'a Context<'a>, store: Store<'a>) -> Self {
        Self {
            context,
            store,
            rule: None,
            is_armed: false,
            refusal: None,
            properties: None,
            change: None,
            parts: 0,
        }
    }

    pub(super) async fn wake(context: &'a Context<'a>, tick: &WakeUp) -> Result<()> {
        let wake_ups = context.host.wake_ups(Some(tick.via))?;
        let mut driver = Self::new(context, Store::new(context, Backend::Memory, ""));
        let Content::Pointer(pointer) = &tick.content else {
            driver.keep_in(RuleState::new(wake_ups, tick));
            return driver.drive().await;
        };
        let rule =
            Rule { wake_ups: wake_ups.clone(), slot: tick.slot.clone(), input: tick.input.clone() };
        (driver.rule, driver.is_armed) = (Some(rule), true);
        let read = async {
            let no_table =
                || Error::internal("STACKHAND_TABLE no longer names this request's table.");
            let table = context.host.table()?.ok_or_else(no_table)?;
            let backend = Backend::Table { table, id: pointer.item.clone(), version: None };
            driver.store = Store::new(context, backend, &pointer.request);
            let patience = last_moment(context.invocation, pointer.expires);
            driver.store.read(patience.unwrap_or_else(|| context.deadline_in(TICK_PATIENCE))).await
        };
        match read.await {
            Ok(()) => driver.drive().await,
            Err(error) => {
                tracing::error!(%error, "the request cannot be loaded");
                if to_epoch(context.invocation.now()) >= pointer.expires {
                    return driver.remove_rule().await;
                }
                // Lambda may be repeating a tick that died with the rule half removed.
                retry_until(context.brief_deadline(), || wake_ups.sweep(&tick.slot)).await.map(drop)
            }
        }
    }

    /// Makes the request's own slot its store.
    pub(super) fn keep_in(&mut self, state: RuleState) {
        let (wake_ups, slot) = (state.wake_ups.clone(), state.slot.clone());
        (self.rule, self.is_armed) = (Some(Rule { wake_ups, slot, input: String::new() }), true);
        self.store = Store::new(self.context, Backend::Rule(state), "own");
    }

    pub(super) async fn arm(&self, until: Instant) -> Result<()> {
        let Some(Rule { wake_ups, slot, input }) = &self.rule else { return Ok(()) };
        retry_until(until.max(self.context.brief_deadline()), || wake_ups.arm(slot, input)).await
    }

    /// Whether the request's rule is in place, if that can be read.
    pub(super) async fn has_rule(&self) -> Option<bool> {
        let Rule { wake_ups, slot, .. } = self.rule.as_ref()?;
        let listing = list(&**wake_ups, slot, self.context.deadline_in(secs(1))).await.ok()?;
        Some(listing.iter().any(|it| it.slot == *slot && !it.is_note()))
    }

    pub(super) fn remember_refusal(&self) {
        if let Some(change) = &self.change {
            self.context.host.refusals().add(change, to_epoch(self.context.invocation.now()));
        }
    }

    /// Whether a tick can take `operation` up from the store.
    fn has_ticks(&self, operation: &Operation) -> bool {
        (self.is_armed || operation.is_armed) && !matches!(self.store.backend, Backend::Memory)
    }

    pub(super) fn timing(&self, operation: &Operation) -> Timing {
        Timing::new(self.context.invocation, operation, self.has_ticks(operation))
    }

    /// Waits for the lease as long as nobody else is sure to.
    pub(super) async fn drive(&mut self) -> Result<()> {
        let Some(mut known) = self.store.operation().cloned() else {
            if self.store.is_stale {
                self.store.read(self.context.deadline_in(TICK_PATIENCE)).await?;
            }
            return self.clean_up().await;
        };
        known.reply.name_in(&tracing::Span::current());
        self.context.check_url(&known.reply)?;
        let (timing, has_ticks) = (self.timing(&known), self.has_ticks(&known));
        let last = last_moment(self.context.invocation, known.expires);
        let awaits_tick = has_ticks && last.is_none();
        let limit = last.unwrap_or(timing.stop);
        let mut has_stopped_others = false;
        let error = loop {
            let overrules = Instant::now() >= limit && !(awaits_tick && timing.resumes);
            let until = if awaits_tick { self.context.deadline_in(TICK_PATIENCE) } else { limit };
            let until = until.max(self.context.brief_deadline());
            let claim = async {
                if !std::mem::replace(&mut has_stopped_others, true) && known.phase == Phase::Queue
                {
                    self.stop_foreign_requests(until).await?;
                }
                self.store.apply(Input::Claim { is_armed: self.is_armed, overrules }, until).await
            };
            match claim.await {
                Ok(Effect::CleanUp) => return self.clean_up().await,
                Ok(Effect::Work(operation)) => return self.work(*operation, overrules).await,
                Ok(Effect::Wait) if Instant::now() < limit || !(awaits_tick && timing.resumes) => {}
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

    /// Puts a note in the place of each superseded request that is kept in a rule.
    async fn stop_foreign_requests(&mut self, until: Instant) -> Result<()> {
        if self.store.is_stale {
            self.store.read(until).await?;
        }
        let now = to_epoch(self.context.invocation.now());
        let own = self.store.entry().map_or(0, |entry| entry.date);
        let is_recent = |date: u64| date <= own && date / 1000 + URL_LIFETIME.as_secs() > now;
        let stopped = machine::superseded(&self.store.item).filter(|entry| is_recent(entry.date));
        for foreign in stopped.filter_map(|entry| entry.foreign.as_ref()) {
            let Some(slot) = &foreign.slot else { continue };
            let wake_ups = self.context.host.wake_ups(Some(foreign.via))?;
            // A schedule is found only by reading.
            let listing = list(&*wake_ups, slot, until).await?;
            let is_running = |it: &WakeUp| {
                it.slot == *slot && !it.is_note() && it.url_digest().as_ref() == Some(&foreign.url)
            };
            if let Some(stored) = listing.iter().find(|it| is_running(it)) {
                let note = Note {
                    until: now + NOTE_LIFETIME.as_secs(),
                    url: foreign.url.clone(),
                    is_stopped: true,
                    lost: LostCreate::in_slot(stored, self.context.definition),
                };
                let input = WakeUp::encode_note(foreign.via, slot, &note);
                retry_briskly_until(until, || wake_ups.store(slot, &input)).await?;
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
            match Run::finish(self, &mut operation).await {
                // The answer is stored before it is uploaded.
                Ok(model) if is_in_rule && secret::is_in(&model) => {
                    Err(secret_in_rule().at("The answer cannot be kept in its rule"))
                }
                Ok(model) => Ok(model),
                Err(Interruption::Failed(error)) => Err(error),
                Err(Interruption::Unstored(error)) => return Err(error),
                Err(Interruption::HandedOver) => return Ok(()),
                Err(Interruption::Over) => return self.let_go(&operation).await,
            }
        };
        let has_table = matches!(self.store.backend, Backend::Table { .. });
        if verdict.is_err() && !has_table && (self.refusal.is_some() || !operation.has_acted) {
            self.remember_refusal();
        }
        operation.answer = Some(self.context.answer(&operation.reply, verdict));
        let may_pass = self.store.failing_since.is_none();
        let until =
            self.context.brief_deadline().max(if may_pass { timing.stop } else { Instant::now() });
        let is_stored = match self
            .store
            .apply(Input::Save { operation: &operation, keeps_lease: true }, until)
            .await
        {
            Ok(Effect::Work(_)) => true,
            Ok(Effect::Leave) => return Ok(()),
            Ok(_) => return self.let_go(&operation).await,
            Err(error) if self.can_leave(&error, &timing) => return Err(error),
            Err(_) => false,
        };
        self.upload(operation, is_stored).await
    }

    /// Whether a tick can be trusted to go on, after the store has failed with `error`.
    pub(super) fn can_leave(&self, error: &Error, timing: &Timing) -> bool {
        let is_brief =
            self.store.failing_since.is_none_or(|since| since.elapsed() < LONGEST_OUTAGE);
        error.is_retryable() && timing.resumes && is_brief
    }

    /// Ends a superseded request, and tells the later one what it has made.
    async fn let_go(&mut self, operation: &Operation) -> Result<()> {
        tracing::warn!("a later request about this resource has come, so this one stops");
        let until = self.context.deadline_in(Duration::MAX);
        self.store.apply(Input::Save { operation, keeps_lease: false }, until).await?;
        self.clean_up().await
    }

    /// Uploads the answer until it is taken or too late. If it `is_stored`, a tick can take over.
    async fn upload(&mut self, operation: Operation, is_stored: bool) -> Result<()> {
        let body = operation.answer.as_ref().map_or("", |answer| &answer.body);
        let ends = self.context.deadline_in(Duration::MAX);
        loop {
            let until = ends.min(Instant::now() + UPLOAD_ROUND);
            let Err(error) = self.context.upload(&operation.reply, body, until).await else {
                break;
            };
            if to_epoch(self.context.invocation.now()) >= operation.expires {
                break;
            }
            let (save, brief) = (
                Input::Save { operation: &operation, keeps_lease: until < ends },
                self.context.brief_deadline(),
            );
            match if is_stored { self.store.apply(save, brief).await.ok() } else { None } {
                Some(Effect::CleanUp | Effect::Stop) => return self.let_go(&operation).await,
                _ if until >= ends => {
                    return if self.has_ticks(&operation) { Ok(()) } else { Err(error) };
                }
                Some(Effect::Leave) => return Ok(()),
                _ => {}
            }
        }
        // The rule goes even if the store is slow, or a tick would upload the answer again.
        let is_closed = self.store.apply(Input::Close, self.context.brief_deadline()).await.is_ok();
        let cleaned = self.clean_up().await;
        if !is_closed
            && let Err(error) =
                self.store.apply(Input::Close, self.context.deadline_in(Duration::MAX)).await
        {
            tracing::error!(%error, "the answer could not be recorded");
        }
        cleaned
    }

    /// Removes what a request that is over has left. After an error, Lambda tries again.
    async fn clean_up(&mut self) -> Result<()> {
        let parts = self.store.entry().map_or(self.parts, |entry| entry.parts);
        let wiped = self
            .store
            .write_parts(vec![String::new(); parts], self.context.deadline_in(TICK_PATIENCE));
        let (wiped, removed) = tokio::join!(wiped, self.remove_rule());
        let is_denied = self.refusal.as_ref().is_some_and(|it| !it.is_retryable());
        match wiped.and(removed) {
            // Nothing was made, and the answer has given the cause.
            Err(error) if is_denied && !error.is_retryable() => Ok(()),
            cleaned => cleaned,
        }
    }

    pub(super) async fn remove_rule(&self) -> Result<()> {
        let Some(Rule { wake_ups, slot, input }) = &self.rule else { return Ok(()) };
        let input = match &self.store.backend {
            Backend::Rule(_) if self.store.has_lasting_note() => return Ok(()),
            // The slot is empty or another request's, or the read was stale.
            Backend::Rule(RuleState { current: None, .. }) => {
                return retry_until(self.context.invocation.ends, || wake_ups.sweep(slot))
                    .await
                    .map(drop);
            }
            Backend::Rule(RuleState { current: Some(stored), .. }) => {
                let note = Note {
                    until: 0,
                    url: stored.url_digest().unwrap_or_default(),
                    is_stopped: false,
                    lost: None,
                };
                &WakeUp::encode_note(stored.via, slot, &note)
            }
            _ => input,
        };
        let is_another = |input: &String| WakeUp::parse(input).is_ok_and(|it| it.slot != *slot);
        let remove = || async {
            wake_ups.remove(slot).await?;
            if wake_ups.sweep(slot).await? || wake_ups.list(slot).await?.iter().any(is_another) {
                return Ok(());
            }
            Err(Error::new(Code::ServiceInternalError, "The rule still has a target."))
        };
        let removed = retry_briskly_until(self.context.deadline_in(TICK_PATIENCE), remove).await;
        if removed.is_err() && self.refusal.is_none() {
            // With its input back, the rule's own ticks go on trying.
            let _ = retry_briskly_until(
                self.context.invocation.ends.min(Instant::now() + UPLOAD_ROUND),
                || wake_ups.store(slot, input),
            )
            .await;
        }
        removed.map_err(|error| error.context("The wake-up could not be removed"))
    }
}

impl Context<'_> {
    pub(super) fn check_url(&self, reply: &Reply) -> Result<()> {
        match url::Url::parse(&reply.url).as_ref().map(url::Url::scheme) {
            Ok("https") => Ok(()),
            Ok("http") if self.host.allows_http() => Ok(()),
            _ => Err(Error::new(
                Code::InvalidRequest,
                "The ResponseURL is not an HTTPS URL, so the request was not run. Plain HTTP is \
                 accepted only when AWS_ENDPOINT_URL is set.",
            )),
        }
    }

    /// At most `longest` from now, and with some of the invocation left for what follows.
    pub(super) fn deadline_in(&self, longest: Duration) -> Instant {
        Instant::now() + ((self.invocation.ends - Instant::now()) * 3 / 4).min(longest)
    }

    pub(super) fn brief_deadline(&self) -> Instant {
        Instant::now() + ((self.invocation.ends - Instant::now()) / 3).min(BRIEF_PATIENCE)
    }

    fn answer(&self, reply: &Reply, verdict: Result<Value>) -> Answer {
        let success = verdict.and_then(|attributes| {
            let no_echo = self.definition.no_echo || secret::is_in(&attributes);
            reply.success(attributes.as_object().unwrap_or(&Map::new()), no_echo)
        });
        log_outcome(&success);
        Answer {
            succeeded: success.is_ok(),
            body: success.unwrap_or_else(|error| reply.failure(&error)),
        }
    }

    /// Answers a request that is stored nowhere. An error asks Lambda to try again.
    pub(super) async fn respond(
        &self,
        reply: &Reply,
        expires: u64,
        verdict: Result<Value>,
    ) -> Result<()> {
        let time_left = || between(self.invocation.now(), from_epoch(expires));
        let until = self.deadline_in(time_left().max(BRIEF_PATIENCE));
        let uploaded = self.upload(reply, &self.answer(reply, verdict).body, until).await;
        if time_left() <= secs(1) { Ok(()) } else { uploaded }
    }

    /// Fails only if another try could succeed.
    async fn upload(&self, reply: &Reply, body: &str, until: Instant) -> Result<()> {
        let Err(error) = retry_briskly_until(until, || self.host.upload(&reply.url, body)).await
        else {
            return Ok(());
        };
        tracing::error!(%error, "CloudFormation was not answered");
        if error.is_retryable() { Err(error) } else { Ok(()) }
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
