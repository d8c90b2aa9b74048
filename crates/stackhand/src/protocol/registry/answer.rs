//! A registry handler's progress event. Keys are left out rather than null, as `cfn test` demands.

use std::time::Duration;

use serde_json::{Value, json};

use crate::engine::{Journal, unreadable};
use crate::schema::without_nulls;
use crate::text::{ascii_json, digest, plain_text, shorten};
use crate::{Error, Result, Secret, secret};

const LONGEST_MESSAGE: usize = 3000;
const JOURNAL_KEY: &str = "stackhand";
/// A fingerprint of the message that went out with this context.
const REPORTED_KEY: &str = "said";
/// A bit for each part of the identifier that the template could have stated, and did not.
const GENERATED_KEY: &str = "made";
/// The secrets that the journal holds, perhaps inside other text, so that they stay known as such.
const SECRETS_KEY: &str = "hidden";

pub(super) fn success(model: Option<Value>) -> Value {
    without_nulls(json!({"status": "SUCCESS", "resourceModel": model}))
}

pub(super) fn page(models: Vec<Value>, next_token: Option<&str>) -> Value {
    without_nulls(json!({"status": "SUCCESS", "resourceModels": models, "nextToken": next_token}))
}

pub(super) fn failure(error: &Error, model: Option<Value>) -> Value {
    let message =
        if error.message().is_empty() { &error.code().to_string() } else { error.message() };
    without_nulls(json!({
        "status": "FAILED",
        "errorCode": error.code(),
        "message": shorten(&plain_text(&secret::mask(message)), LONGEST_MESSAGE),
        "resourceModel": model,
    }))
}

pub(super) fn in_progress(
    model: Value,
    journal: &Journal,
    generated: u64,
    message: Option<String>,
    delay: Duration,
) -> Value {
    // The journal is one string, in case CloudFormation turns a context's scalars into strings.
    let mut context = json!({JOURNAL_KEY: ascii_json(journal)});
    if generated != 0 {
        context[GENERATED_KEY] = generated.to_string().into();
    }
    let secrets = secret::within(journal);
    if !secrets.is_empty() {
        context[SECRETS_KEY] = ascii_json(&secrets).into();
    }
    if let Some(message) = &message {
        context[REPORTED_KEY] = fingerprint(message).into();
    }
    without_nulls(json!({
        "status": "IN_PROGRESS",
        "message": message.as_deref().map(plain_text),
        "callbackContext": context,
        "callbackDelaySeconds": delay.as_secs_f64().ceil() as u64,
        "resourceModel": model,
    }))
}

pub(super) fn journal_in(context: &Value, revision: u32) -> Result<Journal> {
    // Reading a `Secret` is what makes it known.
    let _ = context[SECRETS_KEY].as_str().map(serde_json::from_str::<Vec<Secret>>);
    let stored = context[JOURNAL_KEY].as_str().and_then(|text| serde_json::from_str(text).ok());
    Journal::open(&stored.ok_or_else(unreadable)?, revision)
}

pub(super) fn generated_in(context: &Value) -> u64 {
    context[GENERATED_KEY].as_str().and_then(|bits| bits.parse().ok()).unwrap_or_default()
}

/// Whether `message` went out with the answer that `context` came from.
pub(super) fn was_reported(context: &Value, message: &str) -> bool {
    context[REPORTED_KEY] == fingerprint(message)
}

fn fingerprint(message: &str) -> String {
    digest(&[message])[..4].to_owned()
}
