//! The service that every part deploys.

use std::time::Duration;

use aws_sdk_ecs::Client;
use aws_sdk_ecs::types::DeploymentConfiguration;
use serde_json::{Value, json};
use stackhand_ecs::wire;
use stackhand_sim::{Ecs, Quirk};
use stackhand_test::Outcome;

use crate::Result;

pub(crate) const CLUSTER: &str = "main";
pub(crate) const NAME: &str = "web";
/// The revision under judgement. An update starts from revision 1.
pub(crate) const REVISION: u32 = 2;
/// The simulator's times are round, and would fall on the polls. These spread them evenly over a
/// poll interval of 5 s, and over one of 15 s.
pub(crate) const SHIFTS: [Duration; 5] = [ms(500), ms(3_500), ms(6_500), ms(9_500), ms(12_500)];

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub(crate) fn account() -> Ecs {
    Ecs::new().with(Quirk::AnyClusterExists)
}

pub(crate) fn definition(revision: u32) -> String {
    format!("{NAME}:{revision}")
}

/// The policy is the default one.
pub(crate) fn properties(revision: u32, tasks: i32) -> Value {
    json!({
        "Cluster": CLUSTER,
        "ServiceName": NAME,
        "TaskDefinition": definition(revision),
        "DesiredCount": tasks,
    })
}

/// Creates it without our handler. `configuration` is spelt as in a template.
pub(crate) async fn create(
    ecs: &Client,
    revision: u32,
    tasks: i32,
    configuration: &Value,
) -> Result<()> {
    let configuration = wire::to_sdk(configuration, DeploymentConfiguration::deserialize)?;
    let create = ecs.create_service().cluster(CLUSTER).service_name(NAME).desired_count(tasks);
    let create = create.task_definition(definition(revision));
    Ok(create.deployment_configuration(configuration).send().await.map(drop)?)
}

pub(crate) async fn update(ecs: &Client, revision: u32) -> Result<()> {
    let update = ecs.update_service().cluster(CLUSTER).service(NAME);
    Ok(update.task_definition(definition(revision)).send().await.map(drop)?)
}

/// The cost of an operation that went wrong would mean nothing.
pub(crate) fn succeeded(outcome: Outcome) -> Result<Outcome> {
    if outcome.succeeded() { Ok(outcome) } else { Err(outcome.to_string().into()) }
}
