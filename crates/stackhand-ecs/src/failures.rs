//! Finds a deployment's failed tasks, and the one that speaks for them.

use std::cmp::Reverse;
use std::collections::HashMap;

use aws_sdk_ecs::types::Task;

use crate::cause::SCALE_IN;
use crate::diagnosis::diagnose;
use crate::problem::Problem;
use crate::rollout::Rollout;
use crate::time::{Millis, SECOND, stamp};

/// How long a verdict waits for the exit code of a task that is still stopping.
const EXIT_CODE_WAIT: Millis = 30 * SECOND;

/// A task of our deployment that failed during this operation.
pub(crate) struct Failure<'a> {
    pub(crate) task: &'a Task,
    pub(crate) problem: Problem,
}

impl Failure<'_> {
    /// Whether a short wait may still bring the exit code.
    pub(crate) fn is_incomplete(&self, now: Millis) -> bool {
        self.problem.lacks_exit_code()
            && is_stopping(self.task)
            && failed_at(self.task).is_none_or(|at| now < at + EXIT_CODE_WAIT)
    }
}

pub(crate) fn is_stopping(task: &Task) -> bool {
    task.last_status() != Some("STOPPED")
}

pub(crate) fn failed_at(task: &Task) -> Option<Millis> {
    [task.execution_stopped_at(), task.stopping_at(), task.stopped_at()]
        .into_iter()
        .filter_map(stamp)
        .min()
}

fn is_ours(task: &Task, rollout: &Rollout) -> bool {
    task.started_by() == Some(&rollout.id)
        && (rollout.is_new() || failed_at(task).is_none_or(|at| at > rollout.since))
}

pub(crate) fn failures<'a>(stopped: &'a [Task], rollout: &Rollout) -> Vec<Failure<'a>> {
    let diagnosed = |task| Some(Failure { task, problem: diagnose(task, None)? });
    stopped.iter().filter(|task| is_ours(task, rollout)).filter_map(diagnosed).collect()
}

/// Stops that never count can still keep a rollout from finishing. A scale-in cannot.
pub(crate) fn interrupted(stopped: &[Task], rollout: &Rollout) -> Option<Problem> {
    let ours = stopped.iter().filter(|task| is_ours(task, rollout));
    let stops = ours.filter_map(|task| Some((failed_at(task), task.stopped_reason()?)));
    let stops: Vec<_> = stops.filter(|(_, said)| !said.to_lowercase().contains(SCALE_IN)).collect();
    let reason = Problem::new(
        "Tasks were stopped through no fault of theirs",
        "Try again, or use capacity that is not interrupted.",
    );
    Some(reason.quoting(stops.iter().max()?.1).fact(format!("{} stopped", stops.len())))
}

/// A cause that cannot heal, or else the commonest; of those, the latest that is fully reported.
pub(crate) fn leading<'a, 'b>(failures: &'a [Failure<'b>]) -> Option<&'a Failure<'b>> {
    let mut counts = HashMap::<_, usize>::new();
    for failure in failures {
        *counts.entry(failure.problem.label()).or_default() += 1;
    }
    failures.iter().min_by_key(|Failure { task, problem }| {
        let count = counts.get(problem.label());
        Reverse((problem.is_fatal(), count, !problem.lacks_exit_code(), failed_at(task)))
    })
}

pub(crate) fn failed_count(failed: u32) -> String {
    format!("{failed} {} failed", if failed == 1 { "task" } else { "tasks" })
}

#[cfg(test)]
mod tests {
    use aws_sdk_ecs::types::builders::TaskBuilder;

    use super::*;
    use crate::literal::{at, clock, container, date, deployment, service, stopped};

    fn crash(second: i64, code: Option<i32>) -> TaskBuilder {
        stopped("EssentialContainerExited", "Essential container in task exited")
            .stopping_at(date(second))
            .containers(container("web").set_exit_code(code).build())
    }

    fn joined_at(second: i64) -> Rollout {
        Rollout::joining(&service().deployments(deployment().build()).build(), clock(second))
            .unwrap()
    }

    fn label(tasks: &[Task]) -> String {
        leading(&failures(tasks, &joined_at(0))).unwrap().problem.summary()
    }

    #[test]
    fn other_deployments_and_earlier_failures_do_not_count() {
        let tasks = [
            crash(90, Some(1)).stopped_at(date(120)).build(),
            crash(110, Some(2)).started_by("old").build(),
            crash(110, Some(3)).build(),
        ];
        let ours = failures(&tasks, &joined_at(100));
        assert_eq!(ours.iter().map(|f| f.problem.summary()).collect::<Vec<_>>(), ["exit 3"]);
    }

    #[test]
    fn a_fatal_cause_leads_and_otherwise_the_commonest() {
        let other = |said| stopped("TaskFailedToStart", said).stopping_at(date(9)).build();
        let mut tasks = vec![crash(1, Some(1)).build(), crash(2, Some(2)).build(), other("Odd")];
        assert_eq!(label(&tasks), "exit 2");
        tasks.push(other("CannotPullContainerError: manifest unknown"));
        assert_eq!(label(&tasks), "image not found");
    }

    #[test]
    fn a_missing_exit_code_is_awaited_briefly_unless_another_task_has_one() {
        let mut tasks = vec![crash(50, None).last_status("DEACTIVATING").build()];
        let only = failures(&tasks, &joined_at(0));
        assert!(only[0].is_incomplete(at(79)) && !only[0].is_incomplete(at(80)));
        tasks.push(crash(10, Some(7)).build());
        assert_eq!(label(&tasks), "exit 7");
    }
}
