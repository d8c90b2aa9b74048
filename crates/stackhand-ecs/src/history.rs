//! Finds a deployment that someone else began, also after it has left the service's own list.

use std::time::SystemTime;

use aws_sdk_ecs::Client;
use aws_sdk_ecs::primitives::DateTime;
use aws_sdk_ecs::types::ServiceDeploymentStatus::{
    RollbackFailed, RollbackInProgress, RollbackRequested, RollbackSuccessful, Successful,
};
use aws_sdk_ecs::types::{Deployment, DesiredStatus, Service, ServiceDeploymentBrief};
use stackhand::{Code, Result};

use crate::names::short_name;
use crate::rollout::{CLOCK_SLACK, Rollout};
use crate::service_ref::{ServiceRef, if_available};
use crate::time::{Millis, duration, millis, stamp};

const ID_PREFIX: &str = "ecs-svc/";

/// The deployments that a service has had, as far as ECS still knows. The default knows none but
/// those that the service itself lists.
///
/// ```
/// use std::time::{Duration, UNIX_EPOCH};
/// use aws_sdk_ecs::primitives::DateTime;
/// use aws_sdk_ecs::types::{Deployment, Service};
/// use stackhand_ecs::History;
///
/// let begun = |id: &str, second| Deployment::builder().id(id).created_at(DateTime::from_secs(second)).build();
/// let service = Service::builder().deployments(begun("ecs-svc/2", 500)).deployments(begun("ecs-svc/1", 0)).build();
///
/// let update = UNIX_EPOCH + Duration::from_secs(490);
/// assert_eq!(History::default().first_between(&service, update, None).unwrap().id(), "ecs-svc/2");
/// ```
#[derive(Clone, Debug, Default)]
pub struct History {
    rollouts: Vec<Rollout>,
    /// The newest of them, if ECS has rolled it back.
    rolled_back: Option<Rollout>,
    succeeded: Vec<Rollout>,
    denied: Option<&'static str>,
    calls: u32,
}

impl History {
    /// Lists the service's deployments. Where that is denied or gives none, its stopped tasks stand in.
    ///
    /// # Errors
    ///
    /// Only one that may pass, such as throttling.
    pub async fn read(ecs: &Client, service: &ServiceRef) -> Result<Self> {
        let answer = service.service_deployments(ecs).await;
        let is_denied = answer.as_ref().is_err_and(|error| error.code() == Code::AccessDenied);
        let records = if_available(answer)?.unwrap_or_default();
        let newest = records.iter().max_by_key(|record| recorded(record).map(|it| it.since));
        let succeeded = records.iter().filter(|it| it.status() == Some(&Successful));
        let mut history = Self {
            rollouts: records.iter().filter_map(recorded).collect(),
            rolled_back: newest.filter(|record| is_rolled_back(record)).and_then(recorded),
            succeeded: succeeded.filter_map(recorded).collect(),
            denied: is_denied.then_some("ecs:ListServiceDeployments"),
            calls: 1,
        };
        if history.rollouts.is_empty() {
            history.calls += 2;
            history.rollouts =
                if_available(behind_stopped_tasks(ecs, service).await)?.unwrap_or_default();
        }
        Ok(history)
    }

    /// The first deployment that began from `from` up to `until`, as a stack's resource begins one.
    pub fn first_between(
        &self,
        service: &Service,
        from: SystemTime,
        until: Option<SystemTime>,
    ) -> Option<Rollout> {
        let window =
            millis(from) - CLOCK_SLACK..=until.map_or(Millis::MAX, |at| millis(at) + CLOCK_SLACK);
        self.beside(service).filter(|it| window.contains(&it.since)).min_by_key(|it| it.since)
    }

    /// The last deployment that anyone asked for. ECS's own rollback of it does not count as another.
    pub fn latest(&self, service: &Service) -> Option<Rollout> {
        self.rolled_back.clone().or_else(|| self.beside(service).max_by_key(|it| it.since))
    }

    /// When the latest deployment began, if ECS has rolled it back.
    pub fn rolled_back_since(&self) -> Option<SystemTime> {
        SystemTime::UNIX_EPOCH.checked_add(duration(self.rolled_back.as_ref()?.since))
    }

    /// Whether ECS has recorded `rollout` as a success.
    pub fn has_succeeded(&self, rollout: &Rollout) -> bool {
        self.succeeded.iter().any(|it| it.id == rollout.id)
    }

    /// The IAM action that the read was denied, if any.
    pub fn denied(&self) -> Option<&'static str> {
        self.denied
    }

    /// At most how many calls the read made.
    pub fn calls(&self) -> u32 {
        self.calls
    }

    /// The service's own deployments, whose times are exact, and then those that it has dropped.
    fn beside(&self, service: &Service) -> impl Iterator<Item = Rollout> {
        let listed = service.deployments().iter().filter(|it| !is_rollback(it));
        let listed = listed.filter_map(|it| found(it.id()?, it.created_at()));
        listed.chain(self.rollouts.iter().filter(|it| it.find(service).is_none()).cloned())
    }
}

fn found(id: &str, created: Option<&DateTime>) -> Option<Rollout> {
    let since = stamp(created).filter(|_| id.starts_with(ID_PREFIX))?;
    Some(Rollout::found(id.to_owned(), since))
}

fn recorded(record: &ServiceDeploymentBrief) -> Option<Rollout> {
    let number = short_name(record.target_service_revision_arn()?);
    found(&format!("{ID_PREFIX}{number}"), record.created_at())
}

pub(crate) fn is_rolled_back(record: &ServiceDeploymentBrief) -> bool {
    matches!(
        record.status(),
        Some(RollbackRequested | RollbackInProgress | RollbackSuccessful | RollbackFailed)
    )
}

fn is_rollback(deployment: &Deployment) -> bool {
    deployment.status() == Some("PRIMARY")
        && deployment.rollout_state_reason().is_some_and(|reason| reason.contains("rolling back"))
}

/// Each deployment that started a task that has stopped, dated by its first.
async fn behind_stopped_tasks(ecs: &Client, service: &ServiceRef) -> Result<Vec<Rollout>> {
    let list = ecs.list_tasks().cluster(service.cluster()).service_name(service.name());
    let listed = list.desired_status(DesiredStatus::Stopped).send().await?;
    if listed.task_arns().is_empty() {
        return Ok(Vec::new());
    }
    let describe = ecs.describe_tasks().cluster(service.cluster()).set_tasks(listed.task_arns);
    let tasks = describe.send().await?.tasks.into_iter().flatten();
    let mut rollouts =
        Vec::from_iter(tasks.filter_map(|it| found(it.started_by()?, it.created_at())));
    rollouts.sort_by(|a, b| (&a.id, a.since).cmp(&(&b.id, b.since)));
    rollouts.dedup_by(|later, first| later.id == first.id);
    Ok(rollouts)
}
