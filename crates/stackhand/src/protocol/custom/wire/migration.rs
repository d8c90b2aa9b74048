//! Opens an operation that wake-up format 1 or 2 stored.

use serde::Deserialize;
use serde_json::Value;

use super::note::LostCreate;
use super::operation::{Action, Candidate, Lost, Operation, Phase, Plan, Search};
use super::properties::{Difference, Properties, unpack};
use super::response::Reply;
use crate::Result;
use crate::engine::{Definition, Journal, unreadable};
use crate::fields::Fields;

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

pub(super) fn migrate(
    fields: &Fields<'_>,
    reply: &Reply,
    definition: &Definition,
) -> Result<Operation> {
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
            let candidate =
                |token| Candidate { token, id: None, since: 0, is_certain: true, by_old };
            Phase::Search(Search {
                candidates: token.map(candidate).into_iter().collect(),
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
