//! The deployments to be judged, each with its right verdict.

use std::time::Duration;

use aws_sdk_ecs::Client;
use serde_json::{Value, json};
use stackhand::{mins, secs};
use stackhand_sim::{Ecs, Fate, Placement, Quirk};
use tokio::time::sleep;

use crate::Result;
use crate::service::{self, NAME, REVISION, definition};

const MEDDLING_TIME: Duration = secs(25);

pub(super) struct Scenario {
    pub(super) name: &'static str,
    pub(super) is_update: bool,
    pub(super) is_good: bool,
    /// Runs just before the deployment.
    pub(super) set_up: fn(&Ecs),
    meddler: Option<Meddler>,
}

/// What else acts on the deployment.
#[derive(Clone, Copy)]
enum Meddler {
    CircuitBreaker,
    Alarm,
    Colleague,
}

const GOOD: bool = true;
const BAD: bool = false;

fn create(name: &'static str, is_good: bool, set_up: fn(&Ecs)) -> Scenario {
    Scenario { name, is_update: false, is_good, set_up, meddler: None }
}

fn update(name: &'static str, is_good: bool, set_up: fn(&Ecs)) -> Scenario {
    Scenario { is_update: true, ..create(name, is_good, set_up) }
}

fn undone(name: &'static str, meddler: Meddler, set_up: fn(&Ecs)) -> Scenario {
    Scenario { meddler: Some(meddler), ..update(name, BAD, set_up) }
}

fn tasks<const N: usize>(ecs: &Ecs, fates: [Fate; N]) {
    ecs.script(&definition(REVISION), fates);
}

pub(super) fn all() -> Vec<Scenario> {
    vec![
        create("Healthy create", GOOD, |_| ()),
        update("Healthy update", GOOD, |_| ()),
        create("Create, with reads 8 s stale", GOOD, |ecs| {
            drop(ecs.clone().with(Quirk::StaleReads(secs(8))));
        }),
        update("One crash, then healthy", GOOD, |ecs| {
            tasks(ecs, [Fate::crash(), Fate::healthy()]);
        }),
        create("Capacity comes after 150 s", GOOD, |ecs| {
            ecs.block_placement(Placement::no_instances().until(ecs.elapsed() + secs(150)));
        }),
        create("Create that crashes in a loop", BAD, |ecs| tasks(ecs, [Fate::crash()])),
        update("Update that crashes in a loop", BAD, |ecs| tasks(ecs, [Fate::crash()])),
        update("Missing image", BAD, |ecs| tasks(ecs, [Fate::image_missing()])),
        create("Failing health checks", BAD, |ecs| {
            tasks(ecs, [Fate::target_unhealthy(80)]);
        }),
        create("No capacity", BAD, |ecs| ecs.block_placement(Placement::no_instances())),
        undone("Circuit breaker rolls back", Meddler::CircuitBreaker, |ecs| {
            tasks(ecs, [Fate::secret_unreachable()]);
        }),
        undone("An alarm rolls back", Meddler::Alarm, |_| ()),
        undone("Someone deploys over it", Meddler::Colleague, |_| ()),
        // Beyond the soak and the rollout, so no judge here sees it coming.
        update("Crashes after five minutes", BAD, |ecs| {
            tasks(ecs, [Fate::crash().after(mins(5))]);
        }),
    ]
}

impl Scenario {
    /// The service's `DeploymentConfiguration`.
    pub(super) fn configuration(&self) -> Value {
        match self.meddler {
            None | Some(Meddler::Colleague) => json!({}),
            Some(Meddler::CircuitBreaker) => {
                json!({"DeploymentCircuitBreaker": {"Enable": true, "Rollback": true}})
            }
            Some(Meddler::Alarm) => {
                json!({"Alarms": {"Enable": true, "Rollback": true, "AlarmNames": ["errors"]}})
            }
        }
    }

    /// What others do while the deployment runs.
    pub(super) async fn meddle(&self, ecs: &Ecs) -> Result<()> {
        match self.meddler {
            Some(Meddler::Alarm) => {
                sleep(MEDDLING_TIME).await;
                ecs.raise_alarm(NAME);
            }
            Some(Meddler::Colleague) => {
                sleep(MEDDLING_TIME).await;
                service::update(&Client::new(&ecs.config()), REVISION + 1).await?;
            }
            Some(Meddler::CircuitBreaker) | None => {}
        }
        Ok(())
    }
}
