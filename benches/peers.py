"""Runs one job on another engine: `peers.py PEER JOB INPUT_DIR OUTPUT_FILE`.

Prints the seconds from the start of the query until its output is synced. Starting Python and loading the
engine are left out. Each engine has its default settings, and so all cores and as much memory as it likes.
"""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

Query = Callable[[], object]


def duckdb_query(job: str, files: str, output: Path) -> Query:
    import duckdb

    def table(separator: str, header: bool = False, **columns: str) -> str:
        dialect = f"sep='{separator}', header={header}, quote='', escape='', auto_detect=false"
        return f"read_csv('{files}', columns={columns}, {dialect})"

    lines = table("\x1f", line="TEXT")
    family = table(" ", header=True, child="TEXT", parent="TEXT")
    scores = table("\t", letter="TEXT", n="BIGINT")
    select = {
        "dedup": f"SELECT DISTINCT * FROM {table(' ', day='TEXT', tag='TEXT')} ORDER BY day, tag",
        "secondary": f"SELECT * FROM {scores} ORDER BY letter, n DESC",
        "grandparents": f"""
            WITH family AS MATERIALIZED (SELECT * FROM {family})
            SELECT young.child, old.parent FROM family young JOIN family old ON young.parent = old.child
            ORDER BY young.parent, young.child, old.parent""",
        "partition": f"""
            SELECT * FROM (SELECT DISTINCT line FROM {lines})
            ORDER BY CAST(split_part(line, '\t', 6) AS INT) <= 15, line""",
        "rank": f"SELECT row_number() OVER (), n FROM (SELECT n FROM {table(' ', n='BIGINT')} ORDER BY n)",
        "wordcount": f"""
            SELECT word, count(*) FROM (SELECT unnest(string_split(line, ' ')) AS word FROM {lines})
            GROUP BY word ORDER BY word""",
    }[job]
    database = duckdb.connect(config={"temp_directory": f"{output}.spill"})
    database.execute("SET enable_progress_bar = false")
    return lambda: database.execute(f"COPY ({select}) TO '{output}' (SEP '\t', HEADER false, QUOTE '')")


def polars_query(job: str, files: str, output: Path) -> Query:
    import polars as pl

    def table(separator: str, header: bool = False, **columns: type) -> pl.LazyFrame:
        return pl.scan_csv(files, schema=columns, separator=separator, has_header=header, quote_char=None)

    line, lines = pl.col("line"), table("\x1f", line=pl.String)
    family = table(" ", header=True, child=pl.String, parent=pl.String)
    elders = family.select(parent="child", grandparent="parent")
    frame = {
        "dedup": table(" ", day=pl.String, tag=pl.String).unique().sort("day", "tag"),
        "secondary": table("\t", letter=pl.String, n=pl.Int64).sort("letter", "n", descending=[False, True]),
        "grandparents": family.join(elders, on="parent")
        .sort("parent", "child", "grandparent")
        .drop("parent"),
        "partition": lines.unique().sort(line.str.split("\t").list.get(5).cast(pl.Int32) <= 15, line),
        "rank": table(" ", n=pl.Int64).sort("n").with_row_index(offset=1),
        "wordcount": lines.select(line.str.split(" ")).explode("line").group_by("line").len().sort("line"),
    }[job]
    return lambda: frame.sink_csv(output, separator="\t", include_header=False, quote_style="never")


def clickhouse_query(job: str, files: str, output: Path) -> Query:
    import chdb

    lines = f"file('{files}', LineAsString)"
    family = f"file('{files}', CustomSeparatedWithNames, 'child String, parent String')"
    select = {
        "dedup": f"""
            SELECT day, tag FROM file('{files}', CustomSeparated, 'day String, tag String')
            GROUP BY day, tag ORDER BY day, tag""",
        "secondary": f"SELECT * FROM file('{files}', TSV, 'letter String, n Int64') ORDER BY letter, n DESC",
        "grandparents": f"""
            SELECT young.child, old.parent FROM {family} young JOIN {family} old ON young.parent = old.child
            ORDER BY young.parent, young.child, old.parent""",
        "partition": f"""
            SELECT line FROM {lines} GROUP BY line
            ORDER BY toInt32(splitByChar('\\t', line)[6]) <= 15, line""",
        "rank": f"""
            SELECT rowNumberInAllBlocks() + 1, n
            FROM (SELECT n FROM file('{files}', TSV, 'n Int64') ORDER BY n)""",
        "wordcount": f"""
            SELECT arrayJoin(splitByChar(' ', line)) AS word, count() FROM {lines}
            GROUP BY word ORDER BY word""",
    }[job]
    dialect = """format_custom_field_delimiter = ' ', format_custom_escaping_rule = 'CSV',
        input_format_custom_detect_header = 0, input_format_with_names_use_header = 0"""
    chdb.query("SELECT 1")
    return lambda: chdb.query(f"{select} INTO OUTFILE '{output}' FORMAT TSVRaw SETTINGS {dialect}")


PEERS = {"DuckDB": duckdb_query, "Polars": polars_query, "ClickHouse": clickhouse_query}


def main(peer: str, job: str, source: str, output: str) -> None:
    query = PEERS[peer](job, f"{source}/*", Path(output))
    start = time.perf_counter()
    query()
    with Path(output).open("rb") as written:
        os.fsync(written.fileno())
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
