//! The inputs of CreateService and UpdateService, from properties in the template's spelling.

use aws_sdk_ecs::operation::create_service::CreateServiceInput;
use aws_sdk_ecs::operation::create_service::builders::CreateServiceInputBuilder;
use aws_sdk_ecs::operation::update_service::UpdateServiceInput;
use aws_sdk_ecs::operation::update_service::builders::UpdateServiceInputBuilder;
use serde_json::{Map, Value};
use stackhand::Result;
use stackhand_ecs::wire;

use super::invalid;

fn check_all_kept(given: &Map<String, Value>, kept: &Value) -> Result<()> {
    given.iter().try_for_each(|(name, value)| check_kept(name, value, &kept[name]))
}

/// The codec skips a key that it does not know, and invents a string that it requires.
fn check_kept(path: &str, given: &Value, kept: &Value) -> Result<()> {
    match (given, kept) {
        (Value::Null, Value::String(_)) => Err(invalid(path, "is required by ECS.")),
        (Value::Null, _) => Ok(()),
        (_, Value::Null) => Err(invalid(
            path,
            "is not supported: the AWS SDK in this build cannot send it. Remove it, or keep \
             AWS::ECS::Service.",
        )),
        (Value::Object(ours), Value::Object(theirs)) => {
            let invented = theirs.keys().filter(|key| !ours.contains_key(*key));
            ours.keys()
                .chain(invented)
                .try_for_each(|key| check_kept(&format!("{path}/{key}"), &given[key], &kept[key]))
        }
        (Value::Array(items), _) => (items.iter().enumerate())
            .try_for_each(|(i, item)| check_kept(&format!("{path}/{i}"), item, &kept[i])),
        _ => Ok(()),
    }
}

/// The SDK sends builders, not inputs, and has no way from an input back to its builder.
macro_rules! set_updatable {
    ($builder:expr, $input:ident) => {
        $builder
            .set_availability_zone_rebalancing($input.availability_zone_rebalancing)
            .set_capacity_provider_strategy($input.capacity_provider_strategy)
            .set_deployment_configuration($input.deployment_configuration)
            .set_deployment_controller($input.deployment_controller)
            .set_desired_count($input.desired_count)
            .set_enable_ecs_managed_tags($input.enable_ecs_managed_tags)
            .set_enable_execute_command($input.enable_execute_command)
            .set_gateway_connectors($input.gateway_connectors)
            .set_health_check_grace_period_seconds($input.health_check_grace_period_seconds)
            .set_load_balancers($input.load_balancers)
            .set_monitoring($input.monitoring)
            .set_network_configuration($input.network_configuration)
            .set_placement_constraints($input.placement_constraints)
            .set_placement_strategy($input.placement_strategy)
            .set_platform_version($input.platform_version)
            .set_propagate_tags($input.propagate_tags)
            .set_service_connect_configuration($input.service_connect_configuration)
            .set_service_registries($input.service_registries)
            .set_task_definition($input.task_definition)
            .set_volume_configurations($input.volume_configurations)
            .set_vpc_lattice_configurations($input.vpc_lattice_configurations)
    };
}

pub(super) fn create(properties: Map<String, Value>) -> Result<CreateServiceInputBuilder> {
    let input = wire::to_sdk(&properties, CreateServiceInput::deserialize)?;
    check_all_kept(&properties, &wire::from_sdk(&input)?)?;
    Ok(set_updatable!(CreateServiceInput::builder(), input)
        .set_cluster(input.cluster)
        .set_launch_type(input.launch_type)
        .set_role(input.role)
        .set_scheduling_strategy(input.scheduling_strategy))
}

pub(super) fn update(properties: Map<String, Value>) -> Result<UpdateServiceInputBuilder> {
    let input = wire::to_sdk(&properties, UpdateServiceInput::deserialize)?;
    check_all_kept(&properties, &wire::from_sdk(&input)?)?;
    Ok(set_updatable!(UpdateServiceInput::builder(), input))
}
