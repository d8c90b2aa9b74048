//! What goes wrong on the simulated ECS.

use serde_json::Value;
use stackhand::mins;
use stackhand_sim::{Ecs, Fate, Placement};

use crate::fact::Fact;
use crate::ours::Kind;
use crate::plan::Plan;

/// How the tasks of a rehearsal's new deployments and migrations fare.
///
/// ```
/// use stackhand_rehearse::Scenario;
///
/// assert_eq!(Scenario::default().name, "healthy");
/// assert!(Scenario::named("crash-loop").is_some());
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Scenario {
    /// Its name on the command line.
    pub name: &'static str,
    /// What happens in it, in a few words.
    pub about: &'static str,
    trouble: Trouble,
}

#[derive(Clone, Copy, Debug)]
enum Trouble {
    None,
    /// Ends the tasks of a service, or of a migration in a template without one.
    Exit(fn() -> Fate),
    Migration(fn() -> Fate),
    Image,
    Secret,
    HealthCheck,
    Target,
    NoInstances,
    NoRoom,
}

/// What a scenario needs to know of a service or a migration.
pub(crate) struct Subject<'a> {
    pub(crate) properties: &'a Value,
    /// Those of its task definition, if the template has that.
    pub(crate) containers: Option<Fact<'a>>,
    pub(crate) is_on_fargate: bool,
    pub(crate) has_managed_scaling: bool,
    /// Whether it uses a capacity provider that the template does not describe.
    pub(crate) has_outside_provider: bool,
    /// Whether it is a service that has had no task so far.
    pub(crate) is_idle: bool,
}

impl Subject<'_> {
    fn no_container(&self, has: impl Fn(Fact<'_>) -> bool) -> bool {
        self.containers.is_some_and(|all| all.is_known() && !all.items().any(has))
    }
}

impl Scenario {
    /// Every scenario, the default first.
    pub const ALL: [Self; 12] = [
        Self::new("healthy", "Every task starts and stays up", Trouble::None),
        Self::new(
            "crash-loop",
            "The container exits soon after it starts",
            Trouble::Exit(Fate::crash),
        ),
        Self::new(
            "late-crash",
            "It exits after ECS has counted it as in service",
            Trouble::Exit(Fate::late_crash),
        ),
        Self::new(
            "out-of-memory",
            "It is killed for using too much memory",
            Trouble::Exit(Fate::out_of_memory),
        ),
        Self::new("image-missing", "The image is not in the registry", Trouble::Image),
        Self::new("secret-denied", "The execution role may not read a secret", Trouble::Secret),
        Self::new(
            "unhealthy-container",
            "The container's own health check fails",
            Trouble::HealthCheck,
        ),
        Self::new("unhealthy-target", "The load balancer's health check fails", Trouble::Target),
        Self::new("no-container-instances", "The cluster has no instances", Trouble::NoInstances),
        Self::new("insufficient-memory", "No instance has room for a task", Trouble::NoRoom),
        Self::new(
            "migration-fails",
            "A Custom::EcsTask exits with code 1",
            Trouble::Migration(Fate::crash),
        ),
        Self::new(
            "migration-hangs",
            "A Custom::EcsTask never ends",
            Trouble::Migration(Fate::healthy),
        ),
    ];

    const fn new(name: &'static str, about: &'static str, trouble: Trouble) -> Self {
        Self { name, about, trouble }
    }

    /// The scenario with this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|scenario| scenario.name == name)
    }

    pub(crate) fn is_healthy(&self) -> bool {
        matches!(self.trouble, Trouble::None)
    }

    /// Whether it befalls this kind of resource. What keeps any task from starting meets a migration
    /// first, as on AWS.
    pub(crate) fn befalls(&self, kind: Kind, plan: &Plan) -> bool {
        match (kind, self.trouble) {
            (Kind::Cluster(_), _) | (_, Trouble::None) => false,
            (Kind::Service(_), trouble) => !matches!(trouble, Trouble::Migration(_)),
            (Kind::Task, Trouble::Exit(_)) => !plan.has_service(),
            (Kind::Task, trouble) => !matches!(trouble, Trouble::HealthCheck | Trouble::Target),
        }
    }

    /// Sets the trouble up for a resource. If it would go otherwise on AWS, says so, in words that
    /// follow the resource's name.
    pub(crate) fn begin(&self, ecs: &Ecs, subject: &Subject<'_>) -> Option<String> {
        let name = self.name;
        let script = |fate: Fate| {
            ecs.script_new_deployments([fate.clone()]);
            // Scaling up from nothing starts no deployment, but is the first try of its tasks.
            ecs.script_default(subject.is_idle.then(|| fate.clone()));
            ecs.script_runs([fate]);
        };
        let obstacle = match self.trouble {
            Trouble::None => None,
            Trouble::Image => {
                script(Fate::image_missing());
                None
            }
            Trouble::Exit(fate) | Trouble::Migration(fate) => {
                script(fate());
                None
            }
            Trouble::Secret => {
                script(Fate::secret_denied());
                let has_secret = |container: Fact<'_>| {
                    let of_logs = container.get("LogConfiguration").get("SecretOptions");
                    [container.get("Secrets"), container.get("RepositoryCredentials"), of_logs]
                        .iter()
                        .any(|secrets| !secrets.is_absent())
                };
                subject.no_container(has_secret).then_some("has no secrets")
            }
            Trouble::HealthCheck => {
                script(Fate::container_unhealthy());
                let is_unchecked = subject.no_container(|it| !it.get("HealthCheck").is_absent());
                is_unchecked.then_some("has no container health check")
            }
            Trouble::Target => {
                let balancer = &subject.properties["LoadBalancers"][0];
                let port = balancer["ContainerPort"].as_str().and_then(|port| port.parse().ok());
                script(Fate::target_unhealthy(port.unwrap_or(80)));
                balancer.is_null().then_some("has no load balancer")
            }
            Trouble::NoInstances | Trouble::NoRoom => {
                match self.trouble {
                    // Such a provider takes the tasks, and gives them up if no instance comes.
                    Trouble::NoInstances if subject.has_managed_scaling => script(Fate::stops(
                        mins(15),
                        "TaskFailedToStart",
                        "TaskFailedToStart: EMPTY CAPACITY PROVIDER",
                    )),
                    Trouble::NoInstances => ecs.block_placement(Placement::no_instances()),
                    _ => ecs.block_placement(Placement::insufficient_memory()),
                }
                if subject.has_managed_scaling {
                    return Some(format!(
                        "has managed scaling, so it waits for instances beyond \
                         CapacityTimeoutSeconds; in {name} none ever comes"
                    ));
                }
                if subject.has_outside_provider && !subject.is_on_fargate {
                    let text = "uses a capacity provider from outside the template, which is taken \
                                to have no managed scaling";
                    return Some(text.to_owned());
                }
                subject.is_on_fargate.then_some("runs on Fargate")
            }
        };
        obstacle.map(|obstacle| format!("{obstacle}, so {name} could not befall it on AWS"))
    }

    /// What to say if no resource meets it.
    pub(crate) fn without_effect(&self) -> String {
        let cause = match self.trouble {
            Trouble::Migration(_) => "no Custom::EcsTask runs",
            _ => "no service of ours starts a deployment",
        };
        format!("{cause}, so {} has no effect", self.name)
    }

    /// From now on, tasks are healthy and migrations succeed.
    pub(crate) fn clear(ecs: &Ecs) {
        ecs.script_runs([Fate::job()]);
        ecs.script_new_deployments([]);
        ecs.script_default([]);
        ecs.allow_placement();
    }
}

impl Default for Scenario {
    fn default() -> Self {
        Self::ALL[0]
    }
}
