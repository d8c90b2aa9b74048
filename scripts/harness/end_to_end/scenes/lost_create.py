"""A create whose answer CloudFormation never took, acted out on the emulator.

ministack cancels no create, and sends no Delete after a failed one. So this scene sends both
requests itself. The stack's events, by which the handler decides, are ministack's own.
"""

import json
import uuid

from ...script import expect, step
from ...stacks import Stack
from ..run import TEMPLATES, Run

EMPTY = {"Resources": {"Nothing": {"Type": "AWS::CloudFormation::WaitConditionHandle"}}}


def play(this: Run) -> None:
    step("A create whose answer came too late")
    arn, template = this.tokens["EcsClusterToken"], this.cloud.work / "empty.json"
    template.write_text(json.dumps(EMPTY), encoding="utf-8")
    stack = this.stack("lost", template, {})
    stack.create()
    send(stack, arn, RequestType="Create")
    expect("The cluster after its create", cluster_statuses(stack), ["ACTIVE"])

    # No such function exists, so the events show a failed create that has no id.
    stack.template = TEMPLATES["held"]
    stack.begin_update(ClusterToken=f"{arn}-missing")
    stack.follow("update", "UPDATE_ROLLBACK_COMPLETE", exit_status=1)
    made_up = f"{stack.name}-Cluster-1A2B3C4D5E6F"
    send(stack, arn, RequestType="Delete", PhysicalResourceId=made_up)
    this.cloud.wait_for(
        "the lost cluster to go", lambda: "ACTIVE" not in cluster_statuses(stack)
    )
    this.begin_delete(stack)


def send(stack: Stack, function: str, **fields: str) -> None:
    cloud, request = stack.cloud, str(uuid.uuid4())
    event = fields | {
        "RequestId": request,
        "StackId": stack.id,
        "LogicalResourceId": "Cluster",
        "ResourceType": "Custom::EcsCluster",
        # ministack accepts an answer that nobody waits for, as S3 does.
        "ResponseURL": f"{cloud.url}/_ministack/cfn-response/{request}",
        "ResourceProperties": {"ServiceToken": function, "ClusterName": stack.name},
    }
    named = (f"--function-name={function}", f"--payload={json.dumps(event)}")
    ended = cloud.aws("lambda", "invoke", *named, "invocation.json")
    expect("The function's error", ended.get("FunctionError"), None)


def cluster_statuses(stack: Stack) -> list[str]:
    found = stack.cloud.aws("ecs", "describe-clusters", f"--clusters={stack.name}")
    return [cluster["status"] for cluster in found["clusters"]]
