//! Registry protocol 2.0.0: CloudFormation keeps the journal in the callback context, and calls again.

mod answer;
mod event;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};
use tracing::Instrument;

use self::answer::{generated_in, journal_in, was_reported};
pub use self::event::RegistryEvent;
use super::{Invocation, log_outcome};
use crate::engine::{
    Change, Deadline, Deadlines, Definition, Execution, Factory, JOURNAL_ROOM, Job, Journal,
    Progress, Store, guarded,
};
use crate::request::Facts;
use crate::retry::retry_until;
use crate::schema::Schema;
use crate::time::{from_epoch, in_words, to_epoch};
use crate::{Code, Error, Request, Result, secret, secs};

/// The contract allows 60 s, and 30 s for a read. The rest is for start-up and for shipping logs.
const CHANGE_TIME: Duration = secs(50);
const READ_TIME: Duration = secs(24);
/// A poll gets at least this long before the invocation ends, or waits for the next one.
const POLL_TIME: Duration = secs(15);
/// The answer is due this long before the schema's timeout, since CloudFormation may call late.
const TIMEOUT_MARGIN: Duration = secs(45);
/// How long steps get to report their own time-out before the handler is overruled.
const GRACE: Duration = secs(10);

impl RegistryEvent {
    /// Runs the request, and returns the progress event.
    pub async fn handle(
        &self,
        definition: &Definition,
        factory: Factory<'_>,
        invocation: &Invocation,
    ) -> Value {
        let span = tracing::info_span!(
            "operation",
            protocol = "registry",
            action = self.action,
            stack = self.origin.stack_id,
            resource = self.origin.logical_id,
        );
        let work = async {
            let schema = definition.schema()?;
            if definition.is_schemaless() {
                let message =
                    "This handler has no schema, so it serves only as a Custom:: resource.";
                return Err(Error::new(Code::InvalidRequest, message));
            }
            let run = Run { event: self, definition, schema, factory, invocation };
            match self.action.as_str() {
                "READ" => run.read().await,
                "LIST" => run.list().await,
                "CREATE" | "UPDATE" | "DELETE" => run.change().await,
                other => {
                    Err(Error::new(Code::InvalidRequest, format!("Unknown action \"{other}\".")))
                }
            }
        };
        let answer = async {
            guarded("outside any step", work).await.unwrap_or_else(|error| {
                log_outcome::<()>(&Err(error.clone()));
                answer::failure(&error, self.known_identifier(definition))
            })
        };
        secret::tracked(answer).instrument(span).await
    }

    /// The identifier alone, once CloudFormation knows of the resource that we make or change.
    fn known_identifier(&self, definition: &Definition) -> Option<Value> {
        let known = self.action == "UPDATE" || (self.action == "CREATE" && self.context.is_some());
        let schema = definition.schema().ok().filter(|_| known)?;
        let id = schema.identifier_of(self.properties.as_ref().ok()?)?;
        Some(schema.with_identifier(json!({}), &id))
    }
}

struct Run<'a> {
    event: &'a RegistryEvent,
    definition: &'a Definition,
    schema: &'a Arc<Schema>,
    factory: Factory<'a>,
    invocation: &'a Invocation,
}

impl Run<'_> {
    fn request(&self, started_at: SystemTime) -> Request {
        let (origin, clock) = (self.event.origin.clone(), self.invocation.clock.clone());
        let properties = self.properties().unwrap_or_default();
        Request::new(Facts {
            origin,
            properties,
            previous: self.previous().unwrap_or_default(),
            started_at,
            clock,
            schema: self.schema.clone(),
        })
    }

    fn properties(&self) -> Result<Value> {
        Ok(self.schema.coerce(self.event.properties.clone()?))
    }

    fn previous(&self) -> Option<Value> {
        Some(self.schema.coerce(self.event.previous.clone()?))
    }

    fn id(&self, properties: &Value) -> Result<String> {
        let missing = "The request has no primary identifier, so there is no such resource.";
        self.schema.identifier_of(properties).ok_or_else(|| Error::new(Code::NotFound, missing))
    }

    fn work_ends(&self, allowed: Duration) -> Instant {
        self.invocation.work_ends.min(self.invocation.began + allowed)
    }

    /// Reads have no side effects and no second invocation, so they are retried whole.
    async fn query(&self, job: impl Fn(Request) -> Job) -> Result<Value> {
        let (handler, until) = ((self.factory)()?, self.work_ends(READ_TIME));
        let request = self.request(self.invocation.now());
        retry_until(until, || handler.clone().run(job(request.clone()))).await
    }

    async fn read(&self) -> Result<Value> {
        let id = self.id(&self.properties()?)?;
        let model = self.query(|request| Job::Read { request, id: id.clone() }).await?;
        Ok(answer::success(Some(self.final_model(model, &id))))
    }

    async fn list(&self) -> Result<Value> {
        let (filter, token) = (self.schema.list_filter(self.properties()?), &self.event.next_token);
        let page = self
            .query(|request| Job::List { request, filter: filter.clone(), token: token.clone() })
            .await?;
        let models = page["models"].as_array().into_iter().flatten();
        let models = models.map(|model| self.without_secrets(model.clone())).collect();
        Ok(answer::page(models, page["next"].as_str()))
    }

    fn final_model(&self, model: Value, id: &str) -> Value {
        self.schema.with_identifier(self.without_secrets(model), id)
    }

    fn without_secrets(&self, model: Value) -> Value {
        secret::removed(self.schema.without_write_only(model))
    }

    fn plan(&self, properties: &Value) -> Result<Change> {
        let given = self.schema.without_read_only(properties.clone());
        if self.event.action == "DELETE" {
            return Ok(Change::Delete {
                id: self.id(properties)?,
                last: self.definition.if_valid(Some(given)),
            });
        }
        if self.event.action == "CREATE" {
            self.definition.accept(&given)?;
            return Ok(Change::Create { want: given });
        }
        let id = self.id(properties)?;
        self.definition.accept(&given)?;
        let previous = self.previous().map(|old| self.schema.without_read_only(old));
        let previous = self.definition.if_valid(previous);
        if let Some(previous) = &previous {
            self.schema.refuse_create_only_change(previous, &given)?;
        }
        Ok(Change::Update { id, previous, want: given })
    }

    async fn change(&self) -> Result<Value> {
        if !self.event.has_token {
            // Without it, every operation would share its idempotency tokens with every other.
            return Err(Error::new(Code::InvalidRequest, "The request has no bearerToken."));
        }
        let mut properties = self.properties()?;
        if let Some(context) = &self.event.context {
            // CloudFormation sends back the model that we returned, but a replay needs the first one.
            properties = self.schema.without_identifier_parts(properties, generated_in(context));
        }
        let change = self.plan(&properties)?;
        let journal = match &self.event.context {
            Some(context) => journal_in(context, self.definition.revision)?,
            None => Journal::new(self.definition.revision, to_epoch(self.invocation.now())),
        };
        let started_at = from_epoch(journal.started_at);
        let timeout = self.schema.handler_timeout(&self.event.action.to_lowercase());
        let due = Deadline {
            at: started_at + timeout - TIMEOUT_MARGIN,
            name: format!("the handler's timeoutInMinutes ({})", in_words(timeout)),
        };
        let work_ends = self.work_ends(CHANGE_TIME);
        let is_delete = change.is_delete();
        let may_roll_back = self.definition.may_roll_back(&change);
        let mut deadlines = Deadlines::new(started_at, due.clone(), may_roll_back);
        deadlines.unidentified = Some(Deadline {
            at: self.invocation.wall_time(work_ends - (work_ends - self.invocation.began) / 25),
            name: "CloudFormation's deadline for the new resource's identifier".to_owned(),
        });
        let request = self.request(started_at);
        let mut execution =
            Execution::start(self.factory, change, request, journal, deadlines, JOURNAL_ROOM)?;

        let stopped = self.drive(&mut execution, work_ends, &due).await;
        let replay = execution.replay();
        let Some(id) = replay.id() else {
            return Err(match stopped {
                Stopped::Ended(Err(error)) => error,
                Stopped::Ended(Ok(_)) => {
                    Error::internal("The create handler returned without calling `identify`.")
                }
                Stopped::Suspended(_) => {
                    execution.overdue("CloudFormation's deadline for the identifier")
                }
            });
        };
        if self.event.action == "CREATE" {
            self.schema.check_identifier(&id)?;
        }
        let final_model = |model| (!is_delete).then(|| self.final_model(model, &id));
        Ok(match stopped {
            Stopped::Suspended(delay) => {
                // The returned model is the next request's properties, so it keeps write-only ones.
                let generated = self.schema.unstated_identifier_parts(&properties);
                let model = self.schema.with_identifier(properties, &id);
                answer::in_progress(model, &replay.journal(), generated, replay.progress(), delay)
            }
            Stopped::Ended(outcome) => {
                log_outcome(&outcome);
                match outcome {
                    Ok(model) => answer::success(final_model(model)),
                    Err(error) => answer::failure(&error, final_model(json!({}))),
                }
            }
        })
    }

    async fn drive(
        &self,
        execution: &mut Execution,
        work_ends: Instant,
        due: &Deadline,
    ) -> Stopped {
        let overdue = self.invocation.instant(due.at) + GRACE;
        let stored_shape = execution.replay().shape();
        loop {
            match self.invocation.advance(execution, work_ends.min(overdue)).await {
                Progress::Ended(outcome) => return Stopped::Ended(outcome),
                Progress::Changed(Store::Must) => return Stopped::Suspended(Duration::ZERO),
                Progress::Changed(_)
                    if execution.should_yield(self.invocation.began, work_ends) =>
                {
                    return Stopped::Suspended(Duration::ZERO);
                }
                Progress::Changed(Store::IfCheap) => {}
                Progress::Busy if self.invocation.now() >= due.at => {
                    return Stopped::Ended(Err(execution.overdue(&due.name)));
                }
                Progress::Busy => return Stopped::Suspended(Duration::ZERO),
                Progress::Waiting(until) => {
                    // Sleeping here is more punctual than a callback, but tells and stores nothing.
                    let replay = execution.replay();
                    let told = self.event.context.as_ref().zip(replay.progress());
                    let no_news = replay.shape() == stored_shape
                        && told.is_some_and(|(context, message)| was_reported(context, &message));
                    if replay.id().is_some() && !(no_news && until + POLL_TIME <= work_ends) {
                        return Stopped::Suspended(until.saturating_duration_since(Instant::now()));
                    }
                    sleep_until(until).await;
                }
            }
        }
    }
}

enum Stopped {
    Ended(Result<Value>),
    Suspended(Duration),
}
