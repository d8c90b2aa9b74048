//! A registry handler's progress event. Keys are left out rather than null, as `cfn test` demands.

use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use crate::engine::{Journal, unreadable};
use crate::text::{ascii_json, digest, plain_text, shorten};
use crate::{Code, Error, Result, Secret, secret};

const LONGEST_MESSAGE: usize = 3000;
const JOURNAL_KEY: &str = "stackhand";
/// A fingerprint of the message that went out with this context.
const REPORTED_KEY: &str = "said";
/// A bit for each part of the identifier that the template could have stated, and did not.
const GENERATED_KEY: &str = "made";
/// The secrets that the journal holds, perhaps inside other text, so that they stay known as such.
const SECRETS_KEY: &str = "hidden";

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Answer {
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    error_code: Option<Code>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    callback_context: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    callback_delay_seconds: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resource_model: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resource_models: Option<Vec<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_token: Option<String>,
}

impl Answer {
    pub(super) fn success(resource_model: Option<Value>) -> Self {
        Self { status: "SUCCESS", resource_model, ..Self::default() }
    }

    pub(super) fn page(models: Vec<Value>, next_token: Option<String>) -> Self {
        Self { resource_models: Some(models), next_token, ..Self::success(None) }
    }

    pub(super) fn failure(error: &Error, resource_model: Option<Value>) -> Self {
        let message =
            if error.message().is_empty() { &error.code().to_string() } else { error.message() };
        Self {
            status: "FAILED",
            error_code: Some(error.code()),
            message: Some(shorten(&plain_text(&secret::mask(message)), LONGEST_MESSAGE)),
            resource_model,
            ..Self::default()
        }
    }

    pub(super) fn in_progress(
        model: Value,
        journal: &Journal,
        generated: u64,
        message: Option<String>,
        delay: Duration,
    ) -> Self {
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
        Self {
            status: "IN_PROGRESS",
            message: message.as_deref().map(plain_text),
            callback_context: Some(context),
            callback_delay_seconds: Some(delay.as_secs_f64().ceil() as u64),
            resource_model: Some(model),
            ..Self::default()
        }
    }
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
