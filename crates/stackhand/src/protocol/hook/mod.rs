//! The hook protocol: one verdict, within three invocations.

mod answer;
mod context;
mod event;
mod payload;
mod schema;

use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio::time::{Instant, sleep_until, timeout};
use tracing::Instrument;

use self::context::Context;
pub use self::event::HookEvent;
pub use self::schema::HookSchema;
use super::Invocation;
use crate::engine::{Deadline, Deadlines, Execution, Journal, Progress, Room, guarded};
use crate::hook::{Action, Finding, Target, TargetKind};
use crate::request::Facts;
use crate::retry::retry_until;
use crate::time::{from_epoch, in_words, to_epoch};
use crate::{Code, Error, New, Op, Request, Result, secret, secs};

/// The guide says both that a hook runs three times and that it is retried three times.
const MOST_INVOCATIONS: u64 = 3;
/// An invocation has 30 s. The rest is for start-up and for shipping logs.
const WORK_TIME: Duration = secs(24);
const LIMIT: &str = "the end of a hook's three invocations";
/// A template has at most 1 MB, and a payload holds it a few times over.
const LARGEST_PAYLOAD: usize = 16 << 20;
const FETCH_TIME: Duration = secs(10);
const FETCH_TRIES: u32 = 4;
const ROOM: Room = Room { characters: 64 * 1024, remedy: "Return less from the hook's steps." };

/// The surroundings of one hook request.
pub trait HookHost: Send + Sync {
    /// Builds the hook, and runs it.
    fn check(&self, op: Op, target: Target) -> BoxFuture<'static, Result<Vec<Finding>>>;

    /// Whether a payload's URL may be plain HTTP, as it is under an emulator.
    fn allows_http(&self) -> bool;

    /// Fetches at most `limit` bytes, once. No error quotes the URL.
    fn download<'a>(&'a self, url: &'a str, limit: usize) -> BoxFuture<'a, Result<Vec<u8>>>;
}

impl HookEvent<'_> {
    /// Runs the request, and returns the answer.
    pub async fn handle(
        &self,
        schema: &Result<HookSchema>,
        host: &dyn HookHost,
        invocation: &Invocation,
    ) -> Value {
        let span = tracing::info_span!(
            "operation",
            protocol = "hook",
            target = self.target_name,
            stack = self.origin.stack_id,
            resource = self.origin.logical_id,
        );
        let work_ends = invocation.work_ends.min(invocation.began + WORK_TIME);
        let run = Run { event: self, host, invocation, work_ends };
        let work = async {
            guarded("outside any step", run.answer(schema)).await.unwrap_or_else(|error| {
                super::log_outcome::<()>(&Err(error.clone()));
                answer::failure(&self.explained(error))
            })
        };
        let mut answer = secret::tracked(work).instrument(span.clone()).await;
        // The message may quote a property's value, so it is not logged.
        let (status, code) = (answer["hookStatus"].as_str(), answer["errorCode"].as_str());
        span.in_scope(|| tracing::info!(status, code, "hook answered"));
        answer["clientRequestToken"] = self.token.clone().unwrap_or_default().into();
        answer
    }

    fn explained(&self, error: Error) -> Error {
        if !self.has_unreadable_credentials || error.code() != Code::InvalidCredentials {
            return error;
        }
        Error::internal(
            "The hook cannot call AWS: the request's credentials are encrypted or malformed, and \
             only plain JSON can be read. Activate the function as a Lambda hook instead.",
        )
    }
}

struct Run<'a> {
    event: &'a HookEvent<'a>,
    host: &'a dyn HookHost,
    invocation: &'a Invocation,
    work_ends: Instant,
}

impl Run<'_> {
    fn work_time(&self) -> Duration {
        self.work_ends - self.invocation.began
    }

    async fn answer(&self, schema: &Result<HookSchema>) -> Result<Value> {
        let (event, schema) = (self.event, schema.as_ref().map_err(Error::clone)?);
        let lacks = |what| Error::internal(format!("The event is no hook request: it has {what}."));
        event.token.as_ref().ok_or_else(|| lacks("no clientRequestToken"))?;
        let action = event.action.ok_or_else(|| lacks("no known actionInvocationPoint"))?;
        let name = event.target_name.as_ref().ok_or_else(|| lacks("no requestData.targetName"))?;
        if !event.is_lambda_hook && schema.excludes(action, name) {
            return Ok(answer::unsupported(name));
        }
        let first = || Context::new(0, Journal::new(1, to_epoch(self.invocation.now())));
        let Context { invocations, journal, .. } =
            Context::from_wire(&event.context)?.unwrap_or_else(first);
        let invocations = invocations.saturating_add(1).max(event.invocation);
        let unreadable =
            |why: &Error| Error::internal(format!("The hook's target cannot be read: {why}"));
        let target = self.target(name, action).await.map_err(|why| unreadable(&why))?;
        let changes = target.changes.clone();

        let invocations_left = MOST_INVOCATIONS.saturating_sub(invocations) as u32;
        let mut execution = self.start(schema, target, journal, invocations_left);
        loop {
            let progress = self.invocation.advance(&mut execution, self.work_ends).await;
            // The hook asked for a stack's changes and was shown none, so its verdict is worthless.
            if let Some(Err(why)) = changes.get() {
                return Err(unreadable(why));
            }
            let delay = match progress {
                Progress::Ended(answer) => return answer,
                Progress::Changed(_) => continue,
                Progress::Busy => Duration::ZERO,
                Progress::Waiting(until) => {
                    // Invocations are few, so one ends only when a poll would no longer fit in it.
                    let poll_time = self.work_time() / 6 * invocations_left.min(1);
                    if until + poll_time <= self.work_ends {
                        sleep_until(until).await;
                        continue;
                    }
                    until.saturating_duration_since(Instant::now())
                }
            };
            if invocations_left == 0 {
                return Err(execution.overdue(LIMIT));
            }
            let replay = execution.replay();
            let context = Context::new(invocations, replay.journal()).to_wire(event.is_lambda_hook);
            return Ok(answer::in_progress(context, replay.progress(), delay));
        }
    }

    fn start(
        &self,
        schema: &HookSchema,
        target: Target,
        journal: Journal,
        invocations_left: u32,
    ) -> Execution {
        // Steps end a little early, to report their own time-out before the hook is overruled.
        let steps_end =
            self.work_ends + self.work_time() * invocations_left - self.work_time() / 12;
        let due = Deadline { at: self.invocation.wall_time(steps_end), name: LIMIT.to_owned() };
        let started_at = from_epoch(journal.started_at);
        let request = Request::new(Facts {
            origin: self.event.origin.clone(),
            properties: Value::Null,
            previous: Value::Null,
            started_at,
            clock: self.invocation.clock.clone(),
            schema: schema.configuration.clone(),
        });
        let steps = |op: Op<New>| -> BoxFuture<'static, _> {
            let findings = self.host.check(op.identify(&self.event.origin.logical_id), target);
            Box::pin(async move { Ok(answer::verdict(&findings.await?)) })
        };
        Execution::new(steps, request, journal, Deadlines::new(started_at, due, false), ROOM)
    }

    async fn target(&self, name: &str, action: Action) -> Result<Target> {
        let HookEvent { data, origin, .. } = self.event;
        let is_inline = payload::kind_of(name) == TargetKind::Resource
            && !data.nested("targetModel").is_empty();
        let fetched;
        let body = match (data.text("payload").filter(|_| !is_inline), data.raw("targetModel")) {
            (Some(url), _) => {
                fetched = self.fetch(&url).await.map_err(|error| error.context("its payload"))?;
                &fetched
            }
            (None, Some(model)) => model,
            (None, None) => {
                return Err(Error::internal("it has neither a targetModel nor a payload URL."));
            }
        };
        // Cloud Control API has no stack, and makes a logical id up.
        let logical_id = origin.stack_id.as_ref().map(|_| origin.logical_id.as_str());
        payload::target(name, logical_id.filter(|id| !id.is_empty()), action, body)
    }

    /// Every invocation fetches anew, since a payload is too large for the callback context.
    async fn fetch(&self, url: &str) -> Result<String> {
        match url::Url::parse(url).as_ref().map(url::Url::scheme) {
            Ok("https") => {}
            Ok("http") if self.host.allows_http() => {}
            _ => {
                return Err(Error::internal(
                    "the URL is not an HTTPS one. Plain HTTP is accepted only when \
                     AWS_ENDPOINT_URL is set.",
                ));
            }
        }
        let mut tries = 0;
        let attempt = || {
            tries += 1;
            let is_last = tries == FETCH_TRIES;
            async move {
                let fetched = timeout(FETCH_TIME, self.host.download(url, LARGEST_PAYLOAD)).await;
                let late = format!("it did not arrive in {}.", in_words(FETCH_TIME));
                let fetched = fetched.unwrap_or(Err(Error::new(Code::NetworkFailure, late)));
                fetched.map_err(|error| if is_last { error.terminal() } else { error })
            }
        };
        let bytes = retry_until(self.work_ends, attempt).await?;
        String::from_utf8(bytes).map_err(|_| Error::internal("not UTF-8 text."))
    }
}
