"""A private cluster of Debian's PostgreSQL. It asks for a password, and offers TLS."""

import json
import os
import shutil
import signal
import subprocess
from decimal import Decimal
from pathlib import Path
from typing import Any
from urllib.parse import quote

from servers.base import Certificate, Server, apt, run

PASSWORD = "p@ss/w:rd?%41"
ACCESS = """
local all all trust
hostssl all by_certificate 127.0.0.1/32 cert map=certificates
hostssl all only_tls 127.0.0.1/32 scram-sha-256
hostnossl all only_plain 127.0.0.1/32 scram-sha-256
host all only_tls,only_plain,by_certificate 127.0.0.1/32 reject
host all all 127.0.0.1/32 scram-sha-256
"""


def programs() -> Path:
    def installed() -> list[Path]:
        return sorted(path.parent for path in Path("/usr/lib/postgresql").glob("*/bin/initdb"))

    if not installed():
        apt("postgresql")
    return installed()[-1]


class Postgres(Server):
    role = "table"
    exactly_once = True

    def __init__(self) -> None:
        super().__init__()
        self.programs = programs()
        self.certificate = Certificate.make(self.folder)
        (self.folder / "hba.conf").write_text(ACCESS)
        (self.folder / "ident.conf").write_text("certificates localhost by_certificate\n")
        (self.folder / "password").write_text(PASSWORD)
        # It refuses to run as root.
        if os.geteuid() == 0:
            self.options = {"user": "postgres"}
            for path in self.folder, *self.folder.iterdir():
                shutil.chown(path, "postgres")
        # Its order of text is not that of code points, and its clock not UTC's.
        locale = ["--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en"]
        account = ["--username=owner", "--pwfile=password"]
        run(self.programs / "initdb", "--no-sync", *locale, *account, "data", cwd=self.folder, **self.options)

    def command(self) -> list[str | Path]:
        settings = {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": self.folder,
            "hba_file": self.folder / "hba.conf",
            "ident_file": self.folder / "ident.conf",
            "ssl": "on",
            "ssl_cert_file": self.certificate.cert,
            "ssl_key_file": self.certificate.key,
            "ssl_ca_file": self.certificate.ca,
            "shared_preload_libraries": "pg_stat_statements",
            "timezone": "Asia/Kolkata",
            "datestyle": "German",
        }
        return [self.programs / "postgres", "-D", "data", *(f"--{name}={value}" for name, value in settings.items())]

    def is_ready(self) -> bool:
        command = [self.programs / "pg_isready", "-q", "-h", self.folder, "-p", str(self.port), "-U", "owner"]
        return subprocess.run([*command, "-d", "postgres"], check=False).returncode == 0

    def kill(self) -> None:
        """Its processes are in no common group. This signal ends them all at once, and leaves the data as a crash does."""
        if self.process:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()
            self.process = None

    def close(self) -> None:
        self.kill()
        super().close()

    def connection(self, database: str = "postgres", user: str = "owner", options: str = "") -> str:
        return f"postgres://{user}:{quote(PASSWORD, safe='')}@127.0.0.1:{self.port}/{database}{options}"

    def data_set(self, name: str) -> dict[str, Any]:
        return {"kind": "table", "connection": self.connection(), "table": name}

    def psql(self, database: str = "postgres") -> list[str | Path]:
        place = ["-h", self.folder, "-p", str(self.port), "-U", "owner", "-d", database]
        return [self.programs / "psql", "-XqAt", "-v", "ON_ERROR_STOP=1", *place]

    def sql(self, sql: str, database: str = "postgres") -> str:
        return run(*self.psql(database), input=sql).strip()

    def rows(self, query: str, database: str = "postgres") -> list[list[Any]]:
        text = self.sql(f"SET TimeZone = UTC; SELECT coalesce(json_agg(it), '[]') FROM ({query}) AS it", database)
        return [list(row.values()) for row in json.loads(text, parse_float=Decimal)]


SERVER = Postgres
