//! Everything outside the function: it sees each request, applies faults, and serves the services
//! that the framework itself uses.

use std::future::pending;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use aws_smithy_async::time::SharedTimeSource;
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpConnector,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_types::SdkConfig;
use aws_types::region::Region;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use crate::fault::{Effect, Fault};
use crate::history::History;
use crate::platform::{Platform, StackEvent, parse_request};
use crate::scripted::{PausedClock, REGION, SECRET, credentials, intercept};
use crate::stored::{self, RESPONSE_PATH, Snapshot};
use crate::{Call, Reply};

const CALLER_KEY: &str = "CALLERKEY";
const PROVIDER_KEY: &str = "PROVIDERKEY";
pub(crate) const FUNCTION_KEY: &str = "FUNCTIONKEY";
const PAYLOAD_OBJECT: &str = "https://hook-payloads.test/payload";
/// The calls that store a state.
const WRITES: [&str; 4] = ["PutItem", "PutTargets", "CreateSchedule", "UpdateSchedule"];
/// Enough for overlapping invocations to take turns.
const LATENCY: Duration = Duration::from_millis(2);

tokio::task_local! {
    /// Kills the process that makes a call.
    pub(crate) static KILL: Arc<Notify>;
}

#[derive(Clone)]
pub(crate) struct Cloud {
    /// The clock that the function reads.
    pub(crate) clock: SharedTimeSource,
    state: Arc<Mutex<State>>,
    /// Tells the operation's driver that an event is to be delivered again.
    pub(crate) duplicate: Arc<Notify>,
    /// Tells it that CloudFormation stops waiting.
    pub(crate) cancel: Arc<Notify>,
}

#[derive(Default)]
pub(crate) struct State {
    pub(crate) faults: Vec<Fault>,
    pub(crate) calls: Vec<Call>,
    pub(crate) cancel_at_call: Option<usize>,
    /// In a rehearsal, for how long from now a poll is certain to find no change.
    pub(crate) rehearsal: Option<Box<dyn Fn() -> Duration + Send + Sync>>,
    /// That of the latest invocation's random numbers.
    pub(crate) seed: u64,
    history: History,
    pub(crate) platform: Platform,
    /// One for each write to the platform, since the driver last took them.
    snapshots: Vec<Snapshot>,
    /// Those of the operations that were put back from a stored state.
    restored_urls: Vec<String>,
    /// Whether the function is set to use the table.
    pub(crate) has_table: bool,
    /// Whether a fault has kept a call from the table, so that the function may be unable to clear it.
    was_table_refused: bool,
    awaited: Option<Awaited>,
    /// What [`payload_url`] gives a hook.
    pub(crate) payload: String,
    /// How many calls that were no reads have reached the test's services.
    pub(crate) changes: usize,
    pub(crate) responses: Vec<Upload>,
    pub(crate) provider_logs: Vec<String>,
    pub(crate) logs: Vec<String>,
    pub(crate) progress: Vec<(Instant, String)>,
}

/// The `Custom::` request that CloudFormation is waiting for.
pub(crate) struct Awaited {
    pub(crate) request: Value,
    /// The id that the stack holds if it gets no answer.
    pub(crate) id_if_cancelled: String,
}

/// What came to a response URL.
#[derive(Clone)]
pub(crate) struct Upload {
    pub(crate) at: Instant,
    pub(crate) url: String,
    pub(crate) body: String,
}

impl Upload {
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }
}

/// With an escape that a client must not touch, as in a real signature.
pub(crate) fn payload_url() -> String {
    format!("{PAYLOAD_OBJECT}?X-Amz-Credential=a%2Fb&X-Amz-Signature={SECRET}")
}

/// What a registry request's `requestData` holds of credentials, each set as `encode` leaves it.
pub(crate) fn registry_credentials(
    has_provider_logs: bool,
    encode: fn(Value) -> Value,
) -> Vec<(&'static str, Value)> {
    let keys =
        |id| encode(json!({"accessKeyId": id, "secretAccessKey": SECRET, "sessionToken": SECRET}));
    let mut fields = vec![("callerCredentials", keys(CALLER_KEY))];
    if has_provider_logs {
        fields.push(("providerCredentials", keys(PROVIDER_KEY)));
        fields.push(("providerLogGroupName", "provider-logs".into()));
    }
    fields
}

impl Cloud {
    pub(crate) fn new(aws: &SdkConfig) -> Self {
        Self {
            clock: aws.time_source().unwrap_or_else(|| SharedTimeSource::new(PausedClock::start())),
            state: Arc::default(),
            duplicate: Arc::default(),
            cancel: Arc::default(),
        }
    }

    pub(crate) fn now(&self) -> SystemTime {
        self.clock.now()
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn will_tick(&self) -> bool {
        self.state().platform.rules.next_tick().is_some()
    }

    /// The function's configuration: the test's services, behind this.
    pub(crate) fn in_front_of(&self, aws: &SdkConfig) -> SdkConfig {
        let cloud = self.clone();
        let config = intercept(aws, move |request, services| {
            HttpConnectorFuture::new(cloud.clone().exchange(request, services))
        });
        let region = aws.region().cloned().unwrap_or(Region::from_static(REGION));
        let config = config.into_builder().region(region).time_source(self.clock.clone());
        config.credentials_provider(credentials(FUNCTION_KEY)).build()
    }

    async fn exchange(
        self,
        request: HttpRequest,
        services: SharedHttpConnector,
    ) -> Result<HttpResponse, ConnectorError> {
        sleep(LATENCY).await;
        let mut call = Call::of(&request);
        name_operation(&mut call);
        let now = self.now();
        let effect = {
            let mut state = self.state();
            let index = state.calls.len();
            if state.cancel_at_call.take_if(|at| *at == index).is_some() {
                state.stop_waiting(now);
                self.cancel.notify_one();
            }
            let effect = state.faults.iter_mut().find_map(|fault| fault.strike(index, &call));
            state.calls.push(call.clone());
            let is_refused = matches!(effect, Some(Effect::Hang | Effect::Refuse { .. }));
            state.was_table_refused |= is_refused && call.service == "dynamodb";
            effect
        };
        match &effect {
            Some(Effect::Hang) => return pending().await,
            Some(Effect::Refuse { status, code }) => {
                let message = format!("The test refuses {}.", call.name());
                return Ok(Reply::error_for(&call, *status, code, &message).into_response());
            }
            _ => {}
        }
        let own = self.state().serve(&call, &request, now);
        let response = match own {
            Some(reply) => Ok(reply.into_response()),
            None => {
                self.state().changes += usize::from(!call.is_read());
                services.call(request).await
            }
        };
        if let Ok(response) = &response {
            self.state().history.record(&call, response);
        }
        match effect {
            Some(Effect::Stale(lag)) => {
                self.state().history.recall(&call, lag).map_or(response, Ok)
            }
            Some(Effect::Crash) if KILL.try_with(|kill| kill.notify_one()).is_ok() => {
                pending().await
            }
            Some(Effect::LoseAnswer) => Err(ConnectorError::io("the connection was reset".into())),
            Some(Effect::Duplicate) => {
                self.duplicate.notify_one();
                response
            }
            _ => response,
        }
    }
}

impl State {
    #[track_caller]
    pub(crate) fn assert_no_leak(&self, text: &str, place: &str) {
        let is_leak = self.rehearsal.is_none() && text.contains(SECRET);
        assert!(!is_leak, "credentials or a presigned URL are in {place}");
    }

    /// The names of an operation's calls, which began at `first`.
    pub(crate) fn close_calls(&mut self, first: usize) -> Vec<String> {
        let names = self.calls[first..].iter().map(Call::name).collect();
        if self.rehearsal.is_some() {
            (self.calls, self.history) = Default::default();
        }
        names
    }

    pub(crate) fn begin_waiting(&mut self, awaited: Awaited, now: SystemTime) {
        let id = awaited.request["PhysicalResourceId"].as_str().unwrap_or_default();
        self.report(&awaited, "IN_PROGRESS", id, now);
        self.awaited = Some(awaited);
    }

    /// Cancels the request, and says so, unless it has been answered.
    pub(crate) fn stop_waiting(&mut self, now: SystemTime) -> bool {
        let Some(awaited) = self.awaited.take() else { return false };
        self.report(&awaited, "FAILED", &awaited.id_if_cancelled, now);
        true
    }

    fn take_upload(&mut self, url: &str, body: &str, now: SystemTime) {
        let upload = Upload { at: Instant::now(), url: url.into(), body: body.into() };
        if let Some(awaited) = self.awaited.take_if(|it| it.request["ResponseURL"] == url) {
            let answer = upload.json();
            let ending = if answer["Status"] == "SUCCESS" { "COMPLETE" } else { "FAILED" };
            let id = answer["PhysicalResourceId"].as_str().unwrap_or_default();
            self.report(&awaited, ending, id, now);
        }
        self.responses.push(upload);
    }

    /// Adds a stack event about a request.
    fn report(&mut self, awaited: &Awaited, ending: &str, id: &str, now: SystemTime) {
        let field = |name: &str| awaited.request[name].as_str().unwrap_or_default();
        let resource = [field("LogicalResourceId"), field("ResourceType"), id];
        let status = format!("{}_{ending}", field("RequestType").to_uppercase());
        self.platform.events.record(field("StackId"), StackEvent::new(resource, &status, now));
    }

    /// Puts a stored state back, and returns its response URL, which a note does not have.
    pub(crate) fn restore(&mut self, stored: &Value, now: SystemTime) -> Option<String> {
        let url = stored::restore(&mut self.platform, stored, now)?;
        self.responses.retain(|response| response.url != url);
        self.restored_urls.push(url.clone());
        Some(url)
    }

    /// Holds a function at rest to the rules of storage, and takes the snapshots of what it stored.
    pub(crate) fn check_storage(&mut self) -> Vec<Snapshot> {
        if self.has_table {
            self.snapshots.iter().for_each(|it| it.assert_only_pointers(&self.restored_urls));
        }
        if !self.was_table_refused {
            stored::assert_table_is_clear(&self.platform);
        }
        std::mem::take(&mut self.snapshots)
    }

    /// Answers the framework's own calls.
    fn serve(&mut self, call: &Call, request: &HttpRequest, now: SystemTime) -> Option<Reply> {
        let url = request.uri();
        if url == payload_url() {
            return Some(Reply::raw(200, &self.payload));
        }
        if url.starts_with(PAYLOAD_OBJECT) {
            return Some(Reply::raw(403, "SignatureDoesNotMatch"));
        }
        if call.path.starts_with(RESPONSE_PATH) {
            let as_signed =
                url.contains("%7Cx?") && url.ends_with(&format!("X-Amz-Signature={SECRET}"));
            if !as_signed || !request.headers().get("content-type").unwrap_or_default().is_empty() {
                return Some(Reply::raw(403, "SignatureDoesNotMatch"));
            }
            self.take_upload(url, &call.body, now);
            return Some(Reply::raw(200, ""));
        }
        if call.access_key != PROVIDER_KEY {
            return self.serve_platform(call, now);
        }
        let events = call.json()["logEvents"].as_array().cloned().unwrap_or_default();
        self.provider_logs
            .extend(events.iter().filter_map(|event| Some(event["message"].as_str()?.to_owned())));
        Some(if call.service == "logs" { Reply::json(json!({})) } else { Reply::raw(200, "") })
    }

    fn serve_platform(&mut self, call: &Call, now: SystemTime) -> Option<Reply> {
        if !["events", "scheduler", "dynamodb", "cloudformation"].contains(&call.service.as_str()) {
            return None;
        }
        let mut request = parse_request(&call.body);
        if let Some(name) = call.path.strip_prefix("/schedules/") {
            request["Name"] = name.into();
        }
        if !self.platform.owns(&call.operation, &request) {
            return None;
        }
        let (status, body) = self.platform.serve(&call.operation, &request, now);
        if status == 200 && WRITES.contains(&call.operation.as_str()) {
            self.snapshots.push(Snapshot::of(&self.platform));
        }
        Some(Reply::raw(status, body))
    }
}

/// Names the operations of the REST requests that the framework makes.
fn name_operation(call: &mut Call) {
    if call.path.starts_with(RESPONSE_PATH) {
        (call.service, call.operation) = ("cloudformation".to_owned(), "PutResponse".to_owned());
    } else if call.service == "scheduler" && call.path.starts_with("/schedules/") {
        let verb = match call.method() {
            "POST" => "Create",
            "PUT" => "Update",
            "DELETE" => "Delete",
            _ => "Get",
        };
        call.operation = format!("{verb}Schedule");
    }
}
