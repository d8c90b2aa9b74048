//! The clock, the scripts and the tasks, which every service shares.

use crate::definition::Containers;
use crate::evidence::Evidence;
use crate::names::{self, Region};
use crate::placement::Placement;
use crate::quirk::{Quirk, Quirks};
use crate::script::Scripts;
use crate::tags::Tags;
use crate::task::{Origin, Task};
use crate::time::Millis;
use serde_json::Value;
use std::collections::HashMap;
use std::sync::Arc;

/// The part of the world that a service acts on.
#[derive(Default)]
pub(crate) struct Scene {
    pub(crate) now: Millis,
    pub(crate) region: Region,
    pub(crate) quirks: Quirks,
    pub(crate) scripts: Scripts,
    /// The task definitions that were registered, by `family:revision`.
    pub(crate) definitions: HashMap<String, Arc<Containers>>,
    pub(crate) placement: Option<Placement>,
    pub(crate) tasks: Vec<Task>,
    pub(crate) evidence: Evidence,
    serials: u64,
}

impl Scene {
    pub(crate) fn serial(&mut self) -> u64 {
        self.serials += 1;
        self.serials
    }

    pub(crate) fn containers(&self, definition: &str) -> Arc<Containers> {
        self.definitions.get(definition).cloned().unwrap_or_else(|| {
            let health_checked = self.quirks.has(Quirk::ContainerHealthChecks);
            Arc::new(Containers::usual(definition, &self.region, health_checked))
        })
    }

    /// The origin of untagged tasks of `definition`, in their family's group.
    pub(crate) fn origin(&self, cluster: &str, definition: String) -> Origin {
        Origin {
            region: self.region.clone(),
            cluster: cluster.to_owned(),
            containers: self.containers(&definition),
            group: format!("family:{}", names::family_and_revision(&definition).0),
            definition,
            started_by: None,
            launch_type: Value::Null,
            tags: Tags::default(),
            overrides: Value::Null,
            has_load_balancer: false,
        }
    }
}

/// What reads go on showing for a while after a change.
#[derive(Default)]
pub(crate) struct Stale {
    until: Millis,
    view: Option<Value>,
}

impl Stale {
    /// `before` gives `None` if there was nothing to see.
    pub(crate) fn new(scene: &Scene, before: impl FnOnce() -> Option<Value>) -> Self {
        match scene.quirks.staleness() {
            0 => Self::default(),
            lag => Self { until: scene.now.saturating_add(lag), view: before() },
        }
    }

    pub(crate) fn or(&self, now: Millis, fresh: impl FnOnce() -> Option<Value>) -> Option<Value> {
        if now < self.until { self.view.clone() } else { fresh() }
    }
}
