//! The stored form of an operation's progress. Every later release must open what this one writes.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::roster::Roster;
use crate::{Code, Error, Result};

/// Format 1 lacked only forks, so it is read as this one.
const FORMAT: u64 = 2;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Journal {
    #[serde(rename = "v")]
    format: u64,
    #[serde(rename = "r")]
    pub(crate) revision: u32,
    /// Seconds since the epoch.
    #[serde(rename = "t")]
    pub(crate) started_at: u64,
    #[serde(rename = "s", default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) finished: Vec<Finished>,
    #[serde(rename = "o", default, skip_serializing_if = "Option::is_none")]
    pub(crate) open: Option<Open>,
    /// The seconds by which throttling has lengthened the operation's pauses.
    #[serde(rename = "w", default, skip_serializing_if = "is_zero")]
    pub(crate) slowdown: u8,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Kind {
    #[default]
    #[serde(rename = "c")]
    Call,
    #[serde(rename = "w")]
    Wait,
    #[serde(rename = "r")]
    Rollback,
    #[serde(rename = "f")]
    Fork,
}

impl Kind {
    pub(crate) fn label(self, name: &str) -> String {
        match self {
            Self::Call => format!("call \"{name}\""),
            Self::Wait => format!("wait \"{name}\""),
            Self::Fork => format!("the branches of \"{name}\""),
            Self::Rollback => "the start of a rollback".to_owned(),
        }
    }
}

/// A finished step.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Finished {
    #[serde(rename = "k")]
    pub(crate) kind: Kind,
    #[serde(rename = "n", default, skip_serializing_if = "String::is_empty")]
    pub(crate) name: String,
    #[serde(rename = "v", default, skip_serializing_if = "Value::is_null")]
    pub(crate) value: Value,
    #[serde(rename = "e", default, skip_serializing_if = "Option::is_none")]
    pub(crate) failure: Option<Failure>,
}

/// CloudFormation's code, the message, the service's own code, the handler's detail, and the property's
/// path. Before a path, a `null` holds the detail's place.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Failure(
    pub(crate) Code,
    pub(crate) String,
    pub(crate) Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "even_null")]
    pub(crate) Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")] pub(crate) Option<String>,
);

fn even_null<'de, D: Deserializer<'de>>(stored: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(stored).map(Some)
}

impl From<Failure> for Error {
    fn from(Failure(code, message, aws_code, detail, path): Failure) -> Self {
        Error::new(code, message).with_aws_code(aws_code).with_detail(detail).with_path(path)
    }
}

/// The step under way.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Open {
    #[serde(rename = "k")]
    pub(crate) kind: Kind,
    #[serde(rename = "n")]
    pub(crate) name: String,
    /// Seconds from the operation's start to the step's.
    #[serde(rename = "t")]
    pub(crate) offset: u32,
    /// Tries of a call that began, and those of them that ended in a transient error. For a wait,
    /// the polls in a row that throttling has failed.
    #[serde(rename = "a", default, skip_serializing_if = "is_zero")]
    pub(crate) tries: u32,
    #[serde(rename = "f", default, skip_serializing_if = "is_zero")]
    pub(crate) failures: u32,
    /// The pages that a paging call has done.
    #[serde(rename = "g", default, skip_serializing_if = "is_zero")]
    pub(crate) pages: usize,
    /// A wait's state or a cursor, in a list so that a kept `null` differs from nothing kept.
    #[serde(rename = "p", default, skip_serializing_if = "Option::is_none")]
    pub(crate) state: Option<[Value; 1]>,
    /// A wait's unconfirmed finding: whether it is a success, and the second of the step that it
    /// has held since.
    #[serde(rename = "u", default, skip_serializing_if = "Option::is_none")]
    pub(crate) unconfirmed: Option<(bool, u32)>,
    /// Whether the call under way must not be tried again if it is cut off.
    #[serde(rename = "l", default, skip_serializing_if = "is_zero")]
    pub(crate) is_last_try: bool,
    /// The second of the operation at which the step goes on, in a branch, whose siblings may wake
    /// first, or after a `Retry-After`.
    #[serde(rename = "d", default, skip_serializing_if = "is_zero")]
    pub(crate) due: u32,
    #[serde(rename = "b", default, skip_serializing_if = "Option::is_none")]
    pub(crate) fork: Option<Fork>,
}

/// The branches of a step, by their position. One that has ended leaves only its result.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fork {
    /// Absent if an earlier release began the fork, which knew branches by position alone.
    #[serde(rename = "r", default, skip_serializing_if = "Option::is_none")]
    pub(crate) roster: Option<Roster>,
    /// How many have begun, which they do in order.
    #[serde(rename = "n")]
    pub(crate) begun: usize,
    #[serde(rename = "t", default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) running: BTreeMap<usize, Track>,
    /// Without trailing nulls, so that branches which return nothing take no room.
    #[serde(rename = "v", default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) results: Vec<Value>,
    #[serde(rename = "e", default, skip_serializing_if = "Option::is_none")]
    pub(crate) failure: Option<Failure>,
}

impl Fork {
    /// Whether the branch at `position` has yet to end.
    pub(super) fn is_left(&self, position: usize) -> bool {
        position >= self.begun || self.running.contains_key(&position)
    }

    /// Whether that branch has ended, and left no result.
    pub(super) fn is_spent(&self, position: usize) -> bool {
        !self.is_left(position) && self.results.get(position).is_none_or(Value::is_null)
    }
}

/// The steps of one branch.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Track {
    #[serde(rename = "s", default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) finished: Vec<Finished>,
    #[serde(rename = "o", default, skip_serializing_if = "Option::is_none")]
    pub(crate) open: Option<Open>,
}

/// The finished steps and the open one, of the journal itself or of a branch.
pub(crate) type Steps<'a> = (&'a mut Vec<Finished>, &'a mut Option<Open>);

fn add_shape(finished: &[Finished], open: Option<&Open>, shape: &mut Vec<usize>) {
    shape.extend([finished.len(), open.map_or(0, |step| step.pages)]);
    if let Some(fork) = open.and_then(|step| step.fork.as_ref()) {
        shape.extend([fork.begun, fork.running.len()]);
        fork.running
            .values()
            .for_each(|track| add_shape(&track.finished, track.open.as_ref(), shape));
    }
}

fn is_zero<T: Default + PartialEq>(count: &T) -> bool {
    *count == T::default()
}

impl Open {
    pub(crate) fn new(kind: Kind, name: &str, offset: u32) -> Self {
        Self { kind, name: name.to_owned(), offset, ..Self::default() }
    }

    fn tracks(&self) -> impl Iterator<Item = &Track> {
        self.fork.iter().flat_map(|fork| fork.running.values())
    }

    /// How many branches are running within this step, at any depth.
    pub(super) fn running_branches(&self) -> usize {
        self.tracks().map(|track| 1 + track.open.as_ref().map_or(0, Self::running_branches)).sum()
    }

    /// Whether this, or a step in one of its branches, is a call that would fail if it were cut off.
    pub(crate) fn has_last_try(&self) -> bool {
        self.is_last_try || self.tracks().flat_map(|track| &track.open).any(Self::has_last_try)
    }

    /// Whether this, or a step in one of its branches, is a call that is under way.
    pub(crate) fn has_call(&self) -> bool {
        self.kind == Kind::Call || self.tracks().flat_map(|track| &track.open).any(Self::has_call)
    }
}

impl Journal {
    pub(crate) fn new(revision: u32, started_at: u64) -> Self {
        Self { format: FORMAT, revision, started_at, finished: Vec::new(), open: None, slowdown: 0 }
    }

    /// Opens a stored journal for a handler at `revision`.
    pub(crate) fn open(stored: &Value, revision: u32) -> Result<Self> {
        if let Some(format) = stored["v"].as_u64().filter(|format| *format > FORMAT) {
            return Err(newer(&format!(
                "journal format {format}, and this one reads up to {FORMAT}"
            )));
        }
        let journal = Self::deserialize(stored).map_err(|_| unreadable())?;
        journal.require_revision(revision).map(|()| journal)
    }

    /// Refuses a journal that a handler later than `revision` began.
    pub(crate) fn require_revision(&self, revision: u32) -> Result<()> {
        if self.revision > revision {
            return Err(newer(&format!("revision {}, and this one is {revision}", self.revision)));
        }
        Ok(())
    }

    /// The steps of the branch at `path`, which is empty for the handler's own. `None` once it has ended.
    pub(crate) fn steps(&mut self, path: &[usize]) -> Option<Steps<'_>> {
        path.iter().try_fold((&mut self.finished, &mut self.open), |(_, open), index| {
            let track = open.as_mut()?.fork.as_mut()?.running.get_mut(index)?;
            Some((&mut track.finished, &mut track.open))
        })
    }

    /// Numbers that change whenever a step or a page ends or a branch begins or ends, and not on a poll.
    pub(crate) fn shape(&self) -> Vec<usize> {
        let mut shape = Vec::new();
        add_shape(&self.finished, self.open.as_ref(), &mut shape);
        shape
    }

    /// Where the handler stands, for a reason: `in step "steady"`.
    pub(crate) fn place(&self) -> String {
        match (&self.open, self.finished.iter().rfind(|step| step.kind != Kind::Rollback)) {
            (Some(open), _) => format!("in step \"{}\"", open.name),
            (None, Some(last)) => format!("after step \"{}\"", last.name),
            (None, None) => "before any step had finished".to_owned(),
        }
    }

    /// The last failure before the rollback, if one has begun.
    pub(crate) fn rollback_cause(&self) -> Option<Error> {
        let rollback = self.finished.iter().position(|step| step.kind == Kind::Rollback)?;
        self.finished[..rollback]
            .iter()
            .rev()
            .find_map(|step| step.failure.clone())
            .map(Error::from)
    }

    /// Puts the rollback's cause ahead of `error`, for an operation that is cut short before its
    /// handler can report that cause.
    pub(crate) fn explain(&self, error: Error) -> Error {
        match self.rollback_cause() {
            Some(cause) => cause.after_rollback(Err(error)),
            None => error,
        }
    }
}

pub(crate) fn unreadable() -> Error {
    Error::internal(
        "The operation's stored journal is unreadable, so it cannot be resumed. \
         Check the resource's state, then run the stack operation again.",
    )
}

pub(crate) fn newer(versions: &str) -> Error {
    Error::internal(format!(
        "A newer version of the handler began this operation: it has {versions}. \
         Deploy that version again, then repeat the stack operation."
    ))
}

pub(super) fn mismatch(what: &str) -> Error {
    Error::internal(format!(
        "The handler no longer matches this operation's journal: {what}. It was changed during the \
         operation, or does not take the same steps in every invocation."
    ))
}
