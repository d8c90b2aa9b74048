//! Service operations.

use super::fields::{batch, check_name, described, items, page, required, strings};
use super::{clusters, tasks};
use crate::refusal::{Answer, invalid, refuse, unknown};
use crate::scene::Stale;
use crate::service::{Service, Status};
use crate::tags::Tags;
use crate::time::{Millis, NEVER, SECOND};
use crate::world::World;
use serde_json::{Value, json};

const DRAINING_TAKES: Millis = 25 * SECOND;
const MOST_TASKS: u64 = 5000;

pub(super) fn find(world: &mut World, request: &Value) -> Answer<usize> {
    let cluster = clusters::named(world, request)?;
    match world.service_in(&cluster, required(request, "service")?) {
        Some(index) => Ok(index),
        None => refuse("ServiceNotFoundException", "Service not found."),
    }
}

fn defaults(daemon: bool) -> Value {
    json!({
        "schedulingStrategy": "REPLICA",
        "deploymentController": { "type": "ECS" },
        "deploymentConfiguration": {
            "maximumPercent": if daemon { 100 } else { 200 },
            "minimumHealthyPercent": if daemon { 0 } else { 100 },
            "deploymentCircuitBreaker": { "enable": false, "rollback": false },
            "strategy": "ROLLING",
        },
        "availabilityZoneRebalancing": if daemon { "DISABLED" } else { "ENABLED" },
        "healthCheckGracePeriodSeconds": 0,
        "enableECSManagedTags": false,
        "enableExecuteCommand": false,
        "propagateTags": "NONE",
    })
}

/// `settings` with a request's fields laid over them, in the form in which ECS echoes them.
fn merged(world: &World, mut settings: Value, request: &Value) -> Answer {
    for (field, value) in request.as_object().into_iter().flatten() {
        match field.as_str() {
            "cluster" | "service" | "serviceName" | "clientToken" | "desiredCount" | "tags"
            | "forceNewDeployment" => {}
            "taskDefinition" => {
                settings[field] = json!(
                    world
                        .scene
                        .region
                        .arn("task-definition", &tasks::active_definition(world, request)?)
                );
            }
            "deploymentController" if value["type"] != "ECS" => {
                return unknown("any deployment controller but ECS");
            }
            "role" => {
                settings["roleArn"] = match required(request, field)? {
                    arn if arn.starts_with("arn:") => json!(arn),
                    name => json!(world.scene.region.role_arn(name)),
                };
            }
            "deploymentConfiguration" => {
                for (part, value) in value.as_object().into_iter().flatten() {
                    settings[field][part] = value.clone();
                }
            }
            _ => settings[field] = value.clone(),
        }
    }
    if let Some(Value::Object(vpc)) =
        settings.pointer_mut("/networkConfiguration/awsvpcConfiguration")
    {
        vpc.entry("assignPublicIp").or_insert(json!("DISABLED"));
        vpc.entry("securityGroups").or_insert(json!([]));
    }
    if items(&settings["capacityProviderStrategy"]).is_empty() {
        settings["capacityProviderStrategy"] = Value::Null;
        if settings["launchType"].is_null() {
            settings["launchType"] = json!("EC2");
        }
    } else if request.get("launchType").is_some() {
        return invalid(
            "Specifying both a launch type and capacity provider strategy is not supported. \
             Remove one and try again.",
        );
    } else {
        settings["launchType"] = Value::Null;
    }
    if settings["launchType"] == "FARGATE" && settings["platformVersion"].is_null() {
        settings["platformVersion"] = json!("LATEST");
    }
    Ok(settings)
}

fn desired_count(request: &Value, daemon: bool) -> Answer<Option<usize>> {
    match request.get("desiredCount").map(Value::as_u64) {
        None => Ok(None),
        Some(_) if daemon => invalid(
            "The daemon scheduling strategy does not support a desired count for services. \
             Remove the desired count value and try again.",
        ),
        Some(Some(count @ 0..=MOST_TASKS)) => Ok(Some(count as usize)),
        Some(_) => invalid(format!("desiredCount must be between 0 and {MOST_TASKS}.")),
    }
}

fn reply(world: &World, index: usize) -> Answer {
    Ok(json!({ "service": world.services[index].view(&world.scene) }))
}

pub(super) fn create(world: &mut World, request: &Value) -> Answer {
    let cluster = clusters::named(world, request)?;
    let default_strategy =
        &clusters::live(world, request)?.settings["defaultCapacityProviderStrategy"];
    let (name, token) = (required(request, "serviceName")?, request["clientToken"].as_str());
    check_name("Service", name)?;
    if token.is_some_and(|token| token.len() > 36) {
        return invalid("clientToken can have at most 36 characters.");
    }
    let namesake = world.service_in(&cluster, name);
    if let Some(index) = namesake {
        let old = &world.services[index];
        match old.status {
            Status::Active if token.is_some() && token == old.client_token.as_deref() => {
                return reply(world, index);
            }
            Status::Active => return invalid("Creation of service was not idempotent."),
            Status::Draining { .. } => {
                return invalid("Unable to Start a service that is still Draining.");
            }
            Status::Inactive => {}
        }
    }

    let daemon = request["schedulingStrategy"] == "DAEMON";
    let mut settings = defaults(daemon);
    if request.get("launchType").is_none() {
        settings["capacityProviderStrategy"] = default_strategy.clone();
    }
    let settings = merged(world, settings, request)?;
    if daemon && settings["launchType"] == "FARGATE" {
        return invalid("The daemon scheduling strategy needs container instances.");
    }
    required(request, "taskDefinition")?;
    let Some(desired) = desired_count(request, daemon)?.or(daemon.then_some(0)) else {
        return invalid("DesiredCount is missing.");
    };
    let mut service = Service {
        region: world.scene.region.clone(),
        cluster,
        name: name.to_owned(),
        status: Status::Active,
        first_launch_type: settings["launchType"].clone(),
        settings,
        desired,
        tags: Tags::default().merged(&request["tags"])?,
        client_token: token.map(str::to_owned),
        deployments: Vec::new(),
        primary: 0,
        tasks: Vec::new(),
        events: Default::default(),
        steady: false,
        created_at: world.scene.now,
        wake_at: 0,
        stale: Stale::new(&world.scene, || {
            namesake.map(|old| world.services[old].view(&world.scene))
        }),
    };
    service.deploy(&mut world.scene);
    let index = world.services.len();
    world.services.push(service);
    world.size_daemon(index);
    reply(world, index)
}

/// A request that drops the strategy gets the service's first launch type, or else its cluster's default.
fn with_fallback(world: &World, service: &Service, request: &Value) -> Answer {
    let mut request = request.clone();
    let has_strategy = !service.settings["capacityProviderStrategy"].is_null();
    if !has_strategy || request["capacityProviderStrategy"] != json!([]) {
        return Ok(request);
    }
    let default = &clusters::live(world, &request)?.settings["defaultCapacityProviderStrategy"];
    match (&service.first_launch_type, items(default)) {
        (Value::Null, []) => return invalid("No launch type to fall back to."),
        (Value::Null, _) => request["capacityProviderStrategy"] = default.clone(),
        (launch_type, _) => request["launchType"] = launch_type.clone(),
    }
    Ok(request)
}

pub(super) fn update(world: &mut World, request: &Value) -> Answer {
    let index = find(world, request)?;
    let service = &world.services[index];
    if service.status != Status::Active {
        return refuse("ServiceNotActiveException", "Service was not ACTIVE.");
    }
    let desired = desired_count(request, service.is_daemon())?;
    let settings =
        merged(world, service.settings.clone(), &with_fallback(world, service, request)?)?;
    let is_forced = request["forceNewDeployment"] == true;
    if settings["capacityProviderStrategy"] != service.settings["capacityProviderStrategy"]
        && !is_forced
    {
        return invalid(
            "When switching from launch type to capacity provider strategy on an existing service, \
             or making a change to a capacity provider strategy on a service that is already using \
             one, you must force a new deployment.",
        );
    }

    let (scene, service) = (&mut world.scene, &mut world.services[index]);
    service.stale = Stale::new(scene, || Some(service.view(scene)));
    let definition = settings.get("taskDefinition");
    let ran_it =
        |older: usize| service.deployments[older].revision.get("taskDefinition") == definition;
    if definition != service.settings.get("taskDefinition")
        && service.older().into_iter().any(ran_it)
    {
        scene.evidence.rollbacks.push(scene.now);
    }
    let before = service.revision();
    service.settings = settings;
    service.desired = desired.unwrap_or(service.desired);
    service.wake_at = 0;
    if service.revision() != before || is_forced {
        service.deploy(scene);
    }
    reply(world, index)
}

pub(super) fn delete(world: &mut World, request: &Value) -> Answer {
    let index = find(world, request)?;
    let (scene, service) = (&mut world.scene, &mut world.services[index]);
    if service.status == Status::Active {
        if service.desired > 0 && !service.is_daemon() && request["force"] != true {
            return invalid("The service cannot be stopped while it is scaled above 0.");
        }
        service.desired = 0;
        service.wake_at = 0;
        for deployment in 0..service.deployments.len() {
            service.stop_tasks(scene, deployment, usize::MAX);
            if service.deployments[deployment].record.finished_at.is_none() {
                service.deployments[deployment].finish_record("STOPPED", scene.now);
            }
        }
        let stops = service.tasks.iter().filter_map(|&task| scene.tasks[task].stopped_at());
        service.status =
            Status::Draining { until: stops.fold(scene.now + DRAINING_TAKES, u64::max) };
        if let Some(event) = &world.draining_blocker {
            service.status = Status::Draining { until: NEVER };
            service.announce(scene, event);
        }
    }
    reply(world, index)
}

pub(super) fn describe(world: &mut World, request: &Value) -> Answer {
    let cluster = clusters::named(world, request)?;
    let names = batch(request, "services", 10)?;
    let with_tags = strings(&request["include"]).contains(&"TAGS");
    Ok(described(&world.scene.region, "services", &format!("service/{cluster}"), &names, |name| {
        let service = &world.services[world.service_in(&cluster, name)?];
        let mut view = service.stale.or(world.scene.now, || Some(service.view(&world.scene)))?;
        if !with_tags {
            view["tags"] = Value::Null;
        }
        Some(view)
    }))
}

pub(super) fn list(world: &mut World, request: &Value) -> Answer {
    let cluster = clusters::named(world, request)?;
    let listed = (0..world.services.len()).filter(|&index| {
        let service = &world.services[index];
        let matches =
            |field| request.get(field).is_none_or(|wanted| *wanted == service.settings[field]);
        service.cluster == cluster
            && service.status == Status::Active
            && matches("launchType")
            && matches("schedulingStrategy")
    });
    page(request, "serviceArns", 10, listed, |index| json!(world.services[index].arn()))
}
