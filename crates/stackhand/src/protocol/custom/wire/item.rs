//! All that is remembered of one logical resource: its requests, and the physical resources behind it.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::is_default;
use super::operation::{Action, Operation};
use super::response::Reply;
use super::wake_up::{Slot, Via};
use crate::Result;
use crate::engine::{newer, unreadable};
use crate::fields::Fields;
use crate::time::from_epoch;

const FORMAT: u64 = 1;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Item {
    format: u64,
    /// In the order of their arrival.
    pub(crate) requests: Vec<Entry>,
    pub(crate) resources: Vec<Resource>,
    /// Requests up to this date may have been forgotten, so none of them runs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) horizon: u64,
}

/// Of two requests with one date, the later kind here is the later request.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    #[default]
    Create,
    Update,
    /// An Update that wanted the properties in force.
    Restore,
    Delete,
    /// A Delete whose id is a marker, or may be of CloudFormation's making.
    Undo,
}

/// One request. It outlasts its operation, and holds no property and no URL itself.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    /// A digest of the URL and of what is asked for.
    pub(crate) key: String,
    /// Milliseconds since the epoch.
    pub(crate) date: u64,
    pub(crate) kind: Kind,
    pub(crate) token: String,
    /// The physical id that the request carried.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) id: Option<String>,
    /// How many rows its properties take, if they have their own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) parts: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) foreign: Option<Foreign>,
    /// These three go when the request is over.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) operation: Option<Operation>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) wanted: Option<Digests>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) old: Option<Digests>,
}

/// Where another request keeps its state, if that is in a rule.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Foreign {
    pub(crate) via: Via,
    /// `None` if the request is over.
    pub(crate) slot: Option<Slot>,
    /// A digest of its URL.
    pub(crate) url: String,
    /// The second at which its lease ends.
    pub(crate) busy_until: u64,
}

/// Digests of a set of properties.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Digests {
    /// Of the properties as they were sent.
    pub(crate) all: String,
    /// Of the schema. The next two compare only under the same one.
    pub(crate) schema: String,
    pub(crate) create_only: String,
    pub(crate) conditional: String,
    /// What the handler calls the resource, if an earlier provider issued its physical id.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) alias: Option<String>,
}

/// How much CloudFormation can know of a physical resource.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Standing {
    /// No answer has named it.
    #[default]
    Unreported,
    /// An answer named it, which CloudFormation may have ignored.
    Reported,
    /// A request has carried its id.
    Held,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Resource {
    /// `None` while a create that has begun has identified nothing.
    pub(crate) id: Option<String>,
    /// Of the latest request that made it or carried its id.
    pub(crate) date: u64,
    pub(crate) standing: Standing,
    /// The properties in force.
    #[serde(rename = "shape", default, skip_serializing_if = "is_default")]
    pub(crate) digests: Option<Digests>,
    /// Whether those are known only as a request's old properties, or from an outdated read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) is_assumed: bool,
    /// The token of the first update that has begun a step since.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) touched_by: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) origin: Option<Origin>,
}

/// The create that made a resource.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Origin {
    pub(crate) token: String,
    pub(crate) date: u64,
    /// A digest of the id that it was to replace, or empty.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) replaces: String,
    /// Seconds since the epoch.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) identified_at: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) failed: bool,
}

impl Default for Item {
    fn default() -> Self {
        Self { format: FORMAT, requests: Vec::new(), resources: Vec::new(), horizon: 0 }
    }
}

impl Item {
    pub(crate) fn decode(state: &str) -> Result<Self> {
        let item = serde_json::from_str::<Self>(state).ok().filter(|item| item.format <= FORMAT);
        item.ok_or_else(|| match Fields::parse(state).count("format") {
            Some(format) if format > FORMAT => {
                newer(&format!("item format {format}, and this one reads up to {FORMAT}"))
            }
            _ => unreadable(),
        })
    }

    pub(crate) fn entry(&self, key: &str) -> Option<&Entry> {
        self.requests.iter().find(|entry| entry.key == key)
    }

    /// The operation of the request that has this key, unless that is over.
    pub(crate) fn operation(&self, key: &str) -> Option<&Operation> {
        self.entry(key)?.operation.as_ref()
    }

    pub(crate) fn resource(&self, id: Option<&String>) -> Option<&Resource> {
        self.resources.iter().find(|resource| id.is_some() && resource.id.as_ref() == id)
    }

    pub(crate) fn resource_mut(&mut self, id: Option<&String>) -> Option<&mut Resource> {
        self.resources.iter_mut().find(|resource| id.is_some() && resource.id.as_ref() == id)
    }
}

impl Entry {
    pub(crate) fn new(key: String, date: u64, operation: Operation) -> Self {
        let (reply, id) = (&operation.reply, operation.plan.id.clone());
        let is_undo = |id| Reply::is_marker(id) || reply.looks_made_up(id);
        let kind = match (operation.plan.action, id.as_deref()) {
            (Action::Delete, Some(id)) if is_undo(id) => Kind::Undo,
            (Action::Delete, _) => Kind::Delete,
            (_, Some(_)) => Kind::Update,
            (_, None) => Kind::Create,
        };
        let token = reply.token();
        Self { key, date, kind, token, id, operation: Some(operation), ..Self::default() }
    }

    /// Drops the URL and the properties.
    pub(crate) fn close(&mut self) {
        (self.operation, self.wanted, self.old) = (None, None, None);
    }

    /// Whether an invocation may be acting for this request at the second `now`.
    pub(crate) fn is_busy(&self, now: u64) -> bool {
        let lease = self.operation.as_ref().and_then(|operation| operation.lease.as_ref());
        lease.is_some_and(|lease| lease.until > now)
            || self.foreign.as_ref().is_some_and(|foreign| foreign.busy_until > now)
    }
}

impl Resource {
    pub(crate) fn new(id: Option<String>, date: u64, standing: Standing) -> Self {
        Self { id, date, standing, ..Self::default() }
    }

    /// Its physical id, and what the handler calls it if that differs.
    pub(crate) fn names(&self) -> impl Iterator<Item = String> {
        self.id.iter().chain(self.digests.iter().flat_map(|digests| &digests.alias)).cloned()
    }

    /// When its create identified it, and whether that create failed.
    pub(crate) fn creation(&self) -> Option<(SystemTime, bool)> {
        let origin = self.origin.as_ref()?;
        Some((from_epoch(origin.identified_at?), origin.failed))
    }

    /// Whether the request whose token starts with `token` made this.
    pub(crate) fn is_made_by(&self, token: &str) -> bool {
        self.origin.as_ref().is_some_and(|origin| origin.token.starts_with(token))
    }
}

impl Origin {
    pub(crate) fn new(token: String, date: u64, replaces: String) -> Self {
        Self { token, date, replaces, identified_at: None, failed: false }
    }
}
