"""The order of a run: check the account, ask, build, play the scenes, clean up and report."""

import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from .. import tools
from ..cloud import Cloud
from ..script import Failure, note, step
from . import account, consent, console, functions, inventory
from .clean_up import CleanUp
from .report import Report
from .run import BASE, Run, new_name
from .scenes import (
    cancelled_create,
    deletes,
    deployments,
    migration,
    plain_service,
    registration,
)
from .scenes.wake_up import WakeUp

Scene = Callable[[Run], None]
SCENES = (deployments.play, migration.play, plain_service.play, cancelled_create.play)


def start(
    cloud: Cloud,
    account_id: str,
    *,
    ask: bool,
    register: bool,
    extra: Sequence[Scene] = (),
    release: tuple[Path, Path] | None = None,
) -> None:
    """`release` is a command and a handlers' template to use, in place of a build."""
    step("Check the account")
    account.verify(cloud, account_id)
    report, wake_up = Report(cloud.is_emulated), WakeUp()
    scenes = [wake_up.begin, *extra, *SCENES, wake_up.finish, deletes.play]
    if register:
        registration.check_unused(cloud)
        scenes.append(registration.play)
    else:
        for point in registration.POINTS:
            report.skip(point, "it needs --register, and AWS")
    name = new_name()
    consent.show_plan(name, account_id, cloud.region, register)
    if ask:
        consent.ask()

    command, template = release or (tools.command(), functions.build(cloud))
    this = Run(cloud, account_id, name, command, report)
    # A profile can change, or expire, during a long build.
    account.verify(cloud, account_id)
    clean_up = CleanUp(cloud, account_id, name)
    note(f"If this process is killed, clean up with:\n  {clean_up.command}")
    try:
        with clean_up.on_exit():
            _play(this, template, scenes)
    finally:
        report.show()
        console.step("The result")


def _play(this: Run, template: Path, scenes: Sequence[Scene]) -> None:
    """A scene that fails does not stop the others: a run on AWS is too rare for that."""
    failures = []
    try:
        this.scene_stack(BASE).create()
        functions.deploy(this, template)
        for scene in scenes:
            try:
                scene(this)
            except Failure as failure:
                note(f"Failed: {failure}")
                failures.append(f"{scene.__module__.rpartition('.')[2]}: {failure}")
            except (LookupError, TypeError, ValueError, StopIteration):
                # As when AWS leaves out a field that the emulator always gives.
                failures.append(traceback.format_exc())
                note(failures[-1])
        functions.record_denials(this, failures)
    except Failure as failure:
        failures.append(str(failure))
    failures += [f"This did not hold: {it}" for it in this.report.failed_claims()]
    if failures:
        with suppress(Failure):
            _save_evidence(this)
        raise Failure("\n".join(failures))


def _save_evidence(this: Run) -> None:
    """The clean-up deletes the logs, and the stacks' names."""
    cloud = this.cloud
    logs = cloud.function_logs(this.name)
    (cloud.work / "handlers.log").write_text(logs, encoding="utf-8")
    note("\n".join(["The end of handlers.log:", *logs.splitlines()[-12:]]))
    for stack in inventory.stacks(cloud, this.name):
        events = cloud.aws_text(
            "cloudformation", "describe-stack-events", f"--stack-name={stack}"
        )
        (cloud.work / f"{stack}.json").write_text(events, encoding="utf-8")
