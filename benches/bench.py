"""What the suites share: inputs, a scratch directory, and checked, timed runs of mrstream and its peers."""

import hashlib
import os
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from peers import PEERS
from process import BenchError, Command, Cost, execute
from programs import BENCHES, Programs
from workloads import Workload, job_table

BLOCK_BYTES = 1 << 20
TAB_SEPARATED = "FORMAT csv, SEP '\t', HEADER false"


def blocks(files: Iterable[Path]) -> Iterable[memoryview]:
    """The bytes of the files. Each block is overwritten by the next."""
    block = memoryview(bytearray(BLOCK_BYTES))
    for path in files:
        with path.open("rb", buffering=0) as file:
            while count := file.readinto(block):
                yield block[:count]


@dataclass(frozen=True)
class Output:
    """What is needed to tell whether two outputs have the same bytes."""

    size: int
    sha256: str

    @staticmethod
    def at(path: Path) -> "Output":
        """Reads a file, or the parts in a directory."""
        files = sorted(path.glob("part-*")) if path.is_dir() else [path]
        digest = hashlib.sha256()
        for block in blocks(files):
            digest.update(block)
        return Output(sum(file.stat().st_size for file in files), digest.hexdigest())

    def must_equal(self, other: "Output", who: str) -> None:
        if self != other or self.size == 0:
            raise BenchError(f"the outputs of {who} differ or are empty: {self} and {other}")


@dataclass(frozen=True)
class Race:
    """How the peers did on a workload, and the output that they agree on."""

    costs: dict[str, Cost]
    output: Output

    @property
    def winner(self) -> str:
        return min(self.costs, key=lambda peer: self.costs[peer].seconds)

    @property
    def best(self) -> Cost:
        return self.costs[self.winner]


@dataclass
class Bench:
    programs: Programs
    scale: float
    repeat: int
    only: list[str]
    # Another mrstream to compare with, and files of the TPC's queries.
    baseline: Path | None
    tpch_queries: Path | None
    tpcds_queries: Path | None
    races: dict[Workload, Race] = field(default_factory=dict)

    def names(self, cases: Iterable[str]) -> list[str]:
        """Those that --only lets through."""
        return [name for name in cases if not self.only or name in self.only]

    def chosen(self, workloads: Mapping[str, Workload]) -> dict[str, Workload]:
        """The same, at the size that --scale asks for."""
        return {name: workloads[name].scaled(self.scale) for name in self.names(workloads)}

    def generate(self, workload: Workload, directory: Path, first: int, rows: int, files: int) -> None:
        numbers = map(str, [workload.rows, first, rows, files])
        execute([self.programs.tool("generate"), workload.shape, *numbers, directory])

    def input(self, workload: Workload) -> Path:
        """The workload's files, which are kept for the next run, and are now in the page cache."""
        name = f"{self.programs.tool('generate').name}/{workload.shape}-{workload.rows}-{workload.files}"
        directory = self.kept(name, lambda it: self.generate(workload, it, 0, workload.rows, workload.files))
        for _ in blocks(directory.iterdir()):
            pass
        return directory

    def scratch(self, name: str = "run") -> Path:
        """Empties a scratch directory, and leaves the disk with nothing to write."""
        directory = self.programs.work / "scratch" / name
        # Listing a million files here would raise every later child's peak memory.
        execute(["rm", "-rf", directory])
        directory.mkdir(parents=True)
        os.sync()
        return directory

    def config(self, text: str) -> Path:
        """A config in an empty scratch directory."""
        path = self.scratch() / "bench.toml"
        path.write_text(f'state = "state"\nlisten = "127.0.0.1:0"\n{text}')
        return path

    def once(self, config: Path, launcher: Command = ()) -> Cost:
        return execute([*launcher, self.programs.mrstream, "--config", config, "--once"])[0]

    def repeated(self, measure: Callable[[], Cost]) -> Cost:
        return Cost.typical([measure() for _ in range(self.repeat)])

    def in_turn(self, contenders: Mapping[str, Callable[[], tuple[Cost, Path]]]) -> list[Cost]:
        """The cost of each contender. All must leave the same bytes at the path that they return."""
        costs: dict[str, list[Cost]] = {name: [] for name in contenders}
        expected = None
        for _ in range(self.repeat):
            for name, run in contenders.items():
                cost, output = run()
                written = Output.at(output)
                expected = expected or written
                written.must_equal(expected, " and ".join(contenders))
                costs[name].append(cost)
        return [Cost.typical(runs) for runs in costs.values()]

    def cold(self, workload: Workload, settings: str = "", launcher: Command = ()) -> tuple[Cost, Path]:
        """mrstream's cost with no state, and the output of its last run."""
        print(f"  mrstream on {workload}", file=sys.stderr)
        text = f"{settings}\n{job_table(workload.job, self.input(workload))}"
        cost = self.repeated(lambda: self.once(self.config(text), launcher))
        return cost, self.programs.work / "scratch" / "run" / "out" / workload.job

    def peer(self, peer: str, job: str, source: Path) -> tuple[Cost, Output]:
        output = self.scratch() / "peer.txt"
        command: Command = [self.programs.peer_python, "-B", BENCHES / "peers.py", peer, job, source, output]
        cost, printed = execute(command, output.parent)
        return replace(cost, seconds=float(printed.split()[-1])), Output.at(output)

    def duckdb(self, output: Path, *statements: str, options: str = TAB_SEPARATED) -> Cost:
        """Has DuckDB write the rows of the last statement."""
        script: Command = [self.programs.duckdb_python, "-B", BENCHES / "duck.py"]
        cost, printed = execute([*script, output, options, *statements], output.parent)
        return replace(cost, seconds=float(printed.split()[-1]))

    def kept(self, name: str, fill: Callable[[Path], object]) -> Path:
        """A directory that is filled once, and kept for the next run."""
        directory = self.programs.work / "data" / name
        if not directory.exists():
            fill(unfinished := self.scratch("unfinished"))
            directory.parent.mkdir(parents=True, exist_ok=True)
            unfinished.rename(directory)
        return directory

    def race(self, workload: Workload) -> Race:
        """Runs every peer once, and the fastest as often as mrstream."""
        if workload not in self.races:
            print(f"  the peers on {workload}", file=sys.stderr)
            source = self.input(workload)
            runs = {peer: self.peer(peer, workload.job, source) for peer in PEERS}
            race = Race({peer: cost for peer, (cost, _) in runs.items()}, runs["DuckDB"][1])
            for peer, (_, output) in runs.items():
                output.must_equal(race.output, f"{peer} and DuckDB on {workload}")
            again = [self.peer(race.winner, workload.job, source)[0] for _ in range(self.repeat - 1)]
            race.costs[race.winner] = Cost.typical([race.best, *again])
            self.races[workload] = race
        return self.races[workload]

    def floor(self, workload: Workload, output_bytes: int) -> Cost:
        """The cost of only reading the input, and writing and syncing as many bytes as the output has."""
        source, block = self.input(workload), memoryview(os.urandom(BLOCK_BYTES))

        def copy() -> Cost:
            path = self.scratch() / "floor"
            start, start_cpu = time.perf_counter(), time.process_time()
            for _ in blocks(source.iterdir()):
                pass
            with path.open("wb") as file:
                for offset in range(0, output_bytes, BLOCK_BYTES):
                    file.write(block[: output_bytes - offset])
                file.flush()
                os.fsync(file.fileno())
            return Cost(time.perf_counter() - start, time.process_time() - start_cpu, BLOCK_BYTES)

        return self.repeated(copy)

    def verify_secondary(self, source: Path, output: Path) -> None:
        execute([self.programs.tool("verify"), source, output])
