//! The deployments to be judged, each with its right verdict and the moment that shows it.

use std::time::Duration;

use aws_sdk_ecs::Client;
use stackhand::{mins, secs};
use stackhand_sim::{Ecs, Fate, Placement, Quirk};
use tokio::time::sleep;

use crate::Result;
use crate::service::{CLUSTER, NAME, definition};

/// The revision under judgement. An update starts from revision 1.
pub(super) const REVISION: u32 = 2;
pub(super) const ALARM: &str = "errors";
const FIRST_LAUNCH: Duration = secs(19);
const DEFAULT_SOAK: Duration = secs(60);
const DEFAULT_CAPACITY_TIMEOUT: Duration = mins(5);

#[derive(Clone, Copy)]
pub(super) struct Scenario {
    pub(super) name: &'static str,
    pub(super) is_update: bool,
    pub(super) guard: Option<Guard>,
    /// Runs just before the deployment.
    pub(super) set_up: fn(&Ecs),
    evidence: Evidence,
}

/// What makes ECS roll back by itself.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Guard {
    CircuitBreaker,
    Alarm,
}

/// What settles the matter, under the handler's default policy.
#[derive(Clone, Copy, PartialEq)]
enum Evidence {
    /// The rollout is complete and its tasks have soaked. Only this one means success.
    Steady,
    /// This many tasks have failed.
    Failures(usize),
    /// ECS has announced the replacement of unhealthy tasks this many times.
    Replacements(usize),
    NeverPlaced,
    AlarmAt(Duration),
    ReplacedAt(Duration),
}

const fn create(name: &'static str, evidence: Evidence, set_up: fn(&Ecs)) -> Scenario {
    Scenario { name, is_update: false, guard: None, set_up, evidence }
}

const fn update(name: &'static str, evidence: Evidence, set_up: fn(&Ecs)) -> Scenario {
    Scenario { is_update: true, ..create(name, evidence, set_up) }
}

fn tasks<const N: usize>(ecs: &Ecs, fates: [Fate; N]) {
    ecs.script(&definition(REVISION), fates);
}

pub(super) fn all() -> Vec<Scenario> {
    use Evidence::{AlarmAt, Failures, NeverPlaced, ReplacedAt, Replacements, Steady};
    vec![
        create("Healthy create", Steady, |_| ()),
        update("Healthy update", Steady, |_| ()),
        create("Create, with reads 8 s stale", Steady, |ecs| {
            drop(ecs.clone().with(Quirk::StaleReads(secs(8))));
        }),
        update("One crash, then healthy", Steady, |ecs| {
            tasks(ecs, [Fate::crash(), Fate::healthy()]);
        }),
        create("Capacity comes after 150 s", Steady, |ecs| {
            ecs.block_placement(Placement::no_instances().until(ecs.elapsed() + secs(150)));
        }),
        create("Create that crashes in a loop", Failures(3), |ecs| tasks(ecs, [Fate::crash()])),
        update("Update that crashes in a loop", Failures(3), |ecs| tasks(ecs, [Fate::crash()])),
        update("Missing image", Failures(1), |ecs| tasks(ecs, [Fate::image_missing()])),
        create("Failing health checks", Replacements(2), |ecs| {
            tasks(ecs, [Fate::target_unhealthy(80)]);
        }),
        create("No capacity", NeverPlaced, |ecs| ecs.block_placement(Placement::no_instances())),
        Scenario {
            guard: Some(Guard::CircuitBreaker),
            ..update("Circuit breaker rolls back", Failures(3), |ecs| {
                tasks(ecs, [Fate::secret_unreachable()]);
            })
        },
        Scenario {
            guard: Some(Guard::Alarm),
            ..update("An alarm rolls back", AlarmAt(secs(25)), |_| ())
        },
        update("Someone deploys over it", ReplacedAt(secs(25)), |_| ()),
        // Beyond the soak and the rollout, so no judge here sees it coming.
        update("Crashes after five minutes", Failures(3), |ecs| {
            tasks(ecs, [Fate::crash().after(mins(5))]);
        }),
    ]
}

impl Scenario {
    pub(super) fn is_good(&self) -> bool {
        self.evidence == Evidence::Steady
    }

    /// What others do while the deployment runs.
    pub(super) async fn meddle(&self, ecs: &Ecs) -> Result<()> {
        match self.evidence {
            Evidence::AlarmAt(time) => {
                sleep(time).await;
                ecs.raise_alarm(NAME);
            }
            Evidence::ReplacedAt(time) => {
                sleep(time).await;
                let update = Client::new(&ecs.config()).update_service().cluster(CLUSTER);
                update.service(NAME).task_definition(definition(REVISION + 1)).send().await?;
            }
            _ => {}
        }
        Ok(())
    }

    /// From the simulator's own records, counted from `began`. `None` if it is yet to come.
    pub(super) fn evidence_after(&self, ecs: &Ecs, began: Duration) -> Option<Duration> {
        let at = match self.evidence {
            Evidence::Steady => {
                ecs.completed_at(NAME)?.max(ecs.last_task_started_at(NAME)? + DEFAULT_SOAK)
            }
            Evidence::Failures(count) => *ecs.task_failures().get(count - 1)?,
            Evidence::Replacements(count) => {
                let service = ecs.service(NAME)?;
                let events = service["events"].as_array()?.iter().rev();
                let mut replacements =
                    events.filter(|it| it["message"].to_string().contains("Amazon ECS replaced"));
                let at = replacements.nth(count - 1)?["createdAt"].as_f64()?;
                began + Duration::from_secs_f64(at - service["createdAt"].as_f64()?)
            }
            Evidence::NeverPlaced => began + FIRST_LAUNCH + DEFAULT_CAPACITY_TIMEOUT,
            Evidence::AlarmAt(time) | Evidence::ReplacedAt(time) => began + time,
        };
        at.checked_sub(began)
    }
}
