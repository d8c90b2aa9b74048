//! The journal's side of a fork: its branches begin, end, and leave only their results.

use serde_json::Value;

use super::chain::Replay;
use super::journal::{Finished, Fork, Kind, Track, mismatch};
use super::room::{BRANCH_FAILURE_ROOM, BRANCH_ROOM, ROLLBACK_ROOM, claim};
use super::roster::Roster;
use crate::text::ascii_json;
use crate::{Error, Result};

/// A roster takes at most this fraction of the room that is left.
const ROSTER_SHARE: usize = 16;

/// The fork that `replay` has open, as the step `name`.
pub(super) struct OpenFork<'a> {
    pub(super) replay: &'a Replay,
    pub(super) name: &'a str,
}

impl OpenFork<'_> {
    /// Gives a new fork its roster, and returns each key's position in the fork.
    pub(super) fn enrol(&self, keys: &[String]) -> Option<Vec<usize>> {
        let room = self.replay.space().left(ROLLBACK_ROOM) / ROSTER_SHARE;
        self.replay.fork(|fork| {
            if fork.begun == 0 {
                fork.roster = Some(Roster::new(keys, room));
            }
            match &fork.roster {
                Some(roster) => roster.positions(keys, |position| fork.is_spent(position)),
                None => Some((0..keys.len()).collect()),
            }
        })
    }

    fn length(&self) -> usize {
        self.replay.open(|step| claim(step))
    }

    /// Whether another branch may begin. Where room is short, fewer run at once.
    pub(super) fn may_branch(&self) -> bool {
        let (running, has_failed) =
            self.replay.fork(|fork| (fork.running.len(), fork.failure.is_some()));
        let still_to_grow = |track: &Track| BRANCH_ROOM.saturating_sub(ascii_json(track).len());
        let growth: usize = self.replay.fork(|fork| fork.running.values().map(still_to_grow).sum());
        match self
            .replay
            .space()
            .ensure(self.name, self.length() + growth + BRANCH_ROOM + BRANCH_FAILURE_ROOM)
        {
            Err(error) if running == 0 && !has_failed => {
                self.fail(&error);
                false
            }
            fits => fits.is_ok() && !has_failed,
        }
    }

    pub(super) fn end_branch(&self, index: usize, label: &str, result: Result<Value>) {
        let track = self.replay.fork(|fork| fork.running.remove(&index));
        if self.replay.fork(|fork| fork.failure.is_some()) {
            return;
        }
        let result = result.and_then(|value| {
            if let Some(step) = track.and_then(|track| track.open) {
                let step = step.kind.label(&step.name);
                return Err(mismatch(&format!("it ended without finishing {step}")));
            }
            let gap = self.replay.fork(|fork| index.saturating_sub(fork.results.len()));
            let size =
                if value.is_null() { 0 } else { ascii_json(&value).len() + gap * "null,".len() };
            self.replay.space().ensure(self.name, self.length() + size).map(|()| value)
        });
        match result {
            Ok(Value::Null) => {}
            Ok(value) => self.replay.fork(|fork| {
                fork.results.resize(fork.results.len().max(index + 1), Value::Null);
                fork.results[index] = value;
            }),
            // A delete must not pass for done because one of its children was gone already.
            Err(error) => {
                self.fail(&error.of_dependency().context(format_args!("{}/{label}", self.name)))
            }
        }
    }

    fn fail(&self, error: &Error) {
        let step = Finished {
            kind: Kind::Fork,
            name: self.name.to_owned(),
            value: Value::Null,
            failure: None,
        };
        // No result is returned after a failure, so their room goes to its reason.
        self.replay.fork(|fork| fork.results.clear());
        let failure = self.replay.space().failure_for(&step, error, self.length());
        self.replay.fork(|fork| fork.failure = Some(failure));
    }

    pub(super) fn join(&self) -> Result<Vec<Value>> {
        let Fork { results, failure, .. } = self.replay.fork(std::mem::take);
        failure.map_or(Ok(results), |failure| Err(failure.into()))
    }
}
