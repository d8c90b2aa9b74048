//! The scale-in protection that managed termination puts on instances.

use crate::{EcsCluster, live};
use aws_sdk_autoscaling::types::AutoScalingInstanceDetails;
use aws_sdk_ecs::types::{
    CapacityProvider, Cluster, ContainerInstance, ManagedTerminationProtection,
};
use stackhand::{Error, Result};
use std::collections::{BTreeMap, BTreeSet};

/// Why each of these EC2 instances is still protected.
pub(crate) type Held = BTreeMap<String, String>;

/// Tells ECS's protection from a person's, for one batch of at most 50 instances.
pub(crate) struct Protection {
    ids: Vec<String>,
    /// The groups whose capacity provider has managed termination protection.
    managed_groups: BTreeSet<String>,
    /// Instances whose capacity provider is gone, and left its protection behind.
    orphans: BTreeSet<String>,
}

impl Protection {
    pub(crate) async fn of(
        handler: &EcsCluster,
        cluster: &Cluster,
        batch: &[ContainerInstance],
    ) -> Result<Self> {
        // A provider may have been detached already, and an instance may be older than its provider.
        let attached = cluster.capacity_providers().iter().map(String::as_str);
        let named = batch.iter().filter_map(ContainerInstance::capacity_provider_name);
        let providers =
            live::providers(&handler.ecs, attached.chain(named).collect::<Vec<_>>()).await?;
        let is_gone = |name: &str| providers.iter().all(|provider| provider.name() != Some(name));
        let orphans = batch.iter().filter(|it| it.capacity_provider_name().is_some_and(is_gone));
        // External instances have ids like mi-0123, which Auto Scaling refuses.
        let ids = batch.iter().filter_map(|it| it.ec2_instance_id.clone());
        Ok(Self {
            ids: ids.filter(|id| id.starts_with("i-")).collect(),
            managed_groups: providers.iter().filter_map(managed_group).collect(),
            orphans: orphans.filter_map(|it| it.ec2_instance_id.clone()).collect(),
        })
    }

    /// Lifts ECS's protection from the batch, and returns the instances where that must wait.
    pub(crate) async fn lift(&self, handler: &EcsCluster) -> Result<Held> {
        let mut held = Held::new();
        // With no ids, Auto Scaling would describe every instance in the account.
        if self.ids.is_empty() || (self.managed_groups.is_empty() && self.orphans.is_empty()) {
            return Ok(held);
        }
        let client = aws_sdk_autoscaling::Client::new(&handler.aws);
        let describe =
            client.describe_auto_scaling_instances().set_instance_ids(Some(self.ids.clone()));
        let members = describe.send().await?.auto_scaling_instances.unwrap_or_default();
        let mut by_group: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for (member, id, group) in members.iter().filter_map(|member| self.protected_by_ecs(member))
        {
            // Auto Scaling changes protection only for an instance in service or on standby.
            match member.lifecycle_state().unwrap_or("InService") {
                "InService" | "EnteringStandby" | "Standby" => {
                    by_group.entry(group).or_default().push(id.to_owned())
                }
                state if state.starts_with("Pending") => {
                    held.insert(
                        id.to_owned(),
                        format!("it is {state} in Auto Scaling group {group}"),
                    );
                }
                _leaving_or_warm => {}
            }
        }
        for (group, ids) in by_group {
            let lift = client.set_instance_protection().auto_scaling_group_name(group);
            let lift = lift.set_instance_ids(Some(ids.clone())).protected_from_scale_in(false);
            match lift.send().await.map_err(Error::from) {
                Ok(_) => {}
                // One of them has changed state since it was described.
                Err(error) if error.aws_code() == Some("ValidationError") => {
                    held.extend(ids.into_iter().map(|id| (id, error.to_string())));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(held)
    }

    /// The member with its id and group, if it has protection that is ours to lift.
    fn protected_by_ecs<'a>(
        &self,
        member: &'a AutoScalingInstanceDetails,
    ) -> Option<(&'a AutoScalingInstanceDetails, &'a str, &'a str)> {
        let (id, group) = (member.instance_id()?, member.auto_scaling_group_name()?);
        let by_ecs = self.managed_groups.contains(group) || self.orphans.contains(id);
        (by_ecs && member.protected_from_scale_in()?).then_some((member, id, group))
    }
}

fn managed_group(provider: &CapacityProvider) -> Option<String> {
    let group = provider.auto_scaling_group_provider()?;
    let arn = group.auto_scaling_group_arn();
    // The field also takes a bare name, and a name may hold slashes.
    let name = arn.split_once(":autoScalingGroupName/").map_or(arn, |(_, name)| name);
    let managed =
        group.managed_termination_protection() == Some(&ManagedTerminationProtection::Enabled);
    managed.then(|| name.to_owned())
}
