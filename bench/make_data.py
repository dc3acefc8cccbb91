#!/usr/bin/env python3
"""Writes a benchmark project: make_data.py FOLDER [--scale 1] [--orders 1] [--seed 1]. Needs numpy and polars.

The folder gets the data and bench.flow.json, whose flows Etl, Decide, Alerts and DecideOne are the workloads.
"""

import argparse
import json
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

COUNTRIES = ["NL", "BE", "DE", "FR", "ES", "IT", "PL", "SE"]
SEGMENTS = ["student", "family", "premium", "senior", "business"]
START_MS = 1_767_225_600_000  # 2026-01-01T00:00:00Z


def customer_ids(numbers: np.ndarray) -> pl.Series:
    return "C" + pl.Series(numbers).cast(pl.String).str.zfill(8)


def pick(rng: np.random.Generator, values: list[str], count: int) -> pl.Series:
    return pl.Series(values).gather(rng.integers(0, len(values), count))


def write_data(folder: Path, rng: np.random.Generator, scale: float, order_scale: float) -> None:
    customers, orders, calls = (int(n * scale) for n in (1_000_000, 5_000_000 * order_scale, 5_000_000))
    pl.DataFrame(
        {
            "CustomerID": customer_ids(rng.permutation(customers)),
            "Age": rng.integers(16, 90, customers),
            "Income": rng.lognormal(10.5, 0.5, customers).round(),
            "Country": pick(rng, COUNTRIES, customers),
            "Segment": pick(rng, SEGMENTS, customers),
            "Tenure": rng.integers(0, 240, customers),
        }
    ).write_parquet(folder / "customers.parquet", compression="snappy", row_group_size=122_880)
    pl.DataFrame(
        {
            "OrderID": np.arange(orders),
            "CustomerID": customer_ids(rng.integers(0, int(customers * 1.02), orders)),
            "Status": pick(rng, ["paid", "paid", "paid", "open", "cancelled"], orders),
            "Quantity": rng.integers(1, 9, orders),
            "Price": rng.integers(100, 50_000, orders) / 100,
            "Day": pl.Series(20_454 + rng.integers(0, 365, orders)).cast(pl.Date),
        }
    ).write_csv(folder / "orders.csv", float_precision=2)
    pl.DataFrame(
        {
            "CustomerID": customer_ids((max(calls // 50, 1) * rng.random(calls) ** 2).astype(np.int64)),
            "At": pl.Series((START_MS + rng.integers(1, 35, calls).cumsum()) * 1000).cast(pl.Datetime("us", "UTC")),
            "Seconds": rng.integers(1, 900, calls),
            "Dropped": rng.random(calls) < 0.6,
        }
    ).write_parquet(folder / "calls.parquet", compression="snappy", row_group_size=122_880)


def offers(rng: np.random.Generator) -> list[dict[str, Any]]:
    return [
        {
            "name": f"Offer{n:02}",
            "values": {
                "Value": round(float(rng.uniform(20, 200)), 3),
                "MinAge": int(rng.integers(16, 50)),
                "MinIncome": float(rng.integers(0, 50) * 1000),
                "Barred": str(rng.choice(COUNTRIES)),
                "Target": str(rng.choice(SEGMENTS)),
                "Slope": round(float(rng.uniform(0, 0.01)), 6),
            },
        }
        for n in range(50)
    ]


def chain(*shapes: dict[str, Any]) -> list[dict[str, Any]]:
    return [shapes[0], *({**shape, "from": before["id"]} for before, shape in pairwise(shapes))]


def rules(items: list[dict[str, Any]]) -> list[dict[str, Any]]:
    classes = {
        "Customer": {
            "CustomerID": "text",
            "Age": "integer",
            "Income": "double",
            "Country": "text",
            "Segment": "text",
            "Tenure": "integer",
        },
        "Order": {
            "OrderID": "integer",
            "CustomerID": "text",
            "Status": "text",
            "Quantity": "integer",
            "Price": "decimal(2)",
            "Day": "date",
        },
        "Call": {"CustomerID": "text", "At": "datetime", "Seconds": "integer", "Dropped": "boolean"},
        "Sale": {
            "OrderID": "integer",
            "CustomerID": "text",
            "Day": "date",
            "Country": "text",
            "Total": "decimal(2)",
            "Band": "text",
        },
        "Decision": {"SubjectID": "text", "Name": "text", "Rank": "integer", "Priority": "double"},
        "Alert": {"CustomerID": "text", "At": "datetime", "Drops": "integer", "Longest": "integer"},
    }
    files = {
        "Customers": ("Customer", "customers.parquet"),
        "Orders": ("Order", "orders.csv"),
        "Calls": ("Call", "calls.parquet"),
        "Sales": ("Sale", "etl.out.parquet"),
        "Decisions": ("Decision", "decide.out.parquet"),
        "Alerted": ("Alert", "alerts.out.parquet"),
    }
    decide = {"id": "decide", "kind": "strategy", "rule": "NextBestAction"}
    slim = {"id": "slim", "kind": "convert", "to": "Decision"}
    flows = {
        "Etl": (
            "Order",
            [
                {"id": "customers", "kind": "source", "data_set": "Customers"},
                *chain(
                    {"id": "in", "kind": "source", "data_set": "Orders"},
                    {"id": "paid", "kind": "filter", "condition": '.Status == "paid" && .Quantity >= 2'},
                    {
                        "id": "merge",
                        "kind": "merge",
                        "secondary": "customers",
                        "on": {".CustomerID": ".CustomerID"},
                        "exclude_unmatched": True,
                    },
                    {
                        "id": "sale",
                        "kind": "convert",
                        "to": "Sale",
                        "set": {".Total": ".Price * .Quantity", ".Band": 'if(.Age < 30, "young", .Segment)'},
                    },
                    {"id": "out", "kind": "destination", "data_set": "Sales"},
                ),
            ],
        ),
        "Decide": (
            "Customer",
            chain(
                {"id": "in", "kind": "source", "data_set": "Customers"},
                decide,
                slim,
                {"id": "out", "kind": "destination", "data_set": "Decisions"},
            ),
        ),
        "DecideOne": (
            "Customer",
            chain({"id": "in", "kind": "source"}, decide, slim, {"id": "out", "kind": "destination"}),
        ),
        "Alerts": (
            "Call",
            chain(
                {"id": "in", "kind": "source", "data_set": "Calls"},
                {"id": "detect", "kind": "event_strategy", "rule": "Drops"},
                {"id": "slim", "kind": "convert", "to": "Alert"},
                {"id": "out", "kind": "destination", "data_set": "Alerted"},
            ),
        ),
    }
    return [
        *({"type": "class", "name": name, "properties": properties} for name, properties in classes.items()),
        *(
            {"type": "data_set", "name": name, "class": of, "kind": "file", "path": path}
            for name, (of, path) in files.items()
        ),
        *({"type": "data_flow", "name": name, "class": of, "shapes": shapes} for name, (of, shapes) in flows.items()),
        {
            "type": "propositions",
            "name": "Offers",
            "issue": "Sales",
            "group": "All",
            "items": items,
            "properties": {
                "Value": "double",
                "MinAge": "integer",
                "MinIncome": "double",
                "Barred": "text",
                "Target": "text",
                "Slope": "double",
            },
        },
        {
            "type": "strategy",
            "name": "NextBestAction",
            "class": "Customer",
            "subject": ".CustomerID",
            "shapes": chain(
                {"id": "offers", "kind": "propositions", "rule": "Offers"},
                {
                    "id": "eligible",
                    "kind": "filter",
                    "condition": "Primary.Age >= .MinAge && Primary.Income >= .MinIncome && Primary.Country != .Barred",
                },
                {
                    "id": "best",
                    "kind": "prioritize",
                    "top": 3,
                    "by": ".Value * (1 + .Slope * Primary.Tenure) * if(Primary.Segment == .Target, 1.5, 1.0)",
                },
                {"id": "results", "kind": "results"},
            ),
        },
        {
            "type": "event_strategy",
            "name": "Drops",
            "class": "Call",
            "shapes": chain(
                {"id": "calls", "kind": "events", "key": ".CustomerID", "time": ".At"},
                {"id": "dropped", "kind": "filter", "condition": ".Dropped"},
                {"id": "hour", "kind": "window", "window": "sliding", "size": "1h"},
                {"id": "tally", "kind": "aggregate", "set": {".Drops": "count()", ".Longest": "max(.Seconds)"}},
                {"id": "many", "kind": "filter", "condition": ".Drops >= 5"},
                {"id": "out", "kind": "emit"},
            ),
        },
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--orders", type=float, default=1.0, help="scales the orders alone")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(args.seed)
    items = offers(rng)
    write_data(args.folder, rng, args.scale, args.orders)
    (args.folder / "offers.json").write_text(json.dumps([{"Name": item["name"], **item["values"]} for item in items]))
    (args.folder / "bench.flow.json").write_text(json.dumps({"flowloom": 1, "rules": rules(items)}, indent=1))


if __name__ == "__main__":
    main()
