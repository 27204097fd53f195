"""Random typed expressions.

Text between « and » is for DuckDB alone, where it must be told our rule, and between ⟦ and ⟧ for
mrstream alone.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

LIST, STRUCT = "BIGINT[]", "STRUCT(n BIGINT, s TEXT)"
LITERALS = {
    "int": ["0", "1", "2", "3", "-1", "5"],
    "text": ["'a'", "'b'", "'ab'", "'B'", "'é'"],
    # All have two places, since DuckDB rounds to the places of a sum whatever meets it.
    "decimal": ["0.50", "1.00", "-2.25", "2.00"],
    "date": ["DATE '2024-01-31'", "DATE '2024-02-01'", "DATE '2023-12-31'"],
    "boolean": ["TRUE", "FALSE"],
    LIST: ["[1]", "[1, 2]", "[2, NULL]", f"CAST([] AS {LIST})"],
    STRUCT: ["{'n': 1, 's': 'a'}", "{'n': 2, 's': CAST(NULL AS TEXT)}"],
}
KINDS = ["int", "int", "int", "int", "text", "text", "decimal", "date", "boolean"]
COMPARISONS = ["=", "=", "<>", "<", "<=", ">", ">="]

TRY = "⟦try⟧({int} // «nullif(»{int}«, 0)»)"

# A type in braces stands for an expression of that type, and `{same}` for those of any one type.
SHAPES = {
    LIST: [
        "[{int}, {int}]", "[{int}]", "list_sort({own}, 'DESC')", "({own} || {own})",
        "list_append({own}, {int})",
        "list_sort(list_distinct({own}))", "({own})[{int}:2]", "map_keys(map([1, 2], [{text}, {text}]))",
    ],
    STRUCT: ["struct_pack(n := {int}, s := {text})"],
    "int": [
        "({list})[{int}]", "len({list})", "({struct}).n",
        "({int} + {int})", "({int} - {int})", "({int} * 2)", "({int} % 3)", "({int} // 2)", "(- {int})",
        "abs({int})", "length({text})", "month({date})", "({date} - {date})", "CAST({boolean} AS BIGINT)",
        "(+ - + {int})", "({int} + NULL)", "CAST({decimal} AS BIGINT)", TRY,
        "mod({int}, 3)", "({int} & {int})", "xor({int}, ~ {int})", "({int} >> 1)", "ascii({text})",
        "levenshtein(left({text}, 3), left({text}, 2))", "date_sub('month', {date}, {date})",
        "({int} ⟦DIV⟧«//» 2)", "⟦nvl⟧«coalesce»({int}, '4')", "CAST(({int} % 3) ^ 2 AS BIGINT)",
    ],
    "text": [
        "({struct}).s", "array_to_string({list}, '-')",
        "({text} || {text})", "upper({text})", "left({text}, 1)", "CAST({int} AS TEXT)", "dayname({date})",
        "translate({text}, 'aé', 'b')", "left(sha1({text}), 1)",
        "«CAST(»json_array({int}, {text})« AS TEXT)»",
    ],
    "decimal": ["({decimal} + {int})", "({decimal} - {decimal})", "({decimal} * 2)", "({int} * 1.0)"],
    "date": ["({date} + 1)", "CAST({date} + INTERVAL 1 MONTH AS DATE)", "last_day({date})"],
    "boolean": [
        *(f"({{same}} {it} {{same}})" for it in COMPARISONS),
        "({boolean} AND {boolean})", "({boolean} OR {boolean})", "({boolean} OR {boolean})",
        "({same} IS NULL)", "({same} IS NOT NULL)", "({same} IS DISTINCT FROM {same})", "({int} < {decimal})",
        "({same} IN ({same}, {same}))", "({same} NOT IN ({same}, NULL))", "({text} LIKE 'a%')",
        "({int} BETWEEN {int} AND {int})", "({int} NOT BETWEEN NULL AND {int})", "({boolean} IS NOT TRUE)",
        "(CAST({int} AS DOUBLE) = {decimal})", "(NULL IN ({same}))", "(NOT {boolean})",
        "list_contains({list}, {int})",
        "({int} <= '1')", "({text} ~ '^a')", "({same} ⟦<=>⟧«IS NOT DISTINCT FROM» {same})",
    ],
}  # fmt: skip
# For DuckDB they give some value in place of failing. A job that does not fail must not depend on which.
FAILING = {
    "int": [
        "«seven_if_zero(»⟦(⟧{int}«,»⟦ //⟧ {int})",
        "({int} % «nullif(»({int} - 5)«, 0)»)",
        "«TRY_»CAST(replace(replace({text}, 'a', '1'), 'b', '2') AS BIGINT)",
        TRY,
    ],
    "boolean": ["({int} // «nullif(»{int}«, 0)» > 0)", "(6 // «nullif(»({int} + 1)«, 0)» = {int})"],
}
ANY_TYPE = [
    "coalesce({own}, {own})",
    "nullif({own}, {own})",
    "greatest({own}, {own})",
    "CASE WHEN {boolean} THEN {own} ELSE {own} END",
    "CASE {same} WHEN {same} THEN {own} END",
    "CASE WHEN {boolean} THEN NULL ELSE coalesce(NULL, {own}) END",
]


def version(text: str, kept: str, dropped: str) -> str:
    """The text for one engine. Each is a pair of marks, which may be nested."""
    count = 1
    while count:
        text, count = re.subn(f"{dropped[0]}[^{dropped}]*{dropped[1]}", "", text)
    return re.sub(f"[{kept}]", "", text)


class Dice(Random):
    """Also says how often an expression is to be one that can fail."""

    failing = 0.0


@dataclass(frozen=True)
class Column:
    text: str
    kind: str


@dataclass
class Scalars:
    """Makes expressions over some columns."""

    random: Dice
    columns: list[Column]
    # Makes a subquery of a type, where one may stand.
    subquery: Callable[[str], str] | None = None

    def column(self, kind: str) -> str:
        fitting = [column.text for column in self.columns if column.kind == kind]
        return self.random.choice(fitting if fitting else LITERALS[kind])

    def any_kind(self) -> str:
        if self.random.random() < 0.06:
            return self.random.choice([LIST, LIST, STRUCT])
        return self.random.choice(self.columns).kind if self.columns else self.random.choice(KINDS)

    def make(self, kind: str, depth: int) -> str:
        chance = self.random.random()
        if self.subquery and chance < (0.25 if kind == "boolean" else 0.06):
            return self.subquery(kind)
        if depth > 0 and (chance < 0.6 or kind in ("boolean", LIST, STRUCT)):
            shapes = ANY_TYPE if self.random.random() < 0.2 else SHAPES[kind]
            if kind in FAILING and self.random.random() < self.random.failing:
                shapes = FAILING[kind]
            return self.fill(self.random.choice(shapes), kind, depth - 1)
        if chance > 0.98:
            return f"CAST(NULL AS {kind})"
        return self.random.choice(LITERALS[kind]) if chance > 0.85 else self.column(kind)

    def fill(self, shape: str, own: str, depth: int) -> str:
        kinds = {"own": own, "list": LIST, "struct": STRUCT, "same": self.any_kind()}
        first, *rest = shape.split("{")
        pieces = (piece.split("}") for piece in rest)
        return first + "".join(self.make(kinds.get(kind, kind), depth) + after for kind, after in pieces)

    def item(self, depth: int = 1) -> Column:
        kind = self.any_kind()
        return Column(self.make(kind, depth), kind)

    def aggregate(self, kind: str, over: str = "") -> str:
        """Its argument has a column, so that it belongs to this query and not to one around it."""
        random = self.random
        column = random.choice(self.columns)
        value = self.column(kind)
        if kind == "int" and random.random() < random.failing:
            value = f"({value} // «nullif(»{self.column(kind)}«, 0)»)"
        if all(it.text != value for it in self.columns):
            value = f"CASE WHEN {column.text} IS NOT NULL THEN {value} END"
        only = ""
        if random.random() < 0.15:
            only = f" FILTER (WHERE {Scalars(random, self.columns).make('boolean', 1)})"
        distinct = "DISTINCT " if not over and random.random() < 0.2 else ""
        end = only + over
        calls = [f"min({value}){end}", f"max({distinct}{value}){end}"]
        if kind == "int":
            calls += [
                f"count(*){end}",
                f"count({distinct}{column.text}){end}",
                f"CAST(sum({distinct}{value}){end} AS BIGINT)",
                f"CAST(sum({value}){end} AS BIGINT)",
                f"CAST(floor(avg({distinct}{value}){end}) AS BIGINT)",
            ]
        if kind == "int" and not over:
            calls += [f"count(DISTINCT ({value}, {column.text}))"]
            calls += [f"CAST(2 * median({value}){end} AS BIGINT)", f"quantile_disc({value}, 0.25){end}"]
        if kind == "int":
            other = self.column("int")
            calls += [
                f"CAST(count_if({value} > 1){end} AS BIGINT)",
                f"CAST(greatest(least(product(nullif({value} % 3, 0)){end}, 99), -99) AS BIGINT)",
                f"CAST(floor(covar_pop({value} % 9, {other} % 9){end} * 4 + 0.317) AS BIGINT)",
            ]
        if not over and value in (it.text for it in self.columns):
            # Our ties go by the value.
            order = f"{column.text}{self.direction()}"
            calls += [
                f"mode({value}« ORDER BY {value}»){end}",
                f"{random.choice(['first', 'any_value'])}({value} ORDER BY {order}«, {value}»){end}",
                f"last({value} ORDER BY {order}«, {value} DESC NULLS FIRST»){end}",
            ]
        if kind == LIST and not over:
            item = f"CASE WHEN {column.text} IS NOT NULL THEN {self.column('int')} END"
            calls += [f"list({distinct}{item} ORDER BY {item}{random.choice(['', ' DESC'])}){end}"] * 3
        if kind == "decimal":
            calls += [f"sum({distinct}{value}){end}"]
        if kind == "boolean":
            calls += [f"bool_and({value}){end}", f"bool_or({value}){end}"]
        numbers = [it.text for it in self.columns if it.kind in ("int", "decimal")]
        if kind == "text" and numbers:
            taken = f"({distinct}{random.choice(numbers)}){end}"
            calls += [f"⟦CAST(avg{taken} AS TEXT)⟧«mean_in_full(sum{taken}, count{taken})»"] * 2
        if kind == "text" and not over and value in (it.text for it in self.columns):
            calls += [f"string_agg({distinct}{value}, '-' ORDER BY {value} DESC){end}"]
        return random.choice(calls)

    def direction(self) -> str:
        return self.random.choice(["", "", " DESC", " NULLS FIRST", " DESC NULLS FIRST"])

    def window(self, may_count_rows: bool) -> Column:
        """One that counts rows is ordered by every column, so that only equal rows tie."""
        random, kind = self.random, self.any_kind()
        names = [column.text for column in self.columns]
        keys = ", ".join(random.sample(names, min(len(names), random.randint(0, 2))))
        partition = f"PARTITION BY {keys} " if keys else ""
        bounds = ["UNBOUNDED PRECEDING", "2 PRECEDING", "1 PRECEDING", "CURRENT ROW", "1 FOLLOWING"]
        bounds += ["3 FOLLOWING", "UNBOUNDED FOLLOWING"]
        start = random.randrange(len(bounds) - 1)
        frame = f"BETWEEN {bounds[start]} AND {random.choice(bounds[max(start, 1) :])}"
        if may_count_rows and random.random() < 0.6:
            total = ", ".join(name + self.direction() for name in random.sample(names, len(names)))
            over, value = f" OVER ({partition}ORDER BY {total}", self.column(kind)
            nulls = random.choice(["", "", " IGNORE NULLS"])
            choices = [
                Column(f"row_number(){over})", "int"),
                Column(f"ntile(3){over})", "int"),
                Column(f"lag({value}{nulls}){over})", kind),
                Column(f"lead({value}, 2, {random.choice(LITERALS[kind])}{nulls}){over})", kind),
                Column(f"nth_value({value}, 2{nulls}){over} ROWS {frame})", kind),
                Column(f"{random.choice(['first', 'last'])}_value({value}{nulls}){over} ROWS {frame})", kind),
                Column(self.aggregate(kind, f"{over} ROWS {frame})"), kind),
            ]
            return random.choice(choices)
        key = random.choice(self.columns)
        over = f" OVER ({partition}ORDER BY {key.text}{self.direction()}"
        choices = [
            Column(f"{random.choice(['rank', 'dense_rank'])}(){over})", "int"),
            Column(
                f"CAST(floor({random.choice(['percent_rank', 'cume_dist'])}(){over}) * 8) AS BIGINT)", "int"
            ),
            Column(self.aggregate(kind, f" OVER ({partition})"), kind),
            Column(self.aggregate(kind, f"{over} RANGE {frame})" if key.kind == "int" else f"{over})"), kind),
        ]
        return random.choice(choices)
