//! Why tasks stop.

use super::Effect::{Counted, Fatal, Healing, Noted};
use super::{Cause, OVER_QUOTA, RAISE_QUOTA};

pub(crate) const SCALE_IN: &str = "scaling activity initiated";

/// Stop reasons that say nothing about the deployment.
pub(crate) const BLAMELESS: &[&str] = &[
    SCALE_IN,
    "spot task was interrupted",
    "host ec2 (instance",
    "performing maintenance",
    "is in draining state",
    "container instance deregistration",
    "rebalancing initiated",
    "stopped by user",
];

/// What the scheduler's other routine stops are about, however it words them.
pub(crate) const HOUSEKEEPING: &[&str] = &[
    "scale",
    "scaling",
    "rebalanc",
    "maintenance",
    "retire",
    "patch",
    "drain",
    "spot",
    "host",
    "instance",
    "infrastructure",
    "capacity",
    "constraint",
    "deployment",
];

// What failed.
const LOGS: &[&str] = &["logger args", "logging driver", "log stream", "log group"];
const ENV_FILES: &[&str] = &["env files", "envfile"];
const SECRETS: &[&str] = &[
    "retrieve secret",
    "pull secret",
    "fetch secret",
    "fetching secret",
    "from asm",
    "ssm parameter",
    "secrets manager",
    "secretsmanager:",
    "ssm:getparameter",
];
const EFS: &[&str] = &["efs utils", "efs volume", "mount.nfs4", "mounting volume failed"];
const IMAGE: &[&str] =
    &["cannotpull", "registry auth", "pull image", "pull access", "pull command"];

// How it failed.
const DENIED: &[&str] = &[
    "accessdenied",
    "access denied",
    "denied:",
    "not authorized",
    "unauthorized:",
    "401 unauthorized",
    "403 forbidden",
    "authorization failed",
    "no basic auth credentials",
];
const UNREACHABLE: &[&str] = &[
    "connection issue",
    "network configuration",
    "i/o timeout",
    "context deadl",
    "context canceled",
    "request canceled",
    "send request failed",
    "dial tcp",
    "no such host",
    "handshake timeout",
    "connection reset",
    // Fargate kills a helper that gets no answer.
    "signal: killed",
];

const EXITED: &[&str] = &["essential container in task exited"];

/// The label of causes that progress messages give by their exit code.
pub(crate) const EXIT: &str = "exit";
/// The label of the cause whose port comes from the service's events.
pub(crate) const TARGET_HEALTH: &str = "target unhealthy";

/// The labels of the causes that may turn out to be [`FOREIGN_IMAGE`].
pub(crate) const IMAGE_DENIED: &str = "image denied";
pub(crate) const IMAGE_PULL: &str = "image pull";

pub(crate) const FOREIGN_IMAGE: Cause = Cause {
    label: IMAGE_DENIED,
    headline: "Another account's image could not be pulled",
    effect: Counted,
    when: &[IMAGE, &["no resource-based policy allows"]],
    next_step: "Allow the pull both in that repository's policy and in the execution role.",
};

pub(crate) static UNKNOWN_STOP: Cause = Cause {
    label: "stopped",
    headline: "Task stopped",
    effect: Counted,
    when: &[],
    next_step: "Look the task up with `aws ecs describe-tasks` within the hour.",
};

/// The next step that gains the log group and stream when they are known.
pub(crate) const READ_LOGS: &str = "Read that container's logs.";

/// Known from the containers' states, whatever ECS says of the one that waited.
pub(crate) static DEPENDENCY: Cause = Cause {
    label: "dependency failed",
    headline: "A container that another depends on failed",
    effect: Counted,
    when: &[],
    next_step: READ_LOGS,
};

/// Known from the container's name.
pub(crate) static AGENT: Cause = Cause {
    label: "ECS agent",
    headline: "A container that ECS adds itself failed",
    effect: Counted,
    when: &[],
    next_step: "Give the task more CPU and memory and a route to ECS, and read the agent's log: see ServiceConnectConfiguration/LogConfiguration.",
};

// For a task that has not stopped.
pub(crate) static NOT_READY: Cause = Cause {
    label: "dependency not ready",
    headline: "The task waits for a container that is not finished or not healthy",
    effect: Noted,
    when: &[],
    next_step: READ_LOGS,
};
pub(crate) static PROVISIONING: Cause = Cause {
    label: "provisioning",
    headline: "The task still waits for an instance, a network interface or a volume",
    effect: Noted,
    when: &[],
    next_step: "Check the capacity provider's maximum size and instance types, and the subnets' free addresses.",
};
pub(crate) static NOT_STARTING: Cause = Cause {
    label: "pending",
    headline: "The task's containers do not start",
    effect: Noted,
    when: &[],
    next_step: "Check the image's size, the route to its registry, and the instance's ECS agent.",
};

pub(crate) static TASK_CAUSES: &[Cause] = &[
    Cause {
        label: "wrong platform",
        headline: "Image is built for the wrong platform",
        effect: Fatal,
        when: &[&[
            "descriptor matching platform",
            "no matching manifest for",
            "no match for platform",
            "exec format error",
            "cannot be used on this platform",
        ]],
        next_step: "Build it for the task's architecture, or set RuntimePlatform to match.",
    },
    Cause {
        label: "wrong Windows version",
        headline: "The image's Windows version does not match the host's",
        effect: Fatal,
        when: &[&["does not match the host operating system", "-based image is incompatible with"]],
        next_step: "Build it on the host's Windows Server version, or set RuntimePlatform's OperatingSystemFamily.",
    },
    Cause {
        label: "not an image",
        headline: "The tag points at something other than an image",
        effect: Fatal,
        when: &[
            IMAGE,
            &[
                "media type",
                "media-type",
                "mediatype",
                "in-toto",
                "stream processor",
                "mismatched image rootfs",
                "layers from manifest don",
                "invalid rootfs",
            ],
        ],
        next_step: "It is probably an attestation. Build with --provenance=false, or turn off Docker's containerd image store, and push a new tag.",
    },
    Cause {
        label: "dependency failed",
        headline: "A container that another depends on did not become ready",
        effect: Counted,
        when: &[&["dependency graph", "container ordering dependency"]],
        next_step: "Read the logs of the container that ECS names, or raise its StartTimeout.",
    },
    Cause {
        label: "disk full",
        headline: "No disk space left",
        effect: Counted,
        when: &[&["no space left on device"]],
        next_step: "Raise EphemeralStorage or the instance's volume size, or shrink the image.",
    },
    Cause {
        label: "log daemon",
        headline: "The log driver cannot reach its daemon",
        effect: Healing,
        when: &[&["logging driver"], &["dial unix", "connection refused"]],
        next_step: "Start the log daemon first: check the log router's own logs, and the driver's address.",
    },
    Cause {
        label: "log configuration",
        headline: "The FireLens configuration could not be loaded",
        effect: Counted,
        when: &[&["firelens"], &["config"]],
        next_step: "Check FirelensConfiguration, and that the task may read its file.",
    },
    Cause {
        label: "logs denied",
        headline: "Access to the log group was denied",
        effect: Counted,
        when: &[LOGS, DENIED],
        next_step: "Allow the logs action in the task's execution role.",
    },
    Cause {
        label: "logs unreachable",
        headline: "The log service is unreachable",
        effect: Counted,
        when: &[LOGS, UNREACHABLE],
        next_step: "Give the task a route to it: a NAT gateway, a public IP or a VPC endpoint.",
    },
    Cause {
        label: "log group missing",
        headline: "Log group not found",
        effect: Counted,
        when: &[LOGS, &["does not exist", "resourcenotfound"]],
        next_step: "Create the group that awslogs-group names, or set awslogs-create-group.",
    },
    Cause {
        label: "log configuration",
        headline: "The log configuration is invalid",
        effect: Counted,
        when: &[LOGS],
        next_step: "Correct the container's LogConfiguration.",
    },
    Cause {
        label: "environment file",
        headline: "An environment file could not be read",
        effect: Counted,
        when: &[ENV_FILES],
        next_step: "Check that the object exists and that the task may read it from S3.",
    },
    Cause {
        label: "secret denied",
        headline: "Access to a secret was denied",
        effect: Counted,
        when: &[SECRETS, DENIED],
        next_step: "Let the task's execution role read the secret and use its KMS key.",
    },
    Cause {
        label: "secret missing",
        headline: "Secret not found",
        effect: Counted,
        when: &[
            SECRETS,
            &[
                "resourcenotfound",
                "parameternotfound",
                "can't find the specified secret",
                "invalid parameters",
                "invalid ssm parameters",
                "did not contain json key",
                "marked for deletion",
            ],
        ],
        next_step: "Create the secret or its key, or correct ValueFrom in the task definition.",
    },
    Cause {
        label: "secret unreachable",
        headline: "The secret store is unreachable",
        effect: Counted,
        when: &[SECRETS, UNREACHABLE],
        next_step: "Give the task a route to it: a NAT gateway, a public IP or a VPC endpoint.",
    },
    Cause {
        label: "secret unreadable",
        headline: "A secret could not be read",
        effect: Counted,
        when: &[SECRETS],
        next_step: "Check ValueFrom in the task definition, and the secret's format.",
    },
    Cause {
        label: "Docker unreachable",
        headline: "The instance's Docker daemon does not answer",
        effect: Counted,
        when: &[&["error during connect", "cannot connect to the docker daemon"]],
        next_step: "Restart Docker and the ECS agent on the instance, or replace it.",
    },
    Cause {
        label: "image rate limit",
        headline: "The registry rate-limited the image pull",
        effect: Counted,
        when: &[IMAGE, &["toomanyrequests", "too many requests", "rate limit", "rate exceeded"]],
        next_step: "Pull with RepositoryCredentials, or copy the image to ECR.",
    },
    FOREIGN_IMAGE,
    Cause {
        label: IMAGE_DENIED,
        headline: "Access to the image was denied",
        effect: Counted,
        when: &[IMAGE, DENIED],
        next_step: "Check the image name, then the execution role or RepositoryCredentials.",
    },
    Cause {
        label: "registry unreachable",
        headline: "The image registry is unreachable",
        effect: Counted,
        when: &[IMAGE, UNREACHABLE],
        next_step: "Give the task a route to it: a NAT gateway, a public IP or VPC endpoints.",
    },
    // Before "not found": a layer that goes missing on the host is no missing image.
    Cause {
        label: "image unpacking",
        headline: "The image could not be unpacked",
        effect: Counted,
        when: &[
            IMAGE,
            &[
                "failed to extract layer",
                "failed to register layer",
                "failed to unpack",
                "wrong diff id",
            ],
        ],
        next_step: "Try again; if it repeats, rebuild with --provenance=false and push a new tag.",
    },
    Cause {
        label: "image not found",
        headline: "Image not found",
        effect: Fatal,
        when: &[
            IMAGE,
            &[
                "not found",
                "manifest unknown",
                "name unknown",
                "does not exist",
                "invalid reference",
            ],
        ],
        next_step: "Push the image, or correct its name and tag in the task definition.",
    },
    Cause {
        label: IMAGE_PULL,
        headline: "The image could not be pulled",
        effect: Counted,
        when: &[IMAGE],
        next_step: "Check the image name, and that the task can reach its registry.",
    },
    Cause {
        label: "file system unresolved",
        headline: "The file system's name does not resolve",
        effect: Healing,
        when: &[EFS, &["failed to resolve"]],
        next_step: "Give it a mount target in each of the tasks' zones, with a DependsOn, and turn on the VPC's DNS hostnames.",
    },
    Cause {
        label: "directory missing",
        headline: "The file system lacks the directory to mount",
        effect: Counted,
        when: &[EFS, &["no such file or directory"]],
        next_step: "Correct RootDirectory, or mount through an access point that creates it.",
    },
    Cause {
        label: "mount denied",
        headline: "The file system refused the mount",
        effect: Counted,
        when: &[EFS, &["access denied", "permission denied"]],
        next_step: "Check its policy and access point, the task role, and the volume's IAM and TransitEncryption settings.",
    },
    Cause {
        label: "file system unreachable",
        headline: "The file system is unreachable",
        effect: Counted,
        when: &[EFS, &["timeout", "timed out", "mount system call failed"]],
        next_step: "Allow TCP 2049 from the task's security group to the mount target's, in both groups.",
    },
    Cause {
        label: "mount reset",
        headline: "The file system dropped the connection",
        effect: Healing,
        when: &[EFS, &["connection reset"]],
        next_step: "Check that its mount targets are available, and the volume's TransitEncryption.",
    },
    Cause {
        label: "EBS volume",
        headline: "The EBS volume could not be attached",
        effect: Counted,
        when: &[&["ebs volume"]],
        next_step: "Check the volume's RoleArn, KmsKeyId, snapshot and FilesystemType.",
    },
    Cause {
        label: "bind mount",
        headline: "A mount point could not be set up",
        effect: Counted,
        when: &[&["rootfs_linux.go", "error mounting"]],
        next_step: "Check that the mount's source exists and is of the same kind as its target, and ReadonlyRootFilesystem.",
    },
    Cause {
        label: "port in use",
        headline: "The host port is taken on the instance",
        effect: Counted,
        when: &[&[
            "port is already allocated",
            "address already in use",
            "programming external connectivity",
        ]],
        next_step: "Use a dynamic host port, or stop whatever holds that one outside ECS.",
    },
    Cause {
        label: "no free addresses",
        headline: "The subnet has no free addresses",
        effect: Counted,
        when: &[&["insufficientfreeaddresses", "enough free addresses"]],
        next_step: "Give the service larger or more subnets.",
    },
    Cause {
        label: "network setup",
        headline: "The task's network could not be set up",
        effect: Counted,
        when: &[&[
            "failed to configure eni",
            "network namespace",
            "cni setup",
            "add network failed",
        ]],
        next_step: "Try again; if it repeats, update the instance's ECS agent or replace the instance.",
    },
    Cause {
        label: "volume",
        headline: "A volume could not be mounted",
        effect: Counted,
        when: &[&["efs utils", "efs volume", "fsx", "cannotcreatevolume", "mounting volume"]],
        next_step: "Check the volume's settings, permissions and security groups.",
    },
    Cause {
        label: "network interface",
        headline: "The task got no network interface",
        effect: Counted,
        when: &[&["network interface"]],
        next_step: "Check the subnets' free addresses and the network interface quota.",
    },
    Cause {
        label: "not placed",
        headline: "No instance had room for the task",
        effect: Counted,
        when: &[&[
            "resource:cpu",
            "resource:memory",
            "resource:ports",
            "resource:eni",
            "resource:gpu",
            "empty capacity provider",
        ]],
        next_step: "Check the capacity provider's maximum size and instance type.",
    },
    Cause {
        label: "quota reached",
        headline: "An account quota kept the task from starting",
        effect: Counted,
        when: &[OVER_QUOTA],
        next_step: RAISE_QUOTA,
    },
    Cause {
        label: "out of memory",
        headline: "Out of memory",
        effect: Counted,
        when: &[&["outofmemory", "due to memory usage"]],
        next_step: "Raise Memory in the task definition, or make the container use less.",
    },
    Cause {
        label: "runtime timeout",
        headline: "The container runtime timed out",
        effect: Counted,
        when: &[&["dockertimeouterror", "containerruntimetimeouterror"]],
        next_step: "Check the instance's disk, load and network, and the image's size.",
    },
    Cause {
        label: "cannot start",
        headline: "The container could not start",
        effect: Counted,
        when: &[&["cannotstartcontainer", "cannotcreatecontainer"]],
        next_step: "Check its EntryPoint, Command, user and mounts.",
    },
    Cause {
        label: TARGET_HEALTH,
        headline: "Load balancer health check failed",
        effect: Counted,
        when: &[&["elb health check", "lattice health check"]],
        next_step: "Check the health check's path and port, the security groups and HealthCheckGracePeriodSeconds.",
    },
    Cause {
        label: "container unhealthy",
        headline: "Container health check failed",
        effect: Counted,
        when: &[&["container health check"]],
        next_step: "Run the HealthCheck command in the container, and allow a long enough StartPeriod.",
    },
    Cause {
        label: EXIT,
        headline: "Essential container exited without an error",
        effect: Counted,
        when: &[EXITED, &["(exit code 0)"]],
        next_step: "Keep its process in the foreground, or mark it Essential: false.",
    },
    Cause {
        label: EXIT,
        headline: "Essential container exited",
        effect: Counted,
        when: &[EXITED],
        next_step: READ_LOGS,
    },
];
