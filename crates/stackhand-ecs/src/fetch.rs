//! Adds to a snapshot the reads that the judge asks for, until it has a verdict.

use aws_sdk_ecs::Client;
use aws_sdk_ecs::types::{
    CapacityProvider, DesiredStatus, ManagedScalingStatus, Service, ServiceDeploymentBrief, Task,
};
use stackhand::{Code, Error, Result};

use crate::judge::judge;
use crate::service_ref::{deploys, if_available};
use crate::snapshot::{Read, Snapshot, TaskPage, TaskSet};
use crate::state::{TASKS_PER_CALL, WatchState};
use crate::status::Status;
use crate::watch::Watch;

/// A poll reads at most this many pages of a list. The next goes on from there.
const PAGES_PER_POLL: usize = 10;
const LIST_TASKS: &str = "ecs:ListTasks";
const DESCRIBE_TASKS: &str = "ecs:DescribeTasks";

struct Fetcher<'a> {
    ecs: &'a Client,
    watch: &'a Watch,
    denied: Vec<&'static str>,
    calls: u32,
}

/// An `Err` is a failed read, and leaves `state` as it was.
pub(crate) async fn look(
    ecs: &Client,
    watch: &Watch,
    mut snapshot: Snapshot,
    state: &mut WatchState,
) -> Result<Status> {
    let mut fetcher = Fetcher { ecs, watch, denied: Vec::new(), calls: 0 };
    loop {
        match judge(&snapshot, &watch.rollout, &watch.policy, state) {
            Ok((status, next)) => {
                *state = next;
                return Ok(Status { denied: fetcher.denied, calls: fetcher.calls, ..status });
            }
            Err(read) => fetcher.add(read, &mut snapshot).await?,
        }
    }
}

impl Fetcher<'_> {
    async fn add(&mut self, read: Read, snapshot: &mut Snapshot) -> Result<()> {
        match read {
            Read::List(set, from) => *snapshot.page_mut(set) = Some(self.list(set, from).await?),
            Read::Tasks(set) => {
                if let Some(page) = snapshot.page_mut(set) {
                    page.tasks = Some(self.describe(&page.arns).await?);
                    page.is_denied = self.denied.contains(&DESCRIBE_TASKS);
                }
            }
            Read::Task(id) => snapshot.task = Some(self.describe(&[id]).await?.pop()),
            Read::Definition(None) => snapshot.definition = Some(None),
            Read::Definition(Some(arn)) => {
                let answer = self.ecs.describe_task_definition().task_definition(arn).send().await;
                let answer = self.optional("ecs:DescribeTaskDefinition", answer)?;
                snapshot.definition = Some(answer.and_then(|it| it.task_definition));
            }
            Read::ServiceDeployment => {
                let answer = self.watch.service.service_deployments(self.ecs).await;
                let listed = self.optional("ecs:ListServiceDeployments", answer)?;
                let ours = listed.into_iter().flatten().find(|it| deploys(it, &self.watch.rollout));
                snapshot.service_deployment = Some(ours);
            }
            Read::Alarms => {
                let record = snapshot.service_deployment.as_ref();
                snapshot.alarms = Some(self.alarms(record.and_then(Option::as_ref)).await?);
            }
            Read::ManagedScaling => {
                snapshot.managed_scaling = Some(self.scales(snapshot.service.as_ref()).await?);
            }
        }
        Ok(())
    }

    /// ListTasks takes `startedBy` only as its sole filter, so the judge picks out its deployment.
    async fn list(&mut self, set: TaskSet, from: Option<String>) -> Result<TaskPage> {
        let (service, is_onlooker) = (&self.watch.service, self.watch.policy.is_onlooker);
        let status =
            if set == TaskSet::Running { DesiredStatus::Running } else { DesiredStatus::Stopped };
        let list = self.ecs.list_tasks().cluster(service.cluster());
        let list = list.service_name(service.name()).desired_status(status);
        let mut page = TaskPage { next: from, ..TaskPage::default() };
        for _ in 0..PAGES_PER_POLL {
            let token = page.next.take();
            let call =
                list.clone().max_results(TASKS_PER_CALL as i32).set_next_token(token.clone());
            let answer = match call.send().await.map_err(Error::from) {
                // A token that has expired ends this pass through the list.
                Err(error) if error.code() == Code::InvalidRequest && token.is_some() => break,
                Err(error) if error.code() == Code::NotFound && is_onlooker => break,
                // This API may learn of a new service later than DescribeServices did.
                Err(error) if error.code() == Code::NotFound => {
                    return Err(error.with_code(Code::ServiceInternalError));
                }
                answer => self.essential(LIST_TASKS, answer)?,
            };
            page.is_denied = answer.is_none();
            if let Some(answer) = answer {
                page.arns.extend(answer.task_arns.into_iter().flatten());
                page.next = answer
                    .next_token
                    .filter(|next| !next.is_empty() && Some(next) != token.as_ref());
            }
            if page.next.is_none() {
                break;
            }
        }
        // A list that shifts between pages repeats entries.
        page.arns.sort_unstable();
        page.arns.dedup();
        Ok(page)
    }

    async fn describe(&mut self, arns: &[String]) -> Result<Vec<Task>> {
        let mut tasks = Vec::with_capacity(arns.len());
        for batch in arns.chunks(TASKS_PER_CALL) {
            let call = self.ecs.describe_tasks().cluster(self.watch.service.cluster());
            let answer = call.set_tasks(Some(batch.to_vec())).send().await;
            let Some(answer) = self.essential(DESCRIBE_TASKS, answer)? else { break };
            tasks.extend(answer.tasks.into_iter().flatten());
        }
        Ok(tasks)
    }

    async fn alarms(&mut self, record: Option<&ServiceDeploymentBrief>) -> Result<Vec<String>> {
        let arns = record.and_then(|it| it.service_deployment_arn.clone()).map(|arn| vec![arn]);
        let answer = self.ecs.describe_service_deployments().set_service_deployment_arns(arns);
        let answer = self.optional("ecs:DescribeServiceDeployments", answer.send().await)?;
        let described = answer.and_then(|answer| answer.service_deployments);
        let alarms = described.into_iter().flatten().filter_map(|deployment| deployment.alarms);
        Ok(alarms.filter_map(|alarms| alarms.triggered_alarm_names).flatten().collect())
    }

    /// Whether a capacity provider adds instances on demand. If that cannot be read, it is assumed.
    async fn scales(&mut self, service: Option<&Service>) -> Result<bool> {
        let ours = service.and_then(|service| self.watch.rollout.find(service));
        let strategy = match ours.map(|ours| ours.capacity_provider_strategy()) {
            None | Some([]) => service.map_or(&[][..], Service::capacity_provider_strategy),
            Some(strategy) => strategy,
        };
        let names = strategy.iter().map(|item| item.capacity_provider().to_owned());
        let names: Vec<_> =
            names.filter(|name| !matches!(&**name, "FARGATE" | "FARGATE_SPOT")).collect();
        if names.is_empty() {
            return Ok(false);
        }
        let answer = self.ecs.describe_capacity_providers().set_capacity_providers(Some(names));
        let answer = self.optional("ecs:DescribeCapacityProviders", answer.send().await)?;
        Ok(answer.is_none_or(|answer| answer.capacity_providers().iter().any(adds_instances)))
    }

    /// For calls that a verdict can do without.
    fn optional<T>(
        &mut self,
        action: &'static str,
        answer: Result<T, impl Into<Error>>,
    ) -> Result<Option<T>> {
        self.calls += 1;
        let answer = answer.map_err(Into::into);
        if answer.as_ref().is_err_and(|error| error.code() == Code::AccessDenied)
            && !self.denied.contains(&action)
        {
            self.denied.push(action);
        }
        if_available(answer)
    }

    /// For calls that only an onlooker does without, and only when they are denied.
    fn essential<T>(
        &mut self,
        action: &'static str,
        answer: Result<T, impl Into<Error>>,
    ) -> Result<Option<T>> {
        match answer.map_err(Into::into) {
            Err(error) if error.code() != Code::AccessDenied || !self.watch.policy.is_onlooker => {
                Err(error)
            }
            answer => self.optional(action, answer),
        }
    }
}

fn adds_instances(provider: &CapacityProvider) -> bool {
    let scaling = provider.auto_scaling_group_provider().and_then(|group| group.managed_scaling());
    provider.managed_instances_provider().is_some()
        || scaling.and_then(|scaling| scaling.status()) == Some(&ManagedScalingStatus::Enabled)
}
