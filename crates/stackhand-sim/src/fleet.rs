use crate::names::Region;
use crate::time::{Millis, millis};
use serde_json::{Value, json};
use std::time::Duration;

const GROUP_ID: &str = "3c9e7a52-41d6-4b0f-8e27-d5a1f6c08b94";

/// EC2 instances in an Auto Scaling group, usually behind a capacity provider.
///
/// The group of a fleet called `NAME` is `NAME-group`.
///
/// ```
/// use stackhand_sim::{Ecs, Fleet};
///
/// let ecs = Ecs::new();
/// ecs.add_fleet("main", Fleet::managed("fleet", 3));
/// assert_eq!(ecs.protected_instances().len(), 3);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Fleet {
    pub(crate) provider: Option<String>,
    pub(crate) size: usize,
    managed: bool,
    pub(crate) protected: bool,
    pub(crate) in_service_at: Millis,
}

impl Fleet {
    /// A capacity provider with managed scaling and managed termination protection, whose
    /// instances are protected from scale-in.
    pub fn managed(name: &str, instances: usize) -> Self {
        Self { managed: true, ..Self::unmanaged(name, instances).protected() }
    }

    /// A capacity provider with neither managed scaling nor managed termination protection.
    pub fn unmanaged(name: &str, instances: usize) -> Self {
        Self { provider: Some(name.to_owned()), ..Self::without_provider(instances) }
    }

    /// Instances of the group `plain-group`, which has no capacity provider.
    pub fn without_provider(instances: usize) -> Self {
        Self { provider: None, size: instances, managed: false, protected: false, in_service_at: 0 }
    }

    /// Protects the instances from scale-in, as their owner might by hand.
    pub fn protected(self) -> Self {
        Self { protected: true, ..self }
    }

    /// Holds the instances in a launch hook until this time, counted from
    /// [`Ecs::new`](crate::Ecs::new). Auto Scaling refuses to change their protection until then.
    pub fn pending_until(self, time: Duration) -> Self {
        Self { in_service_at: millis(time), ..self }
    }

    pub(crate) fn group(&self) -> String {
        format!("{}-group", self.provider.as_deref().unwrap_or("plain"))
    }

    /// The `CreateCapacityProvider` request for this fleet.
    pub(crate) fn provider_request(&self, region: &Region) -> Value {
        let status = if self.managed { "ENABLED" } else { "DISABLED" };
        let group = format!("autoScalingGroup:{GROUP_ID}:autoScalingGroupName/{}", self.group());
        json!({
            "name": self.provider,
            "autoScalingGroupProvider": {
                "autoScalingGroupArn": region.arn_in("autoscaling", &group),
                "managedScaling": { "status": status, "targetCapacity": 100 },
                "managedTerminationProtection": status,
            },
        })
    }
}

/// An EC2 instance, and its registration as a container instance.
pub(crate) struct Instance {
    pub(crate) region: Region,
    pub(crate) index: usize,
    pub(crate) ec2_id: String,
    pub(crate) cluster: String,
    pub(crate) provider: Option<String>,
    pub(crate) group: String,
    pub(crate) status: &'static str,
    pub(crate) protected: bool,
    pub(crate) in_service_at: Millis,
}

impl Instance {
    pub(crate) fn arn(&self) -> String {
        self.region.numbered_arn("container-instance", &self.cluster, self.index)
    }

    pub(crate) fn is_registered_in(&self, cluster: &str) -> bool {
        self.status != "INACTIVE" && self.cluster == cluster
    }

    pub(crate) fn view(&self) -> Value {
        json!({
            "containerInstanceArn": self.arn(),
            "ec2InstanceId": self.ec2_id,
            "capacityProviderName": self.provider,
            "status": self.status,
            "agentConnected": true,
            "runningTasksCount": 0,
            "pendingTasksCount": 0,
        })
    }
}
