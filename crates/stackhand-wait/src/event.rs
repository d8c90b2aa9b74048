//! One stack event, and what its status means.

use std::fmt;
use std::time::SystemTime;

use aws_sdk_cloudformation::types::{HookFailureMode, HookStatus, StackEvent};

use crate::address::Address;
use crate::policy::Limits;

/// The kind of stack operation to wait for.
///
/// ```
/// assert_eq!(stackhand_wait::Operation::Update.to_string(), "update");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Operation {
    /// `CreateStack`, or executing a new stack's change set.
    Create,
    /// `UpdateStack`, or executing an existing stack's change set.
    Update,
    /// `DeleteStack`.
    Delete,
    /// Executing a change set that imports resources.
    Import,
}

impl Operation {
    /// The operation that a status such as `UPDATE_FAILED` belongs to, given its ending.
    pub(crate) fn of(status: &str, ending: &str) -> Option<Self> {
        match status.strip_suffix(ending)? {
            "CREATE" => Some(Self::Create),
            "UPDATE" => Some(Self::Update),
            "DELETE" => Some(Self::Delete),
            "IMPORT" => Some(Self::Import),
            _ => None,
        }
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Delete => "delete",
            Self::Import => "import",
        })
    }
}

/// One event of a stack or of one of its resources. It holds no resource properties.
///
/// ```
/// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/failed_update.rs"));
/// fn print(event: &stackhand_wait::Event) {
///     println!("{} {} {}", event.logical_id(), event.status(), event.reason().unwrap_or_default());
/// }
/// # fn main() {
/// # follow("shop", |news| if let stackhand_wait::News::Event(it) = news { print(it) }).unwrap();
/// # }
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Event {
    pub(crate) id: String,
    pub(crate) stack_id: String,
    pub(crate) time: SystemTime,
    pub(crate) logical_id: String,
    pub(crate) physical_id: Option<String>,
    pub(crate) resource_type: String,
    pub(crate) status: String,
    pub(crate) reason: Option<String>,
    pub(crate) token: Option<String>,
    pub(crate) operation_id: Option<String>,
    /// The name and the words of a hook that stopped the resource or the stack.
    pub(crate) hook_failure: Option<String>,
    pub(crate) service: Option<Address>,
    /// `Some` for a custom resource, and empty if the event does not show it.
    pub(crate) service_token: Option<String>,
    /// `None` unless it is about a service, and shows its properties.
    pub(crate) limits: Option<Limits>,
}

impl Event {
    /// When CloudFormation recorded the event.
    pub fn time(&self) -> SystemTime {
        self.time
    }

    /// The resource's name in the template, or the stack's name.
    pub fn logical_id(&self) -> &str {
        &self.logical_id
    }

    /// The resource's identifier, once it has one.
    pub fn physical_id(&self) -> Option<&str> {
        self.physical_id.as_deref()
    }

    /// The resource's type, such as `AWS::S3::Bucket`.
    pub fn resource_type(&self) -> &str {
        &self.resource_type
    }

    /// The status, such as `UPDATE_FAILED`. CloudFormation adds new ones from time to time.
    pub fn status(&self) -> &str {
        &self.status
    }

    /// The reason for the status, or what a hook said.
    pub fn reason(&self) -> Option<&str> {
        self.reason.as_deref()
    }

    /// Whether this is about the stack itself. Nested stacks share its type, and can share its name.
    pub(crate) fn is_own(&self) -> bool {
        self.physical_id() == Some(&self.stack_id)
    }

    /// Whether the stack has come to rest. An unknown status never counts, whatever its ending.
    pub(crate) fn is_final(&self) -> bool {
        let stem = ["_COMPLETE", "_FAILED"].iter().find_map(|end| self.status.strip_suffix(end));
        self.is_own() && stem.is_some_and(is_known_stem)
    }

    /// Whether this is a status of the stack whose meaning we know.
    pub(crate) fn is_known(&self) -> bool {
        self.is_final()
            || self.is_own() && self.status.strip_suffix("_IN_PROGRESS").is_some_and(is_known_stem)
    }

    /// A read that has met such an event holds every start since `time`, with the status before it.
    pub(crate) fn is_status_before(&self, time: SystemTime) -> bool {
        self.is_known() && self.time < time
    }

    pub(crate) fn is_in_progress(&self) -> bool {
        self.status.ends_with("_IN_PROGRESS")
    }

    /// The id of the nested stack that this is about.
    pub(crate) fn nested_stack(&self) -> Option<&str> {
        let is_nested = self.resource_type == "AWS::CloudFormation::Stack" && !self.is_own();
        self.physical_id().filter(|_| is_nested)
    }

    pub(crate) fn is_rollback(&self) -> bool {
        self.is_own() && self.status.contains("ROLLBACK")
    }
}

fn is_known_stem(stem: &str) -> bool {
    matches!(
        stem,
        "CREATE"
            | "UPDATE"
            | "DELETE"
            | "IMPORT"
            | "ROLLBACK"
            | "UPDATE_ROLLBACK"
            | "IMPORT_ROLLBACK"
    )
}

/// The reason is left out, since it may quote a property.
impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event")
            .field("logical_id", &self.logical_id)
            .field("status", &self.status)
            .finish_non_exhaustive()
    }
}

impl Event {
    pub(crate) fn from_sdk(event: StackEvent) -> Self {
        let given = |text: Option<String>| text.filter(|text| !text.is_empty());
        let time = event.timestamp.and_then(|time| SystemTime::try_from(time).ok());
        let service = Address::of(&event);
        Self {
            limits: service.as_ref().and(event.resource_properties()).map(Limits::of),
            service,
            hook_failure: hook_failure(&event),
            service_token: service_token(&event),
            id: event.event_id.unwrap_or_default(),
            stack_id: event.stack_id.unwrap_or_default(),
            time: time.unwrap_or(SystemTime::UNIX_EPOCH),
            logical_id: event.logical_resource_id.unwrap_or_default(),
            physical_id: given(event.physical_resource_id),
            resource_type: event.resource_type.unwrap_or_default(),
            status: event
                .resource_status
                .map(|status| status.as_str().to_owned())
                .unwrap_or_default(),
            reason: given(event.resource_status_reason).or(given(event.hook_status_reason)),
            token: given(event.client_request_token),
            operation_id: given(event.operation_id),
        }
    }
}

fn service_token(event: &StackEvent) -> Option<String> {
    let kind = event.resource_type()?;
    (kind.starts_with("Custom::") || kind == "AWS::CloudFormation::CustomResource").then(|| {
        let properties = serde_json::from_str(event.resource_properties().unwrap_or_default());
        crate::signed::text(&properties.unwrap_or_default(), "ServiceToken").to_owned()
    })
}

fn hook_failure(event: &StackEvent) -> Option<String> {
    let has_failed =
        matches!(event.hook_status()?, HookStatus::HookCompleteFailed | HookStatus::HookFailed);
    let stops = has_failed && event.hook_failure_mode() != Some(&HookFailureMode::Warn);
    let words = event.hook_status_reason().filter(|words| stops && !words.is_empty())?;
    Some(event.hook_type().map_or_else(
        || format!("A hook said: {words}"),
        |name| format!("Hook {name} said: {words}"),
    ))
}

/// Reads a history, oldest first, from lines of `LogicalId STATUS [#token] [reason]`.
/// `stack` is the stack itself, and a name that starts with `Nested` is a nested stack.
#[cfg(test)]
pub(crate) fn literal(lines: &str) -> Vec<Event> {
    let event = |(index, line): (usize, &str)| {
        let mut words = line.split_whitespace().peekable();
        let (name, status) = (words.next().unwrap(), words.next().unwrap());
        let token = words.next_if(|word| word.starts_with('#')).map(|word| word[1..].to_owned());
        let is_stack = name == "stack" || name.starts_with("Nested");
        Event {
            id: index.to_string(),
            stack_id: "arn:stack".into(),
            time: SystemTime::UNIX_EPOCH + std::time::Duration::from_secs(index as u64),
            logical_id: name.into(),
            physical_id: Some(format!("arn:{name}")),
            resource_type: if is_stack { "AWS::CloudFormation::Stack" } else { "Acme::A::B" }
                .into(),
            status: status.into(),
            reason: Some(words.collect::<Vec<_>>().join(" ")).filter(|reason| !reason.is_empty()),
            token,
            operation_id: None,
            hook_failure: None,
            service_token: None,
            service: None,
            limits: None,
        }
    };
    lines.trim().lines().enumerate().map(event).collect()
}
