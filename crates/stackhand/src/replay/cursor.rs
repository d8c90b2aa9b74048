//! How far a chain of steps has come in this invocation.

use std::collections::HashMap;

use super::journal::{Finished, Kind};
use super::pause::Store;
use crate::Error;

#[derive(Default)]
pub(super) struct Cursor {
    /// How many finished steps have been passed, in all and by name.
    pub(super) position: usize,
    pub(super) passed: HashMap<String, u32>,
    pub(super) rolling_back: bool,
    pub(super) changed: Option<Store>,
    /// Whether the handler could go on without the latest step's result.
    pub(super) may_skip: bool,
    /// The positions of the failed steps that count as done.
    pub(super) skipped: Vec<usize>,
}

impl Cursor {
    pub(super) fn pass(&mut self, step: &Finished) {
        self.position += 1;
        *self.passed.entry(step.name.clone()).or_default() += 1;
        self.rolling_back |= step.kind == Kind::Rollback;
    }

    pub(super) fn is_at_skipped(&self) -> bool {
        self.skipped.contains(&self.position)
    }

    pub(super) fn skip_and_rewind(&mut self, steps: &[Finished], error: &Error) -> bool {
        let Some(latest) = self.position.checked_sub(1) else { return false };
        let failure = steps.get(latest).and_then(|step| step.failure.clone());
        let is_cause = failure.map(Error::from).is_some_and(|it| it.aws_code() == error.aws_code());
        if !is_cause || !self.may_skip || self.skipped.contains(&latest) {
            return false;
        }
        let skipped = [&self.skipped[..], &[latest]].concat();
        *self = Self { skipped, changed: self.changed, ..Self::default() };
        true
    }

    pub(super) fn skipped_last_call(&self, steps: &[Finished]) -> Option<Error> {
        let last = steps.iter().rposition(|step| step.kind != Kind::Wait);
        let last = last.or(self.skipped.last().copied()).filter(|it| self.skipped.contains(it))?;
        steps.get(last)?.failure.clone().map(Error::from)
    }
}
