//! Finds the container that brought a task down, among the sidecars killed with it.

use aws_sdk_ecs::types::{Container, HealthStatus, Task, TaskDefinition, TaskStopCode};

/// The exit codes of a container that ECS ended with SIGKILL or SIGTERM.
const KILLED: i32 = 137;
const TERMINATED: i32 = 143;
/// How the agent opens the name of a dependency that was not met.
const ORDERING: &str = "container ordering dependency";

/// The containers that have a say in how `task` fares. That leaves out the agent that GuardDuty adds,
/// since the task runs whatever becomes of it.
///
/// ```
/// use aws_sdk_ecs::types::{Container, Task};
///
/// let agent = Container::builder().name("aws-guardduty-agent-Ab1Cd").build();
/// assert_eq!(stackhand_ecs::containers_of(&Task::builder().containers(agent).build()).count(), 0);
/// ```
pub fn containers_of(task: &Task) -> impl Iterator<Item = &Container> + Clone {
    task.containers().iter().filter(|it| !has_prefix(it, "aws-guardduty-agent-"))
}

/// `definition` says which containers are essential. Without it, exit codes alone decide.
pub(crate) fn culprit<'a>(
    task: &'a Task,
    definition: Option<&TaskDefinition>,
) -> Option<&'a Container> {
    // A container that only waited for another has nothing to answer for.
    let all = containers_of(task).filter(|container| !has_waited(container));
    let dependency = all.clone().find(|container| is_named_as_dependency(task, container));
    if dependency.is_some() {
        return dependency;
    }
    let essential = all.clone().filter(|container| is_essential(container, definition));
    match task.stop_code() {
        // ECS stopped every container itself, so exit codes say nothing.
        Some(TaskStopCode::ServiceSchedulerInitiated) => {
            essential.filter(|c| is_unhealthy(c)).min_by_key(|c| !is_agent(c))
        }
        Some(TaskStopCode::EssentialContainerExited) => {
            most_suspect(essential).or_else(|| all.clone().find(|c| held_up(task, c)))
        }
        _ => most_suspect(all.clone().filter(|c| c.reason().is_some() || failed_by_itself(c)))
            .or_else(|| all.clone().find(|c| is_unhealthy(c)))
            .or_else(|| owner_of_named_image(task)),
    }
}

/// Whether it is Service Connect's agent, which ECS adds itself and the task cannot do without.
pub(crate) fn is_agent(container: &Container) -> bool {
    has_prefix(container, "ecs-service-connect-")
}

fn has_prefix(container: &Container, prefix: &str) -> bool {
    container.name().is_some_and(|name| name.starts_with(prefix))
}

/// Whether `container` failed before the task had started, and so kept the others from starting.
pub(crate) fn held_up(task: &Task, container: &Container) -> bool {
    let never_ran =
        |other: &Container| other.exit_code().is_none() && other.name() != container.name();
    let failed_first = (failed_by_itself(container) || is_unhealthy(container))
        && matches!(task.last_status(), Some("DEPROVISIONING" | "STOPPED"))
        && task.stop_code() != Some(&TaskStopCode::ServiceSchedulerInitiated)
        && task.started_at().is_none()
        && containers_of(task).any(never_ran);
    failed_first || is_named_as_dependency(task, container)
}

fn has_waited(container: &Container) -> bool {
    container.reason().is_some_and(|reason| reason.contains(ORDERING))
}

fn is_named_as_dependency(task: &Task, container: &Container) -> bool {
    let named = format!("{ORDERING} [{}(", container.name().unwrap_or_default());
    let reasons = containers_of(task).filter_map(Container::reason);
    reasons.chain(task.stopped_reason()).any(|reason| reason.contains(&named))
}

fn is_unhealthy(container: &Container) -> bool {
    container.health_status() == Some(&HealthStatus::Unhealthy)
}

pub(crate) fn is_essential(container: &Container, definition: Option<&TaskDefinition>) -> bool {
    let defined = definition.map_or(&[][..], TaskDefinition::container_definitions);
    !defined.iter().any(|d| d.name() == container.name() && d.essential() == Some(false))
}

fn failed_by_itself(container: &Container) -> bool {
    container.exit_code().is_some_and(|code| ![0, KILLED, TERMINATED].contains(&code))
}

/// What ECS noted on the container, unless that is only that it was slow to stop.
pub(crate) fn telling_reason(container: &Container) -> Option<&str> {
    container.reason().filter(|reason| !reason.starts_with("CannotStop"))
}

/// Whether it ended as a container does that ECS stops because another has ended.
pub(crate) fn was_killed_by_ecs(container: &Container) -> bool {
    matches!(container.exit_code(), Some(KILLED | TERMINATED))
        && telling_reason(container).is_none()
}

fn most_suspect<'a>(containers: impl Iterator<Item = &'a Container>) -> Option<&'a Container> {
    let rank = |container: &Container| match container.exit_code() {
        _ if telling_reason(container).is_some() => Some(0),
        _ if failed_by_itself(container) => Some(1),
        Some(0) => Some(2),
        Some(KILLED) => Some(3),
        Some(_) => Some(4),
        None => None,
    };
    containers.filter_map(|c| Some((rank(c)?, c))).min_by_key(|(rank, _)| *rank).map(|(_, c)| c)
}

/// Fargate reports a failed pull on the task, not on the container.
fn owner_of_named_image(task: &Task) -> Option<&Container> {
    let said = task.stopped_reason()?;
    let names = |image: &str| {
        let repository = match image.split_once('@').or_else(|| image.rsplit_once(':')) {
            Some((repository, tag)) if !tag.contains('/') => repository,
            _ => image,
        };
        said.match_indices(repository).any(|(at, found)| {
            let before = said[..at].chars().next_back();
            before.is_some_and(|c| " /\"".contains(c))
                && said[at + found.len()..].starts_with([':', '@', ',', ' '])
        })
    };
    let having = |test: &dyn Fn(&str) -> bool| {
        containers_of(task).find(|container| container.image().is_some_and(test))
    };
    having(&|image| names(image) && said.contains(image)).or_else(|| having(&names))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::literal::{container, definition, stopped};

    fn blamed(task: &Task, definition: Option<&TaskDefinition>) -> Option<String> {
        culprit(task, definition).and_then(|container| container.name.clone())
    }

    fn exited(codes: [(&str, i32); 2]) -> Task {
        let containers = codes.map(|(name, code)| container(name).exit_code(code).build());
        stopped("EssentialContainerExited", "Essential container in task exited")
            .set_containers(Some(containers.into()))
            .build()
    }

    #[test]
    fn a_container_that_ended_by_itself_is_blamed_before_one_that_was_killed() {
        for (sidecar, web) in [(137, 1), (143, 1), (0, 2), (137, 0), (143, 137)] {
            let task = exited([("sidecar", sidecar), ("web", web)]);
            assert_eq!(blamed(&task, None).as_deref(), Some("web"), "{sidecar} {web}");
        }
    }

    #[test]
    fn a_container_that_is_not_essential_cannot_have_stopped_the_task() {
        for (sidecar, web) in [(137, 137), (0, 137), (1, 0), (2, 143)] {
            let task = exited([("sidecar", sidecar), ("web", web)]);
            assert_eq!(blamed(&task, Some(&definition())).as_deref(), Some("web"));
        }
    }

    #[test]
    fn a_failed_dependency_is_blamed_although_it_is_not_essential() {
        let task = stopped("TaskFailedToStart", "Task failed to start")
            .containers(container("web").build())
            .containers(container("sidecar").exit_code(1).build())
            .build();
        assert_eq!(blamed(&task, Some(&definition())).as_deref(), Some("sidecar"));
    }

    #[test]
    fn a_failed_pull_is_blamed_on_the_container_with_that_image() {
        let task = |said| {
            stopped("TaskFailedToStart", said)
                .containers(container("sidecar").image("host:5000/web").build())
                .containers(container("web").image("host:5000/web-api:2").build())
                .build()
        };
        let pull = task("failed to resolve ref host:5000/web-api:2: not found");
        assert_eq!(blamed(&pull, None).as_deref(), Some("web"));
        assert_eq!(blamed(&task("unable to retrieve secret"), None), None);
    }
}
