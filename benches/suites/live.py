"""How soon a running daemon publishes a change."""

import os
import statistics
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bench import Bench, Output
from figures import Figures, at_least, duration, times, verdict
from process import PATIENCE_SECONDS, BenchError, daemon
from workloads import STANDARD, Workload, job_table

MANY_FILES = 2000
IDLE_SECONDS = 0.2


def link_into(directory: Path, files: Iterable[Path]) -> None:
    directory.mkdir(exist_ok=True)
    for file in files:
        (directory / file.name).hardlink_to(file)


def grow(bench: Bench, workload: Workload, directory: Path) -> list[Path]:
    """Fills the directory with the workload's files and, for each repeat, 1% more. Returns the new files."""
    bench.generate(workload, directory, workload.rows, workload.rows // 100 * bench.repeat, bench.repeat)
    more = sorted(directory.iterdir())
    link_into(directory, bench.input(workload).iterdir())
    return more


def timed_updates(bench: Bench, workload: Workload, more: list[Path]) -> tuple[float, Output]:
    config = bench.config(job_table(workload.job, Path("in")))
    source = config.with_name("in")
    link_into(source, bench.input(workload).iterdir())
    seconds = []
    with daemon(bench.programs.mrstream, config) as running:
        for file in more:
            os.sync()
            time.sleep(IDLE_SECONDS)
            start = time.perf_counter()
            link_into(source, [file])
            running.sync()
            seconds.append(time.perf_counter() - start)
        return statistics.median(seconds), Output.at(config.parent / "out" / workload.job)


def update(bench: Bench) -> Figures:
    """From the arrival of 1% more input until `sync` returns, against the fastest peer's full run."""
    rows = []
    for name, workload in bench.chosen({name: STANDARD[name] for name in ["dedup", "wordcount"]}).items():
        race, grown = bench.race(workload), bench.scratch("grown")
        more = grow(bench, workload, grown)
        _, expected = bench.peer(race.winner, workload.job, grown)
        for files in [workload.files, min(MANY_FILES, workload.rows)]:
            seconds, output = timed_updates(bench, replace(workload, files=files), more)
            output.must_equal(expected, f"mrstream and {race.winner} after updates to {workload}")
            ratio = race.best.seconds / seconds
            row = {
                "Workload": name,
                "Files before": f"{files:,}",
                "Update": duration(seconds),
                "Fastest peer's full run": f"{duration(race.best.seconds)} ({race.winner})",
                "Speed-up": times(ratio),
                "Target": at_least(20, ratio),
            }
            rows.append(row)
    return Figures([rows], versions=bench.programs.peer_versions())


def wait_for_row(part: Path, row: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(FileNotFoundError):
            if row in part.read_text():
                return
        time.sleep(0.001)
    raise BenchError(f"{row!r} never reached {part}")


def latency(bench: Bench) -> Figures:
    """From renaming a one-line file into an idle job's input until its row can be read in the output."""
    config = bench.config(job_table("dedup", Path("in")))
    source, staged = config.with_name("in"), config.with_name("staged")
    bench.generate(STANDARD["dedup"], source, 0, 1000, 1)
    seconds = []
    with daemon(bench.programs.mrstream, config):
        for number in range(15 * bench.repeat):
            row = f"20250101\tarrival-{number}\n"
            staged.write_text(row)
            time.sleep(IDLE_SECONDS)
            start = time.perf_counter()
            staged.rename(source / f"arrival-{number}.txt")
            wait_for_row(config.parent / "out" / "dedup" / "part-r-00000", row)
            seconds.append(time.perf_counter() - start)
    median = statistics.median(seconds)
    figures = {
        "Files renamed in": str(len(seconds)),
        "Median": duration(median),
        "Slowest": duration(max(seconds)),
        "Target": verdict("median < 100 ms", median < 0.1),
    }
    return Figures([[figures]])
