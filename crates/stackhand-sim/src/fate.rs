use crate::definition::SIDECAR;
use crate::names::ACCOUNT;
use crate::time::{Millis, NEVER, SECOND, millis};
use serde_json::{Value, json};
use std::time::Duration;

/// Stands for the task's image in a stop reason.
pub(crate) const IMAGE: &str = "{image}";
/// Stands for the account's region there.
pub(crate) const REGION: &str = "{region}";
/// Stands for `(task ID)` in an event.
pub(crate) const TASK: &str = "{task}";

const SECRET_FAILURE: &str = "ResourceInitializationError: unable to pull secrets or registry \
    auth: execution resource retrieval failed";

/// What becomes of one task. Times count from its launch; it is `RUNNING` from 31 s and in service
/// from 71 s, if it lives that long. One that crashes before 31 s has no `startedAt`.
///
/// ```
/// use stackhand_sim::{Ecs, Fate};
/// use std::time::Duration;
///
/// let segfault = Fate::crash().exit_code(139).after(Duration::from_secs(45));
/// Ecs::new().script("web:2", [Fate::spot(), segfault, Fate::healthy()]);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Fate {
    pub(crate) lifetime: Millis,
    pub(crate) becomes_ready: bool,
    pub(crate) stop_code: String,
    pub(crate) reason: String,
    pub(crate) container_reason: Option<String>,
    pub(crate) sidecar_reason: Option<String>,
    pub(crate) exit_code: Option<i32>,
    pub(crate) event: Option<String>,
    pub(crate) unhealthy: bool,
    /// Whether ECS launches its replacement before stopping it.
    pub(crate) is_replaced_first: bool,
    pub(crate) starts: bool,
    pub(crate) start_event: Option<String>,
    /// Fields of containers by name, laid over the usual ones. A new name adds a container.
    pub(crate) containers: Vec<(&'static str, Value)>,
    pub(crate) log: Vec<String>,
}

impl Fate {
    /// Starts, goes into service and stays.
    pub fn healthy() -> Self {
        Self::ending(NEVER, "EssentialContainerExited", "Essential container in task exited")
    }

    /// Runs to its own end, and stops with code 0 at 60 s. [`after`](Self::after) changes the time.
    pub fn job() -> Self {
        Self { lifetime: 60 * SECOND, ..Self::healthy() }.exit_code(0)
    }

    /// Stops after this long, with this `stopCode` and `stoppedReason`.
    pub fn stops(after: Duration, stop_code: &str, reason: &str) -> Self {
        Self::ending(millis(after), stop_code, reason)
    }

    /// Exits with code 1 after running for 10 s, and so stops at 51 s.
    pub fn crash() -> Self {
        Self { lifetime: 51 * SECOND, ..Self::healthy() }.exit_code(1)
    }

    /// Exits with code 3 and stops at 85 s, when ECS has already counted it as in service.
    pub fn late_crash() -> Self {
        Self { lifetime: 85 * SECOND, ..Self::healthy() }.exit_code(3)
    }

    /// Is killed for its memory use, and stops at 49 s.
    pub fn out_of_memory() -> Self {
        Self { lifetime: 49 * SECOND, ..Self::healthy() }
            .exit_code(137)
            .container_reason("OutOfMemoryError: Container killed due to memory usage")
    }

    /// Fails to start at 90 s: `registry.example/FAMILY:vREVISION` is not found.
    pub fn image_missing() -> Self {
        let reason = format!(
            "CannotPullContainerError: pull image manifest has been retried 7 time(s): failed to \
             resolve ref {IMAGE}: {IMAGE}: not found"
        );
        Self::unplaced(90 * SECOND, &reason)
    }

    /// Fails to start at 29 s: the execution role may not read the parameter `db-password`.
    pub fn secret_denied() -> Self {
        let reason = format!(
            "{SECRET_FAILURE}: unable to retrieve secrets from ssm: service call has been retried \
             1 time(s): AccessDeniedException: User: \
             arn:aws:sts::{ACCOUNT}:assumed-role/task-execution/task is not authorized to perform: \
             ssm:GetParameters on resource: arn:aws:ssm:{REGION}:{ACCOUNT}:parameter/db-password"
        );
        Self::unplaced(29 * SECOND, &reason)
    }

    /// Fails to start at 254 s: its subnet has no route to Secrets Manager.
    pub fn secret_unreachable() -> Self {
        let reason = format!(
            "{SECRET_FAILURE}: unable to retrieve secret from asm: service call has been retried \
             5 time(s): failed to fetch secret arn:aws:secretsmanager:{REGION}:{ACCOUNT}:secret:db \
             from secrets manager: RequestCanceled: request context canceled caused by: context \
             deadline exceeded. Please check your task network configuration."
        );
        Self::unplaced(254 * SECOND, &reason)
    }

    /// Runs, fails the load balancer's health check on this port, is replaced at 435 s and stopped
    /// at 505 s.
    pub fn target_unhealthy(port: u16) -> Self {
        let group = format!(
            "(target-group arn:aws:elasticloadbalancing:{REGION}:{ACCOUNT}:targetgroup/web/5f1d3c)"
        );
        let reason = format!("Task failed ELB health checks in {group}");
        let event = format!(
            "{TASK} (port {port}) is unhealthy in {group} due to (reason Health checks failed)."
        );
        Self { event: Some(event), ..Self::replaced(505 * SECOND, &reason) }
    }

    /// Runs, fails its container health check three times, is replaced at 121 s and stopped at 191 s.
    pub fn container_unhealthy() -> Self {
        let reason = "Task failed container health checks";
        Self { unhealthy: true, ..Self::replaced(191 * SECOND, reason) }
    }

    /// Loses its Spot capacity at 36 s.
    pub fn spot() -> Self {
        Self::ending(36 * SECOND, "SpotInterruption", "Your Spot Task was interrupted.")
    }

    /// Runs for ever without going into service.
    pub fn never_ready() -> Self {
        Self { becomes_ready: false, ..Self::healthy() }
    }

    /// Runs and goes into service, although ECS cannot register it with its target group.
    pub fn unregistered() -> Self {
        let event = format!(
            "failed to register targets in (target-group \
             arn:aws:elasticloadbalancing:{REGION}:{ACCOUNT}:targetgroup/web/5f1d3c) with (error The \
             following targets are not in the target group VPC 'vpc-1': 'i-1')"
        );
        Self { start_event: Some(event), ..Self::healthy() }
    }

    /// Fails to start at 41 s, since `log-router`, which the essential container waits for, has exited
    /// with code 1.
    pub fn dependency_failed() -> Self {
        let containers = vec![(SIDECAR, json!({ "lastStatus": "STOPPED", "exitCode": 1 }))];
        Self {
            containers,
            ..Self::ending(41 * SECOND, "TaskFailedToStart", "Task failed to start")
        }
    }

    /// Stays `PENDING` for ever, for the same reason.
    pub fn dependency_hangs() -> Self {
        Self { lifetime: NEVER, ..Self::dependency_failed() }
    }

    /// Runs, and is stopped at 191 s because the Service Connect agent is unhealthy.
    pub fn agent_unhealthy() -> Self {
        let agent = ("ecs-service-connect-Ab1Cd", json!({ "healthStatus": "UNHEALTHY" }));
        Self { unhealthy: false, containers: vec![agent], ..Self::container_unhealthy() }
    }

    /// Fails to start at 29 s, as it does while a new file system's DNS name does not resolve.
    pub fn file_system_unresolved() -> Self {
        let reason = format!(
            "ResourceInitializationError: failed to invoke EFS utils commands to set up EFS volumes: \
             stderr: Failed to resolve \"fs-0a1b2c3d.efs.{REGION}.amazonaws.com\" - check that your \
             file system ID is correct : unsuccessful EFS utils command execution; code: 1"
        );
        Self::ending(29 * SECOND, "TaskFailedToStart", &reason)
    }

    /// Gives the essential container these lines of output, which `GetLogEvents` serves from its
    /// group, usually `/ecs/FAMILY`, once the task has started.
    pub fn log<Line: Into<String>>(self, lines: impl IntoIterator<Item = Line>) -> Self {
        Self { log: lines.into_iter().map(Into::into).collect(), ..self }
    }

    /// Changes when the task stops.
    pub fn after(self, lifetime: Duration) -> Self {
        Self { lifetime: millis(lifetime), ..self }
    }

    /// Sets the essential container's exit code.
    pub fn exit_code(self, code: i32) -> Self {
        Self { exit_code: Some(code), ..self }
    }

    /// Sets the essential container's `reason`.
    pub fn container_reason(self, reason: &str) -> Self {
        Self { container_reason: Some(reason.to_owned()), ..self }
    }

    /// Sets the `reason` of the sidecar, which is not essential.
    pub fn sidecar_reason(self, reason: &str) -> Self {
        Self { sidecar_reason: Some(reason.to_owned()), ..self }
    }

    pub(crate) fn ending(lifetime: Millis, stop_code: &str, reason: &str) -> Self {
        Self {
            lifetime,
            becomes_ready: true,
            stop_code: stop_code.to_owned(),
            reason: reason.to_owned(),
            container_reason: None,
            sidecar_reason: None,
            exit_code: None,
            event: None,
            unhealthy: false,
            is_replaced_first: false,
            starts: stop_code != "TaskFailedToStart",
            start_event: None,
            containers: Vec::new(),
            log: Vec::new(),
        }
    }

    /// A failure to start, which Fargate also reports as a failure to place the task.
    fn unplaced(lifetime: Millis, reason: &str) -> Self {
        let event =
            format!("was unable to place a task. Reason: {}.", reason.trim_end_matches('.'));
        Self { event: Some(event), ..Self::ending(lifetime, "TaskFailedToStart", reason) }
    }

    fn replaced(lifetime: Millis, reason: &str) -> Self {
        let stopped = Self::ending(lifetime, "ServiceSchedulerInitiated", reason);
        Self { is_replaced_first: true, becomes_ready: false, ..stopped }
    }

    /// Whether the containers end by themselves, as opposed to being told to.
    pub(crate) fn exits(&self) -> bool {
        self.stop_code == "EssentialContainerExited"
    }

    /// Whether the stop is the task's own doing, as opposed to its capacity's or a person's.
    pub(crate) fn is_failure(&self) -> bool {
        !matches!(
            self.stop_code.as_str(),
            "SpotInterruption" | "TerminationNotice" | "InfrastructureHealth" | "UserInitiated"
        )
    }
}
