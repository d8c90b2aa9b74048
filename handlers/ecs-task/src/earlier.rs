//! Holds a new task back until every earlier one of its resource has ended.

use std::time::Duration;

use aws_sdk_ecs::Client;
use stackhand::{Code, Error, New, Op, Result, RetryPolicy, secs};
use stackhand_ecs::short_name;

use crate::find;
use crate::identity::timeout_on;
use crate::model::Task;
use crate::run::{self, LONGEST_TIMEOUT};

const POLL_INTERVAL: Duration = secs(6);

/// Returns how long after the operation's start the last earlier task ended.
///
/// Nothing is identified yet, so each wait is a call that is retried. The list is read only once:
/// where a task may be too new to show, `update` has already looked for longer.
pub(crate) async fn wait(ecs: &Client, op: &Op<New>, want: &Task) -> Result<Duration> {
    let request = op.request();
    let mut clusters = vec![want.cluster.as_deref()];
    // The old properties may be invalid, and still name a cluster.
    if let Some(previous) = request.raw_previous_properties().as_object() {
        clusters.push(previous.get("Cluster").and_then(|it| it.as_str()));
        clusters.dedup();
    }
    let policy =
        RetryPolicy::default().backoff(POLL_INTERVAL, POLL_INTERVAL).within(LONGEST_TIMEOUT);
    let mut waited = 0;
    for cluster in clusters {
        let list = async || {
            let arns = find::running_arns(ecs, &request, cluster).await?;
            Ok(arns.iter().map(|arn| short_name(arn).to_owned()).collect::<Vec<_>>())
        };
        for id in op.call("list", |_| list()).await? {
            waited = op.call_with("earlier", policy, |_| poll(ecs, op, want, cluster, &id)).await?;
        }
    }
    Ok(secs(waited))
}

/// Returns the operation's age in seconds if the task has ended, and else an error to be retried.
async fn poll(
    ecs: &Client,
    op: &Op<New>,
    want: &Task,
    cluster: Option<&str>,
    id: &str,
) -> Result<u64> {
    let request = op.request();
    // It was listed less than an hour ago, so a read that misses it is stale.
    if let Some(task) = run::describe(ecs, id, cluster).await? {
        if run::has_ended(&task) {
            return Ok(run::age(op).as_secs());
        }
        let limit = timeout_on(&task).unwrap_or(LONGEST_TIMEOUT);
        let is_overdue = run::created_at(&task).is_some_and(|at| at + limit <= request.now());
        if is_overdue && task.desired_status() != Some("STOPPED") {
            run::stop(ecs, id, cluster, run::OVERDUE).await?;
        }
    }
    let why = format!("Task {id}, an earlier one of this resource, has not ended.");
    let error = Error::new(Code::ResourceConflict, why);
    if run::has_time_to_run(op, want) {
        return Err(error.retry_for(LONGEST_TIMEOUT));
    }
    let advice = "No task ran, as too little of ServiceTimeout is left. Deploy again once it has.";
    Err(error.append(advice).terminal())
}
