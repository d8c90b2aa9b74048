//! Why tasks do not start at all. These leave no stopped task, only a service event.

use super::Effect::{Blocking, Capacity, Noted};
use super::{Cause, OVER_QUOTA, RAISE_QUOTA};

const UNPLACED: &[&str] = &["unable to place a task"];
/// A Managed Instances capacity provider could not launch one.
pub(super) const NO_LAUNCH: &[&str] = &["unable to launch instance"];
/// The label of the cause that stands even when the rollout is complete.
pub(crate) const UNREGISTERED: &str = "targets unregistered";

/// A daemon on an empty cluster has no event: it looks stable at 0 of 0.
pub(crate) static EMPTY_DAEMON: Cause = Cause {
    label: "no container instances",
    headline: "The daemon has no container instances to run on",
    effect: Capacity,
    when: &[],
    next_step: "Register an instance that meets its constraints, or set CapacityTimeoutSeconds: 0 to accept none.",
};

/// Any other complaint. It explains a timeout when nothing more exact does.
pub(crate) static UNKNOWN_EVENT: Cause = Cause {
    label: "ECS reports a problem",
    headline: "ECS reports a problem",
    effect: Noted,
    when: &[&["unable to", "(error "]],
    next_step: "Read the service's events.",
};

pub(crate) static EVENT_CAUSES: &[Cause] = &[
    Cause {
        label: "instance launch denied",
        headline: "The capacity provider may not launch instances",
        effect: Blocking,
        when: &[
            NO_LAUNCH,
            &[
                "not authorized",
                "unauthorized",
                "accessdenied",
                "unable to assume",
                "instance profile",
            ],
        ],
        next_step: "Allow that in the provider's infrastructure role, and check its instance profile and your organization's policies.",
    },
    Cause {
        label: "quota reached",
        headline: "An EC2 quota is reached",
        effect: Blocking,
        when: &[NO_LAUNCH, &["limitexceeded", "countexceeded", "quota"]],
        next_step: "Ask for more in Service Quotas, or stop other instances.",
    },
    Cause {
        label: "capacity unavailable",
        headline: "EC2 has no such instances to give",
        effect: Capacity,
        when: &[NO_LAUNCH, &["insufficient", "unfulfillable"]],
        next_step: "Allow more instance types or zones in the capacity provider.",
    },
    Cause {
        label: "cannot launch instances",
        headline: "The capacity provider cannot launch instances",
        effect: Blocking,
        when: &[NO_LAUNCH],
        next_step: "Correct what ECS names in the provider's launch template.",
    },
    Cause {
        label: UNREGISTERED,
        headline: "Targets could not be registered",
        effect: Blocking,
        when: &[&["failed to register targets"]],
        next_step: "Put the target group in the tasks' VPC, and check its TargetType and the service's role.",
    },
    Cause {
        label: "cannot deregister",
        headline: "Targets could not be deregistered",
        effect: Noted,
        when: &[&["failed to deregister"]],
        next_step: "Restore the role or the target group that ECS names; it then goes on by itself.",
    },
    Cause {
        label: "no container instances",
        headline: "The capacity provider has no container instances",
        effect: Capacity,
        when: &[UNPLACED, &["no container instances were found in your capacity provider"]],
        next_step: "Check that its Auto Scaling group launches and registers instances, or use LaunchType: FARGATE.",
    },
    Cause {
        label: "no container instances",
        headline: "The cluster has no container instances",
        effect: Capacity,
        when: &[UNPLACED, &["no container instances were found"]],
        next_step: "Set LaunchType: FARGATE, or register instances with the cluster.",
    },
    Cause {
        label: "not enough memory",
        headline: "No instance has enough free memory",
        effect: Capacity,
        when: &[UNPLACED, &["insufficient memory", "resource:memory"]],
        next_step: "Add or enlarge instances, or lower the task's Memory.",
    },
    Cause {
        label: "not enough CPU",
        headline: "No instance has enough free CPU",
        effect: Capacity,
        when: &[UNPLACED, &["insufficient cpu", "resource:cpu"]],
        next_step: "Add or enlarge instances, or lower the task's Cpu.",
    },
    Cause {
        label: "not enough GPUs",
        headline: "No instance has enough free GPUs",
        effect: Capacity,
        when: &[UNPLACED, &["insufficient gpu", "resource:gpu"]],
        next_step: "Add GPU instances, or lower MinimumHealthyPercent so that old tasks make room.",
    },
    Cause {
        label: "port in use",
        headline: "The host port is in use on every instance",
        effect: Capacity,
        when: &[UNPLACED, &["already using a port", "resource:ports"]],
        next_step: "Use a dynamic host port, add instances, or lower MinimumHealthyPercent.",
    },
    Cause {
        label: "no network interface",
        headline: "No instance has a free network interface",
        effect: Capacity,
        when: &[UNPLACED, &["resource:eni"]],
        next_step: "Add instances, or turn on awsvpcTrunking.",
    },
    Cause {
        label: "missing attribute",
        headline: "No instance has an attribute that the task needs",
        effect: Capacity,
        when: &[
            UNPLACED,
            &["missing an attribute", "placement constraint", "memberof", "distinctinstance"],
        ],
        next_step: "Compare the task's required attributes, constraints and subnets with the instances.",
    },
    Cause {
        label: "agent disconnected",
        headline: "The instance's ECS agent is disconnected",
        effect: Capacity,
        when: &[UNPLACED, &["error \"agent\"", "agent connected"]],
        next_step: "Restart the agent, or replace the instance.",
    },
    Cause {
        label: "quota reached",
        headline: "An account quota is reached",
        effect: Blocking,
        when: &[&["unable to place a task", "failed to launch a task"], OVER_QUOTA],
        next_step: RAISE_QUOTA,
    },
    Cause {
        label: "too many provisioning",
        headline: "Too many tasks of the cluster are waiting for instances",
        effect: Capacity,
        when: &[&["provisioning capacity limit"]],
        next_step: "Start fewer tasks at once, or let the capacity provider add instances faster.",
    },
    Cause {
        label: "capacity unavailable",
        headline: "Fargate capacity is unavailable",
        effect: Capacity,
        when: &[UNPLACED, &["capacity is unavailable"]],
        next_step: "Add subnets in other Availability Zones, or try again later.",
    },
    Cause {
        label: "role not assumable",
        headline: "ECS is denied something that the task needs",
        effect: Blocking,
        when: &[UNPLACED, &["not authorized", "unable to assume", "accessdenied"]],
        next_step: "Check the role that ECS names: that it exists, trusts ECS and allows that action.",
    },
    Cause {
        label: "cannot place tasks",
        headline: "ECS cannot place a task",
        effect: Capacity,
        when: &[UNPLACED],
        next_step: "Check the cluster's capacity and the service's subnets and constraints.",
    },
    Cause {
        label: "role not assumable",
        headline: "ECS cannot assume a role of the task",
        effect: Blocking,
        when: &[&["unable to assume"]],
        next_step: "Check that the role exists and trusts ecs-tasks.amazonaws.com.",
    },
    Cause {
        label: "cannot launch tasks",
        headline: "ECS cannot launch a task",
        effect: Blocking,
        when: &[&["failed to launch a task"]],
        next_step: "Correct what ECS names, then deploy again.",
    },
    Cause {
        label: "no room to roll",
        headline: "The deployment configuration lets no task start or stop",
        effect: Blocking,
        when: &[&["unable to stop or start tasks"]],
        next_step: "Raise MaximumPercent or lower MinimumHealthyPercent.",
    },
    Cause {
        label: "target unhealthy",
        headline: "The load balancer finds a target unhealthy",
        effect: Noted,
        when: &[&["is unhealthy in"]],
        next_step: "Check the health check's path and port, and the security groups.",
    },
    Cause {
        label: "tasks protected",
        headline: "Old tasks are protected from scale-in",
        effect: Noted,
        when: &[&["unable to scale in"]],
        next_step: "Lift the tasks' protection, or raise StabilizationTimeoutSeconds.",
    },
    Cause {
        label: "ECS throttled",
        headline: "The ECS scheduler is being throttled",
        effect: Noted,
        when: &[&["being throttled"]],
        next_step: "Deploy fewer services at once, or raise StabilizationTimeoutSeconds.",
    },
];
