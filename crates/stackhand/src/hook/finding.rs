//! One reason to refuse a target.

use std::fmt;

use serde::Serialize;

use super::ResourceChange;

/// One reason to refuse a target. It becomes an annotation, and part of the stack event's message.
///
/// `Debug` shows only the rule, because the other texts may quote a property's value.
///
/// ```
/// use stackhand::hook::{Finding, Severity};
///
/// let finding = Finding::new("Retention", "logs are kept for ever", "Set RetentionInDays")
///     .severity(Severity::Low)
///     .link("https://wiki.example.com/logs");
/// assert_eq!(format!("{finding:?}"), r#"Finding { rule: "Retention", .. }"#);
/// ```
#[derive(Clone)]
#[must_use]
pub struct Finding {
    pub(crate) rule: String,
    pub(crate) problem: String,
    pub(crate) remedy: String,
    pub(crate) resource: Option<String>,
    pub(crate) line: Option<u64>,
    pub(crate) severity: Option<Severity>,
    pub(crate) link: Option<String>,
}

/// How much a [`Finding`] matters to its reader. Any finding fails the hook.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "UPPERCASE")]
#[non_exhaustive]
#[allow(missing_docs, reason = "the levels are CloudFormation's")]
pub enum Severity {
    Informational,
    Low,
    Medium,
    High,
    Critical,
}

impl Finding {
    /// `rule` is a short name, `problem` says what is wrong, and `remedy` what to change.
    pub fn new(
        rule: impl Into<String>,
        problem: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self {
            rule: rule.into(),
            problem: problem.into(),
            remedy: remedy.into(),
            resource: None,
            line: None,
            severity: None,
            link: None,
        }
    }

    /// Names the resource, and in a stack or a change set its line of the template.
    pub fn about(self, change: &ResourceChange) -> Self {
        let name = change.logical_id().unwrap_or(change.type_name());
        Self { resource: Some(name.to_owned()), line: change.line, ..self }
    }

    /// Sets the annotation's severity.
    pub fn severity(self, severity: Severity) -> Self {
        Self { severity: Some(severity), ..self }
    }

    /// Adds the address of a page that says more.
    pub fn link(self, url: impl Into<String>) -> Self {
        Self { link: Some(url.into()), ..self }
    }
}

impl fmt::Debug for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Finding").field("rule", &self.rule).finish_non_exhaustive()
    }
}
