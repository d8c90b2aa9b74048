//! Launches the task again if it provably never started.
//!
//! The physical id must name the task that ran. So nothing is identified yet, and each wait is a call
//! that is retried.

use std::time::Duration;

use aws_sdk_ecs::Client;
use serde::{Deserialize, Serialize};
use stackhand::{Code, Error, New, Op, Result, RetryPolicy, mins, secs};
use stackhand_ecs::Problem;

use crate::earlier;
use crate::launch::launch;
use crate::model::Task;
use crate::run::{self, EXIT_CODES_WITHIN, LONGEST_TIMEOUT, Run};

const MOST_LAUNCHES: u32 = 3;
const POLL_INTERVAL: Duration = secs(6);
/// A task that ECS does not show by then is left to the wait for its end.
const UNSEEN_FOR: Duration = mins(2);

/// The last task that was launched.
pub(crate) struct Launched {
    pub(crate) run: Run,
    /// How many before it never started.
    pub(crate) false_starts: u32,
    /// How old the operation is known to be.
    pub(crate) age: Duration,
}

/// It is stored, so every later release must read it.
#[derive(Serialize, Deserialize)]
struct Start {
    #[serde(rename = "f", default, skip_serializing_if = "std::ops::Not::not")]
    is_false: bool,
    /// In seconds after the operation began.
    #[serde(rename = "t")]
    known_at: u64,
}

pub(crate) async fn start(ecs: &Client, op: &Op<New>, want: &Task) -> Result<Launched> {
    let policy = RetryPolicy::default().backoff(POLL_INTERVAL, POLL_INTERVAL);
    let (mut age, mut false_starts) = (earlier::wait(ecs, op, want).await?, 0);
    loop {
        let run = launch(ecs, op, want, age).await?;
        if false_starts + 1 < MOST_LAUNCHES {
            // Whatever fails this step, the wait for the task's end meets it again and explains it.
            let start = op.call_with("start", policy, |_| poll(ecs, op, want, &run)).await.ok();
            age = start.as_ref().map_or(age, |it| secs(it.known_at));
            if start.is_some_and(|it| it.is_false) {
                false_starts += 1;
                continue;
            }
        }
        return Ok(Launched { run, false_starts, age });
    }
}

/// Gives an error to be retried until it is known whether the task started, or its time is up.
async fn poll(ecs: &Client, op: &Op<New>, want: &Task, run: &Run) -> Result<Start> {
    let known = |is_false| Ok(Start { is_false, known_at: run::age(op).as_secs() });
    let pending = |why: String, period| Err(Error::new(Code::NotStabilized, why).retry_for(period));
    if run.time_left(op).is_zero() {
        return known(false);
    }
    let task = match run::describe(ecs, &run.arn, want.cluster.as_deref()).await {
        Ok(Some(task)) => task,
        Ok(None) => return pending("ECS does not show the task yet".into(), UNSEEN_FOR),
        Err(error) if error.is_retryable() => return Err(error.retry_for(LONGEST_TIMEOUT)),
        Err(_) => return known(false),
    };
    if task.started_at().is_none() && !run::has_ended(&task) {
        return pending(run::progress(&task), LONGEST_TIMEOUT);
    }
    match Problem::of_false_start(&task).zip(run::stopped_at(&task)) {
        Some(_) if !run::has_time_to_run(op, want) => known(false),
        Some((_, at)) if at + EXIT_CODES_WITHIN <= op.request().now() => known(true),
        Some((problem, _)) => pending(problem.headline().into(), LONGEST_TIMEOUT),
        None => known(false),
    }
}
