"""The outside tools, installed under .tools/, and the workspace's own binaries."""

import fcntl
import json
import os
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from .script import ROOT, Failure, run, step, without_aws_settings

BUILD_SECONDS = 3600
#: The commit whose install time the benchmark compares with.
RELEASE = "56ace40"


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


def cargo_lambda() -> Path:
    return _installed("cargo-lambda", ["cargo-lambda==1.9.2", "ziglang==0.17.1"])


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


def target_folder() -> Path:
    metadata = run("cargo", "metadata", "--no-deps", "--format-version=1")
    return Path(json.loads(metadata)["target_directory"])


def release_source(folder: Path) -> Path:
    """Unpacks the release's files into `folder`."""
    archive = folder.with_suffix(".tar")
    run("git", "archive", f"--output={archive}", RELEASE)
    shutil.unpack_archive(archive, folder)
    return folder


def _installed(
    name: str,
    requirements: list[str],
    also_depends_on: str = "",
    compiled: bool = False,
) -> Path:
    """The bin folder of a virtual environment, which is made again when it is stale."""
    home = (ROOT / ".tools" / name).resolve()
    # Written last, so that a broken install is not reused. The path is in it because a
    # virtual environment cannot move.
    stamp = home / "installed-from.json"
    wanted = json.dumps([str(home), sys.version, requirements, also_depends_on])
    home.parent.mkdir(exist_ok=True)
    # Scripts that run side by side share their tools.
    with home.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.is_file() or stamp.read_text(encoding="utf-8") != wanted:
            step(f"Install .tools/{name}")
            run(sys.executable, "-m", "venv", "--clear", home, seconds=600)
            # Most modules are never imported, and Python compiles the rest on first use.
            pip = (home / "bin/python", "-m", "pip", "install")
            options = [] if compiled else ["--no-compile"]
            run(*pip, *options, *requirements, seconds=1200)
            stamp.write_text(wanted, encoding="utf-8")
    return home / "bin"


def build_functions(lambda_dir: Path, packages: Iterable[str], *options: str) -> None:
    """Runs `cargo lambda build` as the deployment guide gives it."""
    env = without_aws_settings()
    env["PATH"] = os.pathsep.join([str(cargo_lambda()), *os.get_exec_path()])
    step("cargo lambda build")
    command = ["cargo", "lambda", "build", "--release", "--x86-64", "--locked"]
    command += [f"--package={package}" for package in packages]
    command += [f"--lambda-dir={lambda_dir}", *options]
    run(*command, env=env, seconds=BUILD_SECONDS, show=True)


def debug_binaries(*names: str) -> Path:
    """The folder that holds these binaries: $STACKHAND_BINARIES, or a fresh build's."""
    if given := os.environ.get("STACKHAND_BINARIES"):
        folder = Path(given).resolve()
    else:
        step("Build the workspace")
        # The selection of `cargo test --workspace`. Any other has other features, and
        # would build the AWS SDK a second time.
        build = ["cargo", "build", "--locked", "--workspace", "--all-targets"]
        run(*build, seconds=BUILD_SECONDS, show=True)
        folder = target_folder() / "debug"
    for name in names:
        if not shutil.which(folder / name):
            raise Failure(f"{folder} has no executable {name}")
    return folder
