"""What every test server shares: a cache of installed programs, a port, a process and a certificate."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "flowloom-services"
SMALL_JVM = ["-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]


def run(*command: str | Path, **options: Any) -> str:
    done = subprocess.run(command, check=False, capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return done.stdout


def wait_until(condition: Callable[[], Any], what: str, seconds: float = 120, pause: float = 0.05) -> Any:
    """Gives the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(pause)
    return value


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def cached(name: str, install: Callable[[Path], Any]) -> Path:
    """Installs into a folder of the cache, once. `name` should change with the version."""
    folder = CACHE / name
    if not (folder / ".installed").exists():
        shutil.rmtree(folder, ignore_errors=True)
        CACHE.mkdir(parents=True, exist_ok=True)
        install(folder)
        (folder / ".installed").touch()
    return folder


def apt(*packages: str) -> None:
    command = [*([] if os.geteuid() == 0 else ["sudo"]), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
    run(*command, "update")
    run(*command, "install", "-y", "--no-install-recommends", *packages)


def program(name: str, package: str) -> str:
    if not shutil.which(name):
        apt(package)
    return name


def java() -> list[str]:
    return [program("java", "default-jre-headless"), *SMALL_JVM]


def maven(name: str, *artifacts: str) -> str:
    """The class path of `group:artifact:version[:classifier]` artifacts and all that they need."""

    def dependency(artifact: str) -> str:
        tags = zip(["groupId", "artifactId", "version", "classifier"], artifact.split(":"), strict=False)
        return "<dependency>" + "".join(f"<{tag}>{value}</{tag}>" for tag, value in tags) + "</dependency>"

    def install(folder: Path) -> None:
        folder.mkdir()
        (folder / "pom.xml").write_text(
            "<project><modelVersion>4.0.0</modelVersion><groupId>test</groupId><artifactId>test</artifactId>"
            f"<version>1</version><dependencies>{''.join(map(dependency, artifacts))}</dependencies></project>"
        )
        run(program("mvn", "maven"), "-q", "-B", "dependency:copy-dependencies", "-DoutputDirectory=lib", cwd=folder)

    return f"{cached(name, install)}/lib/*"


def pip(name: str, *requirements: str) -> Path:
    """The bin folder of a Python environment with these packages."""

    def install(folder: Path) -> None:
        run(sys.executable, "-m", "venv", folder)
        run(folder / "bin/pip", "install", "--quiet", *requirements)

    return cached(name, install) / "bin"


def conda(name: str, *packages: str) -> Path:
    """The prefix of conda-forge's packages."""
    tool = next(filter(shutil.which, ["micromamba", "mamba", "conda"]), None)
    if not tool:
        raise RuntimeError(f"Install micromamba, which fetches {packages[0]} from conda-forge.")
    channel = ["--override-channels", "-c", "conda-forge"]
    return cached(name, lambda folder: run(tool, "create", "-y", "-q", "-p", folder, *channel, *packages))


@dataclass
class Certificate:
    """PEM files: an authority, and a certificate that it has signed for localhost and 127.0.0.1, with its key."""

    ca: Path
    cert: Path
    key: Path

    @classmethod
    def make(cls, folder: Path) -> "Certificate":
        made = cls(folder / "ca.pem", folder / "server.pem", folder / "server.key")
        request = [program("openssl", "openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"]
        run(*request, "-subj", "/CN=Test authority", "-keyout", folder / "ca.key", "-out", made.ca)
        names = ["-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
        signer = ["-CA", made.ca, "-CAkey", folder / "ca.key"]
        run(*request, "-subj", "/CN=localhost", *names, *signer, "-keyout", made.key, "-out", made.cert)
        return made


class Server:
    """A subclass gives `command` and `data_set`. Its data and its port outlast a restart."""

    #: `table` for a keyed system, `stream`, or `files`. It picks the tests of the shared suite.
    role: ClassVar[str]
    exactly_once: ClassVar[bool] = False

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="flowloom-server-"))
        self.port = free_port()
        self.process: subprocess.Popen[bytes] | None = None
        #: Further arguments of Popen, such as `env` or `user`.
        self.options: dict[str, Any] = {}

    def command(self) -> list[str | Path]:
        """Installs and configures what is missing, and says how to run the server in the foreground."""
        raise NotImplementedError

    def data_set(self, name: str) -> dict[str, Any]:
        """The settings, `kind` among them, of a data set at this table, topic or file. It is not there yet."""
        raise NotImplementedError

    def is_ready(self) -> bool:
        return is_listening(self.port)

    def start(self) -> None:
        command = self.command()
        with (self.folder / "server.log").open("ab") as log:
            options = {"cwd": self.folder, "stdout": log, "stderr": log, "start_new_session": True, **self.options}
            self.process = process = subprocess.Popen(command, **options)
        wait_until(lambda: process.poll() is not None or self.is_ready(), f"{type(self).__name__} to start", 300)
        if process.poll() is not None:
            raise RuntimeError(f"{type(self).__name__} ended:\n{(self.folder / 'server.log').read_text()[-4000:]}")

    def kill(self) -> None:
        """As a crash would. A server that keeps its data only in memory overrides this and `revive`."""
        if self.process:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            self.process = None

    def revive(self) -> None:
        self.start()

    def close(self) -> None:
        Server.kill(self)
        shutil.rmtree(self.folder, ignore_errors=True)
