"""What a Spark cluster gains by running mrstream."""

import json
import statistics
import sys
from dataclasses import dataclass
from datetime import datetime

from bench import Bench, Output
from figures import Figures, at_least, duration, times
from process import Command, execute
from programs import BENCHES
from standalone import WORKERS, Cluster, standalone
from workloads import STANDARD, Workload, job_table


@dataclass(frozen=True)
class Timing:
    """Seconds: until the executors are ready, then until the input is committed, then until the end."""

    start_up: float
    mapping: float
    reducing: float


def on_spark(bench: Bench, cluster: Cluster, workload: Workload) -> tuple[Timing, Output, int]:
    """One run from no state, its output, and the size of its runs."""
    config = bench.config(f"{job_table(workload.job, bench.input(workload))}reducers = {WORKERS}\n")
    command: Command = [bench.programs.mrstream, "spark", "--config", config, "--master", cluster.url]
    log_to_output = ["sh", "-c", 'exec "$@" 2>&1', "sh", *cluster.environment]
    _, log = execute([*log_to_output, *command, "--log-format", "json", "--", *cluster.options])
    events = [json.loads(line) for line in log.splitlines()]

    def time_of(words: str) -> float:
        event = next(event for event in events if words in event["message"])
        return datetime.fromisoformat(event["timestamp"]).timestamp()

    asked, ready, mapped, published = map(
        time_of, ["waiting for executors", "Spark is ready", "merge and reduce", "published generation"]
    )
    stored = sum(run.stat().st_size for run in config.parent.glob("state/**/*.run"))
    output = Output.at(config.parent / "out" / workload.job)
    return Timing(ready - asked, mapped - ready, published - mapped), output, stored


def with_dataframes(bench: Bench, cluster: Cluster, workload: Workload) -> tuple[float, Output, str]:
    """The typical seconds, the output, and Spark's version."""
    directory = bench.scratch()
    submit: Command = [
        bench.programs.spark_home / "bin" / "spark-submit",
        "--master",
        cluster.url,
        *cluster.options,
    ]
    script: Command = [BENCHES / "dataframe.py", workload.job, bench.input(workload), directory / "out"]
    _, printed = execute([*cluster.environment, *submit, *script, str(bench.repeat)], directory)
    version, *seconds = printed.splitlines()[-1].split()
    return statistics.median(map(float, seconds)), Output.at(directory / "out"), version


def spark(bench: Bench) -> Figures:
    """`mrstream spark` against Spark's DataFrames, on a standalone cluster of two cores. Needs Java."""
    speed, rates, versions = [], [], {}
    with standalone(bench.programs.spark_home, bench.scratch("spark")) as cluster:
        for name, workload in bench.chosen({job: STANDARD[job] for job in ["dedup", "secondary"]}).items():
            print(f"  Spark on {workload}", file=sys.stderr)
            theirs, expected, versions["Spark"] = with_dataframes(bench, cluster, workload)
            runs = [on_spark(bench, cluster, workload) for _ in range(bench.repeat)]
            for _, written, _ in runs:
                written.must_equal(expected, f"mrstream and Spark's DataFrames on {workload}")
            own, _, stored = sorted(runs, key=lambda run: run[0].mapping + run[0].reducing)[len(runs) // 2]
            ratio = theirs / (own.mapping + own.reducing)
            speed.append(
                {
                    "Workload": name,
                    "Rows": f"{workload.rows:,}",
                    "`mrstream spark`": duration(own.mapping + own.reducing),
                    "DataFrames": duration(theirs),
                    "Speed-up": times(ratio),
                    "Target": at_least(2, ratio),
                    "Start-up, left out": duration(own.start_up),
                }
            )
            read = sum(file.stat().st_size for file in bench.input(workload).iterdir())
            rates.append(
                {
                    "Per core, of input": name,
                    "Map and sort": f"{read / 1e6 / WORKERS / own.mapping:.1f} MB/s",
                    "Merge and reduce": f"{read / 1e6 / WORKERS / own.reducing:.1f} MB/s",
                    "State": times(stored / read),
                    "Output": times(expected.size / read),
                }
            )
    bench.scratch("spark")
    return Figures([speed, rates], versions=versions)
