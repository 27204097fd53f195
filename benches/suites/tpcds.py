"""TPC-DS over Parquet. The queries come from the user."""

import shutil
from functools import partial
from pathlib import Path

from bench import Bench
from figures import Figures
from process import execute
from suites.decision_support import SLICES, Dataset, compare, parquet_table, read_queries

NAMES = [f"q{number}" for number in range(1, 100)]
# A refresh replaces a thousandth of each.
CHANGING = ["store_sales", "catalog_sales", "web_sales"]


def generate(bench: Bench, directory: Path) -> None:
    made = directory / "made"
    execute(
        [
            bench.programs.generator("tpcgen-cli"),
            "tpcds",
            "parquet",
            "-q",
            "-s",
            f"{bench.scale:g}",
            "-o",
            made,
        ]
    )
    for file in made.iterdir():
        (bulk := directory / file.stem / "bulk.parquet").parent.mkdir()
        if file.stem not in CHANGING:
            file.rename(bulk)
            continue
        (slices := directory / f"{file.stem}-slices").mkdir()
        rows = f"SELECT * EXCLUDE (file_row_number) FROM read_parquet('{file}', file_row_number = true)"
        thousandth = f"999 - 1000 * file_row_number // (SELECT count(*) FROM '{file}')"
        bench.duckdb(bulk, f"{rows} WHERE {thousandth} >= {SLICES}", options="FORMAT parquet")
        for number in range(SLICES):
            bench.duckdb(
                slices / f"slice-{number}", f"{rows} WHERE {thousandth} = {number}", options="FORMAT parquet"
            )
    shutil.rmtree(made)
    shutil.rmtree(directory / "dbgen_version")


def tpcds(bench: Bench) -> Figures:
    """TPC-DS over Parquet, from no state and after 0.1% of the sales are replaced, against DuckDB."""
    queries = read_queries(bench.tpcds_queries, "--tpcds-queries")
    folder = bench.kept(f"tpcds-{bench.scale:g}", partial(generate, bench))
    tables = {it.name: parquet_table(bench, it) for it in folder.iterdir() if not it.name.endswith("-slices")}
    return compare(bench, Dataset(folder, tables), queries, first_run=1, refresh=8)
