from collections.abc import Iterable
from pathlib import Path
from typing import Protocol, Self, final

__all__ = ["Engine", "Error", "Records", "Run", "__version__"]
__version__: str

class _Stream(Protocol):
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...

class Error(Exception): ...

@final
class Records:
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...
    def __len__(self) -> int: ...

@final
class Run:
    def __iter__(self) -> Self: ...
    def __next__(self) -> tuple[Records, bool]:
        """A batch, and whether it is one of failures."""

    def collect(self) -> tuple[Records, Records]:
        """All the records, and all the failures."""

@final
class Engine:
    def __new__(
        cls,
        *,
        path: Path | None,
        text: str | None,
        folder: Path,
        target: str,
        name: str,
        parameters: dict[str, str],
        now: int | None,
        seed: int | None,
        trust: bool,
    ) -> Self: ...
    @staticmethod
    def unpack(packed: bytes) -> Engine: ...
    def pack(self, most_bytes: int) -> tuple[bytes, Records]:
        """The flow with all that it reads, and the failed records of its secondary sources."""

    def columns(self, names: list[str]) -> list[int]:
        """The places of the columns that the flow reads."""

    def output(self) -> Records:
        """No records, with the schema of the output."""

    @property
    def needs_row_numbers(self) -> bool: ...
    def grouping(self, data: _Stream) -> tuple[list[int | None], list[int | None]] | None:
        """For an event strategy: the columns of its keys and of its time, or None for each that must be converted."""

    def grouping_values(self, data: _Stream) -> Records:
        """The keys and then the time of each record, converted."""

    def run(
        self, parts: Iterable[_Stream], *, threads: int | None, views: bool = False, numbered: bool = False
    ) -> Run: ...
