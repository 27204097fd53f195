"""Prints, as JSON, the rows that each real reader finds in an output.

Arguments: the format, the directory and, for a Delta table, the versions to read beside the last.
"""

import json
import os
import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import deltalake
import duckdb
import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset as ds

SCHEMA = pa.schema(
    {
        "name": pa.string(),
        "n": pa.int64(),
        "price": pa.decimal128(38, 10),
        "x": pa.float64(),
        "ok": pa.bool_(),
        "day": pa.date32(),
        "seen": pa.timestamp("us"),
    }
)


def spell(value: object) -> str | None:
    if isinstance(value, Decimal):
        return f"{value:f}".rstrip("0").rstrip(".") if "." in f"{value:f}" else f"{value:f}"
    if isinstance(value, datetime) and value.tzinfo:
        value = value.astimezone(UTC).replace(tzinfo=None)
    return None if value is None else str(value)


def spelled(rows: Iterable[Sequence[object]]) -> list[list[str | None]]:
    return sorted(([spell(value) for value in row] for row in rows), key=json.dumps)


def of_table(table: pa.Table) -> list[list[str | None]]:
    return spelled([row[name] for name in SCHEMA.names] for row in table.to_pylist())


def by_duckdb(source: str) -> list[list[str | None]]:
    return of_table(duckdb.sql(f"SELECT * FROM {source}").to_arrow_table())


def read(kind: str, out: Path, versions: list[str]) -> dict[str, list[list[str | None]]]:
    parts = f"'{out}/**/part-*'"
    types = "'n': 'bigint', 'price': 'decimal(38, 10)', 'x': 'double', 'ok': 'boolean', 'day': 'date'"
    types = f"{{'name': 'varchar', {types}, 'seen': 'timestamp'}}"
    if kind == "delta":
        tables = {"deltalake": deltalake.DeltaTable(out)}
        tables |= {version: deltalake.DeltaTable(out, version=int(version)) for version in versions}
        return {name: of_table(table.to_pyarrow_table()) for name, table in tables.items()}
    if kind == "parquet":
        table = ds.dataset(out, partitioning="hive").to_table()
        assert table.schema.field("price").type == pa.decimal128(38, 10)
        assert table.schema.field("seen").type == pa.timestamp("us", "UTC")
        return {"pyarrow": of_table(table), "duckdb": by_duckdb(f"read_parquet({parts})")}
    if kind == "jsonl":
        return {"duckdb": by_duckdb(f"read_json({parts}, format = 'newline_delimited', columns = {types})")}
    csv = ds.CsvFileFormat(
        parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True),
        convert_options=pyarrow.csv.ConvertOptions(
            column_types=SCHEMA, null_values=[""], strings_can_be_null=True, quoted_strings_can_be_null=False
        ),
    )
    return {
        "pyarrow": of_table(ds.dataset(out, format=csv).to_table()),
        "duckdb": by_duckdb(
            f"read_csv({parts}, header = true, columns = {types}, allow_quoted_nulls = false)"
        ),
    }


json.dump(read(sys.argv[1], Path(sys.argv[2]), sys.argv[3:]), sys.stdout)
sys.stdout.flush()
# A thread of Arrow's may still be calling into Python, and would abort an orderly exit.
os._exit(0)
