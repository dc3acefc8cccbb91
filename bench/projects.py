"""Builds rules and projects for the benchmarks, and times commands."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

Json = dict[str, Any]


class Cost(NamedTuple):
    seconds: float
    processor_seconds: float
    megabytes: float


def parser_for(description: str | None, **defaults: float) -> argparse.ArgumentParser:
    """It takes the binary, and an option of each default's name and type."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=lambda path: Path(path).resolve(), help="a release build of flowloom")
    for name, default in defaults.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=type(default), default=default, help="%(default)s")
    return parser


def line(*shapes: Json) -> list[Json]:
    """Each shape follows the one before, unless it says `from`."""
    joined: list[Json] = []
    for shape in shapes:
        after = {"from": joined[-1]["id"]} if joined and shape["kind"] != "source" else {}
        joined.append({"id": f"s{len(joined)}", **after, **shape})
    return joined


def source(data_set: str, **more: Any) -> Json:
    return {"kind": "source", "data_set": data_set, **more}


def rule(rule_type: str, name: str, class_name: str | None, **settings: Any) -> Json:
    return {"type": rule_type, "name": name, **({"class": class_name} if class_name else {}), **settings}


def file(name: str, class_name: str | None, path: str) -> Json:
    return rule("data_set", name, class_name, kind="file", path=path)


def define(path: Path, rules: list[Json]) -> Path:
    path.write_text(json.dumps({"flowloom": 1, "rules": rules}), encoding="utf-8")
    return path


def load(binary: str | Path, folder: Path, rules: list[Json]) -> None:
    definition = define(folder / "rules.flow.json", rules)
    subprocess.run([binary, "-p", folder, "import", definition], check=True, capture_output=True)


@contextmanager
def running(command: list[str | Path], **variables: str) -> Iterator[subprocess.Popen[str]]:
    """Its output can be read, and it is stopped afterwards."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, text=True, env={**os.environ, **variables}, **pipes) as process:
        try:
            yield process
        finally:
            process.terminate()


def medians(costs: Iterable[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def cost(command: list[str | Path], runs: int = 3) -> Cost:
    """Medians. A command that fails ends the benchmark."""

    def once() -> Cost:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        said = process.stderr.read() if process.stderr else ""
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"failed: {' '.join(map(str, command))[:300]}\n{said[-2000:]}")
        return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)

    return medians(once() for _ in range(runs))


def duckdb_command(*statements: str) -> list[str | Path]:
    """In a process of its own, so that a later child's peak memory doesn't include it."""
    return [sys.executable, "-c", "import duckdb, sys; duckdb.sql(sys.argv[1])", ";".join(statements)]
