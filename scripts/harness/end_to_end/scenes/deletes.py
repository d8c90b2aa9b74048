"""The end of the deletes that the other scenes have begun."""

from ...script import expect, step
from .. import functions, inventory
from ..run import Run


def play(this: Run) -> None:
    step("The deletes")
    for stack in this.deleting:
        stack.follow("delete", "DELETE_COMPLETE")
    clusters = inventory.clusters(this.cloud, this.name)
    left = [arn for arn in clusters if any(it.name in arn for it in this.deleting)]
    expect("The clusters that are left", left, [])
    # A rule goes after its request's answer.
    this.cloud.wait_for(
        "the rules to go", lambda: not inventory.rules(this.cloud, this.name)
    )
    functions.check_table(this, this.tokens["EcsServiceToken"])
