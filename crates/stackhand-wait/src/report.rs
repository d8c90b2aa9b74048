//! The answer to a [`Why`](crate::Why).

use std::time::SystemTime;

use crate::{Activity, Cause, Explanation, Finding, Operation, WayOut};

/// What one look found. About a service alone, all that concerns a stack is empty.
/// [`Why`](crate::Why) has an example.
#[derive(Clone, Debug)]
#[must_use]
pub struct Report {
    time: SystemTime,
    pub(crate) has_problem: bool,
    pub(crate) is_conclusive: bool,
    pub(crate) stack_id: Option<String>,
    pub(crate) status: Option<String>,
    pub(crate) operation: Option<Operation>,
    pub(crate) began: Option<SystemTime>,
    pub(crate) ended: Option<SystemTime>,
    pub(crate) causes: Vec<Cause>,
    pub(crate) activities: Vec<Activity>,
    pub(crate) explanations: Vec<Explanation>,
    pub(crate) ways_out: Vec<WayOut>,
    pub(crate) findings: Vec<Finding>,
    pub(crate) notes: Vec<String>,
}

impl Report {
    pub(crate) fn new(time: SystemTime) -> Self {
        Self {
            time,
            has_problem: false,
            is_conclusive: true,
            stack_id: None,
            status: None,
            operation: None,
            began: None,
            ended: None,
            causes: Vec::new(),
            activities: Vec::new(),
            explanations: Vec::new(),
            ways_out: Vec::new(),
            findings: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// When the look began.
    pub fn time(&self) -> SystemTime {
        self.time
    }

    /// Whether the operation, a resource or a deployment has failed. Being under way is no problem.
    pub fn has_problem(&self) -> bool {
        self.has_problem
    }

    /// Whether everything that could show a problem was read. If not, the notes say what was not.
    pub fn is_conclusive(&self) -> bool {
        self.is_conclusive
    }

    /// The stack's id.
    pub fn stack_id(&self) -> Option<&str> {
        self.stack_id.as_deref()
    }

    /// The stack's status.
    pub fn status(&self) -> Option<&str> {
        self.status.as_deref()
    }

    /// The kind of the stack's latest operation. `None` before its first.
    pub fn operation(&self) -> Option<Operation> {
        self.operation
    }

    /// When that operation began.
    pub fn began(&self) -> Option<SystemTime> {
        self.began
    }

    /// When it ended. `None` while it runs.
    pub fn ended(&self) -> Option<SystemTime> {
        self.ended
    }

    /// What has gone wrong in it, the root cause first.
    pub fn causes(&self) -> &[Cause] {
        &self.causes
    }

    /// The resources that have failed or are unfinished, through nested stacks.
    pub fn failed_or_unfinished(&self) -> &[Activity] {
        &self.activities
    }

    /// What is known of each cause, and of each resource that is unfinished.
    pub fn explanations(&self) -> &[Explanation] {
        &self.explanations
    }

    /// How to get the stack moving again. Empty unless something has failed.
    pub fn ways_out(&self) -> &[WayOut] {
        &self.ways_out
    }

    /// What was found about each ECS service.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// Sentences on what could not be read of the stack. Each finding and explanation has its own.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }
}
