//! Finds a deployment that someone else began, also after it has left the service's own list.

use std::time::SystemTime;

use aws_sdk_ecs::Client;
use aws_sdk_ecs::types::{
    Deployment, DesiredStatus, Service, ServiceDeploymentBrief, ServiceDeploymentStatus, Task,
};
use stackhand::{Code, Error, Result};

use crate::names::short_name;
use crate::rollout::{CLOCK_SLACK, Rollout};
use crate::service_ref::ServiceRef;
use crate::time::{Millis, millis, stamp};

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
    entries: Vec<Entry>,
    denied: Option<&'static str>,
    calls: u32,
}

#[derive(Clone, Debug)]
struct Entry {
    id: String,
    created: Millis,
    is_rolled_back: bool,
    has_succeeded: bool,
}

impl History {
    /// Lists the service's deployments. Where that is denied or gives none, its stopped tasks stand in.
    ///
    /// # Errors
    ///
    /// Only one that may pass, such as throttling.
    pub async fn read(ecs: &Client, service: &ServiceRef) -> Result<Self> {
        let mut history = Self { calls: 1, ..Self::default() };
        match service.service_deployments(ecs).await {
            Ok(records) => history.entries = records.iter().filter_map(Entry::of_record).collect(),
            Err(error) if error.is_retryable() => return Err(error),
            Err(error) => {
                let is_denied = error.code() == Code::AccessDenied;
                history.denied = is_denied.then_some("ecs:ListServiceDeployments");
            }
        }
        if history.entries.is_empty() {
            history.calls += 2;
            match stopped_tasks(ecs, service).await {
                Ok(tasks) => history.entries = Entry::behind(&tasks),
                Err(error) if error.is_retryable() => return Err(error),
                Err(_) => {}
            }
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
        let within = self.beside(service).filter(|entry| window.contains(&entry.created));
        within.min_by_key(|entry| entry.created).map(Entry::rollout)
    }

    /// The last deployment that anyone asked for. ECS's own rollback of it does not count as another.
    pub fn latest(&self, service: &Service) -> Option<Rollout> {
        let recorded = self.entries.iter().max_by_key(|entry| entry.created);
        let rolled_back = recorded.filter(|entry| entry.is_rolled_back).cloned();
        rolled_back.or_else(|| self.beside(service).max_by_key(|it| it.created)).map(Entry::rollout)
    }

    /// Whether ECS has recorded `rollout` as a success.
    pub fn has_succeeded(&self, rollout: &Rollout) -> bool {
        self.entries.iter().any(|entry| entry.id == rollout.id() && entry.has_succeeded)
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
    fn beside<'a>(&'a self, service: &'a Service) -> impl Iterator<Item = Entry> + 'a {
        let listed = service.deployments().iter().filter(|it| !is_rollback(it));
        let listed = listed.filter_map(|it| Entry::new(it.id()?, stamp(it.created_at())?));
        let is_dropped =
            |entry: &&Entry| service.deployments().iter().all(|it| it.id() != Some(&entry.id));
        listed.chain(self.entries.iter().filter(is_dropped).cloned())
    }
}

impl Entry {
    fn new(id: &str, created: Millis) -> Option<Self> {
        id.starts_with(ID_PREFIX).then(|| Self {
            id: id.to_owned(),
            created,
            is_rolled_back: false,
            has_succeeded: false,
        })
    }

    fn of_record(record: &ServiceDeploymentBrief) -> Option<Self> {
        let number = short_name(record.target_service_revision_arn()?);
        let entry = Self::new(&format!("{ID_PREFIX}{number}"), stamp(record.created_at())?)?;
        let has_succeeded = record.status() == Some(&ServiceDeploymentStatus::Successful);
        Some(Self { is_rolled_back: is_rolled_back(record), has_succeeded, ..entry })
    }

    /// Each deployment that started one of these tasks, dated by its first.
    fn behind(tasks: &[Task]) -> Vec<Self> {
        let entry = |task: &Task| Self::new(task.started_by()?, stamp(task.created_at())?);
        let mut entries: Vec<_> = tasks.iter().filter_map(entry).collect();
        entries.sort_by(|a, b| (&a.id, a.created).cmp(&(&b.id, b.created)));
        entries.dedup_by(|later, first| later.id == first.id);
        entries
    }

    fn rollout(self) -> Rollout {
        Rollout::found(self.id, self.created)
    }
}

pub(crate) fn is_rolled_back(record: &ServiceDeploymentBrief) -> bool {
    use ServiceDeploymentStatus::{
        RollbackFailed, RollbackInProgress, RollbackRequested, RollbackSuccessful,
    };
    matches!(
        record.status(),
        Some(RollbackRequested | RollbackInProgress | RollbackSuccessful | RollbackFailed)
    )
}

fn is_rollback(deployment: &Deployment) -> bool {
    deployment.status() == Some("PRIMARY")
        && deployment.rollout_state_reason().is_some_and(|reason| reason.contains("rolling back"))
}

async fn stopped_tasks(ecs: &Client, service: &ServiceRef) -> Result<Vec<Task>, Error> {
    let list = ecs.list_tasks().cluster(service.cluster()).service_name(service.name());
    let listed = list.desired_status(DesiredStatus::Stopped).send().await?;
    if listed.task_arns().is_empty() {
        return Ok(Vec::new());
    }
    let describe = ecs.describe_tasks().cluster(service.cluster()).set_tasks(listed.task_arns);
    Ok(describe.send().await?.tasks.unwrap_or_default())
}
