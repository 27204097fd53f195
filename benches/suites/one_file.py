"""One query over the same rows in several formats, each in one file, against DuckDB."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench import Bench, blocks
from figures import Figures, at_least, duration, size, times
from process import Cost


@dataclass(frozen=True)
class Format:
    # DuckDB's name for it, and how DuckDB reads a FILE of it.
    peer_name: str
    reader: str
    target: float
    # Further keys of mrstream's table.
    keys: str = ""


@dataclass(frozen=True)
class OneFile:
    table: str
    # Makes so many {rows}, in DuckDB.
    generator: str
    rows: int
    fields: list[str]
    query: str
    formats: dict[str, Format]

    def file(self, bench: Bench, name: str) -> Path:
        """It is now in the page cache."""
        rows = max(1, round(self.rows * bench.scale))

        def write(directory: Path) -> None:
            options = f"FORMAT {self.formats[name].peer_name}"
            bench.duckdb(directory / self.table, self.generator.format(rows=rows), options=options)

        file = bench.kept(f"{self.table}-{rows}-{name}", write) / self.table
        for _ in blocks([file]):
            pass
        return file

    def ours(self, bench: Bench, name: str, file: Path) -> tuple[Cost, Path]:
        table = f'[tables.{self.table}]\ninput = "{file}"\nformat = "{name}"\nfields = {self.fields}'
        job = f"[jobs.job]\noutput = 'out'\nsql = '''{self.query}'''"
        config = bench.config(f"{table}\n{self.formats[name].keys}\n{job}\n")
        return bench.once(config), config.with_name("out")

    def theirs(self, bench: Bench, name: str, file: Path) -> tuple[Cost, Path]:
        output, source = bench.scratch() / "peer", self.formats[name].reader.replace("FILE", str(file))
        return bench.duckdb(output, f"CREATE VIEW {self.table} AS FROM {source}", self.query), output

    def measure(self, bench: Bench) -> Figures:
        rows = []
        for name in bench.names(self.formats):
            file = self.file(bench, name)
            own, peer = bench.in_turn(
                {
                    "mrstream": partial(self.ours, bench, name, file),
                    "DuckDB": partial(self.theirs, bench, name, file),
                }
            )
            row = {
                "Format": name,
                "File": size(file.stat().st_size),
                "mrstream": duration(own.seconds),
                "DuckDB": duration(peer.seconds),
                "Speed-up": times(peer.seconds / own.seconds),
                "mrstream's peak": size(own.peak_bytes),
                "DuckDB's peak": size(peer.peak_bytes),
                "Target": at_least(self.formats[name].target, peer.seconds / own.seconds),
            }
            rows.append(row)
        return Figures([rows], versions=bench.programs.duckdb_version())
