"""This build against another, on the jobs that both can run."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from bench import Bench
from figures import Figures, Row, at_most, duration, times
from process import BenchError, Cost
from programs import Programs
from suites.batch import run_lab
from suites.live import grow, timed_updates
from workloads import STANDARD, Workload

# Of the standard workloads' rows.
SHARE = 0.5
UPDATED = ["dedup", "wordcount"]


def row(work: str, own: float, other: float) -> Row:
    figures = {"This build": duration(own), "Baseline": duration(other), "Time": times(own / other)}
    return {"Work": work} | figures | {"Target": at_most(1.05, own / other)}


def cold(bench: Bench, workload: Workload) -> tuple[Cost, Path]:
    return replace(bench, repeat=1).cold(workload)


def baseline(bench: Bench) -> Figures:
    """First runs, 1% updates and the lab, in turn with the binary of --baseline."""
    if not bench.baseline:
        raise BenchError("name the other binary with --baseline")
    other, rows = replace(bench, programs=Programs(bench.programs.work, bench.baseline)), []
    for name, whole in bench.chosen(STANDARD).items():
        workload = whole.scaled(SHARE)
        runs = {"this build": partial(cold, bench, workload), "the baseline": partial(cold, other, workload)}
        rows.append(row(name, *(cost.seconds for cost in bench.in_turn(runs))))
        if name in UPDATED:
            more = grow(bench, workload, bench.scratch("grown"))
            (own, ours), (seconds, theirs) = (timed_updates(it, workload, more) for it in [bench, other])
            ours.must_equal(theirs, f"the two builds after updates to {name}")
            rows.append(row(f"{name}, 1% more", own, seconds))
    labs = zip(*([run_lab(bench), run_lab(other)] for _ in range(5 * bench.repeat)), strict=True)
    rows.append(row("the lab", *(Cost.typical(costs).seconds for costs in labs)))
    return Figures([rows])
