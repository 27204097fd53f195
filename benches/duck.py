"""Has DuckDB write a query's rows: `duck.py OUTPUT_FILE COPY_OPTIONS [STATEMENT...] QUERY`.

Prints the seconds from the start of the query until its output is synced. Starting Python, loading the engine
and the statements before the query are left out.
"""

import os
import sys
import time
from pathlib import Path

import duckdb


def main(output: str, options: str, *statements: str) -> None:
    database = duckdb.connect(config={"temp_directory": f"{output}.spill"})
    for statement in ["SET enable_progress_bar = false", *statements[:-1]]:
        database.execute(statement)
    start = time.perf_counter()
    database.execute(f"COPY ({statements[-1]}\n) TO '{output}' ({options})")
    with Path(output).open("rb") as written:
        os.fsync(written.fileno())
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
