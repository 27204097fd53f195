"""Runs one job with Spark's DataFrames: `spark-submit dataframe.py JOB INPUT_DIR OUTPUT_DIR REPEAT`.

Prints Spark's version, then the seconds of each run. Start-up is left out: before them the executors have run
the same query on one of the files.
"""

import sys
import time
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import desc


def query(spark: SparkSession, job: str, source: Path) -> DataFrame:
    if job == "dedup":
        rows = spark.read.csv(str(source), "day STRING, tag STRING", sep=" ", quote="")
        return rows.distinct().orderBy("day", "tag")
    rows = spark.read.csv(str(source), "letter STRING, n BIGINT", sep="\t", quote="")
    return rows.orderBy("letter", desc("n"))


def main(job: str, source: str, output: str, repeat: str) -> None:
    with SparkSession.builder.getOrCreate() as spark:

        def run(files: Path) -> float:
            start = time.perf_counter()
            query(spark, job, files).write.csv(output, mode="overwrite", sep="\t")
            return time.perf_counter() - start

        run(min(Path(source).iterdir()))
        print(spark.version, *(run(Path(source)) for _ in range(int(repeat))))


if __name__ == "__main__":
    main(*sys.argv[1:])
