"""One region of AWS, or of an emulator, as the AWS CLI reaches it."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .script import Failure, T, Word, run, wait_for


@dataclass(frozen=True)
class Cloud:
    #: An emulator's address. Empty for AWS.
    url: str
    region: str
    #: A whole environment, in which every AWS client talks to this cloud.
    env: dict[str, str]
    work: Path
    cli: Path

    @property
    def is_emulated(self) -> bool:
        return bool(self.url)

    @property
    def operation_seconds(self) -> int:
        """How long a stack operation may take. A busy emulator can miss a wake-up."""
        return 300 if self.is_emulated else 1800

    @property
    def pause_seconds(self) -> int:
        """A pace of polls that AWS does not throttle."""
        return 1 if self.is_emulated else 10

    def wait_for(self, what: str, look: Callable[[], T | None]) -> T:
        return wait_for(what, look, self.operation_seconds, self.pause_seconds)

    def aws_text(self, *arguments: Word, seconds: int = 180) -> str:
        endpoint = ["--endpoint-url", self.url] if self.url else []
        command = (self.cli, *endpoint, "--output", "json", *arguments)
        return run(*command, env=self.env, cwd=self.work, seconds=seconds)

    def aws(self, *arguments: Word) -> Any:
        return json.loads(self.aws_text(*arguments) or "null")

    def aws_unless(self, error_code: str, *arguments: Word) -> Any:
        """None if AWS answers with an error whose code begins like this."""
        try:
            return self.aws(*arguments)
        except Failure as failure:
            if f"An error occurred ({error_code}" in str(failure):
                return None
            raise

    def log_groups(self, containing: str = "") -> list[str]:
        only = [f"--log-group-name-pattern={containing}"] if containing else []
        found = self.aws("logs", "describe-log-groups", *only)["logGroups"]
        return [it["logGroupName"] for it in found if containing in it["logGroupName"]]

    def function_logs(self, containing: str = "") -> str:
        """What every function has logged in the invocations that have ended."""
        groups = self.log_groups(containing)
        events = [event for group in groups for event in self._log_events(group)]
        events.sort(key=lambda event: event["timestamp"])
        return "\n".join(event["message"].rstrip() for event in events)

    def log_messages(self, group: str) -> list[str]:
        return [event["message"] for event in self._log_events(group)]

    def _log_events(self, group: str) -> Any:
        found = self.aws("logs", "filter-log-events", "--log-group-name", group)
        return found["events"]
