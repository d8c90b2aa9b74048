//! Picks the events that explain a failure. Pure.

use std::fmt;

use crate::Event;

/// One reason why an operation failed.
///
/// ```
/// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/failed_update.rs"));
/// fn report(outcome: &stackhand_wait::Outcome) {
///     if let Some(root) = outcome.causes().first() {
///         // Network/Subnet CREATE_FAILED: The CIDR '10.0.0.0/8' is invalid.
///         println!("{root}");
///     }
/// }
/// # fn main() {
/// # let outcome = follow("shop", |_| {}).unwrap();
/// # report(&outcome);
/// # assert_eq!(outcome.causes()[0].path(), "Web");
/// # }
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Cause {
    pub(crate) path: String,
    pub(crate) event: Event,
    pub(crate) diagnosis: Option<String>,
    pub(crate) is_rollback: bool,
}

impl Cause {
    pub(crate) fn new(path: &str, event: &Event) -> Self {
        Self { path: path.to_owned(), event: event.clone(), diagnosis: None, is_rollback: false }
    }

    /// The logical ids from the outermost nested stack down to the resource, joined with `/`.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The event that reported the failure.
    pub fn event(&self) -> &Event {
        &self.event
    }

    /// Whether it holds up the rollback, and did not bring it about.
    pub fn blocks_rollback(&self) -> bool {
        self.is_rollback
    }

    /// What lies behind the event's reason: a hook's own words, or what another service shows.
    pub fn diagnosis(&self) -> Option<&str> {
        self.diagnosis.as_deref()
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.path, self.event.status)?;
        let reason = self.event.reason();
        match (
            self.diagnosis(),
            reason.filter(|_| self.event.status.ends_with("_FAILED") || self.event.is_rollback()),
        ) {
            (Some(diagnosis), Some(reason)) if !diagnosis.contains(reason) => {
                write!(f, ": {diagnosis} (CloudFormation: {reason})")
            }
            (diagnosis, _) => diagnosis.or(reason).map_or(Ok(()), |words| write!(f, ": {words}")),
        }
    }
}

/// The diagnosis is left out, since it may quote a property.
impl fmt::Debug for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = f.debug_struct("Cause");
        debug.field("path", &self.path).field("event", &self.event).finish_non_exhaustive()
    }
}

/// The causes among one operation's events, the root cause first.
pub(crate) fn causes(events: &[Event]) -> Vec<Cause> {
    let (attempt, rollback) =
        events.split_at(events.iter().position(Event::is_rollback).unwrap_or(events.len()));
    let mut found: Vec<&Event> = attempt.iter().filter(|event| is_failure(event)).collect();
    if found.is_empty() {
        // No resource is to blame: an export in use, a time-out, a cancellation.
        let opening = events.first().filter(|first| !first.is_final()).map(Event::status);
        found.extend(events.iter().find(|event| {
            event.is_own() && event.reason.is_some() && Some(event.status()) != opening
        }));
    }
    found.extend(rollback.iter().filter(|event| is_failure(event)));
    if found.is_empty() {
        found.extend(events.iter().find(|event| event.hook_failure.is_some()));
    }
    let cause = |event: &Event| Cause {
        diagnosis: hook_words(events, event),
        ..Cause::new(&event.logical_id, event)
    };
    found.into_iter().map(cause).collect()
}

/// Adds causes that the events do not give. They lead if the events blame no resource, and unless they
/// belong to the rollback.
pub(crate) fn add_causes(causes: &mut Vec<Cause>, more: Vec<Cause>) {
    let is_unexplained = blames_no_resource(causes);
    let (leading, others): (Vec<_>, _) =
        more.into_iter().partition(|it| is_unexplained && !it.is_rollback);
    *causes = [leading, std::mem::take(causes), others].concat();
}

pub(crate) fn blames_no_resource(causes: &[Cause]) -> bool {
    causes.iter().all(|cause| cause.event.is_own())
}

/// A failure only names the hooks that caused it. Their reasons are on the resource's earlier events.
fn hook_words(events: &[Event], failure: &Event) -> Option<String> {
    let is_same = |event: &&Event| {
        event.logical_id == failure.logical_id && event.is_own() == failure.is_own()
    };
    let earlier = events.iter().take_while(|event| event.id != failure.id).filter(is_same);
    let mut words: Vec<&str> = Vec::new();
    for event in earlier {
        // The hooks before an earlier failure belong to that one.
        if is_failure(event) {
            words.clear();
        } else {
            words.extend(event.hook_failure.as_deref());
        }
    }
    words.extend(failure.hook_failure.as_deref());
    words.dedup();
    Some(words.join(" ")).filter(|words| !words.is_empty())
}

pub(crate) fn is_failure(event: &Event) -> bool {
    !event.is_own()
        && event.status.ends_with("_FAILED")
        && !event.reason().is_some_and(is_cancellation)
}

/// "Resource creation cancelled" and its like: a resource stopped because another had failed.
/// A real error can contain the word too, so the whole sentence must match.
fn is_cancellation(reason: &str) -> bool {
    let words: Vec<&str> = reason.trim_end_matches('.').split_whitespace().collect();
    matches!(words[..], ["Resource", _, "cancelled" | "canceled"])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::literal;

    fn explained(lines: &str) -> Vec<String> {
        causes(&literal(lines)).iter().map(Cause::to_string).collect()
    }

    #[test]
    fn cancellations_are_passed_over() {
        let lines = "
            stack CREATE_IN_PROGRESS User Initiated
            Queue CREATE_FAILED Resource creation cancelled
            Web CREATE_FAILED The request was cancelled
            Topic UPDATE_FAILED Resource update cancelled
            stack ROLLBACK_IN_PROGRESS The following resource(s) failed to create: [Queue, Web]";
        assert_eq!(explained(lines), ["Web CREATE_FAILED: The request was cancelled"]);
    }

    #[test]
    fn the_stack_explains_itself_before_a_failed_rollback_does() {
        let lines = "
            stack UPDATE_IN_PROGRESS User Initiated
            stack UPDATE_IN_PROGRESS Transformation succeeded
            stack UPDATE_ROLLBACK_IN_PROGRESS No export named vpc found
            Web UPDATE_FAILED Access denied
            stack UPDATE_ROLLBACK_FAILED";
        assert_eq!(
            explained(lines),
            [
                "stack UPDATE_ROLLBACK_IN_PROGRESS: No export named vpc found",
                "Web UPDATE_FAILED: Access denied"
            ]
        );
    }

    #[test]
    fn a_lone_refusal_is_its_own_cause() {
        assert_eq!(
            explained("stack CREATE_COMPLETE Delete canceled"),
            ["stack CREATE_COMPLETE: Delete canceled"]
        );
    }
}
