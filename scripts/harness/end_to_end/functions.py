"""The Lambda functions of sam-template.yaml: their code, and their deployment."""

import json
import os
import re
import shutil
from pathlib import Path
from typing import Any

from .. import tools
from ..cloud import Cloud
from ..script import Failure, run, step
from . import points
from .run import HANDLERS, SAM_TEMPLATE, Run

#: Where the SAM template's CodeUri leads.
LAMBDA_DIR = "target/lambda"


def names() -> list[str]:
    template = SAM_TEMPLATE.read_text(encoding="utf-8")
    return re.findall(rf"CodeUri: {LAMBDA_DIR}/(\S+)", template)


def build(cloud: Cloud) -> Path:
    """A copy of the SAM template, with the code where it says. AWS gets a release build."""
    lambda_dir = cloud.work / LAMBDA_DIR
    if cloud.is_emulated and os.environ.get("STACKHAND_BINARIES"):
        binaries = tools.debug_binaries(*names())
        for name in names():
            _write_launcher(lambda_dir / name, binaries / name)
    else:
        tools.build_functions(lambda_dir, names())
    return Path(shutil.copy(SAM_TEMPLATE, cloud.work))


def _write_launcher(folder: Path, binary: Path) -> None:
    """A debug binary is too large to upload, and the emulator shares our file system.

    This is C because `cargo lambda deploy` refuses a shell script.
    """
    folder.mkdir(parents=True)
    source = folder.with_suffix(".c")
    path = json.dumps(str(binary), ensure_ascii=False)
    main = f"int main(int count, char **words) {{ return execv({path}, words); }}"
    source.write_text(f"#include <unistd.h>\n{main}\n", encoding="utf-8")
    run("cc", "-o", folder / "bootstrap", source)


def deploy(this: Run, template: Path) -> None:
    step(f"Deploy {template.name}")
    cloud = this.cloud
    cloud.aws_text("s3", "mb", f"s3://{this.bucket}")
    cloud.aws_text(
        "cloudformation",
        "package",
        f"--template-file={template}",
        f"--s3-bucket={this.bucket}",
        "--output-template-file=packaged.yaml",
        seconds=cloud.operation_seconds,
    )
    name = f"{this.name}-{HANDLERS}"
    cloud.aws_text(
        "cloudformation",
        "deploy",
        "--template-file=packaged.yaml",
        f"--stack-name={name}",
        "--capabilities=CAPABILITY_IAM",
        "--parameter-overrides",
        f"PassableRoles={this.name}/*",
        f"ReadableLogGroups=/{this.name}/*",
        seconds=cloud.operation_seconds,
    )
    for export in cloud.aws("cloudformation", "list-exports")["Exports"]:
        if export["Name"].startswith(f"{name}-"):
            this.tokens[export["Name"].removeprefix(f"{name}-")] = export["Value"]


def configuration(cloud: Cloud, name: str) -> Any:
    return cloud.aws("lambda", "get-function-configuration", f"--function-name={name}")


def check_table(this: Run, function: str) -> None:
    """AWS must keep the caller out. The emulator does not, and must show the function's items."""
    variables = configuration(this.cloud, function)["Environment"]["Variables"]
    scan = ("scan", f"--table-name={variables['STACKHAND_TABLE']}", "--select=COUNT")
    found = this.cloud.aws_unless("AccessDenied", "dynamodb", *scan)
    if not this.cloud.is_emulated:
        outcome = "allowed" if found else "denied"
        this.report.record(points.TABLE, not found, f"the caller's Scan was {outcome}")
    elif found["Count"]:
        this.report.skip(points.TABLE, "the emulator enforces no IAM policy")
    else:
        raise Failure(f"{function} has stored nothing in its table")


def record_denials(this: Run, failures: list[str]) -> None:
    """A handler goes on without some reads, so scenes that pass do not prove the roles."""
    if this.cloud.is_emulated:
        this.report.skip(points.ROLES, "the emulator enforces no IAM policy")
        return
    logs = this.cloud.function_logs(this.name)
    denial = rf"assumed-role/{this.name}-\S+ is not authorized to perform: ([\w:]+)"
    denied = set(re.findall(denial, "\n".join([logs, *failures])))
    denied |= set(re.findall(r"AccessDenied\w*", logs))
    if denied:
        this.report.record(points.ROLES, False, f"denied: {', '.join(sorted(denied))}")
    elif not failures:
        this.report.record(
            points.ROLES, True, "the scenes passed, and no log shows a denial"
        )
