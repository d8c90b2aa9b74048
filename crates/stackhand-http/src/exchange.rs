//! One HTTP request and its answer, over the connections of an AWS configuration.

use std::convert::Infallible;
use std::error::Error as StdError;
use std::io;

use aws_smithy_runtime::client::orchestrator::operation::Operation;
use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::interceptors::Intercept;
use aws_smithy_runtime_api::client::interceptors::context::BeforeDeserializationInterceptorContextMut;
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse, OrchestratorError};
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponents;
use aws_smithy_runtime_api::http::Headers;
use aws_smithy_types::body::SdkBody;
use aws_smithy_types::config_bag::ConfigBag;
use aws_smithy_types::timeout::TimeoutConfig;
use aws_types::SdkConfig;
use http_body_util::{LengthLimitError, Limited};
use stackhand::{Code, Error, Result};

/// Why an exchange has no answer.
pub struct Unanswered {
    /// It quotes the URL's origin at most, since the rest may hold a signature.
    pub error: Error,
    /// False only if the server surely never saw the request.
    pub may_have_arrived: bool,
}

impl From<Unanswered> for Error {
    fn from(unanswered: Unanswered) -> Self {
        unanswered.error
    }
}

/// Sends `request` to `url` once, and returns the status, the headers and at most `limit` bytes of body.
pub async fn exchange(
    aws: &SdkConfig,
    url: &str,
    mut request: HttpRequest,
    limit: usize,
) -> Result<(u16, Headers, Vec<u8>), Unanswered> {
    let unsent = |code, why| Unanswered { error: Error::new(code, why), may_have_arrived: false };
    let http = aws.http_client();
    let http = http.ok_or_else(|| unsent(Code::InternalFailure, "there is no HTTP client."))?;
    let (origin, path) = split(url)
        .filter(|(_, path)| request.set_uri(*path).is_ok())
        .ok_or_else(|| unsent(Code::InvalidRequest, "its URL is malformed."))?;
    let mut operation = Operation::builder()
        .service_name("http")
        .operation_name("Exchange")
        .http_client(http)
        .endpoint_url(origin)
        .no_auth()
        .no_retry()
        .with_connection_poisoning()
        .interceptor(BodyLimit(limit))
        .timeout_config(aws.timeout_config().cloned().unwrap_or_else(TimeoutConfig::disabled));
    if let Some(sleep) = aws.sleep_impl() {
        operation = operation.sleep_impl(sleep);
    }
    let operation = operation
        .serializer(|request: HttpRequest| Ok(request))
        .deserializer(|response: &HttpResponse| {
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            let body = response.body().bytes().unwrap_or_default().to_vec();
            Ok::<_, OrchestratorError<Infallible>>((status, headers, body))
        })
        .build();

    Box::pin(operation.invoke(request)).await.map_err(|error| {
        let causes = || std::iter::successors(error.source(), |cause| (*cause).source());
        let (code, why) = if causes().any(|cause| cause.is::<LengthLimitError>()) {
            let why = format!("it is larger than the limit of {} MiB.", limit >> 20);
            (Code::ServiceLimitExceeded, why)
        } else if matches!(error, SdkError::DispatchFailure(_)) {
            let cause = causes().last().map(ToString::to_string).unwrap_or_default();
            let cause = if path == "/" { cause } else { cause.replace(path, "") };
            (Code::NetworkFailure, format!("{origin} is unreachable: {cause}."))
        } else {
            (Code::NetworkFailure, format!("{origin} did not answer."))
        };
        let may_have_arrived = !causes().any(is_failure_to_connect);
        Unanswered { error: Error::new(code, why), may_have_arrived }
    })
}

/// Splits a URL before its path, by hand: a URL library would re-encode what was signed.
fn split(url: &str) -> Option<(&str, &str)> {
    let host = url.find("://")? + "://".len();
    let (origin, path) = url.split_at(host + url[host..].find('/')?);
    (!origin.contains(['@', '?', '#'])).then_some((origin, path))
}

fn is_failure_to_connect(error: &(dyn StdError + 'static)) -> bool {
    error.downcast_ref().is_some_and(hyper_util::client::legacy::Error::is_connect)
        || error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::ConnectionRefused)
}

/// The SDK would otherwise read a body of any size.
#[derive(Debug)]
struct BodyLimit(usize);

impl Intercept for BodyLimit {
    fn name(&self) -> &'static str {
        "BodyLimit"
    }

    fn modify_before_deserialization(
        &self,
        context: &mut BeforeDeserializationInterceptorContextMut<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let response = context.response_mut();
        *response.body_mut() = SdkBody::from_body_1_x(Limited::new(response.take_body(), self.0));
        Ok(())
    }
}
