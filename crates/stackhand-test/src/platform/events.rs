//! The events of stacks, as DescribeStackEvents gives them.

use std::collections::BTreeMap;
use std::time::SystemTime;

use aws_smithy_types::DateTime;
use aws_smithy_types::date_time::Format;

use super::xml::{self, element};

const EVENTS_PER_PAGE: usize = 100;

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
    /// Further fields, as XML.
    details: String,
}

impl StackEvent {
    /// An event about the resource with this logical id, type and physical id.
    pub fn new(resource: [&str; 3], status: &str, time: SystemTime) -> Self {
        let [logical_id, resource_type, physical_id] = resource.map(str::to_owned);
        let status = status.to_owned();
        Self { logical_id, resource_type, physical_id, status, time, details: String::new() }
    }

    /// An event about the stack itself.
    pub fn of_stack(stack_id: &str, status: &str, time: SystemTime) -> Self {
        Self::new([name_in(stack_id), "AWS::CloudFormation::Stack", stack_id], status, time)
    }

    /// Adds a field, such as `ResourceStatusReason`.
    #[must_use]
    pub fn with(mut self, field: &str, text: &str) -> Self {
        self.details += &element(field, text);
        self
    }

    /// The fields of the event with this number.
    pub fn to_xml(&self, stack_id: &str, number: usize) -> String {
        let time = DateTime::from(self.time).fmt(Format::DateTime).unwrap_or_default();
        let fields = [
            element("StackId", stack_id),
            element("StackName", name_in(stack_id)),
            element("EventId", &number.to_string()),
            element("LogicalResourceId", &self.logical_id),
            element("PhysicalResourceId", &self.physical_id),
            element("ResourceType", &self.resource_type),
            element("ResourceStatus", &self.status),
            element("Timestamp", &time),
        ];
        fields.concat() + &self.details
    }
}

fn name_in(stack_id: &str) -> &str {
    stack_id.split('/').nth(1).unwrap_or_default()
}

/// The answer to DescribeStackEvents, for events that are given oldest first. A page's token is the
/// number of older events, which newer ones do not change.
pub fn describe_stack_events(stack_id: &str, events: &[StackEvent], token: Option<&str>) -> String {
    let end = token.and_then(|it| it.parse().ok()).unwrap_or(usize::MAX).min(events.len());
    let start = end.saturating_sub(EVENTS_PER_PAGE);
    let member = |at: usize| format!("<member>{}</member>", events[at].to_xml(stack_id, at));
    let page: String = (start..end).rev().map(member).collect();
    let token = if start > 0 { element("NextToken", &start.to_string()) } else { String::new() };
    xml::result("DescribeStackEvents", &format!("<StackEvents>{page}</StackEvents>{token}"))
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
