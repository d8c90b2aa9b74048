//! The rules for a rollout that someone else began, and that a wrong verdict would cancel.

use std::time::{Duration, SystemTime};

use aws_sdk_ecs::types::{Deployment, Service};
use stackhand::mins;

use super::Judge;
use super::endings::{DELETED, SUPERSEDED};
use crate::policy::{Policy, Replacement, bake_time};
use crate::problem::Problem;
use crate::status::{Phase, Status};
use crate::time::{Millis, duration, span};
use crate::{done, events};

/// The longest deregistration delay of a target group.
const LONGEST_DRAIN: Duration = mins(60);

impl Judge<'_> {
    /// Only an incomplete rollout times out, and by default only while nothing advances.
    pub(super) fn onlookers_deadline(&self) -> Option<Millis> {
        let service = self.snapshot.service.as_ref()?;
        let ours = self.rollout.find(service).filter(|ours| done::is_rolling_out(ours))?;
        if let Some(timeout) = self.policy.timeout {
            return Some(self.policy.started + span(timeout));
        }
        let bake = service.deployment_configuration().map(bake_time).unwrap_or_default();
        let drain = if done::is_draining(service, ours) { LONGEST_DRAIN } else { Duration::ZERO };
        let advanced = self.instant(self.state.advance.map_or(0, |(_, second)| second));
        Some(advanced.max(self.policy.started) + span(Policy::DEFAULT_TIMEOUT + bake + drain))
    }

    /// A rollout advances when its lead over the older deployments is greater than ever.
    pub(super) fn track_advance(&mut self, service: &Service, ours: &Deployment) {
        let older = done::older_deployments(service, ours).map(Deployment::running_count);
        let lead = older.fold(ours.running_count(), i32::saturating_sub);
        let at = match self.state.advance {
            Some((best, _)) if lead <= best => return,
            Some(_) => Some(self.now),
            None => events::last_turnover(service).filter(|_| ours.running_count() > 0),
        };
        self.state.advance = Some((lead, at.map_or(0, |at| self.second(at))));
    }

    /// Says what a replaced rollout means, and counts down the doubt of a failure.
    pub(super) fn conclude_as_onlooker(&mut self, status: &mut Status) {
        match (status.phase, self.policy.replacement) {
            (Phase::Replaced, Replacement::Failure) => status.phase = Phase::Failed,
            (Phase::Replaced, Replacement::Rollback) => {
                status.problem.take_if(|it| [DELETED, SUPERSEDED].contains(&it.headline()));
            }
            _ => {}
        }
        let since = self.state.failing_since.unwrap_or(self.now);
        self.state.failing_since = (status.phase == Phase::Failed).then_some(since);
        status.doubt = status.doubt.saturating_sub(duration(self.now - since));
        if matches!(status.phase, Phase::Failed | Phase::Replaced) {
            let Status { running, desired, failed, .. } = *status;
            status.progress = format!("{running} of its {desired} tasks running, {failed} failed");
        }
    }
}

impl Status {
    /// The status of a service that has been deleted, at `since` or later.
    #[doc(hidden)]
    pub fn of_removal(service: Option<&Service>, since: SystemTime) -> Self {
        let Some(service) = service.filter(|it| it.status() != Some("INACTIVE")) else {
            return Self::new(Phase::Done, "deleted");
        };
        let running = service.running_count().unsigned_abs();
        let progress = format!("{running} still running, waiting for the delete");
        let problem = Problem::in_events(service, since);
        Self { running, problem, ..Self::new(Phase::Underway, progress) }
    }
}
