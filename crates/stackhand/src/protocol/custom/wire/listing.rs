//! Reads a listing of slots as an item, so that the machine can run on requests that are kept in rules.

use super::item::{Entry, Foreign, Item, Kind, Origin, Resource, Standing};
use super::migration::migrate;
use super::note::LostCreate;
use super::operation::{Action, Answer, Operation, Phase, Plan};
use super::response::Reply;
use super::wake_up::{Content, FORMAT, FORMAT_KEY, WakeUp};
use crate::engine::{Definition, Journal, newer, unreadable};
use crate::fields::Fields;

/// The key of the request that an invocation works on.
pub(crate) const OWN_KEY: &str = "own";

/// Of the slots that hold the request whose URL has the digest `url`, the one that counts: a note,
/// or else the first that has finished a step, or else the first.
pub(crate) fn find<'a>(listing: &'a [WakeUp], url: &str) -> Option<&'a WakeUp> {
    let has_progress = |it: &WakeUp| Fields::parse(&it.input).nested("journal").has("s");
    let twins = listing.iter().filter(|it| it.url_digest().as_deref() == Some(url));
    twins.min_by_key(|it| (!it.is_note(), !has_progress(it), &it.slot.ticket))
}

/// What `listing` shows of a resource. Every request but the one in the slot `own` is foreign.
pub(crate) fn item(listing: &[WakeUp], own: Option<&WakeUp>, definition: &Definition) -> Item {
    let mut item = Item::default();
    for stored in listing {
        let url = stored.url_digest().unwrap_or_default();
        let own = own.filter(|own| own.url_digest().as_ref() == Some(&url));
        if own.is_some_and(|own| own.slot != stored.slot) {
            continue;
        }
        let ticket = stored.slot.ticket.as_ref().and_then(|ticket| ticket.split('-').next());
        let arrival = ticket.and_then(|digits| u64::from_str_radix(digits, 16).ok());
        let mut foreign = Foreign { via: stored.via, slot: None, url, busy_until: 0 };
        let mut entry = match &stored.content {
            Content::Pointer(_) => continue,
            Content::Note(note) => {
                let date = arrival.unwrap_or_default();
                let standing =
                    if note.is_stopped { Standing::Unreported } else { Standing::Reported };
                item.resources.extend(note.lost.iter().map(|it| resource(it, date, standing)));
                // It undoes nothing, and so takes no part in the order.
                Entry { key: foreign.url.clone(), date, kind: Kind::Undo, ..Entry::default() }
            }
            Content::Operation(reply) => {
                let operation = operation(stored, reply, definition);
                let begun = arrival.unwrap_or(operation.journal.started_at.saturating_mul(1000));
                let date = reply.date().map_or(begun, |date| date.saturating_mul(1000));
                if own.is_some() {
                    item.requests.push(Entry::new(OWN_KEY.to_owned(), date, operation));
                    continue;
                }
                let has_ended = Fields::parse(&stored.input).has("ended");
                let standing = if has_ended { Standing::Reported } else { Standing::Unreported };
                item.resources
                    .extend(LostCreate::of(&operation).map(|it| resource(&it, date, standing)));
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

/// What the operation in `stored` may have made.
pub(crate) fn lost_create(stored: &WakeUp, definition: &Definition) -> Option<LostCreate> {
    let Content::Operation(reply) = &stored.content else { return None };
    LostCreate::of(&operation(stored, reply, definition))
}

fn resource(lost: &LostCreate, date: u64, standing: Standing) -> Resource {
    let origin = Origin::new(lost.token(), date, lost.stamp.replaced_id.clone());
    Resource { origin: Some(origin), ..Resource::new(lost.id.clone(), date, standing) }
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
