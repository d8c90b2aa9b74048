//! A request that is under way: what it is to do, and how far it has come.

use serde::{Deserialize, Serialize};

use super::is_default;
use super::properties::Payload;
use super::response::Reply;
use crate::Secret;
use crate::engine::Journal;
use crate::stamp::{Fingerprint, Stamp, short_digest};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Operation {
    pub(crate) reply: Reply,
    /// When CloudFormation stops waiting, in seconds since the epoch.
    pub(crate) expires: u64,
    /// Absent when the last invocation left in good order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) lease: Option<Lease>,
    /// Invocations in a row that died without finishing a step.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) crashes: u8,
    /// Whether any has died, so that Lambda may repeat the request.
    #[serde(rename = "died", default, skip_serializing_if = "is_default")]
    pub(crate) has_died: bool,
    /// Whether it has a rule.
    #[serde(rename = "armed", default, skip_serializing_if = "is_default")]
    pub(crate) is_armed: bool,
    /// Whether a step of the handler's method may have begun.
    #[serde(rename = "acted", default, skip_serializing_if = "is_default")]
    pub(crate) has_acted: bool,
    pub(crate) phase: Phase,
    pub(crate) journal: Journal,
    /// Those in the journal, where a later invocation could not tell them from other text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) secrets: Vec<Secret>,
    pub(crate) plan: Plan,
    pub(crate) payload: Payload,
    /// The tokens of the lost creates that leave nothing behind once the removal has ended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) cleared: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) answer: Option<Answer>,
}

/// The verdict, which is stored before it is uploaded.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Answer {
    pub(crate) succeeded: bool,
    pub(crate) body: String,
}

/// The right to act for a request.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Lease {
    pub(crate) holder: u32,
    /// Seconds since the epoch.
    pub(crate) until: u64,
}

/// The part of a request that its journal belongs to.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Phase {
    /// Waiting for earlier requests to stop.
    Queue,
    /// Finding out what earlier creates have left behind.
    Search(Search),
    /// Deleting the last of these.
    Remove(Vec<Lost>),
    /// Running the handler's method for the request itself.
    Handle,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Search {
    /// With none, nothing is remembered, and stamps and the stack's events must tell.
    #[serde(rename = "suspects")]
    pub(crate) candidates: Vec<Candidate>,
    /// Whether the properties in force are unknown, and matter.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) is_unsure: bool,
}

/// A create whose result CloudFormation may never have learnt.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Candidate {
    /// Its token, or the start of that.
    pub(crate) token: String,
    pub(crate) id: Option<String>,
    /// The second at which it was asked for.
    pub(crate) since: u64,
    /// Whether no answer that CloudFormation took can have named its resource.
    pub(crate) is_certain: bool,
    /// Whether its properties are this request's old ones.
    pub(crate) by_old: bool,
}

/// A resource that is proven lost.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Lost {
    pub(crate) id: String,
    /// Whether its properties are this request's old ones.
    pub(crate) by_old: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Action {
    #[default]
    Create,
    Update,
    Delete,
}

/// What an update's handler gets as the previous properties.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Previous {
    #[default]
    Sent,
    Wanted,
    Unknown,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub(crate) action: Action,
    /// The resource as it exists. With `Create`, it is the one being replaced.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) id: Option<String>,
    /// What the handler calls that resource, if not `id`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) alias: Option<String>,
    /// `ServiceTimeout`, in seconds.
    pub(crate) timeout: u64,
    #[serde(rename = "is", default, skip_serializing_if = "is_default")]
    pub(crate) new_fingerprint: Option<Fingerprint>,
    /// Set if the change from the old properties may need a new resource.
    #[serde(rename = "was", default, skip_serializing_if = "is_default")]
    pub(crate) old_fingerprint: Option<Fingerprint>,
    /// Whether it wants the properties in force.
    #[serde(rename = "undoes", default, skip_serializing_if = "is_default")]
    pub(crate) restores: bool,
    /// Whether the handler may ask for a new resource. If `None`, the old properties decide.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) may_replace: Option<bool>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) previous: Previous,
    /// Whether a Delete's id is known to name nothing.
    #[serde(rename = "void", default, skip_serializing_if = "is_default")]
    pub(crate) is_void: bool,
}

impl Plan {
    pub(crate) fn new(action: Action, id: Option<String>, timeout: u64) -> Self {
        let is_void = id.as_deref().is_some_and(Reply::is_marker);
        Self { action, id, timeout, is_void, ..Self::default() }
    }

    /// Makes this an update in place. If the old properties called for a replacement, they never
    /// took effect, and the handler does not get them.
    pub(crate) fn keep_resource(&mut self) {
        if self.action == Action::Create {
            self.action = Action::Update;
            self.disregard_old_properties();
        }
    }

    pub(crate) fn disregard_old_properties(&mut self) {
        self.previous = if self.restores { Previous::Wanted } else { Previous::Unknown };
    }

    /// Makes this a return to the properties in force, which never replaces anything.
    pub(crate) fn restore(&mut self) {
        (self.restores, self.may_replace) = (true, Some(false));
        self.keep_resource();
    }

    /// Whether `id` is the existing resource, by either of its names.
    pub(crate) fn is_about(&self, id: &str) -> bool {
        [&self.id, &self.alias].iter().any(|own| own.as_deref() == Some(id))
    }

    /// A digest of the id that a create by this plan replaces, or empty.
    pub(crate) fn replaced_digest(&self) -> String {
        self.id.as_deref().map(short_digest).unwrap_or_default()
    }
}

impl Operation {
    pub(crate) fn new(reply: Reply, expires: u64, journal: Journal, plan: Plan) -> Self {
        Self {
            reply,
            expires,
            lease: None,
            crashes: 0,
            has_died: false,
            is_armed: false,
            has_acted: false,
            phase: Phase::Queue,
            journal,
            secrets: Vec::new(),
            plan,
            payload: Payload::Parts(0),
            cleared: Vec::new(),
            answer: None,
        }
    }

    /// Begins `phase` with a fresh journal.
    pub(crate) fn enter(&mut self, phase: Phase) {
        // With the old id, a failed replacement would be rolled back as if it were an update in place.
        let creates = self.plan.action == Action::Create && !matches!(phase, Phase::Remove(_));
        let held = self.plan.id.clone().filter(|_| !creates);
        self.reply.id = held.unwrap_or_else(|| self.reply.marker());
        self.journal = Journal::new(self.journal.revision, self.journal.started_at);
        self.phase = phase;
    }

    /// Whether the handler's `create` is what runs.
    pub(crate) fn is_creating(&self) -> bool {
        self.plan.action == Action::Create && self.phase == Phase::Handle
    }

    /// The id that the create has reported so far.
    pub(crate) fn made_id(&self) -> Option<&String> {
        Some(&self.reply.id).filter(|id| self.is_creating() && !Reply::is_marker(id))
    }

    /// The stamp of what this request creates.
    pub(crate) fn stamp(&self) -> Stamp {
        let Self { reply, plan, .. } = self;
        Stamp {
            properties: plan.new_fingerprint.clone().unwrap_or_default(),
            replaced_id: plan.replaced_digest(),
            replaced_properties: plan.old_fingerprint.clone().unwrap_or_default(),
            ..Stamp::new(&reply.stack, &reply.logical, &reply.token())
        }
    }
}
