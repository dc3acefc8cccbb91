#!/usr/bin/env python3
"""Times `Decide` through Python, and on Spark beside the same job in Spark SQL: spark.py FOLDER [--runs 3].

FOLDER comes from make_data.py. Needs Java and `pip install ".[spark,polars]"`.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import flowloom
import flowloom.spark
import polars as pl
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

SQL = """
    SELECT SubjectID, Name, Rank, Priority
    FROM (SELECT *, row_number() OVER (PARTITION BY SubjectID ORDER BY Priority DESC) AS Rank
          FROM (SELECT /*+ BROADCAST(offers) */ CustomerID AS SubjectID, Name,
                       Value * (1 + Slope * Tenure) * if(Segment = Target, 1.5D, 1.0D) AS Priority
                FROM customers, offers
                WHERE Age >= MinAge AND Income >= MinIncome AND Country <> Barred))
    WHERE Rank <= 3"""


def seconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def through_python(flow: flowloom.Flow, folder: Path) -> None:
    customers = pq.read_table(folder / "customers.parquet")
    for count, calls in [(1, 500), (1000, 100), (customers.num_rows, 5)]:
        table = customers.slice(0, count)
        frames = {"pyarrow": table, "Polars": pl.DataFrame(table), "pandas": table.to_pandas()}
        medians = {
            name: statistics.median(seconds(partial(flow.apply, frame)) for _ in range(calls))
            for name, frame in frames.items()
        }
        print(f"{count:>9,} records: " + ", ".join(f"{name} {took * 1000:.2f} ms" for name, took in medians.items()))


def on_spark(flow: flowloom.Flow, folder: Path, out: Path, runs: int) -> None:
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1", SPARK_SCALA_VERSION="2.13")
    settings = {"spark.ui.enabled": False, "spark.ui.showConsoleProgress": False, "spark.executor.memory": "3g"}
    spark = SparkSession.builder.master("local-cluster[2,1,3072]").config(map=settings).getOrCreate()
    customers = spark.read.parquet(str(folder / "customers.parquet"))
    customers.createTempView("customers")
    spark.read.json(str(folder / "offers.json"), multiLine=True).createTempView("offers")
    jobs = {
        "Spark SQL": lambda: spark.sql(SQL),
        "Flowloom": lambda: flowloom.spark.apply(flow, customers).records,
        "an empty mapInArrow": lambda: customers.mapInArrow(lambda batches: batches, customers.schema),
    }

    def write(name: str) -> None:
        jobs[name]().write.parquet(str(out / name), mode="overwrite")

    # The first round warms up the JVMs and the Python workers, and doesn't count.
    rounds = [{name: seconds(partial(write, name)) for name in jobs} for _ in range(1 + runs)]
    spark.stop()
    medians = {name: statistics.median(each[name] for each in rounds[1:]) for name in jobs}
    for name, took in medians.items():
        print(f"{name}: {took:.2f} s ({rounds[0][name]:.2f} s the first time)")
    print(f"Flowloom is {medians['Spark SQL'] / medians['Flowloom']:.1f} times as fast as Spark SQL.")
    ours, theirs = (
        pl.read_parquet(out / name / "*.parquet").cast({"Rank": pl.Int64}).sort("SubjectID", "Rank")
        for name in ["Flowloom", "Spark SQL"]
    )
    if not ours.equals(theirs):
        sys.exit("The two have given different records.")
    print(f"Both have given the same {len(ours):,} records.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, default=3, help="with 0, Spark is left out")
    args = parser.parse_args()
    folder = args.folder.resolve()
    # DecideOne is Decide with an abstract source and destination.
    flow = flowloom.Flow(json.loads((folder / "bench.flow.json").read_text()), "DecideOne")
    through_python(flow, folder)
    if args.runs:
        with tempfile.TemporaryDirectory() as out:
            on_spark(flow, folder, Path(out), args.runs)


if __name__ == "__main__":
    main()
