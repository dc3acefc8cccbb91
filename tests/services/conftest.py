"""A test asks for a server by its module's name in servers/, whose `SERVER` is the class. Tests of one server run
together, and it is stopped after the last."""

import importlib
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from uuid import uuid4

import pytest
from project import Project
from servers.base import Server

running: dict[str, Server] = {}


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "short: quick enough for `npm test`")
    config.addinivalue_line("markers", "server(name): the server that the `server` fixture gives")


def server_name(item: pytest.Item) -> str:
    marker = item.get_closest_marker("server")
    return marker.args[0] if marker else ""


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    items.sort(key=server_name)


def pytest_sessionfinish() -> None:
    while running:
        running.popitem()[1].close()


@pytest.fixture
def server(request: pytest.FixtureRequest) -> Server:
    name = server_name(request.node)
    if name not in running:
        pytest_sessionfinish()
        running[name] = importlib.import_module(f"servers.{name}").SERVER()
    if not running[name].process:
        running[name].start()
    return running[name]


@pytest.fixture
def project(tmp_path: Path) -> Iterator[Project]:
    with closing(Project(tmp_path)) as made:
        yield made


@pytest.fixture
def other(tmp_path: Path) -> Iterator[Project]:
    """A project on another machine."""
    with closing(Project(tmp_path / "other", "another-name")) as made:
        yield made


@pytest.fixture
def name() -> str:
    """For a table, topic or file that no other test uses."""
    return f"t{uuid4().hex[:12]}"
