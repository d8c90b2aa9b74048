"""What several scenes do to a container, and look up in ECS."""

from typing import Any

from ...cloud import Cloud

LAST_WORDS = "no database here"
EXIT_CODE = 3
#: The pause lets ECS count the task as running, which hides it from the circuit breaker.
CRASH = f"echo {LAST_WORDS}; sleep 5; exit {EXIT_CODE}"


def describe_service(cloud: Cloud, cluster: str, service: str) -> Any:
    """None if ECS does not know it."""
    named = (f"--cluster={cluster}", f"--services={service}")
    found = cloud.aws("ecs", "describe-services", *named, "--include=TAGS")["services"]
    return found[0] if found else None


def tags(resource: Any) -> dict[str, str]:
    return {tag["key"]: tag["value"] for tag in resource.get("tags", [])}


def names_the_crash(reason: str) -> bool:
    return "container web" in reason and f"exit code {EXIT_CODE}" in reason


def exit_codes(report: Any) -> set[int]:
    problems = (service["problem"] for service in report["services"])
    return {it["exitCode"] for it in problems if it and it["container"] == "web"}
