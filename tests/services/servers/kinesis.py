"""Kinesis on moto, and a proxy for the faults that moto can't make."""

import json
import threading
import time
from base64 import b64encode
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.error import HTTPError

from servers.moto import Moto

Json = dict[str, Any]
#: Takes an action and its request. It gives the reply, which is an error if it has `__type`, or `None` to pass it on.
Tamper = Callable[[str, Json], Json | None]


class Kinesis(Moto):
    role = "stream"
    exactly_once = False

    def command(self) -> list[str | Path]:
        program, *arguments = super().command()
        return [Path(program).with_name("python"), "-I", Path(__file__).with_name("moto_resharding.py"), *arguments]

    def data_set(self, name: str) -> Json:
        return {"kind": "kinesis", "connection": f"{self.connection}?shards=2", "stream": name}

    def call(self, action: str, **request: Any) -> Json:
        headers = {"x_amz_target": f"Kinesis_20131202.{action}", "content_type": "application/x-amz-json-1.1"}
        try:
            return json.loads(self.request("kinesis", "POST", "", json.dumps(request).encode(), **headers) or "{}")
        except HTTPError as error:
            return json.load(error)

    def put_records(self, stream: str, records: list[Json]) -> None:
        entries = [{"PartitionKey": it["ID"], "Data": b64encode(json.dumps(it).encode()).decode()} for it in records]
        assert self.call("PutRecords", StreamName=stream, Records=entries)["FailedRecordCount"] == 0


class Proxy(ThreadingHTTPServer):
    def __init__(self, kinesis: Kinesis) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.kinesis = kinesis
        self.tamper: Tamper = lambda action, request: None
        #: Each call's time, action and request.
        self.calls: list[tuple[float, str, Json]] = []
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def data_set(self, name: str) -> Json:
        return {"kind": "kinesis", "connection": f"http://a:b@127.0.0.1:{self.server_port}", "stream": name}


class Handler(BaseHTTPRequestHandler):
    server: Proxy

    def do_POST(self) -> None:
        action = self.headers["x-amz-target"].split(".")[1]
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.calls.append((time.monotonic(), action, request))
        reply = self.server.tamper(action, request) or self.server.kinesis.call(action, **request)
        self.send_response(400 if "__type" in reply else 200)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_: Any) -> None:
        pass


SERVER = Kinesis
