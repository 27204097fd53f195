"""What a suite measured, as tables that read the same in a terminal and in Markdown."""

from dataclasses import dataclass, field

Row = dict[str, str]


@dataclass
class Figures:
    tables: list[list[Row]]
    # Seconds by workload and engine.
    chart: dict[str, dict[str, float]] = field(default_factory=dict)
    # Versions of programs that only this suite runs.
    versions: dict[str, str] = field(default_factory=dict)
    # Tables that are printed, but left out of the manual.
    details: list[list[Row]] = field(default_factory=list)


def markdown(rows: list[Row]) -> str:
    widths = {name: max(len(name), *(len(row[name]) for row in rows)) for name in rows[0]}
    heading = {name: name for name in widths}
    rule = {name: "-" * width for name, width in widths.items()}
    lines = (" | ".join(row[name].ljust(widths[name]) for name in widths) for row in [heading, rule, *rows])
    return "\n".join(f"| {line} |" for line in lines)


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 0.1 else f"{seconds:.2f} s"


def size(count: float) -> str:
    return f"{count / 2**20:,.0f} MiB"


def megabytes(count: float) -> str:
    return f"{count / 1e6:,.1f} MB"


def times(ratio: float) -> str:
    return f"{ratio:.2f}×"


def verdict(target: str, met: bool) -> str:
    return f"{target}: {'met' if met else '**missed**'}"


def at_least(target: float, ratio: float) -> str:
    return verdict(f"≥ {target:g}×", ratio >= target)


def at_most(target: float, ratio: float) -> str:
    return verdict(f"≤ {target:g}×", ratio <= target)
