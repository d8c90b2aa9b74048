//! Keeps the journal within the room that the protocol has for it.

use serde_json::Value;

use super::journal::{Failure, Finished, Kind, Open};
use super::stored::{Stored, encode};
use crate::text::{ascii_json, grouped, shorten_to_fit};
use crate::{Code, Error, Result, secret};

/// Journal room that only a failure's reason and the steps after `begin_rollback` may use.
pub(crate) const ROLLBACK_ROOM: usize = 896;
/// The part of it that the reason must leave to the rollback's steps.
const ROLLBACK_STEPS_ROOM: usize = 320;
/// An open step without its name and state, or a small result.
const STEP_ROOM: usize = 64;
/// What a branch is taken to need before it begins: a few small steps.
pub(super) const BRANCH_ROOM: usize = 200;
/// Kept back for each running branch, since all may fail: a failure without its words.
pub(super) const BRANCH_FAILURE_ROOM: usize = 72;
const LONGEST_STORED_REASON: usize = 1500;

/// How many characters the journal and the identifier may take together.
#[derive(Clone, Copy)]
pub(crate) struct Room {
    pub(crate) characters: usize,
    pub(crate) remedy: &'static str,
}

/// Where nothing but good sense limits it.
pub(crate) const JOURNAL_ROOM: Room =
    Room { characters: 256 * 1024, remedy: "Return less from the handler's steps." };

/// The room that an open fork takes and keeps back.
pub(super) fn claim(step: &Open) -> usize {
    ascii_json(step).len() + step.running_branches() * BRANCH_FAILURE_ROOM
}

/// The room as one chain of steps finds it.
pub(crate) struct Space {
    pub(super) room: Room,
    pub(super) used: usize,
    pub(super) is_rolling_back: bool,
    /// For a branch, how many are running.
    pub(super) branches: Option<usize>,
}

impl Space {
    /// Refuses an open step that keeps `state` characters, if even a small result could not be stored.
    pub(crate) fn ensure_for_step(&self, name: &str, state: usize) -> Result<()> {
        self.ensure(name, state + name.len() + STEP_ROOM)
    }

    /// The characters left once `reserve` is kept back, which a rollback may use.
    pub(super) fn left(&self, reserve: usize) -> usize {
        let reserve = if self.is_rolling_back { 0 } else { reserve };
        self.room.characters.saturating_sub(self.used + reserve)
    }

    pub(super) fn ensure(&self, name: &str, needed: usize) -> Result<()> {
        let left = self.left(ROLLBACK_ROOM);
        if needed <= left {
            return Ok(());
        }
        let (needed, left, remedy) = (grouped(needed), grouped(left), self.room.remedy);
        let message = format!(
            "Step \"{name}\" needs {needed} characters in the journal, which has {left} left. {remedy}"
        );
        Err(Error::new(Code::ServiceLimitExceeded, message))
    }

    pub(super) fn store_value<T: Stored>(&self, step: &mut Finished, value: &T) -> Result<T> {
        let (json, read_back) = encode(&step.name, value)?;
        let text = ascii_json(&json);
        if step.kind != Kind::Rollback {
            self.ensure(&step.name, ascii_json(step).len() + r#","v":"#.len() + text.len() + 1)?;
        }
        step.value = json;
        Ok(read_back)
    }

    /// Puts `error` in `step`, and returns it for the handler.
    pub(super) fn store_failure(&self, step: &mut Finished, error: &Error) -> Error {
        let Some(branches) = self.branches else {
            let failure = self.failure_for(step, error, 0);
            return step.failure.insert(failure).clone().into();
        };
        // Every branch may fail. The reserve is left for the fork, which stores the words again.
        let share = self.left(ROLLBACK_ROOM) / (branches / 2).max(4);
        let limit = share.min(LONGEST_STORED_REASON);
        step.failure = Some(truncated(step, error, limit));
        truncated(step, error, LONGEST_STORED_REASON).into()
    }

    /// `error`, shortened so that `step` fits with it beside `others` more characters.
    pub(super) fn failure_for(&self, step: &Finished, error: &Error, others: usize) -> Failure {
        let limit = self.left(ROLLBACK_STEPS_ROOM).saturating_sub(others);
        truncated(step, error, limit.min(LONGEST_STORED_REASON))
    }
}

fn truncated(step: &Finished, error: &Error, limit: usize) -> Failure {
    // The reason matters more than the detail and the path.
    let detail = error.detail::<Value>().filter(|detail| ascii_json(detail).len() <= limit / 3);
    let path = error.path().filter(|path| ascii_json(path).len() <= limit / 6).map(str::to_owned);
    let detail = detail.or(path.is_some().then_some(Value::Null));
    let failure = |message: &str| {
        let aws_code = error.aws_code().map(str::to_owned);
        Failure(error.code(), message.to_owned(), aws_code, detail.clone(), path.clone())
    };
    let size = |message: &str| {
        ascii_json(&Finished { failure: Some(failure(message)), ..step.clone() }).len() + 1
    };
    failure(&shorten_to_fit(&secret::mask(error.message()), limit, size))
}
