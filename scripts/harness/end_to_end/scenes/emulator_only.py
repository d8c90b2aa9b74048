"""What would cost more on AWS than it shows: the Fargate example, and `cargo lambda deploy`."""

import os
from pathlib import Path

from ... import tools
from ...script import ROOT, expect, run, step
from .. import functions
from ..run import CARGO_LAMBDA_TEMPLATE, HANDLERS, ROLES, TEMPLATES, Run
from .checks import describe_service
from .deployments import expect_live


def fargate_example(this: Run) -> None:
    """Only this one: ministack lacks the other's AWS::ECS::CapacityProvider."""
    step("examples/fargate-service.yaml")
    # With no tasks, which spares its minute of soaking.
    parameters = {"HandlerStack": f"{this.name}-{HANDLERS}", "DesiredCount": "0"}
    stack = this.stack("example", ROOT / "examples/fargate-service.yaml", parameters)
    stack.create()
    outputs = stack.outputs()
    service = describe_service(
        this.cloud, outputs["ClusterName"], outputs["ServiceName"]
    )
    expect("The service's status", service["status"], "ACTIVE")
    expect("The number of target groups", len(service["loadBalancers"]), 1)
    this.begin_delete(stack)


def cargo_lambda_deploy(this: Run) -> None:
    """A second pair of functions, each with a role and a table of its own."""
    step("cargo lambda deploy")
    service = deploy(this, "ecs-service", passable_roles=f"{this.name}/*")
    cluster = deploy(this, "ecs-cluster", passable_roles="none")
    parameters = {
        "Run": this.name,
        "SoakSeconds": "0",
        "ServiceToken": service,
        "ClusterToken": cluster,
    }
    stack = this.stack("second-shop", TEMPLATES["shop"], parameters)
    stack.create()
    expect_live(stack, "one")
    for function in (service, cluster):
        functions.check_table(this, function)
    this.begin_delete(stack)


def deploy(this: Run, handler: str, passable_roles: str) -> str:
    cloud = this.cloud
    parameters = {"Handler": handler, "PassableRoles": passable_roles}
    support = this.stack(f"{handler}-{ROLES}", CARGO_LAMBDA_TEMPLATE, parameters)
    support.create()
    outputs = support.outputs()
    # It runs `cargo metadata`, which needs the toolchain in the real home folder.
    env = cloud.env | {
        "CARGO_HOME": os.environ.get("CARGO_HOME", str(Path.home() / ".cargo")),
        "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")),
    }
    run(
        tools.builders() / "cargo-lambda",
        "lambda",
        "deploy",
        f"--endpoint-url={cloud.url}",
        f"--lambda-dir={cloud.work / functions.LAMBDA_DIR}",
        f"--role={outputs['Role']}",
        f"--env-var=STACKHAND_TABLE={outputs['Table']}",
        "--timeout=900",
        "--memory=256",
        "--log-retention=30",
        handler,
        env=env,
    )
    made = functions.configuration(cloud, handler)
    expect("The runtime", made["Runtime"], "provided.al2023")
    expect("The timeout", made["Timeout"], 900)
    cloud.aws(
        "lambda",
        "add-permission",
        f"--function-name={handler}",
        "--statement-id=wake-ups",
        "--action=lambda:InvokeFunction",
        "--principal=events.amazonaws.com",
        f"--source-arn=arn:aws:events:{cloud.region}:{this.account}:rule/stackhand-*",
    )
    return str(made["FunctionArn"])
