"""The kinds of frames. Each library is imported only when a frame of its own arrives."""

from collections.abc import Callable
from datetime import date
from typing import Any

from flowloom._native import Records

#: Gives the places, among these names, of the columns that a flow reads.
Choose = Callable[[list[str]], list[int]]


def text_of(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return value.isoformat() if isinstance(value, date) else str(value)


class Kind:
    """Anything with Arrow's stream interface, for which it gives a pyarrow Table."""

    views = False

    def stream(self, data: Any, choose: Choose) -> Any:
        """The data with Arrow's stream interface. A column that the flow doesn't read must not stand in the way."""
        return data

    def frame(self, records: Records) -> Any:
        import pyarrow as pa

        return pa.RecordBatchReader.from_stream(records).read_all()

    def first_row(self, frame: Any) -> dict[str, Any]:
        row: dict[str, Any] = frame.slice(0, 1).to_pylist()[0]
        return row


class ArrowBatch(Kind):
    def frame(self, records: Records) -> Any:
        import pyarrow as pa

        table = super().frame(records)
        return pa.RecordBatch.from_arrays([column.combine_chunks() for column in table.columns], schema=table.schema)


class Polars(Kind):
    views = True

    def stream(self, data: Any, choose: Choose) -> Any:
        import polars as pl

        names = data.collect_schema().names()
        chosen = data.select(pl.nth(choose(names) or range(len(names))))
        # Arrow has no integers of 128 bits, and text loses no digit of them.
        wide = [name for name, dtype in chosen.collect_schema().items() if str(dtype) in ("Int128", "UInt128")]
        chosen = chosen.cast(dict.fromkeys(wide, pl.String)) if wide else chosen
        return chosen.collect() if isinstance(chosen, pl.LazyFrame) else chosen

    def frame(self, records: Records) -> Any:
        import polars as pl

        return pl.DataFrame(records)

    def first_row(self, frame: Any) -> dict[str, Any]:
        row: dict[str, Any] = frame.lazy().head(1).collect().row(0, named=True)
        return row


class LazyPolars(Polars):
    def frame(self, records: Records) -> Any:
        return super().frame(records).lazy()


class Pandas(Kind):
    def stream(self, data: Any, choose: Choose) -> Any:
        import pyarrow as pa

        levels = [name for name in data.index.names if name is not None and name not in data.columns]
        names = [str(name) for name in (*data.columns, *levels)]
        places, width = choose(names), len(data.columns)
        series = [data.iloc[:, at] if at < width else data.index.get_level_values(levels[at - width]) for at in places]
        # A column of nulls keeps the number of rows, should the flow read no other.
        columns = [self._column(each) for each in series] or [pa.nulls(len(data))]
        return pa.Table.from_arrays(columns, [names[at] for at in places] or [""])

    @staticmethod
    def _column(series: Any) -> Any:
        """From Python objects, pyarrow guesses one type, and then cuts or refuses the values that have another."""
        import numpy as np
        import pyarrow as pa

        if series.dtype != object:
            return pa.array(series, from_pandas=True)
        values, missing = series.to_numpy(), np.asarray(series.isna())
        types = set(map(type, values[~missing]))
        if types <= {str} or types == {bytes}:
            return pa.array(values, mask=missing)
        return pa.array([None if gone else _as_texts(value) for value, gone in zip(values, missing, strict=True)])

    def frame(self, records: Records) -> Any:
        import pandas as pd
        import pyarrow as pa

        def exact_type(arrow: Any) -> Any:
            """NumPy's own would turn integers with a null among them into doubles."""
            if pa.types.is_nested(arrow):
                return pd.ArrowDtype(arrow)
            return {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}.get(arrow)

        return super().frame(records).to_pandas(types_mapper=exact_type)

    def first_row(self, frame: Any) -> dict[str, Any]:
        row: dict[str, Any] = frame.head(1).to_dict("records")[0]
        return row


def _as_texts(value: Any) -> Any:
    import pandas as pd

    if isinstance(value, dict):
        return {str(key): _as_texts(item) for key, item in value.items()}
    if pd.api.types.is_list_like(value):
        return [_as_texts(item) for item in value]
    return None if pd.isna(value) else text_of(value)


KINDS = {
    ("pyarrow", "RecordBatch"): ArrowBatch(),
    ("polars", "DataFrame"): Polars(),
    ("polars", "LazyFrame"): LazyPolars(),
    ("pandas", "DataFrame"): Pandas(),
}


def kind_of(data: object) -> Kind:
    for ancestor in type(data).__mro__:
        library = ancestor.__module__.partition(".")[0]
        if library == "pyspark":
            raise TypeError("for a Spark DataFrame, use flowloom.spark.apply(flow, dataframe)")
        if kind := KINDS.get((library, ancestor.__name__)):
            return kind
    if not hasattr(data, "__arrow_c_stream__"):
        raise TypeError(f"a flow takes Arrow, Polars or pandas data, not {type(data).__name__}")
    return Kind()
