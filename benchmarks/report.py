"""The figures as Markdown tables."""

import os
import platform
import re
from collections.abc import Sequence
from pathlib import Path
from statistics import median, quantiles

from .processes import WARM_EVENTS, Samples


def machine() -> str:
    cpus = Path("/proc/cpuinfo").read_text(encoding="utf-8")
    model = re.findall(r"model name\s*: (.*)", cpus)[0]
    return (
        f"{os.cpu_count()} cores of {model}, Linux {platform.release()}, "
        f"Python {platform.python_version()}, load {os.getloadavg()[0]:.1f}"
    )


def process_tables(reads: dict[str, Samples], creates: dict[str, Samples]) -> list[str]:
    read_heads = ["READ", "Cold, ms", "Warm, ms", "Of those, the server"]
    read_heads += ["Peak MiB", f"After {WARM_EVENTS} more"]
    read_rows = [
        [
            name,
            _spread(it.cold),
            _spread(it.warm),
            f"{median(it.cold_servers):.1f} and {median(it.warm_servers):.2f}",
            f"{median(it.cold_mebibytes):.1f}",
            f"{median(it.warm_mebibytes):.1f}",
        ]
        for name, it in reads.items()
    ]
    create_heads = ["`Custom::` create", "Cold, ms", "Warm, ms", "Requests when cold"]
    create_rows = [
        [
            name,
            _spread(it.cold),
            _spread(it.warm),
            ", ".join(f"{count} {call}" for call, count in it.calls.items()),
        ]
        for name, it in creates.items()
    ]
    return [table(read_heads, read_rows), table(create_heads, create_rows)]


def table(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(heads, *rows, strict=True)]
    lines = [heads, ["-" * width for width in widths], *rows]
    padded = (" | ".join(map(str.ljust, line, widths)) for line in lines)
    return "\n".join(f"| {line} |" for line in padded)


def _spread(values: list[float]) -> str:
    """The median, and the quartiles around it."""
    low, middle, high = quantiles(values, n=4, method="inclusive")
    digits = 0 if middle >= 100 else 1 if middle >= 10 else 2
    return f"{middle:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"
