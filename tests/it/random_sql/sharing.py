"""Runs random queries beside twins that share their sub-plans, while files are edited and twins come and go.

Every job's outcome and counters must be those of the same job over tables of its own, where nothing is
shared. And no job gets a new generation when only other jobs have changed.
"""

import argparse
import re
import shutil
import sys
import tempfile
from pathlib import Path

from compare import FINDINGS, JOBS, Outcome, Trial
from tables import TABLES

COUNTERS = ("MAP_INPUT_RECORDS", "MAP_OUTPUT_RECORDS", "REDUCE_OUTPUT_RECORDS", "REJECTED_RECORDS")
ROUNDS = 3


class Twins(Trial):
    def config(self, settings: str, folder: str) -> str:
        """Under `alone`, each job has a copy of every table."""
        if folder != "alone":
            return super().config(settings, folder)
        jobs, tables = self.jobs, self.tables.config
        self.jobs = {name: re.sub(r"(?<=[ (])[abc](?= )", rf"\g<0>_{name}", it) for name, it in jobs.items()}
        self.tables.config = "".join(re.sub(r"(tables\.\w)", rf"\1_{name}", tables) for name in jobs)
        text = super().config(settings, folder)
        self.jobs, self.tables.config = jobs, tables
        return text

    def twin(self, name: str) -> str:
        """The same query, or one of its columns, perhaps grouped."""
        forms = ["{}", "SELECT c0 FROM ({}) twin", "SELECT c0, count(*) FROM ({}) twin GROUP BY c0"]
        return self.random.choice(forms).format(self.jobs[name])

    def counters(self, folder: str, name: str) -> list[str]:
        lines = (self.root / folder / name / "_COUNTERS").read_text().splitlines()
        return [line for line in lines if line.startswith(COUNTERS)]

    def marker(self, name: str) -> str:
        return (self.root / "out" / name / "_MRSTREAM").read_text()

    def compare(self) -> dict[str, Outcome]:
        shared, alone = (self.run_once(self.settings[0], folder) for folder in ["out", "alone"])
        for name in list(self.jobs):
            if name in self.jobs and shared[name] != alone[name]:
                self.report("wrong", name, f"got {shared[name]}\n  not {alone[name]}")
            elif name in self.jobs and shared[name].rows is not None:
                got, wanted = (self.counters(folder, name) for folder in ["out", "alone"])
                if got != wanted:
                    self.report("wrong", name, f"got {got}\n  not {wanted}")
        return shared

    def play(self, queries: int) -> int:
        """Returns the most nodes that there were."""
        self.invent()
        self.jobs = dict([*self.jobs.items()][:queries])
        originals, nodes = list(self.jobs), 0
        markers: dict[str, str] = {}
        for turn in range(1, 1 + ROUNDS):
            for name in originals:
                if name in self.jobs and (turn == 1 or self.random.random() < 0.3):
                    self.jobs[f"q{turn}00{name[1:]}"] = self.twin(name)
            if turn > 1:
                twins = [name for name in self.jobs if name not in originals]
                self.jobs = {name: it for name, it in self.jobs.items() if name not in twins[::3]}
                self.compare()
                for name in [name for name in markers if name in self.jobs]:
                    if name in self.jobs and self.marker(name) != markers[name]:
                        self.report("wrong", name, "it has a new generation, though only other jobs changed")
                for _ in range(self.random.randint(1, 4)):
                    self.tables.edit(self.random.choice(list(TABLES)))
            markers = {name: self.marker(name) for name, it in self.compare().items() if it.rows is not None}
            nodes = max(nodes, len(list(self.root.glob("out-state/shared/*"))))
        return nodes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the mrstream to test")
    parser.add_argument("seeds", type=int, nargs="+", help="each makes one config")
    parser.add_argument("--queries", type=int, default=JOBS, help="how many of each config to keep")
    parser.add_argument("--keep", type=Path, help="a directory to copy each seed's files to")
    args = parser.parse_args()
    findings = 0
    for seed in args.seeds:
        with tempfile.TemporaryDirectory() as root:
            trial = Twins(args.binary.resolve(), Path(root), seed, may_fail=True)
            nodes = trial.play(args.queries)
            print(f"seed {seed}: {len(trial.jobs)} jobs right, with up to {nodes} nodes", flush=True)
            findings += sum(trial.tally[kind] for kind in FINDINGS) + (nodes == 0)
            if args.keep:
                shutil.copytree(root, args.keep / str(seed))
    sys.exit(findings > 0)


if __name__ == "__main__":
    main()
