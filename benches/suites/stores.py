"""What it costs to read from a bucket and to write to one, with the server on the same cores."""

import ipaddress
import os
import re
import subprocess
import time
import urllib.request
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench import Bench
from figures import Figures, Row, at_most, duration, size, times, verdict
from process import BenchError, Command, Cost, daemon, execute
from programs import PROJECT
from workloads import STANDARD, Workload, job_table

MEMORY = 'memory = "128MiB"'
PEAK_LIMIT = 224 << 20
DUMMY_KEY = "test"
# A listing's page has 1,000 keys, and a scan also asks twice whether its input is one object.
PAGE_KEYS, OTHER_LISTINGS = 1000, 2
# SeaweedFS keeps text gzipped, and inflates it for each read.
AS_IT_IS, TEXT = "binary/octet-stream", "text/plain"


@dataclass(frozen=True)
class Bucket:
    server: str

    @property
    def launcher(self) -> Command:
        """Starts a program that knows of no other server or key."""
        keys = [f"AWS_ACCESS_KEY_ID={DUMMY_KEY}", f"AWS_SECRET_ACCESS_KEY={DUMMY_KEY}"]
        return ["env", "-i", f"AWS_ENDPOINT_URL=http://{self.server}", "AWS_ALLOW_HTTP=true", *keys]

    def put(self, files: list[Path], url: str, scratch: Path, content_type: str = AS_IT_IS) -> None:
        target = url.replace("s3:/", f"http://{self.server}")
        transfers = scratch / "transfers"
        transfers.write_text("".join(f'upload-file = "{it}"\nurl = "{target}/{it.name}"\n' for it in files))
        signed = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", f"{DUMMY_KEY}:{DUMMY_KEY}"]
        headers = ["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", "-H", f"content-type: {content_type}"]
        execute(["curl", "-sSf", "--fail-early", "--noproxy", "*", *signed, *headers, "-K", transfers])


@contextmanager
def bucket() -> Iterator[Bucket]:
    """That of `tests/stores/with`, which is started unless this runs under it."""
    if server := os.environ.get("TEST_S3"):
        if not ipaddress.ip_address(server.rpartition(":")[0]).is_loopback:
            raise BenchError("TEST_S3 must be a loopback address")
        yield Bucket(server)
        return
    command: Command = [PROJECT / "tests" / "stores" / "with", "sh", "-c", 'echo "$TEST_S3"; cat']
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as servers:
        if not (server := servers.stdout.readline().strip() if servers.stdout else ""):
            raise BenchError("the stores did not start")
        yield Bucket(server)


def new_url() -> str:
    return f"s3://test/{uuid.uuid4()}"


def table(workload: Workload, source: str, output: str) -> str:
    text = job_table(workload.job, Path("SOURCE")).replace('"SOURCE"', f'"{source}"')
    return text.replace(f'"out/{workload.job}"', f'"{output}"')


def first_runs(bench: Bench, store: Bucket, name: str, workload: Workload) -> Row:
    directory, url, gzipped_url = bench.input(workload), new_url(), new_url()
    store.put(sorted(directory.iterdir()), url, bench.scratch())
    store.put(sorted(directory.iterdir()), gzipped_url, bench.scratch(), TEXT)

    def run(source: str, to_bucket: bool) -> tuple[Cost, Path]:
        config = bench.config(f"{MEMORY}\n{table(workload, source, new_url() if to_bucket else 'out')}")
        cost = bench.once(config, store.launcher)
        if not to_bucket:
            return cost, config.with_name("out")
        # With a state of its own, `cat` has to fetch the rows.
        config.write_text(config.read_text().replace('state = "state"', 'state = "reader"'))
        cat: Command = [*store.launcher, bench.programs.mrstream, "cat", "--config", config, workload.job]
        execute(["sh", "-c", '"$@" > rows', "sh", *cat], config.parent)
        return cost, config.with_name("rows")

    disk, reading, gzipped, both = bench.in_turn(
        {
            "the disk": partial(run, str(directory), False),
            "the bucket as input": partial(run, url, False),
            "the bucket as input, gzipped by its server": partial(run, gzipped_url, False),
            "the bucket as input and output": partial(run, url, True),
        }
    )
    ratio, peak = reading.seconds / disk.seconds, max(reading.peak_bytes, gzipped.peak_bytes, both.peak_bytes)
    return {
        "At 128 MiB": name,
        "Input": size(sum(file.stat().st_size for file in directory.iterdir())),
        "Disk": duration(disk.seconds),
        "From the bucket": f"{duration(reading.seconds)}, {times(ratio)}",
        "Target": f"{at_most(1.5, ratio)}; {verdict(f'< {size(PEAK_LIMIT)}', peak < PEAK_LIMIT)}",
        "If the server inflates": f"{duration(gzipped.seconds)}, {times(gzipped.seconds / disk.seconds)}",
        "From and to it": f"{duration(both.seconds)}, {times(both.seconds / disk.seconds)}",
        "Peak memory": size(peak),
    }


def rescans(bench: Bench, store: Bucket) -> list[Row]:
    workload = Workload("secondary", "secondary", 10_000, files=10_000).scaled(bench.scale)
    url, files = new_url(), sorted(bench.input(workload).iterdir())
    config = bench.config(f'rescan = "1h"\n{table(workload, url, "out")}')
    store.put(files, url, config.parent)
    added = config.with_name("added")
    added.write_bytes(files[0].read_bytes())
    rows = []
    with daemon(bench.programs.mrstream, config, store.launcher) as running:
        (address,) = re.findall(r"listening on (http://[\d.:]+)", config.with_suffix(".log").read_text())
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def totals() -> list[int]:
            with direct.open(f"{address}/metrics") as reply:
                text = reply.read().decode()
            series = (f'mrstream_store_{it}_total{{store="s3"}} ' for it in ["requests", "read_bytes"])
            return [int(text.split(name)[1].split()[0]) for name in series]

        for what, new in {"nothing new": [], "one new object": [added]}.items():
            if new:
                store.put(new, url, config.parent)
            before, start = totals(), time.perf_counter()
            running.sync()
            seconds = time.perf_counter() - start
            requests, fetched = (now - then for now, then in zip(totals(), before, strict=True))
            listings = (len(files) + len(new)) // PAGE_KEYS + 1 + OTHER_LISTINGS
            is_least = requests <= listings + len(new) and fetched == sum(it.stat().st_size for it in new)
            row = {f"A rescan of {len(files):,} objects": what, "Time": duration(seconds)}
            row |= {"Requests": str(requests), "Bytes fetched": str(fetched)}
            rows.append(row | {"Target": verdict("only listings and what is new", is_least)})
    return rows


def stores(bench: Bench) -> Figures:
    """First runs from and to a bucket on loopback against the disk, and rescans of 10,000 objects."""
    workloads = bench.chosen({name: STANDARD[name] for name in ["secondary", "partition", "wordcount"]})
    with bucket() as store:
        rows = [first_runs(bench, store, name, workload) for name, workload in workloads.items()]
        return Figures([rows], details=[rescans(bench, store)])
