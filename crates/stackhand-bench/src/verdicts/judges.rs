//! Those who deploy a scenario and say how it went.

use std::time::Duration;

use aws_sdk_ecs::Client;
use aws_sdk_ecs::client::Waiters;
use aws_smithy_runtime_api::client::http::{HttpConnector, HttpConnectorFuture};
use aws_smithy_runtime_api::client::waiters::error::WaiterError;
use aws_types::SdkConfig;
use aws_types::sdk_config::StalledStreamProtectionConfig;
use ecs_service::EcsService;
use stackhand::{mins, secs};
use stackhand_sim::Ecs;
use stackhand_test::{Protocol, Stack, intercept};
use tokio::time::sleep;

use super::scenarios::Scenario;
use crate::Result;
use crate::service::{self, CLUSTER, NAME, REVISION, account, properties, succeeded};

const TASKS: i32 = 2;
/// The AWS CLI's and boto3's schedule, whose length the Rust waiter gets too.
const CLI_POLLS: u32 = 40;
const CLI_INTERVAL: Duration = secs(15);

#[derive(Clone, Copy)]
pub(super) enum Judge {
    Handler(Protocol),
    /// `wait_until_services_stable` of aws-sdk-ecs, which backs off with jitter.
    RustWaiter,
    /// The same rule on the AWS CLI's schedule.
    CliWaiter,
}

/// Whether it was called a success, and how long after the deployment began.
type Verdict = (bool, Duration);

impl Judge {
    /// `shift` is how late ECS answers the call that deploys.
    pub(super) async fn run(self, scenario: &Scenario, shift: Duration) -> Result<Verdict> {
        let ecs = account();
        let aws = answering_late(&ecs, shift);
        let configuration = scenario.configuration();
        let Self::Handler(protocol) = self else {
            let client = Client::new(&aws);
            if scenario.is_update {
                service::create(&client, 1, TASKS, &configuration).await?;
                sleep(mins(2)).await;
            }
            let judging = async {
                let began = ecs.elapsed();
                match scenario.is_update {
                    true => service::update(&client, REVISION).await?,
                    false => service::create(&client, REVISION, TASKS, &configuration).await?,
                }
                let is_stable = match self {
                    Self::RustWaiter => rust_waiter(&client).await?,
                    _ => cli_waiter(&client).await?,
                };
                Ok((is_stable, ecs.elapsed() - began))
            };
            return observe(&ecs, scenario, judging).await;
        };

        let template = |revision| {
            let mut template = properties(revision, TASKS);
            template["DeploymentConfiguration"] = configuration.clone();
            template
        };
        let mut stack = Stack::new(protocol, EcsService::new, &aws);
        if scenario.is_update {
            succeeded(stack.create(template(1)).await)?;
        }
        let judging = async {
            let outcome = match scenario.is_update {
                true => stack.update(template(REVISION)).await,
                false => stack.create(template(REVISION)).await,
            };
            // A rollback begins with the verdict. Its length is ECS's, and a waiter makes none.
            let mut progress = outcome.progress().iter();
            let rollback = progress.find(|(_, message)| message.starts_with("Rolling back"));
            Ok((outcome.succeeded(), rollback.map_or(outcome.elapsed(), |(at, _)| *at)))
        };
        observe(&ecs, scenario, judging).await
    }
}

async fn observe(
    ecs: &Ecs,
    scenario: &Scenario,
    judging: impl Future<Output = Result<Verdict>>,
) -> Result<Verdict> {
    (scenario.set_up)(ecs);
    Ok(tokio::try_join!(Box::pin(judging), scenario.meddle(ecs))?.0)
}

/// Answers a create or an update this late, which shifts the polls against ECS's timeline.
fn answering_late(ecs: &Ecs, delay: Duration) -> SdkConfig {
    let aws = intercept(&ecs.config(), move |request, simulator| {
        let target = request.headers().get("x-amz-target").unwrap_or_default();
        let deploys = target.ends_with(".CreateService") || target.ends_with(".UpdateService");
        let answer = simulator.call(request);
        HttpConnectorFuture::new(async move {
            let answer = answer.await;
            if deploys {
                sleep(delay).await;
            }
            answer
        })
    });
    // The SDK would take a late answer for a stalled one.
    aws.into_builder().stalled_stream_protection(StalledStreamProtectionConfig::disabled()).build()
}

/// A time-out counts as a verdict of failure.
async fn rust_waiter(ecs: &Client) -> Result<bool> {
    let waiter = ecs.wait_until_services_stable().cluster(CLUSTER).services(NAME);
    match waiter.wait(CLI_INTERVAL * CLI_POLLS).await {
        Ok(_) => Ok(true),
        Err(WaiterError::FailureState(_) | WaiterError::ExceededMaxWait(_)) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

async fn cli_waiter(ecs: &Client) -> Result<bool> {
    for poll in 0..CLI_POLLS {
        if poll > 0 {
            sleep(CLI_INTERVAL).await;
        }
        let answer = ecs.describe_services().cluster(CLUSTER).services(NAME).send().await?;
        let active = answer.services().first().filter(|it| it.status() == Some("ACTIVE"));
        let Some(service) = active else { break };
        if service.deployments().len() == 1 && service.running_count() == service.desired_count() {
            return Ok(true);
        }
    }
    Ok(false)
}
