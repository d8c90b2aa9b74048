"""What a run will create and bill, and the question whether it may."""

import re
import textwrap
from collections import Counter
from pathlib import Path

from ..script import Failure, note
from .run import (
    HANDLERS,
    REGISTERED_TEMPLATE,
    ROLES,
    SAM_TEMPLATE,
    TEMPLATES,
    TYPE_LOG_GROUP,
    TYPE_NAME,
    bucket_name,
)

BILL = """\
AWS bills for:
  Fargate tasks of 0.25 vCPU and 0.5 GB, each with a public IPv4 address, about four at a time
  Lambda time, DynamoDB requests, CloudWatch Logs, S3 storage, and the operations of a registered type
There is no load balancer, NAT gateway or instance. Expect about an hour and less than
one US dollar: that is an estimate, not a measurement.
All is deleted at the end, except ECS's service-linked role if this is the account's first cluster."""


def resource_types(template: Path) -> str:
    text = template.read_text(encoding="utf-8").partition("\nResources:\n")[2]
    counts = Counter(
        re.findall(r"^    Type: (?:AWS::)?(\S+::\S+)$", text, re.MULTILINE)
    )
    return ", ".join(f"{count} {name}" for name, count in sorted(counts.items()))


def show_plan(name: str, account: str, region: str, register: bool) -> None:
    templates = {HANDLERS: SAM_TEMPLATE} | TEMPLATES
    if register:
        templates["registered"] = REGISTERED_TEMPLATE
    made = [f"Stack {name}-{k}: {resource_types(v)}" for k, v in templates.items()]
    made += [
        f"Bucket {bucket_name(name, account)}",
        "An EventBridge rule for each request under way, and one service with no tasks",
    ]
    if register:
        made += [
            f"Stack {name}-{ROLES}: 2 IAM::Role",
            f"The private type {TYPE_NAME}, and the log group {TYPE_LOG_GROUP}",
        ]
    note(f"In account {account}, region {region}, this creates at most:")
    for it in made:
        note(textwrap.fill(it, 100, initial_indent="  ", subsequent_indent="      "))
    note(BILL)


def ask() -> None:
    try:
        answer = input("Type yes to go on: ")
    except EOFError:
        raise Failure(
            "no answer came, so nothing was changed. --yes gives one."
        ) from None
    if answer.strip().lower() != "yes":
        raise Failure("the answer was not yes, so nothing was changed.")
