"""`why` and `wait` on an AWS::ECS::Service, with none of our resources."""

from ...script import expect, step
from ...stacks import Stack
from .. import points
from ..run import Run
from .checks import CRASH, EXIT_CODE, exit_codes


def play(this: Run) -> None:
    step("why and wait on a plain service")
    stack = this.scene_stack("plain")
    stack.begin_create()
    soak = f"--soak={this.soak_seconds}"
    verdict = stack.follow("create", "CREATE_COMPLETE", "--strict", soak)
    judged = [(it["path"], it["phase"], it["running"]) for it in verdict["services"]]
    expect("What wait found", judged, [("Service", "done", 2)])
    stack.begin_update(Script="sleep 86399")
    verdict = stack.follow("update", "UPDATE_COMPLETE", "--cancel", soak)
    expect("Whether it cancelled a good update", verdict["cancelled"], False)
    for subject in (stack.name, stack.outputs()["ServiceArn"]):
        report = stack.why(subject)
        counts = [(it["running"], it["failed"]) for it in report["services"]]
        expect("What why found", (report["verdict"], counts), ("ok", [(2, 0)]))
    crash_loop(this, stack)
    this.begin_delete(stack)


def crash_loop(this: Run, stack: Stack) -> None:
    step("why and wait on its crash loop")
    stack.begin_update(Script=CRASH)
    # CloudFormation may call the update complete between two crashes. An emulator always does.
    verdict = stack.wait("--cancel", f"--soak={this.soak_seconds}", exit_status=1)
    expect("The exit codes that wait found", exit_codes(verdict), {EXIT_CODE})
    status = stack.status()
    if verdict["cancelled"] or not status.startswith("UPDATE_COMPLETE"):
        ended = verdict["cancelled"] and status == "UPDATE_ROLLBACK_COMPLETE"
        evidence = f"cancelled: {verdict['cancelled']}, and the stack is {status}"
        this.report.record(points.WAIT_CANCELS, ended, evidence)
    else:
        this.report.skip(
            points.WAIT_CANCELS, "the stack completed before the crashes showed"
        )

    with this.report.contradicted_by_failure(points.WHY):
        report = stack.why(stack.name, exit_status=1)
        expect("The exit codes that why found", exit_codes(report), {EXIT_CODE})
    this.report.record(points.WHY, True, f"container web, exit code {EXIT_CODE}")

    first = next(
        event
        for event in stack.events()
        if (event["LogicalResourceId"], event["ResourceStatus"])
        == ("Service", "UPDATE_IN_PROGRESS")
    )
    physical_id = first.get("PhysicalResourceId", "")
    this.report.record(
        points.EVENT_ID, ":service/" in physical_id, f"it has {physical_id!r}"
    )
    this.cloud.wait_for(
        "the stack to rest", lambda: not stack.status().endswith("_IN_PROGRESS")
    )
