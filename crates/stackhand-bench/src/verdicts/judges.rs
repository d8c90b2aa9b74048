//! Those who deploy a scenario and say how it went.

use std::time::Duration;

use aws_sdk_ecs::Client;
use aws_sdk_ecs::client::Waiters;
use aws_sdk_ecs::types::{DeploymentAlarms, DeploymentCircuitBreaker, DeploymentConfiguration};
use aws_smithy_runtime_api::client::http::{HttpConnector, HttpConnectorFuture};
use aws_smithy_runtime_api::client::waiters::error::WaiterError;
use aws_types::SdkConfig;
use aws_types::sdk_config::StalledStreamProtectionConfig;
use ecs_service::EcsService;
use serde_json::json;
use stackhand::{mins, secs};
use stackhand_sim::Ecs;
use stackhand_test::{Protocol, Stack, intercept};
use tokio::time::sleep;

use super::scenarios::{Meddler, Scenario};
use crate::Result;
use crate::service::{CLUSTER, NAME, REVISION, account, definition, properties, succeeded};

const ALARM: &str = "errors";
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
        let Self::Handler(protocol) = self else {
            let client = Client::new(&aws);
            if scenario.is_update {
                deploy(&client, false, 1, scenario.meddler).await?;
                sleep(mins(2)).await;
            }
            let judging = async {
                let began = ecs.elapsed();
                deploy(&client, scenario.is_update, REVISION, scenario.meddler).await?;
                let is_stable = match self {
                    Self::RustWaiter => rust_waiter(&client).await?,
                    _ => cli_waiter(&client).await?,
                };
                Ok((is_stable, ecs.elapsed() - began))
            };
            return observe(&ecs, scenario, judging).await;
        };

        let mut stack = Stack::new(protocol, EcsService::new, &aws);
        if scenario.is_update {
            succeeded(stack.create(template(1, scenario.meddler)).await)?;
        }
        let judging = async {
            let template = template(REVISION, scenario.meddler);
            let outcome = match scenario.is_update {
                true => stack.update(template).await,
                false => stack.create(template).await,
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

fn template(revision: u32, meddler: Option<Meddler>) -> serde_json::Value {
    let mut template = properties(revision, TASKS);
    template["DeploymentConfiguration"] = match meddler {
        None | Some(Meddler::Colleague) => json!({}),
        Some(Meddler::CircuitBreaker) => {
            json!({"DeploymentCircuitBreaker": {"Enable": true, "Rollback": true}})
        }
        Some(Meddler::Alarm) => {
            json!({"Alarms": {"Enable": true, "Rollback": true, "AlarmNames": [ALARM]}})
        }
    };
    template
}

async fn deploy(
    ecs: &Client,
    is_update: bool,
    revision: u32,
    meddler: Option<Meddler>,
) -> Result<()> {
    if is_update {
        let update = ecs.update_service().cluster(CLUSTER).service(NAME);
        update.task_definition(definition(revision)).send().await?;
        return Ok(());
    }
    let configuration = DeploymentConfiguration::builder();
    let configuration = match meddler {
        None | Some(Meddler::Colleague) => configuration,
        Some(Meddler::CircuitBreaker) => configuration.deployment_circuit_breaker(
            DeploymentCircuitBreaker::builder().enable(true).rollback(true).build(),
        ),
        Some(Meddler::Alarm) => configuration.alarms(
            DeploymentAlarms::builder().enable(true).rollback(true).alarm_names(ALARM).build()?,
        ),
    };
    let create = ecs.create_service().cluster(CLUSTER).service_name(NAME).desired_count(TASKS);
    let create = create.deployment_configuration(configuration.build());
    create.task_definition(definition(revision)).send().await?;
    Ok(())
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
