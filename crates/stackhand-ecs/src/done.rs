//! What "done" means: first for the service's counts, then for the tasks behind them.

use aws_sdk_ecs::types::{
    Deployment, DeploymentRolloutState, DeploymentStrategy, SchedulingStrategy, Service, Task,
    TaskDefinition,
};

use crate::events::{is_unsettled, settlements};
use crate::rollout::Rollout;
use crate::time::{Millis, stamp};

/// What a rollout that is not failing still waits for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Awaiting {
    Tasks,
    ScaleIn,
    Completion,
    Bake,
    OldTasks,
    SteadyState,
    Soak,
    Health,
    Registration,
    Census,
}

impl Awaiting {
    pub(crate) fn describe(self, for_onlooker: bool) -> &'static str {
        match self {
            Self::Soak if for_onlooker => "waiting for tasks to soak",
            Self::Tasks => "waiting for tasks to start",
            Self::ScaleIn => "waiting for surplus tasks to stop",
            Self::Completion => "waiting for ECS to complete the rollout",
            Self::Bake => "waiting for traffic shifting, hooks and bake time",
            Self::OldTasks => "waiting for older deployments to drain",
            Self::SteadyState => "waiting for ECS to report a steady state",
            Self::Soak => "waiting for tasks to run for SoakSeconds",
            Self::Health => "waiting for container health checks to pass",
            Self::Registration => "waiting for targets to be registered",
            Self::Census => "reading the tasks",
        }
    }

    /// An onlooker's service has none of our properties.
    pub(crate) fn next_step(self, for_onlooker: bool) -> &'static str {
        match self {
            Self::Completion | Self::SteadyState | Self::Health if for_onlooker => {
                "Check why the tasks do not become healthy."
            }
            _ if for_onlooker => "Read the service's events.",
            Self::Completion | Self::SteadyState | Self::Health => {
                "Check why the tasks do not become healthy, or raise StabilizationTimeoutSeconds."
            }
            Self::Bake => "Raise StabilizationTimeoutSeconds above the steps, hooks and bake time.",
            _ => "Read the service's events, or raise StabilizationTimeoutSeconds.",
        }
    }
}

/// How many of our tasks must have soaked, once the counts look complete.
pub(crate) fn tasks_needed(
    service: &Service,
    ours: &Deployment,
    rollout: &Rollout,
) -> Result<usize, Awaiting> {
    let (desired, running) = (service.desired_count(), ours.running_count());
    let completed = ours.rollout_state() == Some(&DeploymentRolloutState::Completed);
    if let Some(early) = early_success_count(service).filter(|_| rollout.is_new() && completed) {
        return if running >= early { Ok(count(early)) } else { Err(Awaiting::Tasks) };
    }
    if running < desired {
        return Err(Awaiting::Tasks);
    }
    let unfinished = ours.rollout_state().is_some() && !completed;
    let has_older = older_deployments(service, ours).next().is_some();
    // Without a rolloutState only the event says that the tasks passed their health checks.
    let unproven = ours.rollout_state().is_none()
        && rollout.is_new()
        && desired > 0
        && !settlements(service).any(|at| at >= rollout.since);
    match () {
        () if running > desired || ours.pending_count() > 0 => Err(Awaiting::ScaleIn),
        () if (unfinished || has_older) && shifts_traffic(service) => Err(Awaiting::Bake),
        () if unfinished => Err(Awaiting::Completion),
        () if has_older => Err(Awaiting::OldTasks),
        // COMPLETED says nothing of tasks that started after it, as in a scale-up.
        () if unproven || (desired > 0 && is_unsettled(service)) => Err(Awaiting::SteadyState),
        () => Ok(count(desired)),
    }
}

pub(crate) fn older_deployments<'a>(
    service: &'a Service,
    ours: &'a Deployment,
) -> impl Iterator<Item = &'a Deployment> {
    service.deployments().iter().filter(|other| other.id() != ours.id())
}

pub(crate) fn is_rolling_out(ours: &Deployment) -> bool {
    ours.rollout_state() == Some(&DeploymentRolloutState::InProgress)
}

/// Whether all of our tasks run, and ECS has stopped the older ones for them.
pub(crate) fn is_draining(service: &Service, ours: &Deployment) -> bool {
    let is_retired =
        |old: &Deployment| old.status() == Some("DRAINING") || old.running_count() == 0;
    ours.running_count() == service.desired_count()
        && service.deployments().len() > 1
        && older_deployments(service, ours).all(is_retired)
}

fn count(tasks: i32) -> usize {
    usize::try_from(tasks).unwrap_or(0)
}

fn early_success_count(service: &Service) -> Option<i32> {
    let criteria = service.deployment_configuration()?.early_success_criteria()?;
    let percent = criteria.healthy_percent().filter(|_| criteria.enable())?.clamp(1, 100);
    Some(service.desired_count().saturating_mul(percent).saturating_add(99) / 100)
}

/// Blue/green, linear or canary.
pub(crate) fn shifts_traffic(service: &Service) -> bool {
    let strategy = service.deployment_configuration().and_then(|c| c.strategy());
    strategy.is_some_and(|strategy| *strategy != DeploymentStrategy::Rolling)
}

pub(crate) fn is_empty_daemon(service: &Service) -> bool {
    service.scheduling_strategy() == Some(&SchedulingStrategy::Daemon)
        && service.desired_count() == 0
}

/// The tasks of one deployment that run and are meant to.
pub(crate) fn running<'a>(tasks: &'a [Task], rollout: &Rollout) -> Vec<&'a Task> {
    let runs = |task: &&Task| {
        task.started_by() == Some(&rollout.id)
            && task.last_status() == Some("RUNNING")
            && task.desired_status() != Some("STOPPED")
    };
    tasks.iter().filter(runs).collect()
}

/// When the last of the `needed` oldest tasks started; `None` if there are too few.
pub(crate) fn complete_since(tasks: &[&Task], needed: usize) -> Option<Millis> {
    let mut starts: Vec<_> = tasks.iter().filter_map(|task| stamp(task.started_at())).collect();
    starts.sort_unstable();
    starts.get(needed.checked_sub(1)?).copied()
}

/// Only the checks of essential containers decide a task's health.
pub(crate) fn checks_health(definition: &TaskDefinition) -> bool {
    let mut containers = definition.container_definitions().iter();
    containers.any(|c| c.health_check().is_some() && c.essential() != Some(false))
}

#[cfg(test)]
mod tests {
    use aws_sdk_ecs::types::builders::{DeploymentBuilder, ServiceBuilder};
    use aws_sdk_ecs::types::{DeploymentConfiguration, DeploymentEarlySuccessCriteria};

    use super::*;
    use crate::literal::{at, clock, deployment, event, running, service};

    fn completed() -> DeploymentBuilder {
        deployment().rollout_state(DeploymentRolloutState::Completed)
    }

    fn elder() -> Deployment {
        deployment().id("old").status("ACTIVE").build()
    }

    /// `former` is the deployment that was primary before the update.
    fn judge(
        service: ServiceBuilder,
        ours: DeploymentBuilder,
        former: &str,
    ) -> Result<usize, Awaiting> {
        let ours = ours.build();
        let service = service.deployments(ours.clone()).build();
        tasks_needed(&service, &ours, &Rollout::of_update(&service, former, clock(10)).unwrap())
    }

    #[test]
    fn done_needs_completion_the_count_and_no_older_deployment() {
        let rolling = deployment().rollout_state(DeploymentRolloutState::InProgress);
        assert_eq!(judge(service(), completed(), "old"), Ok(2));
        assert_eq!(judge(service(), completed().running_count(1), "old"), Err(Awaiting::Tasks));
        assert_eq!(judge(service(), completed().running_count(3), "old"), Err(Awaiting::ScaleIn));
        assert_eq!(judge(service(), rolling, "old"), Err(Awaiting::Completion));
        assert_eq!(
            judge(service().deployments(elder()), completed(), "old"),
            Err(Awaiting::OldTasks)
        );
    }

    #[test]
    fn without_a_rollout_state_the_steady_state_event_decides() {
        let steady = |second| service().events(event(second, "has reached a steady state."));
        assert_eq!(judge(steady(-5), deployment(), "old"), Err(Awaiting::SteadyState));
        assert_eq!(judge(steady(40), deployment(), "old"), Ok(2));
        assert_eq!(judge(service().desired_count(0), deployment().running_count(0), "old"), Ok(0));
    }

    #[test]
    fn an_old_completion_does_not_vouch_for_a_scale_up() {
        let grown = service()
            .events(event(20, "has started 1 tasks: (task 1)."))
            .events(event(5, "has reached a steady state."));
        assert_eq!(judge(grown, completed(), "ours"), Err(Awaiting::SteadyState));
    }

    #[test]
    fn blue_green_waits_out_its_bake_time() {
        let blue_green = DeploymentConfiguration::builder().strategy(DeploymentStrategy::BlueGreen);
        let baking = service().deployment_configuration(blue_green.build()).deployments(elder());
        assert_eq!(judge(baking, completed(), "old"), Err(Awaiting::Bake));
    }

    #[test]
    fn early_success_needs_its_share_of_a_new_deployment_only() {
        let criteria = DeploymentEarlySuccessCriteria::builder().enable(true).healthy_percent(50);
        let early = DeploymentConfiguration::builder().early_success_criteria(criteria.build());
        let five = service().desired_count(5).deployment_configuration(early.build());
        let three = || completed().running_count(3);
        assert_eq!(judge(five.clone().deployments(elder()), three(), "old"), Ok(3));
        assert_eq!(judge(five.clone(), completed(), "old"), Err(Awaiting::Tasks));
        assert_eq!(judge(five, three(), "ours"), Err(Awaiting::Tasks));
    }

    #[test]
    fn the_soak_runs_from_the_start_of_our_youngest_needed_task() {
        let view = service().deployments(deployment().build()).build();
        let rollout = Rollout::joining(&view, clock(0)).unwrap();
        let tasks = [
            running(40).build(),
            running(20).build(),
            running(1).started_by("old").build(),
            running(2).desired_status("STOPPED").build(),
        ];
        let ours = super::running(&tasks, &rollout);
        assert_eq!([1, 2, 3].map(|n| complete_since(&ours, n)), [Some(at(20)), Some(at(40)), None]);
    }
}
