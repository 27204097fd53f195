"""Random queries that have one right answer, and that cannot fail."""

from dataclasses import dataclass
from random import Random

INT, DECIMAL, TEXT = "int", "decimal", "text"
TABLES = ["a", "b", "c"]
FIELDS = {"k": INT, "n": INT, "d": DECIMAL, "s": TEXT}
VALUES = {INT: ["0", "1", "2", "3", "-1"], DECIMAL: ["0.5", "1.0", "2.5", "-1.5"], TEXT: ["x", "y", "xy", "Z"]}

# Expressions, each with its type.
Scope = list[tuple[str, str]]


@dataclass
class Query:
    """Its columns are c0, c1 and so on."""

    text: str
    types: list[str]


def select(items: Scope, rest: str, distinct: bool = False) -> Query:
    columns = ", ".join(f"{text} AS c{n}" for n, (text, _) in enumerate(items))
    return Query(f"SELECT {'DISTINCT ' * distinct}{columns} {rest}", [kind for _, kind in items])


class Generator(Random):
    aliases = 0

    def query(self, depth: int) -> Query:
        forms = [self.plain] * 3 + [self.grouped] * 3 + [self.windowed] * 2
        forms += [self.limited, self.combined, self.combined, self.named, self.recursive]
        return self.choice(forms)(depth)

    def alias(self) -> str:
        self.aliases += 1
        return f"t{self.aliases}"

    def some(self, scope: Scope, least: int, most: int) -> Scope:
        return self.sample(scope, min(len(scope), self.randint(least, most)))

    def literal(self, kind: str) -> str:
        value = self.choice(VALUES[kind])
        return f"'{value}'" if kind == TEXT else f"({value})"

    def column(self, scope: Scope, kind: str) -> str:
        fitting = [text for text, its in scope if its == kind]
        # DuckDB types a literal narrowly, and reads a bare number in GROUP BY as a position.
        wide = {INT: "BIGINT", DECIMAL: "DECIMAL(18, 1)", TEXT: "VARCHAR"}[kind]
        return self.choice(fitting) if fitting else f"CAST({self.literal(kind)} AS {wide})"

    def value(self, scope: Scope, kind: str, depth: int) -> str:
        one, other = self.column(scope, kind), self.column(scope, kind)
        match self.randrange(12):
            case 0:
                return f"({one} || {other})" if kind == TEXT else f"({one} {self.choice('+-')} {other})"
            case 1:
                return f"coalesce({one}, {self.literal(kind)})"
            case 2:
                return f"CASE WHEN {self.condition(scope, depth)} THEN {one} ELSE {other} END"
            case 3 if depth > 0:
                source, inner = self.correlated(scope, depth - 1)
                return f"(SELECT {self.aggregate(inner, kind)} {source})"
        return one

    def values(self, scope: Scope, depth: int) -> Scope:
        return [(self.value(scope, kind, depth), kind) for _, kind in self.some(scope, 1, 3)]

    def comparison(self, left: Scope, right: Scope) -> str:
        text, kind = self.choice(left)
        operator = self.choice(["=", "=", "=", "=", "<", ">=", "<>", "IS NOT DISTINCT FROM"])
        return f"({text} {operator} {self.column(right, kind)})"

    def condition(self, scope: Scope, depth: int) -> str:
        text, kind = self.choice(scope)
        negation = self.choice(["", "NOT "])
        match self.randrange(9):
            case 0:
                return f"({text} IS {negation}NULL)"
            case 1:
                joint = self.choice(["AND", "OR"])
                return f"({self.condition(scope, depth)} {joint} {negation}{self.condition(scope, 0)})"
            case 2 | 3 if depth > 0:
                return f"({negation}EXISTS (SELECT 1 {self.correlated(scope, depth - 1)[0]}))"
            case 4 | 5 if depth > 0:
                source, inner = self.correlated(scope, depth - 1)
                operator = self.choice([f"{negation}IN", f"{negation}IN", "> ALL", "<= ANY"])
                return f"({text} {operator} (SELECT {self.column(inner, kind)} {source}))"
            case 6:
                return self.comparison(scope, scope)
        return f"({text} {self.choice(['<>', '<=', '>'])} {self.literal(kind)})"

    def correlated(self, outer: Scope, depth: int) -> tuple[str, Scope]:
        text, scope = self.table(depth)
        ties = [self.comparison(scope, outer) for _ in range(self.choice([0, 1, 1, 2]))]
        ties += [self.condition(scope + outer, depth)] * (self.random() < 0.3)
        return f"FROM {text} WHERE {' AND '.join(ties) or 'true'}", scope

    def table(self, depth: int) -> tuple[str, Scope]:
        alias = self.alias()
        if depth == 0 or self.random() < 0.5:
            return f"{self.choice(TABLES)} {alias}", [(f"{alias}.{name}", kind) for name, kind in FIELDS.items()]
        return self.nested(self.query(depth - 1), alias)

    def nested(self, query: Query, alias: str) -> tuple[str, Scope]:
        return f"({query.text}) {alias}", [(f"{alias}.c{n}", kind) for n, kind in enumerate(query.types)]

    def source(self, depth: int) -> tuple[str, Scope]:
        text, scope = self.table(depth)
        for _ in range(self.choice([0, 0, 1, 1, 2])):
            other, its = self.table(depth)
            on = " AND ".join(self.comparison(its, scope) for _ in range(self.choice([1, 1, 2])))
            text += f" {self.choice(['INNER', 'INNER', 'LEFT', 'RIGHT', 'FULL'])} JOIN {other} ON {on}"
            scope = scope + its
        where = f" WHERE {self.condition(scope, depth)}" if self.random() < 0.4 else ""
        return f"FROM {text}{where}", scope

    def aggregate(self, scope: Scope, kind: str) -> str:
        value, (anything, _) = self.column(scope, kind), self.choice(scope)
        calls = [f"min({value})", f"max({value})", f"quantile_disc({value}, 0.5)"]
        calls += [f"sum({value})", f"sum(DISTINCT {value})"] * (kind != TEXT)
        calls += ["count(*)", f"count({anything})", f"count(DISTINCT {anything})"] * (kind == INT)
        return self.choice(calls) + f" FILTER (WHERE {self.condition(scope, 0)})" * (self.random() < 0.15)

    def aggregates(self, scope: Scope, over: str = "") -> Scope:
        return [(self.aggregate(scope, kind) + over, kind) for _, kind in self.some(scope, 1, 2)]

    def order(self, scope: Scope) -> str:
        directions = ["", "", " DESC", " NULLS FIRST", " DESC NULLS FIRST"]
        return "ORDER BY " + ", ".join(text + self.choice(directions) for text, _ in scope)

    def plain(self, depth: int) -> Query:
        source, scope = self.source(depth)
        return select(self.values(scope, depth), source, distinct=self.random() < 0.2)

    def grouped(self, depth: int) -> Query:
        source, scope = self.source(depth)
        keys, calls = self.some(scope, 0, 2), self.aggregates(scope)
        if keys:
            listed = ", ".join(text for text, _ in keys)
            source += " GROUP BY " + self.choice([listed] * 4 + [f"ROLLUP ({listed})", f"CUBE ({listed})"])
        having = f" HAVING {self.condition(calls, 0)}" if self.random() < 0.2 else ""
        return select(keys + calls, source + having)

    def frame(self, unit: str) -> str:
        bounds = ["UNBOUNDED PRECEDING", "2 PRECEDING", "1 PRECEDING", "CURRENT ROW", "1 FOLLOWING"]
        bounds.append("UNBOUNDED FOLLOWING")
        start = self.randrange(len(bounds) - 1)
        return f"{unit} BETWEEN {bounds[start]} AND {self.choice(bounds[max(start, 1) :])}"

    def windowed(self, depth: int) -> Query:
        source, scope = self.nested(self.plain(depth), self.alias())
        partition = "".join(f"PARTITION BY {text} " for text, _ in self.some(scope, 0, 1))
        value, kind = self.choice(scope)
        # Functions of a row's position get an order by all columns, so that only equal rows tie.
        total, loose = partition + self.order(self.sample(scope, len(scope))), partition + self.order([(value, kind)])
        rank = f"{self.choice(['rank', 'dense_rank'])}() OVER ({loose})"
        calls = self.choice(
            [
                [(f"row_number() OVER ({total})", INT), (f"ntile(3) OVER ({total})", INT)],
                [(f"{self.choice(['lag', 'lead'])}({value}, {self.randint(0, 2)}) OVER ({total})", kind)],
                [(f"{self.choice(['first', 'last'])}_value({value}) OVER ({total} {self.frame('ROWS')})", kind)],
                self.aggregates(scope, f" OVER ({total} {self.frame('ROWS')})"),
                self.aggregates(scope, f" OVER ({loose} {self.frame('RANGE') * (kind != TEXT)})"),
                self.aggregates(scope, f" OVER ({partition})"),
                [(rank, INT)],
            ]
        )
        qualify = f" QUALIFY {rank} <= {self.randint(1, 2)}" if self.random() < 0.3 else ""
        return select(self.some(scope, 1, 3) + calls, f"FROM {source}{qualify}")

    def limited(self, depth: int) -> Query:
        source, scope = self.nested(self.plain(depth), self.alias())
        order = self.order(self.sample(scope, len(scope)))
        return select(scope, f"FROM {source} {order} LIMIT {self.randint(0, 4)} OFFSET {self.randint(0, 2)}")

    def combined(self, depth: int) -> Query:
        left, (source, scope) = self.plain(depth), self.source(depth)
        right = select([(self.column(scope, kind), kind) for kind in left.types], source)
        operator = self.choice(["UNION", "INTERSECT", "EXCEPT"]) + self.choice(["", " ALL"])
        return Query(f"({left.text}) {operator} ({right.text})", left.types)

    def named(self, depth: int) -> Query:
        query, name = self.grouped(depth), self.alias()
        one, other = ([(f"{name}{end}.c{n}", kind) for n, kind in enumerate(query.types)] for end in "ab")
        source = f"FROM {name} {name}a LEFT JOIN {name} {name}b ON {self.comparison(one, other)}"
        body = select(self.values(one + other, 0), source)
        return Query(f"WITH {name} AS ({query.text}) {body.text}", body.types)

    def recursive(self, depth: int) -> Query:
        name, (source, scope), (table, its) = self.alias(), self.source(depth), self.table(0)
        anchor = f"SELECT CAST({self.column(scope, INT)} AS BIGINT), 0 {source}"
        step = f"FROM {name} JOIN {table} ON {name}.c0 = {self.column(its, INT)}"
        value = self.column(its, INT)
        body = self.choice(
            [
                f"UNION SELECT {value}, 1 {step}",
                f"UNION ALL SELECT {value}, {name}.c1 + 1 {step} WHERE {name}.c1 < 2",
                f"UNION ALL SELECT max({value}), {name}.c1 + 1 {step} WHERE {name}.c1 < 3 GROUP BY {name}.c1",
            ]
        )
        return Query(f"WITH RECURSIVE {name} (c0, c1) AS ({anchor} {body}) SELECT * FROM {name}", [INT, INT])
