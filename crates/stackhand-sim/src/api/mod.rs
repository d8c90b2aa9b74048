//! Takes each call to its operation.

pub(crate) mod auto_scaling;
mod capacity;
mod clusters;
mod fields;
pub(crate) mod logs;
mod service_deployments;
mod services;
mod tags;
mod tasks;

use crate::refusal::{Answer, Refusal, refuse, unknown};
use crate::world::World;
use crate::{Call, Quirk};
use serde_json::Value;
use std::time::Duration;

impl World {
    fn scripted_refusal(&self, operation: &str) -> Option<Refusal> {
        let mut refusals = self.refusals.iter();
        let found = refusals.find(|(name, until, _)| name == operation && self.scene.now < *until);
        found.map(|(.., refusal)| refusal.clone())
    }

    /// Throttles, answers and records one call.
    pub(crate) fn serve(
        &mut self,
        service: &str,
        operation: &str,
        request: Value,
        api: fn(&mut World, &str, &Value) -> Answer,
    ) -> Answer {
        let now = self.scene.now;
        let answer = if !matches!(service, "ecs" | "autoscaling" | "logs") {
            unknown(operation)
        } else if !request.is_object() {
            refuse("SerializationException", "The request is not a JSON object.")
        } else if self.scene.quirks.has(Quirk::RateLimits) && !self.buckets.admit(operation, now) {
            refuse("ThrottlingException", "Rate exceeded")
        } else if let Some(refusal) = self.scripted_refusal(operation) {
            Err(refusal)
        } else {
            api(self, operation, &request)
        };
        self.scene.evidence.calls.push(Call {
            action: format!("{service}:{operation}"),
            request,
            at: Duration::from_millis(now),
            error: answer.as_ref().err().map(|refusal| refusal.code),
        });
        answer
    }
}

pub(crate) fn ecs(world: &mut World, operation: &str, request: &Value) -> Answer {
    let operation = match operation {
        "CreateCluster" => clusters::create,
        "UpdateCluster" | "UpdateClusterSettings" => clusters::update,
        "PutClusterCapacityProviders" => clusters::put_providers,
        "DeleteCluster" => clusters::delete,
        "DescribeClusters" => clusters::describe,
        "ListClusters" => clusters::list,
        "CreateCapacityProvider" => capacity::create_provider,
        "DeleteCapacityProvider" => capacity::delete_provider,
        "DescribeCapacityProviders" => capacity::describe_providers,
        "ListContainerInstances" => capacity::list_instances,
        "DescribeContainerInstances" => capacity::describe_instances,
        "UpdateContainerInstancesState" => capacity::set_instance_state,
        "DeregisterContainerInstance" => capacity::deregister_instance,
        "CreateService" => services::create,
        "UpdateService" => services::update,
        "DeleteService" => services::delete,
        "DescribeServices" => services::describe,
        "ListServices" => services::list,
        "ListServiceDeployments" => service_deployments::list,
        "DescribeServiceDeployments" => service_deployments::describe,
        "StopServiceDeployment" => service_deployments::stop,
        "RunTask" => tasks::run,
        "StopTask" => tasks::stop,
        "ListTasks" => tasks::list,
        "DescribeTasks" => tasks::describe,
        "DescribeTaskDefinition" => tasks::describe_definition,
        "TagResource" => tags::add,
        "UntagResource" => tags::remove,
        "ListTagsForResource" => tags::list,
        other => return unknown(other),
    };
    operation(world, request)
}

/// ECS leaves out what it has no value for.
pub(crate) fn without_nulls(mut value: Value) -> Value {
    fn strip(value: &mut Value) {
        match value {
            Value::Object(fields) => {
                fields.retain(|_, field| !field.is_null());
                fields.values_mut().for_each(strip);
            }
            Value::Array(items) => items.iter_mut().for_each(strip),
            _ => {}
        }
    }
    strip(&mut value);
    value
}
