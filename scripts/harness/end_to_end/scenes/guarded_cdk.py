"""`guard` around the real CDK CLI, which deploys two stacks."""

import json
import shlex
from typing import Any

from ... import tools
from ...script import expect, run, step
from ..run import Run
from .checks import CRASH, EXIT_CODE, exit_codes

#: Each of these would call a host on the internet.
OFFLINE = {"CDK_DISABLE_CLI_TELEMETRY": "true", "CDK_DISABLE_VERSION_CHECK": "true"}


def play(this: Run) -> None:
    example = tools.cdk_example()
    cloud, env = this.cloud, this.cloud.env | OFFLINE
    cdk = (example / "node_modules/.bin/cdk", "--no-notices")
    app = shlex.join(["node", str(example / "test/two-stacks.mjs")])
    report = cloud.work / "verdict.json"

    def deploy(*context: str, status: int) -> Any:
        # Longer than the crashing container runs, since the stack completes at once.
        guard = (this.stackhand, "guard", "--soak=10", f"--report={report}", "--")
        command = ["deploy", "--all", "--require-approval=never", f"--app={app}"]
        command += [f"--context={it}" for it in (f"run={this.name}", *context)]
        run(*guard, *cdk, *command, env=env, cwd=cloud.work, seconds=600, status=status)
        return json.loads(report.read_bytes())

    step("cdk bootstrap")
    place = f"aws://{this.account}/{cloud.region}"
    run(*cdk, "bootstrap", place, env=env, cwd=cloud.work, seconds=600)

    step("guard -- cdk deploy --all: two good stacks")
    verdict = deploy(status=0)
    running = [[it["running"] for it in op["services"]] for op in verdict["operations"]]
    expect("The verdict", (verdict["verdict"], running), ("succeeded", [[2], [2]]))

    step("guard -- cdk deploy --all: the second stack crashes in a loop")
    verdict = deploy(f"worker={CRASH}", status=1)
    expect("The verdict", (verdict["verdict"], verdict["toolStatus"]), ("failed", 0))
    codes = [exit_codes(operation) for operation in verdict["operations"]]
    expect("The exit codes that guard found", codes, [{EXIT_CODE}])

    step("guard -- cdk deploy --all: a rerun, which deploys nothing")
    verdict = deploy(f"worker={CRASH}", status=1)
    expect("The verdict", (verdict["verdict"], verdict["operations"]), ("failed", []))
    cloud.aws("cloudformation", "delete-stack", f"--stack-name={this.name}-worker")
