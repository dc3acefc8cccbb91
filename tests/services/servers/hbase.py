"""A stand-in for HBase's REST gateway. It follows the gateway's source, odd ways included, and knows
only the requests that a client of tables needs."""

import json
import threading
from base64 import b64decode, b64encode
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import groupby
from typing import Any
from urllib.parse import parse_qs, unquote, unquote_plus, urlsplit
from uuid import uuid4

from servers.base import Server
from servers.relay import Relay

MOST_CELL_BYTES = 10 << 20
Cell = tuple[bytes, bytes, bytes]
Reply = tuple[int, Any]


@dataclass
class Table:
    families: list[str]
    rows: dict[bytes, dict[bytes, bytes]] = field(default_factory=dict)

    def cells(self, keys: list[bytes]) -> list[Cell]:
        return [(key, *cell) for key in keys for cell in sorted(self.rows.get(key, {}).items())]

    def between(self, start: bytes, end: bytes) -> list[Cell]:
        return self.cells(sorted(key for key in self.rows if start <= key and (not end or key < end)))


def cell_set(cells: list[Cell]) -> dict[str, Any]:
    def text(data: bytes) -> str:
        return b64encode(data).decode()

    rows = groupby(cells, key=lambda cell: cell[0])
    return {
        "Row": [
            {"key": text(key), "Cell": [{"column": text(name), "timestamp": 1, "$": text(it)} for _, name, it in own]}
            for key, own in rows
        ]
    }


def rows_in(body: dict[str, Any]) -> list[tuple[bytes, list[tuple[bytes, bytes]]]]:
    return [
        (b64decode(row["key"]), [(b64decode(cell["column"]), b64decode(cell["$"])) for cell in row["Cell"]])
        for row in body["Row"]
    ]


class Gateway:
    def __init__(self) -> None:
        self.tables: dict[str, Table] = {}
        #: The cells that each has left, and how many it gives at a time.
        self.scanners: dict[str, tuple[list[Cell], int]] = {}
        #: Replies that take the place of the next scanner's second page.
        self.scanner_faults: list[Reply] = []
        self.started_scanners: set[str] = set()
        self.last_row = b""

    def answer(self, method: str, path: list[str], query: dict[str, list[str]], body: Any) -> Reply:
        table = self.tables.get(path[0])
        match method, path:
            case "GET", [""]:
                return 200, {"table": [{"name": name} for name in sorted(self.tables)]}
            case "GET", ["version", "cluster"]:
                return 200, {"Version": "2.6.4"}
            case "POST", [name, "schema"] if not table:
                self.tables[name] = Table([family["name"] for family in body["ColumnSchema"]])
                return 201, ""
            case _ if not table:
                return 404, "Not found\r\norg.apache.hadoop.hbase.TableNotFoundException"
            case "GET", [name, "schema"]:
                return 200, {"name": name, "ColumnSchema": [{"name": family} for family in table.families]}
            case "POST", [_, "scanner"]:
                cells = table.between(b64decode(body.get("startRow", "")), b64decode(body.get("endRow", "")))
                self.scanners[scanner := uuid4().hex] = cells, body["batch"]
                return 201, scanner
            case "GET", [_, "scanner", scanner]:
                return self.next_page(scanner)
            case "DELETE", [_, "scanner", scanner]:
                self.scanners.pop(scanner, None)
                return 200, ""
            case "GET", [_, "multiget"]:
                cells = [cell for spec in query["row"] for cell in self.by_row_spec(table, spec)]
                return (200, cell_set(cells)) if cells else (404, "No rows found.")
            case "PUT", [_, _] if query.get("check") == ["delete"]:
                return self.check_and_delete(table, body)
            case "PUT", [_, _]:
                return self.put(table, body)
        return 405, "Method not allowed"

    def next_page(self, scanner: str) -> Reply:
        if scanner in self.started_scanners and self.scanner_faults:
            cells = self.scanners[scanner][0]
            # The gateway holds the row that it is in, so a fault comes between rows.
            rest = [cell for cell in cells if cell[0] == self.last_row]
            del cells[: len(rest)]
            return (200, cell_set(rest)) if rest else self.scanner_faults.pop(0)
        self.started_scanners.add(scanner)
        cells, batch = self.scanners[scanner]
        page, cells[:] = cells[:batch], cells[batch:]
        self.last_row = page[-1][0] if page else b""
        return (200, cell_set(page)) if page else (204, "")

    @staticmethod
    def by_row_spec(table: Table, spec: str) -> list[Cell]:
        """It is decoded a second time. A slash ends the key, a comma makes a range and a last star a prefix."""
        start, comma, end = (unquote_plus(part).encode() for part in spec.split("/")[0].partition(","))
        if start.endswith(b"*"):
            return table.between(start[:-1], start[:-1] + b"\xff")
        return table.between(start, end) if comma else table.cells([start])

    @staticmethod
    def put(table: Table, body: Any) -> Reply:
        rows = rows_in(body)
        for key, cells in rows:
            if not key or not cells or any(len(value) > MOST_CELL_BYTES for _, value in cells):
                reason = "KeyValue size too large" if key and cells else "No row key or no columns to insert"
                return 400, f"Bad request\r\njava.lang.IllegalArgumentException: {reason}\r\n\tat Put"
            if any(column.split(b":")[0].decode() not in table.families for column, _ in cells):
                return 404, "Not found\r\nNoSuchColumnFamilyException"
        for key, cells in rows:
            table.rows.setdefault(key, {}).update(cells)
        return 200, ""

    @staticmethod
    def check_and_delete(table: Table, body: Any) -> Reply:
        """The last cell is the check, and the others are deleted. Alone, it is both."""
        [(key, [*others, (checked, value)])] = rows_in(body)
        row = table.rows.get(key, {})
        if row.get(checked) != value:
            return 304, ""
        gone = [column for column, _ in others] or [checked]
        table.rows[key] = {name: it for name, it in row.items() if name not in gone and name.split(b":")[0] not in gone}
        if not table.rows[key]:
            del table.rows[key]
        return 200, ""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Any

    def handle_request(self) -> None:
        url, sent = urlsplit(self.path), self.rfile.read(int(self.headers.get("content-length", 0)))
        path = [unquote(step) for step in url.path.split("/")[1:]]
        with self.server.lock:
            status, body = self.server.gateway.answer(self.command, path, parse_qs(url.query), json.loads(sent or "0"))
        if len(self.path) > 8192:
            status, body = 414, "URI too long"
        self.send_response(status)
        if status == 201:
            # A gateway behind a proxy gives its own address.
            self.send_header("location", f"http://gateway.invalid{url.path}/{body}")
            body = ""
        contents = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_header("content-type", "text/plain" if isinstance(body, str) else "application/json")
        self.send_header("content-length", str(len(contents)))
        self.end_headers()
        self.wfile.write(contents)

    do_GET = do_PUT = do_POST = do_DELETE = handle_request

    def log_message(self, *_: Any) -> None:
        pass


class Hbase(Server):
    """It runs in this process, behind a relay that `kill` closes."""

    role = "table"

    def __init__(self) -> None:
        super().__init__()
        self.gateway = Gateway()
        self.http: Any = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.http.gateway, self.http.lock = self.gateway, threading.Lock()
        threading.Thread(target=self.http.serve_forever, daemon=True).start()
        self.relay = Relay(self.http.server_port)
        self.port = self.relay.port

    def start(self) -> None:
        if not self.relay.sockets:
            self.relay.open()

    def kill(self) -> None:
        self.relay.close()

    def close(self) -> None:
        self.kill()
        self.http.shutdown()
        self.http.server_close()
        super().close()

    def data_set(self, name: str) -> dict[str, Any]:
        return {"kind": "hbase", "connection": f"http://127.0.0.1:{self.port}", "table": name}


SERVER = Hbase
