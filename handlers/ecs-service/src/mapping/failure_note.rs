//! The tag by which an update knows that the last one failed. With `--disable-rollback` that update's
//! properties may be this one's previous ones, although they are not live.

use aws_sdk_ecs::types::Service as Live;
use serde_json::Value;
use stackhand_ecs::tags;

use super::compare::normal;
use super::digest;
use super::properties::rows;

/// Its value is `BITS`, `BITS:FINGERPRINT` or `BITS:FINGERPRINT:refused`.
pub(crate) const FAILED_TAG: &str = "stackhand:failed";
const REFUSED: &str = ":refused";

pub(super) struct FailureNote<'a> {
    /// What the failed update sent. It is zero if there was no failure.
    pub(super) bits: u32,
    /// Of what the template that it started from states for those properties.
    fingerprint: &'a str,
    /// Whether ECS refused it, so that nothing was applied.
    pub(super) was_refused: bool,
}

impl<'a> FailureNote<'a> {
    pub(super) fn on(live: &'a Live) -> Self {
        let note = tags::get(live.tags(), FAILED_TAG).unwrap_or_default();
        let rest = note.trim_end_matches(REFUSED);
        let (bits, fingerprint) = rest.split_once(':').unwrap_or((rest, ""));
        Self { bits: bits.parse().unwrap_or(0), fingerprint, was_refused: rest != note }
    }

    /// The tag's value. `origin` is null if the update started from no valid template.
    pub(super) fn text(bits: u32, origin: &Value, was_refused: bool) -> String {
        let ending = if was_refused { REFUSED } else { "" };
        match origin {
            Value::Null => bits.to_string(),
            origin => format!("{bits}:{}{ending}", fingerprint(bits, origin)),
        }
    }

    pub(super) fn started_from(&self, template: &Value) -> bool {
        self.fingerprint == fingerprint(self.bits, template)
    }
}

fn fingerprint(bits: u32, template: &Value) -> String {
    let values = rows(bits).map(|row| normal(row, &template[row.name], template));
    digest(&values.collect::<Value>().to_string())
}
