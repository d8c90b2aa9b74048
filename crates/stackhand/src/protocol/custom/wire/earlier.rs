//! Reads the operations that are kept in rules, those of wake-up formats 1 and 2 included.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::properties::Difference;
use super::wake_up::FORMAT;
use super::{
    Action, Answer, Content, Entry, FORMAT_KEY, Foreign, Item, Kind, Lost, Operation, Origin,
    Phase, Plan, Properties, Reply, Resource, Search, Standing, Suspect, WakeUp, unpack,
};
use crate::Result;
use crate::engine::{Definition, Journal, newer, unreadable};
use crate::protocol::fields::Fields;
use crate::stamp::Stamp;

/// A create or a replacement that may have made something unknown to CloudFormation.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct LostCreate {
    stamp: Stamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    token: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    id: Option<String>,
}

impl LostCreate {
    pub(crate) fn of(operation: &Operation) -> Option<Self> {
        let id = operation.made_id().filter(|id| !operation.plan.is_about(id)).cloned();
        let token = Some(operation.reply.token());
        operation.is_creating().then(|| Self { stamp: operation.stamp(), token, id })
    }

    /// What the operation in `stored` may have made.
    pub(crate) fn in_slot(stored: &WakeUp, definition: &Definition) -> Option<Self> {
        let Content::Operation(reply) = &stored.content else { return None };
        Self::of(&operation(stored, reply, definition))
    }

    fn token(&self) -> String {
        self.token.clone().unwrap_or_else(|| self.stamp.request.clone())
    }

    fn resource(&self, date: u64, standing: Standing) -> Resource {
        let origin = Origin::new(self.token(), date, self.stamp.replaced_id.clone());
        Resource { origin: Some(origin), ..Resource::new(self.id.clone(), date, standing) }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum EarlierPhase {
    Queue,
    Search(Option<LostCreate>),
    Remove(LostCreate),
    Handle,
}

#[derive(Deserialize)]
struct EarlierPlan {
    #[serde(flatten)]
    plan: Plan,
    properties: Option<Value>,
    old: Option<Difference>,
    /// An update's old properties or a delete's own, if they were invalid.
    invalid: Option<Difference>,
}

/// The operation in a slot. One that cannot be resumed has the reason for its answer.
fn operation(stored: &WakeUp, reply: &Reply, definition: &Definition) -> Operation {
    let fields = Fields::parse(&stored.input);
    let opened = match fields.count(FORMAT_KEY).unwrap_or_default() {
        FORMAT => serde_json::from_str(&stored.input).map_err(|_| unreadable()),
        ..FORMAT => migrate(&fields, reply, definition),
        format => {
            Err(newer(&format!("wake-up format {format}, and this one reads up to {FORMAT}")))
        }
    };
    let mut operation = opened.unwrap_or_else(|error| {
        let (expires, journal) = (fields.count("expires").unwrap_or_default(), Journal::new(0, 0));
        let plan = Plan::new(Action::Update, Some(reply.id.clone()), u64::MAX);
        let answer = Some(Answer { succeeded: false, body: reply.failure(&error) });
        let operation = Operation::new(reply.clone(), expires, journal, plan);
        Operation { answer, phase: Phase::Handle, ..operation }
    });
    operation.lease = fields.get("lease");
    operation
}

fn migrate(fields: &Fields<'_>, reply: &Reply, definition: &Definition) -> Result<Operation> {
    let mut journal = Journal::open(&fields.get::<Value>("journal").unwrap_or_default(), u32::MAX)?;
    let earlier = fields.get("plan").or_else(|| unpack(&fields.text("packed")?));
    let EarlierPlan { mut plan, properties, old, invalid } = earlier.ok_or_else(unreadable)?;
    let properties = match plan.action {
        Action::Delete => {
            Properties { new: properties.or(invalid.map(|it| it.apply(&Value::Null))), old: None }
        }
        _ => Properties { new: properties, old: old.or(invalid) },
    };
    if let Some((id, properties)) = plan.id.as_ref().zip(properties.new.as_ref()) {
        plan.is_void = Reply::is_marker(id);
        if !plan.is_void && !reply.looks_made_up(id) {
            plan.alias = definition.translate_id(id, properties)?;
        }
    }
    plan.may_replace = plan.restores.then_some(false);

    let by_old = plan.action != Action::Delete;
    let phase = if fields.has("phase") { fields.get("phase") } else { Some(EarlierPhase::Handle) };
    let phase = phase.ok_or_else(unreadable)?;
    if let EarlierPhase::Search(Some(lost)) | EarlierPhase::Remove(lost) = &phase {
        let original = &lost.stamp.replaced_properties;
        match plan.new_fingerprint.clone().filter(|_| by_old) {
            Some(wanted) if wanted == *original => plan.restore(),
            Some(wanted) if wanted.create_only == original.create_only => plan.keep_resource(),
            _ => plan.is_void = !by_old,
        }
    }
    let phase = match phase {
        EarlierPhase::Queue => Phase::Queue,
        EarlierPhase::Handle => Phase::Handle,
        // A search only reads, so it can begin again.
        EarlierPhase::Search(lost) => {
            journal = Journal::new(journal.revision, journal.started_at);
            let token = lost.map(|lost| lost.token());
            let token = token.or_else(|| Some(Reply::marked_token(plan.id.as_ref()?)?.to_owned()));
            let suspect = |token| Suspect { token, id: None, since: 0, is_certain: true, by_old };
            Phase::Search(Search {
                suspects: token.map(suspect).into_iter().collect(),
                is_unsure: by_old,
            })
        }
        EarlierPhase::Remove(LostCreate { id, .. }) => {
            Phase::Remove(vec![Lost { id: id.ok_or_else(unreadable)?, by_old }])
        }
    };
    Ok(Operation {
        crashes: fields.get("crashes").unwrap_or_default(),
        has_died: fields.count("crashes") > Some(0),
        is_armed: true,
        has_acted: true,
        phase,
        payload: properties.payload(),
        ..Operation::new(reply.clone(), fields.count("expires").unwrap_or_default(), journal, plan)
    })
}

/// Of the slots that hold the request whose URL has the digest `url`, the one that counts: a note,
/// or else the first that has finished a step, or else the first.
pub(crate) fn own<'a>(listing: &'a [WakeUp], url: &str) -> Option<&'a WakeUp> {
    let has_progress = |it: &WakeUp| Fields::parse(&it.input).nested("journal").has("s");
    let twins = listing.iter().filter(|it| it.url_digest().as_deref() == Some(url));
    twins.min_by_key(|it| (!it.is_note(), !has_progress(it), &it.slot.ticket))
}

/// What `listing` shows of a resource. The operation in the slot `own` gets its key, and every other
/// request is foreign.
pub(crate) fn item(
    listing: &[WakeUp],
    own: Option<(&WakeUp, &str)>,
    definition: &Definition,
) -> Item {
    let mut item = Item::default();
    for stored in listing {
        let url = stored.url_digest().unwrap_or_default();
        let key = match own.filter(|(own, _)| own.url_digest().as_ref() == Some(&url)) {
            Some((own, _)) if own.slot != stored.slot => continue,
            own => own.map(|(_, key)| key.to_owned()),
        };
        let ticket = stored.slot.ticket.as_ref().and_then(|ticket| ticket.split('-').next());
        let arrival = ticket.and_then(|digits| u64::from_str_radix(digits, 16).ok());
        let mut foreign = Foreign { via: stored.via, slot: None, url, busy_until: 0 };
        let mut entry = match &stored.content {
            Content::Pointer(_) => continue,
            Content::Note(note) => {
                let date = arrival.unwrap_or_default();
                let standing =
                    if note.is_stopped { Standing::Unreported } else { Standing::Reported };
                item.resources.extend(note.lost.iter().map(|it| it.resource(date, standing)));
                // It undoes nothing, and so takes no part in the order.
                Entry::closed(foreign.url.clone(), date, Kind::Undo)
            }
            Content::Operation(reply) => {
                let operation = operation(stored, reply, definition);
                let begun = arrival.unwrap_or(operation.journal.started_at.saturating_mul(1000));
                let date = reply.date().map_or(begun, |date| date.saturating_mul(1000));
                if let Some(key) = key {
                    item.requests.push(Entry::new(key, date, operation));
                    continue;
                }
                let has_ended = Fields::parse(&stored.input).has("ended");
                let standing = if has_ended { Standing::Reported } else { Standing::Unreported };
                item.resources
                    .extend(LostCreate::of(&operation).map(|it| it.resource(date, standing)));
                if !has_ended {
                    foreign.slot = Some(stored.slot.clone());
                    foreign.busy_until = operation.lease.as_ref().map_or(0, |lease| lease.until);
                }
                Entry::new(foreign.url.clone(), date, operation)
            }
        };
        entry.close();
        item.requests.push(Entry { foreign: Some(foreign), ..entry });
    }
    item
}
