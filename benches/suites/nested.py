"""A query that unnests and groups nested events, in JSON lines and in Parquet."""

from functools import partial
from pathlib import Path

from bench import Bench, blocks
from figures import Figures, at_least, duration, size, times
from process import Cost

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
# For each: DuckDB's name for it, and how DuckDB reads it.
FORMATS = {
    "jsonl": ("json", f"read_ndjson('FILE', columns = {COLUMNS})"),
    "parquet": ("parquet", "read_parquet('FILE')"),
}


def events(bench: Bench, name: str, rows: int) -> Path:
    """One file, which is now in the page cache."""

    def write(directory: Path) -> None:
        bench.duckdb(directory / "events", EVENTS.format(rows=rows), options=f"FORMAT {FORMATS[name][0]}")

    file = bench.kept(f"nested-{rows}-{name}", write) / "events"
    for _ in blocks([file]):
        pass
    return file


def ours(bench: Bench, name: str, file: Path) -> tuple[Cost, Path]:
    table = f'[tables.events]\ninput = "{file}"\nformat = "{name}"\nfields = {FIELDS}'
    config = bench.config(f"{table}\n[jobs.sales]\noutput = 'out'\nsql = '''{QUERY}'''\n")
    return bench.once(config), config.with_name("out")


def theirs(bench: Bench, name: str, file: Path) -> tuple[Cost, Path]:
    output, source = bench.scratch() / "peer", FORMATS[name][1].replace("FILE", str(file))
    return bench.duckdb(output, f"CREATE VIEW events AS FROM {source}", QUERY), output


def nested(bench: Bench) -> Figures:
    """Unnests and groups 3M nested events in JSON lines and in Parquet, against DuckDB."""
    rows = []
    for name in bench.names(FORMATS):
        file = events(bench, name, max(1, round(ROWS * bench.scale)))
        own, peer = bench.in_turn(
            {"mrstream": partial(ours, bench, name, file), "DuckDB": partial(theirs, bench, name, file)}
        )
        row = {
            "Format": name,
            "File": size(file.stat().st_size),
            "mrstream": duration(own.seconds),
            "DuckDB": duration(peer.seconds),
            "Speed-up": times(peer.seconds / own.seconds),
            "Target": at_least(1, peer.seconds / own.seconds),
        }
        rows.append(row)
    return Figures([rows], versions=bench.programs.duckdb_version())
