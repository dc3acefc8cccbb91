#!/usr/bin/env python3
"""Times one decision in process beside GoRules' zen engine: decide_one.py FOLDER PROGRAM

FOLDER is from make_data.py, and PROGRAM from `cargo build --release --example decide_one`. The peer has the same offers
as a collecting decision table. Its time is the one that it reports itself, which leaves out its Python binding, and
it does not rank. Needs duckdb and zen-engine.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

import duckdb
import zen

CUSTOMERS = 2000
PASSES = 9
TOP = 3
MICROS = {"ns": 1e-3, "µs": 1.0, "ms": 1e3, "s": 1e6}

Record = dict[str, Any]


def decision_table(offers: list[Record]) -> Record:
    def row(offer: Record) -> Record:
        return {
            "_id": offer["Name"],
            "Age": f">= {offer['MinAge']}",
            "Income": f">= {offer['MinIncome']}",
            "Country": f'!= "{offer["Barred"]}"',
            "Name": f'"{offer["Name"]}"',
            "Priority": f'{offer["Value"]} * (1 + {offer["Slope"]:f} * Tenure) * (Segment == "{offer["Target"]}" ? 1.5 : 1)',
        }

    def columns(*names: str) -> list[Record]:
        return [{"id": name, "name": name, "field": name} for name in names]

    table = {
        "hitPolicy": "collect",
        "inputs": columns("Age", "Income", "Country"),
        "outputs": columns("Name", "Priority"),
        "rules": [row(offer) for offer in offers],
    }
    nodes = [
        {"id": "in", "name": "in", "type": "inputNode"},
        {"id": "offers", "name": "offers", "type": "decisionTableNode", "content": table},
        {"id": "out", "name": "out", "type": "outputNode"},
    ]
    edges = [{"id": b, "sourceId": a, "targetId": b} for a, b in [("in", "offers"), ("offers", "out")]]
    return {"nodes": nodes, "edges": edges}


def micros(reported: str) -> float:
    number, unit = re.findall(r"([\d.]+)(\D+)", reported)[0]
    return float(number) * MICROS[unit]


def with_zen(offers: list[Record], customers: list[Record]) -> tuple[list[float], list[str]]:
    """The mean microseconds of each pass, and the names of all the customers' top offers."""
    decision = zen.ZenEngine().create_decision(json.dumps(decision_table(offers)))
    passes = [[decision.evaluate(customer) for customer in customers] for _ in range(PASSES)]
    ranked = [sorted(reply["result"], key=lambda offer: -offer["Priority"]) for reply in passes[-1]]
    means = [statistics.mean(micros(reply["performance"]) for reply in replies) for replies in passes]
    return means, [offer["Name"] for own in ranked for offer in own[:TOP]]


def with_flowloom(program: str, folder: Path, customers: list[Record]) -> tuple[list[float], list[str]]:
    lines = "".join(json.dumps(customer) + "\n" for customer in customers)
    done = subprocess.run([program, folder], input=lines, text=True, stdout=subprocess.PIPE, check=True)
    means, *results = map(json.loads, done.stdout.splitlines())
    return means, [result["Name"] for result in results]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("program")
    parser.add_argument("--at-least", type=float, default=0.0, help="fail below this speed-up")
    args = parser.parse_args()
    first = duckdb.read_parquet(str(args.folder / "customers.parquet")).limit(CUSTOMERS)
    customers = [dict(zip(first.columns, row, strict=True)) for row in first.fetchall()]
    peer_means, expected = with_zen(json.loads((args.folder / "offers.json").read_text()), customers)
    own_means, found = with_flowloom(args.program, args.folder, customers)
    peer, own = statistics.median(peer_means), statistics.median(own_means)
    verdict = "the same" if found == expected else "DIFFERENT"
    print(f"zen {peer:.1f} µs, flowloom {own:.1f} µs; {peer / own:.2f}x; {len(expected)} top offers, {verdict}")
    return int(found != expected or peer / own < args.at_least)


if __name__ == "__main__":
    sys.exit(main())
