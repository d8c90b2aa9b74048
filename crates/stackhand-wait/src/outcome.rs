//! How a wait ended.

use std::collections::HashSet;

use crate::{Activity, Cause, Event, Explanation, Finding, Operation, WayOut};

/// Whether the operation did what was asked.
///
/// ```
/// use stackhand_wait::Verdict;
///
/// let exit_status = |verdict| match verdict {
///     Verdict::Succeeded => 0,
///     Verdict::TimedOut => 3,
///     _ => 1,
/// };
/// assert_eq!(exit_status(Verdict::Failed), 1);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Verdict {
    /// The operation completed.
    Succeeded,
    /// It failed, was refused, or was or is being rolled back. In a strict wait, so did a deployment.
    Failed,
    /// Time ran out while it could still succeed. The operation itself goes on.
    TimedOut,
    /// No operation has begun [since](crate::Wait::since) the time given, as after a deploy with no changes.
    Unchanged,
    /// The stack completed, but a strict wait could not read all of its deployments. The notes say why.
    Unverified,
}

/// The verdict on one operation, with its evidence.
///
/// ```
/// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/failed_update.rs"));
/// fn summary(outcome: &stackhand_wait::Outcome) -> String {
///     format!("{:?} at {}", outcome.verdict(), outcome.status().unwrap_or("no status"))
/// }
/// # fn main() {
/// # assert_eq!(summary(&follow("shop", |_| {}).unwrap()), "Failed at UPDATE_ROLLBACK_COMPLETE");
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use = "an operation that failed is an `Ok` outcome: look at its verdict"]
pub struct Outcome {
    pub(crate) verdict: Verdict,
    pub(crate) stack_id: Option<String>,
    pub(crate) events: Vec<Event>,
    pub(crate) causes: Vec<Cause>,
    pub(crate) operation: Option<Operation>,
    pub(crate) activities: Vec<Activity>,
    pub(crate) explanations: Vec<Explanation>,
    pub(crate) ways_out: Vec<WayOut>,
    pub(crate) findings: Vec<Finding>,
    pub(crate) notes: Vec<String>,
    pub(crate) is_cancelled: bool,
}

impl Outcome {
    /// Whether the operation succeeded, failed, or outlasted the wait.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// The stack's id. `None` if time ran out before CloudFormation first answered.
    pub fn stack_id(&self) -> Option<&str> {
        self.stack_id.as_deref()
    }

    /// The stack's last status within the operation. `None` if the operation never appeared.
    pub fn status(&self) -> Option<&str> {
        self.events.iter().rfind(|event| event.is_own()).map(Event::status)
    }

    /// The operation's events, oldest first.
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// Why it failed, the root cause first. Empty unless the verdict is [`Verdict::Failed`].
    pub fn causes(&self) -> &[Cause] {
        &self.causes
    }

    /// The kind of operation. `None` if none was asked for and none appeared.
    pub fn operation(&self) -> Option<Operation> {
        self.operation
    }

    /// What each resource did, through the nested stacks that were read.
    pub fn activities(&self) -> &[Activity] {
        &self.activities
    }

    /// What [`follow`](crate::Wait::follow) last found about each ECS service.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// What is known of each cause, and of each resource that is unfinished.
    pub fn explanations(&self) -> &[Explanation] {
        &self.explanations
    }

    /// How to get the stack moving again. Empty unless something has failed.
    pub fn ways_out(&self) -> &[WayOut] {
        &self.ways_out
    }

    /// Each [`News::Note`](crate::News::Note) of the wait.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Whether this wait cancelled the update.
    pub fn was_cancelled(&self) -> bool {
        self.is_cancelled
    }

    /// The last event of each of the stack's own resources that was still in progress when the wait ended.
    pub fn unfinished(&self) -> Vec<&Event> {
        let mut seen = HashSet::new();
        let resources = self.events.iter().rev().filter(|event| !event.is_own());
        let mut busy: Vec<&Event> = resources
            .filter(|event| seen.insert(event.logical_id()) && event.is_in_progress())
            .collect();
        busy.reverse();
        busy
    }
}
