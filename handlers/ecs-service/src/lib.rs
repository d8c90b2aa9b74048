//! An ECS service resource that fails early and says why.
//!
//! [`EcsService`] serves `Stackhand::ECS::Service` and `Custom::EcsService`, a drop-in for
//! `AWS::ECS::Service`.

mod arn;
mod create;
mod delete;
mod find;
mod mapping;
pub mod model;
mod owner;
mod plan;
mod policy;
mod read;
mod rollback;
mod tags;
mod update;

use aws_sdk_ecs::Client;
use aws_sdk_ecs::config::retry::{RetryConfig, RetryPartition};
use stackhand::{New, Op, Page, Request, Resource, Result, Stamped, secs};
use stackhand_ecs::LogStream;
use stackhand_lambda::SdkConfig;

use crate::model::Service;

/// A poll is a run of calls, all lost if one fails, so each must outlast a burst of throttling.
/// A step postpones its first call instead, when that is throttled.
const ATTEMPTS: u32 = 10;

/// The handler.
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     stackhand_lambda::run(ecs_service::EcsService::new)
/// }
/// ```
#[derive(Debug)]
pub struct EcsService {
    ecs: Client,
    aws: SdkConfig,
}

impl EcsService {
    /// A handler that calls ECS with the credentials of one event.
    pub fn new(aws: &SdkConfig) -> Self {
        let retry = aws.retry_config().cloned().unwrap_or_else(RetryConfig::standard);
        let config = aws_sdk_ecs::config::Builder::from(aws)
            .retry_config(retry.with_max_attempts(ATTEMPTS).with_initial_backoff(secs(1)))
            // The default quota of retries is the process's, and a long wait would drain it.
            .retry_partition(RetryPartition::custom("ecs-service").build());
        Self { ecs: Client::from_conf(config.build()), aws: aws.clone() }
    }

    /// Runs a create or an update, and ends a failure's reason with the log lines that are asked for.
    async fn explained(
        &self,
        log_lines: Option<i64>,
        change: impl Future<Output = Result<Service>>,
    ) -> Result<Service> {
        match change.await {
            Err(error) => Err(LogStream::append_tail(error, &self.aws, log_lines).await),
            changed => changed,
        }
    }
}

impl Resource for EcsService {
    type Model = Service;

    const SCHEMA: &'static str = include_str!("../schema.json");
    /// 2 stamps a new service, and looks whether an UpdateService that failed has taken effect.
    /// 3 puts the stamp in the owner's tag when there is no room for its own.
    const REVISION: u32 = 3;
    const CREATE_ROLLS_BACK: bool = false;

    async fn create(&self, op: Op<New>, want: Service) -> Result<Service> {
        self.explained(want.log_lines, create::create(&self.ecs, op, want)).await
    }

    async fn update(&self, op: Op, previous: Option<Service>, want: Service) -> Result<Service> {
        self.explained(want.log_lines, update::update(&self.ecs, op, previous, want)).await
    }

    async fn delete(&self, op: Op, last: Option<Service>) -> Result<()> {
        delete::delete(&self.ecs, op, last).await
    }

    async fn find_stamped(&self, request: &Request, properties: Service) -> Result<Vec<Stamped>> {
        find::stamped(&self.ecs, request, &properties).await
    }

    async fn read(&self, request: &Request, id: &str) -> Result<Service> {
        read::read(&self.ecs, id, request.raw_properties()).await
    }

    async fn list(
        &self,
        _: &Request,
        filter: Option<Service>,
        token: Option<&str>,
    ) -> Result<Page<Service>> {
        read::list(&self.ecs, filter.and_then(|filter| filter.cluster), token).await
    }
}
