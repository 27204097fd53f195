"""How long a run from no state takes."""

from bench import Bench, Output
from figures import Figures, at_least, duration, size, times, verdict
from process import Cost, execute
from workloads import STANDARD, Workload

TARGETS = {"dedup": 3, "secondary": 3, "grandparents": 3, "partition": 3, "rank": 1.5, "wordcount": 1.5}
SHAPE_ROWS = 10_000_000
SHAPES = {
    "one-file": Workload("secondary", "secondary", SHAPE_ROWS, files=1),
    "sorted": Workload("secondary", "sorted", SHAPE_ROWS),
    "reversed": Workload("secondary", "reversed", SHAPE_ROWS),
    "long-prefix": Workload("secondary", "prefix", SHAPE_ROWS // 2),
    "hot-keys": Workload("secondary", "hot", SHAPE_ROWS),
}


def against_peers(bench: Bench, workloads: dict[str, Workload]) -> Figures:
    speed, memory, chart = [], [], {}
    for name, workload in bench.chosen(workloads).items():
        own, output = bench.cold(workload)
        written = Output.at(output)
        race = bench.race(workload)
        written.must_equal(race.output, f"mrstream and the peers on {workload}")
        engines = {"mrstream": own, **race.costs}
        seconds = {engine: cost.seconds for engine, cost in engines.items()}
        seconds["Floor"] = bench.floor(workload, written.size).seconds
        ratio = race.best.seconds / own.seconds
        chart[name] = seconds
        speed.append(
            {"Workload": name, "Rows": f"{workload.rows:,}"}
            | {engine: duration(taken) for engine, taken in seconds.items()}
            | {"Speed-up": times(ratio), "Target": at_least(TARGETS.get(name, 1), ratio)}
            | {"mrstream's peak": size(own.peak_bytes), "That peer's": size(race.best.peak_bytes)}
        )
        memory.append({"Peak memory": name} | {engine: size(it.peak_bytes) for engine, it in engines.items()})
    return Figures([speed], chart, bench.programs.peer_versions(), [memory])


def cold(bench: Bench) -> Figures:
    """The six workloads from no state, against the peers."""
    return against_peers(bench, STANDARD)


def shapes(bench: Bench) -> Figures:
    """The secondary sort of awkward inputs, against the peers."""
    figures = against_peers(bench, SHAPES)
    return Figures(figures.tables, versions=figures.versions)


def run_lab(bench: Bench) -> Cost:
    lab = bench.scratch() / "lab"
    execute([bench.programs.mrstream, "init", lab])
    return bench.once(lab / "lab.toml")


def startup(bench: Bench) -> Figures:
    """The lab's six jobs on their sample inputs, from the start of the process to its end."""
    cost = Cost.typical([run_lab(bench) for _ in range(5 * bench.repeat)])
    row = {
        "Run": "the lab's six jobs, no state",
        "Time": duration(cost.seconds),
        "CPU time": duration(cost.cpu_seconds),
        "Target": verdict("< 100 ms", cost.seconds < 0.1),
    }
    return Figures([[row]])
