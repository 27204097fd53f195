"""Whether a tick costs only the rows that it moves, and retained rows take no more room as time goes by."""

import time
from datetime import UTC, datetime, timedelta

from bench import Bench, Output
from figures import Figures, Row, duration, megabytes, verdict
from process import Command, daemon, execute

ROWS = 1_000_000
DAYS = 10
TICKS = 20
DAILY_ROWS = 50_000
TABLE = '[tables.events]\ninput = "in"\nseparator = "\\t"\nfields = ["ts timestamp", "k int", "id int"]\n'
CONDITION = f"ts > now() - INTERVAL {DAYS} DAY"
JOB = '[jobs.job]\noutput = "out"\ntick = "1s"\nsql = "SELECT k, count(*) FROM events {} GROUP BY k"\n'
RETAINING = f'{TABLE}on_delete = "keep"\nretain = "{CONDITION}"\n' + JOB.format("")
WAYS = {"In the job's WHERE": TABLE + JOB.format(f"WHERE {CONDITION}"), "As a kept table's retain": RETAINING}


def events(end: datetime, span: timedelta, rows: int) -> str:
    """A query for rows that are spread evenly over the time before `end`."""
    step = span // rows // timedelta(microseconds=1)
    stamp = f"TIMESTAMP '{end:%F %T}' - to_microseconds(range * {step})"
    return f"SELECT {stamp}, range % 100, range FROM range({rows})"


def ticks(bench: Bench, name: str, rows: int) -> Row:
    config = bench.config(WAYS[name])
    config.with_name("in").mkdir()
    bench.duckdb(config.with_name("in") / "a.tsv", events(datetime.now(UTC), timedelta(DAYS), rows))
    with daemon(bench.programs.mrstream, config) as running:
        # The first merges of runs are no part of a tick.
        time.sleep(5)
        read, cpu = running.figure("io", "rchar"), running.cpu_seconds()
        time.sleep(TICKS)
        read, cpu = (running.figure("io", "rchar") - read) // TICKS, (running.cpu_seconds() - cpu) / TICKS
    return {
        f"A {DAYS}-day condition on {rows:,} rows": name,
        "Read for a tick": f"{read / 1000:,.0f} kB",
        "CPU": duration(cpu),
        "Target": verdict("< 1 MB", read < 1_000_000),
    }


def steady_feed(bench: Bench, daily_rows: int) -> Row:
    """Each day a file comes, is read and is deleted."""
    config, sizes = bench.config(RETAINING), []
    file = config.with_name("in") / "a.tsv"
    file.parent.mkdir()
    for day in range(6 * DAYS):
        now = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(day)
        run: Command = [bench.programs.mrstream, "--config", config, "--once", "--now", now.isoformat()]
        bench.duckdb(file, events(now, timedelta(1), daily_rows))
        execute(run)
        file.unlink()
        execute(run)
        sizes.append(sum(path.stat().st_size for path in config.with_name("state").rglob("*")))
    expected = config.with_name("peer")
    bench.duckdb(
        expected, f"SELECT range % 100, {DAYS} * count(*) FROM range({daily_rows}) GROUP BY 1 ORDER BY 1"
    )
    Output.at(config.with_name("out")).must_equal(Output.at(expected), "mrstream and DuckDB")
    early, middle, late = (max(sizes[start : start + 2 * DAYS]) for start in range(0, len(sizes), 2 * DAYS))
    return {
        f"Retained for {DAYS} days": f"{daily_rows:,} rows a day",
        "Largest state in days 1 to 20": megabytes(early),
        "21 to 40": megabytes(middle),
        "41 to 60": megabytes(late),
        "Target": verdict("≤ 1.1× the one before", late <= 1.1 * middle),
    }


def clock(bench: Bench) -> Figures:
    """What a tick reads, and the state of a kept table with retain under a steady feed."""
    rows = [ticks(bench, name, int(ROWS * bench.scale)) for name in WAYS]
    return Figures([rows, [steady_feed(bench, int(DAILY_ROWS * bench.scale))]])
