//! Runs the task and judges how it ended.

use std::time::Duration;

use aws_sdk_ecs::Client;
use aws_sdk_ecs::types::Task as LiveTask;
use serde::{Deserialize, Serialize};
use stackhand::{Check, Code, Error, New, Op, Result, mins};
use stackhand_ecs::{LogStream, Problem, containers_of};

use crate::identity::{Identity, fingerprint};
use crate::launch::launch;
use crate::model::Task;
use crate::run::{self, EXIT_CODES_WITHIN, Run, STOP_TIME};
use crate::start::{Launched, start};

/// How long ECS may take to show a new task, by its own documentation.
const SHOWS_WITHIN: Duration = mins(5);

/// It is stored, so every later release must read it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Ending {
    Succeeded,
    Failed(Explanation),
    /// Its time is up, and this is what it was doing.
    Overdue(Explanation),
}

#[derive(Serialize, Deserialize)]
struct Explanation(String, Option<LogStream>);

impl Explanation {
    fn of(problem: &Problem) -> Self {
        Self(problem.to_string(), problem.log_stream().cloned())
    }

    fn into_error(self, opening: &str) -> Error {
        let error = Error::new(Code::NotStabilized, format!("{opening}{}", self.0));
        self.1.into_iter().fold(error, Error::with_detail)
    }
}

struct Watcher<'a> {
    ecs: &'a Client,
    op: &'a Op,
    run: &'a Run,
    want: &'a Task,
}

pub(crate) async fn create(ecs: &Client, op: Op<New>, want: &Task) -> Result<()> {
    let only = |run| Launched { run, false_starts: 0, age: Duration::ZERO };
    let Launched { run, false_starts, age } =
        match op.call("prepare", |_| prepare(ecs, want)).await? {
            Some(run) => only(run),
            None if op.revision() == 1 => only(launch(ecs, &op, want, Duration::ZERO).await?),
            None => start(ecs, &op, want).await?,
        };
    let fingerprint = &fingerprint(&op.request(), want);
    let op = op.identify(Identity { task_arn: &run.arn, fingerprint }.to_string());

    let watcher = Watcher { ecs, op: &op, run: &run, want };
    // Time to wait for late exit codes, also when the start has taken all of the task's.
    let longest_wait = run.longest_wait().saturating_sub(age).max(EXIT_CODES_WITHIN);
    let activity = match op.stabilize("ended", || watcher.poll()).timeout(longest_wait).await {
        Ok(Ending::Succeeded) => return Ok(()),
        Ok(Ending::Failed(explanation)) => {
            let earlier =
                format!("Launched {} times, as the earlier tasks never started.", false_starts + 1);
            let error = explanation.into_error("");
            return Err(if false_starts > 0 { error.append(earlier) } else { error });
        }
        Ok(Ending::Overdue(activity)) => activity,
        Err(error) if error.code() == Code::NotStabilized => {
            Explanation(error.message().into(), None)
        }
        Err(error) => {
            return Err(error.append(format!("Task {} may still be running.", run.arn)));
        }
    };
    let fate = match watcher.stop().await {
        Ok(true) => return Ok(()),
        Ok(false) => "and was stopped.".to_owned(),
        Err(error) => {
            format!("and may still be running ({}).", error.message().trim_end_matches('.'))
        }
    };
    Err(activity.into_error(&format!("{}, {fate} ", run.overdue(want))))
}

/// Makes sure that a verdict will be possible. Only revision 1 ever stored a task as this step's result.
async fn prepare(ecs: &Client, want: &Task) -> Result<Option<Run>> {
    let definition = run::describe_definition(ecs, &want.task_definition).await;
    definition.map(|_| None).map_err(|error| error.at("TaskDefinition"))
}

impl Watcher<'_> {
    async fn poll(&self) -> Result<Check<Ending>> {
        let Some(task) = self.describe().await? else {
            let why = "ECS does not show the task that it started, so how it ended is unknown.";
            let unknown = Ending::Overdue(Explanation(why.into(), None));
            return Ok(Check::ready(unknown).confirmed_for(SHOWS_WITHIN));
        };
        if run::has_ended(&task) {
            return self.verdict(&task).await;
        }
        let time_left = self.run.time_left(self.op);
        if !time_left.is_zero() {
            return Ok(Check::pending(run::progress(&task)).poll_in(time_left));
        }
        let definition = run::definition_of(self.ecs, &task, self.want).await.ok();
        let problem =
            Problem::of_unfinished_task(&task, definition.as_ref(), self.op.request().now());
        Ok(Check::ready(Ending::Overdue(Explanation::of(&problem))))
    }

    async fn verdict(&self, task: &LiveTask) -> Result<Check<Ending>> {
        let definition = run::definition_of(self.ecs, task, self.want).await?;
        let Some(problem) = Problem::of_unproven_task(task, &definition) else {
            return Ok(Check::ready(Ending::Succeeded));
        };
        let lacks_exit_code = containers_of(task).any(|it| it.exit_code().is_none());
        let is_incomplete = lacks_exit_code && task.started_at().is_some();
        let patience = if is_incomplete { EXIT_CODES_WITHIN } else { Duration::ZERO };
        Ok(Check::ready(Ending::Failed(Explanation::of(&problem))).confirmed_for(patience))
    }

    /// Stops the task. Returns whether it had succeeded just before that.
    async fn stop(&self) -> Result<bool> {
        let (cluster, reason) = (self.want.cluster.as_deref(), self.run.overdue(self.want));
        self.op.call("stop", |_| run::stop(self.ecs, &self.run.arn, cluster, &reason)).await?;
        let stopped = async || {
            Ok(match self.describe().await? {
                Some(task) if run::has_ended(&task) => {
                    let definition = run::definition_of(self.ecs, &task, self.want).await?;
                    Check::ready(Problem::of_unproven_task(&task, &definition).is_none())
                }
                Some(task) => Check::pending(run::progress(&task)),
                None => Check::ready(false),
            })
        };
        self.op.stabilize("stopped", stopped).timeout(STOP_TIME).await
    }

    async fn describe(&self) -> Result<Option<LiveTask>> {
        run::describe(self.ecs, &self.run.arn, self.want.cluster.as_deref()).await
    }
}
