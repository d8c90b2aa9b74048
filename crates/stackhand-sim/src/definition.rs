//! A task definition's containers: those that were registered, or else the usual two.

use crate::names::{self, Region};
use serde_json::{Value, json};

pub(crate) const SIDECAR: &str = "log-router";

/// Container definitions under their wire names.
pub(crate) struct Containers(pub(crate) Vec<Value>);

impl Containers {
    /// A sidecar, and an essential container that is named after the family.
    pub(crate) fn usual(definition: &str, region: &Region, health_checked: bool) -> Self {
        let (family, revision) = names::family_and_revision(definition);
        Self(vec![
            json!({
                "name": SIDECAR,
                "image": "registry.example/log-router:stable",
                "essential": false,
            }),
            json!({
                "name": family,
                "image": format!("registry.example/{family}:v{revision}"),
                "essential": true,
                "dependsOn": [{ "containerName": SIDECAR, "condition": "START" }],
                "logConfiguration": { "logDriver": "awslogs", "options": {
                    "awslogs-group": format!("/ecs/{family}"),
                    "awslogs-region": *region.name,
                    "awslogs-stream-prefix": "ecs",
                }},
                "healthCheck": health_checked.then(|| json!({ "command": ["CMD", "/healthcheck"] })),
            }),
        ])
    }

    /// The container that a task's fate applies to: the first essential one.
    pub(crate) fn main(&self) -> &Value {
        self.0.iter().find(|container| is_essential(container)).unwrap_or(&Value::Null)
    }
}

pub(crate) fn is_essential(container: &Value) -> bool {
    container["essential"] != false
}
