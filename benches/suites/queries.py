"""Live queries over PostgreSQL's protocol, beside PostgreSQL holding the same rows with an index."""

import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench import Bench
from figures import Figures, Row, at_least, at_most, duration, times
from process import BenchError, Command, Cost, Daemon, Update, daemon, execute

ROWS = 5_000_000
FILES = 16
LOOK_UP_SECONDS = 5
HEAVY_CLIENTS = 8
# PostgreSQL refuses to run as root.
NOBODY = 65534

CONFIG = """postgres_listen = "127.0.0.1:0"
[tables.raw]
input = "in"
format = "csv"
fields = ["id int", "shop", "price decimal", "day date"]
[jobs.sales]
sql = "SELECT * FROM raw"
"""
GROUPED = "SELECT shop, count(*), CAST(sum(price) * 100 AS bigint) FROM sales GROUP BY shop ORDER BY shop"


def programs() -> Path:
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/pgbench"))
    if not found:
        raise BenchError("this suite needs Debian's package postgresql")
    return found[-1].parent


@dataclass(frozen=True)
class Server:
    port: int
    password: str = ""

    def client(self, program: str, *arguments: str | Path) -> Command:
        login = ["-h", "127.0.0.1", "-p", str(self.port), "-U", "bench"]
        return ["env", f"PGPASSWORD={self.password}", programs() / program, *login, *arguments, "postgres"]

    def query(self, sql: str) -> tuple[Cost, str]:
        return execute(self.client("psql", "-XAtq", "-v", "ON_ERROR_STOP=1", "-c", sql))

    def pgbench(self, script: Path, *options: str) -> Command:
        return self.client("pgbench", "-n", "-M", "prepared", "-f", script, *options)

    def rate(self, script: Path, *options: str) -> float:
        """How often a second the script runs."""
        printed = execute(self.pgbench(script, *options))[1]
        found = re.search(r"^tps = ([\d.]+)", printed, re.MULTILINE)
        if not found:
            raise BenchError(f"pgbench gave no rate:\n{printed}")
        return float(found[1])


@contextmanager
def postgres(files: list[Path]) -> Iterator[Server]:
    """With room for the table and its index in its buffers."""
    home, user = Path(tempfile.mkdtemp()), NOBODY if os.geteuid() == 0 else os.geteuid()
    os.chown(home, user, -1)
    with socket.create_server(("127.0.0.1", 0)) as free:
        server = Server(free.getsockname()[1])

    def run(program: str, *arguments: str) -> None:
        command: Command = [programs() / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=home, user=user, check=True, stdout=subprocess.DEVNULL)

    run("initdb", "-U", "bench", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
    options = f"-h 127.0.0.1 -p {server.port} -k '' -c shared_buffers=512MB -c fsync=off"
    run("pg_ctl", "-o", options, "-l", "log", "start")
    try:
        server.query("CREATE TABLE sales (id bigint, shop text, price numeric, day date)")
        for file in files:
            server.query(rf"\copy sales FROM '{file}' csv")
        server.query("CREATE INDEX ON sales (id)")
        server.query("VACUUM (FREEZE, ANALYZE) sales")
        yield server
    finally:
        run("pg_ctl", "-m", "immediate", "stop")
        shutil.rmtree(home)


def write_rows(directory: Path, rows: int) -> None:
    """Each id once, in no order."""
    prime = 2_654_435_761
    for file in range(FILES):
        with (directory / f"{file}.csv").open("w") as out:
            for n in range(file, rows, FILES):
                day = f"2024-{1 + n % 12:02}-{1 + n % 28:02}"
                out.write(f"{n * prime % rows},shop-{n * 7 % 1000},{n % 997}.{n % 100:02},{day}\n")


def row(work: str, ours: str, theirs: str, ratio: float, target: float) -> Row:
    return {
        "Work": work,
        "mrstream": ours,
        "PostgreSQL": theirs,
        "Speed": times(ratio),
        "Target": at_least(target, ratio),
    }


def beside(bench: Bench, servers: list[Server], rows: int, script: Path) -> Iterator[Row]:
    for check in [GROUPED, f"SELECT id, shop, day FROM sales WHERE id = {rows // 2}"]:
        if len({server.query(check)[1] for server in servers}) > 1:
            raise BenchError(f"the servers answer differently to {check}")
    script.write_text(f"\\set id random(0, {rows - 1})\nSELECT * FROM sales WHERE id = :id;\n")
    for clients in ["1", "8"]:
        options = ["-c", clients, "-T", str(LOOK_UP_SECONDS)]
        ours, theirs = (server.rate(script, *options) for server in servers)
        work = f"A prepared look-up by key, {clients} at once"
        yield row(work, f"{ours:,.0f}/s", f"{theirs:,.0f}/s", ours / theirs, 0.5)
    for work, sql, target in [("GROUP BY", GROUPED, 2), ("Fetching all rows", "SELECT * FROM sales", 1)]:
        script.write_text(sql)
        ours, theirs = (1 / server.rate(script, "-t", str(bench.repeat)) for server in servers)
        yield row(work, duration(ours), duration(theirs), theirs / ours, target)


def under_load(bench: Bench, running: Daemon, server: Server, script: Path) -> Row:
    def updates() -> float:
        def one() -> Update:
            time.sleep(0.2)
            start = time.perf_counter()
            (running.config.with_name("in") / f"{time.time_ns()}.csv").write_text("-1,new,1,2024-01-01\n")
            running.sync()
            return Update(time.perf_counter() - start, 0)

        return Update.typical([one() for _ in range(5 * bench.repeat)]).seconds

    alone = updates()
    script.write_text("SELECT count(DISTINCT id % 1000003) FROM sales WHERE shop <> 'none'")
    load = server.pgbench(script, "-c", str(HEAVY_CLIENTS), "-T", "3600")
    with subprocess.Popen(load, stdout=subprocess.DEVNULL) as clients:
        loaded = updates()
        has_ended = clients.poll() is not None
        clients.terminate()
    if has_ended:
        raise BenchError("the heavy queries have failed")
    return {
        "A one-row update, alone": duration(alone),
        f"While {HEAVY_CLIENTS} heavy queries run": duration(loaded),
        "Ratio": times(loaded / alone),
        "Target": at_most(3, loaded / alone),
    }


def queries(bench: Bench) -> Figures:
    """Look-ups, a GROUP BY and fetching all rows with pgbench, beside PostgreSQL; and an update meanwhile."""
    rows = max(1000, round(ROWS * bench.scale))
    files = sorted(bench.kept(f"sales-{rows}", lambda directory: write_rows(directory, rows)).iterdir())
    config = bench.config(CONFIG)
    source, script = config.with_name("in"), config.with_name("script.sql")
    source.mkdir()
    for file in files:
        (source / file.name).hardlink_to(file)
    with daemon(bench.programs.mrstream, config) as running:
        contact = json.loads((config.with_name("state") / "daemon.json").read_text())
        ours = Server(int(contact["postgres_address"].rpartition(":")[2]), contact["token"])
        with postgres(files) as theirs:
            running.rest()
            version = theirs.query("SHOW server_version")[1].split()[0]
            compared = list(beside(bench, [ours, theirs], rows, script))
        return Figures(
            [compared, [under_load(bench, running, ours, script)]], versions={"PostgreSQL": version}
        )
