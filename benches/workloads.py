"""The jobs that are measured, and the inputs they run on."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

JOBS = {
    "dedup": """
        fields = ["date", "tag"]
        reduce = "distinct"
    """,
    "secondary": """
        fields = ["letter", "n int"]
        key = ["letter"]
        order = ["n DESC"]
    """,
    "grandparents": """
        fields = ["child", "parent"]
        header = true
        key = ["parent"]
        join = { key = ["child"] }
        emit = ["child", "other.parent"]
    """,
    "partition": """
        separator = "\\t"
        reduce = "distinct"
        reducers = 2
        partition = "CASE WHEN CAST($6 AS INT) > 15 THEN 0 ELSE 1 END"
    """,
    "rank": """
        fields = ["n int"]
        emit = ["row_number()", "n"]
    """,
    "wordcount": """
        explode = "words(line) AS word"
        key = ["word"]
        reduce = "aggregate"
        emit = ["word", "count(*)"]
    """,
}


@dataclass(frozen=True)
class Workload:
    """One of JOBS, on rows of a shape that tools/generate.rs knows."""

    job: str
    shape: str
    rows: int
    files: int = 16

    def scaled(self, scale: float) -> "Workload":
        rows = max(100, round(self.rows * scale))
        return replace(self, rows=rows, files=min(self.files, rows))


STANDARD = {
    job: Workload(job, job, rows)
    for job, rows in {
        "dedup": 20_000_000,
        "secondary": 20_000_000,
        "grandparents": 5_000_000,
        "partition": 5_000_000,
        "rank": 20_000_000,
        "wordcount": 5_000_000,
    }.items()
}


def job_table(job: str, source: Path) -> str:
    """The job as a table of a config, reading `source` and writing out/JOB."""
    keys = "\n".join(line.strip() for line in JOBS[job].strip().splitlines())
    quoted = json.dumps(str(source), ensure_ascii=False)
    return f'[jobs.{job}]\ninput = {quoted}\noutput = "out/{job}"\n{keys}\n'
