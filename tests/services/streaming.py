"""What the tests of Kafka and Kinesis share."""

import json
import signal
import subprocess
from contextlib import closing
from http.client import HTTPConnection

from project import Json, Project
from servers.base import free_port, is_listening, wait_until

PAIR = {"type": "class", "name": "Pair", "properties": {"ID": "text", "N": "integer"}}
TABLE = {"type": "data_set", "name": "Table", "class": "Pair", "kind": "table"}


def data_set(name: str, settings: Json, **more: object) -> Json:
    return {"type": "data_set", "name": name, "class": "Pair", "keys": ["ID"], **settings, **more}


def pairs(numbers: range, keys: int = 7) -> list[Json]:
    return [{"ID": f"k{number % keys}", "N": number} for number in numbers]


def keyed(records: list[Json]) -> list[tuple[str, str]]:
    return [(record["ID"], json.dumps(record)) for record in records]


def by_key(records: list[Json]) -> list[Json]:
    """Keeps the order within each key."""
    return sorted(records, key=lambda record: record["ID"])


def read_so_far(project: Project) -> int:
    """By the latest checkpoint of the latest run that has not completed."""
    latest = project.query("SELECT progress FROM runs WHERE continuable ORDER BY id DESC LIMIT 1")
    return json.loads(latest[0][0]).get("read", 0) if latest else 0


def wait_for(run: subprocess.Popen[str], condition, what: str) -> None:
    wait_until(lambda: run.poll() is not None or condition(), what, pause=0.005)
    assert run.poll() is None, run.stderr.read()


def stop(run: subprocess.Popen[str]) -> None:
    run.send_signal(signal.SIGINT)
    _, said = run.communicate(timeout=120)
    assert "stopped" in said.lower(), said


def post(project: Project, data_set: str, *bodies: list[Json]) -> list[tuple[int, Json]]:
    """Sends each body to a server's stream endpoint, and gives the statuses and replies."""
    port = free_port()
    project.env["FLOWLOOM_TOKEN"] = "test-token"
    wait_for(project.start("serve", "--trust", "--port", str(port)), lambda: is_listening(port), "the server")

    def send(body: list[Json]) -> tuple[int, Json]:
        with closing(HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
            token = {"Authorization": f"Bearer {project.env['FLOWLOOM_TOKEN']}"}
            connection.request("POST", f"/streams/project/dev/{data_set}", json.dumps(body), token)
            reply = connection.getresponse()
            return reply.status, json.load(reply)

    return [send(body) for body in bodies]
