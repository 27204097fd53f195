"""What a small change costs in a large chain of jobs."""

import os
import shutil
import statistics
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench import Bench, Output
from figures import Figures, Row, at_least, at_most, duration, megabytes, times, verdict
from process import BenchError, Update, daemon
from suites.live import link_into
from workloads import Workload

AMOUNTS = Workload("sums", "amounts", 10_000_000)
SUMS = """
[jobs.sums]
input = "in"
output = "out/sums"
fields = ["k", "n int"]
key = ["k"]
reduce = "aggregate"
emit = ["k", "sum(n) AS total"]
"""
CHAIN = f"""{SUMS}part_size = "1MiB"

[jobs.counts]
from = "sums"
output = "out/counts"
key = ["total"]
reduce = "aggregate"
emit = ["total", "count(*)"]
"""
SUMS_QUERY = "SELECT k, sum(n) AS total FROM amounts GROUP BY k"
CHAIN_QUERY = f"SELECT total, count(*) FROM ({SUMS_QUERY}) GROUP BY total ORDER BY total"
LOG = Workload("log", "partition", 8_700_000, files=1)
LOG_JOB = """
[jobs.log]
input = "in"
output = "out/log"
append_only = true
key = []
reduce = "aggregate"
emit = ["count(*)"]
"""


def check(bench: Bench, source: Path, query: str, output: Path) -> float:
    """Compares an output with DuckDB's over the files now in `source`, and returns the time that took."""
    columns = "columns = {k: 'TEXT', n: 'BIGINT'}, sep = '\t', header = false, auto_detect = false"
    view, expected = (
        f"CREATE VIEW amounts AS FROM read_csv('{source}/*', {columns})",
        source.with_name("peer"),
    )
    seconds = bench.duckdb(expected, view, query).seconds
    Output.at(output).must_equal(Output.at(expected), f"mrstream and DuckDB in {output}")
    return seconds


def updates(
    bench: Bench, workload: Workload, jobs: str, query: str, sizes: list[int]
) -> tuple[dict[tuple[int, str], Update], float, Path]:
    """What adding and deleting a file of each size costs, DuckDB's best time, and the last job's output."""
    files, config = bench.input(workload), bench.config(jobs)
    source, staged = config.with_name("in"), config.with_name("staged")
    output = config.parent / "out" / ("counts" if jobs == CHAIN else "sums")
    link_into(source, files.iterdir())
    costs, peer, first = {}, [], workload.rows
    with daemon(bench.programs.mrstream, config) as running:
        for lines in sizes:
            bench.generate(workload, staged, first, lines * 2 * bench.repeat, 2 * bench.repeat)
            first += lines * 2 * bench.repeat
            names = sorted(file.name for file in staged.iterdir())
            added = [running.update(partial((staged / name).rename, source / name)) for name in names]
            deleted = [running.update((source / name).unlink) for name in names[1:]]
            costs[lines, "added"], costs[lines, "deleted"] = Update.typical(added), Update.typical(deleted)
            running.rest()
            peer.append(check(bench, source, query, output))
    return costs, min(peer), output


def chain(bench: Bench) -> list[list[Row]]:
    workload = AMOUNTS.scaled(bench.scale)
    costs, peer, _ = updates(bench, workload, CHAIN, CHAIN_QUERY, [1, 1000])
    tenth = workload.scaled(0.1)
    small, _, _ = updates(bench, tenth, CHAIN, CHAIN_QUERY, [1])
    rows = [
        {
            f"Change to {workload.rows:,} rows": f"{lines:,} {'line' if lines == 1 else 'lines'} {how}",
            "Update": duration(cost.seconds),
            "Read": megabytes(cost.read_bytes),
            "DuckDB's full run": duration(peer),
            "Speed-up": times(peer / cost.seconds),
            "Target": at_least(75 if lines == 1 else 10, peer / cost.seconds)
            + (f"; {verdict('< 10 MB', cost.read_bytes < 10e6)}" if lines == 1 else ""),
        }
        for (lines, how), cost in costs.items()
    ]
    growth = [
        {
            "One line": how,
            f"At {tenth.rows:,} rows": duration(cost.seconds),
            "At ten times the rows": times(ratio := costs[1, how].seconds / cost.seconds),
            "Target": at_most(1.5, ratio),
        }
        for (_, how), cost in small.items()
    ]
    return [rows, growth]


def copying(part: Path) -> float:
    copy, start = part.parent.with_name("copy"), time.perf_counter()
    shutil.copyfile(part, copy)
    with copy.open("rb") as file:
        os.fsync(file.fileno())
    seconds = time.perf_counter() - start
    copy.unlink()
    os.sync()
    return seconds


def single_part(bench: Bench) -> list[Row]:
    costs, _, output = updates(bench, AMOUNTS.scaled(bench.scale), SUMS, f"{SUMS_QUERY} ORDER BY k", [1])
    part = output / "part-r-00000"
    floor = statistics.median(copying(part) for _ in range(2 * bench.repeat))
    return [
        {
            f"One line, in one part of {megabytes(part.stat().st_size)}": how,
            "Update": duration(cost.seconds),
            "Copying and syncing the part": duration(floor),
            "Ratio": times(cost.seconds / floor),
            "Target": at_most(1.2, cost.seconds / floor),
        }
        for (_, how), cost in costs.items()
    ]


def growing_log(bench: Bench) -> list[Row]:
    workload, config = replace(LOG.scaled(bench.scale), files=1), bench.config(LOG_JOB)
    bench.generate(workload, config.with_name("in"), 0, workload.rows, 1)
    (log,) = config.with_name("in").iterdir()
    with daemon(bench.programs.mrstream, config) as running, log.open("ab", buffering=0) as file:
        appends = [running.update(partial(file.write, b"one more\n")) for _ in range(2 * bench.repeat)]
    if (config.parent / "out/log/part-r-00000").read_text() != f"{workload.rows + len(appends)}\n":
        raise BenchError("the log's lines are miscounted")
    cost = Update.typical(appends)
    row = {
        "With append_only": f"one line appended to {megabytes(log.stat().st_size)}",
        "Update": duration(cost.seconds),
        "Read": megabytes(cost.read_bytes),
        "Target": verdict("< 1 MB", cost.read_bytes < 1e6),
    }
    return [row]


def changes(bench: Bench) -> Figures:
    """A few lines added to or deleted from 10M that one job sums and another counts, against DuckDB's run."""
    costs, growth = chain(bench)
    tables = [costs, growth, single_part(bench), growing_log(bench)]
    return Figures(tables, versions=bench.programs.duckdb_version())
