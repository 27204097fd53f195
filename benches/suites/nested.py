"""A query that unnests and groups nested events, in JSON lines and in Parquet."""

from bench import Bench
from figures import Figures
from suites.one_file import Format, OneFile

ROWS = 3_000_000
EVENTS = """
    SELECT i AS id, ['view', 'cart', 'buy'][1 + (hash(i, 1) % 3)::INT] AS kind,
        {{'id': (hash(i, 2) % 100000)::BIGINT, 'country': 'c' || hash(i, 3) % 40,
            'device': {{'os': 'os ' || hash(i, 4) % 5, 'mobile': hash(i, 5) % 2 = 0}}}} AS "user",
        ['tag ' || hash(i, n, 6) % 300 FOR n IN range((hash(i, 7) % 4)::INT)] AS tags,
        [{{'sku': 'sku ' || hash(i, n, 8) % 500, 'quantity': (1 + hash(i, n, 9) % 9)::BIGINT,
            'price': (hash(i, n, 10) % 100000 * 0.01)::DECIMAL(12, 2)}}
            FOR n IN range((hash(i, 11) % 7)::INT)] AS items
    FROM range({rows}) numbers(i)"""
USER = "struct(id {int}, country text, device struct(os text, mobile boolean))"
FIELDS = [
    "id int",
    "kind",
    "user " + USER.format(int="int"),
    "tags list(text)",
    "items list(struct(sku text, quantity int, price decimal))",
]
COLUMNS = {
    "id": "BIGINT",
    "kind": "TEXT",
    "user": USER.format(int="BIGINT"),
    "tags": "TEXT[]",
    "items": "STRUCT(sku TEXT, quantity BIGINT, price DECIMAL(12, 2))[]",
}
QUERY = """
    SELECT country, item.sku, count(*), sum(item.quantity * item.price * 100)::BIGINT
    FROM (SELECT e."user".country, unnest(items) AS item FROM events e WHERE kind <> 'view')
    GROUP BY ALL ORDER BY ALL"""
FORMATS = {
    "jsonl": Format("json", f"read_ndjson('FILE', columns = {COLUMNS})", 1),
    "parquet": Format("parquet", "read_parquet('FILE')", 1),
}


def nested(bench: Bench) -> Figures:
    """Unnests and groups 3M nested events in JSON lines and in Parquet, against DuckDB."""
    return OneFile("events", EVENTS, ROWS, FIELDS, QUERY, FORMATS).measure(bench)
