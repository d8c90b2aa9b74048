//! Where a service lives, and the calls that are about the service as a whole.

use std::fmt;

use aws_sdk_ecs::Client;
use aws_sdk_ecs::types::{
    Service, ServiceDeploymentBrief, ServiceDeploymentStatus as Status, ServiceField,
    StopServiceDeploymentStopType,
};
use stackhand::{Code, Error, Result};

use crate::names::short_name;
use crate::rollout::Rollout;
use crate::time::stamp;

/// Where a service lives.
///
/// ```
/// let service = stackhand_ecs::ServiceRef::new("main", "web");
/// assert_eq!((service.cluster(), service.name()), ("main", "web"));
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct ServiceRef {
    cluster: String,
    name: String,
}

impl fmt::Debug for ServiceRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServiceRef").finish_non_exhaustive()
    }
}

impl ServiceRef {
    /// Each may be a name or an ARN.
    pub fn new(cluster: impl Into<String>, name: impl Into<String>) -> Self {
        Self { cluster: cluster.into(), name: name.into() }
    }

    /// The cluster, as given.
    pub fn cluster(&self) -> &str {
        &self.cluster
    }

    /// The service's name, as given.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Describes the service with its tags, in one call. `None` if it or its cluster is missing; a
    /// deleted service lingers as DRAINING or INACTIVE.
    pub async fn describe(&self, ecs: &Client) -> Result<Option<Service>> {
        let request = ecs.describe_services().cluster(&self.cluster).services(&self.name);
        match request.include(ServiceField::Tags).send().await.map_err(Error::from) {
            Ok(answer) => Ok(answer.services.into_iter().flatten().next()),
            Err(error) if error.code() == Code::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Asks ECS to roll `rollout` back, which keeps the older deployment's healthy tasks. No other
    /// deployment is ever stopped, and asking twice is harmless.
    ///
    /// `false` means that ECS will not: the deployment is over, or the API is refused or
    /// unavailable. `true` means that it is about to stop being primary.
    pub async fn stop(&self, ecs: &Client, rollout: &Rollout) -> Result<bool> {
        let listed = if_available(self.service_deployments(ecs).await)?.unwrap_or_default();
        let Some(ours) = listed.iter().find(|brief| deploys(brief, rollout)) else {
            return Ok(false);
        };
        let overtaken =
            listed.iter().any(|other| stamp(other.created_at()) > stamp(ours.created_at()));
        match ours.status() {
            _ if overtaken => Ok(true),
            Some(Status::Pending | Status::InProgress) => {
                let request = ecs
                    .stop_service_deployment()
                    .set_service_deployment_arn(ours.service_deployment_arn.clone())
                    .stop_type(StopServiceDeploymentStopType::Rollback);
                Ok(if_available(request.send().await)?.is_some())
            }
            Some(Status::StopRequested | Status::RollbackRequested) => Ok(true),
            Some(Status::RollbackInProgress | Status::RollbackSuccessful) => Ok(true),
            _ => Ok(false),
        }
    }

    /// The newest page, which is where ours is.
    pub(crate) async fn service_deployments(
        &self,
        ecs: &Client,
    ) -> Result<Vec<ServiceDeploymentBrief>> {
        let request = ecs.list_service_deployments().cluster(&self.cluster).service(&self.name);
        Ok(request.max_results(100).send().await?.service_deployments.unwrap_or_default())
    }
}

/// A deployment `ecs-svc/N` rolls out the service revision whose ARN ends in `/N`.
pub(crate) fn deploys(brief: &ServiceDeploymentBrief, rollout: &Rollout) -> bool {
    let revision = brief.target_service_revision_arn().map(short_name);
    revision == Some(short_name(&rollout.id))
}

/// Only an error that may pass is worth another try.
pub(crate) fn if_available<T>(answer: Result<T, impl Into<Error>>) -> Result<Option<T>> {
    match answer.map_err(Into::into) {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.is_retryable() => Err(error),
        Err(_) => Ok(None),
    }
}
