"""One group-by over the same rows in each input format."""

from functools import partial
from pathlib import Path

from bench import Bench, blocks
from figures import Figures, at_least, duration, size, times
from process import Cost

ROWS = 10_000_000
SALES = """
    SELECT i AS id, DATE '2020-01-01' + (hash(i, 1) % 1500)::INT AS day, 'shop ' || hash(i, 2) % 1000 AS shop,
        md5((hash(i, 3) % 50000)::TEXT)[:12] AS product, (1 + hash(i, 4) % 20)::BIGINT AS quantity,
        (hash(i, 5) % 100000 * 0.01)::DECIMAL(12, 2) AS price
    FROM range({rows}) numbers(i)"""
FIELDS = ["id int", "day date", "shop", "product", "quantity int", "price decimal"]
COLUMNS = (
    "{id: 'BIGINT', day: 'DATE', shop: 'TEXT', product: 'TEXT', quantity: 'BIGINT', price: 'DECIMAL(12, 2)'}"
)
QUERY = """
    SELECT shop, count(*), sum(quantity), sum(price * 100)::BIGINT, max(day)
    FROM sales GROUP BY shop ORDER BY shop"""
# For each: DuckDB's name for it, how DuckDB reads it, mrstream's keys, and the target.
FORMATS = {
    "csv": ("csv", f"read_csv('FILE', header = true, columns = {COLUMNS})", "header = true", 1.5),
    "jsonl": ("json", f"read_ndjson('FILE', columns = {COLUMNS})", "", 1.5),
    "parquet": ("parquet", "read_parquet('FILE')", "", 1),
}


def sales(bench: Bench, name: str, rows: int) -> Path:
    """One file, which is now in the page cache."""

    def write(directory: Path) -> None:
        bench.duckdb(directory / "sales", SALES.format(rows=rows), options=f"FORMAT {FORMATS[name][0]}")

    file = bench.kept(f"sales-{rows}-{name}", write) / "sales"
    for _ in blocks([file]):
        pass
    return file


def ours(bench: Bench, name: str, file: Path) -> tuple[Cost, Path]:
    table = f'[tables.sales]\ninput = "{file}"\nformat = "{name}"\nfields = {FIELDS}\n{FORMATS[name][2]}'
    config = bench.config(f'{table}\n[jobs.shops]\noutput = "out"\nsql = """{QUERY}"""\n')
    return bench.once(config), config.with_name("out")


def theirs(bench: Bench, name: str, file: Path) -> tuple[Cost, Path]:
    output, source = bench.scratch() / "peer", FORMATS[name][1].replace("FILE", str(file))
    return bench.duckdb(output, f"CREATE VIEW sales AS FROM {source}", QUERY), output


def formats(bench: Bench) -> Figures:
    """A group-by over one file of 10M rows in CSV, JSON lines and Parquet, against DuckDB."""
    rows = []
    for name in bench.names(FORMATS):
        file = sales(bench, name, max(1, round(ROWS * bench.scale)))
        own, peer = bench.in_turn(
            {"mrstream": partial(ours, bench, name, file), "DuckDB": partial(theirs, bench, name, file)}
        )
        row = {
            "Format": name,
            "File": size(file.stat().st_size),
            "mrstream": duration(own.seconds),
            "DuckDB": duration(peer.seconds),
            "Speed-up": times(peer.seconds / own.seconds),
            "mrstream's peak": size(own.peak_bytes),
            "DuckDB's peak": size(peer.peak_bytes),
            "Target": at_least(FORMATS[name][3], peer.seconds / own.seconds),
        }
        rows.append(row)
    return Figures([rows], versions=bench.programs.duckdb_version())
