//! The input of a rule or a schedule: a pointer into the table, a whole operation, or a note.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::is_default;
use super::note::Note;
use super::operation::{Answer, Lease, Operation};
use super::response::Reply;
use crate::fields::Fields;
use crate::text::{ascii_json, digest};
use crate::{Error, Result};

/// The key that tells a wake-up from other events. Its value is the format's version.
pub(in crate::protocol) const FORMAT_KEY: &str = "stackhand";
pub(super) const FORMAT: u64 = 3;
/// Notes have not changed since. One must also stop an invocation of that release, which can run on
/// for 15 minutes after an upgrade.
const NOTE_FORMAT: u64 = 2;

/// The service that wakes an operation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Via {
    /// An EventBridge rule.
    #[default]
    Rule,
    /// An EventBridge Scheduler schedule.
    Schedule,
}

/// The place of one input: a target of a rule, or a schedule. IAM policies rely on its name's prefix.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    name: String,
    /// Tells apart the requests that format 2 kept under one name. It starts with their arrival.
    pub(super) ticket: Option<String>,
}

impl Slot {
    fn named(parts: &[&str], ticket: Option<String>) -> Self {
        Self { name: format!("stackhand-{}", digest(parts)), ticket }
    }

    /// Where a request keeps its state if it has no table. With a ticket, where format 2 kept it.
    pub(crate) fn of_request(reply: &Reply, ticket: Option<String>) -> Self {
        match ticket {
            Some(_) => Self::named(&["resource", &reply.stack, &reply.logical], ticket),
            None => Self::named(&[&reply.token(), "wake-up"], None),
        }
    }

    /// Where the pointer to a request in the table is.
    pub(crate) fn of_entry(item: &str, request: &str) -> Self {
        Self::named(&["entry", item, request], None)
    }

    /// The rule's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The target's id.
    pub fn id(&self) -> String {
        self.ticket.clone().unwrap_or_else(|| "stackhand".to_owned())
    }

    /// Whether other slots can have the same name.
    pub fn is_shared(&self) -> bool {
        self.ticket.is_some()
    }

    /// A slot that nothing ever uses, for trying out a permission.
    #[must_use]
    pub fn probe(&self) -> Self {
        Self { name: format!("{}-probe", self.name), ticket: None }
    }
}

/// Names a request in the table, and nothing that is in it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Pointer {
    pub(crate) item: String,
    pub(crate) request: String,
    /// The second from which a tick that cannot read the table gives up.
    pub(crate) expires: u64,
    /// Set if the function serves several types.
    #[serde(rename = "type", default, skip_serializing_if = "is_default")]
    pub(crate) resource_type: Option<String>,
}

#[derive(Clone)]
pub(crate) enum Content {
    Pointer(Pointer),
    /// The state is the input itself.
    Operation(Reply),
    Note(Note),
}

/// A slot's input. As a tick it may be a minute old, so it only says where the current state is.
#[derive(Clone)]
pub struct WakeUp {
    pub(crate) via: Via,
    pub(crate) slot: Slot,
    pub(crate) content: Content,
    pub(crate) input: String,
}

#[derive(Serialize)]
struct Envelope<'a, T> {
    stackhand: u64,
    via: Via,
    #[serde(skip_serializing_if = "Option::is_none")]
    ticket: Option<&'a String>,
    #[serde(flatten)]
    content: T,
}

impl WakeUp {
    /// Reads a slot's input.
    pub fn parse(input: &str) -> Result<Self> {
        let fields = Fields::parse(input);
        let ticket = fields.get("ticket");
        let (slot, content) = match (fields.get("reply"), fields.get("note"), fields.text("name")) {
            (Some(reply), ..) => (Slot::of_request(&reply, ticket), Content::Operation(reply)),
            (None, Some(note), Some(name)) => (Slot { name, ticket }, Content::Note(note)),
            _ => {
                let pointer: Pointer = serde_json::from_str(input).map_err(|_| {
                    Error::internal("The wake-up names no request, and has no reply address.")
                })?;
                (Slot::of_entry(&pointer.item, &pointer.request), Content::Pointer(pointer))
            }
        };
        Ok(Self { via: fields.get("via").unwrap_or_default(), slot, content, input: input.into() })
    }

    pub(crate) fn encode_pointer(via: Via, content: &Pointer) -> String {
        ascii_json(&Envelope { stackhand: FORMAT, via, ticket: None, content })
    }

    /// Anyone who lists rules could read an answer, so it is left out. The journal leads to it again.
    pub(crate) fn encode_operation(via: Via, slot: &Slot, operation: &Operation) -> String {
        let mut content = json!(Operation { answer: None, ..operation.clone() });
        if operation.answer.is_some() {
            content["ended"] = true.into();
        }
        ascii_json(&Envelope { stackhand: FORMAT, via, ticket: slot.ticket.as_ref(), content })
    }

    /// The most that an operation's input takes apart from its journal and its physical id.
    pub(crate) fn fixed_size(via: Via, slot: &Slot, operation: &Operation) -> usize {
        let lease = Some(Lease { holder: u32::MAX, until: 99_999_999_999 });
        let widest = Operation {
            lease,
            crashes: u8::MAX,
            has_died: true,
            has_acted: true,
            answer: Some(Answer::default()),
            ..operation.clone()
        };
        let variable = ascii_json(&operation.journal).len() + ascii_json(&operation.reply.id).len();
        Self::encode_operation(via, slot, &widest).len() - variable
    }

    pub(crate) fn encode_note(via: Via, slot: &Slot, note: &Note) -> String {
        let content = json!({"name": slot.name, "note": note});
        ascii_json(&Envelope { stackhand: NOTE_FORMAT, via, ticket: slot.ticket.as_ref(), content })
    }

    /// The slot that this came from.
    pub fn slot(&self) -> &Slot {
        &self.slot
    }

    /// The type of the operation's resource, if it was [kept](super::CustomEvent::keep_type).
    pub fn resource_type(&self) -> Option<&str> {
        match &self.content {
            Content::Pointer(pointer) => pointer.resource_type.as_deref(),
            Content::Operation(reply) => reply.resource_type.as_deref(),
            Content::Note(_) => None,
        }
    }

    /// Whether this only recalls a request that is over.
    pub fn is_note(&self) -> bool {
        matches!(self.content, Content::Note(_))
    }

    /// A digest of the URL of the request whose state or note this is.
    pub(crate) fn url_digest(&self) -> Option<String> {
        match &self.content {
            Content::Pointer(_) => None,
            Content::Operation(reply) => Some(reply.url_digest()),
            Content::Note(note) => Some(note.url.clone()),
        }
    }
}
