//! Service deployments.

use super::fields::{batch, described, page, required, strings};
use super::services;
use crate::Quirk;
use crate::deployment::Deployment;
use crate::refusal::{Answer, refuse};
use crate::service::Service;
use crate::time::{epoch_seconds, timestamp};
use crate::world::World;
use serde_json::{Value, json};

fn check_available(world: &World) -> Answer<()> {
    if world.scene.quirks.has(Quirk::NoServiceDeployments) {
        return refuse("UnsupportedFeatureException", "Service deployments are not supported.");
    }
    Ok(())
}

/// The positions of the service and deployment that have this ARN.
fn locate(world: &World, arn: &str) -> Option<(usize, usize)> {
    let service = world.service_at(arn.rsplit_once('/')?.0)?;
    let deployment =
        world.services[service].deployments.iter().position(|it| it.record_arn() == arn)?;
    Some((service, deployment))
}

fn brief(service: &Service, deployment: &Deployment) -> Value {
    json!({
        "serviceDeploymentArn": deployment.record_arn(),
        "serviceArn": service.arn(),
        "clusterArn": service.region.arn("cluster", &service.cluster),
        "createdAt": timestamp(deployment.created_at),
        "startedAt": timestamp(deployment.created_at),
        "finishedAt": deployment.record.finished_at.map(timestamp),
        "targetServiceRevisionArn": deployment.revision_arn(),
        "status": deployment.record.status,
        "statusReason": deployment.record.reason,
    })
}

/// Beyond the brief, only the alarms are modelled.
fn full(service: &Service, deployment: &Deployment) -> Value {
    let names = &service.policy()["alarms"]["alarmNames"];
    let mut view = brief(service, deployment);
    view["targetServiceRevision"] = json!({ "arn": view["targetServiceRevisionArn"].take() });
    let triggered = deployment.record.alarm_fired.then_some(names);
    view["alarms"] = json!({ "alarmNames": names, "triggeredAlarmNames": triggered });
    view
}

pub(super) fn list(world: &mut World, request: &Value) -> Answer {
    check_available(world)?;
    let index = services::find(world, request)?;
    let service = &world.services[index];
    let statuses = strings(&request["status"]);
    let matches = |deployment: &&Deployment| {
        let created = epoch_seconds(deployment.created_at);
        (statuses.is_empty() || statuses.contains(&deployment.record.status))
            && request["createdAt"]["after"].as_f64().is_none_or(|after| created >= after)
            && request["createdAt"]["before"].as_f64().is_none_or(|before| created < before)
    };
    let newest_first: Vec<&Deployment> = service.deployments.iter().rev().filter(matches).collect();
    page(request, "serviceDeployments", 20, 0..newest_first.len(), |at| {
        brief(service, newest_first[at])
    })
}

pub(super) fn describe(world: &mut World, request: &Value) -> Answer {
    check_available(world)?;
    let arns = batch(request, "serviceDeploymentArns", 20)?;
    Ok(described(&world.scene.region, "serviceDeployments", "service-deployment", &arns, |arn| {
        let (service, deployment) = locate(world, arn)?;
        let service = &world.services[service];
        Some(full(service, &service.deployments[deployment]))
    }))
}

pub(super) fn stop(world: &mut World, request: &Value) -> Answer {
    check_available(world)?;
    let arn = required(request, "serviceDeploymentArn")?;
    let Some((service, deployment)) = locate(world, arn) else {
        return refuse(
            "ServiceDeploymentNotFoundException",
            "The service deployment was not found.",
        );
    };
    let service = &mut world.services[service];
    match service.deployments[deployment].record.status {
        "IN_PROGRESS" if request["stopType"] == "ABORT" => {
            service.fail(&mut world.scene, "Service deployment stopped by user.", false);
        }
        "IN_PROGRESS" => {
            service.fail(&mut world.scene, "Service deployment rolled back by user.", true)
        }
        "ROLLBACK_IN_PROGRESS" => {}
        status => {
            return refuse(
                "ConflictException",
                format!("The service deployment is {status} and cannot be stopped."),
            );
        }
    }
    Ok(json!({ "serviceDeploymentArn": arn }))
}
