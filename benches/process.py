"""Runs programs, and measures them."""

import os
import re
import shlex
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]

PATIENCE_SECONDS = 120
QUIET_SECONDS = 0.2


class BenchError(Exception):
    """A program failed or gave a wrong result, so there is no figure."""


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_bytes: int

    @staticmethod
    def typical(costs: Sequence["Cost"]) -> "Cost":
        """The median times and the highest peak."""
        return Cost(
            statistics.median(cost.seconds for cost in costs),
            statistics.median(cost.cpu_seconds for cost in costs),
            max(cost.peak_bytes for cost in costs),
        )


def execute(command: Command, directory: Path | None = None) -> tuple[Cost, str]:
    """Runs a command that must succeed, and returns its cost and what it printed.

    Linux starts a child's peak memory at its parent's, so this process must never hold much.
    """
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        child = subprocess.Popen(
            command, cwd=directory, stdin=subprocess.DEVNULL, stdout=output, stderr=errors
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if child.returncode != 0:
            words = shlex.join(map(str, command))
            raise BenchError(f"{words} exited with {child.returncode}:\n{errors.read()[-4000:]}")
        return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024), output.read().strip()


@dataclass(frozen=True)
class Daemon:
    binary: Path
    config: Path
    pid: int

    def sync(self) -> None:
        execute([self.binary, "sync", "--config", self.config])

    def cpu_seconds(self) -> float:
        after_name = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        user, system = after_name[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def figure(self, file: str, name: str) -> int:
        """A number from one of its files in /proc."""
        found = re.search(rf"^{name}:\s*(\d+)", Path(f"/proc/{self.pid}/{file}").read_text(), re.MULTILINE)
        if not found:
            raise BenchError(f"/proc/{self.pid}/{file} has no {name}")
        return int(found[1])

    def peak_bytes(self) -> int:
        return self.figure("status", "VmHWM") << 10

    def rest(self) -> None:
        """Waits until it has done its work in the background, and the disk has too."""
        before = None
        while before != (before := self.cpu_seconds()):
            time.sleep(QUIET_SECONDS)
        os.sync()

    def update(self, change: Callable[[], object]) -> "Update":
        """Makes a change once it is at rest, and waits until `sync` returns."""
        self.rest()
        read, start = self.figure("io", "rchar"), time.perf_counter()
        change()
        self.sync()
        return Update(time.perf_counter() - start, self.figure("io", "rchar") - read)


@dataclass(frozen=True)
class Update:
    seconds: float
    read_bytes: int

    @staticmethod
    def typical(updates: Sequence["Update"]) -> "Update":
        """The median time and the most that was read."""
        return Update(statistics.median(it.seconds for it in updates), max(it.read_bytes for it in updates))


@contextmanager
def daemon(binary: Path, config: Path, launcher: Command = ()) -> Iterator[Daemon]:
    """mrstream running a config, with its outputs up to date."""
    log = config.with_suffix(".log")
    with log.open("w") as errors:
        child = subprocess.Popen(
            [*launcher, binary, "--config", config], stdin=subprocess.DEVNULL, stderr=errors
        )
    try:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while "listening on" not in log.read_text():
            if child.poll() is not None or time.monotonic() > deadline:
                raise BenchError(f"the daemon did not start:\n{log.read_text()}")
            time.sleep(0.01)
        running = Daemon(binary, config, child.pid)
        running.sync()
        yield running
    finally:
        child.terminate()
        child.wait()
