use crate::account::Account;
use crate::api::without_nulls;
use crate::cluster::Cluster;
use crate::definition::Containers;
use crate::deployment::Rollout;
use crate::fleet::Instance;
use crate::names;
use crate::refusal::Refusal;
use crate::script::Script;
use crate::service::Status;
use crate::time::{Millis, millis};
use crate::world::World;
use crate::{Call, Fate, Fleet, Placement, Quirk};
use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_smithy_async::rt::sleep::TokioSleep;
use aws_smithy_runtime_api::client::behavior_version::BehaviorVersion;
use aws_smithy_types::retry::RetryConfig;
use aws_types::SdkConfig;
use aws_types::region::Region;
use serde_json::{Value, json};
use std::fmt;
use std::sync::{Arc, MutexGuard};
use std::time::Duration;

/// A simulated account with ECS and Auto Scaling. Clones share it.
///
/// It has no background task: it catches up with tokio's clock whenever it is called. Make it
/// inside the runtime whose clock it should follow. Every time it reports counts from [`Ecs::new`].
/// Where a method takes a `service`, that is a name, `cluster/name` or an ARN.
///
/// ```
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() -> Result<(), aws_sdk_ecs::Error> {
/// let ecs = stackhand_sim::Ecs::new();
/// let client = aws_sdk_ecs::Client::new(&ecs.config());
/// client.create_cluster().cluster_name("main").send().await?;
/// assert_eq!(ecs.cluster("main").unwrap()["status"], "ACTIVE");
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Ecs {
    account: Account,
}

impl Ecs {
    /// An empty account: number 123456789012, in us-east-1.
    pub fn new() -> Self {
        Self { account: Account::new() }
    }

    /// Moves the account to a region of a partition, such as `aws` and `eu-west-1`. Do this first.
    #[must_use]
    pub fn in_region(self, partition: &str, region: &str) -> Self {
        self.world().scene.region =
            names::Region { partition: partition.into(), name: region.into() };
        self
    }

    /// Turns a quirk on, for this handle and all its clones.
    pub fn with(self, quirk: Quirk) -> Self {
        self.world().scene.quirks.add(quirk);
        self
    }

    /// A configuration whose clients talk to this account and tell the time by it.
    pub fn config(&self) -> SdkConfig {
        let keys = Credentials::new("SIMULATED", "simulated", None, None, "stackhand-sim");
        let region = self.world().scene.region.name.to_string();
        SdkConfig::builder()
            .behavior_version(BehaviorVersion::latest())
            .region(Region::new(region))
            .credentials_provider(SharedCredentialsProvider::new(keys))
            .endpoint_url("http://127.0.0.1:9")
            .retry_config(RetryConfig::standard())
            .sleep_impl(TokioSleep::new())
            .http_client(self.account.clone())
            .time_source(self.account.clone())
            .build()
    }

    /// The simulated time so far.
    pub fn elapsed(&self) -> Duration {
        self.account.elapsed()
    }

    fn world(&self) -> MutexGuard<'_, World> {
        self.account.world()
    }
}

/// Setting the scene.
impl Ecs {
    /// Gives successive launches of a task definition their fates. The last fate repeats.
    ///
    /// This script comes before those of [`script_new_deployments`](Self::script_new_deployments)
    /// and [`script_default`](Self::script_default).
    pub fn script(&self, task_definition: &str, fates: impl IntoIterator<Item = Fate>) {
        let (name, script) = (names::task_definition(task_definition), Script::new(fates));
        self.world().scene.scripts.by_definition.insert(name, script);
    }

    /// Gives each deployment that starts from now on its own run of this script, unless it returns
    /// to a configuration that its service has completed before. A forced deployment gets it too, if
    /// it is the service's first from now on. An empty script ends this.
    pub fn script_new_deployments(&self, fates: impl IntoIterator<Item = Fate>) {
        let script = Script::new(fates);
        self.world().scene.scripts.for_new_deployments = script;
    }

    /// Gives each `RunTask` its own run of this script, and leaves the services' tasks alone.
    pub fn script_runs(&self, fates: impl IntoIterator<Item = Fate>) {
        let script = Script::new(fates);
        self.world().scene.scripts.for_runs = script;
    }

    /// Scripts the launches that no other script covers. Until then they are healthy.
    pub fn script_default(&self, fates: impl IntoIterator<Item = Fate>) {
        let script = Script::new(fates);
        self.world().scene.scripts.fallback = script;
    }

    /// Gives a task definition these containers in place of the usual two, as the JSON objects of
    /// `containerDefinitions`. A task's fate applies to the first essential one.
    pub fn register_task_definition(
        &self,
        task_definition: &str,
        containers: impl IntoIterator<Item = Value>,
    ) {
        let containers = Arc::new(Containers(containers.into_iter().collect()));
        self.world().scene.definitions.insert(names::task_definition(task_definition), containers);
    }

    /// Makes a task definition `INACTIVE`. Services that run it carry on, but no request may name it.
    pub fn deregister_task_definition(&self, task_definition: &str) {
        self.world().inactive_definitions.insert(names::task_definition(task_definition));
    }

    /// Stops services from placing tasks, in place of any earlier block.
    pub fn block_placement(&self, placement: Placement) {
        let mut world = self.world();
        world.scene.placement = Some(placement);
        world.wake_services();
    }

    /// Refuses every call of an operation, such as `CreateService`, for `time` from now. That is what
    /// a new listener, role or cluster causes for a minute or two.
    pub fn refuse(&self, operation: &str, time: Duration, code: &'static str, message: &str) {
        let until = millis(self.elapsed().saturating_add(time));
        let refusal = Refusal { code, message: message.to_owned() };
        self.world().refusals.push((operation.to_owned(), until, refusal));
    }

    /// Keeps deleted services `DRAINING` for ever, with this event. It follows `(service NAME) `.
    pub fn block_draining(&self, event: &str) {
        self.world().draining_blocker = Some(event.to_owned());
    }

    /// Lets services place tasks again.
    pub fn allow_placement(&self) {
        let mut world = self.world();
        world.scene.placement = None;
        world.wake_services();
    }

    /// Sets off a service's deployment alarms. If they are enabled and a deployment is in progress,
    /// it fails, and is rolled back if they say so.
    pub fn raise_alarm(&self, service: &str) {
        let world = &mut *self.world();
        let Some(index) = world.service_at(service) else { return };
        let service = &mut world.services[index];
        let alarms = service.policy()["alarms"].clone();
        let Some(primary) = service.deployments.get_mut(service.primary) else { return };
        if alarms["enable"] == true && primary.record.status == "IN_PROGRESS" {
            primary.record.alarm_fired = true;
            service.fail(
                &mut world.scene,
                "ECS deployment alarm detected.",
                alarms["rollback"] == true,
            );
        }
    }

    /// Adds an `ACTIVE` cluster with no tags, unless one of that name exists.
    pub fn add_cluster(&self, name: &str) {
        let mut world = self.world();
        if world.clusters.get(name).is_none_or(|cluster| cluster.inactive_at.is_some()) {
            world.clusters.insert(name.to_owned(), Cluster::new(name));
        }
    }

    /// Adds a capacity provider with no instances, in place of any of that name.
    pub fn put_capacity_provider(&self, name: &str, managed_scaling: bool) {
        let mut world = self.world();
        let mut request = Fleet::unmanaged(name, 0).provider_request(&world.scene.region);
        if managed_scaling {
            request["autoScalingGroupProvider"]["managedScaling"]["status"] = "ENABLED".into();
        }
        world.add_provider(name, request);
    }

    /// Makes these providers a cluster's default strategy, and adds the cluster if need be.
    pub fn set_default_providers(&self, cluster: &str, providers: &[&str]) {
        let name = names::short(cluster);
        self.add_cluster(name);
        let strategy = providers.iter().map(|it| json!({ "capacityProvider": it, "weight": 1 }));
        if let Some(cluster) = self.world().clusters.get_mut(name) {
            cluster.settings["defaultCapacityProviderStrategy"] = strategy.collect();
        }
    }

    /// Adds a fleet, or more instances to one. They register with `cluster` once it exists.
    /// Attaching the capacity provider to the cluster is left to the caller.
    pub fn add_fleet(&self, cluster: &str, fleet: Fleet) {
        let mut world = self.world();
        let region = world.scene.region.clone();
        if let Some(name) =
            fleet.provider.as_ref().filter(|name| !world.providers.contains_key(*name))
        {
            world.add_provider(name, fleet.provider_request(&region));
        }
        let first = world.instances.len();
        world.instances.extend((first..first + fleet.size).map(|index| Instance {
            region: region.clone(),
            index,
            ec2_id: format!("i-0{index:016x}"),
            cluster: cluster.to_owned(),
            provider: fleet.provider.clone(),
            group: fleet.group(),
            status: "ACTIVE",
            protected: fleet.protected,
            in_service_at: fleet.in_service_at,
        }));
        world.wake_services();
    }
}

/// Evidence.
impl Ecs {
    /// Every call so far, oldest first.
    pub fn calls(&self) -> Vec<Call> {
        self.world().scene.evidence.calls.clone()
    }

    /// The requests of one operation, such as `UpdateService` or `ecs:UpdateService`, oldest first.
    pub fn requests(&self, operation: &str) -> Vec<Value> {
        let world = self.world();
        let calls = world.scene.evidence.calls.iter();
        let matching = calls.filter(|call| {
            call.action == operation || call.action.rsplit(':').next() == Some(operation)
        });
        matching.map(|call| call.request.clone()).collect()
    }

    /// A service as `DescribeServices` would show it, with its tags and never stale.
    pub fn service(&self, service: &str) -> Option<Value> {
        let world = self.world();
        Some(without_nulls(world.services[world.service_at(service)?].view(&world.scene)))
    }

    /// The sorted names of the services that are not `INACTIVE`.
    pub fn services(&self) -> Vec<String> {
        let world = self.world();
        let live = world.services.iter().filter(|service| service.status != Status::Inactive);
        let mut names: Vec<String> = live.map(|service| service.name.clone()).collect();
        names.sort();
        names
    }

    /// A cluster as `DescribeClusters` would show it, with everything included and never stale.
    pub fn cluster(&self, name: &str) -> Option<Value> {
        self.world().cluster_view(names::short(name)).map(without_nulls)
    }

    /// How many deployments have been started. ECS's own rollback reuses one, so it adds none.
    pub fn deployments(&self) -> usize {
        self.world().scene.evidence.deployments
    }

    /// How long until the first bake that is under way ends, or zero.
    pub fn bake_left(&self) -> Duration {
        let world = self.world();
        let end = world.services.iter().filter_map(|service| service.bake_ends()).min();
        Duration::from_millis(end.unwrap_or_default().saturating_sub(world.scene.now))
    }

    /// When each service task failed. Lost capacity, scale-in and `StopTask` are not failures.
    pub fn task_failures(&self) -> Vec<Duration> {
        durations(&self.world().scene.evidence.task_failures)
    }

    /// When each rollback began: by the circuit breaker, an alarm, `StopServiceDeployment`, or an
    /// `UpdateService` back to the task definition of an older deployment that is still listed.
    pub fn rollbacks(&self) -> Vec<Duration> {
        durations(&self.world().scene.evidence.rollbacks)
    }

    /// When the service's primary deployment completed.
    pub fn completed_at(&self, service: &str) -> Option<Duration> {
        let world = self.world();
        let service = &world.services[world.service_at(service)?];
        let primary = service.deployments.get(service.primary);
        primary
            .filter(|it| it.rollout == Rollout::Completed)?
            .completed_at
            .map(Duration::from_millis)
    }

    /// When the newest task of the primary deployment started. `None` while one is pending.
    pub fn last_task_started_at(&self, service: &str) -> Option<Duration> {
        let world = self.world();
        let service = &world.services[world.service_at(service)?];
        let tasks = service.deployments.get(service.primary)?.tasks.iter();
        let starts: Option<Vec<Millis>> =
            tasks.map(|&task| world.scene.tasks[task].started_at).collect();
        starts?.into_iter().max().map(Duration::from_millis)
    }

    /// The EC2 ids of the instances that are protected from scale-in.
    pub fn protected_instances(&self) -> Vec<String> {
        let world = self.world();
        let protected = world.instances.iter().filter(|instance| instance.protected);
        protected.map(|instance| instance.ec2_id.clone()).collect()
    }
}

fn durations(times: &[Millis]) -> Vec<Duration> {
    times.iter().copied().map(Duration::from_millis).collect()
}

impl Default for Ecs {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Ecs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ecs").finish_non_exhaustive()
    }
}
