//! Tasks and task definitions.

use super::clusters;
use super::fields::{batch, described, page, required, strings};
use crate::names::{self, index_in};
use crate::placement::{CLOSEST_INSTANCE, RunOutcome};
use crate::refusal::{Answer, invalid, refuse};
use crate::tags::Tags;
use crate::task::{Origin, Task};
use crate::world::World;
use crate::{Fate, Quirk};
use serde_json::{Value, json};
use std::sync::Arc;

/// The `family:revision` that a request wants to run.
pub(super) fn active_definition(world: &World, request: &Value) -> Answer<String> {
    let definition = names::task_definition(required(request, "taskDefinition")?);
    if world.inactive_definitions.contains(&definition) {
        return refuse("ClientException", "TaskDefinition is inactive");
    }
    Ok(definition)
}

fn find(world: &World, cluster: &str, name: &str) -> Option<usize> {
    let index = index_in(name)?;
    let task = world.scene.tasks.get(index)?;
    (task.origin.cluster == cluster && !task.is_forgotten(world.scene.now)).then_some(index)
}

fn view(world: &World, index: usize) -> Value {
    let scene = &world.scene;
    scene.tasks[index].view(scene.now, scene.quirks.has(Quirk::ContainerHealthChecks))
}

fn tagged_view(world: &World, index: usize) -> Value {
    let mut view = view(world, index);
    view["tags"] = world.scene.tasks[index].origin.tags.view();
    view
}

pub(super) fn run(world: &mut World, request: &Value) -> Answer {
    let cluster = clusters::named(world, request)?;
    clusters::live(world, request)?;
    let definition = active_definition(world, request)?;
    let Some(count @ 1..=10) = request.get("count").map_or(Some(1), Value::as_u64) else {
        return invalid("count must be between 1 and 10.");
    };
    let token = request["clientToken"].as_str();
    if token.is_some_and(|token| token.len() > 64) {
        return invalid("clientToken can have at most 64 characters.");
    }
    if let Some((first, launched)) = token.and_then(|token| world.runs.get(token)) {
        if first != request {
            return refuse("ConflictException", "The client token was used for another request.");
        }
        let tasks: Value = launched.clone().map(|index| tagged_view(world, index)).collect();
        return Ok(json!({ "tasks": tasks, "failures": [] }));
    }
    if let Some(block) = world.scene.placement.as_ref().filter(|it| world.scene.now < it.until) {
        return match &block.run {
            RunOutcome::Refusal(message) => invalid(message),
            RunOutcome::Failure(reason) => {
                let instance = format!("{cluster}/{CLOSEST_INSTANCE}");
                let arn = world.scene.region.arn("container-instance", &instance);
                Ok(json!({ "tasks": [], "failures": [{ "arn": arn, "reason": reason }] }))
            }
        };
    }
    let usual = world.scene.origin(&cluster, definition);
    let origin = Arc::new(Origin {
        group: request["group"].as_str().map_or_else(|| usual.group.clone(), str::to_owned),
        started_by: request["startedBy"].as_str().map(str::to_owned),
        launch_type: request["launchType"].clone(),
        tags: Tags::default().merged(&request["tags"])?,
        overrides: request["overrides"].clone(),
        ..usual
    });
    let scene = &mut world.scene;
    let launched = scene.tasks.len()..scene.tasks.len() + count as usize;
    let mut script = scene.scripts.for_runs.clone();
    for index in launched.clone() {
        let fate = scene.scripts.draw(&origin.definition, &mut script);
        scene.tasks.push(Task::new(index, origin.clone(), fate, scene.now));
    }
    world.standalone_tasks.extend(launched.clone());
    world.runs.extend(token.map(|token| (token.to_owned(), (request.clone(), launched.clone()))));
    let tasks: Value = launched.map(|index| tagged_view(world, index)).collect();
    Ok(json!({ "tasks": tasks, "failures": [] }))
}

pub(super) fn stop(world: &mut World, request: &Value) -> Answer {
    let cluster = clusters::named(world, request)?;
    let Some(index) = find(world, &cluster, required(request, "task")?) else {
        return invalid("The referenced task was not found.");
    };
    let reason = request["reason"].as_str().unwrap_or("Task stopped by user");
    let cause = Arc::new(Fate::ending(0, "UserInitiated", reason));
    world.scene.tasks[index].stop(cause, world.scene.now);
    world.wake_services();
    Ok(json!({ "task": view(world, index) }))
}

pub(super) fn list(world: &mut World, request: &Value) -> Answer {
    let cluster = clusters::named(world, request)?;
    let given = |field: &str| request[field].as_str();
    let other_filters =
        ["serviceName", "desiredStatus", "family", "launchType", "containerInstance"];
    if given("startedBy").is_some() && other_filters.into_iter().any(|field| given(field).is_some())
    {
        return invalid("cannot specify startedBy with other arguments");
    }
    let tasks = &world.scene.tasks;
    let candidates: Box<dyn Iterator<Item = usize>> =
        match given("serviceName").map(|name| world.service_in(&cluster, name)) {
            Some(Some(service)) => Box::new(world.services[service].tasks.iter().copied()),
            Some(None) => return refuse("ServiceNotFoundException", "Service not found."),
            None => Box::new(0..tasks.len()),
        };
    // ECS never sets a desired status of PENDING, so that filter matches nothing.
    let wanted = match given("desiredStatus") {
        None | Some("RUNNING") => Some(true),
        Some("STOPPED") => Some(false),
        Some(_) => None,
    };
    let (started_by, family) = (given("startedBy"), given("family"));
    let listed = candidates.filter(|&index| {
        let (task, origin) = (&tasks[index], &tasks[index].origin);
        Some(task.is_wanted()) == wanted
            && origin.cluster == cluster
            && !task.is_forgotten(world.scene.now)
            && started_by.is_none_or(|it| origin.started_by.as_deref() == Some(it))
            && family.is_none_or(|it| names::family_and_revision(&origin.definition).0 == it)
    });
    page(request, "taskArns", 100, listed, |index| json!(tasks[index].arn()))
}

pub(super) fn describe(world: &mut World, request: &Value) -> Answer {
    let cluster = clusters::named(world, request)?;
    let names = batch(request, "tasks", 100)?;
    let view = if strings(&request["include"]).contains(&"TAGS") { tagged_view } else { view };
    Ok(described(&world.scene.region, "tasks", "task", &names, |name| {
        Some(view(world, find(world, &cluster, name)?))
    }))
}

pub(super) fn describe_definition(world: &mut World, request: &Value) -> Answer {
    let definition = names::task_definition(required(request, "taskDefinition")?);
    let (family, revision) = names::family_and_revision(&definition);
    Ok(json!({ "taskDefinition": {
        "taskDefinitionArn": world.scene.region.arn("task-definition", &definition),
        "family": family,
        "revision": revision.parse::<i32>().ok(),
        "status": if world.inactive_definitions.contains(&definition) { "INACTIVE" } else { "ACTIVE" },
        "executionRoleArn": world.scene.region.role_arn("task-execution"),
        "containerDefinitions": world.scene.containers(&definition).0,
    }}))
}
