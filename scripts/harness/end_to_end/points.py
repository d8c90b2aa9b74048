"""What only AWS can confirm: each point, and the page under docs/ that leaves it open."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Point:
    #: Empty for an assumption of the code that no page states.
    page: str
    claim: str
    #: Why no scene tries it. Empty if one does.
    untried: str = ""


DEPLOYS = Point("deployment", "The SAM template deploys, and its functions answer")
ROLES = Point(
    "deployment", "The roles' patterns and conditions allow the scenes' calls"
)
TABLE = Point("deployment", "The table's policy keeps other readers out")
WAKE_UP = Point(
    "deployment", "EventBridge may invoke a function, and resumes its operation"
)
CRASH_LOOP = Point(
    "ecs-service-deployments", "A crash loop fails with its cause, and is rolled back"
)
LOG_LINES = Point(
    "failure-causes", "A container's last lines have arrived when they are read"
)
RESETS = Point(
    "ecs-service", "Removing the tag options or DeploymentConfiguration resets them"
)
CONFIGURATION = Point("ecs-cluster", "An empty Configuration clears the old one")
CANCELLED = Point("guarantees", "What a cancelled create made is deleted")
MIGRATION = Point(
    "ecs-task", "A migration runs once, before the service, and not in a rollback"
)
WHY = Point(
    "why-and-wait", "why names the container behind a plain service's crash loop"
)
WAIT_CANCELS = Point("why-and-wait", "wait --cancel ends that update")
EVENT_ID = Point("", "A plain service's first update event has its physical id")
ROLLBACK_TOKEN = Point("", "An automatic rollback's events bear the operation's token")
PACKAGE = Point("registry", "The registry accepts provided.al2023 and language: rust")
HANDLER_RUNS = Point(
    "registry", "The code in handler.zip runs, on x86_64, with enough memory and time"
)
TYPE_ROLES = Point(
    "registry", "The two roles' trust conditions and log permissions suffice"
)
DRIFT = Point(
    "registry", "Drift detection applies the transforms of Cluster and TaskDefinition"
)

BY_HAND = "no scene does this"
NEEDS_EC2 = "it needs EC2 instances"
NO_BALANCER = "it needs a load balancer"

ALL = (
    DEPLOYS,
    ROLES,
    TABLE,
    WAKE_UP,
    CRASH_LOOP,
    LOG_LINES,
    RESETS,
    CONFIGURATION,
    CANCELLED,
    MIGRATION,
    WHY,
    WAIT_CANCELS,
    EVENT_ID,
    ROLLBACK_TOKEN,
    PACKAGE,
    HANDLER_RUNS,
    TYPE_ROLES,
    DRIFT,
    Point("registry", "Publishing to the public registry works", "it would be public"),
    Point(
        "deployment",
        "The deployer's permissions suffice",
        "the run has the caller's rights",
    ),
    Point("deployment", "sam deploy and cargo lambda deploy work", BY_HAND),
    Point("deployment", "EventBridge Scheduler resumes an operation", BY_HAND),
    Point("deployment", "Moving a service to our types, and back, works", BY_HAND),
    Point("deployment", "The Fargate example deploys", NO_BALANCER),
    Point("deployment", "The EC2 example deploys and deletes", NEEDS_EC2),
    Point("cdk", "The CDK example deploys", NO_BALANCER),
    Point("ecs-service", "The other properties are reset when removed", BY_HAND),
    Point(
        "ecs-service", "An empty NetworkConfiguration removes the old one", NEEDS_EC2
    ),
    Point(
        "why-and-wait",
        "The read-only policy suffices",
        "the run has the caller's rights",
    ),
    Point(
        "why-and-wait",
        "What a cancel does when rollback is disabled",
        "the stack could hang for hours",
    ),
    Point(
        "ecs-task",
        "A client token that found no room can later start a task",
        NEEDS_EC2,
    ),
    Point("command-line", "invoke works against AWS", BY_HAND),
    Point("", "A daemon on an empty cluster looks stable", BY_HAND),
    Point(
        "",
        "Retries and duplicates of requests, and the life of client tokens",
        "AWS decides when they happen",
    ),
    Point("", "A response URL's date is when its request was sent", BY_HAND),
    Point("", "EventBridge's size limit and quotas", "the run stays far below them"),
    Point("", "Hooks: their requests, registration and part in a rollback", BY_HAND),
)
