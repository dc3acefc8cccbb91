"""`flowloom.Flow` on Arrow, Polars and pandas data."""

import json
import os
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import pytest
from package import DESTINATION, SOURCE, a_class, definitions, flowloom, pa, package_folder, pd, pl, python
from project import Json, Project, flow

TYPES = {
    "Text": "text",
    "Count": "integer",
    "Price": "decimal(2)",
    "Ratio": "double",
    "Flag": "boolean",
    "Day": "date",
    "At": "datetime",
    "Home": "page(Place)",
    "Places": "list(Place)",
    "Numbers": "list(integer)",
}
FULL = {
    "Text": "a text that is too long for a view, ü",
    "Count": 2**63 - 1,
    "Price": Decimal("123456789012345678901234.50"),
    "Ratio": 0.1,
    "Flag": True,
    "Day": date(2026, 2, 28),
    "At": datetime(2026, 3, 1, 9, 30, 0, 123456, UTC),
    "Home": {"City": "Delft", "Zip": 2611},
    "Places": [{"City": "Gent", "Zip": None}, {"City": None, "Zip": 2**53 + 1}],
    "Numbers": [2**53 + 1, None],
}
EMPTY = {**dict.fromkeys(TYPES), "Places": [], "Numbers": []}


def rules(properties: dict[str, str], *shapes: Json, more: tuple[Json, ...] = ()) -> Json:
    classes = a_class("Row", **properties), a_class("Place", City="text", Zip="integer")
    return definitions(*classes, flow("Apply", "Row", SOURCE, *shapes, DESTINATION), *more)


def flow_of(properties: dict[str, str], *shapes: Json, **options: Any) -> Any:
    return flowloom.Flow(rules(properties, *shapes), "Apply", **options)


def setting(**values: str) -> Json:
    return {"kind": "set", "set": {f".{name}": value for name, value in values.items()}}


def arrow(frame: Any) -> Any:
    return pa.table(frame.collect() if isinstance(frame, pl.LazyFrame) else frame)


@pytest.mark.parametrize("kind", ["table", "batch", "polars", "lazy", "pandas", "objects"])
@pytest.mark.parametrize("rows", [[FULL, EMPTY], []], ids=["full", "empty"])
def test_every_type_comes_back_in_the_same_kind_of_frame(kind: str, rows: list[Json]) -> None:
    table = pa.Table.from_pylist([EMPTY, FULL, EMPTY]).slice(1, len(rows))
    data = {
        "table": lambda: table,
        "batch": lambda: pa.RecordBatch.from_pylist(rows, table.schema),
        "polars": lambda: pl.DataFrame(table),
        "lazy": lambda: pl.DataFrame(table).lazy(),
        "pandas": lambda: table.to_pandas(types_mapper=pd.ArrowDtype),
        "objects": lambda: pd.DataFrame(rows, columns=list(TYPES), dtype=object),
    }[kind]()
    output = flow_of(TYPES).apply(data)
    assert type(output) is type(data)
    assert arrow(output).to_pylist() == rows


def test_a_value_that_does_not_fit_fails_its_record_alone() -> None:
    frame = pd.DataFrame(
        {
            " count ": [1, None, 2.5, 4, 5, 6, 7],
            "PRICE": [0.1, 2, 3, 4.005, 5, 6, 7],
            "At": pd.to_datetime(["2026-03-01 10:00"] * 7).as_unit("ns").tz_localize("Europe/Berlin")
            + pd.to_timedelta([1000, 0, 0, 0, 1, 0, 0]),
            "Text": pd.Categorical(["a", None, "a", "a", "a", "a", "b"]),
            "Day": [date(2026, 1, 2), "2026-01-03", None, None, None, datetime(2026, 1, 2, 3, tzinfo=UTC), None],
            "Numbers": [[1, "2"], [], [], [], [], [], [1, 1.5]],
            "Unread": [object()] * 7,
        }
    )
    applied = flow_of({name: TYPES[name] for name in ["Count", "Price", "At", "Text", "Day", "Numbers"]})
    records, failures = applied.try_apply(frame)
    assert arrow(records).to_pydict() == {
        "Count": [1, None],
        "Price": [Decimal("0.10"), Decimal("2.00")],
        "At": [datetime(2026, 3, 1, 9, 0, 0, 1, UTC), datetime(2026, 3, 1, 9, tzinfo=UTC)],
        "Text": ["a", None],
        "Day": [date(2026, 1, 2), date(2026, 1, 3)],
        "Numbers": [[1, 2], []],
    }
    assert str(records["Count"].dtype) == "Int64"
    assert list(failures["row"]) == [2, 3, 4, 5, 6]
    named = [message.split(":")[0].split()[1] for message in failures["message"]]
    assert named == ["count", "PRICE", "At", "Day", "Numbers"]
    assert json.loads(failures["record"][0])["Count"] == "2.5"
    with pytest.raises(flowloom.FailedRecords, match="5 records failed, the first in row 2 at source0") as raised:
        applied.apply(frame)
    assert raised.value.records.equals(records) and raised.value.failures.equals(failures)


def test_other_arrow_encodings_are_read_by_their_values() -> None:
    applied = flow_of({"Text": "text", "Count": "integer", "Numbers": "list(integer)"})
    expected = {"Text": ["a", None], "Count": [7, 7], "Numbers": [[1], []]}
    table = pa.table(
        {
            "Text": pa.array(["a", None], pa.large_string()),
            "Count": pa.RunEndEncodedArray.from_arrays([2], pa.array([7], pa.uint8())),
            "Numbers": pa.array([[1], None], pa.list_view(pa.int16())),
        }
    )
    assert applied.apply(table.to_reader(1)).to_pydict() == expected
    frame = pl.DataFrame(expected, schema_overrides={"Text": pl.Categorical, "Count": pl.Int128})
    assert applied.apply(frame).to_dict(as_series=False) == expected
    assert arrow(applied.apply(pd.DataFrame(expected).set_index("Count"))).to_pydict() == expected


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"Cont": [1]}, r"there is no column Count \(is it Cont\?\)"),
        ({"Other": []}, "there is no column Count"),
        ({"count": [1], "COUNT": [2]}, "two columns are called Count"),
        ({"Count": [[1]]}, "column Count: it holds lists"),
    ],
)
def test_columns_that_do_not_fit_are_refused(columns: Json, message: str) -> None:
    with pytest.raises(flowloom.Error, match=message):
        flow_of({"Count": "integer"}).apply(pa.table(columns))


def test_a_flow_that_cannot_be_applied_is_refused(tmp_path: Path) -> None:
    table = {"type": "data_set", "name": "Rows", "class": "Row", "kind": "table", "keys": ["Count"]}
    saves = rules({"Count": "integer"}, more=(table,))
    saves["rules"][2]["shapes"].append({"id": "save", "kind": "destination", "from": "source0", "data_set": "Rows"})
    reads = rules({"Count": "integer"}, more=(table,))
    reads["rules"][2]["shapes"][0]["data_set"] = "Rows"
    for given, name, message in [
        (saves, "Apply", "the shape save saves records"),
        (reads, "Apply", "needs an abstract source"),
        (reads, "Aply", "Did you mean Apply"),
        (rules({"Count": "integer"}, setting(X=".Cont")), "Apply", "Apply has errors"),
        ("{", "Apply", "not valid JSON"),
        (tmp_path / "gone.flow.json", "Apply", "gone.flow.json"),
    ]:
        with pytest.raises(flowloom.Error, match=message):
            flowloom.Flow(given, name, folder=tmp_path)
    with pytest.raises(TypeError, match="not list"):
        flow_of({"Count": "integer"}).apply([{"Count": 1}])
    assert not list(tmp_path.iterdir())


def test_parameters_clock_and_seed_give_what_the_command_line_gives(project: Project) -> None:
    shapes = setting(Draw="random()", Row="row_number()", Day="to_text(today())", Part="Param.Total / .Count")
    given = rules({"Count": "integer"}, shapes)
    given["rules"][2]["parameters"] = {"Total": {"type": "integer", "default": 1}}
    project.load(*given["rules"])
    rows = [{"Count": count} for count in [4, 0, 2]]
    options = ["--seed", "7", "--now", "2026-03-01T23:30:00-02:00", "--param", "Total=10"]
    expected = json.loads(json.dumps(project.run("Apply", *options, records=rows, code=3), default=float))
    (project.folder / "sub").mkdir()
    (project.folder / "sub/a.flow.json").write_text(json.dumps(given))
    for origin in [project.folder, project.folder / "sub", str(project.folder / "rules.flow.json"), json.dumps(given)]:
        applied = flowloom.Flow(origin, "Apply", seed=7, now=options[3], parameters={"Total": 10})
        for _ in range(2):
            records, failures = applied.try_apply(pa.Table.from_pylist(rows))
            assert records.to_pylist() == expected
            assert failures.select(["row", "shape"]).to_pylist() == [{"row": 1, "shape": "set1"}]
    unseeded, one = flowloom.Flow(given, "Apply"), pa.table({"Count": [1]})
    assert unseeded.apply(one)["Draw"] != unseeded.apply(one)["Draw"]


def merging(path: str) -> Json:
    places = {"type": "data_set", "name": "Places", "class": "Place", "kind": "file", "path": path}
    given = rules({"Zip": "integer"}, {"kind": "merge", "secondary": "side", "on": {".Zip": ".Zip"}}, more=(places,))
    given["rules"][2]["shapes"].append({"id": "side", "kind": "source", "data_set": "Places"})
    return given


def test_an_index_is_kept_until_its_file_changes(tmp_path: Path) -> None:
    file, data = tmp_path / "places.csv", pa.table({"Zip": [1]})
    file.write_text("Zip,City\n1,Gent\nx,Bad\n")
    applied, before = flowloom.Flow(merging("places.csv"), "Apply", folder=tmp_path), file.stat()
    first = applied.try_apply(data)
    assert first.records.to_pylist() == [{"Zip": 1, "City": "Gent"}]
    assert first.failures.select(["row", "shape"]).to_pylist() == [{"row": None, "shape": "side"}]
    # With the same size and time, only reading the file again would show this.
    file.write_text("Zip,City\n1,Genk\nx,Bad\n")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(applied.try_apply, [data] * 8)) == [first] * 8
    file.write_text("Zip,City\n1,Delft\n")
    assert applied.apply(data)["City"].to_pylist() == ["Delft"]


def test_a_file_outside_the_folder_needs_trust(tmp_path: Path) -> None:
    (tmp_path / "places.csv").write_text("Zip,City\n1,Gent\n")
    given, data, folder = merging("../places.csv"), pa.table({"Zip": [1]}), tmp_path / "project"
    folder.mkdir()
    with pytest.raises(flowloom.Error, match="places.csv. Pass trust=True"):
        flowloom.Flow(given, "Apply", folder=folder).apply(data)
    assert flowloom.Flow(given, "Apply", folder=folder, trust=True).apply(data)["City"].to_pylist() == ["Gent"]


def test_each_call_is_a_whole_batch_of_its_own() -> None:
    total = {"kind": "summarize", "columns": {".Total": "sum(.Count)"}}
    applied, data = flow_of({"Count": "integer"}, total), pl.DataFrame({"Count": range(100_000)})
    assert [applied.apply(data).item(), applied.apply(data.head(3)).item()] == [4_999_950_000, 3]


def test_other_threads_run_during_a_call(tmp_path: Path) -> None:
    class Answer(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"{}")

    with ThreadingHTTPServer(("127.0.0.1", 0), Answer) as service:
        threading.Thread(target=service.serve_forever, daemon=True).start()
        call = {"kind": "http", "method": "GET", "url": f"http://127.0.0.1:{service.server_port}/"}
        output = flow_of({"Count": "integer"}, call, trust=True, folder=tmp_path).apply(pa.table({"Count": [1, 2]}))
        service.shutdown()
    assert output["Count"].to_pylist() == [1, 2]


def test_ctrl_c_ends_a_call() -> None:
    side = {"type": "data_set", "name": "Places", "class": "Place", "kind": "monte_carlo", "count": 10**12}
    endless = merging("")
    endless["rules"][3] = side
    script = f"""
import flowloom, pyarrow as pa, signal, threading, time
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    flow, data = flowloom.Flow({endless!r}, "Apply"), pa.table({{"Zip": [1]}})
    threading.Timer(0.3, print, ["running"], {{"flush": True}}).start()
    flow.apply(data)
except KeyboardInterrupt:
    print(flowloom.Flow({rules({"Zip": "integer"})!r}, "Apply").apply(data).to_pylist())
"""
    env = {**os.environ, "PYTHONPATH": str(package_folder())}
    with subprocess.Popen([python(), "-c", script], env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "running\n"
            process.send_signal(signal.SIGINT)
            assert (process.communicate(timeout=60)[0], process.returncode) == ("[{'Zip': 1}]\n", 0)
        finally:
            process.kill()


def test_the_types_are_sound_and_the_stub_is_true() -> None:
    options = {"cwd": package_folder(), "capture_output": True, "text": True}
    (package_folder() / "mypy.ini").write_text(
        "[mypy]\nstrict = True\n[mypy-pyarrow.*,pandas.*,polars.*,numpy.*,pyspark.*]\n"
        "ignore_missing_imports = True\nfollow_imports = skip\nfollow_imports_for_stubs = True\n"
    )
    for check in [["mypy", "flowloom"], ["mypy.stubtest", "--mypy-config-file", "mypy.ini", "flowloom._native"]]:
        done = subprocess.run([python(), "-m", *check], check=False, **options)
        assert done.returncode == 0, done.stdout


def test_spark_is_there_without_an_import_of_its_own() -> None:
    script = "import sys, flowloom; assert 'pyspark' not in sys.modules; flowloom.spark.apply"
    subprocess.run([python(), "-c", script], env={**os.environ, "PYTHONPATH": str(package_folder())}, check=True)
