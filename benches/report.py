"""Saves each suite's figures, and writes the saved ones into the manual."""

import json
import re
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

import chart
from figures import Figures, Row, markdown
from process import BenchError


def save(directory: Path, suite: str, figures: Figures, command: str, setup: dict[str, str]) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    saved = {"command": command, "setup": setup | figures.versions, "figures": asdict(figures)}
    (directory / f"{suite}.json").write_text(json.dumps(saved, indent=1))


def with_block(page: str, name: str, body: str) -> str:
    """Replaces what stands between the markers of that name."""
    opening, closing = f"<!-- bench:{name} -->", f"<!-- /bench:{name} -->"
    block = f"{opening}\n\n{body}\n\n{closing}"
    page, found = re.subn(f"{opening}.*?{closing}", lambda _: block, page, flags=re.DOTALL)
    if not found:
        raise BenchError(f"the page lacks {opening}, or {closing} after it")
    return page


def without_targets(table: list[Row]) -> str:
    """The manual has the figures. Whether they meet a target is for whoever runs the suite."""
    return markdown([{name: cell for name, cell in row.items() if name != "Target"} for row in table])


def write(directory: Path, suites: Iterable[str], page_path: Path) -> None:
    """Fills in the suites that the page has markers for. Those with no saved figures keep their tables."""
    page = page_path.read_text()
    shown = (directory / f"{suite}.json" for suite in suites if f"<!-- bench:{suite} -->" in page)
    paths = [path for path in shown if path.exists()]
    if not paths:
        raise BenchError("no figures are saved; run a suite first")
    setups: dict[str, set[str]] = {}
    for path in paths:
        saved = json.loads(path.read_text())
        figures = Figures(**saved["figures"])
        paragraphs = [*map(without_targets, figures.tables), f"Measured with `{saved['command']}`."]
        if figures.chart:
            image = page_path.with_name(f"performance-{path.stem}.svg")
            image.write_text(chart.draw(figures.chart))
            paragraphs.insert(0, f"![The times in the table below, as bars]({image.name})")
        page = with_block(page, path.stem, "\n\n".join(paragraphs))
        for name, value in saved["setup"].items():
            setups.setdefault(name, set()).add(value)
    rows = [{"Setup": name, "Measured with": "; ".join(sorted(values))} for name, values in setups.items()]
    page_path.write_text(with_block(page, "setup", markdown(rows)))
