#!/usr/bin/env python3
"""Times Flowloom beside its peers on a project from make_data.py: compare.py FOLDER [BINARY] [--workload NAME].

Runs take turns; figures are medians. Flowloom is timed as a whole process. A run whose output differs from
DuckDB's counts as a failure, whatever its speed. Needs duckdb and polars.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import duckdb

COLUMNS = {
    "etl": "OrderID, CustomerID, Day, Country, Total::DECIMAL(28,8), Band",
    "decide": "SubjectID, Name, Rank::BIGINT, round(Priority * 1.0123456789, 3)",
    "alerts": 'CustomerID, epoch_us("At"), Drops::BIGINT, Longest::BIGINT',
}


def measure(command: list[str], output: Path) -> tuple[float, float, str]:
    """Seconds, peak megabytes and standard output of one run, which must write `output` afresh."""
    output.unlink(missing_ok=True)
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    printed = process.stdout.read() if process.stdout else ""
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    if not output.exists():
        sys.exit(f"{' '.join(command)} did not write {output}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024, printed


def differences(folder: Path, workload: str, name: str) -> int:
    a, b = (f"(SELECT {COLUMNS[workload]} FROM '{folder}/{workload}.{n}.parquet')" for n in (name, "duckdb"))
    return duckdb.sql(f"SELECT count(*) FROM (({a} EXCEPT ALL {b}) UNION ALL ({b} EXCEPT ALL {a}))").fetchall()[0][0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("binary", nargs="?")
    parser.add_argument("--workload", choices=COLUMNS, action="append")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--at-least", type=float, default=0.0, help="fail below this speed-up over the fastest peer")
    args = parser.parse_args()
    folder, peers = str(args.folder), str(Path(__file__).with_name("peers.py"))
    if args.binary:
        subprocess.run([args.binary, "-p", folder, "import", f"{folder}/bench.flow.json"], check=True)
    workloads, measured = args.workload or list(COLUMNS), {}
    for workload in workloads:
        commands = {peer: [sys.executable, peers, folder, peer, workload] for peer in ("duckdb", "polars")}
        if args.binary:
            commands["flowloom"] = [args.binary, "-p", folder, "run", workload.capitalize()]
        outputs = {
            name: args.folder / f"{workload}.{'out' if name == 'flowloom' else name}.parquet" for name in commands
        }
        turns = [
            {name: measure(command, outputs[name]) for name, command in commands.items()} for _ in range(args.runs)
        ]
        measured[workload] = {
            name: (
                statistics.median(t[name][0] if name == "flowloom" else float(t[name][2]) for t in turns),
                statistics.median(t[name][1] for t in turns),
            )
            for name in commands
        }
    # Outputs are compared only now: a child's peak memory would include this process's.
    short = False
    for workload, figures in measured.items():
        wrong = differences(args.folder, workload, "out" if args.binary else "polars")
        line = ", ".join(f"{name} {seconds:.2f} s {megabytes:.0f} MB" for name, (seconds, megabytes) in figures.items())
        if args.binary:
            ratio = min(figures["duckdb"][0], figures["polars"][0]) / figures["flowloom"][0]
            line += f"; {ratio:.2f}x the fastest peer"
            short |= ratio < args.at_least
        expected = duckdb.sql(f"SELECT count(*) FROM '{folder}/{workload}.duckdb.parquet'").fetchall()[0][0]
        print(f"{workload}: {line}; {expected} expected, {wrong} records differ")
        short |= wrong > 0 or expected == 0
    return int(short)


if __name__ == "__main__":
    sys.exit(main())
