//! How a wait or a look ended.

use std::time::SystemTime;

use crate::{Activity, Cause, Event, Explanation, Finding, Operation, Verdict, WayOut};

/// The verdict on one operation, with its evidence. About services alone, all that concerns an
/// operation is empty.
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
    pub(crate) time: SystemTime,
    pub(crate) stack_id: Option<String>,
    pub(crate) status: Option<String>,
    pub(crate) ended: Option<SystemTime>,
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

    /// Whether the verdict is [`Verdict::Failed`]. Being under way is no problem.
    pub fn has_problem(&self) -> bool {
        self.verdict == Verdict::Failed
    }

    /// When it was reached, or for a single look, when that began.
    pub fn time(&self) -> SystemTime {
        self.time
    }

    /// The stack's id. `None` if time ran out before CloudFormation first answered.
    pub fn stack_id(&self) -> Option<&str> {
        self.stack_id.as_deref()
    }

    /// The stack's status: after a wait, its last within the operation, if that has appeared.
    pub fn status(&self) -> Option<&str> {
        self.status.as_deref()
    }

    /// When the operation began.
    pub fn began(&self) -> Option<SystemTime> {
        self.events.first().map(Event::time)
    }

    /// When it ended. `None` while it runs.
    pub fn ended(&self) -> Option<SystemTime> {
        self.ended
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

    /// The activities that are unfinished, or have failed and were not tried again.
    pub fn failed_or_unfinished(&self) -> Vec<&Activity> {
        let is_notable = |it: &&Activity| it.is_unfinished() || (it.has_failed() && !it.is_retried);
        self.activities.iter().filter(is_notable).collect()
    }

    /// What was last found about each ECS service.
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

    /// Sentences on what could not be read or done. Each finding and explanation has its own too.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Whether this wait cancelled the update.
    pub fn was_cancelled(&self) -> bool {
        self.is_cancelled
    }
}
