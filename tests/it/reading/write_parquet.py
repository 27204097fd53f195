"""Writes one table as Parquet into the given folder, in the ways that pyarrow, DuckDB and Spark do."""

import sys
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

ROWS = 600
USER = pa.struct([("id", pa.int64()), ("tags", pa.list_(pa.string()))])
COLUMNS: dict[str, tuple[Any, list[Any]]] = {
    "small": (pa.int8(), [-128, 7]),
    "big": (pa.uint64(), [2**64 - 1, 0]),
    "Shop Name": (pa.string(), ["张三", ""]),
    "price": (pa.decimal128(9, 2), [Decimal("-1250.50"), Decimal(3)]),
    "wide": (pa.decimal128(38, 10), [Decimal("123456789012345678.0123456789"), Decimal("-0.5")]),
    "ratio": (pa.float32(), [0.25, float("-inf")]),
    "ok": (pa.bool_(), [True, False]),
    "day": (pa.date32(), [date(1969, 12, 31), date(2024, 2, 29)]),
    "at": (
        pa.timestamp("us", "UTC"),
        [datetime(1969, 12, 31, 23, 59, 59, 250000, UTC), datetime(2024, 1, 5, 10, tzinfo=UTC)],
    ),
    "clock": (pa.time64("us"), [time(9, 30), time(0, 0, 1, 500000)]),
    "user": (USER, [{"id": 7, "tags": ["a", None, 'b"']}, {"id": None, "tags": []}]),
    "grid": (pa.list_(pa.list_(pa.int32())), [[[1, 2], [], None, [3]], [[4]]]),
    "pairs": (pa.map_(pa.int32(), pa.string()), [[(1, "x"), (2, None)], []]),
}
# Each row is the first values, the second, or NULLs, by its number.
table = pa.table(
    {"n": range(ROWS)}
    | {name: pa.array([*values, None] * (ROWS // 3), kind) for name, (kind, values) in COLUMNS.items()}
)

WAYS: dict[str, dict[str, Any]] = {
    "plain": {"compression": "none", "use_dictionary": False, "write_statistics": False},
    "pages": {"compression": "gzip", "row_group_size": 250, "data_page_size": 64, "write_batch_size": 7},
    "v2": {"compression": "zstd", "data_page_version": "2.0", "store_decimal_as_integer": True},
    "delta": {
        "compression": "lz4",
        "use_dictionary": False,
        "column_encoding": {
            "n": "DELTA_BINARY_PACKED",
            "Shop Name": "DELTA_BYTE_ARRAY",
            "ratio": "BYTE_STREAM_SPLIT",
        },
    },
    "brotli": {"compression": "brotli", "write_page_index": True, "write_page_checksum": True},
    "spark": {"use_deprecated_int96_timestamps": True, "use_compliant_nested_type": False},
}
folder = Path(sys.argv[1])
for name, options in WAYS.items():
    pq.write_table(table, folder / f"{name}.parquet", **options)
connection = duckdb.connect(config={"autoinstall_known_extensions": False})
connection.register("source", table)
for version in ["V1", "V2"]:
    connection.execute(
        f"COPY source TO ? (PARQUET_VERSION {version})", [f"{folder}/duckdb-{version}.parquet"]
    )
