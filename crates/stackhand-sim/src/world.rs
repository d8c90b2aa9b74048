//! The whole simulated account, and the passing of time in it.

use crate::cluster::Cluster;
use crate::fleet::Instance;
use crate::limits::Buckets;
use crate::names;
use crate::refusal::Refusal;
use crate::scene::Scene;
use crate::service::{Service, Status};
use crate::time::{Millis, SECOND, Timer};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

const REPROTECT_EVERY: Millis = 15 * SECOND;

/// A daemon's count in a cluster whose instances the test has not described.
const ASSUMED_INSTANCES: usize = 2;

#[derive(Default)]
pub(crate) struct World {
    pub(crate) scene: Scene,
    pub(crate) clusters: BTreeMap<String, Cluster>,
    /// Every service there has been. A name can come back, so the newest holder counts.
    pub(crate) services: Vec<Service>,
    pub(crate) standalone_tasks: Vec<usize>,
    pub(crate) inactive_definitions: BTreeSet<String>,
    pub(crate) providers: BTreeMap<String, Value>,
    pub(crate) instances: Vec<Instance>,
    pub(crate) buckets: Buckets,
    pub(crate) draining_blocker: Option<String>,
    /// An operation, until when it is refused, and how.
    pub(crate) refusals: Vec<(String, Millis, Refusal)>,
    /// The request and the tasks of each `RunTask`, by its client token.
    pub(crate) runs: BTreeMap<String, (Value, Range<usize>)>,
}

impl World {
    /// Runs every whole second's tick up to `now`.
    pub(crate) fn advance(&mut self, now: Millis) {
        for second in self.scene.now / SECOND + 1..=now / SECOND {
            self.scene.now = second * SECOND;
            self.tick();
        }
        self.scene.now = self.scene.now.max(now);
    }

    fn tick(&mut self) {
        let now = self.scene.now;
        for index in 0..self.services.len() {
            if self.services[index].wake_at <= now {
                self.size_daemon(index);
                self.services[index].tick(&mut self.scene);
            }
        }
        let tasks = &mut self.scene.tasks;
        self.standalone_tasks.retain(|&index| {
            tasks[index].age(&mut Timer::new(now));
            tasks[index].is_wanted()
        });
        if now.is_multiple_of(REPROTECT_EVERY) {
            self.protect_instances();
        }
    }

    /// Makes every service look again at its surroundings on the next tick.
    pub(crate) fn wake_services(&mut self) {
        self.services.iter_mut().for_each(|service| service.wake_at = 0);
    }

    pub(crate) fn size_daemon(&mut self, index: usize) {
        let service = &mut self.services[index];
        if service.status == Status::Active && service.is_daemon() {
            let mut instances =
                self.instances.iter().filter(|it| it.cluster == service.cluster).peekable();
            service.desired = match instances.peek() {
                None => ASSUMED_INSTANCES,
                Some(_) => instances.filter(|it| it.status == "ACTIVE").count(),
            };
        }
    }

    /// Managed termination protection at its most eager: it covers every instance that could take
    /// a task, for as long as the provider is attached.
    fn protect_instances(&mut self) {
        for cluster in self.clusters.values().filter(|it| it.inactive_at.is_none()) {
            for name in cluster.providers() {
                let group = self.providers.get(name).map(|it| &it["autoScalingGroupProvider"]);
                if group.is_some_and(|it| it["managedTerminationProtection"] == "ENABLED") {
                    for instance in &mut self.instances {
                        instance.protected = instance.protected
                            || (instance.status == "ACTIVE"
                                && instance.provider.as_deref() == Some(name));
                    }
                }
            }
        }
    }

    pub(crate) fn service_in(&self, cluster: &str, name: &str) -> Option<usize> {
        let name = names::short(name);
        self.services.iter().rposition(|it| it.name == name && it.cluster == cluster)
    }

    /// Finds a service by `name`, `cluster/name` or ARN.
    pub(crate) fn service_at(&self, path: &str) -> Option<usize> {
        match path.rsplit('/').nth(1) {
            Some(cluster) => self.service_in(cluster, path),
            None => self.services.iter().rposition(|it| it.name == path),
        }
    }

    pub(crate) fn cluster_view(&self, name: &str) -> Option<Value> {
        let (cluster, now) = (self.clusters.get(name)?, self.scene.now);
        let tasks = |has_started| {
            let live = self.scene.tasks.iter().filter(|task| task.last_status(now) != "STOPPED");
            live.filter(|task| {
                task.started_at.is_some() == has_started && task.origin.cluster == name
            })
            .count()
        };
        let services =
            self.services.iter().filter(|it| it.status == Status::Active && it.cluster == name);
        let (overall, each) = match cluster.attachments {
            _ if cluster.is_busy(now) => ("UPDATE_IN_PROGRESS", "PRECREATED"),
            Some((_, true)) => ("UPDATE_FAILED", "FAILED"),
            _ => ("UPDATE_COMPLETE", "CREATED"),
        };
        let attachments =
            cluster.providers().filter(|it| !it.starts_with("FARGATE")).map(|provider| {
                let details = json!([{ "name": "capacityProviderName", "value": provider }]);
                json!({ "id": provider, "type": "as_policy", "status": each, "details": details })
            });

        let mut view = cluster.settings.clone();
        view["clusterName"] = json!(name);
        view["clusterArn"] = json!(self.scene.region.arn("cluster", name));
        view["status"] = json!(cluster.status(now));
        view["tags"] = cluster.tags.view();
        view["attachments"] = attachments.collect();
        view["attachmentsStatus"] = json!(cluster.attachments.map(|_| overall));
        view["activeServicesCount"] = json!(services.count());
        view["runningTasksCount"] = json!(tasks(true));
        view["pendingTasksCount"] = json!(tasks(false));
        view["registeredContainerInstancesCount"] =
            json!(self.instances.iter().filter(|it| it.is_registered_in(name)).count());
        Some(view)
    }
}
