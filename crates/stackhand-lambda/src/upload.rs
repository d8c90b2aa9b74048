//! Uploads a `Custom::` response to its presigned URL.

use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_smithy_types::body::SdkBody;
use aws_types::SdkConfig;
use stackhand::{Code, Error, Result};

use crate::transport::{exchange, split};

/// One try. No error quotes the URL, whose signature lets anyone answer for us.
pub(crate) async fn put(aws: &SdkConfig, url: &str, body: &str) -> Result<()> {
    try_put(aws, url, body).await.map_err(|error| error.context("The response upload failed"))
}

async fn try_put(aws: &SdkConfig, url: &str, body: &str) -> Result<()> {
    let malformed = || Error::new(Code::InvalidRequest, "its URL is malformed.");
    let (origin, path) = split(url).ok_or_else(malformed)?;
    let mut request = HttpRequest::new(SdkBody::from(body));
    request.set_method("PUT").map_err(|_| malformed())?;
    // The URL is signed for an empty content type.
    request.headers_mut().insert("content-type", "");
    request.headers_mut().insert("content-length", body.len().to_string());
    match exchange(aws, origin, path, request).await? {
        (200..300, ..) => Ok(()),
        // Even a 403 can pass, as from an endpoint policy, and giving up would hang the stack.
        (status, ..) => Err(Error::new(Code::ServiceInternalError, format!("HTTP {status}."))),
    }
}
