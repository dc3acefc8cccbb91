#!/usr/bin/env python3
"""Measures `flowloom serve` on loopback: serve.py FOLDER BINARY. FOLDER is from make_data.py. Needs wrk.

rate      DecideOne against /health, in turns
learning  decisions that read history and are stored, each followed by a response that is saved and learned
history   the same beside many history records
delay     the time from a POST to a stream until a real-time run shows its result
"""

import argparse
import http.client
import json
import secrets
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from projects import running

Rule = dict[str, Any]

WORKLOADS = ["rate", "learning", "history", "delay"]
CUSTOMERS = 1_000_000
SCRIPT = Path(__file__).with_name("serve.lua")


class Load(NamedTuple):
    per_second: float
    p99_ms: float

    def __str__(self) -> str:
        return f"{self.per_second:>9,.0f} requests/s, 99th percentile {self.p99_ms:.1f} ms"


def flow(name: str, of: str, *shapes: Rule) -> Rule:
    """A shape reads the one before it, unless it says otherwise."""
    linked = [{"from": before["id"], **shape} for before, shape in pairwise(shapes)]
    return {"type": "data_flow", "name": name, "class": of, "shapes": [shapes[0], *linked]}


def source(data_set: str | None = None) -> Rule:
    return {"id": "in", "kind": "source", **({"data_set": data_set} if data_set else {})}


def destination(data_set: str | None = None) -> Rule:
    return {"id": data_set or "out", "kind": "destination", **({"data_set": data_set} if data_set else {})}


def record_class(name: str, **properties: str) -> Rule:
    return {"type": "class", "name": name, "properties": properties}


def learning_rules(benchmark: list[Rule], history: int) -> list[Rule]:
    plain = next(rule for rule in benchmark if rule["name"] == "NextBestAction")
    offers, eligible, _, results = plain["shapes"]
    shapes = [
        offers,
        eligible,
        {"id": "rested", "kind": "contact_policy", "from": "eligible", "limit": 3, "days": 30, "outcomes": ["Ignored"]},
        {"id": "model", "kind": "adaptive_model", "from": "rested", "rule": "Clicks"},
        {"id": "best", "kind": "prioritize", "from": "model", "top": 3, "by": ".Propensity * .Value"},
        results,
    ]
    outcome = {".Outcome": 'if(.Rank == Primary.Clicked, "Clicked", "Ignored")'}
    past = {
        "SubjectID": {"kind": "expression", "expression": f'concat("C", to_text(to_integer(random() * {CUSTOMERS})))'},
        "InteractionID": {"kind": "sequence", "prefix": "past"},
        "Name": {"kind": "choice", "choices": [{"value": f"Offer{n:02}", "weight": 1} for n in range(50)]},
        "Outcome": {"kind": "choice", "choices": [{"value": "Ignored", "weight": 1}]},
    }
    return [
        record_class("Shown", InteractionID="text", Name="text", Rank="integer"),
        record_class("Click", InteractionID="text", Clicked="integer"),
        record_class("Past", **dict.fromkeys(past, "text")),
        {
            "type": "adaptive_model",
            "name": "Clicks",
            "class": "Customer",
            "predictors": [".Age", ".Income", ".Country", ".Segment", ".Tenure"],
            "positive": ["Clicked"],
            "negative": ["Ignored"],
        },
        {**plain, "name": "Learning", "shapes": shapes},
        {
            **flow(
                "Outcomes",
                "Click",
                {"id": "shown", "kind": "previous"},
                {"id": "outcome", "kind": "set", "set": outcome},
                {"id": "results", "kind": "results"},
            ),
            "type": "strategy",
        },
        flow(
            "DecideAndStore",
            "Customer",
            source(),
            {"id": "decide", "kind": "strategy", "rule": "Learning", "store_for": "1d"},
            {"id": "slim", "kind": "convert", "to": "Shown"},
            destination(),
        ),
        flow(
            "Respond",
            "Click",
            source(),
            {"id": "respond", "kind": "strategy", "rule": "Outcomes", "retrieve_by": ".InteractionID"},
            destination("InteractionHistory"),
            {**destination("AdaptiveAnalytics"), "from": "respond"},
        ),
        {
            "type": "data_set",
            "name": "Past",
            "class": "Past",
            "kind": "monte_carlo",
            "count": history,
            "generators": past,
        },
        flow("LoadHistory", "Past", source("Past"), destination("InteractionHistory")),
    ]


def stream_rules() -> list[Rule]:
    detect = {"id": "detect", "kind": "event_strategy", "rule": "Recent"}
    recent = flow(
        "Recent",
        "Ping",
        {"id": "events", "kind": "events", "key": ".Key"},
        {"id": "window", "kind": "window", "window": "sliding", "size": "1h"},
        {"id": "count", "kind": "aggregate", "set": {".Count": "count()"}},
        {"id": "emit", "kind": "emit"},
    )
    return [
        record_class("Ping", Key="text", Count="integer"),
        *({"type": "data_set", "name": name, "class": "Ping", "kind": "stream"} for name in ["Pings", "Counts"]),
        {**recent, "type": "event_strategy"},
        flow("CountPings", "Ping", source("Pings"), detect, destination(), {**destination("Counts"), "from": "detect"}),
        flow("ShowCounts", "Ping", source("Counts"), destination()),
    ]


class Bench:
    def __init__(self, args: argparse.Namespace, project: Path) -> None:
        self.args = args
        self.command = [args.binary.resolve(), "-p", project]
        self.token = secrets.token_hex(16)
        rules = json.loads((args.folder / "bench.flow.json").read_text())["rules"]
        rules += [*learning_rules(rules, args.history), *stream_rules()]
        definition = project / "serve.flow.json"
        settings = {"type": "project", "name": "Project", "client": "bench"}
        definition.write_text(json.dumps({"flowloom": 1, "rules": [*rules, settings]}))
        self.run("import", definition)

    def run(self, *args: str | Path) -> None:
        done = subprocess.run([*self.command, *args], capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(done.stderr)

    @contextmanager
    def running(self, *args: str) -> Iterator[Iterator[str]]:
        """Gives the lines that a command prints, and stops it afterwards."""
        with running([*self.command, *args], FLOWLOOM_TOKEN=self.token) as process:
            yield iter(process.stdout or [])

    @contextmanager
    def server(self) -> Iterator[str]:
        with self.running("serve", "--port", "0") as lines:
            yield next(lines).split("/#")[0]

    def load(self, address: str, route: str) -> Load:
        options = ["-t1", f"-c{self.args.connections}", f"-d{self.args.seconds}s", "--timeout", "30s", "-s", SCRIPT]
        command = ["wrk", *options, address, "--", self.token, route, str(CUSTOMERS)]
        output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        requests, micros, p99_micros, errors = map(float, output.splitlines()[-1].split())
        if errors:
            sys.exit(f"{errors:.0f} requests to {route} failed")
        return Load(requests / micros * 1e6, p99_micros / 1e3)

    def rate(self) -> float:
        with self.server() as address:
            pairs = [(self.load(address, "health"), self.load(address, "DecideOne")) for _ in range(self.args.rounds)]
        pairs.sort(key=lambda pair: pair[1].per_second / pair[0].per_second)
        health, decide = pairs[len(pairs) // 2]
        ratio = decide.per_second / health.per_second
        print(f"/health           {health}\nDecideOne         {decide}, {ratio:.2f} of /health")
        return ratio

    def learning(self) -> None:
        with self.server() as address:
            print(f"store and learn   {self.load(address, 'DecideAndStore')}")

    def history(self) -> None:
        self.run("run", "LoadHistory")
        with self.server() as address:
            print(f"  with history    {self.load(address, 'DecideAndStore')} ({self.args.history:,} records)")

    def delay(self) -> None:
        delays: dict[str, list[float]] = {"printed": [], "saved, read again": []}
        with (
            self.server() as address,
            self.running("run", "CountPings") as printed,
            self.running("run", "ShowCounts") as saved,
            closing(http.client.HTTPConnection(address.removeprefix("http://"))) as connection,
        ):
            for count in range(1, 202):
                started = time.perf_counter()
                headers = {"Authorization": f"Bearer {self.token}"}
                connection.request("POST", "/streams/bench/dev/Pings", b'{"Key": "a"}', headers)
                if connection.getresponse().read() != b'{"appended":1}':
                    sys.exit("the server refused a record")
                for lines, times in zip([printed, saved], delays.values(), strict=True):
                    if json.loads(next(lines))["Count"] != count:
                        sys.exit("a result is wrong")
                    times.append((time.perf_counter() - started) * 1e3)
                time.sleep(0.03)
        for name, (_, *times) in delays.items():
            p99 = statistics.quantiles(times, n=100)[-1]
            print(f"{name:<18}{statistics.median(times):>9.1f} ms after the POST, 99th percentile {p99:.1f} ms")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("binary", type=Path, help="a release build of flowloom")
    parser.add_argument("--workload", choices=WORKLOADS, action="append", help="may be repeated; all by default")
    parser.add_argument("--seconds", type=int, default=5)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--connections", type=int, default=64)
    parser.add_argument("--history", type=int, default=10_000_000)
    parser.add_argument("--at-least", type=float, default=0, help="fail unless DecideOne has this share of /health")
    args = parser.parse_args()
    for workload in args.workload or WORKLOADS:
        with tempfile.TemporaryDirectory() as project:
            ratio = getattr(Bench(args, Path(project)), workload)()
        if workload == "rate" and ratio < args.at_least:
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
