//! Everything outside the function: it sees each request, applies faults, and serves the services
//! that the framework itself uses.

mod awaited;
mod history;

use std::fmt;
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
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

pub(crate) use self::awaited::Awaited;
use self::history::History;
use crate::fault::{Effect, Fault, Kind};
use crate::platform::{Platform, parse_request};
use crate::scripted::PausedClock;
use crate::stored::Snapshot;
use crate::{Call, Reply};

/// Part of every secret that the kit hands out, so that a leak can be found.
pub(crate) const SECRET: &str = "keep-secret";
pub(crate) const CALLER_KEY: &str = "CALLERKEY";
pub(crate) const PROVIDER_KEY: &str = "PROVIDERKEY";
pub(crate) const FUNCTION_KEY: &str = "FUNCTIONKEY";
pub(crate) const RESPONSE_PATH: &str = "/cloudformation-response/";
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
    pub(crate) ignores_leaks: bool,
    history: History,
    pub(crate) platform: Platform,
    /// One for each write to the platform, since the driver last took them.
    pub(crate) snapshots: Vec<Snapshot>,
    /// Those of the operations that were put back from a stored state.
    pub(crate) restored_urls: Vec<String>,
    /// Whether a fault has kept a call from the table, so that the function may be unable to clear it.
    pub(crate) was_table_refused: bool,
    awaited: Option<Awaited>,
    pub(crate) responses: Vec<Upload>,
    pub(crate) provider_logs: Vec<String>,
    pub(crate) logs: Vec<String>,
    pub(crate) progress: Vec<(Instant, String)>,
}

/// What came to a response URL.
#[derive(Clone)]
pub(crate) struct Upload {
    pub(crate) at: Instant,
    pub(crate) url: String,
    pub(crate) body: String,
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

    pub(crate) fn in_front_of(&self, services: Option<SharedHttpConnector>) -> SharedHttpConnector {
        SharedHttpConnector::new(Connector { cloud: self.clone(), services })
    }
}

impl State {
    pub(crate) fn is_leak(&self, text: &str) -> bool {
        !self.ignores_leaks && text.contains(SECRET)
    }

    pub(crate) fn begin_waiting(&mut self, awaited: Awaited, now: SystemTime) {
        let id = awaited.request["PhysicalResourceId"].as_str().unwrap_or_default();
        awaited.record(&mut self.platform.events, "IN_PROGRESS", id, now);
        self.awaited = Some(awaited);
    }

    /// Cancels the request, and says so, unless it has been answered.
    pub(crate) fn stop_waiting(&mut self, now: SystemTime) -> bool {
        let Some(awaited) = self.awaited.take() else { return false };
        awaited.record(&mut self.platform.events, "FAILED", &awaited.id_if_cancelled, now);
        true
    }

    fn take_upload(&mut self, url: &str, body: &str, now: SystemTime) {
        self.responses.push(Upload { at: Instant::now(), url: url.into(), body: body.into() });
        if let Some(awaited) = self.awaited.take_if(|it| it.request["ResponseURL"] == url) {
            let answer: Value = serde_json::from_str(body).unwrap_or_default();
            let ending = if answer["Status"] == "SUCCESS" { "COMPLETE" } else { "FAILED" };
            let id = answer["PhysicalResourceId"].as_str().unwrap_or_default();
            awaited.record(&mut self.platform.events, ending, id, now);
        }
    }

    /// Records a call, and returns what goes wrong with it.
    fn admit(&mut self, call: &Call) -> Option<Effect> {
        let index = self.calls.len();
        self.calls.push(call.clone());
        self.faults.iter_mut().find_map(|fault| match &mut fault.0 {
            Kind::Call { target, spared: spared @ 1.., .. } if target.picks(index, call) => {
                *spared -= 1;
                None
            }
            Kind::Call { target, effect, times, struck, .. }
                if *times > 0 && target.picks(index, call) =>
            {
                (*times, *struck) = (*times - 1, true);
                Some(effect.clone())
            }
            Kind::Throttle(in_ten) if (index + 1) % 10 < *in_ten && !call.access_key.is_empty() => {
                Some(Effect::Refuse { status: 400, code: "ThrottlingException".to_owned() })
            }
            _ => None,
        })
    }

    /// Answers the framework's own calls.
    fn serve(&mut self, call: &Call, request: &HttpRequest, now: SystemTime) -> Option<Reply> {
        if call.path.starts_with(RESPONSE_PATH) {
            let url = request.uri();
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
        let response = self.platform.serve(&call.operation, &request, now);
        if response.status == 200 && WRITES.contains(&call.operation.as_str()) {
            self.snapshots.push(Snapshot::of(&self.platform));
        }
        Some(Reply::raw(response.status, response.body))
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

#[derive(Clone)]
struct Connector {
    cloud: Cloud,
    services: Option<SharedHttpConnector>,
}

impl Connector {
    async fn exchange(self, request: HttpRequest) -> Result<HttpResponse, ConnectorError> {
        sleep(LATENCY).await;
        let mut call = Call::of(&request);
        name_operation(&mut call);
        let now = self.cloud.now();
        let effect = {
            let mut state = self.cloud.state();
            let index = state.calls.len();
            if state.cancel_at_call.take_if(|at| *at == index).is_some() {
                state.stop_waiting(now);
                self.cloud.cancel.notify_one();
            }
            let effect = state.admit(&call);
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
        let own = self.cloud.state().serve(&call, &request, now);
        let response = match (own, &self.services) {
            (Some(reply), _) => Ok(reply.into_response()),
            (None, Some(services)) => services.call(request).await,
            (None, None) => {
                Err(ConnectorError::user("the test's SdkConfig has no HTTP client".into()))
            }
        };
        if let Ok(response) = &response {
            self.cloud.state().history.record(&call, response);
        }
        match effect {
            Some(Effect::Stale(lag)) => {
                self.cloud.state().history.recall(&call, lag).map_or(response, Ok)
            }
            Some(Effect::Crash) if KILL.try_with(|kill| kill.notify_one()).is_ok() => {
                pending().await
            }
            Some(Effect::LoseAnswer) => Err(ConnectorError::io("the connection was reset".into())),
            Some(Effect::Duplicate) => {
                self.cloud.duplicate.notify_one();
                response
            }
            _ => response,
        }
    }
}

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        HttpConnectorFuture::new(self.clone().exchange(request))
    }
}

impl fmt::Debug for Connector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Cloud")
    }
}
