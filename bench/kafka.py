#!/usr/bin/env python3
"""Reads a Kafka topic with Flowloom and with Kafka's own consumer tool, and writes it: kafka.py BINARY

Flowloom parses each message into a typed record and checkpoints. The tool only counts messages. Both are timed from
start to end, and the tool also by its own clock, which leaves out Java's start and joining the group.
"""

import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

from projects import cost, parser_for
from tables import PROPERTIES, write_csv

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/services"))

import project
from servers.base import SMALL_JVM
from servers.kafka import Kafka


def load_rules(ours: project.Project, server: Kafka, source: Path) -> None:
    def topic(name: str) -> project.Json:
        return {"type": "data_set", "name": name, "class": "Customer", "keys": ["ID"], **server.data_set(name)}

    none_pass = {"kind": "filter", "condition": ".Age < 0"}
    ours.load(
        {"type": "class", "name": "Customer", "properties": {"ID": "text", **PROPERTIES}},
        {"type": "data_set", "name": "File", "class": "Customer", "kind": "file", "path": str(source)},
        topic("In"),
        topic("Out"),
        project.copy("Fill", "Customer", "File", "In"),
        project.copy("Write", "Customer", "File", "Out"),
        project.copy("Copy", "Customer", "In", "Out"),
        project.flow("Read", "Customer", {"kind": "source", "data_set": "In"}, none_pass, {"kind": "destination"}),
    )


def main() -> None:
    args = parser_for(__doc__, records=3_000_000, rounds=3).parse_args()
    project.BINARY = args.binary
    server = Kafka()
    # Java gets its optimising compiler and its usual heap.
    server.java = [part for part in server.java if part not in SMALL_JVM]
    ours, own_clock = project.Project(server.folder), []

    def run(name: str, *options: str) -> float:
        report = ["--report", ours.folder / "report.json"]
        seconds = cost([project.BINARY, "-p", ours.folder, "run", name, "--trust", *report, *options], runs=1).seconds
        if max(shape["in"] for shape in ours.report()["shapes"].values()) != args.records:
            sys.exit(f"{name} did not read every record")
        return seconds

    def consume() -> float:
        started = time.perf_counter()
        said = server.tool("ConsumerPerformance", "--topic", "In", "--messages", str(args.records)).splitlines()
        seconds = time.perf_counter() - started
        figures = dict(zip(*(line.split(", ") for line in said[-2:]), strict=True))
        own_clock.append(float(figures["fetch.time.ms"]) / 1000)
        return seconds

    jobs: dict[str, Callable[[], float]] = {
        "Kafka's consumer tool": consume,
        "Flowloom reads": lambda: run("Read", "--until-idle"),
        "Flowloom writes": lambda: run("Write"),
        "Flowloom, topic to topic": lambda: run("Copy", "--until-idle"),
    }
    try:
        server.start()
        write_csv(server.folder / "customers.csv", args.records, "text", False)
        load_rules(ours, server, server.folder / "customers.csv")
        run("Fill")
        rounds = [[job() for job in jobs.values()] for _ in range(args.rounds)]
    finally:
        server.close()
    for name, times in [("the tool, by its own clock", own_clock), *zip(jobs, zip(*rounds, strict=True), strict=True)]:
        print(f"{name:<28}{args.records / statistics.median(times):>12,.0f} records/s")


if __name__ == "__main__":
    main()
