"""Random queries, each of which has one right answer."""

import itertools
from dataclasses import dataclass

from scalars import COMPARISONS, KINDS, LIST, LITERALS, Column, Dice, Scalars, version

JOINS = ["JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"] * 2 + ["SEMI JOIN", "ANTI JOIN"]


@dataclass
class Relation:
    """A table's name or a query, and its columns by their bare names."""

    text: str
    columns: list[Column]


class Queries:
    def __init__(self, random: Dice, tables: list[Relation]) -> None:
        self.random = random
        self.tables = list(tables)
        self.aliases = (f"t{number}" for number in itertools.count())

    def chance(self, chance: float) -> bool:
        return self.random.random() < chance

    def statement(self) -> Relation:
        """DuckDB is told to sort by every column, as mrstream does by itself."""
        common = [self.common() for _ in range(self.random.choice([0, 0, 0, 0, 1, 2]))]
        query = self.query(self.random.choice([0, 1, 1, 2]), [])
        start = f"WITH RECURSIVE {', '.join(common)} " if common else ""
        return Relation(start + self.sorted(query, self.chance(0.3), self.chance(0.15)), query.columns)

    def sorted(self, query: Relation, has_key: bool, has_limit: bool) -> str:
        every = ", ".join(column.text for column in query.columns)
        at = self.random.randrange(len(query.columns))
        key = self.random.choice([f"c{at}", str(at + 1)]) + Scalars(self.random, []).direction()
        order = f" ORDER BY {key}«, {every}»" if has_key else f"« ORDER BY {every}»"
        if not has_key and " ORDER BY " in version(query.text, "⟦⟧", "«»") and " LIMIT " in query.text:
            # It might keep the order of its subquery.
            order = f" ORDER BY {every}"
        limit = f" LIMIT {self.random.randint(0, 5)}{self.random.choice(['', '', ' OFFSET 2'])}"
        return query.text + order + (limit if has_limit else "")

    def common(self) -> str:
        name = next(self.aliases)
        query = self.query(0, []) if self.chance(0.7) else self.recursion(name)
        self.tables += [Relation(name, query.columns)] * 2
        return f"{name} AS ({query.text})"

    def recursion(self, name: str) -> Relation:
        table = self.random.choice(self.tables[:3])
        start, end = self.random.sample([it.text for it in table.columns if it.kind == "int"], 2)
        edges = self.random.choice(self.tables[:3])
        tail, head = self.random.sample([it.text for it in edges.columns if it.kind == "int"], 2)
        joined = f"FROM {name} r JOIN {edges.text} e ON r.c1 = e.{tail}"
        is_reached = f"e.{tail} IN (SELECT r.c1 FROM {name} r)"
        is_edge = f"EXISTS (SELECT 1 FROM {table.text} x WHERE x.{start} = e.{head})"
        step = self.random.choice(
            [
                f"UNION SELECT r.c0, e.{head} {joined}",
                f"UNION SELECT DISTINCT r.c1, e.{head} {joined}",
                f"UNION SELECT r.c0, e.{head} {joined.replace('JOIN', 'LEFT JOIN')}",
                f"UNION SELECT r.c0, e.{head} {joined} WHERE NOT {is_edge}",
                f"UNION SELECT e.{tail}, e.{head} FROM {edges.text} e WHERE {is_reached}",
                f"UNION SELECT r.c0, s.c1 FROM {name} r JOIN {name} s ON r.c1 = s.c0",
                f"UNION ALL SELECT r.c0 + 2, e.{head} {joined} WHERE r.c0 < 2",
                f"UNION ALL SELECT DISTINCT r.c0 + 1, e.{head} {joined} WHERE r.c0 < 3",
                f"UNION ALL SELECT r.c0 + 1, max(e.{head}) {joined} WHERE r.c0 < 3 GROUP BY r.c0",
            ]
        )
        text = f"SELECT {start} AS c0, {end} AS c1 FROM {table.text} {step}"
        return Relation(text, [Column("c0", "int"), Column("c1", "int")])

    def query(self, depth: int, outer: list[Column], kinds: list[str] | None = None) -> Relation:
        query = self.select(depth, outer, kinds)
        while self.chance(0.15):
            right = self.select(max(depth - 1, 0), outer, [column.kind for column in query.columns])
            operator = self.random.choice(["UNION", "INTERSECT", "EXCEPT"]) + self.random.choice(["", " ALL"])
            if operator.startswith("UNION") and not outer and self.chance(0.3):
                names = [column.text for column in right.columns]
                some = self.random.sample(names, self.random.randint(1, len(names)))
                operator += " BY NAME"
                right.text = f"SELECT {', '.join(some)} FROM ({right.text})"
            query.text += f" {operator} {right.text}"
        return query

    def source(self, depth: int, before: list[Column]) -> Relation:
        """An item of FROM, with its columns by their full names. It may use the columns `before`."""
        random, alias = self.random, next(self.aliases)
        if before and self.chance(0.25):
            items = Scalars(random, before).make(LIST, 1)
            numbered, names = random.choice([("", ["c0"]), (" WITH ORDINALITY", ["c0", "c1"])])
            text = f"unnest({items}){numbered} {alias} ({', '.join(names)})"
            source = Relation(text, [Column(name, "int") for name in names])
        elif before and self.chance(0.3):
            text = Scalars(random, before).make("text", 1)
            source = Relation(
                f"unnest(string_split({text} || 'b', 'a')) {alias} (c0)", [Column("c0", "text")]
            )
        elif before and self.chance(0.1):
            day, step = Scalars(random, before).column("date"), random.choice(["11 DAY", "1 MONTH"])
            series = (
                f"{random.choice(['range', 'generate_series'])}({day}, DATE '2024-03-29', INTERVAL {step})"
            )
            source = Relation(f"(SELECT x::DATE AS c0 FROM {series} s (x)) {alias}", [Column("c0", "date")])
        elif before or (depth > 0 and self.chance(0.4)):
            query = self.query(max(depth - 1, 0), before)
            text = self.sorted(query, self.chance(0.7), True) if self.chance(0.2) else query.text
            source = Relation(f"({text}) {alias}", query.columns)
        elif self.chance(0.04):
            kinds = ["int", random.choice(KINDS)]
            rows = (", ".join(random.choice(LITERALS[kind]) for kind in kinds) for _ in range(3))
            columns = [Column(f"c{at}", kind) for at, kind in enumerate(kinds)]
            source = Relation(f"(VALUES ({'), ('.join(rows)})) {alias} (c0, c1)", columns)
        elif self.chance(0.05):
            source = self.pivot(alias)
        else:
            table = random.choice(self.tables)
            source = Relation(f"{table.text} {alias}", table.columns)
        return Relation(source.text, [Column(f"{alias}.{it.text}", it.kind) for it in source.columns])

    def pivot(self, alias: str) -> Relation:
        table = self.random.choice(self.tables[:3])
        across, value = self.random.sample([it.text for it in table.columns if it.kind == "int"], 2)
        rest = [it for it in table.columns if it.text not in (across, value)]
        if self.chance(0.5):
            nulls = self.random.choice(["", " INCLUDE NULLS"])
            text = f"{table.text} UNPIVOT{nulls} (v FOR w IN ({across}, {value} AS b)) {alias}"
            return Relation(text, [*rest, Column("w", "text"), Column("v", "int")])
        call = self.random.choice(["min", "count"])
        text = f"{table.text} PIVOT ({call}({value}) FOR {across} IN (1 AS p, 2 AS q, NULL AS r)) {alias}"
        return Relation(text, rest + [Column(name, "int") for name in "pqr"])

    def link(self, one: list[Column], other: list[Column]) -> str:
        """A condition between two sides."""
        both = Scalars(self.random, one + other)
        pairs = [(a.text, b.text) for a in one for b in other if a.kind == b.kind]
        if not pairs or self.chance(0.1):
            return both.make("boolean", 2)
        operator = "=" if self.chance(0.7) else self.random.choice([*COMPARISONS, "IS NOT DISTINCT FROM"])
        link = f"({f' {operator} '.join(self.random.choice(pairs))})"
        if self.chance(self.random.failing / 2):
            link = (
                f"({Scalars(self.random, one).make('int', 1)} = {Scalars(self.random, other).make('int', 1)})"
            )
        more = self.random.choice(["AND", "AND", "OR"])
        return f"({link} {more} {both.make('boolean', 1)})" if self.chance(0.3) else link

    def joined(self, depth: int, most: int) -> tuple[Relation, list[str]]:
        """FROM, and the conditions that its commas leave to WHERE."""
        random = self.random
        left, conditions, commas = self.source(depth, []), [], self.chance(0.2)
        for _ in range(random.choice([0, 0, 1, 1, most - 1])):
            if depth > 0 and self.chance(0.1):
                right = self.source(depth, left.columns)
                join = f"{',' if commas else ' CROSS JOIN'} LATERAL {right.text}"
            elif commas:
                right = self.source(depth if most > 2 and self.chance(0.5) else 0, [])
                join = f", {right.text}"
                conditions.append(self.link(left.columns, right.columns))
            else:
                right, kind = self.side(depth if most > 2 and self.chance(0.5) else 0), random.choice(JOINS)
                join = f" {kind} {right.text} ON {self.link(left.columns, right.columns)}"
                right.columns = [] if kind in ("SEMI JOIN", "ANTI JOIN") else right.columns
            left = Relation(left.text + join, left.columns + right.columns)
        return left, conditions

    def side(self, depth: int) -> Relation:
        """The right side of a join, which may be a join in brackets."""
        one = self.source(depth, [])
        if not self.chance(0.1):
            return one
        other = self.source(0, [])
        join = f"{self.random.choice(JOINS[:-2])} {other.text} ON {self.link(one.columns, other.columns)}"
        return Relation(f"({one.text} {join})", one.columns + other.columns)

    def subquery(self, kind: str, depth: int, outer: list[Column]) -> str:
        random, around = self.random, Scalars(self.random, outer)
        outer = outer if self.chance(0.7) else []
        if kind == "boolean" and self.chance(0.4):
            return f"({random.choice(['', 'NOT '])}EXISTS ({self.query(depth, outer).text}))"
        if kind == "boolean":
            needle = around.item(0)
            quantified = f"{random.choice(COMPARISONS)} {random.choice(['ANY', 'ALL'])}"
            test = random.choice(["IN", "NOT IN", quantified])
            return f"({needle.text} {test} ({self.query(depth, outer, [needle.kind]).text}))"
        if self.chance(0.25):
            return f"({self.query(depth, outer, [kind]).text} ORDER BY 1{around.direction()} LIMIT 1)"
        source, conditions = self.joined(depth, 2)
        conditions += [self.link(source.columns, outer)] if outer else []
        where = f" WHERE {' AND '.join(conditions)}" if conditions else ""
        return f"(SELECT {Scalars(random, source.columns).aggregate(kind)} FROM {source.text}{where})"

    def select(self, depth: int, outer: list[Column], kinds: list[str] | None = None) -> Relation:
        random = self.random
        source, conditions = self.joined(depth, 2 if outer or depth == 0 else 3)
        rows = Scalars(random, source.columns + (outer if self.chance(0.2) else []))
        if depth > 0:
            rows.subquery = lambda kind: self.subquery(kind, depth - 1, source.columns + outer)
        conditions += [self.link(source.columns, outer)] if outer else []
        conditions += [rows.make("boolean", random.randint(1, 2))] if self.chance(0.45) else []
        rest = f" WHERE {' AND '.join(conditions)}" if conditions else ""
        grouping = None
        if self.chance(0.35):
            rows, grouping = self.grouped(source.columns, depth, is_correlated=bool(outer))
            rest += grouping
        if kinds:
            items = [Column(rows.make(kind, 1), kind) for kind in kinds]
        else:
            items = [rows.item(random.choice([0, 0, 1, 2])) for _ in range(random.randint(1, 4))]
        if grouping is not None and "GROUP BY" not in grouping:
            # Without an aggregate among the items the query would not be grouped at all.
            items[0] = Column(Scalars(random, source.columns).aggregate(items[0].kind), items[0].kind)
        if not kinds and self.chance(0.25):
            plain = Scalars(random, source.columns if grouping is None else rows.columns)
            windows = [plain.window(may_count_rows=at == 0) for at in range(random.randint(1, 2))]
            items += windows
            rest += (
                f" QUALIFY {windows[0].text} <= 2" if windows[0].kind == "int" and self.chance(0.4) else ""
            )
        listed = ", ".join(f"{item.text} AS c{at}" for at, item in enumerate(items))
        text = f"SELECT {'DISTINCT ' if self.chance(0.12) else ''}{listed} FROM {source.text}{rest}"
        return Relation(text, [Column(f"c{at}", item.kind) for at, item in enumerate(items)])

    def grouped(self, columns: list[Column], depth: int, is_correlated: bool) -> tuple[Scalars, str]:
        """What a group has, and the clauses that make it."""
        random, rows = self.random, Scalars(self.random, columns)
        keys = random.sample(columns, min(len(columns), random.choice([0, 1, 1, 2])))
        kinds = ["int", rows.any_kind(), rows.any_kind()]
        groups = Scalars(random, keys + [Column(rows.aggregate(kind), kind) for kind in kinds])
        if depth > 0 and keys:
            groups.subquery = lambda kind: self.subquery(kind, depth - 1, keys)
        listed = ", ".join(key.text for key in keys)
        if keys and not is_correlated and self.chance(0.2):
            sets = [
                f"ROLLUP ({listed})",
                f"CUBE ({listed})",
                f"GROUPING SETS (({listed}), ({keys[0].text}), ())",
            ]
            groups.columns.append(Column(f"grouping({listed})", "int"))
            listed = random.choice(sets)
        having = f" HAVING {groups.make('boolean', 1)}" if self.chance(0.25) else ""
        return groups, (f" GROUP BY {listed}" if keys else "") + having
