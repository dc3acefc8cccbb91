"""The Python package around the library that Cargo has built, and the packages that it works with.

They are installed when a test first uses one, so that collecting the tests installs nothing.
"""

import atexit
import importlib
import shutil
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

from project import BINARY, ROOT
from servers.base import pip

PACKAGES = ["pyarrow==27.*", "polars==2.2.*", "pandas==3.1.*", "pyspark==4.3.*", "mypy"]


def python() -> Path:
    return pip("python-frames-1", *PACKAGES) / "python"


@cache
def package_folder() -> Path:
    """What PYTHONPATH needs for `import flowloom`."""
    folder = Path(tempfile.mkdtemp(prefix="flowloom-package-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    shutil.copytree(ROOT / "crates/python/python/flowloom", folder / "flowloom")
    library = "libflowloom_python.dylib" if sys.platform == "darwin" else "libflowloom_python.so"
    shutil.copy(Path(BINARY).with_name(library), folder / "flowloom/_native.abi3.so")
    sys.path[:0] = map(str, [folder, *python().parents[1].glob("lib/python*/site-packages")])
    return folder


class Later:
    """A module that is imported when it is first used."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        # pytest looks for fixtures and marks in all that a test module holds.
        if attribute.startswith(("_", "pytest")):
            raise AttributeError(attribute)
        package_folder()
        return getattr(importlib.import_module(self._name), attribute)


flowloom, pa, pl, pd = map(Later, ["flowloom", "pyarrow", "polars", "pandas"])


def definitions(*rules: dict[str, Any]) -> dict[str, Any]:
    return {"flowloom": 1, "rules": list(rules)}


def a_class(name: str, **properties: str) -> dict[str, Any]:
    return {"type": "class", "name": name, "properties": properties}


SOURCE, DESTINATION = {"kind": "source"}, {"kind": "destination"}
