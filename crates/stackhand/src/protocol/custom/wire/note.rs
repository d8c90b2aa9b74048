//! What a slot holds once the request that it kept is over.

use serde::{Deserialize, Serialize};

use super::is_default;
use super::operation::Operation;
use crate::stamp::Stamp;

/// Takes the place of a request that is over and has no table, and stops any further delivery of it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Note {
    /// The second since the epoch from which a tick removes the note.
    pub(crate) until: u64,
    /// A digest of the response URL.
    pub(crate) url: String,
    /// Whether the request is known never to have been answered.
    #[serde(rename = "stopped", default, skip_serializing_if = "is_default")]
    pub(crate) is_stopped: bool,
    /// For the next request, which may have to remove what this one made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) lost: Option<LostCreate>,
}

/// A create or a replacement that may have made something unknown to CloudFormation.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct LostCreate {
    pub(super) stamp: Stamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    token: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) id: Option<String>,
}

impl LostCreate {
    pub(crate) fn of(operation: &Operation) -> Option<Self> {
        let id = operation.made_id().filter(|id| !operation.plan.is_about(id)).cloned();
        let token = Some(operation.reply.token());
        operation.is_creating().then(|| Self { stamp: operation.stamp(), token, id })
    }

    pub(super) fn token(&self) -> String {
        self.token.clone().unwrap_or_else(|| self.stamp.request.clone())
    }
}
