//! Decides whether the wanted properties have run, or need a new task.
//!
//! A rollback looks like any other update, and ECS forgets a task after an hour. So the physical id
//! says which properties its task had, and a return to those runs nothing.

use std::time::Duration;

use aws_sdk_ecs::Client;
use stackhand::{Check, Code, Error, Op, Result, mins};
use stackhand_ecs::Problem;

use crate::identity::{Identity, fingerprint};
use crate::model::Task;
use crate::run;
use crate::settle::{self, Search};

pub(crate) async fn update(
    ecs: &Client,
    op: &Op,
    previous: Option<&Task>,
    want: &Task,
) -> Result<()> {
    let request = op.request();
    let held = Identity::parse(op.id());
    let held_for = |task| held.as_ref().filter(|it| it.fingerprint == fingerprint(&request, task));
    if let Some(abandoned) = previous.filter(|previous| held_for(previous).is_none()) {
        settle::unreported(ecs, op, abandoned).await?;
    }
    if request.create_failed() {
        if let Some(held) = &held {
            settle::known(ecs, op, held.task_arn, previous).await?;
        }
    } else if let Some(held) = held_for(want)
        && !has_failed(ecs, op, held.task_arn, want).await?
    {
        return Ok(());
    }
    // After an update that was not rolled back, the previous properties have not run. So the
    // schema lets any change ask for a replacement, a longer time-out too.
    let reason = "No task has succeeded with these properties. Change Trigger to run it.";
    Err(Error::new(Code::NotUpdatable, reason))
}

/// Whether ECS shows that the task failed. A task that cannot be seen has not, since running an old
/// revision's task during a rollback needs proof.
async fn has_failed(ecs: &Client, op: &Op, arn: &str, want: &Task) -> Result<bool> {
    let look = async || settle::or_unseen(run::describe(ecs, arn, want.cluster.as_deref()).await);
    settle::wait(ecs, op, &Search::of(want, Duration::ZERO), look).await?;
    let judge = async || {
        let Some(task) = look().await? else { return Ok(Check::ready(false)) };
        if !run::has_ended(&task) {
            return Ok(Check::pending(run::progress(&task)));
        }
        let definition = settle::or_unseen(run::definition_of(ecs, &task, want).await.map(Some))?;
        let problem = definition.and_then(|it| Problem::of_finished_task(&task, &it));
        Ok(Check::ready(problem.is_some()))
    };
    op.stabilize("failed", judge).timeout(mins(5)).await
}
