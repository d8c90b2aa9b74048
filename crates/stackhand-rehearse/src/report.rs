//! What a rehearsal found. Serialized, this is the output of `stackhand simulate --json`.

use serde::Serialize;

/// The status of a resource that is not ours, and so is neither complete nor failed.
pub const NOT_SIMULATED: &str = "NOT_SIMULATED";

/// The timeline of a rehearsal. [`Rehearsal`](crate::Rehearsal) has an example.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Report {
    /// Always true, so that stored output cannot pass for a real deployment's.
    pub simulated: bool,
    /// The scenario's name.
    pub scenario: &'static str,
    /// Whether every operation succeeded.
    pub succeeded: bool,
    /// The stack's operations, in order.
    pub operations: Vec<Operation>,
    /// Every mistake for which ECS would refuse a resource. The stack fails at the first.
    pub refusals: Vec<Refusal>,
    /// What was assumed or may surprise, as `file:line: text`.
    pub notes: Vec<String>,
}

/// A mistake in the template that ECS is certain to refuse.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Refusal {
    /// The resource that ECS would not make or change.
    pub logical_id: String,
    /// The `file:line` of the mistake, which may be in a resource that this one uses.
    pub location: String,
    /// What is wrong.
    pub reason: String,
}

/// One create, update or delete of the stack, with its rollback.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Operation {
    /// `create`, `update` or `delete`.
    pub operation: &'static str,
    /// The stack's last status.
    pub status: String,
    /// Whether it did what was asked.
    pub succeeded: bool,
    /// What happened, oldest first.
    pub events: Vec<Event>,
}

/// One line of the timeline.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Event {
    /// Simulated seconds since the rehearsal began.
    pub seconds: u64,
    /// The resource's name in the template, or the stack's name.
    pub logical_id: String,
    /// The resource's type, as the template gives it.
    #[serde(rename = "type")]
    pub type_name: String,
    /// One of CloudFormation's statuses, or [`NOT_SIMULATED`].
    pub status: String,
    /// The cause of a failure, or a remark of CloudFormation's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What the handler is waiting for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<String>,
    /// On a failure, the `file:line` of the property at fault, or else of the resource.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    /// On a handler's answer, the most bytes that its context took.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_bytes: Option<usize>,
}
