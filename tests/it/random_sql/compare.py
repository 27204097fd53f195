"""Runs random queries as jobs, edits their files at random, and compares every output with DuckDB's answer.

Each seed makes one config of many jobs, some of which read others. A finding names its seed: to see it again,
give that as --seed, with --queries 1 and --keep DIR. With TMPDIR in memory, no time goes to syncing files.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from decimal import Decimal
from pathlib import Path
from random import Random

import duckdb
from queries import Queries, Relation
from scalars import Column

JOBS = 30
MAX_ROWS = 2000
TABLES = {
    "a": {"k": "int", "n": "int", "s": "text", "d": "decimal"},
    "b": {"k": "int", "m": "int", "s": "text", "day": "date"},
    "c": {"i": "int", "j": "int", "ok": "boolean"},
}
VALUES = {
    "int": ["0", "1", "1", "2", "2", "3", "-1", "5"],
    "text": ["a", "a", "b", "ab", "B", "é"],
    "decimal": ["0.5", "1", "1.00", "-2.25", "2"],
    "date": ["2024-01-31", "2024-02-01", "2024-02-29", "2023-12-31"],
    "boolean": ["true", "false"],
}
DUCKDB_TYPES = {"int": "BIGINT", "decimal": "DECIMAL(9, 2)"}


def printed(value: object) -> object:
    """As JSON lines spell it."""
    return value if value is None or isinstance(value, int | Decimal) else str(value)


class Trial:
    """One seed's files, in a directory and in DuckDB."""

    def __init__(self, binary: Path, root: Path, seed: int) -> None:
        self.binary, self.root, self.seed = binary, root, seed
        self.random = Random(seed)
        self.db = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
        self.files: dict[str, dict[str, list[str]]] = {table: {} for table in TABLES}
        # Each job's query, as mrstream and as DuckDB are given it.
        self.jobs: dict[str, str] = {}
        self.theirs: dict[str, str] = {}
        # DuckDB's answers, until the next edit.
        self.answers: dict[str, list[list[object]]] = {}
        self.tally: Counter[str] = Counter()
        self.settings = f"threads = {self.random.choice([1, 2, 3])}\n"
        for table, columns in TABLES.items():
            (root / "in" / table).mkdir(parents=True)
            typed = ", ".join(f"{name} {DUCKDB_TYPES.get(kind, kind)}" for name, kind in columns.items())
            self.db.execute(f"CREATE TABLE {table} ({typed})")
            fields = json.dumps([f"{name} {kind}" for name, kind in columns.items()])
            self.settings += f'[tables.{table}]\ninput = "in/{table}"\nnull = ["NA"]\nfields = {fields}\n'
            for _ in range(4):
                self.edit(table)

    def rows(self, table: str) -> list[str]:
        random = self.random
        known = [row for rows in self.files[table].values() for row in rows]

        def row() -> str:
            kinds = TABLES[table].values()
            return " ".join("NA" if random.random() < 0.15 else random.choice(VALUES[it]) for it in kinds)

        count = random.randint(0, 5)
        return [random.choice(known) if known and random.random() < 0.2 else row() for _ in range(count)]

    def edit(self, table: str) -> None:
        files, folder, random = self.files[table], self.root / "in" / table, self.random
        name, other = random.sample("pqr", 2)
        edit = random.choices(["write", "append", "cut", "delete", "rename", "clear"], [8, 6, 2, 2, 1, 1])[0]
        if edit == "clear":
            files.clear()
            for path in folder.iterdir():
                path.unlink()
        elif edit == "delete" and name in files:
            del files[name]
            (folder / name).unlink()
        elif edit == "rename" and name in files:
            files[other] = files.pop(name)
            (folder / name).rename(folder / other)
        else:
            new = files[name][1:] if edit == "cut" and name in files else self.rows(table)
            files[name] = files.get(name, []) + new if edit == "append" else new
            with (folder / name).open("a" if edit == "append" else "w", encoding="utf-8") as file:
                file.writelines(f"{row}\n" for row in new)
        self.answers.clear()
        self.db.execute(f"DELETE FROM {table}")
        values = ["('" + row.replace(" ", "', '") + "')" for rows in files.values() for row in rows]
        if values:
            self.db.execute(f"INSERT INTO {table} VALUES " + ", ".join(values).replace("'NA'", "NULL"))

    def invent(self) -> None:
        tables = [Relation(name, [Column(*it) for it in columns.items()]) for name, columns in TABLES.items()]
        earlier: list[Relation] = []
        while len(self.jobs) < JOBS:
            name = f"q{len(self.jobs)}"
            query = Queries(self.random, tables + earlier[-1:]).statement()
            self.theirs[name] = re.sub("[«»]", "", query.text)
            try:
                self.answers[name] = self.answer(name)
                count = len(self.answers[name])
            except duckdb.Error:
                count = MAX_ROWS + 1
            if count > MAX_ROWS:
                self.tally["too large or hard for DuckDB"] += 1
                continue
            if count == 0 and self.random.random() < 0.5:
                continue
            self.jobs[name] = re.sub("«.*?»", "", query.text)
            if count <= 12 and len(query.text) < 250:
                self.db.execute(f"CREATE VIEW {name} AS {self.theirs[name]}")
                earlier.append(Relation(name, query.columns))

    def answer(self, name: str) -> list[list[object]]:
        return [[printed(value) for value in row] for row in self.db.execute(self.theirs[name]).fetchall()]

    def output(self, name: str) -> list[list[object]]:
        parts = sorted((self.root / "out" / name).glob("part-*"))
        lines = (line for part in parts for line in part.read_text(encoding="utf-8").splitlines())
        return [list(json.loads(line, parse_float=Decimal).values()) for line in lines]

    def report(self, kind: str, name: str, detail: str) -> None:
        """Drops the job, and those that read it."""
        self.tally[kind] += 1
        print(f"{kind}: seed {self.seed}, job {name}\n  {self.jobs[name]}\n  {detail}", flush=True)
        dropped = {name}
        for other, text in self.jobs.items():
            if dropped.intersection(re.findall(r"\bq\d+\b", text)):
                dropped.add(other)
        self.jobs = {other: text for other, text in self.jobs.items() if other not in dropped}

    def run_once(self) -> None:
        while self.jobs:
            jobs = (
                f'[jobs.{name}]\noutput = "out/{name}"\noutput_format = "jsonl"\n'
                f"reducers = {1 + len(text) % 2}\nsql = '''{text} '''\n"
                for name, text in self.jobs.items()
            )
            (self.root / "jobs.toml").write_text(self.settings + "".join(jobs), encoding="utf-8")
            command = [str(self.binary), "--config", "jobs.toml", "--once"]
            run = subprocess.run(command, cwd=self.root, capture_output=True, text=True, timeout=600)
            if run.returncode == 0:
                return
            blamed = re.search(r"^(?:error|warning): .*?\b(q\d+)\b.*", run.stderr, re.MULTILINE)
            if not blamed:
                sys.exit(f"seed {self.seed}: exit {run.returncode}\n{run.stderr}")
            self.report("refused" if run.returncode == 2 else "failed", blamed[1], blamed[0])

    def check(self, name: str, edits: int) -> None:
        ours = self.output(name)
        if ours == (self.answers[name] if name in self.answers else self.answer(name)):
            return
        # DuckDB's optimizer has faults of its own.
        self.db.execute("PRAGMA disable_optimizer")
        theirs = self.answer(name)
        self.db.execute("PRAGMA enable_optimizer")
        if ours == theirs:
            self.tally["right only beside DuckDB without its optimizer"] += 1
        else:
            detail = (
                f"after {edits} rounds of edits, over {self.files}\n  got {ours[:30]}\n  not {theirs[:30]}"
            )
            self.report("wrong", name, detail)

    def run(self, rounds: int) -> Counter[str]:
        self.invent()
        for edits in range(1 + rounds):
            for _ in range(self.random.randint(1, 4) if edits else 0):
                self.edit(self.random.choice(list(TABLES)))
            self.run_once()
            for name in list(self.jobs):
                if name in self.jobs:
                    self.check(name, edits)
        self.tally["right"] = len(self.jobs)
        return self.tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the mrstream to test")
    parser.add_argument("--queries", type=int, default=1000, help=f"how many, in configs of {JOBS}")
    parser.add_argument("--seed", type=int, default=0, help="that of the first config")
    parser.add_argument("--rounds", type=int, default=3, help="of edits, after the first run")
    parser.add_argument("--keep", type=Path, help="a directory to copy each seed's files to")
    args = parser.parse_args()
    tally: Counter[str] = Counter()
    for seed in range(args.seed, args.seed - (-args.queries // JOBS)):
        with tempfile.TemporaryDirectory() as root:
            tally += Trial(args.binary.resolve(), Path(root), seed).run(args.rounds)
            if args.keep:
                shutil.copytree(root, args.keep / str(seed))
    print(", ".join(f"{count} {kind}" for kind, count in tally.most_common()))
    sys.exit(any(tally[kind] for kind in ["wrong", "failed", "refused"]))


if __name__ == "__main__":
    main()
