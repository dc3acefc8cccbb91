#!/usr/bin/env python3
"""Times awkward inputs, beside DuckDB where it does the same job: large.py FOLDER BINARY [--only NAME]. Needs duckdb.

Figures are medians of whole processes. DuckDB's start is timed apart and taken off.
"""

import argparse
import json
import random
import shutil
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

from projects import Json, cost, duckdb_command, file, line, load, rule, source

OUT = {"kind": "destination", "data_set": "Out"}
TO_PARQUET = "TO 'duckdb.parquet' (COMPRESSION snappy)"


class Job(NamedTuple):
    #: DuckDB statements that write the input.
    data: list[str]
    rules: list[Json]
    peer: str | None = None
    commands: tuple[tuple[str, ...], ...] = (("run", "Job"),)


def batch(properties: Json, path: str, *shapes: Json, out: str = "out.parquet") -> list[Json]:
    return [
        rule("class", "Row", None, properties=properties),
        file("In", "Row", path),
        file("Out", None, out),
        rule("data_flow", "Job", "Row", shapes=line(source("In"), *shapes, OUT)),
    ]


def wide() -> Job:
    columns = [f"(hash(i, {n}) % 100000)::BIGINT AS N{n}, 'v' || hash(i, -{n}) % 1000 AS T{n}" for n in range(250)]
    properties = {f"{name}{n}": kind for n in range(250) for name, kind in [("N", "integer"), ("T", "text")]}
    return Job(
        [f"COPY (SELECT {', '.join(columns)} FROM range(60000) t(i)) TO 'in.csv'"],
        batch(properties, "in.csv", {"kind": "filter", "condition": ".N1 > 20000"}),
        f"COPY (FROM 'in.csv' WHERE N1 > 20000) {TO_PARQUET}",
    )


def long_text() -> Job:
    text = """repeat(md5(i::TEXT) || ', "quoted" wörds' || chr(10), 40 + (hash(i) % 120)::INT)"""
    shapes = [
        {"kind": "filter", "condition": '!contains(.Body, "abc")'},
        {"kind": "set", "set": {".Size": "length(.Body)", ".Start": "upper(substring(.Body, 1, 60))"}},
    ]
    return Job(
        [f"COPY (SELECT i AS ID, {text} AS Body FROM range(50000) t(i)) TO 'in.csv'"],
        batch({"ID": "integer", "Body": "text"}, "in.csv", *shapes),
        f"COPY (SELECT *, length(Body), upper(Body[:60]) FROM 'in.csv' WHERE NOT contains(Body, 'abc')) {TO_PARQUET}",
    )


def nested() -> Job:
    lines = "[{'Sku': 'S' || hash(i, n) % 5000, 'Count': n + 1, 'Tags': ['a', 'b' || n]} FOR n IN range(i % 9)]"
    item = rule("class", "Line", None, properties={"Sku": "text", "Count": "integer", "Tags": "list(text)"})
    total = {"kind": "set", "set": {".Total": "sum(.Lines.Count)"}}
    return Job(
        [f"COPY (SELECT i AS ID, {lines} AS Lines FROM range(500000) t(i)) TO 'in.jsonl'"],
        [item, *batch({"ID": "integer", "Lines": "list(Line)"}, "in.jsonl", total)],
        f"COPY (SELECT *, list_sum([line.Count FOR line IN Lines]) AS Total FROM 'in.jsonl') {TO_PARQUET}",
    )


SKEWED = """COPY (SELECT 'K' || if(hash(i) % 2 = 0, 0, hash(i, 1) % 1000000) AS Key, (hash(i, 2) % 100000)::BIGINT AS N,
    make_timestamptz(1767225600000000 + i * 17000) AS "At" FROM range(5000000) t(i)) TO 'in.parquet'"""
KEYED = {"Key": "text", "N": "integer", "At": "datetime"}


def skewed_groups() -> Job:
    totals = {"kind": "summarize", "group_by": [".Key"], "columns": {".Count": "count()", ".Sum": "sum(.N)"}}
    peer = f"COPY (SELECT Key, count(*), sum(N)::BIGINT FROM 'in.parquet' GROUP BY Key) {TO_PARQUET}"
    return Job([SKEWED], batch(KEYED, "in.parquet", totals), peer)


def skewed_sort() -> Job:
    order = {"kind": "sort", "by": [{"value": ".Key"}, {"value": ".N", "descending": True}]}
    return Job(
        [SKEWED], batch(KEYED, "in.parquet", order), f"COPY (FROM 'in.parquet' ORDER BY Key, N DESC) {TO_PARQUET}"
    )


def skewed_windows() -> Job:
    shapes = line(
        {"kind": "events", "key": ".Key", "time": ".At"},
        {"kind": "window", "window": "sliding", "size": "1h"},
        {"kind": "aggregate", "set": {".Most": "max(.N)"}},
        {"kind": "emit"},
    )
    detect = rule("event_strategy", "Most", "Row", shapes=shapes)
    window = 'PARTITION BY Key ORDER BY epoch_us("At") RANGE 3599999999 PRECEDING'
    peer = f"COPY (SELECT *, max(N) OVER ({window}) FROM 'in.parquet') {TO_PARQUET}"
    return Job([SKEWED], [detect, *batch(KEYED, "in.parquet", {"kind": "event_strategy", "rule": "Most"})], peer)


def converted(out: str) -> Callable[[], Job]:
    return lambda: Job(
        [SKEWED], batch(KEYED, "in.parquet", out=f"out.{out}"), f"COPY (FROM 'in.parquet') TO 'duckdb.{out}'"
    )


def people(count: int) -> str:
    columns = "i AS ID, (16 + hash(i) % 80)::BIGINT AS Age, 'R' || hash(i, 1) % 500 AS Region"
    return f"COPY (SELECT {columns} FROM range({count}) t(i)) TO 'in.parquet'"


PERSON = {"ID": "integer", "Age": "integer", "Region": "text"}


def many_offers() -> Job:
    draw = random.Random(7)
    offers = [{"Value": draw.uniform(1, 99), "MinAge": draw.randrange(16, 70)} for _ in range(1000)]
    items = [{"name": f"O{n}", "values": values} for n, values in enumerate(offers)]
    shapes = line(
        {"kind": "propositions", "rule": "Offers"},
        {"kind": "filter", "condition": "Primary.Age >= .MinAge"},
        {"kind": "prioritize", "by": ".Value * Primary.Age + .MinAge", "top": 3},
        {"kind": "results"},
    )
    rows = ", ".join(f"('O{n}', {offer['Value']}::DOUBLE, {offer['MinAge']})" for n, offer in enumerate(offers))
    rules = [
        rule("propositions", "Offers", None, issue="I", group="G", items=items, properties={"Value": "double", "MinAge": "integer"}),
        rule("strategy", "Best", "Row", subject=".ID", shapes=shapes),
        *batch(PERSON, "in.parquet", {"kind": "strategy", "rule": "Best"}),
    ]  # fmt: skip
    ranked = "QUALIFY row_number() OVER (PARTITION BY ID ORDER BY Value * Age + MinAge DESC) <= 3"
    peer = f"COPY (FROM 'in.parquet', (VALUES {rows}) o(Name, Value, MinAge) WHERE Age >= MinAge {ranked}) {TO_PARQUET}"
    return Job([people(50_000)], rules, peer)


def long_table() -> Job:
    cells = [(f"R{region}", age) for region in range(500) for age in range(0, 100, 10)]
    rows = [
        {"when": [json.dumps(region), f"[{age}..{age + 10})"], "then": [str(n)]}
        for n, (region, age) in enumerate(cells)
    ]
    table = rule("decision_table", "Rates", "Row", inputs=[".Region", ".Age"], outputs=[".Rate"], rows=rows)
    values = ", ".join(f"('{region}', {age}, {n})" for n, (region, age) in enumerate(cells))
    joined = f"'in.parquet' LEFT JOIN (VALUES {values}) t(R, Low, Rate) ON R = Region AND Age BETWEEN Low AND Low + 9"
    rules = [table, *batch(PERSON, "in.parquet", {"kind": "decision_table", "rule": "Rates"})]
    return Job(
        [people(1_000_000)],
        rules,
        f"COPY (SELECT ID, Age, Region, Rate FROM {joined}) {TO_PARQUET}",
        (("run", "Job"), ("check",)),
    )


def one_record(others: int) -> Callable[[], Job]:
    steps = [{"kind": "set", "set": {f".X{n}": f".Age * {n}"}} for n in range(8)]
    flows = [
        rule("data_flow", f"F{n}", "Row", shapes=line({"kind": "source"}, *steps, {"kind": "destination"}))
        for n in range(others + 1)
    ]
    run = ("run", "F0", "--input", "in.jsonl")
    commands = (run, ("check",), ("export",), ("import", "rules.flow.json")) if others else (run,)
    data = ["COPY (SELECT 1 AS ID, 30 AS Age) TO 'in.jsonl'"]
    return lambda: Job(data, [rule("class", "Row", None, properties=PERSON), *flows], None, commands)


JOBS: dict[str, Callable[[], Job]] = {
    "wide": wide,
    "long-text": long_text,
    "nested": nested,
    "skewed-groups": skewed_groups,
    "skewed-sort": skewed_sort,
    "skewed-windows": skewed_windows,
    "to-csv": converted("csv"),
    "to-jsonl": converted("jsonl"),
    "1000-offers": many_offers,
    "5000-rows": long_table,
    "one-record": one_record(0),
    "1000-rules": one_record(1000),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("binary", type=lambda path: str(Path(path).resolve()))
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", choices=JOBS, action="append")
    args = parser.parse_args()
    start = cost(duckdb_command("SELECT 1"))
    for name in args.only or JOBS:
        job, folder = JOBS[name](), args.folder.resolve() / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        with chdir(folder):
            cost(duckdb_command(*job.data), runs=1)
            load(args.binary, folder, job.rules)
            for index, command in enumerate(job.commands):
                own = cost([args.binary, *command], args.runs)
                said = f"{name:15} {command[0]:7} {own.seconds:6.3f} s ({own.processor_seconds:.3f}) {own.megabytes:5.0f} MB"
                if job.peer and index == 0:
                    peer = cost(duckdb_command(job.peer), args.runs)
                    seconds, busy = peer.seconds - start.seconds, peer.processor_seconds - start.processor_seconds
                    said += (
                        f"; DuckDB {seconds:.3f} s ({busy:.3f}) {peer.megabytes:.0f} MB; {seconds / own.seconds:.1f}x"
                    )
                print(said, flush=True)


if __name__ == "__main__":
    main()
