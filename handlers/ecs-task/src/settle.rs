//! Lets a task that nobody wants any more finish in its own time, since half a migration is worse.

use std::time::Duration;

use aws_sdk_ecs::Client;
use aws_sdk_ecs::types::Task as LiveTask;
use stackhand::{Check, Code, Error, Op, Result, STALE_FOR, mins};

use crate::find;
use crate::identity::{started_by, timeout_on};
use crate::model::Task;
use crate::run::{self, LONGEST_TIMEOUT, Run, STOP_TIME};

const LONGEST_SEARCH: Duration = mins(5);

/// Waits for the task that a physical id names.
pub(crate) async fn known(ecs: &Client, op: &Op, arn: &str, last: Option<&Task>) -> Result<()> {
    let request = op.request();
    // A task this old would show by now, so one that is missing has been forgotten.
    let is_old = request.created_at().is_some_and(|at| at + LONGEST_SEARCH <= request.started_at());
    let search = Search {
        cluster: last.and_then(|it| it.cluster.as_deref()),
        patience: if is_old { Duration::ZERO } else { STALE_FOR },
        default_timeout: last.map_or(LONGEST_TIMEOUT, run::timeout),
    };
    wait(ecs, op, &search, || run::describe(ecs, arn, search.cluster)).await.map(drop)
}

/// Waits for the tasks of an update that was cancelled or failed, if it had started any.
pub(crate) async fn unreported(ecs: &Client, op: &Op, properties: &Task) -> Result<()> {
    let request = op.request();
    let look = async || {
        let found = find::running(ecs, &request, properties).await;
        or_unseen(found.map(|tasks| tasks.into_iter().find(|task| !run::has_ended(task))))
    };
    let mut search = Search::of(properties, STALE_FOR);
    while wait(ecs, op, &search, look).await? {
        search.patience = Duration::ZERO;
    }
    Ok(())
}

/// Takes a refused read for one that found nothing, so that it fails no rollback. A new task is
/// not started on the strength of that.
pub(crate) fn or_unseen<T>(read: Result<Option<T>>) -> Result<Option<T>> {
    match read {
        Err(error) if !error.is_retryable() => {
            tracing::warn!(aws_code = error.aws_code(), "cannot look at an earlier task");
            Ok(None)
        }
        read => read,
    }
}

pub(crate) struct Search<'a> {
    cluster: Option<&'a str>,
    /// How long reads must show no task.
    patience: Duration,
    /// For a task of revision 1, which is not tagged with its own.
    default_timeout: Duration,
}

impl<'a> Search<'a> {
    pub(crate) fn of(properties: &'a Task, patience: Duration) -> Self {
        Self { cluster: properties.cluster.as_deref(), patience, default_timeout: LONGEST_TIMEOUT }
    }
}

/// Waits for the task that `look` shows. Returns whether there was one.
pub(crate) async fn wait<Look>(
    ecs: &Client,
    op: &Op,
    search: &Search<'_>,
    look: impl Fn() -> Look + Sync,
) -> Result<bool>
where
    Look: Future<Output = Result<Option<LiveTask>>> + Send,
{
    let ours = started_by(&op.request());
    let find = async || {
        Ok(match look().await? {
            Some(task) if run::has_ended(&task) || task.started_by() != Some(&ours) => {
                Check::ready(None)
            }
            Some(task) => {
                let timeout = timeout_on(&task).unwrap_or(search.default_timeout);
                Check::ready(Some(Run::of(op, &task, timeout)?))
            }
            None => Check::ready(None).confirmed_for(search.patience),
        })
    };
    let Some(run) = op.stabilize("find", find).timeout(LONGEST_SEARCH).await? else {
        return Ok(false);
    };

    let has_ended = async |may_give_up: bool| {
        let time_left = run.time_left(op);
        Ok(match run::describe(ecs, &run.arn, search.cluster).await? {
            None => Check::ready(true).confirmed_for(STALE_FOR),
            Some(task) if run::has_ended(&task) => Check::ready(true),
            Some(_) if may_give_up && time_left.is_zero() => Check::ready(false),
            Some(task) => Check::pending(run::progress(&task)),
        })
    };
    match op.stabilize("ended", || has_ended(true)).timeout(run.longest_wait()).await {
        Ok(true) => return Ok(true),
        Err(error) if error.code() != Code::NotStabilized => return Err(error),
        _ => {}
    }
    // Decided inside the step, which revision 1 may have stored as done.
    let stop = async || match run.is_cut_short {
        true => Err(left_running(&run)),
        false => run::stop(ecs, &run.arn, search.cluster, run::OVERDUE).await,
    };
    op.call("stop", |_| stop()).await?;
    op.stabilize("stopped", || has_ended(false)).timeout(STOP_TIME).await.map(|_| true)
}

fn left_running(run: &Run) -> Error {
    let why = format!(
        "Task {} was left running: this request's ServiceTimeout is near, but the task's own \
         TimeoutSeconds is not up. Try again once it has ended.",
        run.arn
    );
    Error::new(Code::NotStabilized, why)
}
