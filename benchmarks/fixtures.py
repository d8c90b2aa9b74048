"""One Fargate service: its properties, ECS's view of it, and CloudFormation's events."""

import time
import uuid
from typing import Any

from .signature import Credentials

Json = dict[str, Any]

REGION, ACCOUNT = "us-east-1", "123456789012"
ECS = f"arn:aws:ecs:{REGION}:{ACCOUNT}"
FUNCTION_ARN = f"arn:aws:lambda:{REGION}:{ACCOUNT}:function:handler"
STACKS = f"arn:aws:cloudformation:{REGION}:{ACCOUNT}:stack/shop"
SERVICE_ARN = f"{ECS}:service/main/web"
DEFINITION = f"{ECS}:task-definition/web:1"
SUBNETS = [f"subnet-0123456789abcdef{n}" for n in range(3)]
GROUPS = ["sg-0123456789abcdef0"]
TARGETS = f"arn:aws:elasticloadbalancing:{REGION}:{ACCOUNT}:targetgroup/web/5f1d3c"

#: What a template states, and a READ must give back.
PROPERTIES: Json = {
    "ServiceName": "web",
    "TaskDefinition": DEFINITION,
    "DesiredCount": 2,
    "LaunchType": "FARGATE",
    "NetworkConfiguration": {
        "AwsvpcConfiguration": {
            "AssignPublicIp": "DISABLED",
            "SecurityGroups": GROUPS,
            "Subnets": SUBNETS,
        }
    },
    "LoadBalancers": [
        {"ContainerName": "web", "ContainerPort": 80, "TargetGroupArn": TARGETS}
    ],
    "Tags": [{"Key": "team", "Value": "shop"}],
}


def answers() -> dict[str, Json]:
    """By operation. The service is steady from the first look, so nobody waits."""
    long_ago, deployment = time.time() - 3600, "ecs-svc/1234567890123456789"
    network = {"assignPublicIp": "DISABLED", "securityGroups": GROUPS}
    shared = {
        "taskDefinition": DEFINITION,
        "desiredCount": 2,
        "pendingCount": 0,
        "runningCount": 2,
        "createdAt": long_ago,
        "launchType": "FARGATE",
        "networkConfiguration": {"awsvpcConfiguration": network | {"subnets": SUBNETS}},
    }
    primary = {"id": deployment, "status": "PRIMARY", "rolloutState": "COMPLETED"}
    steady = "(service web) has reached a steady state."
    service = shared | {
        "serviceArn": SERVICE_ARN,
        "serviceName": "web",
        "clusterArn": f"{ECS}:cluster/main",
        "status": "ACTIVE",
        "schedulingStrategy": "REPLICA",
        "deployments": [shared | primary],
        "loadBalancers": [
            {"containerName": "web", "containerPort": 80, "targetGroupArn": TARGETS}
        ],
        "tags": [{"key": "team", "value": "shop"}],
        "events": [
            {"id": str(uuid.UUID(int=n)), "createdAt": long_ago, "message": steady}
            for n in range(10)
        ],
    }
    arns = [f"{ECS}:task/main/{n:032x}" for n in range(2)]
    task = {
        "taskDefinitionArn": DEFINITION,
        "startedBy": deployment,
        "startedAt": long_ago,
        "lastStatus": "RUNNING",
        "desiredStatus": "RUNNING",
        "healthStatus": "HEALTHY",
    }
    return {
        "CreateService": {"service": service},
        "DescribeServices": {"services": [service], "failures": []},
        "ListTasks": {"taskArns": arns},
        "DescribeTasks": {"tasks": [task | {"taskArn": arn} for arn in arns]},
        "PutRule": {"RuleArn": f"arn:aws:events:{REGION}:{ACCOUNT}:rule/any"},
        "DeleteRule": {},
    }


def read_event(caller: Credentials) -> Json:
    return {
        "action": "READ",
        "awsAccountId": ACCOUNT,
        "bearerToken": str(uuid.uuid4()),
        "region": REGION,
        "resourceType": "Stackhand::ECS::Service",
        "resourceTypeVersion": "00000001",
        "stackId": f"{STACKS}/{uuid.UUID(int=1)}",
        "requestData": {
            "callerCredentials": {
                "accessKeyId": caller.key,
                "secretAccessKey": caller.secret,
                "sessionToken": caller.token,
            },
            "logicalResourceId": "Web",
            "resourceProperties": {"ServiceArn": SERVICE_ARN},
        },
    }


def create_event(bucket: str) -> Json:
    """Of a new stack, so that the table holds no history of its resource."""
    date = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    query = f"X-Amz-Date={date}&X-Amz-Expires=7200&X-Amz-Signature={uuid.uuid4().hex}"
    stated = {"ServiceToken": FUNCTION_ARN, "Cluster": "main"} | PROPERTIES
    return {
        "RequestType": "Create",
        "ServiceToken": FUNCTION_ARN,
        "ResponseURL": f"https://{bucket}/response?{query}",
        "StackId": f"{STACKS}/{uuid.uuid4()}",
        "RequestId": str(uuid.uuid4()),
        "LogicalResourceId": "Web",
        "ResourceType": "Custom::EcsService",
        "ResourceProperties": _stringified(stated),
    }


def _stringified(value: object) -> object:
    """CloudFormation turns every scalar into a string."""
    if isinstance(value, dict):
        return {key: _stringified(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_stringified(item) for item in value]
    return str(value)
