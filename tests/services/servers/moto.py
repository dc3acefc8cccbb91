"""moto, which stands in for Amazon's services. It is the S3 server, and the base of the Kinesis one."""

from pathlib import Path
from typing import Any
from urllib.parse import quote
from urllib.request import ProxyHandler, Request, build_opener
from xml.etree import ElementTree

from servers.base import Server, free_port, is_listening, pip
from servers.relay import Relay

BUCKET = "flowloom"


class Moto(Server):
    """Its data is in memory, so Flowloom reaches it through a relay, and `kill` closes only that."""

    role = "files"
    exactly_once = True

    def __init__(self) -> None:
        super().__init__()
        self.own_port = free_port()
        self.relay = Relay(self.own_port)
        self.port = self.relay.port
        self.connection = f"http://testing:testing@127.0.0.1:{self.port}"

    def command(self) -> list[str | Path]:
        server = pip("moto-5", "moto[s3]>=5.1,<6", "flask", "flask-cors") / "moto_server"
        return [server, "--host", "127.0.0.1", "--port", str(self.own_port)]

    def is_ready(self) -> bool:
        return is_listening(self.own_port)

    def start(self) -> None:
        super().start()
        self.relay.open()
        self.request("s3", "PUT", BUCKET)

    def kill(self) -> None:
        self.relay.close()

    def revive(self) -> None:
        self.relay.open()

    def close(self) -> None:
        self.relay.close()
        super().close()

    def request(self, service: str, method: str, path: str = "", body: bytes | None = None, **headers: str) -> bytes:
        """Passes the relay by. moto tells the service and the region from the signature, which it does not check."""
        scope = f"testing/20260101/us-east-1/{service}/aws4_request"
        signed = f"AWS4-HMAC-SHA256 Credential={scope}, SignedHeaders=host, Signature=0"
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        sent = {"Authorization": signed, "content-type": "application/octet-stream", **named}
        request = Request(f"http://127.0.0.1:{self.own_port}/{path}", body, sent, method=method)
        with build_opener(ProxyHandler({})).open(request, timeout=120) as reply:
            return reply.read()

    def data_set(self, name: str) -> dict[str, Any]:
        return self.file(f"{name}.jsonl")

    def file(self, path: str) -> dict[str, Any]:
        return {"kind": "file", "path": f"s3://{BUCKET}/{path}", "connection": self.connection}

    def put(self, path: str, contents: bytes) -> None:
        self.request("s3", "PUT", f"{BUCKET}/{quote(path)}", contents)

    def get(self, path: str) -> bytes:
        return self.request("s3", "GET", f"{BUCKET}/{quote(path)}")

    def names(self, folder: str) -> list[str]:
        """Of all files in a folder, hidden ones too."""
        listing = ElementTree.fromstring(self.request("s3", "GET", f"{BUCKET}?prefix={quote(folder)}/"))
        return [key.text.removeprefix(f"{folder}/") for key in listing.iterfind(".//{*}Key")]


SERVER = Moto
