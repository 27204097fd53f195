"""The Spark application behind `mrstream spark`: runs the stages that mrstream asks for.

Arguments: mrstream's socket, then the files to ship. Each request and answer is a line of JSON, `[id, body]`.
A request with `orders` runs a task for each; one without asks how many tasks can run at once. Its `link`,
if any, leads to the binary. That is signed, so it is never printed.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote
from urllib.request import urlopen

from pyspark import SparkContext, SparkFiles

LOG_BYTES = 16 << 10
FETCH_TIMEOUT = 60
# Spark hands on a task's exception only as text, among stack traces.
FAILURE = re.compile(r"mrstream-failure:([0-9a-f]+)")


def failure(message: str, kind: str = "Failed") -> dict[str, str]:
    return {"kind": kind, "message": message}


def task_error(message: str, kind: str = "Failed") -> RuntimeError:
    message = f"on {socket.gethostname()}: {message}"
    return RuntimeError(f"{message} (mrstream-failure:{json.dumps(failure(message, kind)).encode().hex()})")


def fetch(link: str, binary: Path) -> None:
    """Other tasks of this executor may be doing the same."""
    try:
        new_file = partial(tempfile.NamedTemporaryFile, dir=binary.parent, delete=False)
        with urlopen(link, timeout=FETCH_TIMEOUT) as reply, new_file() as copy:
            shutil.copyfileobj(reply, copy)
            if copy.tell() != int(reply.headers["Content-Length"]):
                raise OSError("the reply was cut short")
        Path(copy.name).chmod(0o700)
        Path(copy.name).replace(binary)
    except OSError as error:
        raise task_error(f"cannot fetch mrstream from the scratch folder: {error}") from None


def attempt(link: str | None, order: str) -> dict[str, str]:
    """Runs on an executor. The subprocess stops when its standard input closes, so it never outlives this."""
    binary = Path(SparkFiles.get("mrstream"))
    if link and not binary.exists():
        fetch(link, binary)
    command = [str(binary), "spark-task", str(binary.parent), order]
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        try:
            # Spark's signals would give it no time to stop the user's scripts.
            with subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=output, stderr=errors, start_new_session=True
            ) as child:
                status = child.wait()
        except OSError as error:
            raise task_error(f"{error}; every node must be able to run the same mrstream binary") from None
        output.seek(0)
        errors.seek(max(0, os.fstat(errors.fileno()).st_size - LOG_BYTES))
        printed, log = output.read().decode().strip(), errors.read().decode(errors="replace")
    if status == 0:
        return {"name": printed, "log": log}
    if printed.startswith("{"):
        raise task_error(**json.loads(printed))
    ending = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
    raise task_error(f"a task {ending}\n{log}")


def cause_of(error: Exception) -> dict[str, str]:
    if found := FAILURE.search(str(error)):
        cause: dict[str, str] = json.loads(bytes.fromhex(found[1]))
        return cause
    # Before the JVM's message comes the name of the call, and after it come stack traces.
    message = str(error).split("\n: ", 1)[-1].split("\n\tat ", 1)[0]
    return failure(f"Spark failed: {message}")


class Driver:
    def __init__(self, context: SparkContext, connection: socket.socket) -> None:
        self.context = context
        self.connection = connection
        self.sending = threading.Lock()
        self.has_executors = False

    def cores(self) -> int:
        if not self.has_executors:
            # Until executors have registered, Spark knows of no cores. This also has them fetch the files.
            self.context.setJobDescription("wait for executors")
            self.context.parallelize([0], self.context.defaultParallelism).count()
            self.has_executors = True
        return self.context.defaultParallelism

    def run(self, title: str, orders: list[str], link: str | None) -> list[dict[str, str]]:
        """Of the attempts at each task, Spark collects exactly one."""
        self.context.setJobDescription(title)
        return self.context.parallelize(orders, len(orders)).map(partial(attempt, link)).collect()

    def answer(self, number: int, request: dict[str, Any]) -> None:
        answer: dict[str, object]
        try:
            answer = {"done": self.run(**request) if request else self.cores()}
        except Exception as error:
            answer = {"failed": cause_of(error)}
        with self.sending:
            self.connection.sendall(json.dumps([number, answer]).encode() + b"\n")


def main(address: str, *files: str) -> None:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(address)
        with SparkContext() as context:
            for file in files:
                context.addFile(quote(file, safe=":/") if file.startswith("hdfs://") else file)
            driver = Driver(context, connection)
            for line in connection.makefile("rb"):
                threading.Thread(target=driver.answer, args=json.loads(line), daemon=True).start()


if __name__ == "__main__":
    main(*sys.argv[1:])
