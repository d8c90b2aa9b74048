//! Counts a rollout's failed tasks, and picks the one that speaks for them.

use aws_sdk_ecs::types::{Service, Task, TaskStopCode};

use super::endings::TASK_MEMORY;
use super::proof::Proof;
use super::{Judge, Needs};
use crate::cause::Effect;
use crate::diagnosis::diagnose_in;
use crate::events;
use crate::failures::{
    Failure, failed_at, failed_count, failures, interrupted, is_stopping, leading,
};
use crate::problem::Problem;
use crate::snapshot::{Read, TaskSet};
use crate::state::{Rounds, Scan, Tally};
use crate::time::{Millis, SECOND, stamp};

/// How long after a rollout's start a fault that usually heals does not count.
const HEALING_TIME: Millis = 180 * SECOND;
/// A crash after this many seconds says nothing of how a task starts, and lengthens no soak.
const START_UP: u32 = 900;

impl<'a> Judge<'a> {
    /// Brings the count up to date if that is due. Success is never declared on an old count, unless
    /// the list takes many polls and the deployment's own counts have shown no loss since.
    pub(super) fn count_failures(&mut self, before_success: bool) -> Needs<()> {
        if self.policy.looks_once && self.state.scans_remaining == 0 && self.has_lost_no_task() {
            return Ok(());
        }
        let is_catching_up = self.policy.is_onlooker && self.is_first;
        if is_catching_up && !self.has_listed_stopped {
            self.state.request_scan();
        }
        let is_long = self.state.has_long_list;
        if self.state.scans_remaining > 0
            || self.state.pace.wants_read()
            || (before_success && !is_long)
        {
            self.read_stopped(false)?;
        }
        Ok(())
    }

    /// Whether the service is steady, and its events show that no task had to be replaced.
    fn has_lost_no_task(&self) -> bool {
        let since = self.rollout.since.max(self.now - TASK_MEMORY);
        let has_first_round = self.rollout.is_new() && since == self.rollout.since;
        self.snapshot.service.as_ref().is_some_and(|service| {
            let desired = service.desired_count();
            let first_round = if has_first_round { desired.unsigned_abs() } else { 0 };
            events::steady_since(service) >= Some(self.rollout.since)
                && events::launched_since(service, since) == Some(first_round)
                && self.rollout.find(service).is_some_and(|ours| ours.running_count() == desired)
        })
    }

    /// An unchanged list is described only `for_evidence`.
    pub(super) fn read_stopped(&mut self, for_evidence: bool) -> Needs<&'a [Task]> {
        let second = self.second(self.now);
        let from = self.state.scan.as_ref().map(|scan| scan.next.clone());
        let page = self.snapshot.page(TaskSet::Stopped, from.clone())?;
        self.state.is_denied = page.is_denied;
        if let Some(tasks) = self.stopped {
            return Ok(tasks);
        }
        if !std::mem::replace(&mut self.has_listed_stopped, true) {
            self.state.pace.listed(page.arns.len());
        }
        let is_whole = from.is_none() && page.next.is_none();
        let digest = if is_whole { Tally::digest_of(&page.arns, second) } else { 0 };
        if is_whole && digest == self.state.tally.digest && !for_evidence {
            self.state.scans_remaining = 0;
            return Ok(&[]);
        }
        let stopped = page.described(TaskSet::Stopped)?;
        self.stopped = Some(stopped);
        self.state.pace.described(page.arns.len());

        let failed = failures(stopped, self.rollout);
        let counted = failed.iter().filter(|failure| self.counts_against_allowance(failure));
        let stops = counted.clone().map(|it| stamp(it.task.stopped_at()).map(|at| self.second(at)));
        let stops: Vec<_> = stops.collect();
        let soak = self.soak();
        self.state.rounds =
            counted.map(|it| self.round_of(it.task)).chain(self.state.rounds).reduce(Rounds::merge);
        let mut scan = self.state.scan.take().unwrap_or_else(|| Scan::beginning_at(second));
        let known = self.state.tally.failed;
        self.state.tally.count(&mut scan, stops.into_iter(), page.next.is_none());
        let round = self.snapshot.service.as_ref().map_or(0, Service::desired_count);
        if self.state.tally.failed - known >= round.unsigned_abs().max(1) {
            // A whole round has shown, so the list no longer lags.
            self.state.pace.alert = 0;
        }
        self.state.scan = page.next.clone().map(|next| Scan { next, ..scan });
        self.state.has_long_list = !is_whole;
        self.state.scans_remaining = match page.next {
            _ if is_whole => 0,
            None => self.state.scans_remaining.saturating_sub(1),
            Some(_) => self.state.scans_remaining,
        };

        // Tasks that are not fully reported must be described again.
        let unexplained = |task: &Task| is_stopping(task) && task.stopped_reason().is_none();
        let changing = stopped.len() < page.arns.len()
            || stopped.iter().any(unexplained)
            || failed.iter().any(|failure| is_stopping(failure.task));
        self.state.tally.digest = if changing { 0 } else { digest };
        if let Some(failure) = leading(&failed) {
            self.state.label = failure.problem.summary();
            self.state.example =
                (!is_whole).then(|| failure.problem.task().unwrap_or_default().to_owned());
        }
        let soak_began = self.state.recheck_at.map(|at| self.rollout.since + at - soak);
        let is_lost = |task: &Task| self.is_ours(task) && failed_at(task) > soak_began;
        if self.soak() > soak || stopped.iter().any(is_lost) {
            self.state.can_skip_recheck = false;
        }
        Ok(stopped)
    }

    fn counts_against_allowance(&self, failure: &Failure<'_>) -> bool {
        let is_early =
            failed_at(failure.task).unwrap_or(self.now) < self.rollout.since + HEALING_TIME;
        let may_heal = failure.problem.effect() == Some(Effect::Healing) && is_early;
        !may_heal || self.policy.allowance.is_some()
    }

    fn round_of(&self, task: &Task) -> Rounds {
        // ECS launches no replacement until it has noticed, which is some seconds after an exit.
        let failed = stamp(task.stopping_at()).or(failed_at(task)).unwrap_or(self.now);
        let launched = stamp(task.created_at()).unwrap_or(failed);
        let seconds_from = |at: Millis| u32::try_from((failed - at) / SECOND).unwrap_or(0);
        let run = seconds_from(stamp(task.started_at()).unwrap_or(launched));
        let has_crashed = !matches!(
            task.stop_code(),
            Some(TaskStopCode::TaskFailedToStart | TaskStopCode::ServiceSchedulerInitiated)
        );
        Rounds {
            // A task that fails as it is launched is not its own replacement.
            first_failure: self.second(failed.max(launched + SECOND)),
            last_failure: self.second(failed),
            last_launch: self.second(launched),
            longest_attempt: seconds_from(launched),
            longest_run: if has_crashed && run < START_UP { run } else { 0 },
        }
    }

    /// The leading failure, told in full. It is read now, before a rollback buries it.
    pub(super) fn evidence(&mut self, service: &Service) -> Needs<Option<Problem>> {
        let failed = failures(self.read_stopped(true)?, self.rollout);
        let task = match (leading(&failed), &self.state.example) {
            (Some(failure), _) => Some(failure.task),
            (None, Some(id)) => self.snapshot.task.as_ref().ok_or(Read::Task(id.clone()))?.as_ref(),
            (None, None) => None,
        };
        let Some(task) = task else { return Ok(None) };
        Ok(diagnose_in(service, task, self.definition(task.task_definition_arn())?))
    }

    pub(super) fn why_tasks_failed(
        &mut self,
        service: &Service,
        proof: Option<Proof>,
    ) -> Needs<Option<Problem>> {
        if proof.is_some() {
            self.read_stopped(true)?;
        }
        let failed = failures(self.stopped.unwrap_or_default(), self.rollout);
        let (fatal, incomplete) = leading(&failed).map_or((false, false), |failure| {
            (failure.problem.is_fatal(), failure.is_incomplete(self.now))
        });
        // An onlooker may come after the image has been pushed, when tasks run.
        let runs = self.rollout.find(service).is_some_and(|ours| ours.running_count() > 0);
        let is_cured = self.policy.is_onlooker && runs;
        let decided = proof.is_some() || (fatal && self.policy.allowance.is_none() && !is_cured);
        if !decided || incomplete {
            return Ok(None);
        }
        let mut count = failed_count(self.reported_failures(service));
        match proof {
            Some(Proof::OverAllowance) => {
                count += &format!(" ({} allowed)", self.policy.allowed_failures(service));
            }
            Some(Proof::BackOff) => count += ", ECS is backing off",
            None => {}
        }
        let diagnosis = self.evidence(service)?;
        // With the task definition at hand, the fatal cause may turn out to be a mere sidecar's.
        if proof.is_none() && !diagnosis.as_ref().is_some_and(Problem::is_fatal) {
            return Ok(None);
        }
        let forgotten = || {
            let complaint = events::last_complaint(service, self.rollout.since, false);
            let unhealthy = events::unhealthy_replacements(service, self.rollout.since) > 0;
            let problem = match unhealthy {
                true => {
                    Problem::new("ECS is replacing unhealthy tasks", "Check their health checks.")
                }
                false => Problem::new("Tasks keep failing", "Read the service's events."),
            };
            match complaint.map(|it| it.problem()).as_ref().and_then(Problem::ecs_words) {
                Some(words) if self.state.label.is_empty() => problem.quoting(words),
                _ => problem.quoting(&self.state.label),
            }
        };
        Ok(Some(diagnosis.unwrap_or_else(forgotten).fact(count)))
    }

    pub(super) fn interrupted(&self) -> Option<Problem> {
        interrupted(self.stopped?, self.rollout)
    }
}
