//! One unsigned HTTP exchange, over the SDK's connection pool.

use std::convert::Infallible;
use std::error::Error as _;
use std::io;

use aws_smithy_runtime::client::orchestrator::operation::{Operation, OperationBuilder};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse, OrchestratorError};
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_runtime_api::http::Headers;
use aws_smithy_types::timeout::TimeoutConfig;
use aws_types::SdkConfig;
use stackhand::{Code, Error, Result};

/// Why an exchange has no answer.
pub(crate) struct Unanswered {
    pub(crate) error: Error,
    /// False only if the server surely never saw the request.
    pub(crate) may_have_arrived: bool,
}

impl From<Unanswered> for Error {
    fn from(unanswered: Unanswered) -> Self {
        unanswered.error
    }
}

/// One try, for the status, headers and body. No error quotes `path`, which may hold a signature.
pub(crate) async fn exchange(
    aws: &SdkConfig,
    origin: &str,
    path: &str,
    request: HttpRequest,
) -> Result<(u16, Headers, Vec<u8>), Unanswered> {
    let unsent = |error| Unanswered { error, may_have_arrived: false };
    let operation = sending(aws, origin, path, request).map_err(unsent)?;
    let operation = operation.deserializer(|response: &HttpResponse| {
        let body = response.body().bytes().unwrap_or_default().to_vec();
        Ok::<_, OrchestratorError<Infallible>>((
            response.status().as_u16(),
            response.headers().clone(),
            body,
        ))
    });
    let operation = operation.build();
    Box::pin(operation.invoke(())).await.map_err(|error| Unanswered {
        may_have_arrived: !std::iter::successors(error.source(), |it| (*it).source())
            .any(is_failure_to_connect),
        error: unanswered(&error, origin, path),
    })
}

fn is_failure_to_connect(error: &(dyn std::error::Error + 'static)) -> bool {
    error.downcast_ref().is_some_and(hyper_util::client::legacy::Error::is_connect)
        || error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::ConnectionRefused)
}

/// An operation that sends `request` once, and still needs a way to read the answer.
pub(crate) fn sending(
    aws: &SdkConfig,
    origin: &str,
    path: &str,
    mut request: HttpRequest,
) -> Result<OperationBuilder> {
    let http = aws
        .http_client()
        .ok_or_else(|| Error::new(Code::InternalFailure, "there is no HTTP client."))?;
    request.set_uri(path).map_err(|_| Error::new(Code::InvalidRequest, "its URL is malformed."))?;
    let mut operation = Operation::builder()
        .service_name("http")
        .operation_name("Exchange")
        .http_client(http)
        .endpoint_url(origin)
        .no_auth()
        .no_retry()
        .with_connection_poisoning()
        .timeout_config(aws.timeout_config().cloned().unwrap_or_else(TimeoutConfig::disabled));
    if let Some(sleep) = aws.sleep_impl() {
        operation = operation.sleep_impl(sleep);
    }
    Ok(operation.serializer(move |()| {
        request.try_clone().ok_or_else(|| "the body cannot be sent twice".into())
    }))
}

/// Why no answer came, without `path`.
pub(crate) fn unanswered(
    error: &SdkError<Infallible, HttpResponse>,
    origin: &str,
    path: &str,
) -> Error {
    let why = match error {
        SdkError::DispatchFailure(_) => {
            let innermost = std::iter::successors(error.source(), |error| (*error).source()).last();
            let cause = innermost.map(ToString::to_string).unwrap_or_default();
            format!(
                "{origin} is unreachable: {}.",
                if path == "/" { cause } else { cause.replace(path, "") }
            )
        }
        _ => format!("{origin} did not answer."),
    };
    Error::new(Code::NetworkFailure, why)
}

/// Splits a presigned URL before its path, by hand: a URL library would re-encode what was signed.
pub(crate) fn split(url: &str) -> Option<(&str, &str)> {
    let host = url.find("://")? + "://".len();
    Some(url.split_at(host + url[host..].find('/')?))
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt;
    use tokio::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn only_a_failure_to_connect_shows_that_a_request_never_arrived() {
        let aws = SdkConfig::builder().http_client(crate::https::client()).build();
        let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
        for (scheme, arrives) in [("http", true), ("https", false)] {
            let origin = format!("{scheme}://{}", server.local_addr().unwrap());
            let hang_up = async { server.accept().await.unwrap().0.read_u8().await.unwrap() };
            let sent = exchange(&aws, &origin, "/", HttpRequest::empty());
            assert_eq!(tokio::join!(sent, hang_up).0.unwrap_err().may_have_arrived, arrives);
        }
    }
}
