#!/usr/bin/env python3
"""Writes to outside systems and reads them, beside their usual clients: outside.py BINARY [--only NAME]

Needs boto3, opensearch-py and curl. Each system is a private server on loopback. Flowloom is timed as a whole process
and parses every record, while the peers for files only move bytes. Figures are medians of runs in turns, with the
client's processor time in brackets. HBase has only a stand-in, so its requests are counted.
"""

import csv
import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, closing
from itertools import islice
from pathlib import Path
from typing import Any
from unittest.mock import patch

import boto3
from projects import Cost, Json, cost, file, line, load, medians, parser_for, rule, source
from tables import PROPERTIES, write_csv

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/services"))
# This folder goes last, since its events.py would hide a package that opensearch-py needs.
sys.path.append(sys.path.pop(0))

from opensearchpy import OpenSearch as SearchClient
from opensearchpy import helpers
from servers.hbase import Hbase
from servers.hdfs import OWNER, Hdfs
from servers.kinesis import Kinesis
from servers.moto import BUCKET, Moto
from servers.opensearch import OpenSearch

SMALL_FILES = 500
#: What is done, by Flowloom and by the peer. Each is given the number of the round.
Race = tuple[str, Callable[[int], Cost], Callable[[int], Cost]]


class Flows:
    """Runs flows on the customers of `in.csv`, in the current folder."""

    def __init__(self, binary: Path, scale: float) -> None:
        self.binary, self.scale, self.records = binary, scale, 0

    def write_customers(self, records: int) -> None:
        self.records = round(records * self.scale)
        write_csv(Path("in.csv"), self.records, "text", shuffled=False)

    def run(self, remote: Json, shapes: list[Json], *options: str) -> Cost:
        rules = [
            rule("class", "Customer", None, properties={"ID": "text", **PROPERTIES}),
            file("In", "Customer", "in.csv"),
            rule("data_set", "Remote", "Customer", **remote),
            rule("data_flow", "Job", "Customer", shapes=line(*shapes)),
        ]
        load(self.binary, Path(), rules)
        taken = cost([self.binary, "run", "Job", "--trust", "--report", "report.json", *options], runs=1)
        if max(shape["in"] for shape in json.loads(Path("report.json").read_text())["shapes"].values()) != self.records:
            sys.exit("Flowloom did not read every record")
        return taken

    def write(self, remote: Json) -> Cost:
        return self.run(remote, [source("In"), {"kind": "destination", "data_set": "Remote"}])

    def read(self, remote: Json, *options: str) -> Cost:
        # It names every property, so that no Parquet column is left unread.
        none_pass = {"kind": "filter", "condition": " && ".join(f".{it} != .{it}" for it in ["ID", *PROPERTIES])}
        return self.run(remote, [source("Remote"), none_pass, {"kind": "destination"}], *options)

    def look_up(self, remote: Json) -> Cost:
        on = {"from": "s0", "secondary": "s1", "on": {".ID": ".ID"}}
        shapes = [source("In"), source("Remote"), {"kind": "merge", **on}, {"kind": "destination"}]
        return self.run(remote, shapes)


def spent(work: Callable[[], Any]) -> Cost:
    started, busy = time.perf_counter(), time.process_time()
    work()
    return Cost(time.perf_counter() - started, time.process_time() - busy, 0)


def customers() -> Iterator[Json]:
    with open("in.csv", newline="") as lines:
        yield from ({**row, "Age": int(row["Age"]), "Balance": float(row["Balance"])} for row in csv.DictReader(lines))


def batches(count: int) -> Iterator[list[Json]]:
    left = customers()
    return iter(lambda: list(islice(left, count)), [])


def amazon(service: str, server: Moto) -> Any:
    """Flowloom, too, then passes the tests' relay by."""
    server.connection = f"http://testing:testing@127.0.0.1:{server.own_port}"
    keys = {"aws_access_key_id": "testing", "aws_secret_access_key": "testing"}
    return boto3.client(service, "us-east-1", endpoint_url=f"http://127.0.0.1:{server.own_port}", **keys)


def file_races(
    flows: Flows, server: Moto | Hdfs, upload: Callable[[str], Cost], download: Callable[[list[str]], Cost]
) -> Iterator[Race]:
    flows.write_customers(2_000_000)
    large = server.file("ours.csv")
    yield f"write {flows.records:,} records as CSV", lambda _: flows.write(large), lambda _: upload("theirs.csv")
    yield "read them", lambda _: flows.read(large), lambda _: download(["ours.csv"])
    flows.write(parquet := server.file("ours.parquet"))
    yield "read them as Parquet", lambda _: flows.read(parquet), lambda _: download(["ours.parquet"])
    flows.write_customers(SMALL_FILES * 100)
    header, *lines = Path("in.csv").read_text().splitlines(keepends=True)
    names = [f"small/{start:06}.csv" for start in range(0, len(lines), 100)]
    for number, name in enumerate(names):
        server.put(name, "".join([header, *lines[number * 100 : (number + 1) * 100]]).encode())
    yield f"read {len(names)} small files", lambda _: flows.read(server.file("small/*.csv")), lambda _: download(names)


def s3(flows: Flows, server: Moto) -> Iterator[Race]:
    """beside boto3"""
    client = amazon("s3", server)

    def download(names: list[str]) -> Cost:
        with ThreadPoolExecutor(10) as pool:
            return spent(lambda: list(pool.map(lambda name: client.download_file(BUCKET, name, os.devnull), names)))

    return file_races(flows, server, lambda name: spent(lambda: client.upload_file("in.csv", BUCKET, name)), download)


def hdfs(flows: Flows, server: Hdfs) -> Iterator[Race]:
    """beside curl"""

    def curl(options: list[str], names: list[str], query: str) -> Cost:
        urls = [f"http://127.0.0.1:{server.port}/webhdfs/v1/{name}?user.name={OWNER}&{query}" for name in names]
        return cost(["curl", "--fail", "--silent", "--location", "--noproxy", "*", *options, *urls], runs=1)

    def upload(name: str) -> Cost:
        return curl(["--upload-file", "in.csv"], [name], "op=CREATE&overwrite=true")

    return file_races(flows, server, upload, lambda names: curl([], names, "op=OPEN"))


def elasticsearch(flows: Flows, server: OpenSearch) -> Iterator[Race]:
    """beside opensearch-py's helpers"""
    flows.write_customers(100_000)
    client = SearchClient(f"http://127.0.0.1:{server.port}", timeout=120)

    def ours(number: int) -> Json:
        return {**server.data_set(f"ours{number}"), "keys": ["ID"]}

    def bulk(number: int) -> Cost:
        index = f"theirs{number}"
        if not client.indices.exists(index=index):
            client.indices.create(index=index, body=client.indices.get_mapping(index="ours0")["ours0"])
        actions = ({"_index": index, "_id": customer["ID"], "_source": customer} for customer in customers())
        return spent(lambda: [helpers.bulk(client, actions), client.indices.refresh(index=index)])

    def scan(number: int) -> Cost:
        return spent(lambda: list(helpers.scan(client, index=f"ours{number}")))

    def get(number: int) -> Cost:
        asked = ({"ids": [customer["ID"] for customer in batch]} for batch in batches(2000))
        return spent(lambda: [client.mget(index=f"ours{number}", body=body) for body in asked])

    yield f"write {flows.records:,} records", lambda number: flows.write(ours(number)), bulk
    yield "read them", lambda number: flows.read(ours(number)), scan
    yield "read them by key", lambda number: flows.look_up(ours(number)), get
    yield "write them again", lambda number: flows.write(ours(number)), bulk


def kinesis(flows: Flows, server: Kinesis) -> Iterator[Race]:
    """beside boto3"""
    flows.write_customers(10_000)
    client = amazon("kinesis", server)

    def ours(number: int) -> Json:
        return {**server.data_set(f"ours{number}"), "keys": ["ID"]}

    def put(stream: str) -> None:
        client.create_stream(StreamName=stream, ShardCount=2)
        for batch in batches(500):
            entries = [{"PartitionKey": customer["ID"], "Data": json.dumps(customer)} for customer in batch]
            client.put_records(StreamName=stream, Records=entries)

    def get(stream: str) -> None:
        for shard in client.list_shards(StreamName=stream)["Shards"]:
            start = {"StreamName": stream, "ShardId": shard["ShardId"], "ShardIteratorType": "TRIM_HORIZON"}
            place = client.get_shard_iterator(**start)["ShardIterator"]
            while (page := client.get_records(ShardIterator=place))["Records"]:
                _ = [json.loads(record["Data"]) for record in page["Records"]]
                place = page["NextShardIterator"]

    yield f"write {flows.records:,} records", lambda n: flows.write(ours(n)), lambda n: spent(lambda: put(f"theirs{n}"))
    yield "read them", lambda n: flows.read(ours(n), "--until-idle"), lambda n: spent(lambda: get(f"ours{n}"))


def hbase(flows: Flows, server: Hbase) -> Iterator[Race]:
    """requests only"""
    flows.write_customers(20_000)
    for label, job in [("write", flows.write), ("read", flows.read), ("read by key", flows.look_up)]:
        with patch.object(server.gateway, "answer", wraps=server.gateway.answer) as answer:
            job({**server.data_set("ours"), "keys": ["ID"]})
        print(f"  {label:<34}{answer.call_count / flows.records * 1000:.1f} requests for 1,000 records")
    yield from ()


SYSTEMS: dict[str, tuple[Callable[[], Any], Callable[[Flows, Any], Iterator[Race]]]] = {
    "s3": (Moto, s3),
    "hdfs": (Hdfs, hdfs),
    "elasticsearch": (OpenSearch, elasticsearch),
    "kinesis": (Kinesis, kinesis),
    "hbase": (Hbase, hbase),
}


def main() -> None:
    parser = parser_for(__doc__, rounds=3, scale=1.0)
    parser.add_argument("--only", choices=SYSTEMS, action="append")
    args = parser.parse_args()
    for name in args.only or SYSTEMS:
        new_server, races = SYSTEMS[name]
        print(f"{name}: {races.__doc__}")
        with closing(new_server()) as server, chdir(server.folder):
            server.start()
            for label, *jobs in races(Flows(args.binary, args.scale), server):
                rounds = [[job(number) for job in jobs] for number in range(args.rounds)]
                ours, theirs = map(medians, zip(*rounds, strict=True))
                cells = [f"{it.seconds:6.2f} s ({it.processor_seconds:.2f})" for it in (ours, theirs)]
                print(f"  {label:<34}{cells[0]}  {cells[1]}  {theirs.seconds / ours.seconds:.1f}x", flush=True)


if __name__ == "__main__":
    main()
