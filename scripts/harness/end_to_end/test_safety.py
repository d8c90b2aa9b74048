"""The account guard and the clean-up of scripts/end-to-end, against the emulator.

From scripts/, run `python3 -m unittest harness.end_to_end.test_safety`.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import unittest
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any

from .. import tools
from ..cloud import Cloud
from ..emulator import ACCOUNT, emulated_aws
from ..script import ROOT, started
from . import functions, inventory
from .run import RUN_NAME

SCRIPT = (sys.executable, str(ROOT / "scripts/end-to-end"))
#: Another run's, which every test must leave alone.
NEIGHBOUR = "first-run-00000000-shop"
LISTS = (
    "cloudformation list-stacks --query=StackSummaries[?StackStatus!='DELETE_COMPLETE'].StackName",
    "ecs list-clusters --query=clusterArns",
    "events list-rules --query=Rules[].Name",
    "lambda list-functions --query=Functions[].FunctionName",
    "iam list-roles --query=Roles[].RoleName",
    "ec2 describe-vpcs --query=Vpcs[].VpcId",
    "logs describe-log-groups --query=logGroups[].logGroupName",
    "s3api list-buckets --query=Buckets[].Name",
    "dynamodb list-tables --query=TableNames",
)


def contents(cloud: Cloud) -> list[Any]:
    return [cloud.aws(*command.split()) for command in LISTS]


def add_neighbour(cloud: Cloud) -> None:
    properties = {"ClusterName": NEIGHBOUR}
    cluster = {"Type": "AWS::ECS::Cluster", "Properties": properties}
    body = f"--template-body={json.dumps({'Resources': {'Cluster': cluster}})}"
    cloud.aws("cloudformation", "create-stack", f"--stack-name={NEIGHBOUR}", body)
    add_rule(cloud, "stackhand-neighbour", NEIGHBOUR)


def add_rule(cloud: Cloud, name: str, function: str) -> None:
    arn = f"arn:aws:lambda:{cloud.region}:{ACCOUNT}:function:{function}"
    cloud.aws(
        "events", "put-rule", f"--name={name}", "--schedule-expression=rate(1 day)"
    )
    cloud.aws("events", "put-targets", f"--rule={name}", f"--targets=Id=one,Arn={arn}")


def is_at_rest(cloud: Cloud, run_name: str) -> bool:
    """Whether a killed run's last command has ended, and each of its stack operations."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (
                f"--stack-name={run_name}".encode()
                in (process / "cmdline").read_bytes()
            ):
                return False
    statuses = inventory.stacks(cloud, run_name).values()
    return not any(status.endswith("_IN_PROGRESS") for status in statuses)


def read_until(output: IO[str] | None, words: str) -> str:
    assert output
    seen = ""
    while words not in seen:
        line = output.readline()
        assert line, f"it ended before {words!r}:\n{seen}"
        seen += line
    return seen


class SafetyTest(unittest.TestCase):
    cloud: Cloud
    env: dict[str, str]
    before: list[Any]

    @classmethod
    def setUpClass(cls) -> None:
        binaries = tools.debug_binaries("stackhand", *functions.names())
        stack = ExitStack()
        cls.addClassCleanup(stack.close)
        work = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        cls.cloud = stack.enter_context(emulated_aws(work, tasks_exit=True))
        cls.env = cls.cloud.env | {"STACKHAND_BINARIES": str(binaries)}
        add_neighbour(cls.cloud)
        cls.before = contents(cls.cloud)

    def finish(self, *options: str, answer: str = "", **env: str) -> tuple[int, str]:
        ended = subprocess.run(
            [*SCRIPT, *options],
            env=self.env | env,
            input=answer,
            capture_output=True,
            text=True,
            timeout=600,
            check=False,
        )
        return ended.returncode, ended.stdout + ended.stderr

    def begin(self) -> Any:
        options = ("--account", ACCOUNT, "--yes")
        pipe, merged = subprocess.PIPE, subprocess.STDOUT
        return started(*SCRIPT, *options, env=self.env, stdout=pipe, stderr=merged)

    def assert_as_before(self) -> None:
        self.assertEqual(contents(self.cloud), self.before)

    def test_refusals_change_nothing(self) -> None:
        ours, other = f"--account={ACCOUNT}", "--account=111111111111"
        neighbour = f"--clean-up={NEIGHBOUR.removesuffix('-shop')}"
        for options, answer, status, words in (
            ([other, "--yes"], "", 1, f"belong to account {ACCOUNT}, not 111111111111"),
            ([other, neighbour], "", 1, f"belong to account {ACCOUNT}"),
            ([ours], "no\n", 1, "the answer was not yes"),
            ([ours], "", 1, "no answer came"),
            ([ours, "--yes", "--register"], "", 1, "no RegisterType"),
            (["--account=", "--yes"], "", 2, "12 digits"),
            ([ours, "--clean-up=first-run"], "", 2, "a run's name"),
            ([ours, "--clean-up="], "", 2, "a run's name"),
            (["--yes"], "", 2, "need --account"),
        ):
            with self.subTest(options=options, answer=answer):
                found, printed = self.finish(*options, answer=answer)
                self.assertIn(words, printed)
                self.assertEqual(found, status)
        _, printed = self.finish(ours, "--yes", AWS_ENDPOINT_URL_ECS=self.cloud.url)
        self.assertIn("unset AWS_ENDPOINT_URL_ECS", printed)
        self.assert_as_before()

    def test_a_failure_cleans_up(self) -> None:
        with tempfile.TemporaryDirectory() as broken:
            for name in ("stackhand", *functions.names()):
                Path(broken, name).symlink_to("/bin/false")
            found, printed = self.finish(
                "--account", ACCOUNT, answer="yes\n", STACKHAND_BINARIES=broken
            )
        self.assertEqual(found, 1)
        self.assertRegex(
            printed, r"(?s)AWS bills for.*Type yes.*Delete \S+-base.*not exercised"
        )
        self.assert_as_before()

    def test_signals_and_a_closed_pipe_do_not_stop_the_clean_up(self) -> None:
        with self.begin() as process:
            read_until(process.stdout, "A delete that outlasts")
            listed = ("ecs", "list-task-definitions", "--query=taskDefinitionArns")
            self.cloud.wait_for("the create to begin", lambda: self.cloud.aws(*listed))
            process.send_signal(signal.SIGINT)
            read_until(process.stdout, "Clean up")
            process.stdout.close()
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                process.send_signal(number)
            self.assertGreater(process.wait(600), 0)
        self.assert_as_before()

    def test_a_killed_run_is_cleaned_up_later_even_without_its_functions(self) -> None:
        with self.begin() as process:
            name = RUN_NAME.findall(read_until(process.stdout, "A second one"))[0]
            os.kill(process.pid, signal.SIGKILL)
        # An operation that loses its function would last until its ServiceTimeout.
        self.cloud.wait_for("the run to rest", lambda: is_at_rest(self.cloud, name))
        for function in self.cloud.aws(*LISTS[3].split()):
            self.cloud.aws("lambda", "delete-function", f"--function-name={function}")
        add_rule(self.cloud, "stackhand-left", f"{name}-handlers-Function")
        found, printed = self.finish("--account", ACCOUNT, "--clean-up", name)
        self.assertEqual(found, 0, printed)
        self.assert_as_before()
