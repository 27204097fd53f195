"""Measures mrstream, beside DuckDB, Polars and ClickHouse where they can do the same job. Needs Linux.

Times are medians and memory is the highest peak. Inputs are in the page cache. A wrong output stops the run;
a missed target is only shown.
"""

import argparse
import fcntl
import sys
from pathlib import Path

import report
from bench import Bench
from figures import markdown
from process import BenchError
from programs import PROJECT, Programs
from suites import CASES, SUITES


def arguments() -> argparse.Namespace:
    listing = "\n".join(f"  {name:<12} {suite.__doc__}" for name, suite in SUITES.items())
    parser = argparse.ArgumentParser(
        prog="benches/run",
        description=__doc__,
        epilog=f"suites:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add(
        "suites",
        nargs="*",
        metavar="SUITE",
        help="suites to run, or all (default: all, but none with --report)",
    )
    add("--scale", type=float, default=1.0, help="multiplies the size of every input (default: 1)")
    add("--repeat", type=int, default=3, help="runs of mrstream and of the fastest peer (default: 3)")
    add(
        "--only",
        action="append",
        default=[],
        choices=CASES,
        metavar="WORKLOAD",
        help="in suites with several workloads, run this one, and save no figures; may be repeated",
    )
    add("--report", action="store_true", help="rewrite docs/performance.md's tables from the saved figures")
    add("--binary", type=Path, help="the mrstream to measure (default: build it)")
    add("--baseline", type=Path, help="another mrstream, without which `all` leaves out the baseline suite")
    add(
        "--tpch-queries",
        type=Path,
        metavar="FILE",
        help="TPC-H's 22 queries, in order and each ended by a semicolon; without them `all` leaves out tpch",
    )
    add("--tpcds-queries", type=Path, metavar="FILE", help="the same for TPC-DS, or for some of its queries")
    add(
        "--work",
        type=Path,
        default=PROJECT / "target" / "bench",
        help="where inputs, outputs and figures go (default: target/bench; needs 20 GB)",
    )
    options = parser.parse_args()
    if unknown := set(options.suites) - {"all", *SUITES}:
        parser.error(f"no suite is named {min(unknown)}; choose from {', '.join(SUITES)}")
    if options.scale <= 0 or options.repeat < 1:
        parser.error("--scale and --repeat must be above 0")
    if "all" in options.suites or not (options.suites or options.report):
        needs = {"baseline": options.baseline, "tpcds": options.tpcds_queries}
        needs |= dict.fromkeys(["tpch", "tpch-parquet"], options.tpch_queries)
        options.suites = [name for name in SUITES if needs.get(name, True)]
    return options


def run(options: argparse.Namespace) -> None:
    programs = Programs(options.work.resolve(), options.binary and options.binary.resolve())
    baseline = options.baseline and options.baseline.resolve()
    bench = Bench(
        programs,
        options.scale,
        options.repeat,
        options.only,
        baseline,
        options.tpch_queries,
        options.tpcds_queries,
    )
    saved = programs.work / "figures"
    flags = f"--repeat {bench.repeat}" + (f" --scale {bench.scale:g}" if bench.scale != 1 else "")
    for name in options.suites:
        print(f"{name}: {SUITES[name].__doc__}", flush=True)
        figures = SUITES[name](bench)
        bench.scratch()
        tables = filter(None, [*figures.tables, *figures.details])
        print("", *(f"{markdown(table)}\n" for table in tables), sep="\n", flush=True)
        if not bench.only:
            report.save(saved, name, figures, f"benches/run {name} {flags}", programs.setup())
    if options.report:
        report.write(saved, SUITES, PROJECT / "docs" / "performance.md")


def main() -> None:
    options = arguments()
    options.work.mkdir(parents=True, exist_ok=True)
    with (options.work / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            sys.exit(f"benches/run: another run is using {options.work}")
        try:
            run(options)
        except (BenchError, OSError) as error:
            sys.exit(f"benches/run: {error}")


if __name__ == "__main__":
    main()
