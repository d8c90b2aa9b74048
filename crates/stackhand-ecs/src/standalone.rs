//! Judges a task that belongs to no service, and is meant to end.

use std::time::SystemTime;

use aws_sdk_ecs::types::{
    Container, ContainerCondition, HealthStatus, Task, TaskDefinition, TaskStopCode,
};

use crate::blame::{containers_of, is_agent, is_essential, telling_reason, was_killed_by_ecs};
use crate::cause::{self, EXIT, READ_LOGS, TASK_CAUSES};
use crate::diagnosis::diagnose;
use crate::pending::{StuckTask, is_stuck};
use crate::problem::Problem;
use crate::time::millis;

/// RunTask's bare codes, in the words that a service's event would use.
const PLACEMENT_CODES: [(&str, &str); 5] = [
    ("ATTRIBUTE", "missing an attribute"),
    ("LOCATION", "missing an attribute"),
    ("AGENT", "agent connected"),
    ("EMPTY CAPACITY PROVIDER", "no container instances were found in your capacity provider"),
    ("NO ACTIVE INSTANCES", "no container instances were found"),
];

/// Failures that come before a container is made.
const BEFORE_CONTAINERS: &[&str] = &["cannotpull", "resourceinitializationerror"];
/// Failures after which a container may have run although ECS never saw it do so.
const OF_CONTAINERS: &[&str] = &[
    "cannotstart",
    "cannotinspect",
    "cannotstop",
    "dockertimeout",
    "containerruntime",
    "dependency",
];

/// For a task that RunTask starts.
impl Problem {
    /// Why a stopped task did not succeed. `None` means that it ran to its own end, and that no essential
    /// container failed.
    ///
    /// A container that ECS killed at the end has not failed, unless it is the one that does the work:
    /// the task overrides its command, or only sidecars ended well.
    ///
    /// ```
    /// use aws_sdk_ecs::types::{Container, Task, TaskDefinition};
    /// use stackhand_ecs::Problem;
    ///
    /// let problem = |stop_code: &str| {
    ///     let job = Container::builder().name("migrate").exit_code(0).build();
    ///     let task = Task::builder().stop_code(stop_code.into()).containers(job).build();
    ///     Problem::of_finished_task(&task, &TaskDefinition::builder().build())
    /// };
    /// assert!(problem("EssentialContainerExited").is_none());
    /// assert_eq!(problem("SpotInterruption").unwrap().headline(), "The task was stopped before its end");
    /// ```
    pub fn of_finished_task(task: &Task, definition: &TaskDefinition) -> Option<Self> {
        let Some(diagnosis) = diagnose(task, Some(definition)) else {
            let next_step = "It may have done part of its work. Check that, then deploy again.";
            let words = task.stopped_reason().or(task.stop_code().map(TaskStopCode::as_str));
            let problem = Self::new("The task was stopped before its end", next_step);
            return Some(problem.quoting(words.unwrap_or_default()).in_task(task));
        };
        if !has_ended_by_itself(task) {
            return Some(diagnosis);
        }
        let essential = || containers_of(task).filter(|it| is_essential(it, Some(definition)));
        let work_is_done = essential().any(|it| has_ended_well(it) && !is_sidecar(it, definition))
            || (essential().all(has_ended_well) && essential().next().is_some());
        let is_excused = |it: &Container| {
            has_ended_well(it)
                || (work_is_done && was_killed_by_ecs(it) && !has_own_command(it, task))
        };
        let failed: Vec<_> = essential().filter(|it| !is_excused(it)).cloned().collect();
        if work_is_done && failed.is_empty() {
            return None;
        }
        // In a service an exit code of 0 is suspect too, so the diagnosis must not see those.
        let mut suspects = task.clone();
        suspects.containers = Some(failed);
        Some(diagnose(&suspects, Some(definition)).unwrap_or(diagnosis))
    }

    /// As [`of_finished_task`](Self::of_finished_task), but a success needs proof. ECS does not say which
    /// container ended first, so a killed one may be the job unless either is known for what it is.
    pub fn of_unproven_task(task: &Task, definition: &TaskDefinition) -> Option<Self> {
        Self::of_finished_task(task, definition).or_else(|| {
            let essential = || containers_of(task).filter(|it| is_essential(it, Some(definition)));
            let is_job_known = essential().any(|it| has_own_command(it, task));
            let is_suspect = |it: &&Container| !has_ended_well(it) && !is_sidecar(it, definition);
            let killed = essential().find(is_suspect).filter(|_| !is_job_known)?;
            let next_step =
                "Give the job a Command in Overrides, or mark each sidecar Essential: false.";
            let problem = Self::new("A container was killed that may be the job", next_step);
            Some(problem.in_task(task).in_container(killed.name(), killed.exit_code()))
        })
    }

    /// Why a stopped task never started, if another launch is both safe and of use: ECS shows that none
    /// of its containers ran, and the cause may pass. Exit codes can come a few seconds after the stop.
    ///
    /// ```
    /// use aws_sdk_ecs::types::{Container, Task};
    /// use stackhand_ecs::Problem;
    ///
    /// let task = |exit_code| {
    ///     let task = Task::builder().last_status("STOPPED").stop_code("TaskFailedToStart".into());
    ///     task.containers(Container::builder().set_exit_code(exit_code).build()).build()
    /// };
    /// assert!(Problem::of_false_start(&task(None)).is_some());
    /// assert!(Problem::of_false_start(&task(Some(1))).is_none());
    /// ```
    pub fn of_false_start(task: &Task) -> Option<Self> {
        let problem = Self::of_finished_task(task, &TaskDefinition::builder().build())?;
        (has_never_run(task) && !problem.is_fatal()).then_some(problem)
    }

    /// What a task that has not stopped is doing at `now`: what keeps it from starting, or else which
    /// container is still at work.
    pub fn of_unfinished_task(
        task: &Task,
        definition: Option<&TaskDefinition>,
        now: SystemTime,
    ) -> Self {
        if is_stuck(task, millis(now), true) {
            return StuckTask::of(task, definition, millis(now)).problem;
        }
        let at_work = containers_of(task).filter(|it| it.exit_code().is_none());
        let rank = |it: &&Container| {
            let is_sidecar = definition.is_some_and(|definition| is_sidecar(it, definition));
            (!has_own_command(it, task), !is_essential(it, definition), is_sidecar)
        };
        let name = at_work.min_by_key(rank).and_then(Container::name);
        let problem = Self::new("It was still running", READ_LOGS);
        problem.in_task(task).in_container(name, None).with_log_stream(task, definition)
    }

    /// Why RunTask started nothing, from the `reason` of one of its `failures`.
    ///
    /// ```
    /// let problem = stackhand_ecs::Problem::of_placement("RESOURCE:MEMORY");
    /// assert_eq!(problem.headline(), "No instance has enough free memory");
    /// ```
    pub fn of_placement(reason: &str) -> Self {
        let code = PLACEMENT_CODES.iter().find(|(code, _)| reason.starts_with(code));
        let event = format!("unable to place a task. {reason} {}", code.map_or("", |row| row.1));
        Self::of(cause::classify_event(&event).unwrap_or(&cause::UNKNOWN_EVENT)).quoting(reason)
    }
}

/// A missing `startedAt` proves nothing alone: a task that crashed may lack it too.
fn has_never_run(task: &Task) -> bool {
    let reasons = containers_of(task).filter_map(Container::reason).chain(task.stopped_reason());
    let words = cause::wording(&reasons.collect::<Vec<_>>().join(" "));
    let is_untouched = |it: &Container| {
        it.exit_code().is_none()
            && it.last_status() != Some("RUNNING")
            && it.health_status().is_none_or(|health| *health == HealthStatus::UnknownValue)
            // Fargate gives a container this id before it pulls the image.
            && (it.runtime_id().is_none() || cause::mentions(&words, BEFORE_CONTAINERS))
    };
    // A lost host reports nothing, and a person's stop is meant.
    matches!(
        task.stop_code(),
        Some(TaskStopCode::TaskFailedToStart | TaskStopCode::SpotInterruption)
    ) && task.last_status() == Some("STOPPED")
        && task.started_at().is_none()
        && containers_of(task).next().is_some()
        && containers_of(task).all(is_untouched)
        && !cause::mentions(&words, OF_CONTAINERS)
}

fn has_ended_by_itself(task: &Task) -> bool {
    let cause = task.stopped_reason().and_then(|words| cause::classify(TASK_CAUSES, words));
    match task.stop_code() {
        Some(TaskStopCode::EssentialContainerExited) => cause.is_none_or(|it| it.label == EXIT),
        Some(_) => false,
        None => cause.is_some_and(|it| it.label == EXIT),
    }
}

/// A parent process can exit with 0 after the kernel has killed its child for lack of memory.
fn has_ended_well(container: &Container) -> bool {
    container.exit_code() == Some(0) && telling_reason(container).is_none()
}

/// Whether the container is there to serve another: a log router, a proxy, or one that must be up first.
fn is_sidecar(container: &Container, definition: &TaskDefinition) -> bool {
    let name = container.name().unwrap_or_default();
    let defined = definition.container_definitions();
    let must_be_up = defined.iter().flat_map(|it| it.depends_on()).any(|it| {
        it.container_name() == name
            && matches!(it.condition(), ContainerCondition::Start | ContainerCondition::Healthy)
    });
    must_be_up
        || is_agent(container)
        || definition.proxy_configuration().is_some_and(|it| it.container_name() == name)
        || defined.iter().any(|it| it.name() == Some(name) && it.firelens_configuration().is_some())
}

fn has_own_command(container: &Container, task: &Task) -> bool {
    let mut overrides = task.overrides().into_iter().flat_map(|it| it.container_overrides());
    overrides.any(|it| it.name() == container.name() && !it.command().is_empty())
}

#[cfg(test)]
mod tests {
    use aws_sdk_ecs::types::builders::{ContainerBuilder, TaskBuilder};
    use aws_sdk_ecs::types::{
        ContainerDefinition, ContainerOverride, FirelensConfiguration, TaskOverride,
    };

    use super::*;
    use crate::literal::{clock, container, date, definition, stopped};

    const EXITED: (&str, &str) = ("EssentialContainerExited", "Essential container in task exited");
    const OOM: &str = "OutOfMemoryError: Container killed due to memory usage";

    fn ended((code, reason): (&str, &str), sidecar: i32, web: i32) -> TaskBuilder {
        stopped(code, reason)
            .containers(container("sidecar").exit_code(sidecar).build())
            .containers(container("web").exit_code(web).build())
    }

    /// The blamed container, which is empty if there is none. `None` is a success.
    fn blamed(task: TaskBuilder, definition: &TaskDefinition) -> Option<String> {
        let problem = Problem::of_finished_task(&task.build(), definition)?;
        Some(problem.container().unwrap_or_default().to_owned())
    }

    #[test]
    fn only_essential_containers_decide() {
        for sidecar in [0, 1, 137, 143] {
            assert_eq!(blamed(ended(EXITED, sidecar, 0), &definition()), None);
            for web in [1, 137, 143] {
                assert_eq!(blamed(ended(EXITED, sidecar, web), &definition()).unwrap(), "web");
            }
        }
    }

    #[test]
    fn an_essential_sidecar_may_be_killed_at_the_end_but_may_not_fail() {
        let all_essential = TaskDefinition::builder().build();
        assert_eq!(blamed(ended(EXITED, 137, 0), &all_essential), None);
        assert_eq!(blamed(ended(EXITED, 143, 0), &all_essential), None);
        assert_eq!(blamed(ended(EXITED, 2, 0), &all_essential).unwrap(), "sidecar");
        assert_eq!(blamed(ended(EXITED, 143, 137), &all_essential).unwrap(), "web");
    }

    #[test]
    fn a_killed_job_fails_although_its_essential_sidecar_ended_well() {
        let firelens = FirelensConfiguration::builder().r#type("fluentbit".into()).build().unwrap();
        let router =
            ContainerDefinition::builder().name("sidecar").firelens_configuration(firelens);
        let with_router = TaskDefinition::builder().container_definitions(router.build()).build();
        assert_eq!(blamed(ended(EXITED, 0, 137), &with_router).unwrap(), "web");

        let command = ContainerOverride::builder().name("web").command("migrate").build();
        let overrides = TaskOverride::builder().container_overrides(command).build();
        let task = ended(EXITED, 0, 143).overrides(overrides);
        assert_eq!(blamed(task, &TaskDefinition::builder().build()).unwrap(), "web");
    }

    #[test]
    fn a_killed_container_is_proven_harmless_only_if_it_or_the_job_is_known() {
        let doubted = |task: TaskBuilder, definition: &TaskDefinition| {
            let problem = Problem::of_unproven_task(&task.build(), definition)?;
            problem.container().map(str::to_owned)
        };
        let all_essential = TaskDefinition::builder().build();
        assert_eq!(doubted(ended(EXITED, 0, 137), &all_essential).unwrap(), "web");
        assert_eq!(doubted(ended(EXITED, 143, 0), &all_essential).unwrap(), "sidecar");
        assert_eq!(doubted(ended(EXITED, 0, 0), &all_essential), None);
        assert_eq!(doubted(ended(EXITED, 137, 0), &definition()), None);

        let command = ContainerOverride::builder().name("web").command("migrate").build();
        let overrides = TaskOverride::builder().container_overrides(command).build();
        assert_eq!(doubted(ended(EXITED, 137, 0).overrides(overrides), &all_essential), None);
        let firelens = FirelensConfiguration::builder().r#type("fluentbit".into()).build().unwrap();
        let router =
            ContainerDefinition::builder().name("sidecar").firelens_configuration(firelens);
        let with_router = TaskDefinition::builder().container_definitions(router.build()).build();
        assert_eq!(doubted(ended(EXITED, 137, 0), &with_router), None);
    }

    #[test]
    fn exit_code_0_is_a_failure_unless_the_task_ended_by_itself() {
        for stop in [
            ("SpotInterruption", "Your Spot Task was interrupted."),
            ("UserInitiated", "Task stopped by user"),
            ("EssentialContainerExited", "Host EC2 (instance i-0a1b) terminated."),
            ("EssentialContainerExited", OOM),
            ("TaskFailedToStart", "Task failed to start"),
            ("ACodeOfTheFuture", "Essential container in task exited"),
        ] {
            assert!(blamed(ended(stop, 0, 0), &definition()).is_some(), "{stop:?}");
        }
        let web = container("web").exit_code(0).reason(OOM).build();
        let task = stopped(EXITED.0, EXITED.1).containers(web).build();
        let problem = Problem::of_finished_task(&task, &definition()).unwrap();
        assert_eq!((problem.headline(), problem.container()), ("Out of memory", Some("web")));
    }

    #[test]
    fn a_task_without_exit_codes_has_not_succeeded() {
        let bare = || stopped(EXITED.0, EXITED.1);
        assert!(blamed(bare(), &definition()).is_some());
        assert!(blamed(bare().containers(container("web").build()), &definition()).is_some());
    }

    fn guardduty() -> [Container; 4] {
        let agent = || container("aws-guardduty-agent-Ab1Cd");
        let unpulled = agent().reason("CannotPullContainerError: agent:v1: 403 Forbidden");
        [
            unpulled,
            agent().exit_code(1),
            agent().exit_code(0),
            agent().health_status("UNHEALTHY".into()),
        ]
        .map(|it| it.build())
    }

    #[test]
    fn guarddutys_agent_changes_no_verdict_and_no_word() {
        let unstarted = |code, reason| stopped(code, reason).containers(container("web").build());
        let tasks = [
            ended(EXITED, 137, 0),
            ended(EXITED, 137, 1),
            ended(EXITED, 137, 137),
            unstarted("TaskFailedToStart", "Timeout waiting for network interface provisioning"),
            unstarted("ServiceSchedulerInitiated", "Task failed container health checks"),
            unstarted("", "").last_status("PENDING"),
            unstarted("", "").last_status("RUNNING"),
        ];
        let said = |task: Task| {
            let unfinished = Problem::of_unfinished_task(&task, None, clock(0));
            let in_service = diagnose(&task, None);
            let finished = Problem::of_finished_task(&task, &definition());
            [Some(unfinished), in_service, finished, Problem::of_false_start(&task)]
                .map(|problem| problem.map(|it| it.to_string()))
        };
        for (task, agent) in tasks.iter().flat_map(|it| guardduty().map(|agent| (it, agent))) {
            let mut watched = task.clone().build();
            watched.containers.get_or_insert_default().insert(0, agent);
            assert_eq!(said(watched), said(task.clone().build()));
        }
    }

    #[test]
    fn a_false_start_needs_proof_that_nothing_ran_and_a_cause_that_may_pass() {
        let is_false_start = |task: TaskBuilder| Problem::of_false_start(&task.build()).is_some();
        let web = || container("web");
        let failed = |reason, web: ContainerBuilder| {
            stopped("TaskFailedToStart", reason).containers(web.build())
        };
        let no_interface = "Timeout waiting for network interface provisioning to complete.";
        let slow_pull = "CannotPullContainerError: dial tcp: i/o timeout";
        assert!(is_false_start(failed(no_interface, web())));
        assert!(is_false_start(failed(slow_pull, web().runtime_id("0a1b-1"))));
        assert!(is_false_start(failed("", web()).stop_code("SpotInterruption".into())));
        for (index, doubtful) in [
            failed(no_interface, web()).started_at(date(0)),
            failed(no_interface, web()).last_status("DEPROVISIONING"),
            failed(no_interface, web()).set_containers(None),
            failed(no_interface, web().runtime_id("0a1b-1")),
            failed(no_interface, web().last_status("RUNNING")),
            failed(no_interface, web().health_status("HEALTHY".into())),
            failed(slow_pull, web()).containers(container("migrate").exit_code(0).build()),
            failed("DockerTimeoutError: Could not transition to started", web()),
            failed("CannotPullContainerError: web:v9: not found", web()),
            failed(EXITED.1, web()).stop_code(EXITED.0.into()),
            failed("", web()).stop_code("UserInitiated".into()),
            failed("", web()).stop_code("TerminationNotice".into()),
        ]
        .into_iter()
        .enumerate()
        {
            assert!(!is_false_start(doubtful), "{index}");
        }
    }

    #[test]
    fn each_lack_of_room_has_its_cause() {
        for (reason, headline) in [
            ("RESOURCE:CPU", "enough free CPU"),
            ("RESOURCE:ENI", "network interface"),
            ("RESOURCE:PORTS", "port is in use"),
            ("ATTRIBUTE", "an attribute"),
            ("AGENT", "agent is disconnected"),
            ("EMPTY CAPACITY PROVIDER", "provider has no container instances"),
            ("No Container Instances were found in your cluster.", "cluster has no container"),
            ("Capacity is unavailable at this time.", "Fargate capacity"),
            ("Tasks provisioning capacity limit exceeded.", "Too many tasks"),
            ("SOMETHING NEW", "cannot place"),
        ] {
            let problem = Problem::of_placement(reason);
            assert!(problem.headline().contains(headline), "{reason}: {problem}");
            assert!(problem.to_string().contains(reason.trim_end_matches('.')), "{problem}");
        }
    }
}
