//! Requests to CloudFormation's presigned URLs. Each is one try, and no error quotes the URL's path or
//! signature, nor a refusal's body, in which S3 repeats them.

use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_types::SdkConfig;
use stackhand::{Code, Error, Result};
use stackhand_http::exchange;

/// Uploads a `Custom::` response.
pub(crate) async fn upload(aws: &SdkConfig, url: &str, body: &str) -> Result<()> {
    let mut request = HttpRequest::new(body.into());
    request.set_method("PUT").map_err(Error::other)?;
    // The URL is signed for an empty content type.
    request.headers_mut().insert("content-type", "");
    request.headers_mut().insert("content-length", body.len().to_string());
    let error = match exchange(aws, url, request, usize::MAX).await {
        Ok((200..300, ..)) => return Ok(()),
        // Even a 403 can pass, as from an endpoint policy, and giving up would hang the stack.
        Ok((status, ..)) => Error::new(Code::ServiceInternalError, format!("HTTP {status}.")),
        Err(unanswered) => unanswered.error,
    };
    Err(error.context("The response upload failed"))
}

/// Downloads a hook's payload, of at most `limit` bytes.
pub(crate) async fn download(aws: &SdkConfig, url: &str, limit: usize) -> Result<Vec<u8>> {
    match exchange(aws, url, HttpRequest::empty(), limit).await? {
        (200, _, body) => Ok(body),
        (status, ..) => Err(Error::new(Code::of_http_status(status), format!("HTTP {status}."))),
    }
}
