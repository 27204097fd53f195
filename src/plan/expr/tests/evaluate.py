"""Evaluates expressions over rows in DuckDB: reads a request as JSON, and prints their values as text."""

import json
import sys

import duckdb

request = json.load(sys.stdin)
db = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
db.execute("SET TimeZone = 'UTC'")
columns = ", ".join(f"row[{at}]::{kind} AS {name}" for at, (name, kind) in enumerate(request["columns"], 1))
rows = "SELECT unnest(from_json(?, '[[\"VARCHAR\"]]')) AS row"
db.execute(f"CREATE TABLE t AS SELECT {columns} FROM ({rows})", [json.dumps(request["rows"])])
queries = (f"SELECT TRY(({text})::VARCHAR) FROM t ORDER BY rowid" for text in request["expressions"])
json.dump([[value for (value,) in db.execute(query).fetchall()] for query in queries], sys.stdout)
