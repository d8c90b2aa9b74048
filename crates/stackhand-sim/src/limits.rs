//! ECS's request throttling: one token bucket for each category of operations.

use crate::time::{Millis, SECOND};
use std::collections::HashMap;

/// A category's name, its burst and its refill per second.
fn category(operation: &str) -> Option<(&'static str, u64, u64)> {
    Some(match operation {
        "CreateService" | "UpdateService" | "DeleteService" => ("service modify", 50, 5),
        "DescribeServices" | "ListServices" => ("service read", 100, 20),
        "ListServiceDeployments" | "DescribeServiceDeployments" | "StopServiceDeployment" => {
            ("service deployment", 50, 20)
        }
        "ListTasks" | "DescribeTasks" | "ListContainerInstances" | "DescribeContainerInstances" => {
            ("cluster resource read", 100, 20)
        }
        "RunTask"
        | "StopTask"
        | "UpdateContainerInstancesState"
        | "DeregisterContainerInstance" => ("cluster resource modify", 100, 40),
        "CreateCluster"
        | "UpdateCluster"
        | "UpdateClusterSettings"
        | "DeleteCluster"
        | "PutClusterCapacityProviders" => ("cluster modify", 20, 1),
        "DescribeClusters" | "ListClusters" => ("cluster read", 50, 20),
        "CreateCapacityProvider" | "DeleteCapacityProvider" => ("capacity provider modify", 10, 1),
        "DescribeCapacityProviders" => ("capacity provider read", 50, 20),
        "DescribeTaskDefinition" => ("task definition read", 50, 20),
        "TagResource" | "UntagResource" => ("tag modify", 20, 10),
        "ListTagsForResource" => ("tag read", 20, 10),
        _ => return None,
    })
}

/// For each category, the thousandths of a token left, and when that was so.
#[derive(Default)]
pub(crate) struct Buckets(HashMap<&'static str, (u64, Millis)>);

impl Buckets {
    pub(crate) fn admit(&mut self, operation: &str, now: Millis) -> bool {
        let Some((name, burst, refill)) = category(operation) else { return true };
        let (left, at) = self.0.entry(name).or_insert((burst * SECOND, now));
        *left = (*left + (now - *at) * refill).min(burst * SECOND);
        *at = now;
        let admitted = *left >= SECOND;
        if admitted {
            *left -= SECOND;
        }
        admitted
    }
}
