//! Runs a request's phases within this invocation's time, and stores their progress.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::SystemTime;

use futures_util::FutureExt;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use super::context::Context;
use super::limits::{LEASE, LEASE_IN_USE, RENEW_AFTER, STORE_TIMEOUT};
use super::machine::{Effect, Input};
use super::progress_log::ProgressLog;
use super::search::{Findings, Searcher};
use super::store::{Backend, Store};
use super::timing::Timing;
use super::wire::{Action, Lost, Operation, Phase, Previous, Properties, Resource, Search};
use crate::engine::{Change, Deadlines, Execution, JOURNAL_ROOM, Progress, Room};
use crate::request::Facts;
use crate::text::digest;
use crate::time::from_epoch;
use crate::{Code, Error, Request, Result, secret};

/// Why a phase has no value.
pub(super) enum Interruption {
    Failed(Error),
    /// The store has failed, and a tick goes on from what it holds.
    Unstored(Error),
    /// The operation goes on in another invocation.
    HandedOver,
    /// The request is superseded, or has ended elsewhere.
    Over,
}

impl From<Error> for Interruption {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Interruption {
    /// Opens a failure's reason with `context`.
    fn explain(self, context: &str) -> Self {
        match self {
            Self::Failed(error) => Self::Failed(error.context(context)),
            other => other,
        }
    }
}

pub(super) struct Run<'r, 'a> {
    pub(super) context: &'a Context<'a>,
    pub(super) store: &'r mut Store<'a>,
    pub(super) operation: &'r mut Operation,
    pub(super) properties: Properties,
    /// Why the request may change nothing, unless it deletes or restores.
    pub(super) refusal: Option<&'r Error>,
    pub(super) timing: &'r Timing,
}

impl Run<'_, '_> {
    /// Returns the attributes, or null if there are none. It loads the properties unless they are `known`.
    pub(super) async fn finish(mut self, known: Option<Properties>) -> Result<Value, Interruption> {
        self.operation.journal.require_revision(self.context.definition.revision)?;
        let until = self.context.deadline_in(STORE_TIMEOUT);
        let properties = match known {
            Some(properties) => Ok(properties),
            None => self.store.properties(&self.operation.payload, until).await,
        };
        self.properties = properties.map_err(|error| self.unstored(error))?;
        loop {
            let next = match self.operation.phase.clone() {
                Phase::Search(search) => self.search(search).await?,
                Phase::Remove(lost) => self.remove(lost).await?,
                Phase::Queue | Phase::Handle => match self.handle().await {
                    Err(Interruption::Failed(error)) if self.replans(&error) => Phase::Handle,
                    ended => return ended,
                },
            };
            self.operation.enter(next);
            self.save(true).await?;
        }
    }

    async fn search(&mut self, search: Search) -> Result<Phase, Interruption> {
        let (context, request) = (self.context, self.request()?);
        let fingerprint = |old| Some(context.definition.fingerprint(&self.properties.select(old)?));
        let searcher = Searcher {
            // A handler that cannot start fails in the next phase, unless nothing is left to do there.
            handler: (context.factory)().ok(),
            events: context.host.stack_events(),
            fingerprints: [true, false].map(|old| fingerprint(old).unwrap_or_default()),
            known: self.store.item.resources.iter().flat_map(Resource::names).collect(),
            properties: self.properties.clone(),
            operation: self.operation.clone(),
            search,
        };
        let deadlines = Deadlines::new(request.started_at(), self.timing.due.clone(), false);
        let (steps, journal) = (|op| searcher.run(op).boxed(), self.operation.journal.clone());
        let mut execution = Execution::new(steps, request, journal, deadlines, self.room());
        let unknown = "It is not known whether a cancelled request left a resource behind";
        let found = self.drive(&mut execution).await.map_err(|stop| stop.explain(unknown))?;
        let findings = Findings::deserialize(found).unwrap_or_default();
        Ok(findings.apply(self.operation))
    }

    async fn remove(&mut self, mut lost: Vec<Lost>) -> Result<Phase, Interruption> {
        let Some(Lost { id, by_old }) = lost.pop() else { return Ok(Phase::Handle) };
        tracing::info!("deleting what a cancelled request made");
        let (plan, last) = (&self.operation.plan, self.properties.select(by_old));
        let mut request = self.request()?.with_properties(last.clone().unwrap_or_default());
        // Two deletes in one request must not share their idempotency tokens.
        if !lost.is_empty() || (plan.action == Action::Delete && !plan.is_void) {
            request = request.with_token(&digest(&[&request.token(), &id]));
        }
        let request =
            request.of_resource(self.store.item.resource(Some(&id)).and_then(|it| it.creation()));
        let context = format!("A cancelled request made {id}, which could not be deleted");
        self.delete(id, last, request).await.map_err(|stop| stop.explain(&context))?;
        Ok(if lost.is_empty() { Phase::Handle } else { Phase::Remove(lost) })
    }

    async fn delete(
        &mut self,
        id: String,
        last: Option<Value>,
        request: Request,
    ) -> Result<(), Interruption> {
        // They may say what to keep.
        let last = last.ok_or_else(delete_lacks_properties)?;
        let last = self.context.definition.if_valid(Some(last));
        match self.change(Change::Delete { id, last }, request).await {
            Err(Interruption::Failed(error)) if error.code() == Code::NotFound => {
                tracing::warn!(aws_code = error.aws_code(), "the delete's NotFound counts as done");
                Ok(())
            }
            ended => ended.map(drop),
        }
    }

    async fn handle(&mut self) -> Result<Value, Interruption> {
        let (definition, plan) = (self.context.definition, self.operation.plan.clone());
        let (id, want) = (plan.alias.or(plan.id).unwrap_or_default(), self.properties.new.clone());
        let want = match (plan.action, want) {
            (Action::Delete, _) if plan.is_void => return Ok(Value::Null),
            (Action::Delete, last) => {
                return self.delete(id, last, self.request()?).await.map(|()| Value::Null);
            }
            (_, want) => {
                want.ok_or_else(|| self.operation.journal.explain(properties_were_dropped()))?
            }
        };
        if plan.restores && self.is_untouched() && !definition.can_read(&want) {
            tracing::warn!(
                "the properties in force no longer fit the handler, and nothing has changed since"
            );
            return Ok(Value::Null);
        }
        // Properties that are in force stay acceptable, whatever the handler's rules have become.
        let is_accepted = self.operation.has_acted || (plan.restores && definition.can_read(&want));
        if !is_accepted {
            definition.schema()?.refuse_read_only(&want)?;
            definition.accept(&want)?;
        }
        let change = match (plan.action, self.refusal) {
            (Action::Create, Some(refusal)) => return Err(refusal.clone().into()),
            (Action::Create, None) => Change::Create { want },
            _ if plan.previous == Previous::Wanted => {
                Change::Update { id, previous: Some(want.clone()), want }
            }
            _ => Change::Update { id, previous: definition.if_valid(self.previous()), want },
        };
        self.change(change, self.request()?).await
    }

    fn is_untouched(&self) -> bool {
        let resource = self.store.item.resource(self.operation.plan.id.as_ref());
        let token = self.operation.reply.token();
        resource.is_none_or(|it| it.touched_by.as_ref().is_none_or(|by| *by == token))
    }

    fn previous(&self) -> Option<Value> {
        match self.operation.plan.previous {
            _ if self.operation.plan.action == Action::Create => self.properties.old(),
            Previous::Sent => self.properties.old(),
            Previous::Wanted => self.properties.new.clone(),
            Previous::Unknown => None,
        }
    }

    /// Changes the plan if the handler has asked for a new resource, as CloudFormation does for a
    /// registry type. Returns whether there is something else to try.
    fn replans(&mut self, error: &Error) -> bool {
        let is_touched = !self.is_untouched();
        let (definition, plan) = (self.context.definition, &mut self.operation.plan);
        if error.code() != Code::NotUpdatable || plan.action != Action::Update {
            return false;
        }
        let sets = self.properties.old().zip(self.properties.new.as_ref());
        let differs = sets.is_some_and(|(old, new)| definition.may_need_replacement(&old, new));
        match (plan.may_replace.unwrap_or(differs), plan.previous) {
            (true, _) => plan.action = Action::Create,
            // A failed replacement has changed it, so ask the handler to set all that is wanted.
            (_, Previous::Sent) if plan.restores && is_touched => plan.previous = Previous::Unknown,
            (_, Previous::Unknown) if plan.restores => plan.disregard_old_properties(),
            (_, Previous::Sent) if differs => plan.disregard_old_properties(),
            _ => return false,
        }
        true
    }

    fn request(&self) -> Result<Request> {
        let (context, operation) = (self.context, &*self.operation);
        let resource = self.store.item.resource(operation.plan.id.as_ref());
        let request = Request::new(Facts {
            origin: operation.reply.origin(operation.stamp()),
            properties: self.properties.new.clone().unwrap_or_default(),
            previous: self.previous().unwrap_or_default(),
            started_at: from_epoch(operation.journal.started_at),
            clock: context.invocation.clock.clone(),
            schema: context.definition.schema()?.clone(),
        });
        let plan = &operation.plan;
        let replaced =
            plan.alias.clone().or(plan.id.clone()).filter(|_| plan.action == Action::Create);
        Ok(request.replacing(replaced).of_resource(resource.and_then(|it| it.creation())))
    }

    fn room(&self) -> Room {
        match &self.store.backend {
            Backend::Rule(rule) => rule.room(self.operation),
            _ => JOURNAL_ROOM,
        }
    }

    /// Runs one of the handler's methods.
    async fn change(&mut self, change: Change, request: Request) -> Result<Value, Interruption> {
        let context = self.context;
        let (is_delete, may_roll_back) =
            (change.is_delete(), context.definition.may_roll_back(&change));
        let deadlines =
            Deadlines::new(request.started_at(), self.timing.due.clone(), may_roll_back);
        let journal = self.operation.journal.clone();
        let started =
            Execution::start(context.factory, change, request, journal, deadlines, self.room());
        let mut execution = started.map_err(|error| self.operation.journal.explain(error))?;
        if let Some(refusal) = self.refusal.filter(|_| !is_delete && !self.operation.plan.restores)
        {
            execution.replay().refuse_calls(refusal.clone());
        }
        let model = self.drive(&mut execution).await?;
        let unidentified =
            || Error::internal("The create handler returned without calling `identify`.");
        let id = execution.replay().id().ok_or_else(unidentified)?;
        // The handler's id, which differs from the physical one if that was translated.
        let model = context.definition.identified(model, &id);
        Ok(self.properties.new.as_ref().map(|it| context.definition.attributes(&model, it)).into())
    }

    async fn drive(&mut self, execution: &mut Execution) -> Result<Value, Interruption> {
        let ended = self.advance(execution).await;
        let noted = self.note_progress(execution, ended.is_ok());
        match ended {
            Ok(_) | Err(Interruption::Failed(_)) => noted.map_err(Interruption::from).and(ended),
            interrupted => interrupted,
        }
    }

    /// Copies the journal, and makes a new resource's identifier the one that the answer carries.
    fn note_progress(&mut self, execution: &Execution, succeeded: bool) -> Result<()> {
        let operation = &mut *self.operation;
        operation.journal = execution.replay().journal();
        if self.store.has_table() {
            operation.secrets = secret::within(&operation.journal);
        }
        let has_begun = operation.journal.open.is_some() || !operation.journal.finished.is_empty();
        operation.has_acted |= has_begun && operation.phase == Phase::Handle;
        let Some(id) = execution.replay().id().filter(|_| operation.is_creating()) else {
            return Ok(());
        };
        self.context.definition.schema()?.check_identifier(&id)?;
        // A replacement may turn out to be the resource that CloudFormation holds. Under another id,
        // that would be deleted as the old one. And only a failure under its own id is rolled back,
        // which is needed once a step may have changed it.
        match operation.plan.id.clone().filter(|_| operation.plan.is_about(&id)) {
            Some(held) if succeeded => operation.reply.id = held,
            Some(held) if self.store.has_table() && operation.has_acted => {
                operation.reply.id = held
            }
            Some(_) if self.store.has_table() => {}
            // Without a table that rollback would replace it. And it may now bear this request's stamp,
            // by which a plain marker's delete goes.
            Some(_) => operation.reply.id = format!("{}-in-use", operation.reply.marker()),
            None => operation.reply.id = id,
        }
        Ok(())
    }

    /// When the lease was last written.
    fn leased_at(&self) -> SystemTime {
        let lease = self.store.operation().and_then(|operation| operation.lease.as_ref());
        from_epoch(lease.map_or(0, |lease| lease.until.saturating_sub(LEASE.as_secs())))
    }

    /// Lets the handler work until `until`, and only while the lease is fresh, also after a stall.
    async fn step(&self, execution: &mut Execution, until: Instant) -> Progress {
        let (invocation, lapses_at) = (self.context.invocation, self.leased_at() + LEASE_IN_USE);
        let mut work =
            pin!(invocation.advance(execution, until.min(invocation.instant(lapses_at))));
        poll_fn(|task| match invocation.now() < lapses_at {
            true => work.as_mut().poll(task),
            false => Poll::Ready(Progress::Busy),
        })
        .await
    }

    async fn advance(&mut self, execution: &mut Execution) -> Result<Value, Interruption> {
        let invocation = self.context.invocation;
        let Timing { stop, resumes, .. } = *self.timing;
        let (mut wake_at, mut log) = (None::<Instant>, ProgressLog::new(&self.properties));
        loop {
            let renew_at = invocation.instant(self.leased_at() + RENEW_AFTER);
            let (mut is_busy, mut repeats_call) = (false, false);
            match wake_at {
                Some(at) if at >= stop && resumes => {}
                Some(at) => {
                    sleep_until(at.min(renew_at).min(stop)).await;
                    let open = self.operation.journal.open.as_ref();
                    // A later request may have come since the last try.
                    repeats_call = wake_at.take_if(|at| *at <= Instant::now()).is_some()
                        && open.is_some_and(|step| step.has_call());
                }
                None => {
                    match self.step(execution, renew_at.min(stop)).await {
                        Progress::Ended(verdict) => return Ok(verdict?),
                        Progress::Waiting(at) => wake_at = Some(at),
                        Progress::Changed(_)
                            if resumes && execution.should_yield(invocation.began, stop) =>
                        {
                            wake_at = Some(stop);
                        }
                        Progress::Changed(_) => {}
                        Progress::Busy => is_busy = true,
                    }
                    log.note(execution.replay().handlers_progress());
                }
            }

            let stopping =
                Instant::now() >= stop || (resumes && wake_at.is_some_and(|at| at >= stop));
            if stopping && !resumes {
                return Err(execution.overdue(&self.timing.due.name).into());
            }
            let stepped = execution.replay().shape() != self.operation.journal.shape();
            if stepped || stopping {
                self.operation.crashes = 0;
            }
            let known_id = self.operation.reply.id.clone();
            self.note_progress(execution, false)?;
            let has_news = stepped || known_id != self.operation.reply.id;
            if has_news || stopping || repeats_call || Instant::now() >= renew_at {
                let saved = self.save(!stopping).await;
                // Dropped, the call could take effect later, or make something whose id nobody knows.
                if matches!(saved, Err(Interruption::Over)) && is_busy && !stopping {
                    self.step(execution, stop).await;
                }
                saved?;
            }
        }
    }

    /// Stores the operation before the next step. It fails if this invocation must not go on.
    async fn save(&mut self, keeps_lease: bool) -> Result<(), Interruption> {
        let until = self.context.extend(self.timing.stop);
        let save = Input::Save { operation: self.operation, keeps_lease };
        match self.store.apply(save, until).await {
            Ok(Effect::Work(_)) => Ok(()),
            Ok(Effect::Leave | Effect::Wait) => Err(Interruption::HandedOver),
            Ok(Effect::Stop | Effect::CleanUp) => Err(Interruption::Over),
            Err(error) => Err(self.unstored(error)),
        }
    }

    fn unstored(&self, error: Error) -> Interruption {
        let error = error.context("The operation's progress cannot be stored");
        match self.timing.resumes && self.store.may_recover(&error) {
            true => Interruption::Unstored(error),
            false => self.operation.journal.explain(error).into(),
        }
    }
}

fn delete_lacks_properties() -> Error {
    Error::new(
        Code::InvalidRequest,
        "The delete was not run, as its properties are too large, nested too deeply or unreadable. \
         Update the resource to simpler ones, or retain it and delete it by hand.",
    )
}

/// An earlier release kept only the journal of an update whose properties did not fit in its rule.
fn properties_were_dropped() -> Error {
    Error::internal(
        "The handler stopped before it had finished, and the old and new properties together were too \
         large to store for a second try. Run the stack operation again.",
    )
}
