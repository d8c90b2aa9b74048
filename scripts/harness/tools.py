"""The outside tools, installed under .tools/, and the workspace's own binaries."""

import fcntl
import json
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .script import ROOT, Failure, Word, run, step, without_aws_settings

BUILD_SECONDS = 3600


def cfn() -> Path:
    """The CloudFormation CLI, with our language plugin."""
    plugin = ROOT / "plugin"
    return _installed(
        "cfn",
        [
            "cloudformation-cli==0.2.41",
            "cfn-lint==1.64.0",
            f"--editable={plugin}[test]",
        ],
        also_depends_on=(plugin / "pyproject.toml").read_text(encoding="utf-8"),
    )


def emulator() -> Path:
    """ministack and the AWS CLI, whose requirements clash with the CloudFormation CLI's."""
    return _installed(
        "emulator",
        [
            "ministack==1.5.33",
            "aws-sam-translator==1.115.0",
            "awscli==1.46.3",
            "boto3==1.43.106",
        ],
    )


def builders() -> Path:
    """What builds for an older glibc than this machine's: the handlers, and the wheel."""
    requirements = ["cargo-lambda==1.9.2", "maturin==1.17.3", "ziglang==0.17.1"]
    return _installed("builders", requirements)


def linters() -> Path:
    return _installed("linters", ["cfn-lint==1.64.0", "mypy==2.5.0", "ruff==0.17.8"])


def peers() -> Path:
    """The Python frameworks that the benchmark compares with."""
    return _installed(
        "peers",
        [
            "awslambdaric==4.2.3",
            "boto3==1.45.8",
            "cloudformation-cli-python-lib==2.1.20",
            "crhelper==2.0.12",
        ],
        # Their first start is timed.
        compiled=True,
    )


def auditors() -> Path:
    """cargo-deny and actionlint, from conda-forge: their makers publish no wheel."""
    home = ROOT / ".tools/auditors"
    packages = ["actionlint=1.7.12", "cargo-deny=0.19.0"]
    with _install_once("auditors", [str(home), *packages]) as is_stale:
        if is_stale:
            create = ("micromamba", "create", "--yes", f"--prefix={home}")
            channel = ("--override-channels", "--channel=conda-forge")
            run(*create, *channel, *packages, seconds=1200)
    return home / "bin"


def cdk_example() -> Path:
    """examples/cdk, with its packages and the CDK CLI installed."""
    app = ROOT / "examples/cdk"
    locked = (app / "package-lock.json").read_text(encoding="utf-8")
    with _install_once("cdk", [str(app), locked]) as is_stale:
        if is_stale or not (app / "node_modules").is_dir():
            install = ("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund")
            run(*install, "--no-update-notifier", cwd=app, seconds=600)
    return app


def _installed(
    name: str,
    requirements: list[str],
    also_depends_on: str = "",
    compiled: bool = False,
) -> Path:
    """The bin folder of a virtual environment, which is made again when it is stale."""
    home = (ROOT / ".tools" / name).resolve()
    # The path counts because a virtual environment cannot move.
    inputs = [str(home), sys.version, *requirements, also_depends_on]
    with _install_once(name, inputs) as is_stale:
        if is_stale:
            run(sys.executable, "-m", "venv", "--clear", home, seconds=600)
            # Most modules are never imported, and Python compiles the rest on first use.
            pip = (home / "bin/python", "-m", "pip", "install")
            options = [] if compiled else ["--no-compile"]
            run(*pip, *options, *requirements, seconds=1200)
    return home / "bin"


@contextmanager
def _install_once(name: str, inputs: list[str]) -> Iterator[bool]:
    """Says whether a tool must be installed, and keeps other scripts out meanwhile."""
    stamp, wanted = ROOT / ".tools" / name / "installed-from.json", json.dumps(inputs)
    stamp.parent.parent.mkdir(exist_ok=True)
    with stamp.parent.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        is_stale = not stamp.is_file() or stamp.read_text(encoding="utf-8") != wanted
        if is_stale:
            step(f"Install the tool {name}")
            shutil.rmtree(stamp.parent, ignore_errors=True)
        yield is_stale
        # Written last, so that a broken install is not reused.
        stamp.parent.mkdir(exist_ok=True)
        stamp.write_text(wanted, encoding="utf-8")


def workspace() -> Any:
    return json.loads(run("cargo", "metadata", "--no-deps", "--format-version=1"))


def target_folder() -> Path:
    return Path(workspace()["target_directory"])


def build(*command: Word) -> None:
    """Runs a build that may use the builders."""
    env = without_aws_settings()
    env["PATH"] = os.pathsep.join([str(builders()), *os.get_exec_path()])
    run(*command, env=env, seconds=BUILD_SECONDS, show=True)


def build_functions(lambda_dir: Path, packages: Iterable[str], *options: str) -> None:
    """Runs `cargo lambda build` as the deployment guide gives it."""
    step("cargo lambda build")
    command = ["cargo", "lambda", "build", "--release", "--x86-64", "--locked"]
    command += [f"--package={package}" for package in packages]
    build(*command, f"--lambda-dir={lambda_dir}", *options)


def command() -> Path:
    return debug_binaries("stackhand") / "stackhand"


def debug_binaries(*names: str) -> Path:
    """The folder that holds these binaries: $STACKHAND_BINARIES, or a fresh build's."""
    if given := os.environ.get("STACKHAND_BINARIES"):
        folder = Path(given).resolve()
    else:
        step("Build the workspace")
        # The selection of `cargo test --workspace`. Any other has other features, and
        # would build the AWS SDK a second time.
        selection = ("--locked", "--workspace", "--all-targets")
        run("cargo", "build", *selection, seconds=BUILD_SECONDS, show=True)
        folder = target_folder() / "debug"
    for name in names:
        if not shutil.which(folder / name):
            raise Failure(f"{folder} has no executable {name}")
    return folder
