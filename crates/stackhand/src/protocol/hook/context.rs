//! What a hook keeps in its callback context.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::engine::Journal;
use crate::text::ascii_json;
use crate::{Error, Result, Secret, secret};

const KEY: &str = "stackhand";

#[derive(Serialize, Deserialize)]
pub(super) struct Context {
    /// How many invocations there have been.
    pub(super) invocations: u64,
    pub(super) journal: Journal,
    /// Those that the journal holds, perhaps inside other text. Reading them makes them known again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    secrets: Vec<Secret>,
}

impl Context {
    pub(super) fn new(invocations: u64, journal: Journal) -> Self {
        Self { invocations, secrets: secret::within(&journal), journal }
    }

    /// `None` on a first invocation. It takes either form that [`to_wire`](Self::to_wire) gives.
    pub(super) fn from_wire(context: &Value) -> Result<Option<Self>> {
        if context.is_null() || context == "" || context == "{}" || *context == json!({}) {
            return Ok(None);
        }
        let text = context.as_str().or(context[KEY].as_str()).unwrap_or_default();
        serde_json::from_str(text).map(Some).map_err(|_| {
            Error::internal(
                "The callbackContext is not one that this hook wrote. Run the operation again.",
            )
        })
    }

    /// The guide gives a Lambda hook's context as a string, and AWS's libraries a registry hook's as an
    /// object.
    pub(super) fn to_wire(&self, is_lambda_hook: bool) -> Value {
        let text = ascii_json(self);
        if is_lambda_hook { text.into() } else { json!({KEY: text}) }
    }
}
