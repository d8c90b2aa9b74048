//! One deployment. It also stands for its service revision and its service deployment.

use crate::names::short;
use crate::pace;
use crate::script::Script;
use crate::task::{Origin, Task};
use crate::time::{Millis, timestamp};
use serde_json::{Map, Value, json};
use std::sync::Arc;

/// The service's fields that belong to a revision. Changing one starts a deployment.
pub(crate) const REVISION_FIELDS: [&str; 12] = [
    "taskDefinition",
    "launchType",
    "capacityProviderStrategy",
    "platformVersion",
    "networkConfiguration",
    "loadBalancers",
    "serviceRegistries",
    "serviceConnectConfiguration",
    "volumeConfigurations",
    "vpcLatticeConfigurations",
    "gatewayConnectors",
    "monitoring",
];

const ECHOED_FIELDS: [&str; 8] = [
    "taskDefinition",
    "launchType",
    "capacityProviderStrategy",
    "platformVersion",
    "networkConfiguration",
    "serviceConnectConfiguration",
    "volumeConfigurations",
    "vpcLatticeConfigurations",
];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Rollout {
    InProgress,
    Completed,
    Failed,
}

/// The state of the service deployment, which outlives the deployment.
pub(crate) struct Record {
    pub(crate) status: &'static str,
    pub(crate) reason: Option<String>,
    pub(crate) finished_at: Option<Millis>,
    pub(crate) alarm_fired: bool,
}

pub(crate) struct Deployment {
    pub(crate) id: String,
    pub(crate) origin: Arc<Origin>,
    pub(crate) revision: Map<String, Value>,
    pub(crate) script: Script,
    /// Its tasks whose desired status is `RUNNING`.
    pub(crate) tasks: Vec<usize>,
    pub(crate) rollout: Rollout,
    pub(crate) reason: String,
    pub(crate) record: Record,
    pub(crate) failed_tasks: u64,
    /// Failures to start since a task last started.
    pub(crate) failed_starts: u64,
    /// Unhealthy tasks whose replacements are yet to be launched.
    pub(crate) replacements_due: usize,
    /// Whether `DescribeServices` still shows it.
    pub(crate) listed: bool,
    pub(crate) created_at: Millis,
    pub(crate) updated_at: Millis,
    pub(crate) completed_at: Option<Millis>,
    pub(crate) in_service_since: Option<Millis>,
    pub(crate) emptied_at: Option<Millis>,
    /// When the tasks that it last scaled in have drained.
    pub(crate) drained_at: Millis,
    pub(crate) next_launch_at: Millis,
    pub(crate) next_complaint_at: Millis,
}

impl Deployment {
    pub(crate) fn new(
        id: String,
        origin: Origin,
        revision: Map<String, Value>,
        now: Millis,
    ) -> Self {
        Self {
            reason: format!("ECS deployment {id} in progress."),
            id,
            origin: Arc::new(origin),
            revision,
            script: Script::default(),
            tasks: Vec::new(),
            rollout: Rollout::InProgress,
            record: Record {
                status: "IN_PROGRESS",
                reason: None,
                finished_at: None,
                alarm_fired: false,
            },
            failed_tasks: 0,
            failed_starts: 0,
            replacements_due: 0,
            listed: true,
            created_at: now,
            updated_at: now,
            completed_at: None,
            in_service_since: None,
            emptied_at: None,
            drained_at: now,
            next_launch_at: now + pace::FIRST_LAUNCH,
            next_complaint_at: now,
        }
    }

    pub(crate) fn finish_record(&mut self, status: &'static str, now: Millis) {
        self.record.status = status;
        self.record.finished_at = Some(now);
    }

    pub(crate) fn has_succeeded(&self) -> bool {
        self.record.status == "SUCCESSFUL"
    }

    pub(crate) fn record_arn(&self) -> String {
        self.origin
            .region
            .arn("service-deployment", &format!("{}/sd{}", self.service_path(), short(&self.id)))
    }

    pub(crate) fn revision_arn(&self) -> String {
        self.origin
            .region
            .arn("service-revision", &format!("{}/{}", self.service_path(), short(&self.id)))
    }

    fn service_path(&self) -> String {
        format!("{}/{}", self.origin.cluster, self.origin.group.trim_start_matches("service:"))
    }

    pub(crate) fn running(&self, tasks: &[Task]) -> usize {
        self.tasks.iter().filter(|&&task| tasks[task].started_at.is_some()).count()
    }

    pub(crate) fn ready(&self, tasks: &[Task]) -> usize {
        self.tasks.iter().filter(|&&task| tasks[task].ready).count()
    }

    pub(crate) fn condemned(&self, tasks: &[Task]) -> usize {
        self.tasks.iter().filter(|&&task| tasks[task].is_condemned).count()
    }

    /// `desired` is the service's count if this is the primary deployment.
    pub(crate) fn view(&self, desired: Option<usize>, tasks: &[Task], with_state: bool) -> Value {
        let running = self.running(tasks);
        let status = match (desired, self.emptied_at) {
            (Some(_), _) => "PRIMARY",
            (None, None) => "ACTIVE",
            (None, Some(_)) => "DRAINING",
        };
        let mut view = json!({
            "id": self.id,
            "status": status,
            "desiredCount": desired.unwrap_or(self.tasks.len()),
            "runningCount": running,
            "pendingCount": self.tasks.len() - running,
            "failedTasks": self.failed_tasks,
            "createdAt": timestamp(self.created_at),
            "updatedAt": timestamp(self.updated_at),
        });
        if with_state {
            view["rolloutStateReason"] = json!(self.reason);
            view["rolloutState"] = json!(match self.rollout {
                Rollout::InProgress => "IN_PROGRESS",
                Rollout::Completed => "COMPLETED",
                Rollout::Failed => "FAILED",
            });
        }
        for field in ECHOED_FIELDS {
            view[field] = json!(self.revision.get(field));
        }
        view
    }
}
