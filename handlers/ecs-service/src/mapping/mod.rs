//! Between a template's properties and ECS's requests and answers.
//!
//! The work is done on JSON in the template's spelling. [`wire`] turns that into the SDK's types and
//! back, so nested properties need no code of their own. Names, tags and the deployment policy
//! belong to the handler.

mod changes;
mod compare;
mod failure_note;
mod inputs;
mod properties;
mod restoration;
#[cfg(test)]
mod tests;

use aws_sdk_ecs::operation::create_service::builders::CreateServiceInputBuilder;
use aws_sdk_ecs::types::Service as Live;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};
use stackhand::{Code, Error, Result};
use stackhand_ecs::{short_name, wire};

pub(crate) use self::changes::Changes;
pub(crate) use self::failure_note::FAILED_TAG;
use self::properties::UPDATABLE;
use crate::model::Service;

/// The tag that remembers which `ForceNewDeploymentNonce` is deployed, since ECS does not.
pub(crate) const NONCE_TAG: &str = "stackhand:nonce";

/// What CreateService takes and UpdateService does not.
const FIXED: [&str; 4] = ["Cluster", "LaunchType", "Role", "SchedulingStrategy"];

/// Refuses, by name, whatever cannot be honoured.
pub(crate) fn check(want: &Service) -> Result<()> {
    create_input(want).map(drop)
}

/// CreateService's input, but for the name, the tags and the client token.
pub(crate) fn create_input(want: &Service) -> Result<CreateServiceInputBuilder> {
    refuse_conflicts(want)?;
    let stated = stated(want)?;
    let mut input = Map::new();
    for name in FIXED.into_iter().chain(UPDATABLE.iter().map(|property| property.name)) {
        if !compare::is_empty(&stated[name]) {
            input.insert(name.into(), stated[name].clone());
        }
    }
    if !is_daemon(want) {
        input.entry("DesiredCount").or_insert(json!(1));
    }
    inputs::create(input)
}

/// The model of a live service, but for its tags. `asked` is the properties that the read came with.
pub(crate) fn read(live: &Live, asked: &Value) -> Result<Service> {
    let live: Value = wire::from_sdk(live)?;
    let mut model = json!({
        "ServiceArn": live["ServiceArn"],
        "Name": live["ServiceName"],
        "ServiceName": live["ServiceName"],
        "SchedulingStrategy": live["SchedulingStrategy"],
        // ECS reports values below that a template cannot state; unset means the same.
        "LaunchType": live["LaunchType"].as_str().filter(|name| *name != "MANAGED_INSTANCES"),
        "Role": live["RoleArn"].as_str().filter(|arn| !arn.contains(":role/aws-service-role/")),
    });
    for property in UPDATABLE.iter().filter(|property| !property.write_only) {
        model[property.name] = match property.live(&live) {
            // A template's empty list must come back, even where ECS leaves it out.
            None | Some(Value::Null) if property.is_list() => json!([]),
            value => value.unwrap_or_default(),
        };
    }
    model["Cluster"] = spelt_as(&asked["Cluster"], &live["ClusterArn"]);
    model["TaskDefinition"] = spelt_as(&asked["TaskDefinition"], &live["TaskDefinition"]);
    let mut model: Service = serde_json::from_value(model).map_err(|_| {
        internal("ECS described a service that lacks a field that the schema requires.")
    })?;
    model.propagate_tags.take_if(|source| source == "NONE");
    if is_daemon(&model) {
        model.desired_count = None;
    }
    Ok(model)
}

/// `arn` in the form of `asked`: a name, a family, or else the ARN, as the native type gives it.
fn spelt_as(asked: &Value, arn: &Value) -> Value {
    let asked = asked.as_str().filter(|asked| !asked.starts_with("arn:"));
    let Some((asked, name)) = asked.zip(arn.as_str().map(short_name)) else { return arn.clone() };
    let family = name.split(':').next().filter(|family| *family == asked);
    family.unwrap_or(name).into()
}

/// The value of [`NONCE_TAG`] for `model`, if it forces deployments.
pub(crate) fn nonce_tag(model: &Service) -> Option<String> {
    let force = model.force_new_deployment.as_ref().filter(|it| it.enable_force_new_deployment)?;
    // A digest, because a nonce is write-only and may hold characters that a tag cannot.
    Some(digest(force.force_new_deployment_nonce.as_deref().unwrap_or_default()))
}

fn digest(text: &str) -> String {
    Sha256::digest(text).iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}

fn refuse_conflicts(want: &Service) -> Result<()> {
    let controller = want.deployment_controller.as_ref().and_then(|it| it.r#type.as_deref());
    if let Some(controller) = controller.filter(|name| *name != "ECS") {
        let why = format!(
            "{controller} is not supported: its deployments happen outside ECS, where this \
             resource cannot judge them. Use ECS, whose DeploymentConfiguration has blue/green, \
             linear and canary strategies, or keep AWS::ECS::Service."
        );
        return Err(invalid("DeploymentController/Type", &why));
    }
    if want.task_definition.as_deref().is_none_or(str::is_empty) {
        return Err(invalid("TaskDefinition", "is required: give an ARN or family:revision."));
    }
    if is_daemon(want) && want.desired_count.is_some() {
        let why = "cannot be set for a DAEMON service, which runs one task on each instance.";
        return Err(invalid("DesiredCount", why));
    }
    if want.launch_type.is_some() && has_providers(want) {
        let why = "cannot be set together with CapacityProviderStrategy. Remove one of them.";
        return Err(invalid("LaunchType", why));
    }
    let connect = want.service_connect_configuration.as_ref();
    if connect
        .and_then(|it| it.log_configuration.as_ref())
        .is_some_and(|it| it.log_driver.is_none())
    {
        let path = "ServiceConnectConfiguration/LogConfiguration/LogDriver";
        return Err(invalid(path, "is required by ECS."));
    }
    Ok(())
}

/// What `model` states, as JSON, with each value in the one form that ECS takes.
fn stated(model: &Service) -> Result<Value> {
    let mut model = model.clone();
    if let Some(controller) = &mut model.deployment_controller {
        controller.r#type.get_or_insert_with(|| "ECS".into());
    }
    let hooks = model.deployment_configuration.as_mut().and_then(|it| it.lifecycle_hooks.as_mut());
    for (index, hook) in hooks.into_iter().flatten().enumerate() {
        if let Some(Value::String(text)) = &hook.hook_details {
            let object = serde_json::from_str(text).map_err(|_| {
                let path = format!("DeploymentConfiguration/LifecycleHooks/{index}/HookDetails");
                invalid(&path, "must be a JSON object, or the text of one.")
            })?;
            hook.hook_details = Some(Value::Object(object));
        }
    }
    serde_json::to_value(model).map_err(|_| internal("The properties cannot be written as JSON."))
}

fn is_daemon(model: &Service) -> bool {
    model.scheduling_strategy.as_deref() == Some("DAEMON")
}

fn has_providers(model: &Service) -> bool {
    model.capacity_provider_strategy.as_ref().is_some_and(|strategy| !strategy.is_empty())
}

fn invalid(path: &str, why: &str) -> Error {
    Error::new(Code::InvalidRequest, why).at(path)
}

fn internal(why: &str) -> Error {
    Error::new(Code::InternalFailure, why)
}
