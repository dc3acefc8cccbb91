#!/usr/bin/env python3
"""Keeps a server, a real-time run and a designer busy on one project: soak.py BINARY [--minutes 20] [--seed 1].

For the first 60% of the time, the server or the run is killed every few seconds. Then both are left alone, and their
memory is watched. At the end nothing that was confirmed may be missing, and nothing may be there twice. Linux only.
"""

import argparse
import http.client
import itertools
import json
import random
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from projects import Json, line, load, rule, source

KEYS = 1000
WINDOW = 5
#: How much more memory the last quarter of the quiet time may take than its second quarter.
FLAT = 1.15
EVENT = {"ID": "integer", "Key": "integer"}
TO = {"kind": "destination"}
WINDOWS = line(
    {"kind": "events", "key": ".Key"},
    {"kind": "window", "window": "tumbling", "size": WINDOW},
    {"kind": "aggregate", "set": {".Count": "count()"}},
    {"kind": "emit"},
)
PIPE = line(
    source("Events", id="in"),
    {**TO, "data_set": "Copies"},
    {"kind": "event_strategy", "from": "in", "rule": "Groups"},
    {**TO, "data_set": "Totals"},
)
COUNT = line(
    source("Counters", id="counters"),
    {"kind": "source"},
    {"kind": "merge", "secondary": "counters", "on": {".Key": ".Key"}, "set": {".Count": "Secondary.Count"}},
    {"id": "add", "kind": "set", "set": {".Count": "coalesce(.Count, 0) + 1"}},
    {**TO, "data_set": "Counters"},
    {**TO, "from": "add", "data_set": "Calls"},
)
RULES = [
    rule("class", "Event", None, properties=EVENT),
    rule("class", "Total", None, properties={**EVENT, "Count": "integer"}),
    rule("data_set", "Events", "Event", kind="stream"),
    rule("data_set", "Copies", "Event", kind="table"),
    rule("data_set", "Totals", "Total", kind="table"),
    rule("data_set", "Calls", "Total", kind="table"),
    rule("data_set", "Counters", "Total", kind="store", keys=["Key"]),
    rule("event_strategy", "Groups", "Event", shapes=WINDOWS),
    rule("data_flow", "Pipe", "Event", shapes=PIPE),
    rule("data_flow", "Count", "Event", shapes=COUNT),
]


class Soak:
    def __init__(self, binary: str, folder: Path) -> None:
        self.command = [binary, "-p", str(folder)]
        self.log = (folder / "soak.log").open("a+")
        self.ids = itertools.count()
        self.confirmed: dict[str, list[int]] = {"Events": [], "Calls": [], "saves": []}
        self.faults: list[str] = []
        self.ended = threading.Event()
        self.processes: dict[str, subprocess.Popen[str]] = {}
        self.port, self.token = 0, ""

    def start_server(self) -> None:
        command = [*self.command, "serve", "--port", "0"]
        self.processes["server"] = server = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=self.log, text=True
        )
        address = re.search(r":(\d+)/#token=(\S+)", server.stdout.readline() if server.stdout else "")
        if not address:
            sys.exit("the server did not start")
        self.port, self.token = int(address[1]), address[2]

    def start_run(self, *options: str) -> None:
        self.processes["run"] = subprocess.Popen([*self.command, "run", "Pipe", *options], stderr=self.log, text=True)

    def post(self, path: str, body: Any) -> Any:
        """Raises OSError or HTTPException where there is no reply."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request("POST", path, json.dumps(body), {"Authorization": f"Bearer {self.token}"})
            response = connection.getresponse()
            reply = json.loads(response.read())
        finally:
            connection.close()
        if response.status == 401:
            raise ConnectionError("the server has been replaced")
        if response.status != 200 or "error" in reply:
            raise ValueError(f"{path}: {reply}")
        return reply.get("ok")

    def keep_doing(self, step: Callable[[], None], pause: float) -> None:
        while not self.ended.wait(pause):
            try:
                step()
            except (OSError, http.client.HTTPException):
                time.sleep(0.05)
            except ValueError as fault:
                self.faults.append(str(fault))

    def event(self) -> Json:
        number = next(self.ids)
        return {"ID": number, "Key": number % KEYS}

    def feed(self) -> None:
        events = [self.event() for _ in range(20)]
        self.post("/streams/soak/dev/Events", events)
        self.confirmed["Events"].extend(event["ID"] for event in events)

    def call(self) -> None:
        event = self.event()
        self.post("/rules/soak/dev/Count", event)
        self.confirmed["Calls"].append(event["ID"])

    def design(self) -> None:
        entry = next(it for it in self.post("/rpc/get_project", {})["rules"] if it["saved"]["name"] == "Count")
        if int(entry["saved"].get("description", -1)) < max(self.confirmed["saves"][-1:], default=-1):
            raise ValueError("a save is lost")
        number = next(self.ids)
        self.post(
            "/rpc/put_drafts", {"drafts": [{"id": entry["id"], "rule": {**entry["saved"], "description": str(number)}}]}
        )
        self.post("/rpc/check", {"id": entry["id"]})
        preview = {
            "id": entry["id"],
            "shape": "counters",
            "offset": 0,
            "limit": 100,
            "parameters": {},
            "ticket": str(number),
        }
        self.post("/rpc/preview", preview)
        self.post("/rpc/list_runs", {})
        self.post("/rpc/save", {"ids": [entry["id"]]})
        self.confirmed["saves"].append(number)

    def kill_one(self, draw: random.Random) -> None:
        name = draw.choice(["server", "run"])
        if self.processes[name].poll() is not None:
            self.faults.append(f"the {name} ended by itself")
        with self.processes[name] as process:
            process.kill()
        self.start_server() if name == "server" else self.start_run("--resume")

    def megabytes(self, name: str) -> float:
        status = Path(f"/proc/{self.processes[name].pid}/status").read_text()
        return int(status.split("RssAnon:")[1].split()[0]) / 1024

    def browse(self, data_set: str) -> list[Json]:
        lines = subprocess.run([*self.command, "browse", data_set], check=True, capture_output=True).stdout
        return [json.loads(text) for text in lines.splitlines()]

    def audit(self) -> None:
        events, calls = self.browse("Events"), self.browse("Calls")
        counts = Counter(call["Key"] for call in calls)
        windows = {key: count // WINDOW for key, count in Counter(event["Key"] for event in events).items()}
        self.log.seek(0)
        checks = {
            "the copies differ from the stream": self.browse("Copies") == events,
            "a window is lost or doubled": Counter(total["Key"] for total in self.browse("Totals"))
            == +Counter(windows),
            "an update is lost": {counter["Key"]: counter["Count"] for counter in self.browse("Counters")} == counts,
            "a process logged an error": not re.search("error|locked", self.log.read()),
        }
        for name, records in [("Events", events), ("Calls", calls)]:
            ids = {record["ID"] for record in records}
            checks[f"{name} has a record twice"] = len(ids) == len(records)
            checks[f"{name} lacks a confirmed record"] = bool(self.confirmed[name]) and ids >= set(self.confirmed[name])
        self.faults.extend(fault for fault, holds in checks.items() if not holds)
        print(f"{len(events)} events, {len(calls)} calls, {len(self.confirmed['saves'])} saves")


def soak(state: Soak, seconds: float, draw: random.Random) -> None:
    state.start_server()
    state.start_run()
    steps = [(state.feed, 0.02), (state.feed, 0.02), (state.call, 0.01), (state.call, 0.01), (state.design, 0.3)]
    threads = [threading.Thread(target=state.keep_doing, args=step, daemon=True) for step in steps]
    for thread in threads:
        thread.start()
    start, kills = time.monotonic(), 0
    while time.monotonic() - start < seconds * 0.6:
        time.sleep(draw.uniform(2, 10))
        state.kill_one(draw)
        kills += 1
    sizes: dict[str, list[float]] = {"server": [], "run": []}
    for _ in range(100):
        time.sleep(seconds * 0.004)
        for name, seen in sizes.items():
            seen.append(state.megabytes(name))
    state.ended.set()
    for thread in threads:
        thread.join()
    for process in state.processes.values():
        process.send_signal(signal.SIGINT)
        process.wait()
    state.start_run("--resume", "--until-idle")
    state.processes["run"].wait()
    print(f"{kills} kills")
    for name, seen in sizes.items():
        early, late = statistics.median(seen[25:50]), statistics.median(seen[75:])
        print(f"the {name}'s memory went from {early:.0f} MB to {late:.0f} MB")
        if late > early * FLAT:
            state.faults.append(f"the {name}'s memory grows")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as parent:
        folder = Path(parent, "soak")
        folder.mkdir()
        load(args.binary, folder, RULES)
        state = Soak(args.binary, folder)
        try:
            soak(state, args.minutes * 60, random.Random(args.seed))
        finally:
            for process in state.processes.values():
                process.kill()
        state.audit()
        if state.faults:
            print(*Counter(state.faults).most_common(20), (folder / "soak.log").read_text()[-3000:], sep="\n")
    return int(bool(state.faults))


if __name__ == "__main__":
    sys.exit(main())
