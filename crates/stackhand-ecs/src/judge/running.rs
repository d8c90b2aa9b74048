//! Whether the tasks behind complete counts have soaked and are healthy, and why others never start.

use aws_sdk_ecs::types::{Deployment, HealthStatus, Service, ServiceDeploymentStatus};

use super::{Judge, Needs};
use crate::done::{self, Awaiting};
use crate::events;
use crate::pending::{self, StuckTask};
use crate::snapshot::{Read, TaskSet};
use crate::state::Census;
use crate::time::{Millis, SECOND, span};

/// The pause between looks at tasks that run but are not healthy yet.
const HEALTH_RECHECK: Millis = 8 * SECOND;
/// The seconds between looks at tasks that have not started.
const PENDING_RECHECK: u32 = 60;

impl Judge<'_> {
    /// `None` once the rollout is done.
    pub(super) fn awaiting(
        &mut self,
        service: &Service,
        ours: &Deployment,
    ) -> Needs<Option<Awaiting>> {
        let (rollout, soak) = (self.rollout, self.policy.soak);
        let needed = match done::tasks_needed(service, ours, rollout) {
            Ok(0) => return Ok(None),
            Ok(needed) => needed,
            Err(awaiting) => {
                self.state.forget_census();
                return Ok(Some(awaiting));
            }
        };
        if self.state.recheck_at.is_some_and(|offset| self.now < rollout.since + offset) {
            return Ok(Some(if self.state.unhealthy { Awaiting::Health } else { Awaiting::Soak }));
        }
        if self.state.can_skip_recheck {
            // This withdraws the census if a task of ours has stopped since.
            self.count_failures(true)?;
        }
        if self.state.can_skip_recheck {
            return Ok(None);
        }
        // Every task was running and healthy at the steady state, so a single look need not read them.
        let steady = events::steady_since(service)
            .filter(|at| self.policy.looks_once && *at >= rollout.since);
        if let Some(steady) = steady {
            self.count_failures(true)?;
            if self.now >= steady + self.soak() {
                return Ok(None);
            }
        }
        if rollout.is_new() && done::shifts_traffic(service) {
            let record =
                self.snapshot.service_deployment.as_ref().ok_or(Read::ServiceDeployment)?;
            let status = record.as_ref().and_then(|record| record.status());
            if status.is_some_and(|status| *status != ServiceDeploymentStatus::Successful) {
                return Ok(Some(Awaiting::Bake));
            }
        }

        let earlier = self.state.census.take();
        let page =
            self.snapshot.page(TaskSet::Running, earlier.as_ref().map(|it| it.next.clone()))?;
        let running = done::running(page.described(TaskSet::Running)?, rollout);
        if page.is_denied {
            return Ok(None);
        }
        self.state.pace.described(2 * page.arns.len());
        let is_whole = earlier.is_none() && page.next.is_none();
        let mut census = earlier.unwrap_or_default();
        let having =
            |health| running.iter().filter(|it| it.health_status() == Some(health)).count();
        census.running += running.len();
        census.healthy += having(&HealthStatus::Healthy);
        census.unhealthy += having(&HealthStatus::Unhealthy);
        // Of a long list only the latest start is kept, which can only lengthen the soak.
        let start = done::complete_since(&running, if is_whole { needed } else { running.len() });
        census.latest_start = census.latest_start.max(start.map(|at| at - rollout.since));
        if let Some(next) = page.next.clone() {
            self.state.census = Some(Census { next, ..census });
            return Ok(Some(Awaiting::Census));
        }

        // With no soak asked for, ECS's own completion of a new deployment is proof enough.
        let is_proven = soak.is_zero() && rollout.is_new() && ours.rollout_state().is_some();
        if is_proven && census.unhealthy == 0 {
            return Ok(None);
        }
        let Some(start) = census.latest_start.filter(|_| census.running >= needed) else {
            self.state.recheck_at = Some(self.now - rollout.since);
            return Ok(Some(Awaiting::Tasks));
        };
        if self.now >= rollout.since + start + self.soak() {
            // A crash that has not been read yet lengthens the soak.
            self.count_failures(true)?;
        }
        let soaked = rollout.since + start + self.soak();
        // A task's health is UNKNOWN both before its first check and when it has none.
        let is_checked = census.healthy + census.unhealthy > 0
            || (steady.is_none()
                && self.definition(ours.task_definition())?.is_some_and(done::checks_health));
        let is_healthy = census.unhealthy == 0 && (!is_checked || census.healthy >= needed);
        let (awaiting, until) = match () {
            () if self.now < soaked => (Awaiting::Soak, soaked),
            () if !is_healthy => (Awaiting::Health, self.now + HEALTH_RECHECK),
            () => (Awaiting::Soak, self.now),
        };
        self.state.recheck_at = Some(until - rollout.since);
        self.state.unhealthy = awaiting == Awaiting::Health;
        // Health can change unseen, so it is read again unless that would take many polls.
        self.state.can_skip_recheck = is_healthy && !(is_checked && is_whole);
        Ok((until > self.now).then_some(awaiting))
    }

    /// After a crash, tasks must outlast the one that crashed.
    pub(super) fn soak(&self) -> Millis {
        let crash = self.state.rounds.map(|rounds| Millis::from(rounds.longest_run) * SECOND);
        let crash = crash.filter(|run| *run > 0 && !self.policy.soak.is_zero());
        span(self.policy.soak)
            .max(crash.map_or(0, |run| run + (run / 4).clamp(15 * SECOND, 60 * SECOND)))
    }

    /// A task that has not started for a long time. It is looked for once a minute.
    pub(super) fn stuck_task(&mut self, ours: &Deployment) -> Needs<Option<StuckTask>> {
        let second = self.second(self.now);
        let is_due = second >= self.state.pending_check_at.max(pending::PATIENCE_SECONDS)
            || self.now >= self.deadline();
        if ours.pending_count() == 0 || !is_due || self.state.census.is_some() {
            return Ok(None);
        }
        let page = self.snapshot.page(TaskSet::Running, None)?;
        let mut tasks = page.described(TaskSet::Running)?.iter();
        self.state.pending_check_at = second.saturating_add(PENDING_RECHECK);
        let is_late = self.now >= self.deadline();
        let Some(task) =
            tasks.find(|task| self.is_ours(task) && pending::is_stuck(task, self.now, is_late))
        else {
            return Ok(None);
        };
        let stuck = StuckTask::of(task, self.definition(task.task_definition_arn())?, self.now);
        stuck.problem.label().clone_into(&mut self.state.label);
        Ok(Some(stuck))
    }
}
