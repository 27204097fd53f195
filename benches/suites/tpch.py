"""TPC-H over text files: first runs, and refreshes under the daemon. The queries come from the user."""

import csv
import math
import re
import shutil
import statistics
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench import Bench, blocks
from figures import Figures, Row, at_least, duration, size, times
from process import BenchError, Cost, Update, daemon, execute
from suites.live import link_into

NAMES = [f"q{number}" for number in range(1, 23)]
# Each table's prefix and columns. After a column's name, # is an int, $ a decimal and @ a date.
SCHEMA = {
    "part": "p partkey# name mfgr brand type size# container retailprice$ comment",
    "supplier": "s suppkey# name address nationkey# phone acctbal$ comment",
    "partsupp": "ps partkey# suppkey# availqty# supplycost$ comment",
    "customer": "c custkey# name address nationkey# phone acctbal$ mktsegment comment",
    "orders": "o orderkey# custkey# orderstatus totalprice$ orderdate@ orderpriority clerk "
    "shippriority# comment",
    "lineitem": "l orderkey# partkey# suppkey# linenumber# quantity$ extendedprice$ discount$ tax$ "
    "returnflag linestatus shipdate@ commitdate@ receiptdate@ shipinstruct shipmode comment",
    "nation": "n nationkey# name regionkey# comment",
    "region": "r regionkey# name comment",
}
TYPES = {"#": ("int", "BIGINT"), "$": ("decimal", "DECIMAL(15, 2)"), "@": ("date", "DATE")}
# A refresh deletes so many of these tables' orders and adds as many: 0.1% at scale 1.
CHANGING = ["orders", "lineitem"]
ORDERS, REFRESHED_ORDERS = 1_500_000, 1500
SLICES = 8


def columns(table: str) -> dict[str, tuple[str, str]]:
    """Each column's type in mrstream and in DuckDB."""
    prefix, *names = SCHEMA[table].split()
    return {f"{prefix}_{name.rstrip('#$@')}": TYPES.get(name[-1], ("text", "TEXT")) for name in names}


def read_queries(path: Path) -> dict[str, str]:
    statements = re.sub(r"--.*", "", path.read_text()).split(";")
    queries = [statement.strip() for statement in statements if statement.strip()]
    if len(queries) != len(NAMES):
        raise BenchError(f"{path} has {len(queries)} statements; give the 22 queries, each as one SELECT")
    return dict(zip(NAMES, queries, strict=True))


def generate(bench: Bench, directory: Path) -> None:
    """Writes TABLE/, and in TABLE-slices/ the first few slices of the orders, which TABLE/ lacks."""
    count = max(2 * SLICES, round(ORDERS * bench.scale / REFRESHED_ORDERS))
    for table in SCHEMA:
        parts = count if table in CHANGING else 1
        options = ["-s", f"{bench.scale:g}", "--tables", table, "--parts", str(parts)]
        execute([bench.programs.tpchgen, *options, "--output-dir", directory])
        if table in CHANGING:
            (slices := directory / f"{table}-slices").mkdir()
            for number in range(parts):
                part = directory / table / f"{table}.{number + 1}.tbl"
                target = (
                    slices / f"slice-{number}"
                    if number < SLICES
                    else part.with_name(f"{8 * number // parts}")
                )
                with part.open("rb") as source, target.open("ab") as joined:
                    shutil.copyfileobj(source, joined)
                part.unlink()


def lay_out(bench: Bench, data: Path, query: str) -> Path:
    """The query's config, over inputs that have the first slice."""
    text = ""
    for table in SCHEMA:
        fields = [f"{name} {kind}" for name, (kind, _) in columns(table).items()]
        text += f'[tables.{table}]\ninput = "{table}"\nseparator = "|"\nfields = {fields}\n'
    config = bench.config(
        f'{text}[jobs.query]\noutput = "out"\noutput_format = "csv"\nsql_file = "query.sql"\n'
    )
    config.with_name("query.sql").write_text(query)
    for table in SCHEMA:
        link_into(config.with_name(table), [*(data / table).iterdir(), *data.glob(f"{table}-slices/slice-0")])
    return config


def refresh(data: Path, root: Path, number: int) -> None:
    for table in CHANGING:
        (root / table / f"slice-{number % SLICES}").unlink()
        link_into(root / table, [data / f"{table}-slices" / f"slice-{(number + 1) % SLICES}"])


def cells(file: Path) -> list[list[tuple[float, str]]]:
    """The rows in one order whatever the query's ties, with numbers apart from text."""

    def cell(text: str) -> tuple[float, str]:
        return (float(text), "") if re.fullmatch(r"-?[\d.]+(e[-+]?\d+)?", text) else (0, text.strip())

    with file.open(newline="") as lines:
        return sorted([*map(cell, row or [""])] for row in [*csv.reader(lines)][1:])


def run_duckdb(bench: Bench, root: Path, query: str) -> Cost:
    """Runs the query over the same files, and compares the rows with mrstream's."""
    views = []
    for table in SCHEMA:
        # Each line ends in a separator.
        types = {name: kind for name, (_, kind) in columns(table).items()} | {"spare": "TEXT"}
        files = f"read_csv('{root / table}/*', sep = '|', quote = '', auto_detect = false, columns = {types})"
        views.append(f"CREATE VIEW {table} AS SELECT * EXCLUDE (spare) FROM {files}")
    cost = bench.duckdb(root / "peer.csv", *views, query, options="FORMAT csv")
    ours, theirs = cells(root / "out" / "part-r-00000.csv"), cells(root / "peer.csv")
    if [*map(len, ours)] != [*map(len, theirs)]:
        raise BenchError(
            f"mrstream has {len(ours)} rows and DuckDB {len(theirs)}, or other columns, in {root}"
        )
    for one, other in zip(ours, theirs, strict=True):
        for (number, text), (their_number, their_text) in zip(one, other, strict=True):
            # A mean has six places in mrstream.
            if text != their_text or not math.isclose(number, their_number, rel_tol=1e-9, abs_tol=1e-6):
                raise BenchError(f"mrstream has the row {one} and DuckDB {other}, in {root}")
    return cost


@dataclass(frozen=True)
class Result:
    cold: Cost
    peer: Cost
    # None for a query that reads no changing table.
    update: Update | None

    def row(self, name: str) -> Row:
        update = self.update and self.update.seconds
        return {
            "Query": name,
            "DuckDB": duration(self.peer.seconds),
            "First run": duration(self.cold.seconds),
            "Speed-up": times(self.peer.seconds / self.cold.seconds),
            "Refresh": duration(update) if update else "",
            "Its speed-up": times(self.peer.seconds / update) if update else "",
            "mrstream's peak": size(self.cold.peak_bytes),
            "DuckDB's peak": size(self.peer.peak_bytes),
        }


def measure(bench: Bench, data: Path, query: str) -> Result:
    config = lay_out(bench, data, query)
    cold, peer = bench.once(config), run_duckdb(bench, config.parent, query)
    if not re.search(rf"\b({'|'.join(CHANGING)})\b", query, re.IGNORECASE):
        return Result(cold, peer, None)
    with daemon(bench.programs.mrstream, config) as running:
        updates = [running.update(partial(refresh, data, config.parent, it)) for it in range(bench.repeat)]
    again = run_duckdb(bench, config.parent, query)
    return Result(cold, min(peer, again, key=lambda it: it.seconds), Update.typical(updates))


def summary(work: str, speed_ups: dict[str, float], target: float) -> Row:
    mean = statistics.geometric_mean(speed_ups.values())
    ranked = [f"{times(speed_ups[name])} ({name})" for name in sorted(speed_ups, key=speed_ups.__getitem__)]
    figures = {"Geometric mean": times(mean), "Worst": ranked[0], "Best": ranked[-1]}
    return {"Speed-up of": work} | figures | {"Target": at_least(target, mean)}


def tpch(bench: Bench) -> Figures:
    """TPC-H at the scale of --scale, from no state and after 1,500 orders are replaced, against DuckDB."""
    if not bench.tpch_queries:
        raise BenchError("name a file of TPC-H's 22 queries with --tpch-queries")
    queries, data = (
        read_queries(bench.tpch_queries),
        bench.kept(f"tpch-{bench.scale:g}", partial(generate, bench)),
    )
    for _ in blocks(data.glob("*/*")):
        pass
    results = {}
    for name in bench.names(NAMES):
        results[name] = measure(bench, data, queries[name])
        print(" ", *results[name].row(name).values(), sep="  ", file=sys.stderr)
    colds = {name: it.peer.seconds / it.cold.seconds for name, it in results.items()}
    updates = {name: it.peer.seconds / it.update.seconds for name, it in results.items() if it.update}
    means = [summary(*it) for it in [("a first run", colds, 1), ("a refresh", updates, 20)] if it[1]]
    rows = [it.row(name) for name, it in results.items()]
    return Figures([means], versions=bench.programs.duckdb_version(), details=[rows])
