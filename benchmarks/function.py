"""Plays Lambda for one process: starts it, hands it events and times its answers."""

import json
import os
import queue
import re
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.script import Failure, Word, started

from .fixtures import FUNCTION_ARN, REGION, Json
from .loopback import Request, Response, serving
from .signature import Credentials

PATIENCE_SECONDS = 60
#: The function's own role, which signs a `Custom::` resource's calls.
ROLE = Credentials()


@dataclass(frozen=True)
class Subject:
    name: str
    command: tuple[Word, ...]


@dataclass(frozen=True)
class Invocation:
    #: The process's start for its first event, and otherwise the event's delivery.
    began: float
    ended: float
    answer: Any


class Function:
    pid: int

    def __init__(self, name: str) -> None:
        self._name = name
        self._events: queue.SimpleQueue[Response] = queue.SimpleQueue()
        self._answers: queue.SimpleQueue[Request] = queue.SimpleQueue()
        self._delivered = 0.0

    def runtime_api(self, request: Request) -> Response:
        if request.method == "GET":
            event = self._events.get()
            self._delivered = time.perf_counter()
            return event
        self._answers.put(request)
        return Response(202)

    def offer(self, event: Json) -> None:
        headers = {
            "Content-Type": "application/json",
            "Lambda-Runtime-Aws-Request-Id": str(uuid.uuid4()),
            "Lambda-Runtime-Deadline-Ms": str(int(time.time() + 900) * 1000),
            "Lambda-Runtime-Invoked-Function-Arn": FUNCTION_ARN,
        }
        self._events.put(Response(200, json.dumps(event).encode(), headers))

    def result(self, began: float | None = None) -> Invocation:
        try:
            posted = self._answers.get(timeout=PATIENCE_SECONDS)
        except queue.Empty:
            raise Failure(f"{self._name} was silent for {PATIENCE_SECONDS} s") from None
        if not posted.target.endswith("/response"):
            raise Failure(f"{self._name} failed: {posted.body.decode()}")
        began = began or self._delivered
        return Invocation(began, posted.arrived, json.loads(posted.body))

    def invoke(self, event: Json) -> Invocation:
        # Lets it ask for the event first: a warm function is an idle one.
        time.sleep(0.002)
        self.offer(event)
        return self.result()

    def peak_mebibytes(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text(encoding="utf-8")
        return int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) / 1024

    def release(self) -> None:
        """Ends the thread that waits with the process's last request for an event."""
        self._events.put(Response(410))


@contextmanager
def cold_start(
    subject: Subject, env: dict[str, str], work: Path, event: Json
) -> Iterator[tuple[Function, Invocation]]:
    """Starts a process with `event` waiting for it. It inherits no variable."""
    function = Function(subject.name)
    function.offer(event)
    log = work / "functions.log"
    with serving(function.runtime_api) as api, log.open("a", encoding="utf-8") as lines:
        env = env | {
            "AWS_LAMBDA_RUNTIME_API": api,
            "AWS_LAMBDA_FUNCTION_NAME": "handler",
            "AWS_LAMBDA_FUNCTION_VERSION": "$LATEST",
            "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "256",
            "AWS_REGION": REGION,
            "AWS_DEFAULT_REGION": REGION,
            "AWS_ACCESS_KEY_ID": ROLE.key,
            "AWS_SECRET_ACCESS_KEY": ROLE.secret,
            "AWS_SESSION_TOKEN": ROLE.token,
            "AWS_EC2_METADATA_DISABLED": "true",
            "HOME": str(work),
            "LANG": "C.UTF-8",
            "PATH": os.defpath,
        }
        began = time.perf_counter()
        try:
            with started(
                *subject.command, env=env, cwd=work, stdout=lines, stderr=lines
            ) as process:
                function.pid = process.pid
                yield function, function.result(began)
        finally:
            function.release()
