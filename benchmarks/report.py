"""The figures as Markdown tables."""

import os
import platform
import re
from collections.abc import Callable
from pathlib import Path
from statistics import median, quantiles

from .processes import Samples


def machine() -> str:
    cpus = Path("/proc/cpuinfo").read_text(encoding="utf-8")
    model = re.findall(r"model name\s*: (.*)", cpus)[0]
    return (
        f"{os.cpu_count()} cores of {model}, Linux {platform.release()}, "
        f"Python {platform.python_version()}, load {os.getloadavg()[0]:.1f}"
    )


def process_tables(reads: dict[str, Samples], creates: dict[str, Samples]) -> list[str]:
    def memory(samples: Samples) -> str:
        return f"{median(samples.mebibytes):.1f}"

    def requests(samples: Samples) -> str:
        return ", ".join(f"{count} {call}" for call, count in samples.calls.items())

    return [
        _table("READ", reads, "Peak MiB", memory),
        _table("`Custom::` create", creates, "Requests when cold", requests),
    ]


def _table(
    title: str, subjects: dict[str, Samples], head: str, cell: Callable[[Samples], str]
) -> str:
    """The times of each subject, and one more column."""
    lines = [f"| {title} | Cold, ms | Warm, ms | {head} |", "|---|---|---|---|"]
    for name, it in subjects.items():
        lines += [f"| {name} | {_spread(it.cold)} | {_spread(it.warm)} | {cell(it)} |"]
    return "\n".join(lines)


def _spread(values: list[float]) -> str:
    """The median, and the quartiles around it."""
    low, middle, high = quantiles(values, n=4, method="inclusive")
    digits = 0 if middle >= 100 else 1 if middle >= 10 else 2
    return f"{middle:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"
