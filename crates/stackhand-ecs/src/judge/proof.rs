//! When failed tasks prove that a rollout has failed, and when later ones clear it.

use aws_sdk_ecs::types::{Deployment, Service};

use super::Judge;
use crate::done::{self, Awaiting};
use crate::events;
use crate::state::placed;

/// The most seconds that tasks must last to clear the failures before them.
const LONGEST_PROBATION: u32 = 900;
/// The fewest, since a stopped task takes a moment to show.
const SHORTEST_PROBATION: u32 = 10;
/// ECS replaces a task within this many seconds, unless it is backing off.
const RELAUNCH: u32 = 300;

/// What shows that tasks will go on failing.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Proof {
    OverAllowance,
    BackOff,
}

impl Judge<'_> {
    pub(super) fn proof(
        &self,
        service: &Service,
        ours: &Deployment,
        awaiting: Option<Awaiting>,
    ) -> Option<Proof> {
        if self.is_over_allowance(service) {
            let is_strict = self.policy.allowance.is_some() && !self.policy.is_onlooker;
            let is_cleared = !is_strict && self.has_recovered(service, ours, awaiting);
            return (!is_cleared).then_some(Proof::OverAllowance);
        }
        let backs_off = self.policy.allowance.is_none() && self.backs_off(service, ours);
        backs_off.then_some(Proof::BackOff)
    }

    /// The tasks of one round share a bad moment, so by default a replacement must fail too.
    pub(super) fn is_over_allowance(&self, service: &Service) -> bool {
        let failed = self.failed_tasks(service);
        // An unhealthy task's replacement starts before it stops, so only their number tells.
        let exceeds_round = failed > service.desired_count().unsigned_abs()
            && events::unhealthy_replacements(service, self.rollout.since) > 0;
        failed > self.policy.allowed_failures(service)
            && (self.policy.allowance.is_some() || exceeds_round || self.has_replacement_failed())
    }

    /// Those that have stopped, and those that ECS has given up but still runs.
    pub(super) fn failed_tasks(&self, service: &Service) -> u32 {
        self.state.tally.failed + self.condemned(service)
    }

    /// ECS announces an unhealthy task's replacement minutes before it stops the task. The event does
    /// not say whose that is, but a surplus in our deployment does.
    fn condemned(&self, service: &Service) -> u32 {
        let surplus =
            self.rollout.find(service).map_or(0, placed).saturating_sub(service.desired_count());
        let uncounted = self.state.rounds.map_or(0, |rounds| rounds.last_failure.saturating_add(1));
        let announced = events::unhealthy_replacements(service, self.instant(uncounted));
        announced.min(surplus.try_into().unwrap_or(0))
    }

    fn has_replacement_failed(&self) -> bool {
        self.state.rounds.is_some_and(|rounds| rounds.last_launch >= rounds.first_failure)
    }

    fn has_recovered(
        &self,
        service: &Service,
        ours: &Deployment,
        awaiting: Option<Awaiting>,
    ) -> bool {
        let Some(rounds) = self.state.rounds.filter(|_| self.condemned(service) == 0) else {
            return false;
        };
        let is_healthy = matches!(awaiting, None | Some(Awaiting::Soak | Awaiting::Census))
            || done::is_draining(service, ours);
        // A relapse, or a steady state between two failures, shows that health proves nothing here.
        let between = self.instant(rounds.first_failure)..self.instant(rounds.last_failure);
        let was_fooled =
            self.state.has_relapsed || events::settlements(service).any(|at| between.contains(&at));
        // A watch sees the next crash within the soak. A single look cannot wait for it.
        let may_crash_unseen = self.policy.looks_once
            && rounds.longest_run > 0
            && self.trouble_free(service, ours) <= Some(rounds.longest_attempt);
        self.has_outlived_failures(service, ours)
            || (is_healthy && !was_fooled && !may_crash_unseen)
    }

    fn has_outlived_failures(&self, service: &Service, ours: &Deployment) -> bool {
        let longest = self.state.rounds.map_or(0, |rounds| rounds.longest_attempt);
        self.trouble_free(service, ours)
            > Some((longest.saturating_mul(3) / 2).clamp(SHORTEST_PROBATION, LONGEST_PROBATION))
    }

    /// The seconds for which the last failure's replacements have lasted, if any run.
    fn trouble_free(&self, service: &Service, ours: &Deployment) -> Option<u32> {
        let failure = self.instant(self.state.rounds?.last_failure);
        let launch = events::launches(service).map(|(at, _)| at).filter(|at| *at >= failure).min();
        let is_full = ours.running_count() >= service.desired_count();
        let since = launch.filter(|_| ours.running_count() > 0).or(is_full.then_some(failure))?;
        Some(self.second(self.now).saturating_sub(self.second(since)))
    }

    /// ECS ends up launching only every half hour, so that few failures show however long it is down.
    fn backs_off(&self, service: &Service, ours: &Deployment) -> bool {
        let desired = service.desired_count();
        // A single look may fall in the moment for which a doomed task runs.
        let is_short = ours.running_count() < desired
            || (self.policy.looks_once && events::is_unsettled(service));
        if !is_short || self.has_outlived_failures(service, ours) {
            return false;
        }
        let is_announced = events::backs_off(service, self.rollout.since);
        if done::is_rolling_out(ours) || service.deployments().len() > 1 {
            return is_announced && self.has_replacement_failed();
        }
        is_announced
            || self.state.rounds.is_some_and(|rounds| {
                let was_slow = rounds.last_launch.saturating_sub(rounds.first_failure) >= RELAUNCH
                    && rounds.last_failure.saturating_sub(rounds.last_launch) < RELAUNCH;
                let is_idle = self.second(self.now).saturating_sub(rounds.last_failure) >= RELAUNCH
                    && placed(ours) < desired
                    && events::standing_blocker(service).is_none();
                was_slow || is_idle
            })
    }
}
