//! Explains a task that neither starts nor stops, from its containers.

use aws_sdk_ecs::types::{
    Container, ContainerCondition, ContainerDependency, HealthStatus, Task, TaskDefinition,
};

use crate::blame::containers_of;
use crate::cause::{self, DEPENDENCY, NOT_READY, NOT_STARTING, PROVISIONING, TASK_CAUSES};
use crate::diagnosis::with_owner;
use crate::policy::Policy;
use crate::problem::Problem;
use crate::quote::innermost;
use crate::time::{Millis, SECOND, span, stamp};

/// Most tasks have started by this age.
pub(crate) const PATIENCE_SECONDS: u32 = 120;

pub(crate) struct StuckTask {
    pub(crate) problem: Problem,
    /// How long it has waited for a container that has exited, and so will never be ready.
    hopeless_for: Option<Millis>,
}

fn age(task: &Task, now: Millis) -> Millis {
    now - stamp(task.created_at()).unwrap_or(now)
}

/// When the time is up, any task that has not started will do.
pub(crate) fn is_stuck(task: &Task, now: Millis, is_time_up: bool) -> bool {
    matches!(task.last_status(), Some("PROVISIONING" | "PENDING" | "ACTIVATING"))
        && (is_time_up || age(task, now) >= Millis::from(PATIENCE_SECONDS) * SECOND)
}

impl StuckTask {
    pub(crate) fn of(task: &Task, definition: Option<&TaskDefinition>, now: Millis) -> Self {
        let defined = definition.map_or(&[][..], TaskDefinition::container_definitions);
        let dependencies = defined.iter().flat_map(|container| container.depends_on());
        let unmet = dependencies.filter_map(|dependency| {
            let named = |it: &&Container| it.name() == Some(dependency.container_name());
            containers_of(task).find(named).filter(|it| is_awaited(dependency, it))
        });
        // One that has not started may itself be waiting for another.
        let awaited = unmet.min_by_key(|it| it.exit_code().is_none());
        let failed = containers_of(task).find(|it| it.exit_code().is_some_and(|code| code != 0));
        let unhealthy =
            containers_of(task).find(|it| it.health_status() == Some(&HealthStatus::Unhealthy));
        let explained = containers_of(task).find_map(|it| Some((it, it.reason()?)));

        let (problem, container) = match (awaited.or(failed).or(unhealthy), explained) {
            (Some(it), _) if it.exit_code().is_some() => (Problem::of(&DEPENDENCY), Some(it)),
            (Some(it), _) => (Problem::of(&NOT_READY), Some(it)),
            (None, Some((it, words))) => {
                let cause = cause::classify(TASK_CAUSES, words).unwrap_or(&NOT_STARTING);
                (with_owner(cause, words, Some(it), task).quoting(&innermost(words)), Some(it))
            }
            _ if task.last_status() == Some("PROVISIONING") => (Problem::of(&PROVISIONING), None),
            _ => (Problem::of(&NOT_STARTING), None),
        };
        let problem = problem
            .in_task(task)
            .in_container(
                container.and_then(Container::name),
                container.and_then(Container::exit_code),
            )
            .with_log_stream(task, definition)
            .fact(format!(
                "{} for {} s",
                task.last_status().unwrap_or_default(),
                age(task, now) / SECOND
            ));
        let has_exited = awaited.is_some_and(|it| it.exit_code().is_some());
        Self { problem, hopeless_for: has_exited.then(|| age(task, now)) }
    }

    /// A restart policy may bring the container back, so even this gets the capacity timeout.
    pub(crate) fn is_hopeless(&self, policy: &Policy) -> bool {
        self.hopeless_for.is_some_and(|waited| waited >= span(policy.capacity_timeout))
    }
}

/// Whether `container` has begun, but not met the condition that another waits for.
fn is_awaited(dependency: &ContainerDependency, container: &Container) -> bool {
    let has_begun = container.last_status() == Some("RUNNING") || container.exit_code().is_some();
    has_begun
        && match dependency.condition() {
            ContainerCondition::Success => container.exit_code() != Some(0),
            ContainerCondition::Complete => container.exit_code().is_none(),
            ContainerCondition::Healthy => {
                container.health_status() != Some(&HealthStatus::Healthy)
            }
            _ => false,
        }
}
