//! Whole rehearsals, through the real handlers.
#![allow(clippy::unwrap_used)]

mod create;
mod input;
mod migrations;
mod ordinary;
mod parameters;
mod refusals;
mod scenarios;
mod secrets;
mod update;

use stackhand_rehearse::{Event, Operation, Parameters, Rehearsal, Scenario, Source};

/// One template for each protocol: `SERVICE` and `CLUSTER` stand for the types, `TOKEN` for what
/// only a `Custom::` resource has.
fn on_both_protocols(template: &str) -> [String; 2] {
    let typed = |service, cluster, token| {
        template.replace("SERVICE", service).replace("CLUSTER", cluster).replace("TOKEN", token)
    };
    [
        typed("Custom::EcsService", "Custom::EcsCluster", "ServiceToken: !ImportValue token"),
        typed("Stackhand::ECS::Service", "Stackhand::ECS::Cluster", ""),
    ]
}

const SHOP: &str = "\
Resources:
  Web:
    Type: SERVICE
    Properties:
      TOKEN
      Cluster: !Ref Main
      TaskDefinition: !Ref Task
      DesiredCount: 2
      CapacityTimeoutSeconds: 10
      SoakSeconds: 20
  Task: {Type: AWS::ECS::TaskDefinition, Properties: {ContainerDefinitions: [{Image: 'web:v1'}]}}
  Main:
    Type: CLUSTER
    Properties:
      TOKEN
      ClusterName: main
";

fn rehearsal(template: &str) -> Rehearsal {
    Rehearsal { template: Source::new("t.yaml", template), ..Rehearsal::default() }
}

fn values(argument: &str) -> Parameters {
    Parameters::parse(argument).unwrap()
}

fn scenario(name: &str) -> Scenario {
    Scenario::named(name).unwrap()
}

/// Each resource's answers and the stack's statuses, as `Name STATUS`.
fn story(operation: &Operation) -> Vec<String> {
    let told = operation
        .events
        .iter()
        .filter(|event| event.logical_id == "demo" || !event.status.ends_with("_IN_PROGRESS"));
    told.map(|event| format!("{} {}", event.logical_id, event.status)).collect()
}

fn failure(operation: &Operation) -> &Event {
    operation.events.iter().find(|event| event.status.ends_with("_FAILED")).unwrap()
}
