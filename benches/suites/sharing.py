"""What many jobs take that have one join in common."""

from itertools import product
from pathlib import Path

from bench import Bench
from figures import Figures, Row, duration, megabytes, times, verdict
from process import BenchError, daemon
from suites.resources import disk_use

ROWS = 1_000_000
LIMIT = 3
TABLES = {"sales": ["id int", "shop", "n int", "qty int"], "items": ["id int", "kind", "price int"]}
KEYS = ["shop", "kind", "shop, kind", "qty", "price % 7", "kind, qty"]
CALLS = ["sum(n)", "count(*)", "max(price)", "avg(n * price)", "min(qty), sum(qty)"]
JOINS = ["sales JOIN items USING (id)", "items i JOIN sales s ON s.id = i.id"]
QUERIES = [
    f"SELECT {key}, {call} FROM {JOINS[at % 2]} GROUP BY {key}"
    for at, (key, call) in enumerate(product(KEYS, CALLS))
]


def generate(rows: int, directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    with (directory / "sales").open("w") as sales, (directory / "items").open("w") as items:
        for row in range(rows):
            sales.write(f"{row * 7919 % rows},shop{row % 101},{row % 1009},{row % 5}\n")
            items.write(f"{row},kind{row % 17},{row % 97}\n")


def sharing(bench: Bench) -> Figures:
    """30 jobs that group one join of two tables in different ways, beside one such job."""
    rows = round(ROWS * bench.scale)
    data = bench.kept(f"sharing-{rows}", lambda it: generate(rows, it))
    tables = "".join(
        f'[tables.{name}]\ninput = "{data / name}"\nformat = "csv"\nfields = {fields}\n'
        for name, fields in TABLES.items()
    )
    costs, outputs = [], set()
    for queries in [QUERIES[:1], QUERIES]:
        jobs = (f'[jobs.j{at}]\noutput = "out/{at}"\nsql = "{query}"\n' for at, query in enumerate(queries))
        config = bench.config(tables + "".join(jobs))
        with daemon(bench.programs.mrstream, config) as running:
            read, seconds = running.figure("io", "rchar"), running.cpu_seconds()
        costs.append((read, disk_use(config.with_name("state")), seconds))
        outputs.add((config.parent / "out/0/part-r-00000").read_text())
    if len(outputs) != 1:
        raise BenchError("the first job gives other rows beside the rest")

    def row(name: str, one: float, many: float) -> Row:
        spell, ratio = duration if name == "CPU time" else megabytes, many / one
        target = "" if name == "CPU time" else verdict(f"≤ {LIMIT}×", ratio <= LIMIT)
        figures = {"One job": spell(one), f"{len(QUERIES)} jobs": spell(many)}
        return {"Cost": name} | figures | {"Ratio": times(ratio), "Target": target}

    return Figures([[row(*it) for it in zip(["Read", "Stored", "CPU time"], *costs, strict=True)]])
