//! Explains one stopped task.

use aws_sdk_ecs::types::{Container, HealthStatus, Service, Task, TaskDefinition, TaskStopCode};

use crate::blame::{culprit, held_up, is_agent};
use crate::cause::{
    self, AGENT, BLAMELESS, Cause, DEPENDENCY, EXIT, FOREIGN_IMAGE, HOUSEKEEPING, IMAGE_DENIED,
    IMAGE_PULL, TARGET_HEALTH, TASK_CAUSES, UNKNOWN_STOP,
};
use crate::events::unhealthy_target;
use crate::problem::Problem;
use crate::quote::{brief, innermost};

/// Why a task that has stopped or is stopping failed. Its task definition, if at hand, tells essential
/// containers from sidecars, and where they log.
///
/// `None` means that the task is not at fault: a Spot interruption, a scale-in, a retired host or a
/// person stopped it.
pub(crate) fn diagnose(task: &Task, definition: Option<&TaskDefinition>) -> Option<Problem> {
    if is_blameless(task) {
        return None;
    }
    let container = culprit(task, definition);
    let ended_by_ecs = task.stop_code() == Some(&TaskStopCode::ServiceSchedulerInitiated);
    let exit_code = container.and_then(Container::exit_code).filter(|_| !ended_by_ecs);
    let outer = task.stopped_reason().or(task.stop_code().map(TaskStopCode::as_str));
    let (outer, inner) = (outer.unwrap_or_default(), container.and_then(Container::reason));
    let (cause, quote) = classify(outer, inner, exit_code);
    let (cause, quote) = match container.filter(|_| cause.blames_container()) {
        Some(it) if is_agent(it) => {
            (&AGENT, if quote.is_empty() { outer.to_owned() } else { quote })
        }
        Some(it) if held_up(task, it) => (&DEPENDENCY, inner.unwrap_or_default().to_owned()),
        _ => (cause, quote),
    };
    let has_run = task.started_at().is_some() || exit_code.is_some() || cause == &DEPENDENCY;
    let words = format!("{outer} {}", inner.unwrap_or_default());
    let problem = with_owner(cause, &words, container, task).quoting(&quote).in_task(task);
    let problem = problem.in_container(container.and_then(Container::name), exit_code);
    Some(problem.with_log_stream(task, definition.filter(|_| has_run)))
}

/// As [`diagnose`], with what only the service knows about a failed load balancer health check.
pub(crate) fn diagnose_in(
    service: &Service,
    task: &Task,
    definition: Option<&TaskDefinition>,
) -> Option<Problem> {
    let mut problem = diagnose(task, definition)?;
    if problem.label() != TARGET_HEALTH {
        return Some(problem);
    }
    let complaint = unhealthy_target(service, problem.task().unwrap_or_default());
    let after = |opening| Some(complaint?.split_once(opening)?.1);
    let port = after("(port ").and_then(|rest| Some(brief(rest.split_once(')')?.0)));
    let balancers = service.load_balancers();
    let named = |arn: &str| problem.ecs_words().is_some_and(|words| words.contains(arn));
    let balancer = balancers.iter().find(|b| b.target_group_arn().is_some_and(named));
    let balancer = balancer.or(balancers.first());
    let container_port = balancer.and_then(|b| b.container_port()).map(|port| port.to_string());
    if let Some((why, _)) = after("(reason ").and_then(|rest| rest.rsplit_once(')')) {
        problem = problem.quoting(why);
    }
    let problem = problem.on_port(port.or(container_port));
    let problem = problem.in_container(balancer.and_then(|b| b.container_name()), None);
    Some(problem.with_log_stream(task, definition.filter(|_| task.started_at().is_some())))
}

/// The problem of `cause`, unless that is a refused pull from another account's repository. ECS words
/// that like any other, so only the account in the image's name tells.
pub(crate) fn with_owner(
    cause: &'static Cause,
    words: &str,
    container: Option<&Container>,
    task: &Task,
) -> Problem {
    // A login is the task's own account's business, whoever has the image.
    let may_be_closed = [IMAGE_DENIED, IMAGE_PULL].contains(&cause.label)
        && !cause::mentions(&cause::wording(words), &["getauthorizationtoken", "basic auth"]);
    let owner = ecr_account(words).or_else(|| ecr_account(container?.image()?));
    let ours = task.task_arn().and_then(|arn| arn.split(':').nth(4));
    match owner.zip(ours).filter(|(owner, ours)| may_be_closed && owner != ours) {
        Some((owner, _)) => Problem::of(&FOREIGN_IMAGE).fact(format!("image of account {owner}")),
        None => Problem::of(cause),
    }
}

/// The account in the first ECR host name or repository ARN.
fn ecr_account(text: &str) -> Option<&str> {
    let before =
        [".dkr.ecr", ".dkr-ecr", ":repository/"].map(|mark| Some(text.split_once(mark)?.0));
    let mut numbers =
        before.into_iter().filter_map(|it| it?.rsplit(|c: char| !c.is_ascii_digit()).next());
    numbers.find(|digits| digits.len() == 12)
}

fn is_blameless(task: &Task) -> bool {
    use TaskStopCode as Stop;
    let wording = cause::wording(task.stopped_reason().unwrap_or_default());
    match task.stop_code() {
        Some(Stop::SpotInterruption | Stop::TerminationNotice) => true,
        Some(Stop::UserInitiated | Stop::InfrastructureHealth) => true,
        _ if cause::mentions(&wording, BLAMELESS) => true,
        // A failed health check shares this code with all of the scheduler's housekeeping.
        Some(Stop::ServiceSchedulerInitiated) => {
            task.health_status() != Some(&HealthStatus::Unhealthy)
                && (wording.is_empty() || cause::mentions(&wording, HOUSEKEEPING))
                && !cause::mentions(&wording, &["fail", "unhealthy", "error", "timeout", "unable"])
        }
        Some(_) => false,
        // Nothing is known yet of a task that has only just been told to stop.
        None => wording.is_empty() && task.last_status() != Some("STOPPED"),
    }
}

/// The cause, and the words of ECS that bear it out.
fn classify(outer: &str, inner: Option<&str>, exit_code: Option<i32>) -> (&'static Cause, String) {
    let exit = exit_code.map(|code| format!("(exit code {code})")).unwrap_or_default();
    let both = format!("{outer} {} {exit}", inner.unwrap_or_default());
    let cause = cause::classify(TASK_CAUSES, &both);
    let alone = |text| cause::classify(TASK_CAUSES, text);
    match (cause, inner) {
        (None, Some(inner)) if !outer.contains(inner) => {
            (&UNKNOWN_STOP, format!("{outer}: {inner}"))
        }
        (None, _) => (&UNKNOWN_STOP, outer.to_owned()),
        (Some(cause), _) if cause.label == EXIT => (cause, inner.unwrap_or_default().to_owned()),
        (Some(cause), Some(inner))
            if alone(inner) == Some(cause) || alone(outer) != Some(cause) =>
        {
            (cause, innermost(inner))
        }
        (Some(cause), _) => (cause, innermost(outer)),
    }
}

#[cfg(test)]
mod tests {
    use aws_sdk_ecs::types::LoadBalancer;

    use super::*;
    use crate::literal::{container, event, service, stopped};
    use crate::problem::REASON_BYTES;

    fn said(task: &Task) -> String {
        diagnose(task, None).unwrap().to_string()
    }

    #[test]
    fn stops_that_are_no_fault_of_the_task_are_not_failures() {
        for (code, reason) in [
            ("SpotInterruption", "Your Spot Task was interrupted."),
            ("TerminationNotice", "Host EC2 (instance i-0a1b) terminated."),
            ("EssentialContainerExited", "Host EC2 (instance i-0a1b) stopped."),
            ("UserInitiated", "Task failed ELB health checks, so I stopped it"),
            ("InfrastructureHealth", "Impaired hardware"),
            ("ServiceSchedulerInitiated", "Scaling activity initiated by (deployment ecs-svc/1)"),
            (
                "ServiceSchedulerInitiated",
                "Service failover: ECS is performing maintenance on the underlying infrastructure hosting the task",
            ),
            ("ServiceSchedulerInitiated", "Task retired for a platform update"),
        ] {
            assert!(diagnose(&stopped(code, reason).build(), None).is_none(), "{reason}");
        }
    }

    #[test]
    fn an_unknown_cause_is_quoted_as_ecs_gave_it() {
        let task = stopped("TaskFailedToStart", "ResourceInitializationError: flux overload");
        assert!(
            said(&task.build()).starts_with(
                "Task stopped (ResourceInitializationError: flux overload): task 0a1b."
            )
        );
        for reason in ["Task failed a new kind of probe", r#"Task is over its "flux" budget"#] {
            let task = stopped("ServiceSchedulerInitiated", reason);
            assert!(said(&task.build()).contains(&format!("({reason})")));
        }
    }

    #[test]
    fn an_exit_names_the_container_its_code_and_the_task() {
        let task = stopped("EssentialContainerExited", "Essential container in task exited")
            .containers(container("sidecar").exit_code(137).build())
            .containers(container("web").exit_code(1).build());
        assert_eq!(
            said(&task.build()),
            "Essential container exited: container web, exit code 1, task 0a1b. Read that container's logs."
        );
    }

    #[test]
    fn the_containers_reason_is_the_innermost_cause() {
        let oom = "OutOfMemoryError: Container killed due to memory usage";
        let task = stopped("EssentialContainerExited", "Essential container in task exited")
            .containers(container("sidecar").exit_code(2).build())
            .containers(container("web").exit_code(137).reason(oom).build());
        let expected = format!("Out of memory ({oom}): container web, exit code 137, task 0a1b.");
        assert!(said(&task.build()).starts_with(&expected));
    }

    #[test]
    fn an_unhealthy_container_is_named_without_the_code_that_ecs_killed_it_with() {
        let task = stopped("ServiceSchedulerInitiated", "Task failed container health checks")
            .containers(container("sidecar").exit_code(1).build())
            .containers(container("web").exit_code(143).health_status("UNHEALTHY".into()).build());
        assert!(said(&task.build()).contains("): container web, task 0a1b."));
    }

    #[test]
    fn an_unhealthy_target_takes_its_port_from_the_event_or_else_the_load_balancer() {
        let task = stopped(
            "ServiceSchedulerInitiated",
            "Task failed ELB health checks in (target-group tg)",
        );
        let task = task.build();
        let balancer = LoadBalancer::builder().container_name("web").container_port(80).build();
        let quiet = service().load_balancers(balancer);
        let text = diagnose_in(&quiet.clone().build(), &task, None).unwrap().to_string();
        assert!(text.contains("container web, port 80,"), "{text}");

        let told = quiet
            .events(event(9, "(task ffff) (port 1) is unhealthy in (target-group tg) due to (reason Request timed out)."))
            .events(event(8, "(task 0a1b) (port 4567) is unhealthy in (target-group tg) due to (reason Health checks failed with these codes: [502])."));
        let text = diagnose_in(&told.build(), &task, None).unwrap().to_string();
        assert!(
            text.contains(
                "(Health checks failed with these codes: [502]): container web, port 4567,"
            ),
            "{text}"
        );
    }

    #[test]
    fn a_failed_dependency_is_blamed_and_not_the_container_that_waited() {
        let waited = "CannotStartContainerError: dependency graph: failed to resolve container \
            ordering dependency [migrate(r/migrate:1) (STOPPED->RUNNING) - Exit: 1] for target [web]";
        for web in [container("web").exit_code(143).reason(waited), container("web")] {
            let task = stopped("TaskFailedToStart", "Task failed to start")
                .containers(web.build())
                .containers(container("migrate").exit_code(1).build());
            assert_eq!(
                said(&task.build()),
                "A container that another depends on failed: container migrate, exit code 1, \
                 task 0a1b. Read that container's logs."
            );
        }
    }

    #[test]
    fn ecss_own_agent_is_blamed_for_its_own_health() {
        let unhealthy = |name| container(name).health_status("UNHEALTHY".into()).build();
        let task = stopped("ServiceSchedulerInitiated", "Task failed container health checks")
            .containers(unhealthy("web"))
            .containers(unhealthy("ecs-service-connect-Ab1Cd"));
        let text = said(&task.build());
        assert!(
            text.contains("container ecs-service-connect-Ab1Cd") && !text.contains("StartPeriod")
        );
    }

    #[test]
    fn a_closed_repository_of_another_account_is_told_from_our_own_in_any_wording() {
        let host = "ACCOUNT.dkr.ecr.us-east-1.amazonaws.com";
        let explain = |words: &str, account: &str| {
            let web = container("web").image(format!("{host}/web:1").replace("ACCOUNT", account));
            let words = format!("CannotPullContainerError: {}", words.replace("ACCOUNT", account));
            let task = stopped("TaskFailedToStart", "Task failed to start")
                .task_arn("arn:aws:ecs:r:111111111111:task/main/0a1b");
            said(&task.containers(web.reason(words).build()).build())
        };
        for words in [
            &format!(
                "pulling from host {host} failed with status code [manifests 1]: 403 Forbidden"
            ),
            &format!("pull access denied for {host}/web, repository does not exist or may require"),
            &format!("failed to resolve ref {host}/web:1: unexpected status from HEAD request to"),
            "denied: not authorized to perform: ecr:BatchGetImage on resource: arn:aws:ecr:r:ACCOUNT:repository/web",
            "unexpected status code [manifests 1]: 403 Forbidden",
        ] {
            let text = explain(words, "222222222222");
            assert!(
                text.contains("account 222222222222. ") && text.contains("repository's policy"),
                "{text}"
            );
            assert!(!explain(words, "111111111111").contains("account"), "{words}");
        }
        for words in
            ["not authorized to perform: ecr:GetAuthorizationToken", "dial tcp: i/o timeout"]
        {
            assert!(!explain(words, "222222222222").contains("account"), "{words}");
        }
    }

    #[test]
    fn a_reason_fits_whatever_the_names_and_keeps_its_telling_end() {
        let long = format!("CannotPullContainerError: ref {}/web:v9: not found", "x".repeat(2000));
        let task = stopped("TaskFailedToStart", "Task failed to start")
            .containers(container(&"c".repeat(255)).reason(long).build());
        let text = said(&task.build());
        assert!(text.len() <= REASON_BYTES);
        assert!(
            text.starts_with("Image not found (") && text.contains("web:v9: not found)"),
            "{text}"
        );
        assert!(text.ends_with("in the task definition."), "{text}");
    }
}
