//! Tells which branch is which, in whatever order an invocation lists them.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::stamp::short_digest;

/// The length of a `short_digest`.
const MARK: usize = 10;

/// The branches that a fork began with.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Roster {
    /// Each one's mark, in order.
    #[serde(rename = "m")]
    Marks(String),
    /// A digest of that, where it is too long to keep.
    #[serde(rename = "d")]
    Digest(String),
}

/// What a fork leaves in the journal. Results lack trailing nulls.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Results {
    /// From a fork that began without a roster.
    ByPosition(Vec<Value>),
    ByKey {
        #[serde(rename = "d")]
        digest: String,
        #[serde(rename = "v", default, skip_serializing_if = "Vec::is_empty")]
        values: Vec<Value>,
    },
}

fn marks(keys: &[String]) -> String {
    keys.iter().map(|key| short_digest(key)).collect()
}

impl Roster {
    /// A roster of at most about `room` characters.
    pub(super) fn new(keys: &[String], room: usize) -> Self {
        let marks = marks(keys);
        if marks.len() <= room { Self::Marks(marks) } else { Self::Digest(short_digest(&marks)) }
    }

    /// Each key's position in the fork. `None` if one is new, or one is missing that is not spent.
    pub(super) fn positions(
        &self,
        keys: &[String],
        is_spent: impl Fn(usize) -> bool,
    ) -> Option<Vec<usize>> {
        let marks = marks(keys);
        let known = match self {
            Self::Marks(known) if *known != marks => known,
            Self::Digest(known) if *known != short_digest(&marks) => return None,
            _ => return Some((0..keys.len()).collect()),
        };
        let mut unseen: HashMap<_, _> = known.as_bytes().chunks(MARK).zip(0..).collect();
        let positions = marks.as_bytes().chunks(MARK).map(|mark| unseen.remove(mark));
        let positions = positions.collect::<Option<Vec<usize>>>()?;
        unseen.into_values().all(is_spent).then_some(positions)
    }
}

/// The indices of `keys` in their sorted order, and a digest of them all.
fn sorted(keys: &[String]) -> (Vec<usize>, String) {
    let mut order: Vec<_> = (0..keys.len()).collect();
    order.sort_by_key(|index| &keys[*index]);
    let digest = short_digest(&marks(&Vec::from_iter(order.iter().map(|it| keys[*it].clone()))));
    (order, digest)
}

impl Results {
    /// `values` are in the order of `keys`.
    pub(super) fn new(keys: &[String], mut values: Vec<Value>) -> Self {
        let (order, digest) = sorted(keys);
        let mut values: Vec<_> = order.into_iter().map(|index| values[index].take()).collect();
        values.truncate(values.iter().rposition(|it| !it.is_null()).map_or(0, |last| last + 1));
        Self::ByKey { digest, values }
    }

    /// A result for each key. `None` if these are not the keys that ran.
    pub(super) fn of(self, keys: &[String]) -> Option<Vec<Value>> {
        let (order, values) = match (self, sorted(keys)) {
            (Self::ByPosition(values), _) => ((0..keys.len()).collect(), values),
            (Self::ByKey { digest, values }, (order, wanted)) => {
                // A listing of what the step has deleted is empty in a replay.
                let is_spent = keys.is_empty() && values.is_empty();
                (digest == wanted || is_spent).then_some((order, values))?
            }
        };
        let mut results = vec![Value::Null; keys.len()];
        order.into_iter().zip(values).for_each(|(index, value)| results[index] = value);
        Some(results)
    }
}
