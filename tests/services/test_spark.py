"""`flowloom.spark.apply` on a cluster of two workers, compared with local runs."""

import json
import os
import shutil
import signal
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest
from package import DESTINATION, SOURCE, Later, a_class, definitions, flowloom, pa, package_folder, python
from project import ROOT, Json, Project, flow
from servers.base import SMALL_JVM, java, run
from test_python import EMPTY, FULL, TYPES, flow_of

on_spark, parquet, sql = map(Later, ["flowloom.spark", "pyarrow.parquet", "pyspark.sql"])
NOW = "2026-03-01T12:00:00Z"


@pytest.fixture(scope="module")
def spark() -> Iterator[Any]:
    java()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", str(python()))
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_SCALA_VERSION", "2.13")
        jvm = " ".join(SMALL_JVM[1:])
        settings = {
            "spark.executorEnv.PYTHONPATH": str(package_folder()),
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.driver.extraJavaOptions": jvm,
            "spark.executor.extraJavaOptions": jvm,
            "spark.sql.shuffle.partitions": "4",
            "spark.sql.adaptive.coalescePartitions.enabled": "false",
            "spark.sql.files.maxPartitionBytes": "128k",
            "spark.sql.execution.arrow.maxRecordsPerBatch": "2000",
        }
        session = sql.SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings).getOrCreate()
        gateway = session.sparkContext._gateway
        yield session
        session.stop()
        gateway.shutdown()
        gateway.proc.stdin.close()
        gateway.proc.wait()


def tally(rows: list[Json]) -> Counter[str]:
    return Counter(json.dumps(row, default=str, sort_keys=True) for row in rows)


def executor_killer(marker: Path) -> Callable[[Iterator[Any]], Iterator[Any]]:
    """The first task that gets a batch from the flow kills the executor of this test's that it runs in."""

    def kill_once(batches: Iterator[Any]) -> Iterator[Any]:
        for batch in batches:
            yield batch
            try:
                marker.touch(exist_ok=False)
            except FileExistsError:
                continue
            # The worker's parent is Python's daemon, which the executor has started.
            executor = int(Path(f"/proc/{os.getppid()}/stat").read_text().rpartition(")")[2].split()[1])
            if b"CoarseGrainedExecutorBackend" in Path(f"/proc/{executor}/cmdline").read_bytes():
                marker.write_text("killed")
                os.kill(executor, signal.SIGKILL)

    return kill_once


@pytest.mark.parametrize("kills", [False, True], ids=["calm", "worker-killed"])
@pytest.mark.parametrize(("name", "source"), [("Decide", "customers"), ("Alerts", "calls")])
def test_the_benchmark_gives_the_records_of_a_local_run(
    spark: Any, project: Project, name: str, source: str, kills: bool
) -> None:
    if kills and sys.platform != "linux":
        pytest.skip("the executor is found through /proc")
    run(python(), ROOT / "bench/make_data.py", project.folder, "--scale", "0.01", "--orders", "0.01")
    project.cli("import", "bench.flow.json")
    project.run(name)
    expected = parquet.read_table(project.folder / f"{name.lower()}.out.parquet")
    given = json.loads((project.folder / "bench.flow.json").read_text())
    for shape in next(rule for rule in given["rules"] if rule["name"] == name)["shapes"]:
        shape.pop("data_set", None)
    scattered = spark.read.parquet(str(project.folder / f"{source}.parquet")).repartition(4)

    records, failures = on_spark.apply(flowloom.Flow(given, name), scattered)
    marker = project.folder / "marker"
    if kills:
        records = records.mapInArrow(executor_killer(marker), records.schema)
    assert expected.num_rows > 10_000
    assert tally(records.toArrow().to_pylist()) == tally(expected.to_pylist())
    assert marker.read_text() == "killed" if kills else failures.count() == 0


def assert_same_as_local(spark: Any, applied: Any, table: Any, before: Callable[[], None] = lambda: None) -> Any:
    local = applied.try_apply(table)
    frame = spark.createDataFrame(table)
    assert frame.rdd.getNumPartitions() > 1
    records, failures = on_spark.apply(applied, frame)
    before()
    assert tally(records.toArrow().to_pylist()) == tally(local.records.to_pylist())
    assert tally(failures.toArrow().to_pylist()) == tally(local.failures.drop_columns("row").to_pylist())
    return local


def test_all_that_a_flow_reads_goes_to_the_workers(spark: Any, project: Project) -> None:
    (project.folder / "cities.csv").write_text("Zip,City\n0,Gent\n1,Delft\nx,Bad\n")
    (project.folder / "model.pmml").write_text(
        '<PMML version="4.4"><DataDictionary><DataField name="Age" optype="continuous" dataType="double"/>'
        '<DataField name="y" optype="continuous" dataType="double"/></DataDictionary>'
        '<RegressionModel functionName="regression"><MiningSchema><MiningField name="Age"/>'
        '<MiningField name="y" usageType="target"/></MiningSchema><RegressionTable intercept="1">'
        '<NumericPredictor name="Age" coefficient="2"/></RegressionTable></RegressionModel></PMML>'
    )
    steps = [
        {"id": "offers", "kind": "propositions", "rule": "Offers"},
        {"id": "rest", "kind": "contact_policy", "from": "offers", "limit": 1, "outcomes": ["Clicked"]},
        {"id": "learned", "kind": "adaptive_model", "from": "rest", "rule": "Clicks"},
        {"id": "best", "kind": "prioritize", "from": "learned", "by": ".Propensity"},
        {"id": "results", "kind": "results", "from": "best"},
    ]
    decide = {"kind": "strategy", "rule": "Best", "output": "embedded"}
    respond = flow(
        "Respond",
        "Customer",
        SOURCE,
        {"id": "shown", "kind": "strategy", "rule": "Best", "store_for": "1d"},
        {"id": "out", "kind": "destination"},
    )
    teach = flow("Teach", "Response", SOURCE, {"kind": "destination", "data_set": "InteractionHistory"})
    teach["shapes"].append({"id": "learn", "kind": "destination", "from": "source0", "data_set": "AdaptiveAnalytics"})
    taken = {".Offer": "Decision.Best.Name", ".Chance": "Decision.Best.Propensity", ".Seen": "Decision.Best.Evidence"}
    project.load(
        a_class("Customer", ID="text", Zip="integer", Age="integer"),
        a_class("City", Zip="integer", City="text"),
        a_class("Vip", ID="text", Level="integer"),
        a_class(
            "Response", **dict.fromkeys(["SubjectID", "InteractionID", "Issue", "Group", "Name", "Outcome"], "text")
        ),
        {"type": "data_set", "name": "Cities", "class": "City", "kind": "file", "path": "cities.csv"},
        {"type": "data_set", "name": "Vips", "class": "Vip", "kind": "table", "keys": ["ID"]},
        {"type": "predictive_model", "name": "Value", "path": "model.pmml"},
        {"type": "propositions", "name": "Offers", "issue": "I", "group": "G", "items": [{"name": "A"}, {"name": "B"}]},
        {"type": "adaptive_model", "name": "Clicks", "class": "Customer", "predictors": [".Age"], "method": "bayes"}
        | {"positive": ["Clicked"], "negative": ["Ignored"]},
        {"type": "strategy", "name": "Best", "class": "Customer", "subject": ".ID", "shapes": steps},
        flow("Load", "Vip", SOURCE, {"kind": "destination", "data_set": "Vips"}),
        respond,
        teach,
        flow(
            "Apply",
            "Customer",
            {"id": "cities", "kind": "source", "data_set": "Cities"},
            {"id": "vips", "kind": "source", "data_set": "Vips"},
            SOURCE,
            {"kind": "merge", "secondary": "cities", "on": {".Zip": ".Zip"}},
            {"kind": "merge", "secondary": "vips", "on": {".ID": ".ID"}},
            {"kind": "predictive_model", "rule": "Value"},
            {**decide, "set": taken},
            {"kind": "set", "set": {".Row": "row_number()", ".Draw": "random()", ".At": "now()", ".Per": "9 / .Age"}},
            DESTINATION,
        ),
    )
    customers = [{"ID": f"C{n}", "Zip": n % 3, "Age": n % 90} for n in range(5000)]
    applied = flowloom.Flow(project.folder, "Apply", seed=3, now=NOW)
    assert set(applied.try_apply(pa.Table.from_pylist(customers[1:9])).records["Seen"].to_pylist()) == {0}
    project.run("Load", records=[{"ID": "C7", "Level": 2}])
    shown = project.run("Respond", records=customers[:80])
    for result in shown:
        result["Outcome"] = "Clicked" if result["Name"] == "A" and len(result["SubjectID"]) == 3 else "Ignored"
    project.run("Teach", records=json.loads(json.dumps(shown, default=float)))

    local = assert_same_as_local(spark, applied, pa.Table.from_pylist(customers), lambda: shutil.rmtree(project.folder))
    by_id = {row["ID"]: row for row in local.records.to_pylist()}
    assert [by_id["C7"][name] for name in ["City", "Level", "Score", "Seen", "Row"]] == ["Delft", 2, 15, 80, 8]
    assert {by_id[f"C{n}"]["Offer"] for n in range(10, 80)} == {"B"} and by_id["C4999"]["Offer"] == "A"
    assert Counter(local.failures["shape"].to_pylist()) == {"cities": 1, "set7": 56}


def events(*shapes: Json, **entry: Any) -> Json:
    steps = [
        {"id": "in", "kind": "events", "key": ".Key", **entry},
        {"id": "three", "kind": "window", "from": "in", "window": "tumbling", "size": 3},
        {"id": "ends", "kind": "aggregate", "from": "three", "set": {".First": "first(.Value)"}},
        {"id": "out", "kind": "emit", "from": "ends"},
    ]
    return definitions(
        a_class("Event", Key="integer", At="text", Value="integer"),
        {"type": "event_strategy", "name": "Threes", "class": "Event", "shapes": steps},
        flow("Apply", "Event", SOURCE, *shapes, {"kind": "event_strategy", "rule": "Threes"}, DESTINATION),
    )


@pytest.mark.parametrize("entry", [{"time": ".At", "time_format": "%d.%m.%Y"}, {}], ids=["pattern", "no-time"])
def test_events_are_grouped_and_sorted_as_the_flow_reads_them(spark: Any, entry: Json) -> None:
    rows = range(6000)
    table = pa.table(
        {
            "key": [None if n == 5 else "x" if n == 6 else f"{n % 7:0{n % 3 + 1}}" for n in rows],
            "AT": [f"{28 - n // 500:02}.{1 + n // 500:02}.2026" for n in rows],
            "Value": list(rows),
            "an.unread `column`": list(rows),
        }
    )
    local = assert_same_as_local(spark, flowloom.Flow(events(**entry), "Apply"), table)
    assert (local.records.num_rows, local.failures.num_rows) == (2002, 2)


def test_every_type_survives(spark: Any) -> None:
    table = pa.Table.from_pylist([FULL, EMPTY] * 1500)
    assert assert_same_as_local(spark, flow_of(TYPES), table).records.to_pylist()[:2] == [FULL, EMPTY]
    assert on_spark.apply(flow_of(TYPES), spark.createDataFrame(table).limit(0)).records.count() == 0


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ({"kind": "sort", "by": [{"value": ".At"}]}, "the shape sort1 sorts or summarizes"),
        (
            {"kind": "set", "set": {".Key": ".Key + 1"}},
            "key of the event strategy at event_strategy2 is made or changed",
        ),
        ({"kind": "http", "method": "GET", "url": "http://127.0.0.1:9/"}, "the shape http1 makes calls"),
        ({"kind": "merge", "secondary": "side", "on": {".Key": ".Key"}}, "Side is too large to copy"),
    ],
)
def test_what_cannot_be_distributed_is_refused(spark: Any, tmp_path: Path, shape: Json, message: str) -> None:
    given = events(shape)
    if "secondary" in shape:
        (tmp_path / "side.csv").write_text("Key,At,Value\n" + "1,x,1\n" * 1000)
        given["rules"][2]["shapes"].append({"id": "side", "kind": "source", "data_set": "Side"})
        given["rules"].append(
            {"type": "data_set", "name": "Side", "class": "Event", "kind": "file", "path": "side.csv"}
        )
    frame = spark.createDataFrame([], "Key long, At string, Value long")
    with pytest.raises(flowloom.Error, match=f"Apply can't run on Spark: .*{message}"):
        on_spark.apply(flowloom.Flow(given, "Apply", folder=tmp_path), frame, max_shipped_bytes=10_000)
