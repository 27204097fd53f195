"""How time, memory, CPU and disk grow with the input and the machine."""

import os
import threading
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench import Bench, Output
from figures import Figures, Row, at_least, at_most, duration, size, times, verdict
from process import BenchError, Cost, daemon
from workloads import STANDARD, Workload, job_table

SMALL_MEMORY = 'memory = "128MiB"'
PEAK_LIMIT = 224 << 20
# Two periodic scans.
IDLE_SECONDS = 60
REPLACEMENTS = 200
# The daemon keeps a generation for 10 s after replacing it.
RETIREMENT_SECONDS = 12


def memory_row(run: str, cost: Cost) -> Row:
    return {
        "At 128 MiB": run,
        "Time": duration(cost.seconds),
        "Peak memory": size(cost.peak_bytes),
        "Target": verdict(f"< {size(PEAK_LIMIT)}", cost.peak_bytes < PEAK_LIMIT),
    }


def all_together(bench: Bench) -> Cost:
    workloads = [workload.scaled(bench.scale) for workload in STANDARD.values()]
    tables = [job_table(workload.job, bench.input(workload)) for workload in workloads]
    config = bench.config("\n".join([SMALL_MEMORY, *tables]))
    cost = bench.once(config)
    outputs = [Output.at(config.parent / "out" / workload.job) for workload in workloads]
    for workload, output in zip(workloads, outputs, strict=True):
        output.must_equal(bench.race(workload).output, f"mrstream and the peers on {workload}")
    return cost


def scale(bench: Bench) -> Figures:
    """Ten times the rows in a quarter of the default memory, and all six workloads in it at once."""
    small = STANDARD["secondary"].scaled(bench.scale)
    large = replace(small, rows=10 * small.rows)
    rows, seconds = [], []
    for workload in [small, large]:
        cost, output = bench.cold(workload, SMALL_MEMORY)
        bench.verify_secondary(bench.input(workload), output)
        rows.append(memory_row(f"secondary, {workload.rows:,} rows", cost))
        seconds.append(cost.seconds)
    rows.append(memory_row("all six workloads together", all_together(bench)))
    growth = seconds[1] / seconds[0]
    return Figures([rows, [{"Rows": "10×", "Time": times(growth), "Target": at_most(13, growth)}]])


def cores(bench: Bench) -> Figures:
    """One thread on one core against two threads on two."""
    available = sorted(os.sched_getaffinity(0))
    if len(available) < 2:
        raise BenchError("this suite needs two cores")

    def run_on(count: int, workload: Workload) -> tuple[Cost, Path]:
        pinned = ["taskset", "--cpu-list", ",".join(map(str, available[:count]))]
        return replace(bench, repeat=1).cold(workload, f"threads = {count}", pinned)

    rows = []
    for name, workload in bench.chosen(STANDARD).items():
        contenders = {f"{name} with threads = {count}": partial(run_on, count, workload) for count in [1, 2]}
        one, two = (cost.seconds for cost in bench.in_turn(contenders))
        row = {"Workload": name, "One core": duration(one), "Two cores": duration(two)}
        rows.append(row | {"Speed-up": times(one / two), "Target": at_least(1.7, one / two)})
    return Figures([rows])


def files(bench: Bench) -> Figures:
    """10,000 one-line files against 100,000, and the CPU that watching the latter takes."""
    few = Workload("secondary", "secondary", 10_000, files=10_000).scaled(bench.scale)
    many = replace(few, rows=10 * few.rows, files=10 * few.files)
    row, seconds = {}, []
    for workload in [few, many]:
        cost, output = bench.cold(workload)
        bench.verify_secondary(bench.input(workload), output)
        row[f"{workload.files:,} files"] = duration(cost.seconds)
        seconds.append(cost.seconds)
    growth = seconds[1] / seconds[0]
    row |= {"Ratio": times(growth), "Target": at_most(12, growth)}

    period = max(1, IDLE_SECONDS * min(1, bench.scale))
    with daemon(bench.programs.mrstream, bench.config(job_table(many.job, bench.input(many)))) as running:
        time.sleep(1)
        before = running.cpu_seconds()
        time.sleep(period)
        share = (running.cpu_seconds() - before) / period
    idle = {
        "Idle daemon": f"{many.files:,} files, {period:.0f} s",
        "Share of a core": f"{share:.2%}",
        "Target": verdict("< 1%", share < 0.01),
    }
    return Figures([[row], [idle]])


def disk_use(directory: Path) -> int:
    """The space taken below a directory that may be changing, with linked files counted once."""
    taken = {}
    for parent, _, names in os.walk(directory):
        for name in names:
            with suppress(FileNotFoundError):
                status = Path(parent, name).lstat()
                taken[status.st_ino] = status.st_blocks * 512
    return sum(taken.values())


def disk(bench: Bench) -> Figures:
    """The space taken while input files are replaced, each as soon as the last is published."""
    workload = Workload("secondary", "secondary", 1_000_000).scaled(bench.scale)
    config = bench.config(job_table(workload.job, Path("in")))
    source, staged, state, outputs = (config.with_name(name) for name in ["in", "staged", "state", "out"])
    bench.generate(workload, source, 0, workload.rows, workload.files)
    targets, file_rows = sorted(source.iterdir()), workload.rows // workload.files
    samples, done = [(0, 0)], threading.Event()

    def sample() -> None:
        while not done.wait(0.05):
            samples.append((disk_use(state), disk_use(outputs)))

    with daemon(bench.programs.mrstream, config) as running:
        threading.Thread(target=sample, daemon=True).start()
        for number in range(REPLACEMENTS):
            bench.generate(workload, staged, workload.rows + number * file_rows, file_rows, 1)
            next(staged.iterdir()).rename(targets[number % len(targets)])
            running.sync()
        done.set()
        time.sleep(RETIREMENT_SECONDS)
        at_rest = disk_use(state) + disk_use(outputs)
    bench.verify_secondary(source, outputs / workload.job)
    input_bytes = disk_use(source)
    rows = [
        {
            f"{REPLACEMENTS} replacements in {size(input_bytes)} of input": what,
            "Disk use": size(taken),
            "Of the input": times(taken / input_bytes),
            "Target": at_most(3, taken / input_bytes),
        }
        for what, taken in {
            "state, at its peak": max(in_state for in_state, _ in samples),
            "state and output, at their peak": max(map(sum, samples)),
            "state and output, at rest": at_rest,
        }.items()
    ]
    return Figures([rows])
