"""Drives the command line on a project of a test's own."""

import json
import os
import sqlite3
import subprocess
from contextlib import closing, suppress
from decimal import Decimal
from pathlib import Path
from typing import Any

from servers.base import wait_until

ROOT = Path(__file__).resolve().parents[2]
BINARY = os.environ.get("FLOWLOOM_BIN") or ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug/flowloom"

Json = dict[str, Any]


def records_of(lines: str) -> list[Json]:
    """Numbers with a fraction keep every digit."""
    return [json.loads(line, parse_float=Decimal) for line in lines.split("\n") if line]


def flow(name: str, class_name: str, *shapes: Json) -> Json:
    """A data flow whose shapes follow each other, unless they say `from`."""
    joined: list[Json] = []
    for shape in shapes:
        after = {"from": joined[-1]["id"]} if shape["kind"] != "source" else {}
        joined.append({"id": f"{shape['kind']}{len(joined)}", **after, **shape})
    return {"type": "data_flow", "name": name, "class": class_name, "shapes": joined}


def copy(name: str, class_name: str, source: str | None, destination: str | None, **saving: Any) -> Json:
    """A flow from one data set to another. `None` is abstract."""
    start = {"kind": "source", **({"data_set": source} if source else {})}
    return flow(
        name, class_name, start, {"kind": "destination", **({"data_set": destination} if destination else {}), **saving}
    )


class Project:
    def __init__(self, folder: Path, name: str = "project") -> None:
        self.folder = folder / name
        self.folder.mkdir(parents=True)
        self.env = {**os.environ, "FLOWLOOM_CONFIG_DIR": str(folder / "config")}
        self.started: list[subprocess.Popen[str]] = []

    def start(self, *arguments: str | Path) -> subprocess.Popen[str]:
        """The process is killed when the test ends."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.started.append(
            subprocess.Popen([BINARY, *arguments], cwd=self.folder, env=self.env, encoding="utf-8", **pipes)
        )
        return self.started[-1]

    def cli(self, *arguments: str | Path, code: int = 0, stdin: str = "") -> subprocess.CompletedProcess[str]:
        process = self.start(*arguments)
        stdout, stderr = process.communicate(stdin, timeout=300)
        assert process.returncode == code, stderr
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)

    def load(self, *rules: Json) -> None:
        (self.folder / "rules.flow.json").write_text(json.dumps({"flowloom": 1, "rules": rules}))
        self.cli("import", "rules.flow.json")

    def run(self, name: str, *options: str, records: list[Json] | str | None = None, code: int = 0) -> list[Json]:
        """Runs a flow with trust, on records or JSON Lines if it is given any, and gives its output."""
        lines = records if isinstance(records, str) else "".join(json.dumps(record) + "\n" for record in records or [])
        fed = [] if records is None else ["--input", "-"]
        done = self.cli("run", name, "--trust", "--report", "report.json", *fed, *options, code=code, stdin=lines)
        return records_of(done.stdout)

    def report(self) -> Json:
        """Of the latest `run`."""
        return json.loads((self.folder / "report.json").read_text())

    def browse(self, data_set: str) -> list[Json]:
        return records_of(self.cli("browse", data_set, "--trust").stdout)

    def query(self, sql: str) -> list[tuple[Any, ...]]:
        """Asks the target's own database. There are no rows before it has been made."""
        database = f"file:{self.folder / 'flowloom-dev.db'}?mode=ro"
        with suppress(sqlite3.OperationalError), closing(sqlite3.connect(database, uri=True)) as connection:
            return connection.execute(sql).fetchall()
        return []

    def wait_for_checkpoint(self) -> None:
        wait_until(lambda: self.query("SELECT 1 FROM checkpoints"), "a checkpoint", pause=0.002)

    def close(self) -> None:
        for process in self.started:
            with process:
                process.kill()
