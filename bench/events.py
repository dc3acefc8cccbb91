#!/usr/bin/env python3
"""Times event strategies: events.py FOLDER BINARY [--events N] [--workload NAME] [--runs N].

It makes its own data and project in FOLDER. First comes the cost of an event in a sliding window of 10 events and
of 100,000, which must stay within a factor of 2. Then come whole workloads beside DuckDB, whose output must be the
same. Figures are medians of whole processes, except that DuckDB's leave out its start. Needs duckdb and polars.
"""

import argparse
import json
import multiprocessing
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
from compare import measure

Shape = dict[str, Any]

PROPERTIES = {"Customer": "integer", "Device": "integer", "Site": "integer", "At": "datetime", "Value": "integer"}
# An event every 17 ms or so, no two at once. Sites are few, customers 100,000 and devices a million.
DATA = """
    SELECT (hash(i, 1) % 100000)::BIGINT AS Customer, (hash(i, 2) % 1000000)::BIGINT AS Device, i % 4 AS Site,
           make_timestamptz((1767225600000000 + i * 17000 + hash(i, 3) % 17000)::BIGINT) AS "At",
           (hash(i, 4) % 100000)::BIGINT AS Value
    FROM range({events}) t(i)"""
DUCKDB = """
import duckdb, sys, time
start = time.perf_counter()
duckdb.sql("SET preserve_insertion_order = false")
duckdb.sql(sys.argv[1])
print(time.perf_counter() - start)"""
SLIDING = {
    "sums": {".A": "sum(.Value)", ".B": "stddev(.Value)"},
    "extremes": {".A": "min(.Value)", ".B": "max(.Value)"},
    "distinct": {".A": "distinct_count(.Value)", ".B": "count()"},
    "median": {".A": "median(.Value)", ".B": "count()"},
}
SIZES = (10, 1000, 100_000)


class Workload(NamedTuple):
    key: str
    shapes: list[Shape]
    sql: str


def windowed(totals: dict[str, str], **window: Any) -> list[Shape]:
    return [{"kind": "window", **window}, {"kind": "aggregate", "set": totals}]


TOTALS = {".A": "count()", ".B": "sum(.Value)"}
WORKLOADS = {
    "tumbling": Workload(
        "Customer",
        windowed(TOTALS, window="tumbling", size="6h", align="UTC"),
        """SELECT max("At") AS "At", count(*) AS A, sum(Value)::BIGINT AS B FROM events
           GROUP BY Customer, epoch_us("At") // 21600000000""",
    ),
    "session": Workload(
        "Customer",
        windowed(TOTALS, window="session", size="1h"),
        """SELECT max("At") AS "At", count(*) AS A, sum(Value)::BIGINT AS B FROM (
               SELECT *, sum(opens) OVER (PARTITION BY Customer ORDER BY "At" ROWS UNBOUNDED PRECEDING) AS session FROM (
                   SELECT *, if(epoch_us("At") - lag(epoch_us("At")) OVER w < 3600000000, 0, 1) AS opens FROM events
                   WINDOW w AS (PARTITION BY Customer ORDER BY "At")))
           GROUP BY Customer, session""",
    ),
    "join": Workload(
        "Customer",
        [
            {"kind": "filter", "condition": ".Site > 0"},
            {"id": "views", "kind": "window", "window": "sliding", "size": "1h"},
            {"kind": "filter", "from": "events", "condition": ".Site == 0"},
            {"kind": "window", "window": "sliding", "size": "1ms"},
            {"kind": "join", "secondary": "views", "set": {".A": ".Value", ".B": "Secondary.Value"}},
        ],
        """SELECT p."At", p.Value AS A, s.Value AS B FROM events p JOIN events s USING (Customer)
           WHERE p.Site = 0 AND s.Site > 0
             AND epoch_us(p."At") - epoch_us(s."At") BETWEEN -999 AND 3599999999""",
    ),
    "million_keys": Workload(
        "Device",
        [*windowed(TOTALS, window="sliding", size="6h"), {"kind": "filter", "condition": ".A >= 4"}],
        """SELECT "At", count(*) OVER w AS A, (sum(Value) OVER w)::BIGINT AS B FROM events
           WINDOW w AS (PARTITION BY Device ORDER BY epoch_us("At") RANGE 21599999999 PRECEDING) QUALIFY A >= 4""",
    ),
}


def chain(shapes: list[Shape]) -> list[Shape]:
    """Gives each shape an id and, unless it has a `from`, the one before as its input."""
    linked: list[Shape] = []
    for number, shape in enumerate(shapes):
        linked.append({"id": f"s{number}", **({"from": linked[-1]["id"]} if linked else {}), **shape})
    return linked


def rules_of(name: str, key: str, shapes: list[Shape]) -> list[dict[str, Any]]:
    events = {"id": "events", "kind": "events", "key": f".{key}", "time": ".At", "fields": [".Site", ".Value"]}
    flow = [
        {"kind": "source", "data_set": "Events"},
        {"kind": "event_strategy", "rule": name},
        {"kind": "convert", "to": "Result"},
        {"kind": "destination", "data_set": "Results"},
    ]
    return [
        {
            "type": "event_strategy",
            "name": name,
            "class": "Event",
            "shapes": chain([events, *shapes, {"kind": "emit"}]),
        },
        {"type": "data_flow", "name": name, "shapes": chain(flow)},
    ]


def make_events(folder: Path, events: int) -> None:
    duckdb.sql(f"COPY ({DATA.format(events=events)}) TO '{folder}/events.parquet' (COMPRESSION snappy)")


def make_project(folder: Path, binary: str, events: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    # In a process of its own, because a child's peak memory would include this one's.
    maker = multiprocessing.get_context("spawn").Process(target=make_events, args=(folder, events))
    maker.start()
    maker.join()
    rules: list[dict[str, Any]] = [
        {"type": "class", "name": "Event", "properties": PROPERTIES},
        {"type": "class", "name": "Result", "properties": {"At": "datetime", "A": "double", "B": "double"}},
        {"type": "data_set", "name": "Events", "class": "Event", "kind": "file", "path": "events.parquet"},
        {"type": "data_set", "name": "Results", "class": "Result", "kind": "file", "path": "out.parquet"},
    ]
    for name, totals in SLIDING.items():
        for size in SIZES:
            # Few events are emitted, so that writing them does not hide what the window costs.
            rare = {"kind": "filter", "condition": ".Value == 0"}
            rules += rules_of(f"{name}{size}", "Site", [*windowed(totals, window="sliding", size=size), rare])
    for name, workload in WORKLOADS.items():
        rules += rules_of(name, workload.key, workload.shapes)
    (folder / "events.flow.json").write_text(json.dumps({"flowloom": 1, "rules": rules}), encoding="utf-8")
    subprocess.run([binary, "-p", folder, "import", folder / "events.flow.json"], check=True, capture_output=True)


def run_flow(args: argparse.Namespace, name: str, output: str = "out") -> tuple[float, float]:
    seconds, megabytes, _ = measure([args.binary, "-p", str(args.folder), "run", name], args.folder / "out.parquet")
    (args.folder / "out.parquet").replace(args.folder / f"{output}.parquet")
    return seconds, megabytes


def run_duckdb(folder: Path, name: str) -> tuple[float, float]:
    output = folder / f"{name}.duckdb.parquet"
    query = f"WITH events AS NOT MATERIALIZED (FROM '{folder}/events.parquet') {WORKLOADS[name].sql}"
    _, megabytes, seconds = measure([sys.executable, "-c", DUCKDB, f"COPY ({query}) TO '{output}'"], output)
    return float(seconds.split()[-1]), megabytes


def differences(folder: Path, name: str) -> int:
    a, b = (
        f"""(SELECT epoch_us("At"), A::BIGINT, B::BIGINT FROM '{folder}/{n}.parquet')"""
        for n in (name, f"{name}.duckdb")
    )
    return duckdb.sql(f"SELECT count(*) FROM (({a} EXCEPT ALL {b}) UNION ALL ({b} EXCEPT ALL {a}))").fetchall()[0][0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("binary")
    parser.add_argument("--events", type=int, default=5_000_000)
    parser.add_argument("--workload", choices=[*SLIDING, *WORKLOADS], action="append")
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    make_project(args.folder, args.binary, args.events)
    chosen, short = args.workload or [*SLIDING, *WORKLOADS], False
    for name in (name for name in chosen if name in SLIDING):
        turns = [[run_flow(args, f"{name}{size}")[0] for size in SIZES] for _ in range(args.runs)]
        costs = [statistics.median(seconds) / args.events * 1e9 for seconds in zip(*turns)]
        line = ", ".join(f"{cost:.0f} ns in {size}" for size, cost in zip(SIZES, costs))
        print(f"{name}: an event costs {line}; {max(costs) / costs[0]:.2f}x", flush=True)
        short |= max(costs) > 2 * costs[0]
    measured = {
        name: [(*run_flow(args, name, name), *run_duckdb(args.folder, name)) for _ in range(args.runs)]
        for name in chosen
        if name in WORKLOADS
    }
    for name, runs in measured.items():
        seconds, megabytes, peer_seconds, peer_megabytes = map(statistics.median, zip(*runs))
        wrong = differences(args.folder, name)
        print(
            f"{name}: flowloom {seconds:.2f} s {megabytes:.0f} MB, duckdb {peer_seconds:.2f} s {peer_megabytes:.0f} MB; "
            f"{peer_seconds / seconds:.2f}x; {wrong} records differ"
        )
        short |= wrong > 0
    return int(short)


if __name__ == "__main__":
    sys.exit(main())
