"""Compares lists, structs and maps with DuckDB's: `compare.py BINARY DIRECTORY`.

Seeded rows are read as JSON lines and as Parquet, and edited. Each query must give DuckDB's rows in DuckDB's
order. What is written as Parquet or as a Delta table must read back as it went in.
"""

import json
import subprocess
import sys
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from random import Random
from typing import TypeVar

import duckdb
from deltalake import DeltaTable
from pyarrow import parquet

T = TypeVar("T")

ITEM = "sku text, qty int, price decimal, notes list(text)"
FIELDS = {
    "id": ("int", "BIGINT"),
    "k": ("int", "BIGINT"),
    "s": ("text", "TEXT"),
    "ns": ("list(int)", "BIGINT[]"),
    "tags": ("list(text)", "TEXT[]"),
    "grid": ("list(list(float))", "DOUBLE[][]"),
    "who": (
        "struct(name text, born date, geo struct(seen timestamp, ok boolean))",
        "STRUCT(name TEXT, born DATE, geo STRUCT(seen TIMESTAMP, ok BOOLEAN))",
    ),
    "items": (f"list(struct({ITEM}))", "STRUCT(sku TEXT, qty BIGINT, price DECIMAL(12, 2), notes TEXT[])[]"),
    "attrs": ("map(text, list(int))", "MAP(TEXT, BIGINT[])"),
}
TEXTS = ["a", "a", "b", "ab", "", "a,b", "é 1", "null", " x", "it's"]
RARE_TEXTS = ['q"\\', "\x01\x00", "[1]\n"]
INTS = [0, 1, 1, 2, 3, -1, 255, 2**63 - 1, -(2**63)]

# Each is selected beside `id`. After `=>` comes DuckDB's spelling, where it has another.
EXPRESSIONS = r"""
ns; tags; grid; who; items; attrs; who.name; t.who.geo.seen; who['geo'].ok; (who).born; items[1].notes[-1]
ns[k]; ns[k:2]; ns[-2:]; ns[:k]; ns[2:k]; s[k]; s[k:3]; s[:-2]; grid[k][1]; attrs['a']; attrs[s][1]; attrs.b
[k, NULL, 2.5]; [ns, [k], []]; {'a': k, 'b c': [s], 'd': NULL}; struct_pack(a := s, k); MAP {'x': k, 'y': 0.5}
ARRAY[s]; [{'a': k}, {'b': s}]; map([id, -1], [ns, ns]); coalesce(ns, []); if(k > 0, ns, [0.5])
len(ns); length(tags); array_length(grid); cardinality(attrs); size(ns) => coalesce(len(ns), -1)
k IN ns; s NOT IN tags; s IN attrs; 1.0 IN ns[:0] || [k]; list_contains(grid, [1.5])
array_contains(tags, 'a'); list_has(ns, k); array_position(ns, k); list_value(k, 1); array(k, 1) => [k, 1]
list_extract(ns, k); array_extract(ns, -1); list_slice(ns, k, 2); array_slice(ns, 2, k); array_append(ns, k)
array_sort(array_distinct(ns)); array_concat(ns, ns); string_to_array(s, ','); str_split(s, 'b')
string_split_regex(s, '[ ,]'); struct_extract(who, 'name'); named_struct('a', k) => {'a': k}
words('a  b ' || id) => ['a', 'b', id::TEXT]
list_enumerate([k, 5]) => [{'item': k, 'number': 1}, {'item': 5, 'number': 2}]
list_position(ns, k); list_has_any(ns, [k, NULL]); list_has_all(tags, [s]); map_contains(attrs, s)
ns = [1]; ns < [k, NULL]; who.geo = {'ok': true, 'seen': NULL}; tags IS DISTINCT FROM []; tags <> '["a"]'
greatest(ns, [k]); nullif(tags, []); ns IN ([1], [], [k]); who IS NULL; who.geo.ok IS NULL
list_sort(tags); list_sort(ns, 'DESC'); list_sort(items, 'ASC', 'NULLS FIRST'); list_reverse(grid)
list_sort(list_distinct(tags)); list_concat(ns, NULL, [k]); ns || [k]; concat(tags, tags); flatten(grid)
list_append(ns, k); list_prepend(s, tags); list_min(tags); list_max(ns); list_sum([k, NULL, k])
array_to_string(tags, '-'); array_to_string(ns, NULL); array_to_string([ns, ns], '')
string_split(s, ','); string_split(s, ''); string_split('a,b', s); regexp_split_to_array(s, '[ ,]*')
regexp_split_to_array(s, '^a|\d'); regexp_extract_all(s, '[a-z]*'); regexp_extract_all(s, '(a)|b', 1)
map_keys(attrs); map_values(attrs); map_entries(attrs); json_keys(to_json(attrs))
json_keys('[{"a":1}]', '$[0]')
tags::TEXT; who::TEXT; attrs::TEXT; ns::TEXT[]; TRY_CAST(tags AS INT[]); who::STRUCT(born TEXT, more INT)
attrs::MAP(TEXT, TEXT[]); to_json(ns)::BIGINT[]; TRY_CAST(s AS INT[]); typeof(attrs); typeof([])
tags::TEXT::TEXT[]; who::TEXT::STRUCT(name TEXT, born DATE, geo TEXT); attrs::TEXT::MAP(TEXT, BIGINT[])
k = ANY(ns); s <> ALL(tags); range(k % 5); generate_series(4, k % 5, -2)
who ->> 'name'; (tags::JSON ->> 0); json_array_length(items); to_json(who.geo)::TEXT
"""
QUERIES = """
SELECT * FROM t ORDER BY id
SELECT id, who.* FROM t ORDER BY id
SELECT who.geo IS NULL, i.price, count(*) FROM t, unnest(items) u(i) GROUP BY ALL ORDER BY ALL
SELECT tags, id FROM t ORDER BY tags DESC, id
SELECT items, id FROM t ORDER BY items NULLS FIRST, id
SELECT id FROM t ORDER BY attrs DESC, who DESC, id LIMIT 40
SELECT DISTINCT ns[:1], who.geo.ok FROM t ORDER BY ALL
SELECT ns, count(*), min(tags), max(who), count(DISTINCT grid), arg_max(items, id) FROM t GROUP BY ns \
    ORDER BY ns
SELECT a.id, b.id FROM t a JOIN t b ON a.tags = b.tags AND a.k = b.id WHERE len(a.tags) > 0 ORDER BY \
    ALL
SELECT ns FROM t WHERE k = 1 UNION SELECT [k, 0.5] FROM t UNION SELECT [] ORDER BY 1
SELECT id, unnest(ns) FROM t ORDER BY ALL
SELECT id, g FROM t, unnest(grid) u(g) WHERE k > 0 ORDER BY ALL
SELECT who.name, i.sku, count(*), sum(i.qty * i.price) FROM t, unnest(items) u(i) GROUP BY ALL ORDER BY \
    ALL
SELECT note, i, count(*) FROM t, unnest(items) u(i), unnest(i.notes) v(note) WHERE i.qty > 0 GROUP BY \
    ALL ORDER BY ALL
SELECT id, tag, n FROM t, unnest(tags) WITH ORDINALITY u(tag, n) ORDER BY id, n
SELECT id, e.key, e.value FROM t LEFT JOIN unnest(map_entries(attrs)) u(e) ON true ORDER BY ALL
SELECT id FROM t WHERE EXISTS (SELECT 1 FROM unnest(ns) u(n) WHERE n = k) ORDER BY id
SELECT k, list(s ORDER BY id DESC), array_agg(DISTINCT who.born ORDER BY who.born) FROM t GROUP BY k \
    ORDER BY k
SELECT k, list(ns ORDER BY s NULLS FIRST, id), list(s ORDER BY id) FILTER (WHERE k > 1) FROM t GROUP BY \
    k ORDER BY k
SELECT list(k), string_agg(ns, ';' ORDER BY id) FROM t => SELECT list(k ORDER BY k), \
    string_agg(ns::TEXT, ';' ORDER BY id) FROM t
SELECT id, list(s) OVER (ORDER BY id ROWS 2 PRECEDING), lag(tags) OVER (PARTITION BY ns ORDER BY id) \
    FROM t ORDER BY id
SELECT k, collect_list(s), collect_set(s), collect_list(s) FILTER (WHERE false) FROM t GROUP BY k ORDER \
    BY k => SELECT k, coalesce(list(s ORDER BY s) FILTER (s NOTNULL), []), \
    list_sort(list_distinct(list(s))), [] FROM t GROUP BY k ORDER BY k
SELECT id, n FROM t LATERAL VIEW OUTER explode(ns) v AS n ORDER BY ALL => SELECT id, n FROM t LEFT JOIN \
    unnest(ns) u(n) ON true ORDER BY ALL
SELECT id, v.key, pos, val FROM t LATERAL VIEW explode(attrs) v LATERAL VIEW posexplode(value) w AS \
    pos, val ORDER BY ALL => SELECT id, e.key, n - 1, x FROM t, unnest(map_entries(attrs)) u(e), \
    unnest(e.value) WITH ORDINALITY w(x, n) ORDER BY ALL
WITH RECURSIVE r(path) AS (SELECT [0] UNION SELECT path || [k] FROM r, t WHERE k NOT IN path AND \
    len(path) < 3) SELECT * FROM r ORDER BY 1
"""


def rows(random: Random, ids: range, is_regular: bool) -> str:
    """Lines that are not regular have escapes, and keys that are missing or in another order."""

    def maybe(value: T) -> T | None:
        return None if random.random() < 0.12 else value

    def among(values: list[T]) -> T | None:
        return maybe(random.choice(values))

    def text() -> str | None:
        return among(TEXTS if is_regular else TEXTS + RARE_TEXTS)

    def members(**values: object) -> dict[str, object] | None:
        kept = [pair for pair in values.items() if is_regular or pair[1] is not None]
        return maybe(dict(kept if is_regular else random.sample(kept, len(kept))))

    def some() -> range:
        return range(random.choice([0, 0, 1, 1, 2, 3, 5]))

    def row(number: int) -> dict[str, object]:
        geo = members(seen=among(["2024-02-29 10:00:00.5", "1969-12-31 00:00:00"]), ok=among([True, False]))
        item = (
            members(
                sku=text(),
                qty=among([0, 1, 7]),
                price=among([1, 2.5, -0.01]),
                notes=maybe([text() for _ in some()]),
            )
            for _ in some()
        )
        return {
            "id": number,
            "k": among([-4, -1, 0, 1, 1, 2, 3]),
            "s": among(TEXTS),
            "ns": maybe([among(INTS) for _ in some()]),
            "tags": maybe([text() for _ in some()]),
            "grid": maybe([maybe([among([1.5, -2.0, 1e300, 5e-324]) for _ in some()]) for _ in some()]),
            "who": members(name=text(), born=among(["1970-01-01", "9999-12-31"]), geo=geo),
            "items": maybe(list(item)),
            "attrs": maybe({random.choice(TEXTS): maybe([among(INTS) for _ in some()]) for _ in some()}),
        }

    return "".join(json.dumps(row(number), ensure_ascii=False) + "\n" for number in ids)


def plain(value: object) -> object:
    """As it comes back from JSON."""
    match value:
        case None | bool() | str():
            return value
        case int() | float() | Decimal():
            return Decimal(str(value))
        case datetime():
            clock = str(value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value)
            return clock.rstrip("0") if "." in clock else clock
        case dict():
            return [(str(key), plain(part)) for key, part in value.items()]
        case list() | tuple():
            return [plain(part) for part in value]
    return str(value)


def queries() -> list[tuple[str, str]]:
    """Each as mrstream and as DuckDB are given it."""
    found = []
    for line in EXPRESSIONS.strip().splitlines():
        pairs = [expression.split(" => ") for expression in line.split("; ")]
        own, theirs = (", ".join(pair[side] for pair in pairs) for side in (0, -1))
        found.append((f"SELECT id, {own} FROM t ORDER BY id", f"SELECT id, {theirs} FROM t ORDER BY id"))
    sides = (line.split("=>") for line in QUERIES.strip().splitlines())
    return found + [(pair[0], pair[-1]) for pair in sides]


def config(name: str) -> str:
    fields = json.dumps([f"{field} {kind}" for field, (kind, _) in FIELDS.items()])
    text = f'state = "state-{name}"\n[tables.t]\ninput = "{name}"\nformat = "{name}"\nfields = {fields}\n'
    jobs = [(f"q{at}", "jsonl", query) for at, (query, _) in enumerate(queries())]
    jobs += [(kind, kind, "SELECT * FROM whole") for kind in ("parquet", "delta")] + [
        ("whole", "csv", "FROM t")
    ]
    for job, kind, query in jobs:
        text += f"[jobs.{job}]\noutput = 'out-{name}/{job}'\noutput_format = '{kind}'\nsql = '''{query} '''\n"
    return text


def differences(what: str, own: object, theirs: object) -> list[str]:
    if isinstance(own, list) and isinstance(theirs, list) and len(own) == len(theirs):
        unlike = [(at, pair) for at, pair in enumerate(zip(own, theirs, strict=True)) if pair[0] != pair[1]]
        return [it for at, pair in unlike[:1] for it in differences(f"{what}, at {at}", *pair)]
    return [] if own == theirs else [f"{what}\n  got {str(own)[:300]}\n  not {str(theirs)[:300]}"]


def check(db: duckdb.DuckDBPyConnection, out: Path) -> list[str]:
    found = []
    for at, (query, theirs) in enumerate(queries()):
        lines = [
            line for part in sorted(out.glob(f"q{at}/part-*")) for line in part.read_bytes().splitlines()
        ]
        objects = (json.loads(line, parse_float=Decimal, object_pairs_hook=list) for line in lines)
        own = [[value for _, value in row] for row in objects]
        found += differences(f"{out.name}: {query}", own, plain(db.execute(theirs).fetchall()))
    whole = plain(db.execute("FROM t ORDER BY id").fetchall())
    for name, table in [
        ("pyarrow", parquet.read_table(out / "parquet")),
        ("deltalake", DeltaTable(out / "delta").to_pyarrow_table()),
        ("DuckDB", db.read_parquet(f"{out}/parquet/*.parquet").to_arrow_table()),
    ]:
        read = [list(row.values()) for row in table.sort_by("id").to_pylist(maps_as_pydicts="strict")]
        found += differences(f"{out.name}: by {name}", plain(read), whole)
    return found


def main(binary: str, root: Path) -> None:
    random, db = Random(1), duckdb.connect(config={"autoinstall_known_extensions": False})
    columns = {name: kind for name, (_, kind) in FIELDS.items()}
    for name in ("jsonl", "parquet"):
        (root / name).mkdir()
        (root / f"{name}.toml").write_text(config(name), encoding="utf-8")
    for edits in [{"a": range(150), "b": range(150, 200)}, {"b": range(150, 170), "c": range(300, 340)}]:
        for file, ids in edits.items():
            (root / "jsonl" / file).write_text(rows(random, ids, is_regular=file == "a"), encoding="utf-8")
            db.sql(f"FROM read_ndjson('{root}/jsonl/{file}', columns = {columns})").write_parquet(
                f"{root}/parquet/{file}"
            )
        db.execute(f"CREATE OR REPLACE TABLE t AS FROM read_parquet('{root}/parquet/*')")
        for name in ("jsonl", "parquet"):
            run = subprocess.run(
                [binary, "--config", f"{name}.toml", "--once"], cwd=root, capture_output=True, text=True
            )
            if run.returncode:
                sys.exit(run.stderr)
            if found := check(db, root / f"out-{name}"):
                sys.exit("\n".join(found))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
