"""TPC-H over text files and over Parquet. The queries come from the user."""

import shutil
from functools import partial
from pathlib import Path

from bench import Bench
from figures import Figures
from process import execute
from suites.decision_support import SLICES, Dataset, Table, compare, parquet_table, read_queries

# Each table's prefix and columns. After a column's name, # is an int, $ a decimal and @ a date.
SCHEMA = {
    "part": "p partkey# name mfgr brand type size# container retailprice$ comment",
    "supplier": "s suppkey# name address nationkey# phone acctbal$ comment",
    "partsupp": "ps partkey# suppkey# availqty# supplycost$ comment",
    "customer": "c custkey# name address nationkey# phone acctbal$ mktsegment comment",
    "orders": "o orderkey# custkey# orderstatus totalprice$ orderdate@ orderpriority clerk "
    "shippriority# comment",
    "lineitem": "l orderkey# partkey# suppkey# linenumber# quantity$ extendedprice$ discount$ tax$ "
    "returnflag linestatus shipdate@ commitdate@ receiptdate@ shipinstruct shipmode comment",
    "nation": "n nationkey# name regionkey# comment",
    "region": "r regionkey# name comment",
}
TYPES = {"#": ("int", "BIGINT"), "$": ("decimal", "DECIMAL(15, 2)"), "@": ("date", "DATE")}
# A refresh deletes so many of these tables' orders and adds as many: 0.1% at scale 1.
CHANGING = ["orders", "lineitem"]
ORDERS, REFRESHED_ORDERS = 1_500_000, 1500


def columns(table: str) -> dict[str, tuple[str, str]]:
    """Each column's type in mrstream and in DuckDB."""
    prefix, *names = SCHEMA[table].split()
    return {f"{prefix}_{name.rstrip('#$@')}": TYPES.get(name[-1], ("text", "TEXT")) for name in names}


def generate(bench: Bench, directory: Path) -> None:
    """Writes TABLE/, and in TABLE-slices/ the first few slices of the orders, which TABLE/ lacks."""
    count = max(2 * SLICES, round(ORDERS * bench.scale / REFRESHED_ORDERS))
    for table in SCHEMA:
        parts = count if table in CHANGING else 1
        options = ["-s", f"{bench.scale:g}", "--tables", table, "--parts", str(parts)]
        execute([bench.programs.generator("tpchgen-cli"), *options, "--output-dir", directory])
        if table in CHANGING:
            (slices := directory / f"{table}-slices").mkdir()
            for number in range(parts):
                part = directory / table / f"{table}.{number + 1}.tbl"
                target = (
                    slices / f"slice-{number}"
                    if number < SLICES
                    else part.with_name(f"{8 * number // parts}")
                )
                with part.open("rb") as source, target.open("ab") as joined:
                    shutil.copyfileobj(source, joined)
                part.unlink()


def text_table(table: str) -> Table:
    fields = [f"{name} {kind}" for name, (kind, _) in columns(table).items()]
    # Each line ends in a separator.
    types = {name: kind for name, (_, kind) in columns(table).items()} | {"spare": "TEXT"}
    files = f"read_csv('FOLDER/*', sep = '|', quote = '', auto_detect = false, columns = {types})"
    return Table(f'separator = "|"\nfields = {fields}', f"SELECT * EXCLUDE (spare) FROM {files}")


def text_files(bench: Bench) -> Path:
    return bench.kept(f"tpch-{bench.scale:g}", partial(generate, bench))


def convert(bench: Bench, source: Path, directory: Path) -> None:
    for file in source.glob("*/*"):
        (target := directory / file.relative_to(source)).parent.mkdir(exist_ok=True)
        view = text_table(file.parent.name.removesuffix("-slices")).view
        bench.duckdb(target, view.replace("FOLDER/*", str(file)), options="FORMAT parquet")


def tpch(bench: Bench) -> Figures:
    """TPC-H at the scale of --scale, from no state and after 1,500 orders are replaced, against DuckDB."""
    queries = read_queries(bench.tpch_queries, "--tpch-queries")
    data = Dataset(text_files(bench), {table: text_table(table) for table in SCHEMA})
    return compare(bench, data, queries, first_run=2.5, refresh=55)


def tpch_parquet(bench: Bench) -> Figures:
    """The same over Parquet."""
    queries = read_queries(bench.tpch_queries, "--tpch-queries")
    folder = bench.kept(f"tpch-parquet-{bench.scale:g}", partial(convert, bench, text_files(bench)))
    data = Dataset(folder, {table: parquet_table(bench, folder / table) for table in SCHEMA})
    return compare(bench, data, queries, first_run=1, refresh=8)
