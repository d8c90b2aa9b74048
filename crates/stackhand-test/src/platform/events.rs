//! The events of stacks, as DescribeStackEvents gives them.

use std::collections::BTreeMap;
use std::time::SystemTime;

/// What CloudFormation reports about a resource.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StackEvent {
    /// The resource's name in the template.
    pub logical_id: String,
    /// Such as `Custom::Thing`.
    pub resource_type: String,
    /// Empty while a create has no id.
    pub physical_id: String,
    /// Such as `CREATE_COMPLETE`.
    pub status: String,
    /// When it happened.
    pub time: SystemTime,
}

/// Events by stack id.
#[derive(Clone, Default)]
pub struct StackEvents(BTreeMap<String, Vec<StackEvent>>);

impl StackEvents {
    /// Makes a stack known, with no events if it was not.
    pub fn add_stack(&mut self, stack_id: &str) {
        self.0.entry(stack_id.to_owned()).or_default();
    }

    /// Adds a stack's newest event.
    pub fn record(&mut self, stack_id: &str, event: StackEvent) {
        self.0.entry(stack_id.to_owned()).or_default().push(event);
    }

    /// A known stack's events, oldest first.
    pub fn of(&self, stack_id: &str) -> Option<&[StackEvent]> {
        self.0.get(stack_id).map(Vec::as_slice)
    }
}
