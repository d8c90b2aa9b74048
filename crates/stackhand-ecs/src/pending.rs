//! Explains a task that neither starts nor stops, from its containers.

use aws_sdk_ecs::types::{
    Container, ContainerCondition, ContainerDependency, HealthStatus, Task, TaskDefinition,
};

use crate::blame::containers_of;
use crate::cause::{self, DEPENDENCY, READ_LOGS, TASK_CAUSES};
use crate::diagnosis::with_owner;
use crate::logs::LogStream;
use crate::policy::Policy;
use crate::problem::Problem;
use crate::time::{Millis, SECOND, span, stamp};

/// Most tasks have started by this age.
pub(crate) const PATIENCE_SECONDS: u32 = 120;

pub(crate) struct StuckTask {
    pub(crate) label: &'static str,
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

        let (label, problem, container) = match (awaited.or(failed).or(unhealthy), explained) {
            (Some(container), _) if container.exit_code().is_some() => {
                (DEPENDENCY.label, Problem::of(&DEPENDENCY), Some(container))
            }
            (Some(container), _) => {
                let headline = "The task waits for a container that is not finished or not healthy";
                ("dependency not ready", Problem::new(headline, READ_LOGS), Some(container))
            }
            (None, Some((container, words))) => {
                let cause = cause::classify(TASK_CAUSES, words).unwrap_or(&cause::NOT_STARTING);
                let (_, problem) = with_owner(cause, words, Some(container), task);
                (cause.label, problem.quoting_telling(words), Some(container))
            }
            (None, None) if task.last_status() == Some("PROVISIONING") => {
                (cause::PROVISIONING.label, Problem::of(&cause::PROVISIONING), None)
            }
            (None, None) => (cause::NOT_STARTING.label, Problem::of(&cause::NOT_STARTING), None),
        };
        let name = container.and_then(Container::name);
        let problem = problem
            .in_task(task)
            .in_container(name, container.and_then(Container::exit_code))
            .logging_to(name.zip(definition).and_then(|(name, it)| LogStream::of(task, name, it)))
            .fact(format!(
                "{} for {} s",
                task.last_status().unwrap_or_default(),
                age(task, now) / SECOND
            ));
        let has_exited = awaited.is_some_and(|it| it.exit_code().is_some());
        Self { label, problem, hopeless_for: has_exited.then(|| age(task, now)) }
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
