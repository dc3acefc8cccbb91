"""Applies a flow to a Spark DataFrame. The workers need the same version of this package, and nothing else."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame
from pyspark.sql.functions import monotonically_increasing_id
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
from pyspark.sql.types import StructType

from flowloom._flow import Flow, Result
from flowloom._native import Engine, Records

__all__ = ["apply"]

ROW = "row"
FAILURE_COLUMNS = ["shape", "message", "record"]


def apply(flow: Flow, dataframe: DataFrame, *, max_shipped_bytes: int = 256 << 20) -> Result[DataFrame]:
    """Gives the flow's output, and its failed records with their `shape`, `message` and `record`.

    The flow's secondary sources, models and Interaction History are read now and go to the workers with the job, up to
    `max_shipped_bytes` in all. The clock and the seed are fixed now too. Both frames are lazy, and each makes its own
    pass over `dataframe`. It raises `flowloom.Error` for a flow that can't be distributed.
    """
    engine = flow._engine
    places = engine.columns(dataframe.columns)
    names = [dataframe.columns[place] for place in places]
    # Spark reads dots in a name as a path, and ignores letter case, so within it the input's columns go by their places.
    frame = dataframe.toDF(*_labels(len(dataframe.columns))).select(*(f"c{place}" for place in places))
    sample = to_arrow_schema(frame.schema, timezone="UTC").empty_table().rename_columns(names)
    grouping = engine.grouping(sample)
    packed, secondary_failures = engine.pack(max_shipped_bytes)
    job = _Job(packed, names)

    # Rows from 0 cost Spark a pass of their own. Without draws, any rising numbers will do.
    frame = (
        frame.zipWithIndex(ROW) if engine.needs_row_numbers else frame.withColumn(ROW, monotonically_increasing_id())
    )
    if grouping:
        frame = _grouped(frame, job, *grouping, _table(engine.grouping_values(sample)).schema)

    output, failed = _table(engine.output()).schema, _table(secondary_failures).select(FAILURE_COLUMNS)
    records = frame.mapInArrow(job.records, from_arrow_schema(output))
    failures = frame.mapInArrow(job.failures, from_arrow_schema(failed.schema))
    if failed.num_rows:
        failures = dataframe.sparkSession.createDataFrame(failed).unionAll(failures)
    return Result(records, failures)


def _grouped(
    frame: DataFrame, job: "_Job", keys: list[int | None], time: list[int | None], converted: pa.Schema
) -> DataFrame:
    """Brings each key's events into one partition, in the order of their time and then of their rows."""
    own = frame.columns
    if None in keys + time:
        # As text, "7" and "007" would part, and times would sort by their spelling.
        order = _labels(len(converted), "k")
        added = from_arrow_schema(pa.schema(zip(order, converted.types, strict=True)))
        frame = frame.mapInArrow(job.with_keys, StructType([*frame.schema, *added]))
    else:
        order = [own[place] for place in keys + time if place is not None]
    return frame.repartition(*order[: len(keys)]).sortWithinPartitions(*order, ROW).select(*own)


@dataclass(frozen=True)
class _Job:
    """What goes to the workers. Spark broadcasts a large one."""

    packed: bytes
    names: list[str]

    def records(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for table in self._run(batches, failures=False):
            yield from table.to_batches()

    def failures(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for table in self._run(batches, failures=True):
            yield from table.select(FAILURE_COLUMNS).to_batches()

    def with_keys(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        engine = _unpacked(self.packed)
        for batch in batches:
            values = _table(engine.grouping_values(batch.drop_columns(ROW).rename_columns(self.names)))
            columns = [*batch.columns, *(column.combine_chunks() for column in values.columns)]
            yield pa.RecordBatch.from_arrays(columns, [*batch.schema.names, *_labels(values.num_columns, "k")])

    def _run(self, batches: Iterable[pa.RecordBatch], failures: bool) -> Iterator[pa.Table]:
        task = TaskContext.get()
        parts = (batch.rename_columns([*self.names, ROW]) for batch in batches)
        run = _unpacked(self.packed).run(parts, threads=task.cpus() if task else 1, numbered=True)
        return (_table(records) for records, is_failures in run if is_failures == failures)


@lru_cache(maxsize=2)
def _unpacked(packed: bytes) -> Engine:
    """A Python worker serves many tasks, and keeps the plan and the indexes between them."""
    return Engine.unpack(packed)


def _table(records: Records) -> pa.Table:
    return pa.RecordBatchReader.from_stream(records).read_all()


def _labels(count: int, prefix: str = "c") -> list[str]:
    return [f"{prefix}{place}" for place in range(count)]
