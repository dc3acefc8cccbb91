"""A flow that is planned once and applied to many frames."""

import json
import os
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from flowloom import _frames
from flowloom._native import Engine, Error, Records

Frame = TypeVar("Frame")


class Result(NamedTuple, Generic[Frame]):
    """What reached the abstract destination, and a row for each record that failed."""

    records: Frame
    failures: Frame


class FailedRecords(Error):
    """Some records have failed. `records` has the others' output, and `failures` has a row for each."""

    def __init__(self, message: str, records: Any = None, failures: Any = None) -> None:
        super().__init__(message)
        self.records = records
        self.failures = failures


class Flow:
    """A data flow with an abstract source and an abstract destination. Several threads may use one at once.

    `definitions` is a project folder, a definition file, a folder of such files, JSON text, or that JSON as a dict.
    Relative paths in the rules start at `folder`, which is the definitions' own folder or else the current one.
    Without `now` and `seed`, each call has the present time and draws of its own. `trust` allows the files outside
    that folder, the hosts, the variables and the secrets that the rules ask for.
    """

    def __init__(
        self,
        definitions: str | os.PathLike[str] | Mapping[str, Any],
        name: str,
        *,
        parameters: Mapping[str, Any] | None = None,
        now: datetime | str | None = None,
        seed: int | None = None,
        trust: bool = False,
        target: str = "dev",
        folder: str | os.PathLike[str] | None = None,
        threads: int | None = None,
    ) -> None:
        path, text = None, None
        if isinstance(definitions, Mapping):
            text = json.dumps(dict(definitions), allow_nan=False)
        elif isinstance(definitions, str) and definitions.lstrip("\ufeff \t\r\n").startswith("{"):
            text = definitions
        else:
            path = Path(definitions).absolute()
        home = Path() if path is None else path if path.is_dir() else path.parent
        self.name = name
        self._threads = threads
        self._engine = Engine(
            path=path,
            text=text,
            folder=(home if folder is None else Path(folder)).resolve(),
            target=target,
            name=name,
            parameters={key: _parameter_text(key, value) for key, value in (parameters or {}).items()},
            now=None if now is None else _microseconds(now),
            seed=seed,
            trust=trust,
        )

    def apply(self, data: Frame) -> Frame:
        """Gives the flow's output as the same kind of frame. It raises `FailedRecords` if any record fails."""
        kind, records, failures = self._run(data)
        if failures:
            failed = kind.frame(failures)
            first = kind.first_row(failed)
            count = "1 record" if len(failures) == 1 else f"{len(failures)} records"
            row = "" if first["row"] is None else f" in row {first['row']}"
            message = f"{count} failed, the first{row} at {first['shape']}: {first['message']}"
            raise FailedRecords(f"{message}. try_apply gives them as a second frame", kind.frame(records), failed)
        frame: Frame = kind.frame(records)
        return frame

    def try_apply(self, data: Frame) -> Result[Frame]:
        """Gives the output, and the failed records with their `row` (from 0), `shape`, `message` and `record`."""
        kind, records, failures = self._run(data)
        return Result(kind.frame(records), kind.frame(failures))

    def _run(self, data: object) -> tuple[_frames.Kind, Records, Records]:
        kind = _frames.kind_of(data)
        part = kind.stream(data, self._engine.columns)
        return kind, *self._engine.run([part], threads=self._threads, views=kind.views).collect()

    def __repr__(self) -> str:
        return f"<Flow {self.name}>"


def _parameter_text(name: str, value: object) -> str:
    if value is None:
        raise Error(f"the parameter {name} can't be None; leave it out to use its default")
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, default=_frames.text_of)
    return _frames.text_of(value)


def _microseconds(now: datetime | str) -> int:
    moment = datetime.fromisoformat(now) if isinstance(now, str) else now
    aware = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return (aware - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)
