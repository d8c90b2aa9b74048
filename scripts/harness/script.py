"""A script's frame: its steps, its bounded commands and waits, and its verdict."""

import argparse
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TypeVar

ROOT = Path(__file__).resolve().parents[2]
Word = str | Path
T = TypeVar("T")

_began = time.monotonic()
_current_step = "Start"


class Failure(Exception):
    """Ends the script, with this as the reason."""


def step(title: str) -> None:
    global _current_step
    _current_step = title
    print(f"[{time.monotonic() - _began:4.0f} s] {title}", flush=True)


def note(text: str) -> None:
    for line in text.splitlines():
        print(f"         {line}", flush=True)


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise Failure(f"{what}: expected {wanted!r}, found {found!r}")


def wait_for(
    what: str, look: Callable[[], T | None], seconds: int, pause: float = 0.5
) -> T:
    """Returns the first thing that `look` finds."""
    deadline = time.monotonic() + seconds
    while not (found := look()):
        if time.monotonic() > deadline:
            raise Failure(f"waited {seconds} s for {what}")
        time.sleep(pause)
    return found


def without_aws_settings() -> dict[str, str]:
    """The caller's environment, less anything that could lead to a real account."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith("AWS_")}
    return kept | {
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
    }


@contextmanager
def started(
    *command: Word,
    env: Mapping[str, str] | None = None,
    cwd: Path = ROOT,
    stdout: IO[str] | int | None = None,
    stderr: IO[str] | int | None = None,
) -> Iterator["subprocess.Popen[str]"]:
    """Starts a process, and in the end stops it and all that it started."""
    try:
        process = subprocess.Popen(
            command,
            env=without_aws_settings() if env is None else env,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        )
    except OSError as error:
        raise Failure(f"cannot start {command[0]}: {error.strerror}") from None
    with process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def run(
    *command: Word,
    env: Mapping[str, str] | None = None,
    cwd: Path = ROOT,
    seconds: int = 120,
    status: int = 0,
    show: bool = False,
) -> str:
    """Runs a command that must exit with `status`. Returns its output, or shows it."""
    line = shlex.join(map(str, command))
    pipe = None if show else subprocess.PIPE
    with started(*command, env=env, cwd=cwd, stdout=pipe, stderr=pipe) as process:
        try:
            output, errors = process.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            raise Failure(f"`{line}` took more than {seconds} s") from None
    if process.returncode != status:
        said = f"{output or ''}{errors or ''}"
        raise Failure(
            f"`{line}` exited with {process.returncode}, not {status}\n{said}"
        )
    return output or ""


def parser(description: str | None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )


def main(body: Callable[[Path], None]) -> None:
    """Runs `body` with a scratch folder, which stays only after a failure."""
    # Children have sessions of their own, so a signal must unwind to reach them.
    for ending in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    work = Path(tempfile.mkdtemp(prefix="stackhand-"))
    failed = False
    try:
        body(work)
        step("Passed")
    except Failure as failure:
        failed = any(work.iterdir())
        logs = f"\nIts logs are in {work}" if failed else ""
        sys.exit(f'\nFAILED in "{_current_step}": {str(failure).rstrip()}{logs}')
    finally:
        if not failed:
            shutil.rmtree(work, ignore_errors=True)
