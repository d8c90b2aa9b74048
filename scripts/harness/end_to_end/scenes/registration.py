"""Registers the service's type as docs/registry.md says, and uses it. No emulator can."""

from typing import Any

from ...cloud import Cloud
from ...script import ROOT, Failure, expect, run, step
from ...stacks import Stack
from .. import functions, inventory, points
from ..run import REGISTERED_TEMPLATE, ROLES, TYPE_LOG_GROUP, TYPE_NAME, Run
from .checks import describe_service

POINTS = (points.PACKAGE, points.HANDLER_RUNS, points.TYPE_ROLES, points.DRIFT)
PACKAGE = "stackhand-ecs-service"


def check_unused(cloud: Cloud) -> None:
    """The clean-up removes the type and its log group, so they must be the run's own."""
    if cloud.is_emulated:
        raise Failure("the emulator has no RegisterType, so leave out --register")
    found = inventory.registered_type(cloud)
    if found and found.get("DeprecatedStatus") != "DEPRECATED":
        raise Failure(
            f"{TYPE_NAME} is registered here already, so leave out --register"
        )
    if TYPE_LOG_GROUP in cloud.log_groups(TYPE_LOG_GROUP):
        raise Failure(
            f"the log group {TYPE_LOG_GROUP} exists: delete it, or leave out --register"
        )


def play(this: Run) -> None:
    step(f"Register {TYPE_NAME}")
    register(this)
    step("Use it")
    cloud = this.cloud
    stack = this.stack("registered", REGISTERED_TEMPLATE, {"Run": this.name})
    # A failure here does not say which point is at fault, so it contradicts none.
    stack.create()
    service = describe_service(
        cloud, f"{this.name}-shared", stack.outputs()["ServiceArn"]
    )
    expect("The running tasks", service and service["runningCount"], 1)
    this.report.record(
        points.HANDLER_RUNS, True, "it created a service, whose task runs"
    )
    check_drift(this, stack)
    stack.delete()
    logged = TYPE_LOG_GROUP in cloud.log_groups(TYPE_LOG_GROUP)
    lines = len(cloud.log_messages(TYPE_LOG_GROUP)) if logged else 0
    this.report.record(
        points.TYPE_ROLES, lines > 0, f"a create and a delete logged {lines} lines"
    )


def register(this: Run) -> None:
    cloud, out = this.cloud, this.cloud.work / "package"
    binary = cloud.work / functions.LAMBDA_DIR / "ecs-service/bootstrap"
    package = (
        "package",
        ROOT / "handlers/ecs-service",
        "--binary",
        binary,
        "--out",
        out,
    )
    run(this.stackhand, *package)
    check_unused(cloud)
    passable = {"PassableRoles": f"{this.name}/*"}
    roles = this.stack(ROLES, out / f"{PACKAGE}-roles.yaml", passable)
    roles.create()
    outputs, url = roles.outputs(), f"s3://{this.bucket}/{PACKAGE}.zip"
    cloud.aws_text(
        "s3", "cp", out / f"{PACKAGE}.zip", url, seconds=cloud.operation_seconds
    )
    token = cloud.aws(
        "cloudformation",
        "register-type",
        "--type=RESOURCE",
        f"--type-name={TYPE_NAME}",
        f"--schema-handler-package={url}",
        f"--execution-role-arn={outputs['ExecutionRoleArn']}",
        f"--logging-config=LogRoleArn={outputs['LogRoleArn']},LogGroupName={outputs['LogGroupName']}",
    )["RegistrationToken"]

    def ended() -> Any:
        named = f"--registration-token={token}"
        found = cloud.aws("cloudformation", "describe-type-registration", named)
        return None if found["ProgressStatus"] == "IN_PROGRESS" else found

    result = cloud.wait_for("the registration to end", ended)
    accepted = result["ProgressStatus"] == "COMPLETE"
    this.report.record(points.PACKAGE, accepted, result["Description"])
    if not accepted:
        raise Failure(f"the registration failed: {result['Description']}")


def check_drift(this: Run, stack: Stack) -> None:
    cloud, named = this.cloud, f"--stack-name={stack.id}"
    detect = ("detect-stack-resource-drift", named, "--logical-resource-id=Service")
    drift = cloud.aws("cloudformation", *detect)["StackResourceDrift"]
    status = drift["StackResourceDriftStatus"]
    if status not in ("IN_SYNC", "MODIFIED"):
        this.report.skip(points.DRIFT, f"CloudFormation answered {status}")
        return
    paths = [it["PropertyPath"] for it in drift.get("PropertyDifferences", [])]
    matched = not {"/Cluster", "/TaskDefinition"} & set(paths)
    this.report.record(points.DRIFT, matched, f"{status}, with differences in {paths}")
