"""Three tables, as files that are edited at random and in DuckDB."""

import json
from pathlib import Path
from random import Random

import duckdb

TABLES = {
    "a": {"k": "int", "n": "int", "s": "text", "d": "decimal"},
    "b": {"k": "int", "m": "int", "s": "text", "day": "date"},
    "c": {"i": "int", "j": "int", "ok": "boolean"},
}
VALUES = {
    "int": ["0", "1", "1", "2", "2", "3", "-1", "5"],
    "text": ["a", "a", "b", "ab", "B", "é"],
    "decimal": ["0.5", "1", "1.00", "-2.25", "2"],
    "date": ["2024-01-31", "2024-02-01", "2024-02-29", "2023-12-31"],
    "boolean": ["true", "false"],
}
DUCKDB_TYPES = {"int": "BIGINT", "decimal": "DECIMAL(9, 2)"}
# It fits no table.
REJECT = "x y"
# With texts so long, so many rows are several blocks, and more than a sorter holds at the least memory.
LARGE_ROWS, LONG_TEXT = 9000, 900

MACROS = """
CREATE MACRO seven_if_zero(a, b) AS CASE WHEN b = 0 AND a IS NOT NULL THEN 7 ELSE a // nullif(b, 0) END;
CREATE MACRO ten_to(places) AS ('1' || repeat('0', places::INT))::HUGEINT;
CREATE MACRO places_of(n, d) AS 28 - length(ltrim((n // d)::TEXT, '0'));
CREATE MACRO with_point(units, places) AS
    rtrim(rtrim(units // ten_to(places) || '.' ||
        substr((units % ten_to(places) + ten_to(places))::TEXT, 2), '0'), '.');
CREATE MACRO quotient(n, d) AS with_point((2 * n * ten_to(places_of(n, d)) + d) // (2 * d), places_of(n, d));
CREATE MACRO mean_in_full(total, n) AS
    list_transform([[(total * 100)::HUGEINT, 100 * nullif(n, 0)::HUGEINT]],
        lambda it: if(it[1] < 0, '-', '') || quotient(abs(it[1]), it[2]))[1];
"""


class Tables:
    def __init__(self, root: Path, random: Random, is_large: bool) -> None:
        self.root, self.random, self.is_large = root, random, is_large
        self.db = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
        self.db.execute(MACROS)
        self.files: dict[str, dict[str, list[str]]] = {table: {} for table in TABLES}
        self.config = ""
        for table, columns in TABLES.items():
            (root / "in" / table).mkdir(parents=True)
            typed = ", ".join(f"{name} {DUCKDB_TYPES.get(kind, kind)}" for name, kind in columns.items())
            self.db.execute(f"CREATE TABLE {table} ({typed})")
            fields = json.dumps([f"{name} {kind}" for name, kind in columns.items()])
            self.config += f'[tables.{table}]\ninput = "in/{table}"\nnull = ["NA"]\nfields = {fields}\n'
            for _ in range(4):
                self.edit(table)

    def rows(self, table: str) -> list[str]:
        random = self.random
        known = [row for rows in self.files[table].values() for row in rows]
        is_large = self.is_large and table == "a" and len(known) < LARGE_ROWS

        def value(kind: str) -> str:
            if is_large and kind == "int" and random.random() < 0.5:
                return str(random.randint(6, 3000))
            if is_large and kind == "text" and random.random() < 0.7:
                return f"a{random.randint(0, 3000)}".ljust(LONG_TEXT, "b")
            return "NA" if random.random() < 0.15 else random.choice(VALUES[kind])

        def row() -> str:
            return REJECT if random.random() < 0.01 else " ".join(map(value, TABLES[table].values()))

        count = LARGE_ROWS if is_large else random.randint(0, 5)
        return [random.choice(known) if known and random.random() < 0.2 else row() for _ in range(count)]

    def edit(self, table: str) -> None:
        files, folder, random = self.files[table], self.root / "in" / table, self.random
        name, other = random.sample("pqr", 2)
        edit = random.choices(["write", "append", "cut", "delete", "rename", "clear"], [8, 6, 2, 2, 1, 1])[0]
        if edit == "clear":
            files.clear()
            for path in folder.iterdir():
                path.unlink()
        elif edit == "delete" and name in files:
            del files[name]
            (folder / name).unlink()
        elif edit == "rename" and name in files:
            files[other] = files.pop(name)
            (folder / name).rename(folder / other)
        else:
            new = files[name][1:] if edit == "cut" and name in files else self.rows(table)
            files[name] = files.get(name, []) + new if edit == "append" else new
            with (folder / name).open("a" if edit == "append" else "w", encoding="utf-8") as file:
                file.writelines(f"{row}\n" for row in new)
        self.load(table)

    def load(self, table: str) -> None:
        rows = "\n".join(row for rows in self.files[table].values() for row in rows if row != REJECT)
        columns = ", ".join(f"nullif(row[{at + 1}], 'NA')" for at in range(len(TABLES[table])))
        split = "SELECT string_split(unnest(string_split(?, chr(10))), ' ') AS row"
        self.db.execute(f"DELETE FROM {table}")
        self.db.execute(f"INSERT INTO {table} SELECT {columns} FROM ({split}) WHERE len(row) > 1", [rows])
