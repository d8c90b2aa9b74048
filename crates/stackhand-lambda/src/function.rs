//! One Lambda function: takes an event, gives it what it needs from AWS, and returns the answer.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use aws_types::SdkConfig;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::Value;
use stackhand::host::{
    CustomHost, Definition, Event, Handler, Invocation, Observer, Refusals, RegistryEvent,
    StackEvents, Table, Via, WakeUps, panic_text,
};
use stackhand::{Code, Error, Resource, Result, secs};
use tokio::time::{Instant, timeout, timeout_at};

use crate::logs::{Capture, Sink};
use crate::rules::Rules;
use crate::stack_events::CloudFormation;
use crate::table::DynamoTable;
use crate::types::{Type, Types, erase};
use crate::{aws, presigned, provider_logs};

/// Lambda allows ten seconds for start-up.
const START_UP_TIME: Duration = secs(8);
/// Logs and metrics must not hold up an answer for longer.
const REPORTING_TIME: Duration = secs(3);

/// What the function's environment decides.
#[derive(Clone, Default)]
pub struct Settings {
    /// Whether a response URL may be plain HTTP.
    pub allows_http: bool,
    /// The role that EventBridge Scheduler assumes, if new operations use it.
    pub scheduler_role: Option<String>,
    /// The value of `STACKHAND_TABLE`.
    pub table: Option<String>,
    /// Where the framework's own calls go in place of AWS. The handler's are not affected.
    pub wake_up_endpoint: Option<String>,
}

/// One event, as Lambda delivers it.
pub struct Delivery<'a> {
    event: &'a str,
    function_arn: &'a str,
    time_left: Duration,
    /// Takes the log lines, in place of standard output.
    pub logs: Option<Sink>,
    /// Sees progress messages.
    pub observer: Option<Observer>,
}

impl<'a> Delivery<'a> {
    /// `function_arn` is the ARN that was invoked, with its alias if it has one.
    pub fn new(event: &'a str, function_arn: &'a str, time_left: Duration) -> Self {
        Self { event, function_arn, time_left, logs: None, observer: None }
    }
}

/// A hook's side of a function. As a trait object, it stays out of the binaries of resources.
pub(crate) trait HookServer: Send + Sync {
    /// The answer, unless the event is for the function's resource types.
    fn answer<'a>(
        &'a self,
        function: &'a Function,
        event: &'a str,
        invocation: &'a Invocation,
        capture: &'a Capture,
    ) -> BoxFuture<'a, Option<Value>>;
}

/// One or more resource types, or a hook, ready for events.
pub struct Function {
    types: Types,
    pub(crate) hook: Option<Box<dyn HookServer>>,
    pub(crate) aws: SdkConfig,
    pub(crate) settings: Settings,
    /// For the framework's own calls.
    own_aws: SdkConfig,
    table: OnceLock<Result<Option<Arc<dyn Table>>>>,
    refusals: Refusals,
}

fn handler(served: &Type, aws: &SdkConfig) -> Result<Arc<dyn Handler>> {
    let make = served.make.as_ref().map_err(Error::clone)?;
    catch_unwind(AssertUnwindSafe(|| make(aws))).map_err(|panic| failed_start(panic_text(&*panic)))
}

fn failed_start(why: impl Display) -> Error {
    Error::new(Code::InternalFailure, format!("The handler failed to start: {why}"))
}

impl Function {
    /// A function whose start-up cannot fail.
    pub fn new<R: Resource>(
        make: impl Fn(&SdkConfig) -> R + Send + Sync + 'static,
        aws: &SdkConfig,
        settings: Settings,
    ) -> Self {
        Self::of_types(Types::only::<R>(Ok(erase(make))), aws, settings)
    }

    /// Runs `start_up`. If that fails, the function answers every operation with the cause.
    pub async fn start<R, F, E>(
        start_up: impl Future<Output = Result<F, E>>,
        aws: SdkConfig,
        settings: Settings,
    ) -> Self
    where
        R: Resource,
        F: Fn(&SdkConfig) -> R + Send + Sync + 'static,
        E: Display,
    {
        let make = match timeout(START_UP_TIME, AssertUnwindSafe(start_up).catch_unwind()).await {
            Ok(Ok(Ok(make))) => Ok(erase(make)),
            Ok(Ok(Err(error))) => Err(failed_start(error)),
            Ok(Err(panic)) => Err(failed_start(panic_text(&*panic))),
            Err(_) => {
                Err(failed_start(format!("it took more than {} s.", START_UP_TIME.as_secs())))
            }
        };
        Self::of_types(Types::only::<R>(make), &aws, settings)
    }

    /// A function that serves these types.
    pub fn of_types(types: Types, aws: &SdkConfig, settings: Settings) -> Self {
        let own_aws = match &settings.wake_up_endpoint {
            Some(endpoint) => aws::redirected(aws, endpoint),
            None => aws::tuned(aws),
        };
        let (table, refusals) = Default::default();
        Self { types, hook: None, aws: aws::tuned(aws), own_aws, settings, table, refusals }
    }

    /// The resource type of this name.
    pub fn definition_of(&self, name: Option<&str>) -> Arc<Definition> {
        self.types.find(name).definition
    }

    /// Handles one event. After an error, Lambda delivers an asynchronous event again.
    pub fn invoke<'a>(&'a self, delivery: Delivery<'a>) -> BoxFuture<'a, Result<Value>> {
        // Boxed, or a user's crate would have to raise its recursion limit to lay this future out.
        Box::pin(self.handle(delivery))
    }

    async fn handle(&self, delivery: Delivery<'_>) -> Result<Value> {
        let clock = self.aws.time_source().unwrap_or_default();
        let invocation =
            Invocation::new(clock.clone(), delivery.time_left).observed_by(delivery.observer);
        let capture = Capture::new(clock, delivery.logs);
        let host = Host { function: self, function_arn: delivery.function_arn };
        let handled = async {
            if let Some(hook) = &self.hook
                && let Some(answer) = hook.answer(self, delivery.event, &invocation, &capture).await
            {
                return Ok(answer);
            }
            let handled = match Event::parse(delivery.event) {
                Ok(Event::Registry(event)) => {
                    return Ok(self.registry(&event, &invocation, &capture).await);
                }
                Ok(Event::Custom(mut event)) => {
                    let served =
                        self.types.find(Some(event.resource_type.as_deref().unwrap_or_default()));
                    if served.name.is_some() {
                        event.keep_type();
                    }
                    let factory = || handler(&served, &self.aws);
                    event.handle(&served.definition, &factory, &host, &invocation).await
                }
                Ok(Event::WakeUp(tick)) => {
                    let served = self.types.find(tick.resource_type());
                    let factory = || handler(&served, &self.aws);
                    tick.handle(&served.definition, &factory, &host, &invocation).await
                }
                Err(error) => Err(error),
            };
            // These errors are about the transport, and hold no property and no URL.
            handled
                .map(|()| Value::Null)
                .inspect_err(|error| tracing::error!(%error, "invocation failed"))
        };
        capture.during(handled).await
    }

    async fn registry(
        &self,
        event: &RegistryEvent,
        invocation: &Invocation,
        capture: &Capture,
    ) -> Value {
        #[cfg(feature = "metrics")]
        let began = Instant::now();
        let config = |credentials| aws::for_event(&self.aws, &event.access, credentials);
        let served = self.types.find(Some(event.resource_type.as_deref().unwrap_or_default()));
        let factory = || handler(&served, &config(event.access.caller.as_ref()));
        let answer = event.handle(&served.definition, &factory, invocation).await;

        if let Some(credentials) = &event.access.provider {
            let provider = config(Some(credentials));
            let logs = provider_logs::deliver(&provider, &event.access, capture.take()).boxed();
            #[cfg(feature = "metrics")]
            let logs = async {
                tokio::join!(
                    logs,
                    crate::metrics::publish(&provider, event, &answer, began.elapsed()).boxed()
                )
            };
            report(invocation, logs).await;
        }
        answer
    }
}

/// Gives the delivery of logs or metrics the time that the answer can spare.
pub(crate) async fn report(invocation: &Invocation, delivery: impl Future) {
    let until = invocation.ends().min(Instant::now() + REPORTING_TIME);
    if timeout_at(until, delivery).await.is_err() {
        tracing::warn!("provider logs or metrics were not delivered in time");
    }
}

struct Host<'a> {
    function: &'a Function,
    /// The one that was invoked, so that wake-ups go to the same alias.
    function_arn: &'a str,
}

impl CustomHost for Host<'_> {
    fn table(&self) -> Result<Option<Arc<dyn Table>>> {
        let Function { own_aws, settings, table, .. } = self.function;
        let open = || {
            Ok(DynamoTable::named(own_aws, settings.table.as_deref())?.map(|it| Arc::new(it) as _))
        };
        table.get_or_init(open).clone()
    }

    fn stack_events(&self) -> Arc<dyn StackEvents> {
        Arc::new(CloudFormation(aws_sdk_cloudformation::Client::new(&self.function.own_aws)))
    }

    fn refusals(&self) -> &Refusals {
        &self.function.refusals
    }

    fn wake_ups(&self, via: Option<Via>) -> Result<Arc<dyn WakeUps>> {
        let Function { own_aws, settings, .. } = self.function;
        let (target, role) = (self.function_arn.to_owned(), settings.scheduler_role.clone());
        match via.unwrap_or(if role.is_some() { Via::Schedule } else { Via::Rule }) {
            Via::Rule => Ok(Arc::new(Rules::new(own_aws, target))),
            #[cfg(feature = "scheduler")]
            Via::Schedule => Ok(Arc::new(crate::scheduler::Schedules::new(own_aws, target, role))),
            #[cfg(not(feature = "scheduler"))]
            Via::Schedule => Err(Error::new(
                Code::InternalFailure,
                "EventBridge Scheduler is asked for, but the function was built without the \
                 `scheduler` feature of stackhand-lambda.",
            )),
        }
    }

    fn allows_http(&self) -> bool {
        self.function.settings.allows_http
    }

    fn upload<'a>(&'a self, url: &'a str, body: &'a str) -> BoxFuture<'a, Result<()>> {
        Box::pin(presigned::upload(&self.function.aws, url, body))
    }
}
