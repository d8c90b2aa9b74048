//! Finds one operation in a stack's events and judges it. Pure; events are oldest first.

use std::time::SystemTime;

use crate::{Event, Operation, Verdict};

/// Where an operation begins.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Start {
    pub(crate) index: usize,
    pub(crate) kind: Operation,
}

/// Every operation's start. Unless the history is `whole`, its oldest status is not trusted to be
/// one, because a stack repeats `CREATE_IN_PROGRESS` and its like in mid-operation.
pub(crate) fn starts(events: &[Event], whole: bool) -> Vec<Start> {
    let mut found = Vec::new();
    let mut previous: Option<&Event> = None;
    let mut after_unknown = false;
    for (index, event) in events.iter().enumerate().filter(|(_, event)| event.is_own()) {
        if !event.is_known() {
            after_unknown = true;
            continue;
        }
        let kind = Operation::of(&event.status, "_IN_PROGRESS");
        let is_new = match previous {
            None => whole,
            Some(before) if before.status != event.status => true,
            // The unknown status may have been the end of the operation before.
            Some(before) => after_unknown && is_another_request(before, event),
        };
        if let Some(kind) = kind.filter(|_| is_new) {
            found.push(Start { index, kind });
        } else if previous.is_some_and(|before| is_bare_refusal(before, event)) {
            found.push(Start { index, kind: Operation::Delete });
        }
        (previous, after_unknown) = (Some(event), false);
    }
    found
}

fn is_another_request(before: &Event, event: &Event) -> bool {
    match (&before.operation_id, &event.operation_id) {
        (Some(old), Some(new)) => old != new,
        _ => event.reason() == Some("User Initiated"),
    }
}

/// A refused delete that only repeated the stack's status, with the refusal as its reason.
fn is_bare_refusal(before: &Event, event: &Event) -> bool {
    event.is_final()
        && before.status == event.status
        && event.reason().is_some_and(|reason| reason.to_lowercase().contains("delete"))
}

/// Whether this is the delete by which a failed create undoes itself, and so no one's operation.
pub(crate) fn is_undoing(events: &[Event], start: Start) -> bool {
    let before = events[..start.index].iter().rfind(|event| event.is_known());
    start.kind == Operation::Delete
        && before.is_some_and(|before| !before.is_final())
        && events[start.index].reason() != Some("User Initiated")
}

/// The latest start that is `wanted`, of an operation that bears the token if one is given.
pub(crate) fn latest(
    events: &[Event],
    whole: bool,
    token: Option<&str>,
    wanted: impl Fn(Start) -> bool,
) -> Option<Start> {
    let mut end = events.len();
    starts(events, whole).into_iter().rev().find(|&start| {
        let own = &events[start.index..std::mem::replace(&mut end, start.index)];
        wanted(start)
            && (token.is_none() || own.iter().any(|event| event.token.as_deref() == token))
    })
}

/// One operation as far as it has come.
#[derive(Debug)]
pub(crate) struct Progress<'a> {
    /// Its events, those of its rollback included.
    pub(crate) events: &'a [Event],
    /// `None` while the stack is still at work.
    pub(crate) verdict: Option<Verdict>,
}

impl Progress<'_> {
    pub(crate) fn began(&self) -> Option<SystemTime> {
        self.events.first().map(Event::time)
    }

    pub(crate) fn ended(&self) -> Option<SystemTime> {
        self.verdict.and(self.events.last()).map(Event::time)
    }

    /// The stack's last status within the operation.
    pub(crate) fn status(&self) -> Option<&str> {
        self.events.iter().rfind(|event| event.is_own()).map(Event::status)
    }

    /// Whether it last reported a failed validation, which a rollback follows unless that is disabled.
    pub(crate) fn has_failed_validation(&self) -> bool {
        self.events.last().is_some_and(|last| {
            Operation::of(&last.status, "_FAILED").is_some()
                && last.is_own()
                && last.reason().is_some_and(|it| it.to_lowercase().contains("validation fail"))
        })
    }

    /// Whether the operation has already failed, although the stack has not come to rest.
    pub(crate) fn is_doomed(&self, kind: Operation) -> bool {
        self.events.iter().any(|event| {
            let deleting = event.is_own() && event.status == "DELETE_IN_PROGRESS";
            event.is_rollback() || deleting && kind != Operation::Delete
        })
    }
}

/// Judges the operation that starts at the first of `events`.
///
/// It goes by position and not by token or operation id, because a rollback is an operation of
/// its own and may bear neither.
pub(crate) fn judge(events: &[Event], kind: Operation) -> Progress<'_> {
    // A delete that interrupts the operation is how that operation ends.
    let next = starts(events, true)
        .into_iter()
        .find(|start| start.index > 0 && start.kind != Operation::Delete);
    let events = &events[..next.map_or(events.len(), |start| start.index)];
    // After an early validation, `continue-update-rollback` or `rollback-stack`, a failure is not the end.
    let goes_on = |index: usize| {
        let next = events[index + 1..].iter().find(|event| event.is_known());
        events[index].status.ends_with("_FAILED") && next.is_some_and(Event::is_rollback)
    };
    let Some(end) = (0..events.len()).find(|index| events[*index].is_final() && !goes_on(*index))
    else {
        return Progress { events, verdict: next.map(|_| Verdict::Failed) };
    };
    let completed = Operation::of(&events[end].status, "_COMPLETE") == Some(kind);
    let mut progress = Progress { events: &events[..=end], verdict: Some(Verdict::Failed) };
    if completed && !progress.is_doomed(kind) {
        progress.verdict = Some(Verdict::Succeeded);
    }
    progress
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::literal;
    use Operation::{Create, Delete, Update};
    use Verdict::{Failed, Succeeded};

    /// The verdict and last status, or `None` if there is no such operation.
    fn judged(
        lines: &str,
        kind: Operation,
        token: Option<&str>,
    ) -> Option<(Option<Verdict>, String)> {
        let events = literal(lines);
        let start = latest(&events, true, token, |start| start.kind == kind)?;
        let progress = judge(&events[start.index..], kind);
        Some((progress.verdict, progress.status()?.to_owned()))
    }

    fn ended(verdict: Verdict, status: &str) -> Option<(Option<Verdict>, String)> {
        Some((Some(verdict), status.to_owned()))
    }

    #[test]
    fn each_final_status_gives_its_verdict() {
        for (kind, statuses, verdict) in [
            (Create, "REVIEW_IN_PROGRESS CREATE_IN_PROGRESS CREATE_COMPLETE", Succeeded),
            (Create, "CREATE_IN_PROGRESS CREATE_FAILED", Failed),
            (
                Create,
                "CREATE_IN_PROGRESS CREATE_FAILED ROLLBACK_IN_PROGRESS ROLLBACK_COMPLETE",
                Failed,
            ),
            (
                Update,
                "UPDATE_IN_PROGRESS UPDATE_ROLLBACK_FAILED UPDATE_ROLLBACK_IN_PROGRESS UPDATE_ROLLBACK_COMPLETE",
                Failed,
            ),
            (Create, "CREATE_IN_PROGRESS ROLLBACK_IN_PROGRESS ROLLBACK_COMPLETE", Failed),
            (Create, "CREATE_IN_PROGRESS ROLLBACK_IN_PROGRESS ROLLBACK_FAILED", Failed),
            (Create, "CREATE_IN_PROGRESS DELETE_IN_PROGRESS DELETE_COMPLETE", Failed),
            (
                Update,
                "UPDATE_IN_PROGRESS UPDATE_COMPLETE_CLEANUP_IN_PROGRESS UPDATE_COMPLETE",
                Succeeded,
            ),
            (Update, "UPDATE_IN_PROGRESS UPDATE_FAILED", Failed),
            (
                Update,
                "UPDATE_IN_PROGRESS UPDATE_ROLLBACK_IN_PROGRESS UPDATE_ROLLBACK_FAILED",
                Failed,
            ),
            (
                Update,
                "UPDATE_IN_PROGRESS UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS UPDATE_ROLLBACK_COMPLETE",
                Failed,
            ),
            (Delete, "DELETE_IN_PROGRESS DELETE_COMPLETE", Succeeded),
            (Delete, "DELETE_IN_PROGRESS DELETE_FAILED", Failed),
            (Delete, "DELETE_IN_PROGRESS CREATE_COMPLETE", Failed),
            (Delete, "DELETE_IN_PROGRESS UPDATE_ROLLBACK_COMPLETE", Failed),
        ] {
            let lines: String =
                statuses.split(' ').map(|status| format!("stack {status}\n")).collect();
            let (before, last) = lines.trim().rsplit_once("\nstack ").unwrap();
            assert_eq!(judged(&lines, kind, None), ended(verdict, last), "{statuses}");
            assert_eq!(judged(before, kind, None).unwrap().0, None, "{before}");
        }
    }

    const TWO_UPDATES: &str = "
        stack CREATE_IN_PROGRESS #zero
        stack CREATE_COMPLETE #zero
        stack UPDATE_IN_PROGRESS #one
        stack UPDATE_ROLLBACK_IN_PROGRESS
        stack UPDATE_ROLLBACK_COMPLETE
        stack UPDATE_IN_PROGRESS #two
        stack UPDATE_COMPLETE #two";

    #[test]
    fn later_operations_do_not_change_a_verdict() {
        assert_eq!(judged(TWO_UPDATES, Create, None), ended(Succeeded, "CREATE_COMPLETE"));
        assert_eq!(
            judged(TWO_UPDATES, Update, Some("one")),
            ended(Failed, "UPDATE_ROLLBACK_COMPLETE")
        );
        assert_eq!(judged(TWO_UPDATES, Update, None), ended(Succeeded, "UPDATE_COMPLETE"));
    }

    #[test]
    fn another_operation_is_never_taken_for_ours() {
        assert_eq!(judged(TWO_UPDATES, Delete, None), None);
        assert_eq!(judged(TWO_UPDATES, Update, Some("zero")), None);
        assert_eq!(judged(TWO_UPDATES, Update, Some("three")), None);
    }

    #[test]
    fn a_nested_stack_is_not_the_stack() {
        let mut events = literal("stack CREATE_IN_PROGRESS\nNested CREATE_COMPLETE");
        events[1].logical_id = "stack".into();
        assert_eq!(judge(&events, Create).verdict, None);
    }

    #[test]
    fn unknown_statuses_decide_nothing() {
        let lines = "
            stack CREATE_IN_PROGRESS #a User Initiated
            stack CONFIGURATION_COMPLETE
            stack PREFLIGHT_FAILED
            stack CREATE_IN_PROGRESS Eventual consistency check initiated
            stack CREATE_COMPLETE";
        assert_eq!(judged(lines, Create, Some("a")), ended(Succeeded, "CREATE_COMPLETE"));
    }

    #[test]
    fn an_unknown_ending_does_not_borrow_the_next_success() {
        let lines = "
            stack UPDATE_IN_PROGRESS #a User Initiated
            stack UPDATE_ABANDONED
            stack UPDATE_IN_PROGRESS #b User Initiated
            stack UPDATE_COMPLETE #b";
        assert_eq!(judged(lines, Update, Some("a")), ended(Failed, "UPDATE_ABANDONED"));
    }

    #[test]
    fn a_refusal_without_a_start_is_a_failed_delete() {
        let lines = "
            stack CREATE_IN_PROGRESS
            stack CREATE_COMPLETE
            stack CREATE_COMPLETE Export vpc cannot be deleted as it is in use by web";
        assert_eq!(judged(lines, Delete, None), ended(Failed, "CREATE_COMPLETE"));
        assert_eq!(judged(lines, Create, None), ended(Succeeded, "CREATE_COMPLETE"));
    }

    #[test]
    fn a_second_delete_request_joins_the_first() {
        let lines =
            "stack DELETE_IN_PROGRESS #a\nstack DELETE_IN_PROGRESS #b\nstack DELETE_COMPLETE #a";
        assert_eq!(judged(lines, Delete, Some("b")), ended(Succeeded, "DELETE_COMPLETE"));
    }

    #[test]
    fn the_edge_of_a_page_is_not_a_start() {
        let events = literal("stack UPDATE_IN_PROGRESS\nstack UPDATE_COMPLETE");
        assert_eq!(starts(&events, false), []);
        assert_eq!(starts(&events, true), [Start { index: 0, kind: Update }]);
    }
}
