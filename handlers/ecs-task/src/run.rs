//! One task that has been started: waiting for its end, and stopping it when its time is up.

use std::time::{Duration, SystemTime};

use aws_sdk_ecs::Client;
use aws_sdk_ecs::types::{Task as LiveTask, TaskDefinition, TaskField};
use serde::{Deserialize, Serialize};
use stackhand::{Code, Error, Op, Result, STALE_FOR, mins, secs};
use stackhand_ecs::explain_refusal;

use crate::model::Task;

const DEFAULT_TIMEOUT: Duration = mins(30);
/// The most that the schema allows.
pub(crate) const LONGEST_TIMEOUT: Duration = mins(60);
/// Why a later request stops a task.
pub(crate) const OVERDUE: &str = "The task did not end within its TimeoutSeconds";
/// Kept back from CloudFormation's time, to stop the task and say why.
pub(crate) const STOP_RESERVE: Duration = secs(45);
/// A container may take two minutes to stop.
pub(crate) const STOP_TIME: Duration = mins(3);

/// ECS can report a stop before it reports the exit codes.
pub(crate) const EXIT_CODES_WITHIN: Duration = secs(15);

/// It is stored, so every later release must read it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Run {
    #[serde(rename = "a")]
    pub(crate) arn: String,
    /// When the task must have ended, in seconds after the operation began.
    #[serde(rename = "d")]
    due: u64,
    /// Whether `ServiceTimeout` comes before `TimeoutSeconds`.
    #[serde(rename = "c", default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_cut_short: bool,
}

pub(crate) fn timeout(properties: &Task) -> Duration {
    properties.timeout_seconds.map_or(DEFAULT_TIMEOUT, |it| secs(it.unsigned_abs()))
}

pub(crate) fn created_at(task: &LiveTask) -> Option<SystemTime> {
    SystemTime::try_from(*task.created_at()?).ok()
}

pub(crate) fn stopped_at(task: &LiveTask) -> Option<SystemTime> {
    SystemTime::try_from(*task.stopped_at()?).ok()
}

/// How long ago the operation began. Call it inside a step, since it reads the clock.
pub(crate) fn age<Stage>(op: &Op<Stage>) -> Duration {
    let request = op.request();
    request.now().duration_since(request.started_at()).unwrap_or_default()
}

/// A task that started any later would probably be stopped half done. Call it inside a step.
pub(crate) fn has_time_to_run<Stage>(op: &Op<Stage>, properties: &Task) -> bool {
    op.time_left() > timeout(properties).min((age(op) + op.time_left()) / 4) + STOP_RESERVE
}

pub(crate) fn has_ended(task: &LiveTask) -> bool {
    matches!(task.last_status(), Some("STOPPED" | "DELETED"))
}

/// A long ARN names its cluster, whatever the properties at hand state.
fn cluster<'a>(task: &'a str, stated: Option<&'a str>) -> &'a str {
    let in_arn = task.split('/').nth(1).filter(|_| task.matches('/').count() == 2);
    in_arn.or(stated).unwrap_or("default")
}

/// `None` if ECS has forgotten the task, or does not show it yet.
pub(crate) async fn describe(
    ecs: &Client,
    task: &str,
    stated_cluster: Option<&str>,
) -> Result<Option<LiveTask>> {
    let describe = ecs.describe_tasks().cluster(cluster(task, stated_cluster)).tasks(task);
    let answer = describe.include(TaskField::Tags).send().await?;
    Ok(answer.tasks.unwrap_or_default().into_iter().next())
}

pub(crate) async fn stop(
    ecs: &Client,
    task: &str,
    stated_cluster: Option<&str>,
    reason: &str,
) -> Result<()> {
    let stop = ecs.stop_task().cluster(cluster(task, stated_cluster)).task(task).reason(reason);
    let denial = match stop.send().await.map_err(Error::from) {
        Err(error) if error.code() == Code::AccessDenied => error,
        answer => return answer.map(drop),
    };
    // The role may stop only a task with our tag, and a stopped task has lost its tags.
    for pause in [Duration::ZERO, STALE_FOR] {
        tokio::time::sleep(pause).await;
        match describe(ecs, task, stated_cluster).await {
            Ok(Some(live)) if live.desired_status() == Some("STOPPED") => return Ok(()),
            Err(error) if error.is_retryable() => return Err(error),
            _ => {}
        }
    }
    Err(denial)
}

pub(crate) async fn describe_definition(ecs: &Client, name: &str) -> Result<TaskDefinition> {
    let described = ecs.describe_task_definition().task_definition(name).send().await;
    let empty = || Error::new(Code::ServiceInternalError, "ECS gave no task definition.");
    described.map_err(explain_refusal)?.task_definition.ok_or_else(empty)
}

/// The revision that ran, which a bare family does not name.
pub(crate) async fn definition_of(
    ecs: &Client,
    task: &LiveTask,
    properties: &Task,
) -> Result<TaskDefinition> {
    describe_definition(ecs, task.task_definition_arn().unwrap_or(&properties.task_definition))
        .await
}

impl Run {
    /// Call it inside a step, since it reads the clock.
    pub(crate) fn of<Stage>(op: &Op<Stage>, task: &LiveTask, timeout: Duration) -> Result<Self> {
        let unnamed = || Error::new(Code::ServiceInternalError, "ECS gave a task without an ARN.");
        let request = op.request();
        let own_limit = created_at(task).unwrap_or(request.now()) + timeout;
        let time_left = op.time_left();
        let outer_limit = request.now() + (time_left - STOP_RESERVE.min(time_left / 4));
        let due = own_limit.min(outer_limit).duration_since(request.started_at());
        Ok(Self {
            arn: task.task_arn.clone().ok_or_else(unnamed)?,
            due: due.unwrap_or_default().as_secs_f64().ceil() as u64,
            is_cut_short: outer_limit < own_limit,
        })
    }

    /// How long the task still has. Call it inside a step, since it reads the clock.
    pub(crate) fn time_left<Stage>(&self, op: &Op<Stage>) -> Duration {
        secs(self.due).saturating_sub(age(op))
    }

    /// A wait's own limit, for when no poll gets through to see that the time is up.
    pub(crate) fn longest_wait(&self) -> Duration {
        secs(self.due)
    }

    /// Why the task is stopped when its time is up.
    pub(crate) fn overdue(&self, properties: &Task) -> String {
        let seconds = timeout(properties).as_secs();
        match self.is_cut_short {
            true => format!(
                "The task did not end within CloudFormation's ServiceTimeout, which came before \
                 TimeoutSeconds ({seconds} s)"
            ),
            false => format!("The task did not end within TimeoutSeconds ({seconds} s)"),
        }
    }
}

pub(crate) fn progress(task: &LiveTask) -> String {
    format!("the task is {}", task.last_status().unwrap_or("in no known state"))
}
