"""Builds and installs what is measured."""

import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path

from harness import tools
from harness.end_to_end import functions
from harness.script import ROOT, run

from .function import Subject

HANDLER = "ecs-service"


@dataclass(frozen=True)
class Subjects:
    ours: Subject
    registry_peer: Subject
    custom_peer: Subject
    zip_bytes: int


def prepare(work: Path) -> Subjects:
    python = tools.peers() / "python"
    for peer in (ROOT / "benchmarks/peers").glob("*.py"):
        run(python, "-m", "compileall", shutil.copy(peer, work))
    runtime = (python, "-m", "awslambdaric")

    # All of them, since the selection decides the features of their dependencies.
    tools.build_functions(work / "lambda", functions.names(), "--output-format=zip")
    archive = work / "lambda" / HANDLER / "bootstrap.zip"
    with zipfile.ZipFile(archive) as opened:
        bootstrap = Path(opened.extract("bootstrap", work))
    bootstrap.chmod(0o755)
    return Subjects(
        ours=Subject("stackhand", (bootstrap,)),
        registry_peer=Subject(
            "cloudformation-cli-python-lib", (*runtime, "registry_peer.resource")
        ),
        custom_peer=Subject("crhelper", (*runtime, "custom_peer.handler")),
        zip_bytes=archive.stat().st_size,
    )
