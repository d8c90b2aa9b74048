//! What every explainer reads with.

use std::time::SystemTime;

use aws_types::SdkConfig;
use stackhand::{Code, Result, secs};
use tokio::time::timeout;

use crate::signed::SignedClient;

/// The clients, for one round of explanations.
pub(crate) struct Reads {
    pub(super) cloudformation: aws_sdk_cloudformation::Client,
    pub(super) logs: aws_sdk_cloudwatchlogs::Client,
    pub(super) signed: SignedClient,
    pub(super) now: SystemTime,
    pub(super) log_lines: usize,
}

impl Reads {
    pub(super) fn new(config: &SdkConfig, log_lines: usize) -> Self {
        Self {
            cloudformation: aws_sdk_cloudformation::Client::new(config),
            logs: aws_sdk_cloudwatchlogs::Client::new(config),
            signed: SignedClient::new(config),
            now: config.time_source().unwrap_or_default().now(),
            log_lines,
        }
    }
}

/// Makes a read that needs `permission`. If it fails other than by finding nothing, a note says so.
pub(super) async fn read<T>(
    permission: &str,
    notes: &mut Vec<String>,
    call: impl Future<Output = Result<T>>,
) -> Result<T, Code> {
    let (code, note) = match timeout(secs(20), Box::pin(call)).await {
        Ok(Ok(answer)) => return Ok(answer),
        Ok(Err(error)) if error.code() == Code::NotFound => return Err(Code::NotFound),
        Ok(Err(error)) if error.code() == Code::AccessDenied => {
            (error.code(), format!("With {permission}, more could be told."))
        }
        Ok(Err(error)) => (error.code(), format!("{permission} failed: {}", error.message())),
        Err(_) => (Code::NetworkFailure, format!("{permission} was not answered in time.")),
    };
    notes.push(note);
    Err(code)
}
