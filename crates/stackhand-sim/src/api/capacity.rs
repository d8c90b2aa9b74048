//! Capacity providers and container instances.

use super::clusters;
use super::fields::{batch, described, page, required};
use crate::fleet::Instance;
use crate::names::{index_in, short};
use crate::refusal::{Answer, invalid, refuse};
use crate::world::World;
use serde_json::{Value, json};

impl World {
    pub(crate) fn add_provider(&mut self, name: &str, mut provider: Value) {
        let managed_instances = provider.get("managedInstancesProvider").is_some();
        provider["type"] =
            json!(if managed_instances { "MANAGED_INSTANCES" } else { "EC2_AUTOSCALING" });
        provider["capacityProviderArn"] = json!(self.scene.region.arn("capacity-provider", name));
        provider["status"] = json!("ACTIVE");
        self.providers.insert(name.to_owned(), provider);
    }
}

pub(super) fn create_provider(world: &mut World, request: &Value) -> Answer {
    let name = required(request, "name")?;
    if world.providers.contains_key(name) {
        return refuse("ClientException", "The specified capacity provider already exists.");
    }
    let mut provider = request.clone();
    // A provider made for one cluster, as Managed Instances ones are, attaches itself.
    if request.get("cluster").is_some() {
        let owner = clusters::named(world, request)?;
        if let Some(cluster) = world.clusters.get_mut(&owner) {
            cluster.settings["capacityProviders"] = cluster.providers().chain([name]).collect();
        }
        provider["cluster"] = json!(owner);
    }
    world.add_provider(name, provider);
    Ok(json!({ "capacityProvider": world.providers.get(name) }))
}

pub(super) fn delete_provider(world: &mut World, request: &Value) -> Answer {
    let name = short(required(request, "capacityProvider")?);
    let Some(provider) = world.providers.get(name) else {
        return refuse("ClientException", "The specified capacity provider does not exist.");
    };
    for cluster in world.clusters.values_mut().filter(|it| it.inactive_at.is_none()) {
        if provider["cluster"] == cluster.name {
            cluster.settings["capacityProviders"] =
                cluster.providers().filter(|it| *it != name).collect();
        } else if cluster.providers().any(|it| it == name) {
            return invalid(
                "The capacity provider cannot be deleted while it is associated with a cluster.",
            );
        }
    }
    Ok(json!({ "capacityProvider": world.providers.remove(name) }))
}

pub(super) fn describe_providers(world: &mut World, request: &Value) -> Answer {
    let names = batch(request, "capacityProviders", 100)?;
    Ok(described(&world.scene.region, "capacityProviders", "capacity-provider", &names, |name| {
        match short(name) {
            name @ ("FARGATE" | "FARGATE_SPOT") => Some(json!({
                "name": name,
                "type": name,
                "capacityProviderArn": world.scene.region.arn("capacity-provider", name),
                "status": "ACTIVE",
            })),
            name => world.providers.get(name).cloned(),
        }
    }))
}

fn find<'a>(world: &'a World, cluster: &str, name: &str) -> Option<&'a Instance> {
    world.instances.get(index_in(name)?).filter(|instance| instance.cluster == cluster)
}

pub(super) fn list_instances(world: &mut World, request: &Value) -> Answer {
    let cluster = clusters::named(world, request)?;
    let status = request["status"].as_str();
    let listed = world.instances.iter().filter(|instance| {
        instance.is_registered_in(&cluster) && status.is_none_or(|status| status == instance.status)
    });
    let positions = listed.map(|instance| instance.index);
    page(request, "containerInstanceArns", 100, positions, |index| {
        json!(world.instances[index].arn())
    })
}

pub(super) fn describe_instances(world: &mut World, request: &Value) -> Answer {
    let cluster = clusters::named(world, request)?;
    let names = batch(request, "containerInstances", 100)?;
    Ok(described(&world.scene.region, "containerInstances", "container-instance", &names, |name| {
        find(world, &cluster, name).map(Instance::view)
    }))
}

pub(super) fn set_instance_state(world: &mut World, request: &Value) -> Answer {
    let cluster = clusters::named(world, request)?;
    let status = match required(request, "status")? {
        "ACTIVE" => "ACTIVE",
        "DRAINING" => "DRAINING",
        _ => return invalid("Container instances can only be set to ACTIVE or DRAINING."),
    };
    for name in batch(request, "containerInstances", 10)? {
        let found = find(world, &cluster, name).filter(|instance| instance.status != "INACTIVE");
        if let Some(index) = found.map(|instance| instance.index) {
            world.instances[index].status = status;
        }
    }
    world.wake_services();
    describe_instances(world, request)
}

pub(super) fn deregister_instance(world: &mut World, request: &Value) -> Answer {
    let cluster = clusters::named(world, request)?;
    let index = match find(world, &cluster, required(request, "containerInstance")?) {
        Some(instance) if instance.status != "INACTIVE" => instance.index,
        Some(_) => return invalid("The referenced container instance is inactive."),
        None => return invalid("The referenced container instance was not found."),
    };
    world.instances[index].status = "INACTIVE";
    world.wake_services();
    Ok(json!({ "containerInstance": world.instances[index].view() }))
}
