//! What is known of one failed or unfinished resource, beyond its last event.

use std::fmt;

use stackhand::host::{plain_lines, shorten};
use stackhand::plain_text;

use crate::Activity;

const LONGEST_TEXT: usize = 600;

/// What lies behind a resource's failure or its wait. All of its texts are
/// [plain](stackhand::plain_text).
///
/// ```
/// fn print(report: &stackhand_wait::Outcome) {
///     for explanation in report.explanations() {
///         println!("{}: {:?}", explanation.activity.path(), explanation.next_step);
///     }
/// }
/// ```
#[derive(Clone)]
pub struct Explanation {
    /// What it is about. That may be the stack itself, or a change set.
    pub activity: Activity,
    /// The resource's path in a CDK app.
    pub construct_path: Option<String>,
    /// Why it failed, or what it waits for.
    pub cause: Option<String>,
    /// What CloudFormation said on the way, and what further reads showed.
    pub evidence: Vec<String>,
    /// The telling lines of a log or a console, oldest first.
    pub log_lines: Vec<String>,
    /// What to do about it.
    pub next_step: Option<String>,
    /// Sentences on what could not be read.
    pub notes: Vec<String>,
    pub(crate) is_fault: bool,
    /// Whether the cause holds a line of a log.
    pub(crate) has_quote: bool,
}

impl Explanation {
    pub(crate) fn new(activity: &Activity) -> Self {
        Self {
            activity: activity.clone(),
            construct_path: None,
            is_fault: false,
            cause: None,
            evidence: Vec::new(),
            log_lines: Vec::new(),
            has_quote: false,
            next_step: None,
            notes: Vec::new(),
        }
    }

    /// Whether any of its texts comes from a log.
    pub fn quotes_log(&self) -> bool {
        self.has_quote || !self.log_lines.is_empty()
    }

    pub(crate) fn conclude(
        &mut self,
        is_fault: bool,
        cause: impl Into<String>,
        next_step: impl Into<String>,
    ) {
        (self.is_fault, self.cause, self.next_step) =
            (is_fault, Some(cause.into()), Some(next_step.into()));
    }

    /// Keeps the last `count` lines of `text`.
    pub(crate) fn show(&mut self, text: &str, count: usize) {
        let lines = plain_lines(text);
        let last = &lines[lines.len().saturating_sub(count)..];
        self.log_lines = last.iter().map(|line| shorten(line, LONGEST_TEXT)).collect();
    }

    pub(crate) fn make_plain(&mut self) {
        let sentences = self.evidence.iter_mut().chain(&mut self.notes);
        for text in sentences
            .chain(&mut self.cause)
            .chain(&mut self.next_step)
            .chain(&mut self.construct_path)
        {
            *text = shorten(&plain_text(text), LONGEST_TEXT);
        }
        self.evidence.dedup();
        self.notes.dedup();
    }

    /// Whether it has anything to add to the events.
    pub(crate) fn is_telling(&self) -> bool {
        self.next_step.is_some() || !self.log_lines.is_empty() || !self.notes.is_empty()
    }
}

/// The texts are left out, since they may quote a property.
impl fmt::Debug for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Explanation").field("activity", &self.activity).finish_non_exhaustive()
    }
}
