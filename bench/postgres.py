#!/usr/bin/env python3
"""Loads a CSV file into PostgreSQL with Flowloom and with psql's \\copy: postgres.py BINARY

Both fill an empty table with the same types and key, on a private server over loopback.
Its settings are the defaults, but for autovacuum, which would clean up after one while the other is timed.
It fails unless Flowloom is --at-least times as fast.
"""

import statistics
import sys
import tempfile
from pathlib import Path

from projects import Cost, cost, parser_for
from tables import PROPERTIES, write_csv

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/services"))

import project
from servers.postgres import Postgres

COLUMNS = '"Name" text, "Age" bigint, "Balance" numeric(38, 2), "Joined" date'
# The key's type, whether it is a key, and whether the file is shuffled.
CASES = {
    "no key": ("integer", False, False),
    "integer, in order": ("integer", True, False),
    "text, shuffled": ("text", True, True),
}


def load_with_flowloom(server: Postgres, source: Path, key: str, is_keyed: bool) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        ours = project.Project(Path(folder))
        table = {**server.data_set("ours"), "connection": server.connection(options="?sslmode=disable")}
        ours.load(
            {"type": "class", "name": "Customer", "properties": {"ID": key, **PROPERTIES}},
            {"type": "data_set", "name": "In", "class": "Customer", "kind": "file", "path": str(source)},
            {"type": "data_set", "name": "Out", "class": "Customer", "keys": ["ID"] if is_keyed else [], **table},
            project.copy("Load", "Customer", "In", "Out"),
        )
        return cost([project.BINARY, "-p", ours.folder, "run", "Load", "--trust"], runs=1)


def load_with_psql(server: Postgres, source: Path, key: str, is_keyed: bool) -> Cost:
    first = {"integer": "bigint", "text": 'text COLLATE "C"'}[key] + (" PRIMARY KEY" if is_keyed else "")
    create, load = f'CREATE TABLE theirs ("ID" {first}, {COLUMNS})', f"\\copy theirs FROM '{source}' CSV HEADER"
    psql = [server.programs / "psql", "-X", server.connection(options="?sslmode=disable")]
    return cost([*psql, "-c", create, "-c", load], runs=1)


def compare(server: Postgres, source: Path, key: str, is_keyed: bool, rounds: int) -> list[float]:
    """The median seconds of Flowloom and of psql, which take turns."""
    seconds: list[list[float]] = [[], []]
    for number in range(rounds):
        for load, times in zip([load_with_flowloom, load_with_psql], seconds, strict=True):
            server.sql("CHECKPOINT")
            times.append(load(server, source, key, is_keyed).seconds)
        differences = "(TABLE ours EXCEPT ALL TABLE theirs) UNION ALL (TABLE theirs EXCEPT ALL TABLE ours) LIMIT 1"
        if number == 0 and server.rows(differences):
            sys.exit("the two tables differ")
        server.sql("DROP TABLE ours, theirs")
    return [statistics.median(times) for times in seconds]


def main() -> int:
    args = parser_for(__doc__, records=2_000_000, rounds=3, at_least=0.0).parse_args()
    project.BINARY = args.binary
    ratios: list[float] = []
    server = Postgres()
    try:
        server.start()
        server.sql("ALTER SYSTEM SET autovacuum = off; SELECT pg_reload_conf()")
        print(f"{'keys':<20}{'Flowloom':>10}{'psql':>10}{'ratio':>8}")
        source = server.folder / "customers.csv"
        for case, (key, is_keyed, is_shuffled) in CASES.items():
            write_csv(source, args.records, key, is_shuffled)
            ours, theirs = compare(server, source, key, is_keyed, args.rounds)
            ratios.append(theirs / ours)
            print(f"{case:<20}{ours:>8.2f} s{theirs:>8.2f} s{ratios[-1]:>8.2f}", flush=True)
    finally:
        server.close()
    return int(min(ratios) < args.at_least)


if __name__ == "__main__":
    sys.exit(main())
