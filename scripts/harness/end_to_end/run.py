"""One run: where it is, what its things are called, and what it has found."""

import re
import secrets
from dataclasses import dataclass, field
from pathlib import Path

from ..cloud import Cloud
from ..script import ROOT
from ..stacks import Stack
from .report import Report

#: Everything that a run makes has a name that begins with the run's, and clean-up goes by that.
RUN_NAME = re.compile(r"first-run-[0-9a-f]{8}")
#: How the names end of the stacks that the others need until they are deleted.
BASE, HANDLERS, ROLES = "base", "handlers", "roles"
#: The registry type, and the log group that its role may write to. Neither can bear the run's name.
TYPE_NAME, TYPE_LOG_GROUP = "Stackhand::ECS::Service", "stackhand-ecs-service-logs"

SAM_TEMPLATE = ROOT / "sam-template.yaml"
CARGO_LAMBDA_TEMPLATE = ROOT / "cargo-lambda-template.yaml"
#: By the end of each stack's name.
TEMPLATES = {
    BASE: ROOT / "scripts/harness/base.yaml",
    "held": ROOT / "scripts/harness/held-cluster.yaml",
    "shop": ROOT / "scripts/harness/both-resources.yaml",
    "plain": ROOT / "scripts/harness/plain-service.yaml",
    "migration": ROOT / "scripts/harness/migration.yaml",
    "cancelled": ROOT / "scripts/harness/cancelled-create.yaml",
}
REGISTERED_TEMPLATE = ROOT / "scripts/harness/registered-service.yaml"


def new_name() -> str:
    return f"first-run-{secrets.token_hex(4)}"


def bucket_name(run_name: str, account: str) -> str:
    return f"{run_name}-{account}"


@dataclass
class Run:
    cloud: Cloud
    account: str
    name: str
    stackhand: Path
    report: Report
    #: The functions' ARNs, by their outputs in the SAM template.
    tokens: dict[str, str] = field(default_factory=dict)
    deleting: list[Stack] = field(default_factory=list)

    @property
    def bucket(self) -> str:
        return bucket_name(self.name, self.account)

    @property
    def soak_seconds(self) -> int:
        """Longer than a container that crashes at once is shown as running."""
        return 3 if self.cloud.is_emulated else 60

    def stack(self, suffix: str, template: Path, parameters: dict[str, str]) -> Stack:
        name = f"{self.name}-{suffix}"
        return Stack(self.cloud, self.stackhand, name, template, parameters)

    def begin_delete(self, stack: Stack) -> None:
        """A later scene checks the outcome, so that the others need not wait for it."""
        stack.begin_delete()
        self.deleting.append(stack)

    def scene_stack(self, suffix: str, **parameters: str) -> Stack:
        return self.stack(suffix, TEMPLATES[suffix], {"Run": self.name} | parameters)
