//! A request's way in: it is written to the table, and then it gets its rule.
//!
//! If either is refused, a Create fails, a Delete runs within this invocation, and an Update fails
//! when it is about to change something.

use std::sync::Arc;

use serde_json::Value;
use tokio::time::Instant;

use super::Context;
use super::driver::{Driver, Rule};
use super::host::WakeUps;
use super::limits::{
    LAST_RETRY, LATE_AFTER, LONGEST_OUTAGE, RULE_JOURNAL_ROOM, RULE_UPDATE_ROOM, Timing,
    last_moment,
};
use super::machine::{self, Effect, Input};
use super::refusals::Change;
use super::search::read_events;
use super::store::{Backend, RuleState, Store, list, secret_in_rule};
use super::wire::{
    Action, CustomEvent, Entry, Item, Kind, Operation, Phase, Pointer, Properties, Slot, Via,
    WakeUp, earlier,
};
use crate::retry::retry_until;
use crate::text::{ascii_json, grouped};
use crate::time::to_epoch;
use crate::{Code, Error, Result, secret};

pub(super) async fn receive(context: &Context<'_>, event: &CustomEvent) -> Result<()> {
    let now = context.invocation.now();
    context.check_url(&event.reply)?;
    let (mut entry, properties) = match event.entry(context.definition, now) {
        Ok(Some(arrived)) => arrived,
        Ok(None) => {
            return context.respond(&event.reply, event.expires(now), Ok(Value::Null)).await;
        }
        Err(error) => return context.respond(&event.reply, event.expires(now), Err(error)).await,
    };
    let item_id = event.item_id(context.definition);
    let change = Change::of(&item_id, &entry);
    let Some(operation) = &mut entry.operation else { return Ok(()) };
    if change.as_ref().is_some_and(|it| context.host.refusals().take_reversed(it, to_epoch(now))) {
        operation.plan.restore();
        operation.plan.alias = entry.wanted.as_ref().and_then(|shape| shape.alias.clone());
    }
    // Half the time at most, which leaves the other half to answer or to do without.
    let left = Timing::new(context.invocation, operation, true).stop - Instant::now();
    let until = (Instant::now() + (left / 2).min(LONGEST_OUTAGE)).max(context.brief_deadline());
    let (operation, store) = (operation.clone(), Store::new(context, Backend::Memory, &entry.key));
    let driver =
        Driver { properties: Some(properties.clone()), change, ..Driver::new(context, store) };
    let mut admission =
        Admission { context, event, item_id, driver, entry, operation, properties, until };
    if admission.admit().await? { admission.driver.drive().await } else { Ok(()) }
}

struct Admission<'a> {
    context: &'a Context<'a>,
    event: &'a CustomEvent,
    item_id: String,
    driver: Driver<'a>,
    entry: Entry,
    /// The entry's, as it came.
    operation: Operation,
    properties: Properties,
    until: Instant,
}

impl Admission<'_> {
    /// Whether there is anything to drive.
    async fn admit(&mut self) -> Result<bool> {
        if !self.context.definition.wake_ups {
            return self.arrive_in_memory().await;
        }
        let (wake_ups, key) = (self.context.host.wake_ups(None), self.entry.key.clone());
        let has_table = match self.context.host.table() {
            Ok(Some(table)) => {
                let backend = Backend::Table { table, id: self.item_id.clone(), version: None };
                self.driver.store = Store::new(self.context, backend, &key);
                self.driver.store.read(self.until).await.map(|()| true)
            }
            other => other.map(|_| false),
        };
        // A resource's first request may follow, or be, one that is kept in a rule.
        let is_first =
            self.driver.store.item.resources.is_empty() && self.driver.store.entry().is_none();
        let listing = match &wake_ups {
            Ok(wake_ups) if is_first => self.look(&**wake_ups).await,
            other => other.clone().map(|_| Vec::new()),
        };
        let earlier = listing.as_deref().unwrap_or_default();
        if let Some((own, wake_ups)) =
            earlier::own(earlier, &self.event.reply.url_digest()).zip(wake_ups.clone().ok())
        {
            self.driver.keep_in(RuleState::new(wake_ups, own));
            return Ok(true);
        }
        // Where rules are denied there is none to remove.
        let is_denied = listing.as_ref().is_err_and(|error| !error.is_retryable());
        let usable = wake_ups.clone().ok().filter(|_| !is_denied && has_table != Ok(false));
        self.driver.rule = usable.map(|wake_ups| self.pointer(wake_ups));
        let is_closed = self.driver.store.entry().is_some_and(|it| it.operation.is_none());
        let is_blind = has_table == Ok(false) && self.operation.plan.action == Action::Delete;
        if has_table.is_ok() && !is_closed && self.has_ended(is_blind).await == Some(true) {
            if self.driver.store.operation().is_some() {
                return self.driver.store.apply(Input::Abandon, self.until).await.map(|_| true);
            }
            return self.driver.remove_rule().await.map(|()| false);
        }

        let earlier = earlier::item(earlier, None, self.context.definition);
        let recorded = match has_table {
            Ok(true) => self.record(&earlier).await,
            Ok(false) => return self.arrive_in_rule(listing.and(wake_ups)).await,
            Err(error) => Err(error),
        };
        let wake_ups = listing.and(wake_ups);
        match recorded {
            Err(error) => return self.arrive_unrecorded(error).await,
            Ok(false) => {}
            Ok(true) => match async {
                wake_ups?;
                self.driver.arm(self.until).await
            }
            .await
            {
                Ok(()) => self.driver.is_armed = true,
                Err(error) => {
                    self.refuse(error.context("The request cannot schedule its wake-ups"))
                }
            },
        }
        Ok(true)
    }

    /// Reads both places where a request of this resource may be kept.
    async fn look(&self, wake_ups: &dyn WakeUps) -> Result<Vec<WakeUp>> {
        let until = self.until.max(self.context.brief_deadline());
        let [own, shared] =
            [None, Some(String::new())].map(|it| Slot::of_request(&self.event.reply, it));
        let read_own = async {
            match retry_until(until, || wake_ups.probe(&own)).await? {
                true => list(wake_ups, &own, until).await,
                false => Ok(Vec::new()),
            }
        };
        let (own, shared) = tokio::try_join!(read_own, list(wake_ups, &shared, until))?;
        Ok([own, shared].concat())
    }

    /// Whether the stack's events show an end that the table does not. They are asked if the request is
    /// late, or if it `is_blind`: the table fails, or it would delete with no memory at all.
    /// `None` if they cannot be read.
    async fn has_ended(&self, is_blind: bool) -> Option<bool> {
        let (reply, now) = (&self.event.reply, to_epoch(self.context.invocation.now()));
        let is_delete = self.operation.plan.action == Action::Delete;
        let is_late =
            |date: &u64| date + LATE_AFTER.as_secs() < now && now < self.operation.expires;
        let Some(date) = reply.date().filter(|date| is_late(date) || is_blind) else {
            return Some(false);
        };
        let events = self.context.host.stack_events();
        let (events, is_whole) =
            read_events(&*events, reply, date, self.context.brief_deadline()).await;
        let has_ended = events.iter().any(|event| match event.status.as_str() {
            "DELETE_COMPLETE" => is_delete && event.physical_id == reply.id && event.at >= date,
            _ if event.at <= date => false,
            // A Delete that the table has never seen still has its work to do.
            "DELETE_FAILED" if !is_blind && self.driver.store.entry().is_none() => false,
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

    /// Writes the request to the table. Returns whether it still needs a rule.
    async fn record(&mut self, earlier: &Item) -> Result<bool> {
        let (store, until) =
            (&mut self.driver.store, self.until.max(self.context.brief_deadline()));
        if store.entry().is_none() {
            store.attach(&mut self.entry, &self.properties, until).await?;
            self.driver.parts = self.entry.parts;
        }
        store.apply(Input::Arrive { entry: &self.entry, earlier }, until).await?;
        Ok(store.operation().is_some_and(|operation| !operation.is_armed))
    }

    fn pointer(&self, wake_ups: Arc<dyn WakeUps>) -> Rule {
        let pointer = Pointer {
            item: self.item_id.clone(),
            request: self.entry.key.clone(),
            expires: self.operation.expires,
            resource_type: self.event.reply.resource_type.clone(),
        };
        let input = WakeUp::encode_pointer(wake_ups.via(), &pointer);
        Rule { wake_ups, slot: Slot::of_entry(&pointer.item, &pointer.request), input }
    }

    fn refuse(&mut self, error: Error) {
        tracing::error!(code = %error.code(), aws_code = error.aws_code(), "the table or the rule is refused");
        self.driver.refusal = Some(error.append("It was not carried out."));
    }

    /// Goes on without the table, by what was read of it.
    async fn arrive_unrecorded(&mut self, error: Error) -> Result<bool> {
        let has_ended = self.has_ended(true).await;
        if has_ended == Some(true) {
            return self.driver.remove_rule().await.map(|()| false);
        }
        let (item, actor) = (&self.driver.store.item, &self.driver.store.actor);
        let now = to_epoch(self.context.invocation.now());
        let may_come_again = now < self.entry.date / 1000 + LAST_RETRY.as_secs()
            && last_moment(self.context.invocation, self.operation.expires).is_none();
        if error.is_retryable() && may_come_again && self.driver.has_rule().await == Some(true) {
            return Err(
                error.context("An earlier delivery has the request, and the table cannot be read")
            );
        }
        // It may be a duplicate, and its name may have been used again.
        let came_late =
            self.entry.date / 1000 + LATE_AFTER.as_secs() < self.operation.journal.started_at;
        if has_ended.is_none() && came_late && self.entry.kind == Kind::Delete {
            let error = error.context(
                "The Delete came late, and neither the stack's events nor the table can be read",
            );
            let (reply, expires) = (&self.operation.reply, self.operation.expires);
            self.context.respond(reply, expires, Err(error)).await?;
            return self.driver.remove_rule().await.map(|()| false);
        }
        // A request that this one supersedes cannot be told to stop.
        let arrive = Input::Arrive { entry: &self.entry, earlier: &Item::default() };
        let (after, effect) = machine::next(item.clone(), actor, &arrive, now);
        let is_open =
            |entry: &&Entry| item.entry(&entry.key).is_some_and(|it| it.operation.is_some());
        for earlier in machine::superseded(&after).filter(is_open) {
            let slot = Slot::of_entry(&self.item_id, &earlier.key);
            let Some(Rule { wake_ups, .. }) =
                self.driver.rule.as_ref().filter(|_| matches!(effect, Effect::Wait))
            else {
                break;
            };
            if list(&**wake_ups, &slot, self.context.brief_deadline())
                .await
                .is_ok_and(|it| !it.is_empty())
            {
                let error = error
                    .context("An earlier request is still under way, and the table cannot stop it");
                let reply = &self.operation.reply;
                return self
                    .context
                    .respond(reply, self.operation.expires, Err(error))
                    .await
                    .map(|()| false);
            }
        }
        self.refuse(error.context("The request cannot be recorded"));
        self.arrive_in_memory().await
    }

    async fn arrive_in_memory(&mut self) -> Result<bool> {
        self.driver.store.backend = Backend::Memory;
        let arrive = Input::Arrive { entry: &self.entry, earlier: &Item::default() };
        self.driver.store.apply(arrive, self.until).await.map(|_| true)
    }

    /// Keeps the request in its own rule, if that has room.
    ///
    /// Only properties that are too large on their own are refused, and never on the way back from
    /// larger ones, which may be a rollback. Whatever else does not fit has one invocation to finish.
    async fn arrive_in_rule(&mut self, wake_ups: Result<Arc<dyn WakeUps>>) -> Result<bool> {
        let wake_ups = match wake_ups {
            Ok(wake_ups) => wake_ups,
            Err(error) => {
                self.refuse(error.context("The request cannot schedule its wake-ups"));
                return self.arrive_in_memory().await;
            }
        };
        // Reading the properties finds their secrets. Those that cannot be read may hold some.
        let sets = [true, false].map(|old| self.properties.select(old));
        let are_read =
            sets.iter().flatten().filter(|it| !self.context.definition.can_read(it)).count() == 0;
        if sets.iter().flatten().any(secret::is_in) {
            self.refuse(secret_in_rule().at("The request cannot be kept in its rule"));
        }
        if !are_read || self.driver.refusal.is_some() {
            return self.arrive_in_memory().await;
        }
        let (via, slot) = (wake_ups.via(), Slot::of_request(&self.event.reply, None));
        let mut operation = Operation { is_armed: true, ..self.operation.clone() };
        operation.enter(Phase::Queue);
        let with = |properties: &Properties| Operation {
            payload: properties.payload(),
            ..operation.clone()
        };
        let action = operation.plan.action;
        let reserve =
            RULE_JOURNAL_ROOM + if action == Action::Create { RULE_UPDATE_ROOM } else { 0 };
        let size = |operation: &Operation| WakeUp::fixed_size(via, &slot, operation);
        let (whole, alone) =
            (with(&self.properties), |set| size(&with(&Properties::of(set, None))));

        if size(&whole) + reserve <= wake_ups.limit() {
            let input = WakeUp::encode_operation(via, &slot, &whole);
            let state = RuleState::new(wake_ups.clone(), &WakeUp::parse(&input)?);
            self.driver.rule = Some(Rule { wake_ups, slot, input });
            let Err(error) = self.driver.arm(self.until).await else {
                self.driver.keep_in(state);
                self.driver.store.is_stale = false;
                return Ok(true);
            };
            self.refuse(error.context("The request cannot schedule its wake-ups"));
        } else {
            let (new, old) = (self.properties.new.clone(), self.properties.old());
            let (new_size, text_size) = (alone(new.clone()), ascii_json(&new).len());
            // The text breaks a tie, so that of an update and its rollback at most one is refused.
            let grows = old.is_none()
                || (new_size, ascii_json(&new)) > (alone(old.clone()), ascii_json(&old));
            if action != Action::Delete && grows && new_size + reserve > wake_ups.limit() {
                self.driver.remember_refusal();
                let error = too_large(via, [wake_ups.limit(), text_size, new_size, reserve]);
                return self
                    .context
                    .respond(&operation.reply, operation.expires, Err(error))
                    .await
                    .map(|()| false);
            }
        }
        self.arrive_in_memory().await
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
