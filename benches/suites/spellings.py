"""The lab's jobs written in SQL, against the same jobs written in keys."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench import Bench
from figures import Figures, at_most, duration, times
from process import Cost
from workloads import JOBS, STANDARD, Workload

QUERIES = {
    "dedup": "SELECT DISTINCT date, tag FROM t",
    "secondary": "SELECT letter, n FROM t ORDER BY letter, n DESC",
    "rank": "SELECT row_number() OVER (ORDER BY n), n FROM t",
    "wordcount": "SELECT word, count(*) FROM t, unnest(words(line)) AS word GROUP BY word",
}


def in_sql(bench: Bench, workload: Workload) -> tuple[Cost, Path]:
    fields = "".join(line.strip() for line in JOBS[workload.job].splitlines() if "fields =" in line)
    table = f"[tables.t]\ninput = {json.dumps(str(bench.input(workload)))}\n{fields}"
    config = bench.config(f'{table}\n[jobs.job]\noutput = "out"\nsql = "{QUERIES[workload.job]}"')
    return bench.once(config), config.parent / "out"


def spellings(bench: Bench) -> Figures:
    """First runs of the lab's jobs in SQL, in turn with the same jobs in keys."""
    rows = []
    for name, workload in bench.chosen({name: STANDARD[name] for name in QUERIES}).items():
        in_keys = partial(replace(bench, repeat=1).cold, workload)
        keys, sql = bench.in_turn({"keys": in_keys, "SQL": partial(in_sql, bench, workload)})
        ratio = sql.seconds / keys.seconds
        figures = {"In keys": duration(keys.seconds), "In SQL": duration(sql.seconds), "Time": times(ratio)}
        rows.append({"Workload": name} | figures | {"Target": at_most(1.2, ratio)})
    return Figures([rows])
