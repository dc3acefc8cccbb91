#!/usr/bin/env python3
"""Loads a store directly and through a bulk Call rule, and times records that wait for a retry: calls.py BINARY

It fails unless the call has --at-least that share of the direct speed.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from projects import Cost, Json, cost, load, medians, parser_for
from tables import PROPERTIES, write_csv

WAITING_RECORDS = 10_000
FIELDS = {name: f".{name}" for name in ["ID", *PROPERTIES]}
CALL = {"id": "call", "kind": "call_rule", "from": "in", "fields": FIELDS, "status_into": ".Result", "bulk": True}
FAILED = [
    {"id": "failed", "kind": "filter", "from": "call", "condition": ".Result != 200"},
    {"id": "out", "kind": "destination", "from": "failed"},
]
SAVE = {"id": "out", "kind": "destination", "from": "in", "data_set": "Cache"}
LOADS: dict[str, list[Json]] = {"Direct": [SAVE], "Called": [{**CALL, "rule": "Put"}, *FAILED]}
RETRY: list[Json] = [
    {"id": "try", "kind": "filter", "from": "in", "condition": ".LoopCount == 1"},
    {"id": "again", "kind": "retry", "from": "try.otherwise", "target": "try", "delay_ms": 1000},
    {**SAVE, "from": ["try", "again"]},
]


def flow(name: str, source: Json, shapes: list[Json]) -> Json:
    start = {"id": "in", "kind": "source", **source}
    return {"type": "data_flow", "name": name, "class": "Customer", "shapes": [start, *shapes]}


def fill(binary: Path, source: Path, shapes: list[Json], records: int) -> Cost:
    """Into an empty store, which must then have all the records."""
    rules = [
        {"type": "class", "name": "Customer", "properties": {"ID": "text", **PROPERTIES}},
        {"type": "data_set", "name": "In", "class": "Customer", "kind": "file", "path": str(source)},
        {"type": "data_set", "name": "Cache", "class": "Customer", "kind": "store", "keys": ["ID"]},
        flow("Put", {}, [SAVE]),
        flow("Load", {"data_set": "In"}, shapes),
    ]
    with tempfile.TemporaryDirectory(dir=source.parent) as folder:
        load(binary, Path(folder), rules)
        timing = cost([binary, "-p", folder, "run", "Load", "--trust"], runs=1)
        stored = subprocess.run([binary, "-p", folder, "browse", "Cache"], check=True, capture_output=True)
        if stored.stdout.count(b"\n") != records:
            sys.exit("the store lacks records")
    return timing


def main() -> int:
    args = parser_for(__doc__, records=1_000_000, rounds=5, at_least=0.8).parse_args()
    binary = args.binary
    with tempfile.TemporaryDirectory() as name:
        source = Path(name, "customers.csv")
        write_csv(source, args.records, "text", shuffled=False)
        rounds = [[fill(binary, source, shapes, args.records) for shapes in LOADS.values()] for _ in range(args.rounds)]
        write_csv(source, WAITING_RECORDS, "text", shuffled=False)
        retried = fill(binary, source, RETRY, WAITING_RECORDS)
    direct, called = map(medians, zip(*rounds, strict=True))
    for label, timing in [("direct", direct), ("bulk call", called), (f"{WAITING_RECORDS:,} wait 1 s", retried)]:
        print(f"{label:<20}{timing.seconds:.2f} s ({timing.processor_seconds:.2f} s of CPU)")
    print(f"The bulk call has {direct.seconds / called.seconds:.0%} of the direct speed.")
    return int(direct.seconds / called.seconds < args.at_least)


if __name__ == "__main__":
    sys.exit(main())
