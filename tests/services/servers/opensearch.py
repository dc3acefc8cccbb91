"""OpenSearch, which stands in for Elasticsearch too."""

import json
import os
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

from servers.base import SMALL_JVM, Server, conda, free_port, run

VERSION = "3.5"


class OpenSearch(Server):
    role = "table"

    def command(self) -> list[str | Path]:
        prefix, config = self.folder / "program", self.folder / "config"
        home = prefix / "libexec/opensearch"
        if not prefix.exists():
            # A copy, since it writes beside itself and may run as a user who can't reach the cache.
            run("cp", "-a", conda(f"opensearch-{VERSION}", f"opensearch={VERSION}"), prefix)
            (home / "plugins").mkdir()
            config.mkdir()
        settings = {
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": self.port,
            "http.max_content_length": "2mb",
            "transport.port": free_port(),
            "path.data": str(self.folder / "data"),
            "path.logs": str(self.folder / "logs"),
            "cluster.routing.allocation.disk.threshold_enabled": False,
        }
        (config / "opensearch.yml").write_text(json.dumps(settings))
        (config / "log4j2.properties").write_text((home / "config/log4j2.properties").read_text())
        agent = f"-javaagent:{home}/agent/opensearch-agent.jar"
        (config / "jvm.options").write_text("\n".join([*SMALL_JVM, "-Xms512m", agent]))
        places = {"OPENSEARCH_JAVA_HOME": prefix / "lib/jvm", "OPENSEARCH_PATH_CONF": config}
        self.options["env"] = {**os.environ, **places, "OPENSEARCH_TMPDIR": self.folder}
        # It must not run as root.
        if os.geteuid() == 0:
            run("chown", "-R", "nobody", self.folder)
            self.options["user"] = "nobody"
        return [home / "bin/opensearch"]

    def is_ready(self) -> bool:
        with suppress(OSError):
            return self.request("GET", "_cluster/health")["status"] != "red"
        return False

    def request(self, method: str, path: str, body: Any = None) -> Any:
        text = body if isinstance(body, str) or body is None else json.dumps(body)
        url, headers = f"http://127.0.0.1:{self.port}/{path}", {"content-type": "application/json"}
        with build_opener(ProxyHandler({})).open(Request(url, text and text.encode(), headers, method=method)) as reply:
            return json.load(reply, parse_float=Decimal)

    def fill(self, index: str, documents: list[Any], ids: list[str] | None = None) -> None:
        """A document is an object, or its JSON text."""
        actions = [{"index": {"_id": ids[number]} if ids else {}} for number in range(len(documents))]
        lines = [
            it if isinstance(it, str) else json.dumps(it)
            for pair in zip(actions, documents, strict=True)
            for it in pair
        ]
        for start in range(0, len(lines), 4000):
            done = self.request("POST", f"{index}/_bulk?refresh=true", "\n".join(lines[start : start + 4000]) + "\n")
            assert not done["errors"], [item for item in done["items"] if "error" in item["index"]][:1]

    def data_set(self, name: str) -> dict[str, Any]:
        return {"kind": "elasticsearch", "connection": f"http://127.0.0.1:{self.port}", "index": name}


SERVER = OpenSearch
