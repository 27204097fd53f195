"""One group-by over the same rows in each input format."""

from bench import Bench
from figures import Figures
from suites.one_file import Format, OneFile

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
FORMATS = {
    "csv": Format("csv", f"read_csv('FILE', header = true, columns = {COLUMNS})", 1.5, "header = true"),
    "jsonl": Format("json", f"read_ndjson('FILE', columns = {COLUMNS})", 1.5),
    "parquet": Format("parquet", "read_parquet('FILE')", 1),
}


def formats(bench: Bench) -> Figures:
    """A group-by over one file of 10M rows in CSV, JSON lines and Parquet, against DuckDB."""
    return OneFile("sales", SALES, ROWS, FIELDS, QUERY, FORMATS).measure(bench)
