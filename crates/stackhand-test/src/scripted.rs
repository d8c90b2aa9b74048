//! An AWS service written as one closure, behind the real SDK.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_smithy_async::rt::sleep::TokioSleep;
use aws_smithy_async::time::TimeSource;
use aws_smithy_runtime_api::client::behavior_version::BehaviorVersion;
use aws_smithy_runtime_api::client::http::{
    HttpClient, HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_runtime_api::http::{Headers, StatusCode};
use aws_smithy_types::body::SdkBody;
use aws_types::SdkConfig;
use aws_types::region::Region;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::platform::xml;

/// Part of every secret that the kit hands out, so that a leak can be found.
pub(crate) const SECRET: &str = "keep-secret";
pub(crate) const REGION: &str = "us-east-1";
const START_OF_2030: Duration = Duration::from_secs(1_893_456_000);

/// An AWS configuration whose requests `answer` serves, on a clock that follows Tokio's paused one.
///
/// ```
/// use aws_sdk_eventbridge::Client;
/// use serde_json::json;
/// use stackhand_test::{Reply, scripted_aws};
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
/// let aws = scripted_aws(|call| match (call.service(), call.operation()) {
///     ("events", "DescribeArchive") => Reply::json(json!({"ArchiveName": call.json()["ArchiveName"]})),
///     _ if call.body().contains("busy") => Reply::raw(503, ""),
///     _ => Reply::error("ResourceNotFoundException", "There is no such archive."),
/// });
///
/// let events = Client::new(&aws);
/// let found = events.describe_archive().archive_name("audit").send().await.unwrap();
/// assert_eq!(found.archive_name(), Some("audit"));
/// assert!(events.delete_archive().archive_name("other").send().await.is_err());
/// # }
/// ```
pub fn scripted_aws(answer: impl FnMut(&Call) -> Reply + Send + 'static) -> SdkConfig {
    let (clock, answer) = (PausedClock::start(), Mutex::new(answer));
    let aws = SdkConfig::builder()
        .behavior_version(BehaviorVersion::latest())
        .region(Region::from_static(REGION))
        .credentials_provider(credentials("TESTKEY"))
        .endpoint_url("http://127.0.0.1:9")
        .sleep_impl(TokioSleep::new())
        .time_source(clock)
        .build();
    intercept(&aws, move |request, _| {
        let call = Call { time: clock.now(), ..Call::of(&request) };
        let reply = answer.lock().unwrap_or_else(PoisonError::into_inner)(&call);
        HttpConnectorFuture::ready(Ok(reply.into_response()))
    })
}

/// `aws`, with each request going to `exchange`, which may pass it on to the HTTP client that `aws` had.
pub fn intercept(
    aws: &SdkConfig,
    exchange: impl Fn(HttpRequest, SharedHttpConnector) -> HttpConnectorFuture + Send + Sync + 'static,
) -> SdkConfig {
    let (client, exchange) = (aws.http_client(), Arc::new(exchange));
    let http = http_client_fn(move |settings, components| {
        let next = match &client {
            Some(client) => client.http_connector(settings, components),
            None => SharedHttpConnector::new(Connector(|_| {
                let error = ConnectorError::user("the test's SdkConfig has no HTTP client".into());
                HttpConnectorFuture::ready(Err(error))
            })),
        };
        let exchange = exchange.clone();
        SharedHttpConnector::new(Connector(move |request| exchange(request, next.clone())))
    });
    aws.to_builder().http_client(http).build()
}

/// An AWS configuration for a resource that calls no AWS service. It refuses every request.
///
/// ```
/// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
/// assert_eq!(stackhand_test::no_aws().region().unwrap().as_ref(), "us-east-1");
/// # }
/// ```
pub fn no_aws() -> SdkConfig {
    scripted_aws(|call| {
        Reply::error("UnknownOperationException", &format!("{} is not scripted.", call.name()))
    })
}

pub(crate) fn credentials(key: &str) -> SharedCredentialsProvider {
    let (secret, token) = (format!("{SECRET}-key"), format!("{SECRET}-token"));
    SharedCredentialsProvider::new(Credentials::new(key, secret, Some(token), None, "test"))
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct PausedClock(Instant);

impl PausedClock {
    pub(crate) fn start() -> Self {
        Self(Instant::now())
    }
}

impl TimeSource for PausedClock {
    fn now(&self) -> SystemTime {
        UNIX_EPOCH + START_OF_2030 + self.0.elapsed()
    }
}

struct Connector<F>(F);

impl<F: Fn(HttpRequest) -> HttpConnectorFuture + Send + Sync> HttpConnector for Connector<F> {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        self.0(request)
    }
}

impl<F> fmt::Debug for Connector<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Connector")
    }
}

/// A request that the SDK or `stackhand_lambda::Http` sent. [`scripted_aws`] has an example.
#[derive(Clone)]
pub struct Call {
    pub(crate) service: String,
    pub(crate) operation: String,
    pub(crate) access_key: String,
    pub(crate) path: String,
    pub(crate) body: String,
    pub(crate) query: String,
    method: String,
    headers: Headers,
    time: SystemTime,
}

impl Call {
    pub(crate) fn of(request: &HttpRequest) -> Self {
        let header = |name| request.headers().get(name).unwrap_or_default();
        let scope = header("authorization").split_once("Credential=").unwrap_or_default().1;
        let scope_part = |index| scope.split('/').nth(index).unwrap_or_default().to_owned();
        let path = request.uri().splitn(4, '/').nth(3).unwrap_or_default();
        let (path, query) = path.split_once('?').unwrap_or((path, ""));
        let path = format!("/{path}");
        let body = String::from_utf8_lossy(request.body().bytes().unwrap_or_default()).into_owned();
        let operation = (header("x-amz-target").rsplit_once('.').map(|(_, name)| name))
            .or_else(|| {
                let action = body.split('&').find_map(|pair| pair.strip_prefix("Action="));
                action.filter(|_| is_form(request.headers()))
            })
            .or_else(|| path.split_once("/operation/").map(|(_, name)| name))
            .map_or_else(|| format!("{} {path}", request.method()), str::to_owned);
        let host = request.uri().split('/').nth(2).unwrap_or_default();
        Self {
            service: if scope.is_empty() { host.to_owned() } else { scope_part(3) },
            access_key: scope_part(0),
            query: query.to_owned(),
            method: request.method().to_owned(),
            headers: request.headers().clone(),
            time: UNIX_EPOCH,
            operation,
            path,
            body,
        }
    }

    /// `service:Operation`.
    pub(crate) fn name(&self) -> String {
        format!("{}:{}", self.service, self.operation)
    }

    pub(crate) fn is_read(&self) -> bool {
        is_read(&self.operation)
    }

    /// The service's signing name, such as `logs`. For an unsigned request, its host.
    pub fn service(&self) -> &str {
        &self.service
    }

    /// The operation, such as `CreateLogGroup`. For a REST API it is the method and path, such as
    /// `GET /widgets/1`.
    pub fn operation(&self) -> &str {
        &self.operation
    }

    /// The HTTP method.
    pub fn method(&self) -> &str {
        &self.method
    }

    /// The path as it was sent, without the query.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The first query parameter of that name, decoded.
    pub fn query(&self, name: &str) -> Option<String> {
        let mut pairs = form_urlencoded::parse(self.query.as_bytes());
        pairs.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }

    /// The first header of that name.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name.to_ascii_lowercase())
    }

    /// When the request was made, on the clock that the handler reads.
    pub fn time(&self) -> SystemTime {
        self.time
    }

    /// The body as it was sent.
    pub fn body(&self) -> &str {
        &self.body
    }

    /// The body as JSON, or null if it is something else.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }
}

fn is_form(headers: &Headers) -> bool {
    headers.get("content-type").is_some_and(|it| it.contains("x-www-form-urlencoded"))
}

pub(crate) fn is_read(operation: &str) -> bool {
    ["Describe", "Get", "List", "GET "].iter().any(|verb| operation.starts_with(verb))
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Call({})", self.name())
    }
}

/// The answer to a [`Call`]. [`scripted_aws`] has an example.
#[derive(Clone)]
pub struct Reply {
    status: u16,
    body: String,
    headers: Vec<(String, String)>,
}

impl Reply {
    /// A success, from a service that speaks JSON.
    pub fn json(body: Value) -> Self {
        Self::raw(200, body.to_string())
    }

    /// An error with HTTP status 400, from a service that speaks JSON.
    pub fn error(code: &str, message: &str) -> Self {
        let body = json!({"__type": code, "message": message}).to_string();
        Self::raw(400, body).header("x-amzn-errortype", code)
    }

    /// Any status and body, such as XML.
    pub fn raw(status: u16, body: impl Into<String>) -> Self {
        Self { status, body: body.into(), headers: Vec::new() }
    }

    /// Changes the status.
    #[must_use]
    pub fn status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    /// Adds a header.
    #[must_use]
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_ascii_lowercase(), value.to_owned()));
        self
    }

    /// An error in the form that `call`'s service uses.
    pub(crate) fn error_for(call: &Call, status: u16, code: &str, message: &str) -> Self {
        if !is_form(&call.headers) {
            return Self { status, ..Self::error(code, message) };
        }
        Self::raw(status, xml::error(code, message))
    }

    #[doc(hidden)]
    pub fn into_response(self) -> HttpResponse {
        let status = StatusCode::try_from(self.status)
            .unwrap_or_else(|_| panic!("{} is no HTTP status", self.status));
        let mut response = HttpResponse::new(status, SdkBody::from(self.body));
        for (name, value) in self.headers {
            response.headers_mut().append(name, value);
        }
        response
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Reply({})", self.status)
    }
}
