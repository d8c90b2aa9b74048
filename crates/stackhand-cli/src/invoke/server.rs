//! The loopback server: Lambda's runtime API, the response URL and the services that the framework uses.

use std::hash::{BuildHasher, RandomState};
use std::io::Read;
use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::Value;
use stackhand_test::platform::{Platform, parse_request};
use tiny_http::{Header, Method, Request, Response};

use crate::Refusal;

/// Lambda's limit on a response.
const MOST_BODY_BYTES: u64 = 6 << 20;

/// What the handler does, as the server and the reader of its output see it.
pub(super) enum Message {
    Ready(Poll),
    Returned(Value),
    Error(Value),
    Answer(Value),
    Line(String),
    EndOfOutput,
}

pub(super) struct Server {
    /// Its path is a secret: an event may hold credentials, and other users can reach loopback.
    base: String,
    /// It knows no stack, since a saved event's may be real: lacking its events, a handler removes nothing.
    platform: Arc<Mutex<Platform>>,
}

impl Server {
    /// Serves until the process ends.
    pub(super) fn start(messages: SyncSender<Message>) -> Result<Self, Refusal> {
        let http = tiny_http::Server::http("127.0.0.1:0")
            .map_err(|error| format!("cannot listen on 127.0.0.1: {error}"))?;
        let prefix = format!("/{}", random_token());
        let base = format!("http://{}{prefix}", http.server_addr());
        let platform = Arc::<Mutex<Platform>>::default();
        let served = platform.clone();
        thread::Builder::new().spawn(move || {
            for request in http.incoming_requests() {
                if let Some(message) = serve(request, &prefix, &served) {
                    let _ = messages.send(message);
                }
            }
        })?;
        Ok(Self { base, platform })
    }

    pub(super) fn runtime_api(&self) -> &str {
        &self.base
    }

    pub(super) fn response_url(&self) -> String {
        format!("{}/answer", self.base)
    }

    pub(super) fn wake_up_endpoint(&self) -> String {
        format!("{}/platform", self.base)
    }

    /// One request runs, so it has at most one.
    pub(super) fn wake_up(&self) -> Option<String> {
        let platform = self.platform.lock().unwrap_or_else(PoisonError::into_inner);
        platform.rules.operations().next().map(str::to_owned)
    }
}

/// The handler's open request for its next event.
pub(super) struct Poll(Box<Request>);

impl Poll {
    pub(super) fn deliver(self, event: &str, function_arn: &str, time_left: Duration) {
        let deadline = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default() + time_left;
        let headers = [
            ("lambda-runtime-aws-request-id", &*random_token()),
            ("lambda-runtime-deadline-ms", &deadline.as_millis().to_string()),
            ("lambda-runtime-invoked-function-arn", function_arn),
        ];
        respond(*self.0, 200, event, &headers);
    }
}

fn serve(mut request: Request, prefix: &str, platform: &Mutex<Platform>) -> Option<Message> {
    let Some(path) = request.url().strip_prefix(prefix).map(str::to_owned) else {
        respond(request, 404, "{}", &[]);
        return None;
    };
    let mut bytes = Vec::new();
    request.as_reader().take(MOST_BODY_BYTES).read_to_end(&mut bytes).ok()?;
    let body: Value = serde_json::from_slice(&bytes).unwrap_or_default();
    let path: Vec<&str> = path.trim_matches('/').split('/').collect();
    let (status, message) = match (request.method(), &path[..]) {
        (Method::Get, [_, "runtime", "invocation", "next"]) => {
            return Some(Message::Ready(Poll(Box::new(request))));
        }
        (Method::Post, [_, "runtime", "invocation", _, "response"]) => {
            (202, Some(Message::Returned(body)))
        }
        (Method::Post, [_, "runtime", .., "error"]) => (202, Some(Message::Error(body))),
        (Method::Put, ["answer"]) => (200, Some(Message::Answer(body))),
        (Method::Post, ["platform"]) => {
            serve_platform(request, &parse_request(&String::from_utf8_lossy(&bytes)), platform);
            return None;
        }
        _ => (404, None),
    };
    respond(request, status, "{}", &[]);
    message
}

fn serve_platform(request: Request, fields: &Value, platform: &Mutex<Platform>) {
    let target = request.headers().iter().find(|header| header.field.equiv("x-amz-target"));
    let operation = target.and_then(|header| header.value.as_str().rsplit('.').next());
    let operation = operation.or(fields["Action"].as_str()).unwrap_or_default();
    let mut platform = platform.lock().unwrap_or_else(PoisonError::into_inner);
    let (status, body) = platform.serve(operation, fields, SystemTime::now());
    respond(request, status, &body, &[]);
}

fn respond(request: Request, status: u16, body: &str, headers: &[(&str, &str)]) {
    let headers = headers.iter().chain(&[("content-type", "application/json")]);
    let headers = headers.filter_map(|&(name, value)| Header::from_bytes(name, value).ok());
    let response = Response::from_data(body).with_status_code(status);
    // A handler that has gone is noticed by its exit.
    let _ = request.respond(headers.fold(response, Response::with_header));
}

/// 32 hexadecimal digits that another process cannot guess: the system seeds the hasher's keys.
pub(super) fn random_token() -> String {
    let keys = RandomState::new();
    format!("{:016x}{:016x}", keys.hash_one(0), keys.hash_one(1))
}
