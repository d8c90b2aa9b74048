//! The verdict on a rollout, as a pure function of what has been read.

mod blockers;
mod endings;
mod onlooker;
mod proof;
mod running;
mod stopped;
#[cfg(test)]
mod tests;

use aws_sdk_ecs::types::{Deployment, DeploymentRolloutState, Service, Task, TaskDefinition};
use stackhand::STALE_FOR;

use crate::done::{self, Awaiting};
use crate::events::Blocker;
use crate::policy::Policy;
use crate::problem::Problem;
use crate::rollout::{Rollout, Standing};
use crate::snapshot::{Read, Snapshot};
use crate::state::WatchState;
use crate::status::{Phase, Status};
use crate::time::{Millis, SECOND, SECOND_READ, duration, span};

/// A finding, or else the read that it takes.
type Needs<T> = Result<T, Read>;

/// Judges `snapshot`, and returns the state for the next poll. An `Err` names the one read that must
/// be added to the snapshot before this is called again with the same `state`.
pub(crate) fn judge(
    snapshot: &Snapshot,
    rollout: &Rollout,
    policy: &Policy,
    state: &WatchState,
) -> Needs<(Status, WatchState)> {
    let mut judge = Judge {
        snapshot,
        rollout,
        policy,
        state: state.clone(),
        now: snapshot.now,
        is_first: !state.pace.has_begun(),
        has_listed_stopped: false,
        stopped: None,
    };
    let mut status = judge.verdict()?;
    let service = snapshot.service.as_ref();
    let count = |count: Option<i32>| count.and_then(|it| it.try_into().ok()).unwrap_or(0);
    status.running = count(service.and_then(|it| rollout.find(it)).map(Deployment::running_count));
    status.desired = count(service.map(Service::desired_count));
    status.failed = service.map_or(judge.state.tally.failed, |it| judge.reported_failures(it));
    status.is_partial = judge.state.is_scanning();
    if policy.is_onlooker {
        judge.conclude_as_onlooker(&mut status);
    }
    Ok((status, judge.state))
}

struct Judge<'a> {
    snapshot: &'a Snapshot,
    rollout: &'a Rollout,
    policy: &'a Policy,
    state: WatchState,
    now: Millis,
    /// Whether no earlier poll has seen the rollout's counts.
    is_first: bool,
    has_listed_stopped: bool,
    /// The stopped tasks, once this poll has described them.
    stopped: Option<&'a [Task]>,
}

impl<'a> Judge<'a> {
    fn verdict(&mut self) -> Needs<Status> {
        let view = self.snapshot.service.as_ref();
        let standing =
            self.rollout.standing_at(view, self.now, self.snapshot.shows_change, !self.is_first);
        let ours = view.and_then(|service| self.rollout.find(service));
        let given_up =
            ours.and_then(Deployment::rollout_state) == Some(&DeploymentRolloutState::Failed);
        let (phase, problem) = match (standing, view, ours) {
            (Standing::Stale, ..) if self.now < self.deadline() => {
                return Ok(Status::new(Phase::Underway, "waiting for ECS to show the change"));
            }
            (Standing::Stale, ..) => {
                let sign = "no sign of the change in ECS";
                return Ok(self.failed(self.timed_out(sign, Awaiting::Completion, None)));
            }
            (Standing::Primary, Some(service), Some(ours)) if !given_up => {
                return self.follow(service, ours);
            }
            (Standing::Deleted, Some(service), _) | (Standing::Superseded, Some(service), _)
                if !given_up =>
            {
                self.why_replaced(service, standing)?
            }
            (Standing::Deleted, ..) | (_, None, _) => (Phase::Replaced, endings::deleted()),
            (_, Some(service), _) => (Phase::Failed, self.why_abandoned(service, ours)?),
        };
        let doubt = if view.is_some() { SECOND_READ } else { STALE_FOR };
        Ok(Status { phase, doubt, ..self.failed(problem) })
    }

    fn follow(&mut self, service: &'a Service, ours: &'a Deployment) -> Needs<Status> {
        let is_on_probation = self.is_over_allowance(service) && !self.state.is_scanning();
        let earlier = self.state.rounds.filter(|_| is_on_probation);
        let advanced = self.state.observe(ours);
        if self.policy.is_onlooker {
            self.track_advance(service, ours);
        }
        let blocker = self.track_blocker(service, ours, advanced);
        let awaiting = match blocker {
            Some(_) if done::is_empty_daemon(service) => Some(Awaiting::Tasks),
            // ECS may complete a rollout whose targets it could not register.
            Some(blocker) if blocker.is_unregistered_target() => Some(Awaiting::Registration),
            _ => self.awaiting(service, ours)?,
        };
        // An old count would pass for a recovery.
        self.count_failures(awaiting.is_none() || is_on_probation)?;
        self.state.has_relapsed |= earlier.zip(self.state.rounds).is_some_and(|(was, is)| {
            is.last_failure > was.last_failure && is.last_launch >= was.last_failure
        });
        let proof = self.proof(service, ours, awaiting);
        if let Some(problem) = self.why_tasks_failed(service, proof)? {
            return Ok(self.failed(problem));
        }
        let counting = (self.state.scans_remaining > 0).then_some(Awaiting::Census);
        let Some(awaiting) = awaiting.or(proof.map(|_| Awaiting::Tasks)).or(counting) else {
            let progress = self.counts(service, ours);
            return Ok(Status::new(Phase::Done, progress));
        };
        if let Some(problem) = self.why_blocked(service, ours, blocker)? {
            return Ok(self.failed(problem));
        }
        let pending = self.stuck_task(ours)?;
        if let Some(pending) = pending.as_ref().filter(|it| it.is_hopeless(self.policy)) {
            return Ok(self.failed(pending.problem.clone().fact(self.counts(service, ours))));
        }
        let pending = pending.map(|pending| pending.problem);
        // Counting many tasks costs time, but never the verdict.
        if self.now >= self.deadline() && awaiting != Awaiting::Census {
            let last = self.last_blocker(service, blocker, pending)?.or_else(|| self.interrupted());
            return Ok(self.failed(self.timed_out(&self.counts(service, ours), awaiting, last)));
        }
        let problem = match blocker.map(|blocker| blocker.problem()).or(pending) {
            None if self.policy.is_onlooker && self.stopped.is_some() => self.evidence(service)?,
            problem => problem,
        };
        Ok(Status { problem, ..self.underway(service, ours, awaiting, blocker) })
    }

    fn failed(&self, problem: Problem) -> Status {
        let progress = problem.headline().to_owned();
        Status { problem: Some(problem), ..Status::new(Phase::Failed, progress) }
    }

    fn underway(
        &self,
        service: &Service,
        ours: &Deployment,
        awaiting: Awaiting,
        blocker: Option<Blocker>,
    ) -> Status {
        let mut progress = self.counts(service, ours);
        if !self.state.label.is_empty() {
            progress += &format!(" ({})", self.state.label);
        }
        match blocker {
            // With its next step, as a wait that the protocol cuts short ends on this message.
            Some(Blocker { cause, .. }) => {
                progress += &format!(", blocked: {}. {}", cause.label, cause.next_step);
            }
            None if awaiting != Awaiting::Tasks => {
                progress += &format!(", {}", awaiting.describe(self.policy.is_onlooker))
            }
            None => {}
        }
        let soaked = self.state.recheck_at.map(|offset| self.rollout.since + offset);
        let scan = self.state.is_scanning().then_some(self.now + SECOND);
        let moments = [soaked, scan, self.capacity_deadline(), Some(self.deadline())];
        let next = moments.into_iter().flatten().filter(|at| *at > self.now).min();
        let look_in = next.map(|at| duration(at - self.now));
        Status { look_in, ..Status::new(Phase::Underway, progress) }
    }

    fn counts(&self, service: &Service, ours: &Deployment) -> String {
        let running = format!("{} of {} running", ours.running_count(), service.desired_count());
        match self.reported_failures(service) {
            0 => running,
            failed => format!("{running}, {failed} failed"),
        }
    }

    /// ECS's own count stands in for tasks that cannot be read. It decides nothing, as it has no causes.
    fn reported_failures(&self, service: &Service) -> u32 {
        let ours = self.rollout.find(service).filter(|_| self.state.is_denied);
        self.failed_tasks(service).max(ours.map_or(0, |ours| ours.failed_tasks().unsigned_abs()))
    }

    fn deadline(&self) -> Millis {
        match self.policy.is_onlooker {
            true => self.onlookers_deadline().unwrap_or(Millis::MAX),
            false => self.policy.started + span(self.policy.timeout()),
        }
    }

    /// When a second of the rollout begins.
    fn instant(&self, second: u32) -> Millis {
        self.rollout.since + Millis::from(second) * SECOND
    }

    /// The second of the rollout in which `at` falls.
    fn second(&self, at: Millis) -> u32 {
        u32::try_from((at - self.rollout.since) / SECOND).unwrap_or(0)
    }

    /// All of a deployment's tasks have the same one.
    fn definition(&self, arn: Option<&str>) -> Needs<Option<&'a TaskDefinition>> {
        let read = Read::Definition(arn.map(str::to_owned));
        Ok(self.snapshot.definition.as_ref().ok_or(read)?.as_ref())
    }

    fn is_ours(&self, task: &Task) -> bool {
        task.started_by() == Some(&self.rollout.id)
    }
}
