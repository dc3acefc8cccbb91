#!/usr/bin/env python3
"""Loads a CSV file into a keyed table with Flowloom and with the sqlite3 shell: tables.py BINARY

Both get the same key and types, a write-ahead log and synchronous=FULL, and start from an empty database.
"""

import argparse
import json
import random
import resource
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

PROPERTIES = {"Name": "text", "Age": "integer", "Balance": "decimal(2)", "Joined": "date"}
# Decimals and dates are text on both sides, since SQLite's floats would lose digits.
COLUMNS = "Name TEXT, Age INTEGER, Balance TEXT, Joined TEXT"
KEYS = {
    "integer": f"(ID INTEGER PRIMARY KEY, {COLUMNS})",
    "text": f"(ID TEXT PRIMARY KEY, {COLUMNS}) WITHOUT ROWID",
}


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float


def write_csv(path: Path, records: int, key: str, shuffled: bool) -> None:
    draw = random.Random(1)
    numbers = list(range(records))
    if shuffled:
        draw.shuffle(numbers)
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(f"ID,{','.join(PROPERTIES)}\n")
        for number in numbers:
            identifier = number if key == "integer" else f"C{number:09}"
            balance = f"{draw.randrange(100_000)}.{draw.randrange(100):02}"
            joined = f"20{draw.randrange(10, 27)}-{draw.randrange(1, 13):02}-{draw.randrange(1, 29):02}"
            file.write(f"{identifier},Customer {number},{draw.randrange(18, 90)},{balance},{joined}\n")


def timed(command: list[str | Path]) -> Timing:
    def cpu() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    started, cpu_before = time.perf_counter(), cpu()
    subprocess.run(command, check=True, capture_output=True)
    return Timing(time.perf_counter() - started, cpu() - cpu_before)


def load_with_flowloom(binary: Path, folder: Path, source: Path, key: str) -> Timing:
    rules = [
        {"type": "class", "name": "Customer", "properties": {"ID": key, **PROPERTIES}},
        {"type": "data_set", "name": "In", "class": "Customer", "kind": "file", "path": str(source)},
        {"type": "data_set", "name": "Customers", "class": "Customer", "kind": "table", "keys": ["ID"]},
        {
            "type": "data_flow",
            "name": "Load",
            "class": "Customer",
            "shapes": [
                {"id": "in", "kind": "source", "data_set": "In"},
                {"id": "out", "kind": "destination", "from": "in", "data_set": "Customers"},
            ],
        },
    ]
    definition = folder / "load.flow.json"
    definition.write_text(json.dumps({"flowloom": 1, "rules": rules}), encoding="utf-8")
    subprocess.run([binary, "-p", folder, "import", definition], check=True, capture_output=True)
    return timed([binary, "-p", folder, "run", "Load", "--trust"])


def load_with_shell(folder: Path, source: Path, key: str) -> Timing:
    setup = f"PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE customers {KEYS[key]}"
    return timed(["sqlite3", folder / "shell.db", setup, f".import --csv --skip 1 '{source}' customers"])


def require_same_records(binary: Path, folder: Path) -> None:
    command = [binary, "-p", folder, "browse", "Customers"]
    lines = subprocess.run(command, check=True, capture_output=True).stdout.splitlines()
    ours = [tuple(json.loads(line, parse_float=str).values()) for line in lines]
    with closing(sqlite3.connect(folder / "shell.db")) as shell:
        if ours != shell.execute("SELECT * FROM customers ORDER BY ID").fetchall():
            sys.exit("the two tables differ")


def compare(binary: Path, source: Path, key: str, rounds: int) -> tuple[Timing, Timing]:
    """The medians of Flowloom and of the shell, which take turns."""
    ours: list[Timing] = []
    shell: list[Timing] = []
    for number in range(rounds):
        with tempfile.TemporaryDirectory(dir=source.parent) as name:
            ours.append(load_with_flowloom(binary, Path(name), source, key))
            shell.append(load_with_shell(Path(name), source, key))
            if number == 0:
                require_same_records(binary, Path(name))

    def median(timings: list[Timing]) -> Timing:
        return Timing(*map(statistics.median, zip(*timings, strict=True)))

    return median(ours), median(shell)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="a release build of flowloom")
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--at-least", type=float, default=0, help="fail unless Flowloom is this many times as fast")
    args = parser.parse_args()
    ratios: list[float] = []
    print(f"{'keys':<20}{'Flowloom (CPU)':>18}{'sqlite3 (CPU)':>18}{'ratio':>8}")
    with tempfile.TemporaryDirectory() as name:
        source = Path(name, "customers.csv")
        for key in KEYS:
            for order in ["in order", "shuffled"]:
                write_csv(source, args.records, key, order == "shuffled")
                ours, shell = compare(args.binary.resolve(), source, key, args.rounds)
                ratios.append(shell.seconds / ours.seconds)
                cells = [f"{timing.seconds:.2f} s ({timing.cpu_seconds:.2f})" for timing in (ours, shell)]
                print(f"{f'{key}, {order}':<20}{cells[0]:>18}{cells[1]:>18}{ratios[-1]:>8.2f}", flush=True)
    return int(min(ratios) < args.at_least)


if __name__ == "__main__":
    sys.exit(main())
