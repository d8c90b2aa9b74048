"""`why` on a custom resource whose function crashes without answering.

ministack's log does not mark an invocation as crashed. While the stack waits, `why` would allow a
minute for a late answer, so this scene asks after the time-out.
"""

from ...script import ROOT, Failure, step
from ..run import Run

TEMPLATE = ROOT / "scripts/harness/crashing-function.yaml"
ERROR = "KeyError: 'TableName'"


def play(this: Run) -> None:
    step("why on a custom resource that never answers")
    stack = this.stack("silent", TEMPLATE, {})
    stack.begin_create()
    stack.follow("create", "ROLLBACK_COMPLETE", exit_status=1)
    report = stack.why(stack.name, exit_status=1)
    causes = {it["path"]: it["cause"] for it in report["explanations"]}
    if ERROR not in (causes.get("Seed") or ""):
        raise Failure(f"why does not blame {ERROR}: {report}")
    this.begin_delete(stack)
