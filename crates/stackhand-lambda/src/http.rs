//! A client for plain HTTP APIs, over the same transport as the SDK's.

use std::fmt;
use std::time::Duration;

use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_smithy_runtime_api::http::Headers;
use aws_smithy_types::base64;
use aws_smithy_types::body::SdkBody;
use aws_smithy_types::date_time::{DateTime, Format};
use aws_smithy_types::timeout::TimeoutConfig;
use aws_types::SdkConfig;
use percent_encoding::percent_decode_str;
use serde::Serialize;
use serde::de::DeserializeOwned;
use stackhand::host::{Unrepeatable, shorten};
use stackhand::{Code, Error, Result, secs};
use stackhand_http::exchange;
use url::Url;

use crate::echo::masked;

/// How much of a refusal's body an error quotes.
const LONGEST_QUOTE: usize = 300;

/// An HTTP client for a handler. It shares the function's connections and trusted roots, and the test
/// kit sees its requests as it does the SDK's.
///
/// A request gets one try of [15 s](Self::timeout), since the step around it retries. Redirects are not
/// followed. A URL's user and password are sent as [basic authentication](HttpCall::basic).
///
/// A call step is not tried again once a POST or PATCH in it may have taken effect, unless that request
/// is [idempotent](HttpCall::idempotent). Only a failure to connect, a 4xx, and a 503 with `Retry-After`
/// show that it had none. A crash can still repeat it.
///
/// ```
/// use serde_json::{Value, json};
/// use stackhand::Result;
/// use stackhand_lambda::Http;
///
/// /// For an `op.call`, with its attempt's token as the key.
/// async fn add_hook(http: &Http, api_token: &str, key: String) -> Result<Value> {
///     let request = http.post("https://api.example.com/hooks").bearer(api_token);
///     let request = request.header("idempotency-key", key);
///     let created: Value = request.json(&json!({"event": "push"})).send().await?.json()?;
///     Ok(created["id"].clone())
/// }
/// # use aws_smithy_runtime_api::client::{http::*, orchestrator::{HttpRequest, HttpResponse}};
/// # #[derive(Debug)] struct Api;
/// # impl HttpConnector for Api {
/// #     fn call(&self, _: HttpRequest) -> HttpConnectorFuture {
/// #         HttpConnectorFuture::ready(Ok(HttpResponse::new(201.try_into().unwrap(), r#"{"id": 7}"#.into())))
/// #     }
/// # }
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// # let api = http_client_fn(|_, _| SharedHttpConnector::new(Api));
/// # let http = Http::new(&stackhand_lambda::SdkConfig::builder().http_client(api).build());
/// # assert_eq!(add_hook(&http, "token", "key".into()).await.unwrap(), 7);
/// # }
/// ```
#[derive(Clone)]
pub struct Http(SdkConfig);

impl Http {
    /// A client for the configuration that the handler was built with. It signs nothing.
    pub fn new(aws: &SdkConfig) -> Self {
        Self(aws.clone())
    }

    /// Gives each request this long for its whole answer. The end of an invocation cuts it off sooner.
    #[must_use]
    pub fn timeout(self, limit: Duration) -> Self {
        let mut timeouts =
            self.0.timeout_config().map(TimeoutConfig::to_builder).unwrap_or_default();
        timeouts.set_operation_attempt_timeout(Some(limit));
        Self(self.0.into_builder().timeout_config(timeouts.build()).build())
    }

    /// A request with any method.
    pub fn request(&self, method: &str, url: impl AsRef<str>) -> HttpCall {
        let url =
            Url::parse(url.as_ref()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let parts =
            url.ok_or_else(|| invalid("its URL is not an http or https one")).and_then(|url| {
                let mut request = HttpRequest::empty();
                request.set_method(method).map_err(|_| invalid("its method is malformed"))?;
                // Some APIs refuse a request without these.
                request.headers_mut().insert("user-agent", "stackhand");
                if matches!(method, "POST" | "PUT" | "PATCH") {
                    request.headers_mut().insert("content-length", "0");
                }
                Ok((url, request))
            });
        let is_idempotent = matches!(method, "GET" | "HEAD" | "OPTIONS" | "PUT" | "DELETE");
        HttpCall { http: self.clone(), parts, is_idempotent }
    }

    /// A GET request.
    pub fn get(&self, url: impl AsRef<str>) -> HttpCall {
        self.request("GET", url)
    }

    /// A POST request.
    pub fn post(&self, url: impl AsRef<str>) -> HttpCall {
        self.request("POST", url)
    }

    /// A PUT request.
    pub fn put(&self, url: impl AsRef<str>) -> HttpCall {
        self.request("PUT", url)
    }

    /// A DELETE request.
    pub fn delete(&self, url: impl AsRef<str>) -> HttpCall {
        self.request("DELETE", url)
    }
}

fn invalid(why: &str) -> Error {
    Error::new(Code::InvalidRequest, format!("An HTTP request cannot be sent: {why}."))
}

fn basic(user_and_password: impl AsRef<[u8]>) -> String {
    format!("Basic {}", base64::encode(user_and_password))
}

/// Moves the user and password of `url`, if it has any, to a header.
fn authorize(url: &Url, request: &mut HttpRequest) -> Result<()> {
    if url.username().is_empty() && url.password().is_none() {
        return Ok(());
    }
    let both = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let header = basic(percent_decode_str(&both).collect::<Vec<_>>());
    match request.headers_mut().insert("authorization", header) {
        Some(_) => Err(invalid("it has credentials both in its URL and in a header")),
        None => Ok(()),
    }
}

/// The pause that a `Retry-After` header asks for, in seconds or as a date.
fn retry_after(headers: &Headers, aws: &SdkConfig) -> Option<Duration> {
    let asked = headers.get("retry-after")?.trim();
    let date = |text| DateTime::from_str(text, Format::HttpDate).ok();
    asked.parse().ok().map(secs).or_else(|| {
        // The server's clock made the date, and may differ from ours.
        let ours = || aws.time_source().unwrap_or_default().now().into();
        let now = headers.get("date").and_then(date).unwrap_or_else(ours);
        Some(secs((date(asked)?.secs() - now.secs()).try_into().unwrap_or_default()))
    })
}

/// A request that is being built. Whatever is wrong with it comes out of [`send`](Self::send), in an
/// error that quotes no header and no query. [`Http`] has an example.
#[must_use = "a request does nothing until it is sent"]
pub struct HttpCall {
    http: Http,
    parts: Result<(Url, HttpRequest)>,
    is_idempotent: bool,
}

impl HttpCall {
    fn change(self, change: impl FnOnce(&mut Url, &mut HttpRequest) -> Result<()>) -> Self {
        let parts = self.parts.and_then(|(mut url, mut request)| {
            change(&mut url, &mut request).map(|()| (url, request))
        });
        Self { parts, ..self }
    }

    /// Adds one segment to the path, escaped, so that a property's value cannot lead elsewhere.
    pub fn segment(self, segment: impl AsRef<str>) -> Self {
        self.change(|url, _| match (segment.as_ref(), url.path_segments_mut()) {
            ("" | "." | "..", _) | (_, Err(())) => {
                Err(invalid("a segment of its path is empty or only dots"))
            }
            (segment, Ok(mut path)) => {
                path.pop_if_empty().push(segment);
                Ok(())
            }
        })
    }

    /// Adds a query parameter, escaped.
    pub fn query(self, name: &str, value: impl AsRef<str>) -> Self {
        self.change(|url, _| {
            url.query_pairs_mut().append_pair(name, value.as_ref());
            Ok(())
        })
    }

    /// Sets a header.
    pub fn header(self, name: &str, value: impl Into<String>) -> Self {
        self.change(|_, request| {
            let set = request.headers_mut().try_insert(name.to_ascii_lowercase(), value.into());
            set.map(drop).map_err(|_| {
                invalid(&format!("its header {name} has a character that a header cannot"))
            })
        })
    }

    /// Sets `Authorization: Bearer`.
    pub fn bearer(self, token: &str) -> Self {
        self.header("authorization", format!("Bearer {token}"))
    }

    /// Sets `Authorization: Basic`.
    pub fn basic(self, user: &str, password: &str) -> Self {
        if user.contains(':') {
            return self.change(|_, _| Err(invalid("its user name has a colon")));
        }
        self.header("authorization", basic(format!("{user}:{password}")))
    }

    /// Like [`Http::timeout`], for this request.
    pub fn timeout(self, limit: Duration) -> Self {
        Self { http: self.http.timeout(limit), ..self }
    }

    /// Says that sending it twice does no harm, so that its step may try again. A GET, PUT or DELETE is
    /// taken to be so, and any request with an `Idempotency-Key` header.
    pub fn idempotent(self) -> Self {
        Self { is_idempotent: true, ..self }
    }

    /// Sets the body.
    pub fn body(self, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        let body = body.into();
        self.header("content-type", content_type)
            .header("content-length", body.len().to_string())
            .change(|_, request| {
                *request.body_mut() = SdkBody::from(body);
                Ok(())
            })
    }

    /// Sets a JSON body.
    pub fn json(self, body: &impl Serialize) -> Self {
        match serde_json::to_vec(body) {
            Ok(body) => self.body("application/json", body),
            Err(_) => self.change(|_, _| Err(invalid("its body cannot be written as JSON"))),
        }
    }

    /// Sends it. A status other than 2xx is [an error](HttpAnswer::error_for_status).
    pub async fn send(self) -> Result<HttpAnswer> {
        self.send_for_any_status().await?.error_for_status()
    }

    /// Sends it, and fails only if no answer comes.
    pub async fn send_for_any_status(self) -> Result<HttpAnswer> {
        let (Http(aws), (url, mut request)) = (self.http, self.parts?);
        authorize(&url, &mut request)?;
        let path = &url[url::Position::BeforePath..url::Position::AfterQuery];
        let address = url.origin().ascii_serialization() + path;
        let copy = request.try_clone().ok_or_else(|| invalid("its body is a stream"))?;
        let has_key = (request.headers().iter())
            .any(|(name, key)| name.contains("idempotency") && !key.is_empty());
        let unrepeatable = (!self.is_idempotent && !has_key).then(Unrepeatable::begin);
        let answer = exchange(&aws, &address, copy, usize::MAX).await;
        let retry_after =
            answer.as_ref().ok().and_then(|(_, headers, _)| retry_after(headers, &aws));
        let had_no_effect = match &answer {
            Ok((503, ..)) => retry_after.is_some(),
            Ok((status, ..)) => (400..500).contains(status),
            Err(unanswered) => !unanswered.may_have_arrived,
        };
        if let Some(unrepeatable) = unrepeatable.filter(|_| had_no_effect) {
            unrepeatable.had_no_effect();
        }
        let (status, headers, body) =
            answer.map_err(|it| it.error.context("An HTTP request failed"))?;
        Ok(HttpAnswer { url, request, retry_after, status, headers, body })
    }
}

/// The answer to an [`HttpCall`].
pub struct HttpAnswer {
    url: Url,
    request: HttpRequest,
    retry_after: Option<Duration>,
    status: u16,
    headers: Headers,
    body: Vec<u8>,
}

impl HttpAnswer {
    /// Without the path, which can be a secret too, as a chat webhook's is.
    fn request_name(&self) -> String {
        format!("{} {}", self.request.method(), self.url.origin().ascii_serialization())
    }

    /// The status.
    pub fn status(&self) -> u16 {
        self.status
    }

    /// Turns a status other than 2xx into an error with [that status's code](Code::of_http_status),
    /// which quotes the body, with `***` for any value of the request that it repeats. A step that
    /// tries again first waits for as long as `Retry-After` asks.
    ///
    /// A 404 is not [`Code::NotFound`], since a wrong URL gives one too and a delete would succeed
    /// on it. Set that code where the body says that the resource itself is gone.
    pub fn error_for_status(self) -> Result<Self> {
        if (200..300).contains(&self.status) {
            return Ok(self);
        }
        let words = shorten(&masked(&self.text(), &self.url, &self.request), LONGEST_QUOTE);
        let message = format!("{} answered HTTP {}: {words}", self.request_name(), self.status);
        let error =
            Error::new(Code::of_http_status(self.status), message.trim_end_matches([':', ' ']));
        Err(error.retry_after(self.retry_after.unwrap_or_default()))
    }

    /// The first header of that name.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name.to_ascii_lowercase())
    }

    /// The body.
    pub fn bytes(&self) -> &[u8] {
        &self.body
    }

    /// The body as text, with what is not UTF-8 replaced.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// The body as a `T`. An error says where it differs, and quotes none of it.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body).map_err(|error| {
            let (request, line, column) = (self.request_name(), error.line(), error.column());
            let message = format!("The answer to {request} is not the JSON that was expected, at line {line}, column {column}.");
            Error::new(Code::GeneralServiceException, message)
        })
    }
}

impl fmt::Debug for Http {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Http")
    }
}

impl fmt::Debug for HttpCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("HttpCall")
    }
}

impl fmt::Debug for HttpAnswer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HttpAnswer({})", self.status)
    }
}
