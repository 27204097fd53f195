"""A standalone Spark cluster on loopback: a master, and two workers with a core each."""

import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from process import PATIENCE_SECONDS, BenchError, Command

WORKERS = 2
WORKER_MEMORY = "4g"


@dataclass(frozen=True)
class Cluster:
    url: str
    # Goes before any command that uses Spark.
    environment: Command

    @property
    def options(self) -> list[str]:
        """For spark-submit, so that an application starts with every worker."""
        settings = [
            f"spark.cores.max={WORKERS}",
            "spark.scheduler.minRegisteredResourcesRatio=1",
            f"spark.executor.memory={WORKER_MEMORY}",
            "spark.ui.enabled=false",
        ]
        return [word for setting in settings for word in ["--conf", setting]]


@contextmanager
def running(command: Command, log: Path, ready: str) -> Iterator[str]:
    """A JVM whose log has matched `ready`, and the match. It ends with all that it has started."""
    with log.open("w") as output:
        child = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
    try:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (found := re.search(ready, log.read_text())):
            if child.poll() is not None or time.monotonic() > deadline:
                raise BenchError(f"Spark did not start:\n{log.read_text()}")
            time.sleep(0.1)
        yield found[0]
    finally:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()


@contextmanager
def standalone(home: Path, directory: Path) -> Iterator[Cluster]:
    """Runs the Spark installed at `home`, with its files in `directory`."""
    environment = [
        "env",
        f"SPARK_HOME={home}",
        "SPARK_LOCAL_IP=127.0.0.1",
        f"SPARK_LOCAL_DIRS={directory}",
        "SPARK_MASTER_OPTS=-Dspark.master.rest.enabled=false",
        f"PYSPARK_PYTHON={sys.executable}",
    ]

    def node(name: str, *options: str | Path) -> Command:
        address = ["--host", "127.0.0.1", "--port", "0", "--webui-port", "0"]
        spark_class = home / "bin" / "spark-class"
        return [*environment, spark_class, f"org.apache.spark.deploy.{name}", *address, *options]

    with ExitStack() as nodes:
        master = running(node("master.Master"), directory / "master.log", r"spark://[\d.]+:\d+(?=\s)")
        url = nodes.enter_context(master)
        for work in (directory / f"worker-{number}" for number in range(WORKERS)):
            worker = node("worker.Worker", "--cores", "1", "--memory", WORKER_MEMORY, "--work-dir", work, url)
            nodes.enter_context(running(worker, work.with_suffix(".log"), "Successfully registered"))
        yield Cluster(url, environment)
