"""ministack, with tasks that end. Run it with the Python that has ministack.

Without Docker its tasks run for ever, so it could show no crash and no migration. No command is
run here either. A second after a task starts, its first container logs what its command would
`echo`, and exits if the command ends in `exit N`. A task outside a service always exits.

Its events also lack ResourceProperties, so a custom resource's get those of its latest request.
"""

import contextvars
import html
import importlib
import json
import re
import threading
from typing import Any

LIFETIME_SECONDS = 1.0
STACKS = "ministack.services.cloudformation"
EVENT = re.compile("<StackId>(.*?)<.*?<LogicalResourceId>(.*?)</LogicalResourceId>")


def act_out(ecs: Any, task: Any, container: Any, command: str) -> None:
    log = ecs._awslogs_config(container, task["taskArn"].rpartition("/")[2], "")
    if log and ecs._ensure_awslogs_stream(log):
        for line in re.findall(r"\becho ([^;]*)", command):
            ecs._emit_awslogs_event(log, line)
    code = re.search(r"\bexit (\d+)$", command)
    if code or not task["_deployment_id"]:
        ecs._mark_task_stopped(
            task["taskArn"],
            task,
            "Essential container in task exited",
            "EssentialContainerExited",
            exit_code=int(code[1]) if code else 0,
        )


def start(ecs: Any, task: Any) -> None:
    # As on AWS. The handlers know a deployment's tasks by it.
    task["startedBy"] = task["_deployment_id"] or task["startedBy"]
    definition = ecs._task_defs[ecs._resolve_td_key(task["taskDefinitionArn"])]
    container = definition["containerDefinitions"][0]
    overrides = task["overrides"].get("containerOverrides", [])
    override = ecs._container_override_for(overrides, container["name"]) or {}
    command = " ".join(override.get("command") or container.get("command") or [])
    # The context holds the request's account and region.
    arguments = (act_out, ecs, task, container, command)
    timer = threading.Timer(LIFETIME_SECONDS, contextvars.copy_context().run, arguments)
    timer.daemon = True
    timer.start()


def show_properties() -> None:
    custom: Any = importlib.import_module(f"{STACKS}.custom_resource")
    actions = importlib.import_module(f"{STACKS}.handlers")._ACTION_HANDLERS
    invoke, describe = custom.invoke_custom_resource, actions["DescribeStackEvents"]
    sent: dict[tuple[str, str], str] = {}

    def record(*request: Any, **options: Any) -> Any:
        _, name, properties, _, stack_id, *_ = request
        sent[stack_id, name] = html.escape(json.dumps(properties))
        return invoke(*request, **options)

    def add(event: re.Match[str]) -> str:
        found = sent.get((event[1], event[2]))
        tagged = f"<ResourceProperties>{found}</ResourceProperties>"
        return event[0] + (tagged if found else "")

    def describe_events(request: Any) -> Any:
        status, headers, body = describe(request)
        return status, headers, EVENT.sub(add, body.decode()).encode()

    custom.invoke_custom_resource = record
    actions["DescribeStackEvents"] = describe_events


def main() -> None:
    app = importlib.import_module("ministack.app")
    ecs: Any = importlib.import_module("ministack.services.ecs")
    original = ecs._run_task

    def run_task(request: Any) -> Any:
        response = original(request)
        for task in json.loads(response[2]).get("tasks", []):
            start(ecs, ecs._tasks[task["taskArn"]])
        return response

    ecs._run_task = ecs._ACTION_MAP["RunTask"] = run_task
    show_properties()
    app.main()


if __name__ == "__main__":
    main()
