//! The updates that this process has refused with no table to say so.
//!
//! CloudFormation's rollback follows within seconds, and Lambda reuses an idle process. So the process
//! can tell that rollback from a change, and let it through.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use super::limits::LONGEST_SERVICE_TIMEOUT;
use super::wire::Entry;
use crate::text::digest;

/// As many as a stack has resources.
const MOST_REFUSALS: usize = 500;

/// A process's memory of the updates that it has refused.
#[derive(Default)]
pub struct Refusals(Mutex<VecDeque<(String, u64)>>);

/// An update and its exact reversal, as digests.
pub(super) struct Update {
    forward: String,
    backward: String,
}

impl Update {
    pub(super) fn of(item: &str, entry: &Entry) -> Option<Self> {
        let (id, old, new) =
            (entry.id.as_ref()?, &entry.old.as_ref()?.all, &entry.wanted.as_ref()?.all);
        Some(Self {
            forward: digest(&[item, id, old, new]),
            backward: digest(&[item, id, new, old]),
        })
    }
}

impl Refusals {
    pub(super) fn add(&self, update: &Update, now: u64) {
        let mut refusals = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        refusals.retain(|(refused, _)| *refused != update.forward);
        refusals.push_front((update.forward.clone(), now));
        refusals.truncate(MOST_REFUSALS);
    }

    /// Whether `update` exactly reverses a recent refusal, which is then forgotten.
    pub(super) fn take_reversed(&self, update: &Update, now: u64) -> bool {
        let mut refusals = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        refusals.retain(|(refused, at)| {
            *refused != update.forward && at + LONGEST_SERVICE_TIMEOUT.as_secs() > now
        });
        let index = refusals.iter().position(|(refused, _)| *refused == update.backward);
        index.and_then(|index| refusals.remove(index)).is_some()
    }
}
