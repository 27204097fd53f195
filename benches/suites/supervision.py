"""What the daemon takes under many jobs, files or threads, and a steady stream of changes."""

import os
import time
from functools import partial
from pathlib import Path

from bench import Bench
from figures import Figures, Row, duration, size, times, verdict
from process import BenchError, Cost, daemon
from suites.resources import disk_use
from workloads import Workload, job_table

MEMORY = 'memory = "32MiB"'
PEAK_LIMIT = 104 << 20
JOBS = 300
THREAD_LIMIT = 64
FILES = [200_000, 1_000_000]
KEYS = 5_000_000
THREADS = [2, 16, 32, 64]
COUNTING = 'key = ["line"]\nreduce = "aggregate"\nemit = ["line", "count(*)"]'
LOG_LINES = 50_000
APPENDS_PER_SECOND = 50
STREAM_SECONDS = 60
FOLDER_LIMIT = 100_000_000


def peak(taken: int) -> Row:
    return {"Peak memory": size(taken), "Target": verdict(f"≤ {size(PEAK_LIMIT)}", taken <= PEAK_LIMIT)}


def jobs(bench: Bench) -> Figures:
    """The memory and the threads of 300 small jobs at 32 MiB, once they are idle."""
    count = max(1, round(JOBS * min(1, bench.scale)))
    tables = (f'[jobs.j{number}]\ninput = "in/{number}"\noutput = "out/{number}"' for number in range(count))
    config = bench.config("\n".join([MEMORY, *tables]))
    for number in range(count):
        (folder := config.parent / "in" / str(number)).mkdir(parents=True)
        (folder / "a.txt").write_text(f"b\n{number}\n")
    with daemon(bench.programs.mrstream, config) as running:
        time.sleep(3)
        threads, taken = running.figure("status", "Threads"), running.peak_bytes()
    for number in range(count):
        if (config.parent / "out" / str(number) / "part-r-00000").read_text() != f"{number}\nb\n":
            raise BenchError(f"the output of job {number} is wrong")
    idle = {"Idle threads": str(threads), "Target": verdict(f"≤ {THREAD_LIMIT}", threads <= THREAD_LIMIT)}
    return Figures([[{"Jobs": str(count)} | peak(taken)], [{"Jobs": str(count)} | idle]])


def million(bench: Bench) -> Figures:
    """The memory of 200,000 and of a million one-line files at 32 MiB, also as their folder is renamed."""
    rows = []
    for count in FILES:
        workload = Workload("secondary", "secondary", count, files=count).scaled(bench.scale)
        config = bench.config(f"{MEMORY}\n{job_table(workload.job, Path('in'))}")
        before, after = (config.parent / "in" / name for name in ["before", "after"])
        bench.generate(workload, before, 0, workload.rows, workload.files)
        os.sync()
        start = time.perf_counter()
        with daemon(bench.programs.mrstream, config) as running:
            first = time.perf_counter() - start
            renaming = running.update(partial(before.rename, after))
            taken = running.peak_bytes()
        bench.verify_secondary(after, config.parent / "out" / workload.job)
        row = {"Files": f"{workload.files:,}", "First run": duration(first)}
        rows.append(row | {"Renaming their folder": duration(renaming.seconds)} | peak(taken))
    return Figures([rows])


def threads(bench: Bench) -> Figures:
    """An aggregate of 5M keys at 32 MiB, with far more threads than that is enough for."""
    keys, source = max(1, round(KEYS * bench.scale)), bench.scratch("keys")
    with (source / "keys.txt").open("w") as file:
        file.writelines(f"k{number * 2_654_435_761 % keys:09}\n" for number in range(keys))
    job = f'input = "{source}"\noutput = "out"\n{COUNTING}'

    def run_with(count: int) -> tuple[Cost, Path]:
        config = bench.config(f"{MEMORY}\nthreads = {count}\n[jobs.count]\n{job}")
        return bench.once(config), config.with_name("out")

    costs = bench.in_turn({f"threads = {count}": partial(run_with, count) for count in THREADS})
    rows = [
        {
            "Threads": str(count),
            "Time": duration(cost.seconds),
            "CPU, against the first": times(cost.cpu_seconds / costs[0].cpu_seconds),
        }
        | peak(cost.peak_bytes)
        for count, cost in zip(THREADS, costs, strict=True)
    ]
    return Figures([rows])


def stream(bench: Bench) -> Figures:
    """What 50 appends a second to a sorted log of 2 MB make the daemon write and keep."""
    config = bench.config('[jobs.log]\ninput = "in"\noutput = "out/log"')
    log, seconds = config.parent / "in" / "log.txt", max(1, STREAM_SECONDS * min(1, bench.scale))
    log.parent.mkdir()
    log.write_text("".join(f"{number:039}\n" for number in range(LOG_LINES)))
    appends, kept = round(seconds * APPENDS_PER_SECOND), 0
    with daemon(bench.programs.mrstream, config) as running, log.open("a", buffering=1) as file:
        start, cpu, written = time.monotonic(), running.cpu_seconds(), running.figure("io", "wchar")
        for number in range(appends):
            time.sleep(max(0, start + number / APPENDS_PER_SECOND - time.monotonic()))
            file.write(f"{LOG_LINES + number:039}\n")
            if number % 10 == 0:
                kept = max(kept, disk_use(config.with_name("out")))
        cpu, written = running.cpu_seconds() - cpu, running.figure("io", "wchar") - written
        running.sync()
    if (config.parent / "out" / "log" / "part-r-00000").read_bytes() != log.read_bytes():
        raise BenchError("the output is not the sorted log")
    row = {
        "Appends": f"{appends:,} in {seconds:.0f} s",
        "Generations": f"{config.with_suffix('.log').read_text().count('published generation'):,}",
        "Written": size(written),
        "Share of a core": f"{cpu / seconds:.0%}",
        "Output's folder, at its peak": f"{kept / 1e6:.0f} MB",
        "Target": verdict(f"< {FOLDER_LIMIT / 1e6:.0f} MB", kept < FOLDER_LIMIT),
    }
    return Figures([[row]])
