"""A name node and a data node from Hadoop's test cluster, in one JVM."""

import json
import string
from pathlib import Path
from typing import Any
from urllib.parse import quote
from urllib.request import ProxyHandler, Request, build_opener

from servers.base import Server, free_port, java, maven, program

VERSION = "3.4.1"
OWNER = "ann"
PARTS = ["minicluster", "api", "runtime"]
BESIDES = ["org.mockito:mockito-core:4.11.0", "org.slf4j:slf4j-simple:1.7.36", "org.glassfish.jaxb:jaxb-runtime:2.3.9"]


class Hdfs(Server):
    role = "files"
    exactly_once = True

    def __init__(self) -> None:
        super().__init__()
        self.rpc_port = free_port()

    def command(self) -> list[str | Path]:
        artifacts = [f"org.apache.hadoop:hadoop-client-{part}:{VERSION}" for part in PARTS]
        classes = maven(f"hadoop-{VERSION}-cluster", *artifacts, *BESIDES)
        program("javac", "default-jdk-headless")
        (self.folder / "ready").unlink(missing_ok=True)
        source = Path(__file__).with_name("HdfsCluster.java")
        return [*java(), "-cp", classes, source, str(self.port), str(self.rpc_port), OWNER]

    def is_ready(self) -> bool:
        return (self.folder / "ready").exists()

    def request(self, method: str, path: str, query: str, body: bytes | None = None) -> bytes:
        url = f"http://127.0.0.1:{self.port}/webhdfs/v1/{quote(path)}?user.name={OWNER}&{query}"
        opener = build_opener(ProxyHandler({}))
        if body is not None:
            location = json.loads(self.request(method, path, f"{query}&noredirect=true"))["Location"]
            url = quote(location, safe=string.punctuation)
        with opener.open(Request(url, body, method=method), timeout=120) as reply:
            return reply.read()

    def data_set(self, name: str) -> dict[str, Any]:
        return self.file(f"{name}.jsonl")

    def file(self, path: str) -> dict[str, Any]:
        root = f"hdfs://127.0.0.1:{self.rpc_port}"
        return {"kind": "file", "path": f"{root}/{path}", "connection": f"http://{OWNER}@127.0.0.1:{self.port}"}

    def put(self, path: str, contents: bytes) -> None:
        self.request("PUT", path, "op=CREATE&overwrite=true", contents)

    def get(self, path: str) -> bytes:
        return self.request("GET", path, "op=OPEN")

    def names(self, folder: str) -> list[str]:
        """Of all files in a folder, hidden ones too."""
        self.request("PUT", folder, "op=MKDIRS")
        listing = json.loads(self.request("GET", folder, "op=LISTSTATUS"))
        return [status["pathSuffix"] for status in listing["FileStatuses"]["FileStatus"]]


SERVER = Hdfs
