"""Deletes what a run made. It goes by names, so it also works after a run that was killed."""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ..cloud import Cloud
from ..script import Failure
from . import console, inventory
from .run import BASE, HANDLERS, ROLES, TYPE_LOG_GROUP, TYPE_NAME, bucket_name

ENDING_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
DELETE_TRIES = 3


@dataclass(frozen=True)
class CleanUp:
    cloud: Cloud
    account: str
    run_name: str

    @property
    def command(self) -> str:
        where = f"--account {self.account} --region {self.cloud.region}"
        return f"scripts/end-to-end {where} --clean-up {self.run_name}"

    @contextmanager
    def on_exit(self) -> Iterator[None]:
        """Cleans up however the block ends. From then on, signals are ignored."""
        for number in ENDING_SIGNALS:
            signal.signal(number, lambda number, _: _exit_once(number))
        earlier = ""
        try:
            try:
                yield
            finally:
                _ignore_signals()
        except Failure as failure:
            earlier = f"{failure}\nAfter that, "
            raise
        finally:
            try:
                self.run()
            except Failure as failure:
                raise Failure(f"{earlier}{failure}") from None

    def run(self) -> None:
        """A part that fails does not hold up the others."""
        console.step(f"Clean up {self.run_name}")
        problems = []
        for part in (
            self._delete_stacks_and_type,
            self._delete_clusters,
            self._delete_rules,
            self._delete_task_definitions,
            self._delete_log_groups,
            self._delete_bucket,
        ):
            try:
                part()
            except Failure as failure:
                problems.append(str(failure).rstrip())
        if problems:
            again = (
                f"Something may be left, and billed. To try again:\n  {self.command}"
            )
            raise Failure("\n".join(["the clean-up did not finish.", *problems, again]))
        console.note("Nothing is left")

    def _stacks(self) -> dict[str, str]:
        return inventory.stacks(self.cloud, self.run_name)

    def _is_support(self, stack: str) -> bool:
        return stack.rpartition("-")[2] in (BASE, HANDLERS, ROLES)

    def _delete_stacks_and_type(self) -> None:
        """Stops at a failure, since a stack whose function or type has gone cannot be deleted."""
        try:
            self._delete_stacks(support=False)
        except Failure as failure:
            console.note(f"{failure}\nEmpty their clusters, and try again")
            self._empty_clusters()
            self._delete_stacks(support=False, abandon_ours=True)
        # A cancelled create may have left a service in the shared cluster.
        self._empty_clusters()
        self._deregister_type()
        self._delete_stacks(support=True)

    def _delete_stacks(self, support: bool, abandon_ours: bool = False) -> None:
        deadline = time.monotonic() + self.cloud.operation_seconds
        tries: dict[str, int] = {}
        while left := {
            k: v for k, v in self._stacks().items() if self._is_support(k) == support
        }:
            idle = [name for name, status in left.items() if self._can_delete(status)]
            spent = [name for name in idle if tries.get(name, 0) >= DELETE_TRIES]
            if len(spent) == len(left) or time.monotonic() > deadline:
                listed = ", ".join(f"{name} ({it})" for name, it in left.items())
                raise Failure(f"These stacks are left: {listed}")
            for name, status in left.items():
                named = f"--stack-name={name}"
                if status == "UPDATE_IN_PROGRESS":
                    self._cloudformation("cancel-update-stack", named)
                elif name in idle and name not in spent:
                    tries[name] = tries.get(name, 0) + 1
                    console.note(f"Delete {name}")
                    stuck = abandon_ours and status == "DELETE_FAILED"
                    retain = self._retain_options(name) if stuck else []
                    self._cloudformation("delete-stack", named, *retain)
            time.sleep(self.cloud.pause_seconds)

    def _can_delete(self, status: str) -> bool:
        # The emulator would go on creating what it has just deleted.
        if status == "CREATE_IN_PROGRESS":
            return not self.cloud.is_emulated
        return status == "REVIEW_IN_PROGRESS" or not status.endswith("_IN_PROGRESS")

    def _cloudformation(self, *arguments: str) -> None:
        """The stack may have moved on since it was listed. The next round sees that."""
        self.cloud.aws_unless("ValidationError", "cloudformation", *arguments)

    def _retain_options(self, stack: str) -> list[str]:
        """Passes over our own resources that failed to delete: the other parts remove those."""
        named = f"--stack-name={stack}"
        found = self.cloud.aws("cloudformation", "describe-stack-resources", named)
        ours = [
            it["LogicalResourceId"]
            for it in found["StackResources"]
            if it["ResourceStatus"] == "DELETE_FAILED"
            and not it["ResourceType"].startswith("AWS::")
        ]
        return ["--retain-resources", *ours] if ours else []

    def _empty_clusters(self) -> None:
        for cluster in inventory.clusters(self.cloud, self.run_name):
            self._empty(f"--cluster={cluster}")

    def _empty(self, cluster: str) -> None:
        aws = self.cloud.aws
        for service in aws("ecs", "list-services", cluster)["serviceArns"]:
            console.note(f"Delete {service}")
            aws("ecs", "delete-service", cluster, f"--service={service}", "--force")
        for task in aws("ecs", "list-tasks", cluster)["taskArns"]:
            aws("ecs", "stop-task", cluster, f"--task={task}")

    def _delete_clusters(self) -> None:
        deadline = time.monotonic() + self.cloud.operation_seconds
        while left := inventory.clusters(self.cloud, self.run_name):
            if time.monotonic() > deadline:
                raise Failure(f"These clusters are left: {', '.join(left)}")
            for cluster in (f"--cluster={arn}" for arn in left):
                self._empty(cluster)
                # Refused while services drain and tasks stop.
                self.cloud.aws_unless(
                    "ClusterContains", "ecs", "delete-cluster", cluster
                )
            time.sleep(self.cloud.pause_seconds)

    def _deregister_type(self) -> None:
        if f"{self.run_name}-{ROLES}" not in self._stacks():
            return
        aws, named = self.cloud.aws, ("--type=RESOURCE", f"--type-name={TYPE_NAME}")
        under_way = (
            "list-type-registrations",
            *named,
            "--registration-status-filter=IN_PROGRESS",
        )
        self.cloud.wait_for(
            "the registration to end",
            lambda: not aws("cloudformation", *under_way)["RegistrationTokenList"],
        )
        found = inventory.registered_type(self.cloud)
        if found and f":role/{self.run_name}-" not in found.get("ExecutionRoleArn", ""):
            console.note(f"{TYPE_NAME} stays: someone else has registered it")
            return
        if found and found.get("DeprecatedStatus") != "DEPRECATED":
            aws("cloudformation", "deregister-type", *named)
        group = f"--log-group-name={TYPE_LOG_GROUP}"
        self.cloud.aws_unless("ResourceNotFound", "logs", "delete-log-group", group)

    def _delete_rules(self) -> None:
        for rule, targets in inventory.rules(self.cloud, self.run_name).items():
            ids = [target["Id"] for target in targets]
            remove = ("remove-targets", f"--rule={rule}", "--ids", *ids)
            self.cloud.aws_unless("ResourceNotFound", "events", *remove)
            self.cloud.aws("events", "delete-rule", f"--name={rule}")

    def _delete_task_definitions(self) -> None:
        """CloudFormation only deregisters them."""
        arns = inventory.inactive_task_definitions(self.cloud, self.run_name)
        for start in range(0, len(arns), 10):
            batch = ("--task-definitions", *arns[start : start + 10])
            self.cloud.aws("ecs", "delete-task-definitions", *batch)

    def _delete_log_groups(self) -> None:
        """A function's last lines can bring its group back."""
        for group in self.cloud.log_groups(self.run_name):
            self.cloud.aws("logs", "delete-log-group", f"--log-group-name={group}")

    def _delete_bucket(self) -> None:
        bucket = bucket_name(self.run_name, self.account)
        if bucket in self.cloud.aws("s3api", "list-buckets", "--query=Buckets[].Name"):
            self.cloud.aws_text("s3", "rb", "--force", f"s3://{bucket}")


def _ignore_signals() -> None:
    for number in ENDING_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def _exit_once(number: int) -> None:
    _ignore_signals()
    sys.exit(128 + number)
