//! A request's way in: it is written to the table, and then it gets its rule.
//!
//! If either is refused, a Create fails, a Delete runs within this invocation, and an Update fails
//! when it is about to change something.

use std::sync::Arc;

use serde_json::Value;
use tokio::time::Instant;

use super::context::Context;
use super::driver::Driver;
use super::host::WakeUps;
use super::limits::{LAST_RETRY, LATE_AFTER, LONGEST_OUTAGE, RULE_JOURNAL_ROOM, RULE_UPDATE_ROOM};
use super::machine::{self, Effect, Input};
use super::refusals::Update;
use super::rule::{Rule, secret_in_rule};
use super::stack_events;
use super::store::Backend;
use super::timing::{Timing, last_moment};
use super::wire::{
    Action, CustomEvent, Entry, Item, Kind, Operation, Pointer, Properties, Slot, Via, WakeUp,
    listing,
};
use crate::retry::retry_until;
use crate::text::{ascii_json, grouped};
use crate::time::to_epoch;
use crate::{Code, Error, Result, secret};

const NO_RULE: &str = "The request cannot schedule its wake-ups";

pub(super) async fn receive(context: &Context<'_>, event: &CustomEvent) -> Result<()> {
    let (reply, now) = (&event.reply, context.invocation.now());
    context.check_url(reply)?;
    let (mut entry, properties) = match event.entry(context.definition, now) {
        Ok(Some(arrived)) => arrived,
        Ok(None) => return context.respond(reply, event.expires(now), Ok(Value::Null)).await,
        Err(error) => return context.respond(reply, event.expires(now), Err(error)).await,
    };
    let item_id = event.item_id(context.definition);
    let update = Update::of(&item_id, &entry);
    let Some(operation) = &mut entry.operation else { return Ok(()) };
    if update.as_ref().is_some_and(|it| context.host.refusals().take_reversed(it, to_epoch(now))) {
        operation.plan.restore();
        operation.plan.alias = entry.wanted.as_ref().and_then(|digests| digests.alias.clone());
    }
    // Half the time at most, which leaves the other half to answer or to do without.
    let left = Timing::new(context.invocation, operation, true).stop - Instant::now();
    let until = context.extend(Instant::now() + (left / 2).min(LONGEST_OUTAGE));
    let (operation, mut driver) = (operation.clone(), Driver::new(context, &entry.key));
    (driver.properties, driver.update) = (Some(properties.clone()), update);
    let mut admission = Admission { context, item_id, driver, entry, operation, properties, until };
    match admission.admit().await? {
        Outcome::Admitted => return admission.driver.drive().await,
        Outcome::Over => {}
        Outcome::Rejected(error) => {
            let Operation { reply, expires, .. } = &admission.operation;
            context.respond(reply, *expires, Err(error)).await?;
        }
    }
    admission.driver.delete_rule().await
}

enum Outcome {
    /// The driver's store has the request, or knows that it is over.
    Admitted,
    /// CloudFormation no longer waits for it.
    Over,
    /// It fails without being stored.
    Rejected(Error),
}

struct Admission<'a> {
    context: &'a Context<'a>,
    item_id: String,
    driver: Driver<'a>,
    entry: Entry,
    /// The entry's, as it came.
    operation: Operation,
    properties: Properties,
    until: Instant,
}

impl Admission<'_> {
    async fn admit(&mut self) -> Result<Outcome> {
        if !self.context.definition.wake_ups {
            return self.admit_to_memory().await;
        }
        let store = &mut self.driver.store;
        let has_table = match self.context.host.table() {
            Ok(Some(table)) => store.open(table, &self.item_id, self.until).await.map(|()| true),
            other => other.map(|_| false),
        };
        // A resource's first request may follow, or be, one that is kept in a rule.
        let is_first = store.item.resources.is_empty() && store.entry().is_none();
        let (mut wake_ups, mut inputs) = (self.context.host.wake_ups(None), Vec::new());
        if let Ok(back_end) = wake_ups.clone() {
            let listed = if is_first { self.list_rules(&back_end).await } else { Ok(Vec::new()) };
            // Where rules are denied there is none to remove.
            if has_table != Ok(false) && listed.as_ref().err().is_none_or(Error::is_retryable) {
                self.driver.rule = Some(self.pointer(back_end.clone()));
            }
            match listed {
                Ok(listed) => inputs = listed,
                Err(error) => wake_ups = Err(error),
            }
            if let Some(own) = listing::find(&inputs, &self.operation.reply.url_digest()) {
                self.driver.use_rule_store(back_end, own);
                return Ok(Outcome::Admitted);
            }
        }
        let is_closed = self.driver.store.entry().is_some_and(|it| it.operation.is_none());
        let is_unrecorded = has_table == Ok(false) && self.operation.plan.action == Action::Delete;
        if has_table.is_ok() && !is_closed && self.has_ended(is_unrecorded).await == Some(true) {
            if self.driver.store.operation().is_none() {
                return Ok(Outcome::Over);
            }
            self.driver.store.apply(Input::Abandon, self.until).await?;
            return Ok(Outcome::Admitted);
        }

        let was_read = has_table.is_ok();
        let recorded = match has_table {
            Ok(true) => self.record(&listing::item(&inputs, None, self.context.definition)).await,
            Ok(false) => return self.admit_to_rule(wake_ups).await,
            Err(error) => Err(error),
        };
        if let Err(error) = recorded {
            // Only a write shows that a read is still current. An earlier request may have acted since.
            let store = &mut self.driver.store;
            store.is_stale = was_read;
            if store.refresh(self.context.brief_deadline()).await.is_err() {
                store.item.resources.iter_mut().for_each(|resource| resource.is_assumed = true);
            }
            return self.admit_unrecorded(error).await;
        }
        if self.driver.store.operation().is_some_and(|operation| !operation.is_armed) {
            match wake_ups {
                Ok(_) => self.create_rule().await,
                Err(error) => self.refuse(error.context(NO_RULE)),
            }
        }
        Ok(Outcome::Admitted)
    }

    /// Reads both places where a request of this resource may be kept.
    async fn list_rules(&self, wake_ups: &Arc<dyn WakeUps>) -> Result<Vec<WakeUp>> {
        let (reply, until) = (&self.operation.reply, self.context.extend(self.until));
        let [own, shared] = [None, Some(String::new())].map(|ticket| Rule {
            wake_ups: wake_ups.clone(),
            slot: Slot::of_request(reply, ticket),
        });
        let list_own = async {
            let may_exist = retry_until(until, || wake_ups.check_access(&own.slot)).await?;
            if may_exist { own.list(until).await } else { Ok(Vec::new()) }
        };
        let (own, shared) = tokio::try_join!(list_own, shared.list(until))?;
        Ok([own, shared].concat())
    }

    /// Whether the stack's events show an end that the table does not. They are asked if the request is
    /// late, or if it `is_unrecorded`: the table fails, or it would delete with no memory at all.
    /// `None` if they cannot be read.
    async fn has_ended(&self, is_unrecorded: bool) -> Option<bool> {
        let (reply, now) = (&self.operation.reply, self.context.now());
        let is_delete = self.operation.plan.action == Action::Delete;
        let is_late =
            |date: &u64| date + LATE_AFTER.as_secs() < now && now < self.operation.expires;
        let Some(date) = reply.date().filter(|date| is_late(date) || is_unrecorded) else {
            return Some(false);
        };
        let (source, until) = (self.context.host.stack_events(), self.context.brief_deadline());
        let (events, is_whole) = stack_events::read(&*source, reply, date, until).await;
        let has_ended = events.iter().any(|event| match event.status.as_str() {
            "DELETE_COMPLETE" => is_delete && event.physical_id == reply.id && event.at >= date,
            _ if event.at <= date => false,
            // A Delete that the table has never seen still has its work to do.
            "DELETE_FAILED" if !is_unrecorded && self.driver.store.entry().is_none() => false,
            // A skip means that the user has retained the resource since.
            "DELETE_FAILED" | "DELETE_SKIPPED" => is_delete && event.physical_id == reply.id,
            "CREATE_COMPLETE" | "CREATE_FAILED" | "UPDATE_COMPLETE" | "UPDATE_FAILED" => !is_delete,
            _ => false,
        });
        if has_ended {
            tracing::warn!("CloudFormation has stopped waiting for this request, so it is not run");
        }
        (has_ended || is_whole).then_some(has_ended)
    }

    /// Writes the request to the table.
    async fn record(&mut self, earlier: &Item) -> Result<()> {
        let (store, until) = (&mut self.driver.store, self.context.extend(self.until));
        if store.entry().is_none() {
            store.attach(&mut self.entry, &self.properties, until).await?;
            self.driver.parts = self.entry.parts;
        }
        store.apply(Input::Arrive { entry: &self.entry, earlier }, until).await.map(drop)
    }

    /// The rule that points at this request in the table.
    fn pointer(&self, wake_ups: Arc<dyn WakeUps>) -> (Rule, String) {
        let pointer = Pointer {
            item: self.item_id.clone(),
            request: self.entry.key.clone(),
            expires: self.operation.expires,
            resource_type: self.operation.reply.resource_type.clone(),
        };
        let input = WakeUp::encode_pointer(wake_ups.via(), &pointer);
        (Rule { wake_ups, slot: Slot::of_entry(&pointer.item, &pointer.request) }, input)
    }

    async fn create_rule(&mut self) {
        let Some((rule, input)) = &self.driver.rule else { return };
        match rule.create(input, self.context.extend(self.until)).await {
            Ok(()) => self.driver.is_armed = true,
            Err(error) => self.refuse(error.context(NO_RULE)),
        }
    }

    fn refuse(&mut self, error: Error) {
        tracing::error!(code = %error.code(), aws_code = error.aws_code(), "the table or the rule is refused");
        self.driver.refusal = Some(error.append("It was not carried out."));
    }

    /// Goes on without the table, by what was read of it.
    async fn admit_unrecorded(&mut self, error: Error) -> Result<Outcome> {
        let has_ended = self.has_ended(true).await;
        if has_ended == Some(true) {
            return Ok(Outcome::Over);
        }
        let may_come_again = self.context.now() < self.entry.date / 1000 + LAST_RETRY.as_secs()
            && last_moment(self.context.invocation, self.operation.expires).is_none();
        if error.is_retryable() && may_come_again && self.driver.has_rule().await == Some(true) {
            let why = "An earlier delivery has the request, and the table cannot be read";
            return Err(error.context(why));
        }
        // It may be a duplicate, and its name may have been used again.
        if has_ended.is_none() && self.entry.kind == Kind::Delete {
            let why = "The delete was not run, as neither the stack's events nor the table can show \
                       that it is still wanted";
            return Ok(Outcome::Rejected(error.context(why)));
        }
        if self.supersedes_active_request().await {
            let why = "An earlier request is still under way, and the table cannot stop it";
            return Ok(Outcome::Rejected(error.context(why)));
        }
        self.refuse(error.context("The request cannot be recorded"));
        self.admit_to_memory().await
    }

    /// Whether this request takes the place of one that still has its rule.
    async fn supersedes_active_request(&self) -> bool {
        let Some((own, _)) = &self.driver.rule else { return false };
        let (item, actor) = (&self.driver.store.item, &self.driver.store.actor);
        let arrive = Input::Arrive { entry: &self.entry, earlier: &Item::default() };
        let (after, Effect::Wait) = machine::next(item.clone(), actor, &arrive, self.context.now())
        else {
            return false;
        };
        for earlier in machine::superseded(&after).filter(|it| item.operation(&it.key).is_some()) {
            let rule = Rule { slot: Slot::of_entry(&self.item_id, &earlier.key), ..own.clone() };
            if rule.is_active(self.context.brief_deadline()).await == Some(true) {
                return true;
            }
        }
        false
    }

    async fn admit_to_memory(&mut self) -> Result<Outcome> {
        self.driver.store.backend = Backend::Memory;
        let arrive = Input::Arrive { entry: &self.entry, earlier: &Item::default() };
        self.driver.store.apply(arrive, self.until).await.map(|_| Outcome::Admitted)
    }

    /// Keeps the request in its own rule, if that has room.
    ///
    /// Only properties that are too large on their own are refused, and never on the way back from
    /// larger ones, which may be a rollback. Whatever else does not fit has one invocation to finish.
    async fn admit_to_rule(&mut self, wake_ups: Result<Arc<dyn WakeUps>>) -> Result<Outcome> {
        let wake_ups = match wake_ups {
            Ok(wake_ups) => wake_ups,
            Err(error) => {
                self.refuse(error.context(NO_RULE));
                return self.admit_to_memory().await;
            }
        };
        // Reading the properties finds their secrets. Those that cannot be read may hold some.
        let (old, new) = (self.properties.old(), self.properties.new.clone());
        let sets = || old.iter().chain(&new);
        let unread = sets().filter(|it| !self.context.definition.can_read(it)).count();
        if sets().any(secret::is_in) {
            self.refuse(secret_in_rule().at("The request cannot be kept in its rule"));
        }
        if unread > 0 || self.driver.refusal.is_some() {
            return self.admit_to_memory().await;
        }
        let (via, limit, action) = (wake_ups.via(), wake_ups.limit(), self.operation.plan.action);
        let slot = Slot::of_request(&self.operation.reply, None);
        let reserve =
            RULE_JOURNAL_ROOM + if action == Action::Create { RULE_UPDATE_ROOM } else { 0 };
        let with = |properties: &Properties| {
            let (is_armed, payload) = (true, properties.payload());
            Operation { is_armed, payload, ..self.operation.clone() }
        };
        let size = |operation: &Operation| WakeUp::fixed_size(via, &slot, operation);

        let whole = with(&self.properties);
        if size(&whole) + reserve <= limit {
            let input = WakeUp::encode_operation(via, &slot, &whole);
            let stored = WakeUp::parse(&input)?;
            self.driver.rule = Some((Rule { wake_ups: wake_ups.clone(), slot }, input));
            self.create_rule().await;
            if self.driver.is_armed {
                self.driver.use_rule_store(wake_ups, &stored);
                self.driver.store.is_stale = false;
                return Ok(Outcome::Admitted);
            }
        } else if action != Action::Delete {
            // The text breaks a tie, so that of an update and its rollback at most one is refused.
            let [before, after] = [&old, &new]
                .map(|set| (size(&with(&Properties::of(set.clone(), None))), ascii_json(set)));
            if (old.is_none() || after > before) && after.0 + reserve > limit {
                self.driver.remember_refusal();
                let sizes = [limit, after.1.len(), after.0, reserve];
                return Ok(Outcome::Rejected(too_large(via, sizes)));
            }
        }
        self.admit_to_memory().await
    }
}

fn too_large(via: Via, sizes: [usize; 4]) -> Error {
    let [limit, plain, compressed, reserve] = sizes.map(grouped);
    let holder = if via == Via::Rule { "an EventBridge rule's" } else { "a schedule's" };
    let message = format!(
        "The properties are too large for {holder} input of {limit} characters: they take {plain}, the \
         compressed request takes {compressed}, and its progress and rollback need {reserve} more. \
         Nothing was changed. Shorten the properties, or name a table in STACKHAND_TABLE."
    );
    Error::new(Code::ServiceLimitExceeded, message)
}
