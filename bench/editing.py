#!/usr/bin/env python3
"""Times what a person waits for while editing, in large projects: editing.py BINARY [--only NAME]

Steps go through the command line, or through the designer's commands over HTTP. --scale multiplies every size, to show
how the times grow. Figures are medians, with the processor time in brackets. It needs Linux.
"""

import copy
import json
import os
import random
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import chdir, closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from projects import Cost, Json, cost, define, file, line, load, medians, parser_for, rule, running, source
from tables import PROPERTIES, write_csv

CUSTOMER = rule("class", "Customer", None, properties={"ID": "integer", **PROPERTIES})
CUSTOMERS = file("Customers", "Customer", "customers.csv")
READING: Json = {"parameters": {}, "ticket": "bench"}


class Desk:
    """The project in the current folder. A step without a label is not timed."""

    def __init__(self, binary: Path, scale: float, costs: dict[str, list[Cost]]) -> None:
        self.binary, self.scale, self.costs = binary, scale, costs

    def sized(self, count: int) -> int:
        return round(count * self.scale)

    def load(self, customers: int, *rules: Json) -> None:
        write_csv(Path("customers.csv"), customers, "integer", shuffled=False)
        load(self.binary, Path(), [CUSTOMER, CUSTOMERS, *rules])

    def run(self, label: str, *arguments: str | Path) -> None:
        self.costs[label and f"command line  {label}"].append(cost([self.binary, *arguments], runs=1))

    @contextmanager
    def designer(self) -> Iterator[None]:
        with running([self.binary, "serve", "--port", "0"]) as self.server:
            address, self.token = next(iter(self.server.stdout or [])).strip().split("/#token=")
            with closing(HTTPConnection(address.removeprefix("http://"))) as self.connection:
                entries = self.ask("list the rules", "get_project")["rules"]
                self.entries = {entry["saved"]["name"]: entry for entry in entries}
                yield

    def server_seconds(self) -> float:
        user, system = Path(f"/proc/{self.server.pid}/stat").read_text().split(")")[-1].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def ask(self, label: str, command: str, **parameters: Any) -> Any:
        body, headers = json.dumps(parameters), {"Authorization": f"Bearer {self.token}"}
        busy, started = self.server_seconds(), time.perf_counter()
        self.connection.request("POST", f"/rpc/{command}", body, headers)
        reply = self.connection.getresponse().read()
        taken = Cost(time.perf_counter() - started, self.server_seconds() - busy, 0)
        self.costs[label and f"designer      {label}"].append(taken)
        answer = json.loads(reply)
        return answer["ok"] if "ok" in answer else sys.exit(f"{command} failed: {reply[:2000]!r}")

    def id_of(self, name: str) -> str:
        return self.entries[name]["id"]

    def edit(self, label: str, edited: Json) -> str:
        self.ask(label, "put_drafts", drafts=[{"id": self.id_of(edited["name"]), "rule": edited}])
        return self.id_of(edited["name"])

    def what_if(self, label: str, name: str, *keys: str) -> None:
        versions = {"before": "saved", "after": "draft", "keys": keys}
        found = self.ask(label, "compare_records", id=self.id_of(name), **versions, **READING)
        if not any(outlet["changed"] for outlet in found["outlets"]):
            sys.exit(f"{label} found no change")
        self.run(label, "compare", name, *(f"--key={key}" for key in keys))

    def work_on(self, rules: list[Json], ours: Json, theirs: Json) -> None:
        """A working day around one of the rules, of which there are two edited versions."""
        name = ours["name"]
        with self.designer():
            self.ask("mark the rule list", "overview")
            self.ask("open a rule", "check", id=self.id_of(name))
            edited = self.edit("keep an edit", ours)
            self.ask("check it", "check", id=edited)
            self.ask("list all problems", "problems")
            self.ask("show unsaved edits", "diff_versions", id=edited, before="saved", after="draft")
            self.ask("save", "save", ids=[edited])
            self.ask("rerun its tests", "run_tests", changed=[edited])
            self.ask("list revisions", "revisions", id=edited)
            self.ask("diff revisions", "diff_versions", id=edited, before={"revision": 1}, after={"revision": 2})
            self.ask("restore", "restored_rule", id=edited, revision=1)
            age = {"kind": "property", "id": self.id_of("Customer"), "path": "Age"}
            self.ask("find a property's uses", "find_uses", subject=age)
            self.ask("plan its rename", "plan_rename", subject=age, to="Years", with_matches=False)
            self.ask("", "link_folder", path="linked")
            self.ask("first sync", "sync_folder")
            self.ask("", "watch_folder")
            self.ask("watch the folder", "watch_folder")
            self.ask("plan a promotion", "promote", id=self.id_of("Main"), to="prod")
        self.run("history", "history", name)
        self.run("diff revisions", "diff", f"{name}@1", f"{name}@2")
        sides = [[new if old["name"] == name else old for old in rules] for new in (ours, theirs)]
        files = [define(Path(f"{number}.flow.json"), side) for number, side in enumerate([rules, *sides])]
        self.run("diff files", "diff", *files[:2])
        self.run("merge", "merge", *files)
        linked = Path("linked").rglob("*.flow.json")
        define(next(path for path in linked if json.loads(path.read_text())["rules"][0]["name"] == name), [theirs])
        self.run("sync an edit", "sync")
        self.run("promote", "promote", "Main", "--to", "prod")
        self.run("promote again", "promote", "Main", "--to", "prod")
        self.run("uses", "uses", "Customer.Age")
        self.run("rename", "rename", "Customer.Age", "Years", "--yes")
        self.run("sync the rename", "sync")


def flow(name: str, *shapes: Json, start: Json | None = None, **destination: str) -> Json:
    ends = [start or source("Customers"), *shapes, {"kind": "destination", **destination}]
    return rule("data_flow", name, "Customer", shapes=line(*ends))


def strategy(offers: int) -> list[Json]:
    draw = random.Random(7)
    values = [{"Value": draw.randrange(1, 10_000), "MinAge": draw.randrange(16, 70)} for _ in range(offers)]
    items = [{"name": f"O{number}", "values": own} for number, own in enumerate(values)]
    shapes = line(
        {"kind": "propositions", "rule": "Offers"},
        {"kind": "filter", "condition": "Primary.Age >= .MinAge"},
        {"kind": "prioritize", "by": ".Value", "top": 3},
        {"kind": "results"},
    )
    properties = dict.fromkeys(values[0], "integer")
    return [
        rule("propositions", "Offers", None, issue="I", group="G", items=items, properties=properties),
        rule("strategy", "Best", "Customer", subject=".ID", shapes=shapes),
        flow("Main", {"kind": "strategy", "rule": "Best"}),
    ]


def records(desk: Desk) -> None:
    """what-if and profiles on a million records"""

    def bonus(name: str, age: int) -> Json:
        return flow(name, {"kind": "set", "set": {".Bonus": f"if(.Age >= {age}, .Balance, 0)"}})

    desk.load(desk.sized(1_000_000), bonus("Few", 60), bonus("Most", 90), *strategy(50))
    with desk.designer():
        desk.ask("profile a preview", "profile_preview", id=desk.id_of("Few"), shape="s1", **READING)
        best = strategy(50)[1]
        best["shapes"][2]["by"] = ".Value + .MinAge * Primary.Age"
        for edited in [bonus("Few", 61), bonus("Most", 0), best]:
            desk.edit("", edited)
        desk.what_if("1 in 70 changes", "Few")
        desk.what_if("the same by key", "Few", "Name")
        desk.what_if("all change", "Most")
        desk.what_if("a strategy's top 3", "Best")


def project(desk: Desk) -> None:
    """1,000 flows that one flow calls, and 500 tests"""

    def step(number: int, first: int = 0, last: int = 3) -> Json:
        sets = [{"kind": "set", "set": {f".X{n}": f".Age * {by}"}} for n, by in enumerate([first, 1, 2, last])]
        return flow(f"F{number}", *sets, start={"kind": "source"})

    def test(number: int) -> Json:
        cases = {"input": [{"Age": age} for age in range(20)], "expected": [{"X2": age * 2} for age in range(20)]}
        return rule("test", f"T{number}", None, data_flow=f"F{number}", only=[".X2"], **cases)

    count = desk.sized(1000)
    groups = [range(start, min(start + 40, count)) for start in range(0, count, 40)]
    calls = [[{"kind": "call_rule", "rule": f"F{number}"} for number in group] for group in groups]
    rules = [*map(step, range(count)), *map(test, range(0, count, 2))]
    rules += [flow(f"G{number}", *own, start={"kind": "source"}) for number, own in enumerate(calls)]
    rules.append(flow("Main", *({"kind": "call_rule", "rule": f"G{number}"} for number in range(len(calls)))))
    desk.load(1, *rules)
    desk.run("run all tests", "test")
    with desk.designer():
        desk.ask("run all tests", "run_tests")
    desk.work_on([CUSTOMER, CUSTOMERS, *rules], step(0, first=9), step(0, last=9))


def table(desk: Desk) -> None:
    """a decision table of 5,000 rows, of which each side edits many"""
    rows = [
        {"when": [f'"Customer {n // 10}"', f"[{n % 10 * 10}..{n % 10 * 10 + 10})"], "then": [str(n)]}
        for n in range(desk.sized(5000))
    ]
    rates = rule("decision_table", "Rates", "Customer", inputs=[".Name", ".Age"], outputs=[".Rate"], rows=rows)
    rules = [rates, flow("Main", {"kind": "decision_table", "rule": "Rates"})]
    ours, theirs = copy.deepcopy(rates), copy.deepcopy(rates)
    for row in ours["rows"]:
        row["then"] = [f"{row['then'][0]} + 1"]
    theirs["rows"][len(rows) // 2 : len(rows) // 2] = [{"when": ['"New"', ""], "then": ["0"]}]
    for row in theirs["rows"][::10]:
        row["when"][0] = row["when"][0].upper()
    desk.load(1, *rules)
    desk.work_on([CUSTOMER, CUSTOMERS, *rules], ours, theirs)


def offers(desk: Desk) -> None:
    """a strategy of 1,000 offers"""
    rules = strategy(desk.sized(1000))
    ours, theirs = copy.deepcopy(rules[0]), copy.deepcopy(rules[0])
    for one, other in zip(ours["items"], theirs["items"], strict=True):
        one["values"]["Value"] += 1
        other["values"]["MinAge"] += 1
    desk.load(1000, *rules)
    desk.work_on([CUSTOMER, CUSTOMERS, *rules], ours, theirs)


def cases(desk: Desk) -> None:
    """an activity and an inbox, with 100,000 records"""
    steps = [{"set": {".Name": "upper(.Name)"}}, {"save": "Kept"}]
    desk.load(
        desk.sized(100_000),
        rule("case_type", "Complaint", "Customer", prefix="C", stages=["New", "Review", "Resolved"]),
        rule("data_set", "Kept", "Customer", kind="table", keys=["ID"]),
        rule("activity", "Keep", "Customer", steps=steps),
        flow("Open", case="Complaint"),
        flow("Act", activity="Keep"),
    )
    desk.run("an activity saves each", "run", "Act")
    desk.run("open the cases", "run", "Open")
    desk.run("browse them", "browse", "Complaint")
    with desk.designer():
        inbox = desk.id_of("Complaint")
        desk.ask("show the inbox", "list_cases", id=inbox, search="", limit=200)
        desk.ask("search it", "list_cases", id=inbox, search="customer 777", limit=200)
        seen = desk.ask("open a case", "get_case", id=inbox, case="C-7")
        desk.ask("move it on", "change_case", id=inbox, seen=seen, changes={"Stage": "Review"})


SCENES: dict[str, Callable[[Desk], None]] = {it.__name__: it for it in [records, project, table, offers, cases]}


def main() -> None:
    parser = parser_for(__doc__, rounds=3, scale=1.0)
    parser.add_argument("--only", choices=SCENES, action="append")
    args = parser.parse_args()
    for name in args.only or SCENES:
        costs: dict[str, list[Cost]] = defaultdict(list)
        for _ in range(args.rounds):
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                os.environ["FLOWLOOM_CONFIG_DIR"] = f"{folder}/config"
                SCENES[name](Desk(args.binary, args.scale, costs))
        print(f"{name}: {SCENES[name].__doc__}")
        for label, (seconds, busy, _) in ((label, medians(each)) for label, each in costs.items() if label):
            print(f"  {label:<40}{seconds:7.3f} s ({busy:.2f})", flush=True)


if __name__ == "__main__":
    main()
