"""Writes Parquet in many layouts, and compares queries that keep few, some or all rows with DuckDB's."""

import datetime
import decimal
import json
import random
import subprocess
import sys
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

ROWS = 13_000
COLUMNS = {
    "a": (pa.int32(), lambda n: n - 40),
    "b": (pa.int64(), lambda n: n * 1_000_003),
    "c": (pa.float64(), lambda n: n / 4),
    "d": (pa.decimal128(9, 2), lambda n: decimal.Decimal(n) / 4),
    "e": (pa.decimal128(26, 0), lambda n: decimal.Decimal(n * 10**16)),
    "f": (pa.date32(), lambda n: datetime.date(2000, 1, 1) + datetime.timedelta(n)),
    "g": (pa.string(), lambda n: f"a long word that starts alike {n}"[-1 - n % 34 :]),
}
QUERIES = [
    "SELECT * FROM t WHERE id % 11 = 0",
    "SELECT * FROM t JOIN few USING (id) WHERE a > -35",
    "SELECT t.* FROM t WHERE a IN (SELECT id - 40 FROM few) AND g <> '1'",
    "SELECT g, count(*), sum(a), max(f) FROM t GROUP BY g",
    "SELECT count(a), sum(b), sum(c), sum(d), max(e), min(f), count(DISTINCT g) FROM t",
]


def numbers(dice: random.Random) -> list[int | None]:
    """With runs, NULLs and a number of bits that differ from column to column."""
    values, bits, nulls = [], dice.choice([0, 1, 3, 7, 13]), dice.choice([0, 0.03, 0.6, 1])
    while len(values) < ROWS:
        value = None if dice.random() < nulls else dice.getrandbits(bits)
        values += [value] * dice.choice([1, 1, 1, 1, 1, 1, 9, 70])
    return values[:ROWS]


def plain(value: object) -> object:
    is_number = isinstance(value, int | float | decimal.Decimal)
    return decimal.Decimal(value) if is_number else value if value is None else str(value)


binary, seeds = sys.argv[1], int(sys.argv[2])
for folder in ["t", "few"]:
    Path(folder).mkdir()
pq.write_table(pa.table({"id": [0, 1, 2, 5, 64, 65, 1023, 4096, 5999]}), "few/a.parquet")
for seed in range(seeds):
    dice = random.Random(seed)
    columns = {"id": pa.array(range(ROWS))}
    for name, (kind, make) in COLUMNS.items():
        columns[name] = pa.array([None if n is None else make(n) for n in numbers(dice)], kind)
    schema = pa.schema([(name, it.type, it.null_count > 0 or seed % 2 == 0) for name, it in columns.items()])
    pq.write_table(
        pa.table(columns, schema),
        f"t/{seed}.parquet",
        use_dictionary=dice.random() < 0.8,
        dictionary_pagesize_limit=dice.choice([300, 1 << 20]),
        data_page_size=dice.choice([500, 1 << 20]),
        write_batch_size=dice.choice([77, 1024]),
        data_page_version=dice.choice(["1.0", "2.0"]),
        store_decimal_as_integer=dice.random() < 0.5,
    )
config = "lookups = 'always'\n"
for table in ["t", "few"]:
    config += subprocess.check_output([binary, "infer", table], text=True)
    duckdb.sql(f"CREATE VIEW {table} AS FROM '{table}/*.parquet'")
Path("c.toml").write_text(config)
for query in QUERIES:
    lines = subprocess.check_output([binary, "query", "-c", "c.toml", "--format", "jsonl", query], text=True)
    ours = [
        [*map(plain, json.loads(line, parse_float=decimal.Decimal).values())] for line in lines.splitlines()
    ]
    theirs = [[*map(plain, row)] for row in duckdb.sql(f"FROM ({query}) ORDER BY ALL").fetchall()]
    assert theirs and ours == theirs, (
        query,
        next((it for it in zip(ours, theirs, strict=False) if it[0] != it[1]), None),
    )
# These read only the start of a row group.
Path("c.toml").write_text(f"{config}[jobs.j]\nsql = '{QUERIES[0]}'\n")
for command in [["explain", "j"], ["check"]]:
    run = subprocess.run([binary, "-c", "c.toml", *command], capture_output=True, text=True, check=False)
    assert run.returncode == 0 and "cannot read" not in run.stdout + run.stderr, run.stderr
