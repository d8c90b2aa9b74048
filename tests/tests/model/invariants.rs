//! What must hold in every schedule. Each exception names the faults that leave a provider no way.

use std::time::Duration;

use stackhand::{mins, secs};

use crate::schedule::{Call, SLOWEST_CALL};
use crate::world::{Answer, Run, State};

/// A delivery that begins later than this before the deadline may be too late, by its skew and calls.
const LEAST_TIME: Duration = secs(5);

impl State {
    /// A run is about to change a widget. Once the call is made, nothing can hold it back.
    pub(crate) fn check_step(&mut self, run: usize, verb: &str, name: &str) {
        let request = self.runs[run].request;
        let (sent, later) = (&self.requests[request], &self.requests[request + 1..]);
        // A request that the table never learnt of cannot stop another.
        let is_superseded = later.iter().any(|it| it.has_begun && !it.went_unrecorded);
        // Nor is it known to have run. A second delete can only harm what is kept.
        let repeats_delete = verb == "delete" && sent.went_unrecorded;
        let violation = if verb == "delete" && self.kept.contains_key(name) {
            Some("a held or retained resource is removed")
        } else if self.is_blind(run) || repeats_delete || self.has_false_marker(request) {
            None
        } else if is_superseded {
            Some("a step once superseded")
        } else {
            (sent.answer.is_some() && !sent.went_unrecorded).then_some("a step after the answer")
        };
        if let Some(violation) = violation {
            self.fail(format!("{violation}: #{request} {verb}s {name}"));
        }
    }

    /// A change has reached its widget, `delay` after the call was made.
    pub(crate) fn note_change(&mut self, run: usize, name: &str, delay: Duration) {
        let request = self.runs[run].request;
        let (sent, later) = (&self.requests[request], &self.requests[request + 1..]);
        // The widgets' service takes no fencing token, so no lease stops a call that has stalled.
        let is_unstoppable = delay >= secs(SLOWEST_CALL)
            || sent.went_unrecorded
            || later.iter().any(|it| it.went_unrecorded);
        if is_unstoppable && (sent.answer.is_some() || !later.is_empty()) {
            self.strays.insert(name.to_owned());
        }
        if self.runs[run].is_cut_off && !self.widgets.contains_key(name) {
            self.removed_unrecorded.insert(name.to_owned());
        }
        self.note_effect(run);
    }

    /// CloudFormation has taken an answer. A failure needs a cause.
    pub(crate) fn check_failure(&mut self, request: usize, timeout: Duration) {
        let sent = &self.requests[request];
        let met_fault = |run: &Run| run.was_halted || !run.failed_calls.is_empty();
        // A dead run's lease and then a tick may take most of a short ServiceTimeout.
        let may_have_left_lease = |run: &Run| run.was_halted || (run.was_slowed && run.is_cut_off);
        let was_held_up = timeout < mins(3) && self.runs.iter().any(may_have_left_lease);
        let has_cause = sent.is_rejected
            || was_held_up
            || sent.fate.queued_for > 0
            || self.runs.iter().any(|run| run.request == request && met_fault(run));
        if !has_cause && sent.answer.as_ref().is_some_and(|it| !it.succeeded) {
            self.fail(format!("a failure without a cause: #{request}"));
        }
    }

    /// A run's answer has been uploaded.
    pub(crate) fn check_answer(&mut self, run: usize, answer: &Answer) {
        let request = self.runs[run].request;
        let sent = &self.requests[request];
        let Some(first) = sent.answer.as_ref().filter(|first| *first != answer) else { return };
        // An answer is due even if it cannot be stored, and then no other delivery knows of it.
        if !sent.went_unrecorded && !self.is_blind(run) {
            self.fail(format!("two statuses: #{request} answers {first:?}, and then {answer:?}"));
        }
    }

    /// Whether a run is cut off from the table, and the stack's events cannot tell it that it is over.
    fn is_blind(&self, run: usize) -> bool {
        let run = &self.runs[run];
        let sent = &self.requests[run.request];
        // The URL's date and an event compare only in whole seconds.
        let had_ended =
            sent.ended_at.is_some_and(|at| at < run.began && at.as_secs() > sent.at.as_secs());
        let can_tell = had_ended && !run.failed_calls.contains(&Call::StackEvents);
        run.is_cut_off && !can_tell
    }

    /// Without the table, a reused RequestId gives the marker of the earlier request.
    fn has_false_marker(&self, request: usize) -> bool {
        let sent = &self.requests[request];
        sent.went_unrecorded && sent.request_id != request
    }

    /// CloudFormation has waited for the whole of ServiceTimeout.
    pub(crate) fn check_timeout(&mut self, request: usize, timeout: Duration) {
        let sent = &self.requests[request];
        let latest = sent.at + timeout - LEAST_TIME;
        // With none, the request was in Lambda's queue all the while.
        let Some(last) = self.last_run(request, latest) else { return };
        // A tick has no URL until it has read the table.
        let lacked_url = last.is_tick && last.failed_calls.contains(&Call::GetItem);
        // Without a rule nothing takes over from a frozen run, since a duplicate leaves it to that.
        let is_frozen = |run: &Run| run.request == request && run.was_halted;
        let was_unable = last.was_halted
            || (sent.armed_at.is_none() && self.runs.iter().any(is_frozen))
            || last.was_slowed
            || lacked_url
            || last.failed_calls.contains(&Call::Upload);
        let tick_was_due = sent.armed_at.is_some_and(|at| at.max(last.began) + mins(1) < latest);
        if sent.unreachable_at < Some(latest) && (!was_unable || tick_was_due) {
            self.fail(format!("no answer in time: #{request}"));
        }
    }

    fn last_run(&self, request: usize, before: Duration) -> Option<&Run> {
        self.runs.iter().rfind(|run| run.request == request && run.began < before)
    }

    pub(crate) fn check_rollback(&mut self, id: &str, answered: &str) {
        if id != answered {
            self.fail(format!("a rollback replaces: {id} with {answered}"));
        }
    }

    /// Everything has come to rest.
    pub(crate) fn check_end(&mut self) {
        let mut violations = Vec::new();
        for rule in self.platform.rules.names() {
            let request = self.rule_owners[rule];
            // A rule without a target never ticks, so only Lambda's three tries can remove it.
            let is_silent = self.platform.rules.targets(rule).unwrap().is_empty();
            // Nor can a role remove it that has lost its rights to rules since.
            let is_beyond_reach = self.requests[request].has_exhausted_retries
                || self.last_run(request, Duration::MAX).is_some_and(|run| run.was_denied_removal);
            if !(is_silent && is_beyond_reach) {
                violations.push(format!("a rule is left: of #{request}"));
            }
        }
        for (name, live) in self.widgets.iter().filter(|(name, _)| !self.kept.contains_key(*name)) {
            let may_have_answered =
                self.runs.iter().any(|run| run.request == live.maker && run.has_tried_upload);
            // Only the events say whether an answer was taken, and only the table that none was sent.
            let lacked_proof = self.runs.iter().any(|run| {
                run.request > live.maker
                    && (run.failed_calls.contains(&Call::StackEvents) || run.has_stalled_in_events)
                    && (may_have_answered || run.is_cut_off)
            });
            // A run that stalls after its last good read knows nothing of what was made meanwhile.
            let was_unseen = self.runs.iter().any(|run| {
                run.request > live.maker && run.is_cut_off && run.was_halted && run.has_read_table
            });
            // The table takes it for a namesake whose removal it missed.
            let has_namesake = self.removed_unrecorded.contains(name);
            let is_stray = self.strays.contains(name) || self.has_false_marker(live.maker);
            if !(lacked_proof || was_unseen || has_namesake || is_stray) {
                violations
                    .push(format!("a lost resource is left: {name}, made by #{}", live.maker));
            }
        }
        for (request, sent) in self.requests.iter().enumerate() {
            // Whoever closes a request must outlive its answer, and be able to write.
            let mut runs = self.runs.iter().filter(|run| run.request == request);
            let was_unable = runs.any(|run| run.is_cut_off)
                || self.last_run(request, Duration::MAX).is_some_and(|run| run.was_halted);
            let is_stored = self.platform.table.rows().any(|row| row.state.contains(&sent.url));
            if is_stored && !was_unable {
                violations.push(format!("a response URL is left: of #{request}"));
            }
        }
        for (name, believed) in &self.kept {
            let live = self.widgets.get(name).map(|it| &it.properties);
            if live != Some(believed) && !self.strays.contains(name) {
                violations.push(format!(
                    "the stack is wrong: it holds {name} as {believed:?}, but has {live:?}"
                ));
            }
        }
        violations.into_iter().for_each(|violation| self.fail(violation));
    }
}
