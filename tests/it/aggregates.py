"""Reads queries as JSON, and prints the rows that DuckDB gives for each over the file named, as text."""

import json
import sys

import duckdb

COLUMNS = "{k: 'BIGINT', n: 'BIGINT', s: 'TEXT', x: 'DECIMAL(38, 8)', f: 'DOUBLE', b: 'BOOL', t: 'TIMESTAMP'}"


def main(path: str, queries: list[str]) -> None:
    duckdb.execute(f"CREATE TABLE t AS FROM read_csv(?, header = false, columns = {COLUMNS})", [path])
    json.dump(
        [duckdb.sql(f"SELECT COLUMNS(*)::TEXT FROM ({query})").fetchall() for query in queries], sys.stdout
    )


if __name__ == "__main__":
    main(sys.argv[1], json.loads(sys.argv[2]))
