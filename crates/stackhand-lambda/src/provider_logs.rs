//! A registered handler runs in CloudFormation's account, so it must ship its logs itself.

use std::time::UNIX_EPOCH;

use aws_types::SdkConfig;
use serde_json::{Value, json};
use stackhand::host::Access;
use stackhand::{Code, Result};
use stackhand_http::signed::SignedClient;

use crate::logs::Lines;

/// Never fails: logs are not worth an operation.
pub(crate) async fn deliver(provider: &SdkConfig, access: &Access, lines: Lines) {
    let Some(group) = access.log_group.as_ref().filter(|_| !lines.is_empty()) else {
        return;
    };
    if let Err(error) = put(&SignedClient::new(provider), group, &access.log_stream, lines).await {
        tracing::warn!(code = %error.code(), aws_code = error.aws_code(), "provider logs were not delivered");
    }
}

async fn put(client: &SignedClient, group: &str, stream: &str, mut lines: Lines) -> Result<()> {
    // A batch must be in order, and a clock can step back.
    lines.sort_by_key(|(time, _)| *time);
    let events = lines.into_iter().map(|(time, line)| {
        let millis = time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
        json!({"timestamp": millis, "message": line})
    });
    let stream = json!({"logGroupName": group, "logStreamName": stream});
    let mut batch = stream.clone();
    batch["logEvents"] = events.collect();
    let put = || client.json("logs", "Logs_20140328.PutLogEvents", batch.clone());
    let create_stream = || client.json("logs", "Logs_20140328.CreateLogStream", stream.clone());

    // The stream usually exists, so that case gets the single call.
    if !is_missing(put().await)? {
        return Ok(());
    }
    if is_missing(create_stream().await)? {
        let group = json!({"logGroupName": group});
        is_missing(client.json("logs", "Logs_20140328.CreateLogGroup", group).await)?;
        is_missing(create_stream().await)?;
    }
    put().await.map(drop)
}

/// Whether a call failed for want of its stream or group. What exists already counts as made.
fn is_missing(result: Result<Value>) -> Result<bool> {
    match result {
        Err(error) if error.code() == Code::NotFound => Ok(true),
        Err(error) if error.code() != Code::AlreadyExists => Err(error),
        _ => Ok(false),
    }
}
