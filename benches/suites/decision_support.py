"""What TPC-H and TPC-DS share: each query's first run and its refreshes, checked and timed against DuckDB."""

import csv
import math
import re
import statistics
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench import Bench, blocks
from figures import Figures, Row, at_least, duration, size, times
from process import BenchError, Cost, Update, daemon, execute
from suites.live import link_into

SLICES = 8
Cells = list[tuple[float, str]]


@dataclass(frozen=True)
class Table:
    # Its keys in a config, but for `input`; and what DuckDB selects from, with FOLDER for its folder.
    keys: str
    view: str


@dataclass(frozen=True)
class Dataset:
    """A folder with TABLE/ for each table, and for one that changes TABLE-slices/ with further rows."""

    folder: Path
    tables: dict[str, Table]

    def changing(self) -> list[str]:
        return [table for table in self.tables if (self.folder / f"{table}-slices").exists()]

    def lay_out(self, bench: Bench, query: str) -> Path:
        """The query's config, over inputs that have the first slice."""
        text = "".join(f'[tables.{name}]\ninput = "{name}"\n{it.keys}\n' for name, it in self.tables.items())
        config = bench.config(
            f'{text}[jobs.result]\noutput = "out"\noutput_format = "csv"\nsql_file = "query.sql"\n'
        )
        config.with_name("query.sql").write_text(query)
        for table in self.tables:
            files = [*(self.folder / table).iterdir(), *self.folder.glob(f"{table}-slices/slice-0")]
            link_into(config.with_name(table), files)
        return config

    def refresh(self, root: Path, number: int) -> None:
        for table in self.changing():
            (root / table / f"slice-{number % SLICES}").unlink()
            link_into(root / table, [self.folder / f"{table}-slices" / f"slice-{(number + 1) % SLICES}"])

    def run_duckdb(self, bench: Bench, root: Path, query: str) -> Cost:
        """Runs the query over the same files, and compares the rows with mrstream's."""
        views = [
            f"CREATE VIEW {name} AS {it.view.replace('FOLDER', str(root / name))}"
            for name, it in self.tables.items()
        ]
        cost = bench.duckdb(root / "peer.csv", *views, query, options="FORMAT csv")
        ours, theirs = cells(root / "out" / "part-r-00000.csv"), cells(root / "peer.csv")
        if len(ours) != len(theirs):
            raise BenchError(f"mrstream has {len(ours)} rows and DuckDB {len(theirs)}, in {root}")
        unlike = [one for one, other in zip(ours, theirs, strict=True) if not are_alike(one, other)]
        if unlike:
            # Rows that tie at a limit may be any of those that DuckDB has without it.
            unlimited = re.sub(r"\blimit\s+\d+\s*$", "", query, flags=re.IGNORECASE)
            bench.duckdb(root / "peer.csv", *views, unlimited, options="FORMAT csv")
            theirs = cells(root / "peer.csv")
        for row in unlike:
            if not any(are_alike(row, other) for other in theirs):
                raise BenchError(f"mrstream has the row {row} and DuckDB does not, in {root}")
        return cost


def parquet_table(bench: Bench, folder: Path) -> Table:
    """With the fields that mrstream finds in the files."""
    inferred = execute([bench.programs.mrstream, "infer", folder])[1]
    fields = re.search(r"^fields = \[.*?\]$", inferred, re.MULTILINE | re.DOTALL)
    if not fields:
        raise BenchError(f"mrstream finds no fields in {folder}")
    return Table(f'format = "parquet"\n{fields[0]}', "FROM read_parquet('FOLDER/*')")


def read_queries(path: Path | None, flag: str) -> dict[str, str]:
    """Each is named by a comment such as `-- q7` before it, or else by its place."""
    if not path:
        raise BenchError(f"name a file of the queries with {flag}")
    queries = {}
    for place, statement in enumerate(path.read_text().split(";"), 1):
        name = re.search(r"^-- (q\w+)$", statement, re.MULTILINE)
        if text := re.sub(r"--.*", "", statement).strip():
            queries[name[1] if name else f"q{place}"] = text
    return queries


def cells(file: Path) -> list[Cells]:
    """The rows in one order whatever the query's ties, with numbers apart from text."""

    def cell(text: str) -> tuple[float, str]:
        return (float(text), "") if re.fullmatch(r"-?[\d.]+(e[-+]?\d+)?", text) else (0, text.strip())

    with file.open(newline="") as lines:
        return sorted([*map(cell, row or [""])] for row in [*csv.reader(lines)][1:])


def are_alike(one: Cells, other: Cells) -> bool:
    return len(one) == len(other) and all(
        text == their_text and math.isclose(number, their_number, rel_tol=1e-7, abs_tol=1e-6)
        for (number, text), (their_number, their_text) in zip(one, other, strict=True)
    )


@dataclass(frozen=True)
class Result:
    one_off: Cost
    cold: Cost
    peer: Cost
    # None for a query that reads no changing table.
    update: Update | None

    def row(self, name: str) -> Row:
        update = self.update and self.update.seconds
        return {
            "Query": name,
            "DuckDB": duration(self.peer.seconds),
            "`query`": duration(self.one_off.seconds),
            "First run": duration(self.cold.seconds),
            "Speed-up": times(self.peer.seconds / self.cold.seconds),
            "Refresh": duration(update) if update else "",
            "Its speed-up": times(self.peer.seconds / update) if update else "",
            "mrstream's peak": size(self.cold.peak_bytes),
            "DuckDB's peak": size(self.peer.peak_bytes),
        }


def measure(bench: Bench, data: Dataset, query: str) -> Result:
    config = data.lay_out(bench, query)
    one_off = execute([bench.programs.mrstream, "query", "--config", config, "--format", "csv", query])[0]
    cold, peer = bench.once(config), data.run_duckdb(bench, config.parent, query)
    if not re.search(rf"\b({'|'.join(data.changing())})\b", query, re.IGNORECASE):
        return Result(one_off, cold, peer, None)
    with daemon(bench.programs.mrstream, config) as running:
        updates = [running.update(partial(data.refresh, config.parent, it)) for it in range(bench.repeat)]
    again = data.run_duckdb(bench, config.parent, query)
    return Result(one_off, cold, min(peer, again, key=lambda it: it.seconds), Update.typical(updates))


def summary(work: str, speed_ups: dict[str, float], target: float) -> Row:
    mean = statistics.geometric_mean(speed_ups.values())
    ranked = [f"{times(speed_ups[name])} ({name})" for name in sorted(speed_ups, key=speed_ups.__getitem__)]
    figures = {"Geometric mean": times(mean), "Worst": ranked[0], "Best": ranked[-1]}
    return {"Speed-up of": work} | figures | {"Target": at_least(target, mean)}


def compare(
    bench: Bench, data: Dataset, queries: dict[str, str], first_run: float, refresh: float
) -> Figures:
    """`first_run` and `refresh` are the targets."""
    for _ in blocks(data.folder.glob("*/*")):
        pass
    results = {}
    for name in bench.names(queries):
        results[name] = measure(bench, data, queries[name])
        print(" ", *results[name].row(name).values(), sep="  ", file=sys.stderr)
    one_offs = {name: it.peer.seconds / it.one_off.seconds for name, it in results.items()}
    colds = {name: it.peer.seconds / it.cold.seconds for name, it in results.items()}
    updates = {name: it.peer.seconds / it.update.seconds for name, it in results.items() if it.update}
    works = [
        ("`mrstream query`", one_offs, first_run),
        ("a first run", colds, first_run),
        ("a refresh", updates, refresh),
    ]
    rows = [it.row(name) for name, it in results.items()]
    return Figures(
        [[summary(*it) for it in works if it[1]]], versions=bench.programs.duckdb_version(), details=[rows]
    )
