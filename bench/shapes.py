#!/usr/bin/env python3
"""Times each shape beside `set`: shapes.py FOLDER BINARY [--records N] [--only NAME]. Needs duckdb.

Each flow reads a Parquet file of customers, applies one shape and writes a Parquet file. A figure is the whole run's
processor time for each record read.
"""

import argparse
import shutil
from pathlib import Path

from projects import Json, cost, duckdb_command, file, line, load, rule, source

CUSTOMER = {
    "ID": "text",
    "Age": "integer",
    "Income": "double",
    "Country": "text",
    "Home": "integer",
    "At": "datetime",
    "Note": "text",
    "Accounts": "list(Account)",
}
CUSTOMERS = """
    SELECT 'C' || lpad((hash(i) % 1000000000)::TEXT, 9, '0') AS ID, (16 + hash(i, 1) % 70)::BIGINT AS Age,
           (hash(i, 2) % 90000)::DOUBLE AS Income, ['NL', 'BE', 'DE', 'FR'][(1 + hash(i, 3) % 4)::INT] AS Country,
           (hash(i, 4) % 100000)::BIGINT AS Home, make_timestamptz(1767225600000000 + i * 17000) AS "At",
           ['The new card is great', 'I want to close my account, the fees are terrible'][(1 + i % 2)::INT] AS Note,
           [{{'Number': i, 'Balance': (i % 999)::DOUBLE}}, {{'Number': -i, 'Balance': 1::DOUBLE}}] AS Accounts
    FROM range({records}) t(i)"""
HOMES = "SELECT i AS Home, 'Town ' || i % 500 AS Town FROM range(100000) t(i)"
OFFERS = [{"name": f"Offer{n}", "values": {"Value": 10 + n, "MinAge": 16 + 5 * n}} for n in range(10)]
BEST = {"kind": "prioritize", "by": ".Value * Primary.Age", "top": 1}
PMML = Path(__file__).parents[1] / "tests/fixtures/pmml"
INPUTS = {"Visits": ".Home % 20", "Region": 'if(.Age > 40, "North", "South")', "Member": ".Age > 30"}


def strategy(name: str, *shapes: Json) -> Json:
    offers = {"id": "offers", "kind": "propositions", "rule": "Offers"}
    return rule("strategy", name, "Customer", subject=".ID", shapes=line(offers, *shapes, {"kind": "results"}))


def events(name: str, *shapes: Json) -> Json:
    start = {"id": "events", "kind": "events", "key": ".Home", "time": ".At"}
    return rule("event_strategy", name, "Customer", shapes=line(start, *shapes, {"kind": "emit"}))


def windowed(name: str, **window: str) -> Json:
    return events(name, {"kind": "window", **window}, {"kind": "aggregate", "set": {".Total": "sum(.Income)"}})


BANDS = [f"[{age}..{age + 10})" for age in range(10, 90, 10)]
CALLED = [
    rule("data_transform", "for_each", "Customer", steps=[{"for_each": ".Accounts", "do": [{"set": {".Balance": ".Balance * 2"}}]}]),
    rule("data_transform", "sort_list", "Customer", steps=[{"sort": ".Accounts", "by": [{"value": ".Balance"}]}]),
    rule("decision_table", "decision_table", "Customer", inputs=[".Age"], outputs=[".Band"], rows=[{"when": [band], "then": [str(n)]} for n, band in enumerate(BANDS)], otherwise=["0"]),
    rule("decision_tree", "decision_tree", "Customer", branches=[{"when": ".Age < 30", "set": {".Band": "1"}}, {"set": {".Band": "2"}}]),
    rule("scorecard", "scorecard", "Customer", predictors=[{"value": ".Age", "bins": [{"when": band, "score": n} for n, band in enumerate(BANDS)]}]),
    windowed("sliding window", window="sliding", size="1h"),
    windowed("tumbling window", window="tumbling", size="1h"),
    windowed("session window", window="session", size="10m"),
    events("event filter", {"kind": "filter", "condition": ".Age > 30"}),
    events("event join", {"id": "old", "kind": "filter", "condition": ".Age > 60"}, {"kind": "join", "from": "events", "secondary": "old", "set": {".Other": "Secondary.Age"}}),
    events("absent", {"id": "old", "kind": "filter", "condition": ".Age > 60"}, {"kind": "absent", "from": "events", "secondary": "old", "within": "10m"}),
    strategy("prioritize", BEST),
    strategy("proposition_filter", {"kind": "proposition_filter", "criteria": {"Offer1": "Primary.Age > 30"}}, BEST),
    strategy("group_by", {"kind": "group_by", "by": [".Group"], "set": {".Total": "sum(.Value)"}}),
    strategy("strategy join", {"kind": "join", "secondary": "offers", "on": {".Name": ".Name"}, "set": {".Twin": "Secondary.Value"}}, BEST),
    strategy("contact_policy", {"kind": "contact_policy", "limit": 2, "days": 7, "outcomes": ["Shown"]}, BEST),
    strategy("adaptive_model", {"kind": "adaptive_model", "rule": "Clicks"}, {**BEST, "by": ".Propensity"}),
]  # fmt: skip
SIDE = {"secondary": "side", "on": {".Home": ".Home"}}
SHAPES: dict[str, Json] = {
    "set": {"kind": "set", "set": {".Net": ".Income * 0.7"}},
    "filter": {"kind": "filter", "condition": ".Age > 30"},
    "convert": {"kind": "convert", "to": "Customer", "set": {".Age": ".Age + 1"}},
    "convert embedded": {"kind": "convert", "to": "Account", "embedded": ".Accounts"},
    "merge": {"kind": "merge", **SIDE},
    "compose": {"kind": "compose", **SIDE, "into": ".Homes"},
    "summarize": {"kind": "summarize", "group_by": [".Home"], "columns": {".Total": "sum(.Income)"}},
    "sort": {"kind": "sort", "by": [{"value": ".Income"}]},
    "sub_flow": {"kind": "sub_flow", "rule": "Inner"},
    "sub_flow on a list": {"kind": "sub_flow", "rule": "Item", "list": ".Accounts"},
    "call_rule": {"kind": "call_rule", "rule": "Inner", "bulk": True},
    "call_rule with its log": {"kind": "call_rule", "rule": "Inner"},
    "activity": {"kind": "destination", "activity": "Act"},
    "predictive_model": {"kind": "predictive_model", "rule": "Forest"},
    "text_analyzer": {"kind": "text_analyzer", "rule": "Mood", "text": ".Note", "into": ".Analysis"},
    **{called["name"]: {"kind": called["type"], "rule": called["name"]} for called in CALLED},
}


def flow(name: str, shape: Json) -> Json:
    side = [source("Homes", id="side")] if "secondary" in shape else []
    end = [] if shape["kind"] == "destination" else [{"kind": "destination", "data_set": "Out"}]
    return rule("data_flow", f"Flow {name}", "Customer", shapes=line(*side, source("Customers"), shape, *end))


def rules() -> list[Json]:
    def inner(name: str, class_name: str, change: Json) -> Json:
        shapes = line({"kind": "source"}, {"kind": "set", "set": change}, {"kind": "destination"})
        return rule("data_flow", name, class_name, shapes=shapes)

    return [
        rule("class", "Customer", None, properties=CUSTOMER),
        rule("class", "Account", None, properties={"Number": "integer", "Balance": "double"}),
        rule("class", "Home", None, properties={"Home": "integer", "Town": "text"}),
        file("Customers", "Customer", "customers.parquet"),
        file("Homes", "Home", "homes.parquet"),
        file("Out", None, "out.parquet"),
        rule("propositions", "Offers", None, issue="Sales", group="All", items=OFFERS, properties={"Value": "double", "MinAge": "integer"}),
        rule("adaptive_model", "Clicks", "Customer", predictors=[".Age", ".Income"], positive=["Clicked"], negative=["Ignored"]),
        rule("predictive_model", "Forest", "Customer", path="forest.pmml", inputs=INPUTS),
        rule("text_analyzer", "Mood", None),
        rule("activity", "Act", "Customer", steps=[{"set": {".Age": ".Age + 1"}}]),
        inner("Inner", "Customer", {".Age": ".Age + 1"}),
        inner("Item", "Account", {".Balance": ".Balance * 2"}),
        *CALLED,
        *(flow(name, shape) for name, shape in SHAPES.items()),
    ]  # fmt: skip


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("binary")
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", choices=SHAPES, action="append")
    args = parser.parse_args()
    folder = args.folder
    folder.mkdir(parents=True, exist_ok=True)
    tables = {"customers": CUSTOMERS.format(records=args.records), "homes": HOMES}
    cost(duckdb_command(*(f"COPY ({sql}) TO '{folder}/{name}.parquet'" for name, sql in tables.items())), runs=1)
    shutil.copy(PMML / "forest.pmml", folder)
    load(args.binary, folder, rules())
    nanos: dict[str, float] = {}
    for name in ["set", *(args.only or list(SHAPES)[1:])]:
        spent = cost([args.binary, "-p", folder, "run", f"Flow {name}"], args.runs)
        nanos[name] = spent.processor_seconds / args.records * 1e9
        print(
            f"{name:24} {nanos[name]:7.0f} ns {nanos[name] / nanos['set']:6.1f}x {spent.megabytes:6.0f} MB", flush=True
        )


if __name__ == "__main__":
    main()
