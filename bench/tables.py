#!/usr/bin/env python3
"""Loads a CSV file into a keyed table with Flowloom and with the sqlite3 shell: tables.py BINARY

Both get the same key and types, a write-ahead log and synchronous=FULL, and start from an empty database.
It fails unless Flowloom is --at-least times as fast.
"""

import json
import random
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from projects import Cost, cost, file, line, load, medians, parser_for, rule, source

PROPERTIES = {"Name": "text", "Age": "integer", "Balance": "decimal(2)", "Joined": "date"}
# Decimals and dates are text on both sides, since SQLite's floats would lose digits.
COLUMNS = "Name TEXT, Age INTEGER, Balance TEXT, Joined TEXT"
KEYS = {
    "integer": f"(ID INTEGER PRIMARY KEY, {COLUMNS})",
    "text": f"(ID TEXT PRIMARY KEY, {COLUMNS}) WITHOUT ROWID",
}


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


def load_with_flowloom(binary: Path, folder: Path, csv: Path, key: str) -> Cost:
    shapes = line(source("In"), {"kind": "destination", "data_set": "Customers"})
    rules = [
        rule("class", "Customer", None, properties={"ID": key, **PROPERTIES}),
        file("In", "Customer", str(csv)),
        rule("data_set", "Customers", "Customer", kind="table", keys=["ID"]),
        rule("data_flow", "Load", "Customer", shapes=shapes),
    ]
    load(binary, folder, rules)
    return cost([binary, "-p", folder, "run", "Load", "--trust"], runs=1)


def load_with_shell(folder: Path, csv: Path, key: str) -> Cost:
    setup = f"PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE customers {KEYS[key]}"
    return cost(["sqlite3", folder / "shell.db", setup, f".import --csv --skip 1 '{csv}' customers"], runs=1)


def require_same_records(binary: Path, folder: Path) -> None:
    command = [binary, "-p", folder, "browse", "Customers"]
    lines = subprocess.run(command, check=True, capture_output=True).stdout.splitlines()
    ours = [tuple(json.loads(line, parse_float=str).values()) for line in lines]
    with closing(sqlite3.connect(folder / "shell.db")) as shell:
        if ours != shell.execute("SELECT * FROM customers ORDER BY ID").fetchall():
            sys.exit("the two tables differ")


def compare(binary: Path, csv: Path, key: str, rounds: int) -> tuple[Cost, Cost]:
    """The medians of Flowloom and of the shell, which take turns."""
    ours: list[Cost] = []
    shell: list[Cost] = []
    for number in range(rounds):
        with tempfile.TemporaryDirectory(dir=csv.parent) as name:
            ours.append(load_with_flowloom(binary, Path(name), csv, key))
            shell.append(load_with_shell(Path(name), csv, key))
            if number == 0:
                require_same_records(binary, Path(name))
    return medians(ours), medians(shell)


def main() -> int:
    args = parser_for(__doc__, records=1_000_000, rounds=3, at_least=0.0).parse_args()
    ratios: list[float] = []
    print(f"{'keys':<20}{'Flowloom (CPU)':>18}{'sqlite3 (CPU)':>18}{'ratio':>8}")
    with tempfile.TemporaryDirectory() as name:
        csv = Path(name, "customers.csv")
        for key in KEYS:
            for order in ["in order", "shuffled"]:
                write_csv(csv, args.records, key, order == "shuffled")
                ours, shell = compare(args.binary, csv, key, args.rounds)
                ratios.append(shell.seconds / ours.seconds)
                cells = [f"{timing.seconds:.2f} s ({timing.processor_seconds:.2f})" for timing in (ours, shell)]
                print(f"{f'{key}, {order}':<20}{cells[0]:>18}{cells[1]:>18}{ratios[-1]:>8.2f}", flush=True)
    return int(min(ratios) < args.at_least)


if __name__ == "__main__":
    sys.exit(main())
