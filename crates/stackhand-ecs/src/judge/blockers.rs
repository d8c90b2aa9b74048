//! What holds a rollout up without stopping a task, and how long that is borne.

use aws_sdk_ecs::types::{Deployment, Service};

use super::{Judge, Needs};
use crate::cause::{EMPTY_DAEMON, Effect};
use crate::done;
use crate::events::{self, Blocker};
use crate::failures::is_stopping;
use crate::problem::Problem;
use crate::snapshot::Read;
use crate::state::placed;
use crate::time::{Millis, SECOND, span};

impl Judge<'_> {
    /// Starts, keeps or clears the capacity clock. Every newly placed task restarts it.
    pub(super) fn track_blocker<'s>(
        &mut self,
        service: &'s Service,
        ours: &Deployment,
        advanced: bool,
    ) -> Option<Blocker<'s>> {
        // A cluster that was empty already must not fail a change of tags, or its rollback.
        let needs_instances = self.rollout.is_new() && !self.policy.capacity_timeout.is_zero();
        let unregistered = events::unregistered_target(service, self.rollout);
        let blocker = if done::is_empty_daemon(service) && needs_instances {
            Some(Blocker { cause: &EMPTY_DAEMON, message: "", since: self.rollout.since })
        } else {
            let is_short = placed(ours) < service.desired_count();
            unregistered.or(events::standing_blocker(service).filter(|_| is_short))
        };
        let kept = self.state.blocked_since.filter(|_| !advanced || unregistered.is_some());
        // An onlooker may come long after the blocker did.
        let is_late = self.policy.is_onlooker && self.is_first;
        let began = |blocker: Blocker| self.second(if is_late { blocker.since } else { self.now });
        self.state.blocked_since = blocker.map(|blocker| kept.unwrap_or_else(|| began(blocker)));
        blocker
    }

    pub(super) fn capacity_deadline(&self) -> Option<Millis> {
        Some(self.instant(self.state.blocked_since?) + span(self.policy.capacity_timeout))
    }

    pub(super) fn why_blocked(
        &mut self,
        service: &Service,
        ours: &Deployment,
        blocker: Option<Blocker<'_>>,
    ) -> Needs<Option<Problem>> {
        let overdue = self.capacity_deadline().filter(|deadline| self.now >= *deadline);
        let Some((blocker, deadline)) = blocker.zip(overdue) else { return Ok(None) };
        if blocker.cause.effect == Effect::Capacity {
            self.state.managed_scaling = self.state.managed_scaling
                || *self.snapshot.managed_scaling.as_ref().ok_or(Read::ManagedScaling)?;
            if self.state.managed_scaling {
                return Ok(None);
            }
        }
        // A task that is still draining is about to free its port and memory.
        if !blocker.is_unregistered_target() && self.read_stopped(true)?.iter().any(is_stopping) {
            let grace = span(self.policy.capacity_timeout) - 30 * SECOND;
            self.state.blocked_since = Some(self.second(self.now - grace));
            return Ok(None);
        }
        let late_by = if self.policy.is_onlooker { (self.now - deadline) / SECOND } else { 0 };
        let waited = self.policy.capacity_timeout.as_secs().saturating_add(late_by.unsigned_abs());
        Ok(Some(blocker.problem().fact(format!("{} after {waited} s", self.counts(service, ours)))))
    }

    /// The best account of why the rollout is not done.
    pub(super) fn last_blocker(
        &mut self,
        service: &Service,
        blocker: Option<Blocker<'_>>,
        pending: Option<Problem>,
    ) -> Needs<Option<Problem>> {
        if let Some(blocker) = blocker {
            return Ok(Some(blocker.problem()));
        }
        let ours = self.rollout.find(service);
        let short = ours.is_none_or(|ours| placed(ours) < service.desired_count());
        let complaint = events::last_complaint(service, self.rollout.since, short);
        let complaint = complaint.map(|complaint| complaint.problem());
        let (certain, vague) = match pending {
            Some(pending) if pending.container().is_some() => (Some(pending), None),
            pending => (None, pending),
        };
        let evidence = self.evidence(service)?;
        // After an interruption, the replacement is pending as a matter of course.
        let vague = vague.map(|vague| self.interrupted().unwrap_or(vague));
        Ok(certain.or(evidence).or(complaint).or(vague))
    }
}
