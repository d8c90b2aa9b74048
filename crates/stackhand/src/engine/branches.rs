//! The journal's side of a fork: its branches begin, end, and leave only their results.

use serde_json::Value;

use super::Replay;
use super::journal::{Finished, Fork, Kind, Open, Track};
use super::room::{BRANCH_FAILURE_ROOM, BRANCH_ROOM, ROLLBACK_ROOM};
use super::roster::Roster;
use crate::text::ascii_json;
use crate::{Error, Result};

/// A roster takes at most this fraction of the room that is left.
const ROSTER_SHARE: usize = 16;

/// How many branches are running within `step`, at any depth.
pub(super) fn running(step: &Open) -> usize {
    let tracks = step.fork.iter().flat_map(|fork| fork.running.values());
    tracks.map(|track| 1 + track.open.as_ref().map_or(0, running)).sum()
}

/// The room that an open fork takes and keeps back.
pub(super) fn claim(step: &Open) -> usize {
    ascii_json(step).len() + running(step) * BRANCH_FAILURE_ROOM
}

impl Replay {
    /// Reads or changes the fork that `recall` opened.
    pub(super) fn fork<T: Default>(&self, action: impl FnOnce(&mut Fork) -> T) -> T {
        self.open(|step| action(step.fork.get_or_insert_default()))
    }

    /// Gives a new fork its roster, and returns each key's position in the fork.
    pub(super) fn enrol(&self, keys: &[String]) -> Option<Vec<usize>> {
        let room = self.room_left(ROLLBACK_ROOM) / ROSTER_SHARE;
        self.fork(|fork| {
            if fork.begun == 0 {
                fork.roster = Some(Roster::new(keys, room));
            }
            match &fork.roster {
                Some(roster) => roster.positions(keys, fork),
                None => Some((0..keys.len()).collect()),
            }
        })
    }

    fn fork_length(&self) -> usize {
        self.open(|step| claim(step))
    }

    /// Whether another branch may begin. Where room is short, fewer run at once.
    pub(super) fn may_branch(&self, name: &str) -> bool {
        let (running, has_failed) = self.fork(|fork| (fork.running.len(), fork.failure.is_some()));
        let still_to_grow = |track: &Track| BRANCH_ROOM.saturating_sub(ascii_json(track).len());
        let growth: usize = self.fork(|fork| fork.running.values().map(still_to_grow).sum());
        match self.fit(name, self.fork_length() + growth + BRANCH_ROOM + BRANCH_FAILURE_ROOM) {
            Err(error) if running == 0 && !has_failed => {
                self.fail_fork(name, &error);
                false
            }
            fits => fits.is_ok() && !has_failed,
        }
    }

    pub(super) fn end_branch(&self, name: &str, index: usize, label: &str, result: Result<Value>) {
        let track = self.fork(|fork| fork.running.remove(&index));
        if self.fork(|fork| fork.failure.is_some()) {
            return;
        }
        let result = result.and_then(|value| {
            if let Some(step) = track.and_then(|track| track.open) {
                let step = step.kind.label(&step.name);
                return Err(super::replay::mismatch(&format!("it ended without finishing {step}")));
            }
            let gap = self.fork(|fork| index.saturating_sub(fork.results.len()));
            let size =
                if value.is_null() { 0 } else { ascii_json(&value).len() + gap * "null,".len() };
            self.fit(name, self.fork_length() + size).map(|()| value)
        });
        match result {
            Ok(Value::Null) => {}
            Ok(value) => self.fork(|fork| {
                fork.results.resize(fork.results.len().max(index + 1), Value::Null);
                fork.results[index] = value;
            }),
            // A delete must not pass for done because one of its children was gone already.
            Err(error) => {
                self.fail_fork(name, &error.of_dependency().context(format_args!("{name}/{label}")))
            }
        }
    }

    fn fail_fork(&self, name: &str, error: &Error) {
        let step =
            Finished { kind: Kind::Fork, name: name.to_owned(), value: Value::Null, failure: None };
        // No result is returned after a failure, so their room goes to its reason.
        self.fork(|fork| fork.results.clear());
        let failure = self.failure_for(&step, error, self.fork_length());
        self.fork(|fork| fork.failure = Some(failure));
    }

    pub(super) fn join(&self) -> Result<Vec<Value>> {
        let Fork { results, failure, .. } = self.fork(std::mem::take);
        failure.map_or(Ok(results), |failure| Err(failure.into()))
    }
}
