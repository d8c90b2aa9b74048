//! One task, from its launch to its stop.

use crate::Fate;
use crate::definition::{Containers, is_essential};
use crate::fate::{IMAGE, REGION, TASK};
use crate::names::{Region, short};
use crate::pace;
use crate::tags::Tags;
use crate::time::{MINUTE, Millis, Timer, timestamp};
use serde_json::{Value, json};
use std::sync::Arc;

const REMEMBERED_FOR: Millis = 60 * MINUTE;
const SIGKILL: i32 = 137;
const SIGTERM: i32 = 143;

/// What the tasks of one deployment, or of one `RunTask`, have in common.
pub(crate) struct Origin {
    pub(crate) region: Region,
    pub(crate) cluster: String,
    pub(crate) definition: String,
    pub(crate) containers: Arc<Containers>,
    pub(crate) group: String,
    pub(crate) started_by: Option<String>,
    pub(crate) launch_type: Value,
    pub(crate) tags: Tags,
    pub(crate) overrides: Value,
    pub(crate) has_load_balancer: bool,
}

impl Origin {
    /// A fate's text, with the image and the region in their places.
    pub(crate) fn fill(&self, text: &str) -> String {
        let image = self.containers.main()["image"].as_str().unwrap_or_default();
        text.replace(REGION, &self.region.name).replace(IMAGE, image)
    }
}

pub(crate) struct Task {
    index: usize,
    pub(crate) origin: Arc<Origin>,
    pub(crate) fate: Arc<Fate>,
    created_at: Millis,
    pub(crate) started_at: Option<Millis>,
    pub(crate) ready: bool,
    /// Found unhealthy, and running on beside its replacement.
    pub(crate) is_condemned: bool,
    stop: Option<Stop>,
}

struct Stop {
    begun_at: Millis,
    done_at: Millis,
    cause: Arc<Fate>,
}

pub(crate) enum Change {
    Started,
    Ready,
    Condemned,
    Died,
}

impl Task {
    pub(crate) fn new(index: usize, origin: Arc<Origin>, fate: Arc<Fate>, now: Millis) -> Self {
        Self {
            index,
            origin,
            fate,
            created_at: now,
            started_at: None,
            ready: false,
            is_condemned: false,
            stop: None,
        }
    }

    pub(crate) fn arn(&self) -> String {
        self.origin.region.numbered_arn("task", &self.origin.cluster, self.index)
    }

    /// How events name it.
    pub(crate) fn label(&self) -> String {
        format!("(task {})", short(&self.arn()))
    }

    pub(crate) fn event(&self, text: &str) -> String {
        self.origin.fill(text).replace(TASK, &self.label())
    }

    /// When its containers began to run. ECS may miss the start of one that exits at once.
    pub(crate) fn ran_at(&self) -> Option<Millis> {
        self.started_at.or(self.stop.as_ref().filter(|it| it.cause.exits()).map(|it| it.begun_at))
    }

    pub(crate) fn stopped_at(&self) -> Option<Millis> {
        self.stop.as_ref().map(|stop| stop.done_at)
    }

    /// Whether its desired status is `RUNNING`.
    pub(crate) fn is_wanted(&self) -> bool {
        self.stop.is_none()
    }

    pub(crate) fn is_forgotten(&self, now: Millis) -> bool {
        self.stop.as_ref().is_some_and(|stop| now >= stop.done_at + REMEMBERED_FOR)
    }

    pub(crate) fn last_status(&self, now: Millis) -> &'static str {
        match (&self.stop, self.started_at) {
            (Some(stop), _) if now >= stop.done_at => "STOPPED",
            (Some(stop), _) if now + pace::STOPPING < stop.done_at => "DEACTIVATING",
            (Some(stop), Some(_)) if !stop.cause.exits() => "STOPPING",
            (Some(_), _) => "DEPROVISIONING",
            (None, Some(_)) => "RUNNING",
            (None, None) => "PENDING",
        }
    }

    pub(crate) fn age(&mut self, timer: &mut Timer) -> Option<Change> {
        if !self.is_wanted() {
            return None;
        }
        let end = self.created_at.saturating_add(self.fate.lifetime);
        let change = if timer.reached(end) {
            self.stop(self.fate.clone(), timer.now);
            Change::Died
        } else if self.started_at.is_none() {
            // A task that fails to start stays pending, however long that takes.
            let starts = self.fate.starts;
            (starts && timer.reached(self.created_at + pace::START)).then_some(())?;
            self.started_at = Some(timer.now);
            Change::Started
        } else if self.fate.is_replaced_first {
            let due = end.saturating_sub(pace::UNHEALTHY_LINGERS);
            (!self.is_condemned && timer.reached(due)).then_some(())?;
            self.is_condemned = true;
            Change::Condemned
        } else {
            let due = !self.ready && self.fate.becomes_ready;
            (due && timer.reached(self.created_at + pace::READY)).then_some(())?;
            self.ready = true;
            Change::Ready
        };
        timer.again();
        Some(change)
    }

    pub(crate) fn stop(&mut self, cause: Arc<Fate>, now: Millis) {
        let is_target = self.origin.has_load_balancer && self.started_at.is_some();
        let takes = if is_target { pace::TARGET_STOPPING } else { pace::STOPPING };
        self.stop.get_or_insert(Stop { begun_at: now, done_at: now + takes, cause });
    }

    pub(crate) fn view(&self, now: Millis, health_checked: bool) -> Value {
        let Origin {
            region, cluster, definition, group, started_by, launch_type, overrides, ..
        } = &*self.origin;
        let (task_arn, status) = (self.arn(), self.last_status(now));
        let stop = self.stop.as_ref();
        let done = stop.filter(|_| status == "STOPPED");
        // Containers that ECS has yet to end show no exit code.
        let ended = stop.filter(|_| matches!(status, "STOPPED" | "DEPROVISIONING"));
        let exit = stop.filter(|stop| stop.cause.exits());
        let ended = ended.or(exit);
        let exited = ended.and(self.ran_at());
        let container_status = match (ended, self.started_at) {
            (Some(_), _) => "STOPPED",
            (None, Some(_)) => "RUNNING",
            (None, None) => "PENDING",
        };
        let health = match stop {
            Some(stop) if stop.cause.unhealthy => "UNHEALTHY",
            None if self.is_condemned && self.fate.unhealthy => "UNHEALTHY",
            None if health_checked && self.ready => "HEALTHY",
            _ => "UNKNOWN",
        };
        let (main, cause) = (self.origin.containers.main(), ended.map(|stop| &stop.cause));
        let exit_code = cause.and_then(|cause| cause.exit_code);
        let container = |defined: &Value| {
            let (health, exit_code, reason) = if std::ptr::eq(defined, main) {
                let reason = cause.and_then(|cause| cause.container_reason.as_ref());
                (health, exit_code.or(exited.map(|_| SIGTERM)), reason)
            } else if is_essential(defined) {
                ("UNKNOWN", exited.map(|_| if exit_code == Some(0) { 0 } else { SIGTERM }), None)
            } else {
                let reason = cause.and_then(|cause| cause.sidecar_reason.as_ref());
                ("UNKNOWN", exited.map(|_| SIGKILL), reason)
            };
            json!({
                "name": defined["name"],
                "taskArn": task_arn,
                "image": defined["image"],
                "lastStatus": container_status,
                "healthStatus": health,
                "exitCode": exit_code,
                "reason": reason,
            })
        };
        let mut view = json!({
            "taskArn": task_arn,
            "clusterArn": region.arn("cluster", cluster),
            "taskDefinitionArn": region.arn("task-definition", definition),
            "group": group,
            "startedBy": started_by,
            "launchType": launch_type,
            "overrides": overrides,
            "lastStatus": status,
            "desiredStatus": if self.is_wanted() { "RUNNING" } else { "STOPPED" },
            "healthStatus": health,
            "createdAt": timestamp(self.created_at),
            "startedAt": self.started_at.map(timestamp),
            "executionStoppedAt": exit.zip(self.ran_at()).map(|(stop, ran_at)| {
                timestamp(stop.begun_at.saturating_sub(pace::EXIT_NOTICED).max(ran_at))
            }),
            "stoppingAt": stop.map(|stop| timestamp(stop.begun_at)),
            "stoppedAt": done.map(|stop| timestamp(stop.done_at)),
            "stopCode": stop.map(|stop| &stop.cause.stop_code),
            "stoppedReason": stop.map(|stop| self.origin.fill(&stop.cause.reason)),
            "containers": self.origin.containers.0.iter().map(container).collect::<Value>(),
        });
        if let Value::Array(containers) = &mut view["containers"] {
            for (name, fields) in &self.fate.containers {
                let index =
                    containers.iter().position(|it| it["name"] == *name).unwrap_or_else(|| {
                        containers.push(json!({ "name": name, "lastStatus": container_status }));
                        containers.len() - 1
                    });
                for (field, value) in fields.as_object().into_iter().flatten() {
                    containers[index][field] = value.clone();
                }
            }
        }
        view
    }
}
