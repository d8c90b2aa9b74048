//! A resource that runs one ECS task to its end, such as a migration.
//!
//! [`EcsTask`] serves `Custom::EcsTask`. Each run is a physical resource of its own, so a rerun is a
//! replacement.

mod create;
mod earlier;
mod find;
mod identity;
mod input;
mod launch;
pub mod model;
mod run;
mod settle;
mod start;
mod update;

use aws_sdk_ecs::Client;
use stackhand::{New, Op, Request, Resource, Result, Stamped};
use stackhand_ecs::LogStream;
use stackhand_lambda::SdkConfig;

use crate::identity::Identity;
use crate::model::Task;

/// The handler.
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     stackhand_lambda::run(ecs_task::EcsTask::new)
/// }
/// ```
#[derive(Debug)]
pub struct EcsTask {
    ecs: Client,
    aws: SdkConfig,
}

impl EcsTask {
    /// A handler that calls ECS with the credentials of one event.
    pub fn new(aws: &SdkConfig) -> Self {
        Self { ecs: Client::new(aws), aws: aws.clone() }
    }
}

impl Resource for EcsTask {
    type Model = Task;

    const SCHEMA: &'static str = include_str!("../schema.json");
    /// 2 waits for earlier tasks, tags a task with its time limit, and launches again after a false start.
    const REVISION: u32 = 2;
    const CREATE_ROLLS_BACK: bool = false;

    fn validate(want: &Task) -> Result<()> {
        input::validate(want)
    }

    async fn create(&self, op: Op<New>, want: Task) -> Result<Task> {
        let Err(error) = create::create(&self.ecs, op, &want).await else { return Ok(want) };
        Err(LogStream::append_tail(error, &self.aws, want.log_lines).await)
    }

    async fn update(&self, op: Op, previous: Option<Task>, want: Task) -> Result<Task> {
        update::update(&self.ecs, &op, previous.as_ref(), &want).await?;
        Ok(want)
    }

    async fn delete(&self, op: Op, last: Option<Task>) -> Result<()> {
        match Identity::parse(op.id()) {
            Some(id) => settle::known(&self.ecs, &op, id.task_arn, last.as_ref()).await,
            None => Ok(()),
        }
    }

    async fn find_stamped(&self, request: &Request, properties: Task) -> Result<Vec<Stamped>> {
        find::stamped(&self.ecs, request, &properties).await
    }
}
