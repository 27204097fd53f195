"""Runs random queries as jobs through random edits, and compares every generation with DuckDB.

compare.py BINARY [--seeds 0 100] [--queries 20] [--rounds 4]
"""

import argparse
import json
import subprocess
import sys
import tempfile
from decimal import Decimal
from pathlib import Path

import duckdb
from generate import FIELDS, TABLES, VALUES, Generator

DUCKDB_TYPES = {"int": "BIGINT", "decimal": "DECIMAL(18, 1)", "text": "VARCHAR"}
# Beyond this a product is slow to compare, and shows nothing new.
MOST_ROWS = 2000

Row = list[str | None]


def edit(random: Generator, rows: list[Row]) -> list[Row]:
    """Empties a file, thins it out, or appends to it, at times a row that it has."""
    match random.randrange(6):
        case 0:
            return []
        case 1:
            return [row for row in rows if random.random() < 0.5]
    for _ in range(random.randint(1, 4)):
        fresh = [random.choice([*VALUES[kind], None]) for kind in FIELDS.values()]
        rows = [*rows, random.choice(rows) if rows and random.random() < 0.2 else fresh]
    return rows


def statement(random: Generator) -> tuple[str, str]:
    """A query, and the same with the order spelt out that mrstream promises."""
    source, scope = random.nested(random.query(random.choice([0, 1, 1, 2])), "t")
    order, ties = random.order(random.some(scope, 1, 2)), ", ".join(text for text, _ in scope)
    if random.random() < 0.5:
        return source.removesuffix(" t")[1:-1], f"SELECT * FROM {source} ORDER BY {ties}"
    return f"SELECT * FROM {source} {order}", f"SELECT * FROM {source} {order}, {ties}"


def config(queries: list[str]) -> str:
    text, fields = "", [f"{name} {kind}" for name, kind in FIELDS.items()]
    for table in TABLES:
        text += f"[tables.{table}]\ninput = 'in/{table}'\nformat = 'csv'\nnull = ['NA']\nfields = {fields}\n"
    for number, query in enumerate(queries):
        text += f"[jobs.q{number}]\noutput = 'q{number}'\noutput_format = 'jsonl'\nsql = {json.dumps(query)}\n"
    return text


def output(folder: Path) -> list[tuple[object, ...]]:
    lines = (line for part in sorted(folder.glob("part-*")) for line in part.read_text().splitlines())
    return [tuple(json.loads(line, parse_float=Decimal).values()) for line in lines]


def run(binary: Path, root: Path, seed: int, count: int, rounds: int) -> tuple[int, list[str]]:
    """Tells how many queries were compared in every round, and what was wrong."""
    random, database = Generator(seed), duckdb.connect(config={"threads": 1})
    queries = dict(enumerate(statement(random) for _ in range(count)))
    (root / "job.toml").write_text(config([ours for ours, _ in queries.values()]))
    files: dict[tuple[str, int], list[Row]] = {(table, n): [] for table in TABLES for n in range(2)}
    wrong = []
    for number in range(rounds):
        for table, n in random.sample(list(files), random.randint(1, 3)) if number else files:
            rows = files[table, n] = edit(random, files[table, n])
            (root / "in" / table).mkdir(parents=True, exist_ok=True)
            (root / "next").write_text("".join(",".join(it or "NA" for it in row) + "\n" for row in rows))
            (root / "next").rename(root / "in" / table / f"{n}.csv")
        for table in TABLES:
            columns = ", ".join(f"{name} {DUCKDB_TYPES[kind]}" for name, kind in FIELDS.items())
            database.execute(f"CREATE OR REPLACE TABLE {table} ({columns})")
            if rows := files[table, 0] + files[table, 1]:
                database.executemany(f"INSERT INTO {table} VALUES (?, ?, ?, ?)", rows)
        command = [binary, "--config", root / "job.toml", "--once"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            return 0, [f"seed {seed}, round {number}: exit {done.returncode}: {done.stderr[-3000:]}"]
        for job, (ours, theirs) in list(queries.items()):
            try:
                expected = database.execute(f"{theirs} LIMIT {MOST_ROWS}").fetchall()
            except (duckdb.NotImplementedException, duckdb.BinderException):
                del queries[job]
                continue
            if (got := output(root / f"q{job}")[:MOST_ROWS]) != expected:
                wrong.append(f"seed {seed}, round {number}: {ours}\n  on {files}\n  gave {got}\n  not {expected}")
                del queries[job]
    return len(queries), wrong


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 100], metavar=("FIRST", "END"))
    parser.add_argument("--queries", type=int, default=20, help="for each seed")
    parser.add_argument("--rounds", type=int, default=4)
    args = parser.parse_args()
    agreed = failures = 0
    for seed in range(*args.seeds):
        with tempfile.TemporaryDirectory() as folder:
            count, wrong = run(args.binary.resolve(), Path(folder), seed, args.queries, args.rounds)
        agreed, failures = agreed + count, failures + len(wrong)
        for message in wrong:
            print(message, flush=True)
    total = len(range(*args.seeds)) * args.queries
    print(f"{agreed} of {total} queries agreed in every round; {failures} failures")
    return int(failures > 0 or agreed < total * 0.9)


if __name__ == "__main__":
    sys.exit(main())
