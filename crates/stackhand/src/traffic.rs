//! Shows a step the requests of one try, and lets it curb the SDK's own retries.
//!
//! It wraps the HTTP client because a handler makes its own SDK clients from an `SdkConfig`, which
//! carries no interceptor or classifier, and only one retry setting for every step.

use std::collections::HashMap;
use std::future::{pending, poll_fn};
use std::mem::replace;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;

use aws_smithy_runtime_api::client::http::{
    HttpClient, HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector,
    http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use aws_smithy_types::byte_stream::ByteStream;

use crate::error::with_sources;
use crate::sdk_error::is_throttling;
use crate::{Code, Error, Result};

tokio::task_local! {
    static TRAFFIC: Traffic;
}

/// What becomes of a request that the SDK sends again by itself.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Resend {
    #[default]
    Allow,
    /// The try ends if that is its first request, and was throttled. Nothing has happened by then, so
    /// the step can pause for longer than the SDK would and begin again.
    Postpone,
    /// It is not sent. The SDK gets the first failure again, so the handler sees the true error.
    Withhold,
}

/// The requests of one try.
#[derive(Clone)]
pub(crate) struct Traffic(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    resend: Resend,
    requests: usize,
    /// The service's name for the last refusal that was throttling.
    throttled: Option<String>,
    is_postponed: bool,
    /// A refusal or why none came, by the SDK's id for the call.
    failures: HashMap<String, Result<HttpResponse, String>>,
    unrepeatable: usize,
}

impl Traffic {
    pub(crate) fn new(resend: Resend) -> Self {
        Self(Arc::new(Mutex::new(State { resend, ..State::default() })))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs the try. It is borrowed because the SDK's futures are too large to hold twice.
    pub(crate) fn watch<T>(
        &self,
        mut work: Pin<&mut impl Future<Output = Result<T>>>,
    ) -> impl Future<Output = Result<T>> {
        poll_fn(move |context| {
            match TRAFFIC.sync_scope(self.clone(), || work.as_mut().poll(context)) {
                Poll::Pending => {
                    self.postponement().map_or(Poll::Pending, |it| Poll::Ready(Err(it)))
                }
                ready => ready,
            }
        })
    }

    fn postponement(&self) -> Option<Error> {
        let state = self.state();
        let name = state.throttled.as_ref().filter(|_| state.is_postponed)?;
        Some(Error::new(Code::Throttling, format!("{name}: too many requests")))
    }

    /// Whether any request was throttled, even if a retry of it got through.
    pub(crate) fn was_throttled(&self) -> bool {
        self.state().throttled.is_some()
    }

    /// Whether an [`Unrepeatable`] request may have taken effect.
    pub(crate) fn is_unrepeatable(&self) -> bool {
        self.state().unrepeatable > 0
    }

    /// Counts `request`, and gives what stands in for its answer if it is not to be sent.
    fn intercept(&self, request: &HttpRequest) -> Option<HttpConnectorFuture> {
        let attempt = request.headers().get("amz-sdk-request").unwrap_or_default();
        let is_resent =
            attempt.split("; ").any(|it| it.starts_with("attempt=") && it != "attempt=1");
        let mut state = self.state();
        state.requests += 1;
        if is_resent && state.resend == Resend::Withhold {
            return Some(HttpConnectorFuture::ready(match state.failures.get(call_id(request)) {
                Some(Ok(refusal)) => Ok(copy(refusal)),
                Some(Err(why)) => Err(ConnectorError::io(why.clone().into())),
                None => Err(ConnectorError::timeout("no whole answer came in time".into())),
            }));
        }
        let repeats_throttled = is_resent && state.requests == 2 && state.throttled.is_some();
        state.is_postponed |= state.resend == Resend::Postpone && repeats_throttled;
        state.is_postponed.then(|| HttpConnectorFuture::new(pending()))
    }

    async fn note(&self, mut response: HttpResponse) -> Result<HttpResponse, ConnectorError> {
        let status = response.status().as_u16();
        if status < 400 {
            return Ok(response);
        }
        let body = ByteStream::new(replace(response.body_mut(), SdkBody::taken())).collect().await;
        let body = body.map_err(|error| ConnectorError::io(error.into()))?.into_bytes();
        // Where the header is missing, each protocol has the error's code somewhere in the body.
        let text = String::from_utf8_lossy(&body);
        let text = response.headers().get("x-amzn-errortype").unwrap_or(&text);
        let name = text.split(|c: char| !c.is_ascii_alphabetic()).find(|it| is_throttling(it));
        let name = name.filter(|_| matches!(status, 400 | 429 | 503));
        if let Some(name) = name.or((status == 429).then_some("HTTP 429")) {
            self.state().throttled = Some(name.to_owned());
        }
        *response.body_mut() = body.into();
        Ok(response)
    }

    fn keep_failure(&self, id: String, answer: &Result<HttpResponse, ConnectorError>) {
        let failure = match answer {
            _ if self.state().resend != Resend::Withhold => return,
            Ok(response) if response.status().as_u16() < 400 => return,
            Ok(refusal) => Ok(copy(refusal)),
            Err(error) => Err(with_sources(std::error::Error::source(error).unwrap_or(error))),
        };
        self.state().failures.insert(id, failure);
    }
}

fn call_id(request: &HttpRequest) -> &str {
    request.headers().get("amz-sdk-invocation-id").unwrap_or_default()
}

fn copy(response: &HttpResponse) -> HttpResponse {
    let body = response.body().try_clone().unwrap_or_else(SdkBody::empty);
    let mut copy = HttpResponse::new(response.status(), body);
    *copy.headers_mut() = response.headers().clone();
    copy
}

/// A request that would take effect twice if it were sent twice. It keeps the call step around it from
/// trying again.
pub struct Unrepeatable(Option<Traffic>);

impl Unrepeatable {
    /// Call it before the request is sent.
    pub fn begin() -> Self {
        let traffic = TRAFFIC.try_with(Traffic::clone).ok();
        Self(traffic.inspect(|traffic| traffic.state().unrepeatable += 1))
    }

    /// Lets the step try again, as the request surely had no effect.
    pub fn had_no_effect(self) {
        if let Some(traffic) = self.0 {
            traffic.state().unrepeatable -= 1;
        }
    }
}

/// `http`, with each request that a step makes shown to that step.
pub fn watched_by_steps(http: SharedHttpClient) -> SharedHttpClient {
    http_client_fn(move |settings, components| {
        SharedHttpConnector::new(Connector(http.http_connector(settings, components)))
    })
}

#[derive(Debug)]
struct Connector(SharedHttpConnector);

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let Ok(traffic) = TRAFFIC.try_with(Traffic::clone) else { return self.0.call(request) };
        if let Some(stand_in) = traffic.intercept(&request) {
            return stand_in;
        }
        let id = call_id(&request).to_owned();
        let response = self.0.call(request);
        HttpConnectorFuture::new(async move {
            let answer = async { traffic.note(response.await?).await }.await;
            traffic.keep_failure(id, &answer);
            answer
        })
    }
}
