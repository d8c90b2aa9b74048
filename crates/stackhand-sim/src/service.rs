//! A service: its settings, its deployments, and how `DescribeServices` shows them.

use crate::Quirk;
use crate::deployment::{Deployment, REVISION_FIELDS, Rollout};
use crate::names::{self, Region};
use crate::pace;
use crate::scene::{Scene, Stale};
use crate::tags::Tags;
use crate::task::Origin;
use crate::time::{Millis, timestamp};
use serde_json::{Map, Value, json};
use std::collections::VecDeque;

const EVENTS_KEPT: usize = 100;

/// Settings that only a deployment or a service revision shows.
const HIDDEN_FIELDS: [&str; 5] = [
    "serviceConnectConfiguration",
    "volumeConfigurations",
    "vpcLatticeConfigurations",
    "gatewayConnectors",
    "monitoring",
];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Status {
    Active,
    Draining { until: Millis },
    Inactive,
}

pub(crate) struct Service {
    pub(crate) region: Region,
    pub(crate) cluster: String,
    pub(crate) name: String,
    pub(crate) status: Status,
    /// An object of the request's fields, under their wire names.
    pub(crate) settings: Value,
    pub(crate) desired: usize,
    pub(crate) tags: Tags,
    /// What it returns to when its capacity provider strategy is dropped.
    pub(crate) first_launch_type: Value,
    pub(crate) client_token: Option<String>,
    /// Every deployment it has had, oldest first.
    pub(crate) deployments: Vec<Deployment>,
    pub(crate) primary: usize,
    /// Every task it has launched.
    pub(crate) tasks: Vec<usize>,
    pub(crate) events: VecDeque<Value>,
    pub(crate) steady: bool,
    pub(crate) created_at: Millis,
    pub(crate) wake_at: Millis,
    pub(crate) stale: Stale,
}

impl Service {
    pub(crate) fn arn(&self) -> String {
        self.region.arn("service", &format!("{}/{}", self.cluster, self.name))
    }

    pub(crate) fn is_daemon(&self) -> bool {
        self.settings["schedulingStrategy"] == "DAEMON"
    }

    pub(crate) fn policy(&self) -> &Value {
        &self.settings["deploymentConfiguration"]
    }

    pub(crate) fn revision(&self) -> Map<String, Value> {
        let present = |field: &&str| match &self.settings[*field] {
            Value::Null => false,
            Value::Array(items) => !items.is_empty(),
            _ => true,
        };
        let fields = REVISION_FIELDS.into_iter().filter(present);
        fields.map(|field| (field.to_owned(), self.settings[field].clone())).collect()
    }

    pub(crate) fn announce(&mut self, scene: &mut Scene, text: &str) {
        self.events.truncate(EVENTS_KEPT - 1);
        self.events.push_front(json!({
            "id": format!("00000000-0000-4000-8000-{:012x}", scene.serial()),
            "createdAt": timestamp(scene.now),
            "message": format!("(service {}) {text}", self.name),
        }));
    }

    /// Starts a deployment of the current settings, superseding any that is under way.
    pub(crate) fn deploy(&mut self, scene: &mut Scene) {
        for older in &mut self.deployments {
            if older.record.finished_at.is_none() {
                older.record.reason = Some("Replaced by a newer service deployment.".to_owned());
                older.finish_record("STOPPED", scene.now);
            }
        }
        let id = format!("ecs-svc/{}", 4_100_000_000_000_000_000 + scene.serial());
        let definition =
            names::task_definition(self.settings["taskDefinition"].as_str().unwrap_or(""));
        let origin = Origin {
            group: format!("service:{}", self.name),
            started_by: Some(id.clone()),
            launch_type: self.settings["launchType"].clone(),
            has_load_balancer: !self.settings["loadBalancers"][0].is_null(),
            ..scene.origin(&self.cluster, definition)
        };
        let mut deployment = Deployment::new(id, origin, self.revision(), scene.now);
        let script = &scene.scripts.for_new_deployments;
        let is_same = |older: &Deployment| older.revision == deployment.revision;
        let is_proven = self.deployments.iter().any(|it| it.has_succeeded() && is_same(it));
        // After a scripted deployment, a forced one is the rollback.
        let is_forced = self.deployments.get(self.primary).is_some_and(is_same)
            && self.deployments.iter().all(|older| !older.script.is_copy_of(script));
        if !is_proven || is_forced {
            deployment.script = script.clone();
        }
        self.primary = self.deployments.len();
        self.deployments.push(deployment);
        self.steady = false;
        scene.evidence.deployments += 1;
    }

    /// Fails the primary deployment and, if asked, returns to the last one that succeeded.
    pub(crate) fn fail(&mut self, scene: &mut Scene, reason: &str, roll_back: bool) {
        let now = scene.now;
        let good = self.deployments[..self.primary].iter().rposition(Deployment::has_succeeded);
        let bad = &mut self.deployments[self.primary];
        bad.rollout = Rollout::Failed;
        bad.reason = reason.to_owned();
        bad.updated_at = now;
        bad.record.reason = Some(reason.to_owned());
        let event = format!("(deployment {}) deployment failed: {reason}", bad.id);
        match (roll_back, good) {
            (false, _) => bad.finish_record("STOPPED", now),
            (true, None) => {
                let reason = "No rollback candidate was found to run the rollback.";
                bad.record.reason = Some(reason.to_owned());
                bad.finish_record("ROLLBACK_FAILED", now);
            }
            (true, Some(_)) => bad.record.status = "ROLLBACK_IN_PROGRESS",
        }
        self.announce(scene, &event);
        if let Some(good) = good.filter(|_| roll_back) {
            self.return_to(scene, good);
        }
        self.wake_at = now;
    }

    fn return_to(&mut self, scene: &mut Scene, index: usize) {
        let good = &mut self.deployments[index];
        good.rollout = Rollout::InProgress;
        good.reason = format!("ECS deployment rolling back to deploymentId {}.", good.id);
        good.updated_at = scene.now;
        good.listed = true;
        good.completed_at = None;
        good.emptied_at = None;
        good.next_launch_at = scene.now + pace::FIRST_LAUNCH;
        for field in REVISION_FIELDS {
            self.settings[field] = json!(good.revision.get(field));
        }
        let event = format!("rolling back to deployment {}.", good.id);
        self.primary = index;
        self.announce(scene, &event);
        scene.evidence.rollbacks.push(scene.now);
    }

    pub(crate) fn view(&self, scene: &Scene) -> Value {
        let with_state = !scene.quirks.has(Quirk::NoRolloutState);
        let listed = self.deployments.iter().enumerate().rev().filter(|(_, each)| each.listed);
        let mut deployments: Vec<Value> = listed
            .map(|(index, each)| {
                each.view((index == self.primary).then_some(self.desired), &scene.tasks, with_state)
            })
            .collect();
        deployments.sort_by_key(|each| each["status"] != "PRIMARY");
        let total =
            |field: &str| deployments.iter().filter_map(|each| each[field].as_u64()).sum::<u64>();

        let mut view = self.settings.clone();
        for field in HIDDEN_FIELDS {
            view[field] = Value::Null;
        }
        for field in
            ["loadBalancers", "serviceRegistries", "placementConstraints", "placementStrategy"]
        {
            if view[field].is_null() {
                view[field] = json!([]);
            }
        }
        view["serviceArn"] = json!(self.arn());
        view["serviceName"] = json!(self.name);
        view["clusterArn"] = json!(self.region.arn("cluster", &self.cluster));
        view["status"] = json!(match self.status {
            Status::Active => "ACTIVE",
            Status::Draining { .. } => "DRAINING",
            Status::Inactive => "INACTIVE",
        });
        view["desiredCount"] = json!(self.desired);
        view["runningCount"] = json!(total("runningCount"));
        view["pendingCount"] = json!(total("pendingCount"));
        view["createdAt"] = timestamp(self.created_at);
        view["events"] = self.events.iter().cloned().collect();
        view["tags"] = self.tags.view();
        view["deployments"] = Value::Array(deployments);
        view
    }
}
