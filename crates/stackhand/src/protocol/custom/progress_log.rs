//! Logs progress messages, which the `Custom::` protocol has no way to send.

use serde_json::Value;

use super::wire::Properties;
use crate::secret;
use crate::text::{plain_text, shorten};

/// A shorter value would match inside ordinary words and counts.
const SHORTEST_HIDDEN: usize = 3;
const LONGEST_LINE: usize = 1000;

pub(super) struct ProgressLog {
    /// The texts among the properties.
    values: Vec<String>,
    last: Option<String>,
}

impl ProgressLog {
    pub(super) fn new(properties: &Properties) -> Self {
        let mut values = Vec::new();
        properties.new.iter().chain(&properties.old()).for_each(|it| gather(it, &mut values));
        Self { values, last: None }
    }

    /// Logs `message` if it is new, with any property's value that it quotes hidden.
    pub(super) fn note(&mut self, message: Option<String>) {
        let Some(message) = message.filter(|message| self.last.as_ref() != Some(message)) else {
            return;
        };
        let progress = shorten(&plain_text(&secret::hide(&message, &self.values)), LONGEST_LINE);
        tracing::info!(progress, "progress");
        self.last = Some(message);
    }
}

fn gather(value: &Value, into: &mut Vec<String>) {
    match value {
        Value::String(text) if text.len() >= SHORTEST_HIDDEN => into.push(text.clone()),
        Value::Array(items) => items.iter().for_each(|item| gather(item, into)),
        Value::Object(object) => object.values().for_each(|item| gather(item, into)),
        _ => {}
    }
}
