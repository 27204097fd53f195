"""What running users' own code costs."""

import shlex
import sys
from pathlib import Path

from bench import Bench
from figures import Figures, Row, at_least, at_most, duration, size, times
from process import Command, Cost, execute
from programs import BENCHES
from workloads import STANDARD, Workload, job_table


def writing_out(bench: Bench, command: Command) -> tuple[Cost, Path]:
    """Runs a command that writes `out`, in an empty directory."""
    directory = bench.scratch()
    return execute(command, directory)[0], directory / "out"


def word_count(bench: Bench, writes: str, python: list[str]) -> Row:
    workload = Workload("wordcount", "wordcount", 1_000_000).scaled(bench.scale)
    source = str(bench.input(workload))
    scripts = (BENCHES / "wordcount" / name for name in ["mapper.py", "reducer.py"])
    mapper, reducer = (shlex.join([*python, str(script)]) for script in scripts)
    pipeline = f"cat {shlex.quote(source)}/* | {mapper} | LC_ALL=C sort | {reducer} > out && sync out"
    flags = ["-input", source, "-output", "out", "-mapper", mapper, "-combiner", reducer, "-reducer", reducer]
    contenders = {
        "the pipeline": lambda: writing_out(bench, ["bash", "-o", "pipefail", "-c", pipeline]),
        "mrstream": lambda: writing_out(bench, [bench.programs.mrstream, "streaming", *flags]),
    }
    shell, own = bench.in_turn(contenders)
    ratio = shell.seconds / own.seconds
    return {
        "Scripts write": writes,
        "Lines": f"{workload.rows:,}",
        "`mrstream streaming`": duration(own.seconds),
        "Shell pipeline": duration(shell.seconds),
        "Speed-up": times(ratio),
        "Target": at_least(1.5, ratio),
    }


def streaming(bench: Bench) -> Figures:
    """A Python word count with a combiner, against the same scripts in a shell pipeline."""
    # -E keeps the caller's PYTHONUNBUFFERED out of it.
    flags = {"in blocks, as by default": "-E", "line by line (`python -u`)": "-Eu"}
    return Figures([[word_count(bench, writes, [sys.executable, flag]) for writes, flag in flags.items()]])


def api(bench: Bench) -> Figures:
    """The secondary sort of examples/secondary.rs against the same job in a config."""
    workload = STANDARD["secondary"].scaled(bench.scale)
    source, example = bench.input(workload), bench.programs.example("secondary")
    text = job_table(workload.job, source) + 'counters = { over_five = "n > 5" }\n'

    def configured() -> tuple[Cost, Path]:
        config = bench.config(text)
        return bench.once(config), config.parent / "out" / workload.job

    contenders = {
        "the config": configured,
        "the example": lambda: writing_out(bench, [example, source, "out"]),
    }
    config_cost, rust_cost = bench.in_turn(contenders)
    ratio = rust_cost.seconds / config_cost.seconds
    row = {
        "Rows": f"{workload.rows:,}",
        "Rust API": f"{duration(rust_cost.seconds)}, {size(rust_cost.peak_bytes)}",
        "Config": f"{duration(config_cost.seconds)}, {size(config_cost.peak_bytes)}",
        "Ratio": times(ratio),
        "Target": at_most(1.5, ratio),
    }
    return Figures([[row]])
