#!/usr/bin/env python3
"""One workload on one peer: peers.py FOLDER duckdb|polars etl|decide|alerts.

Writes FOLDER/<workload>.<peer>.parquet and prints the seconds of work, without interpreter start and imports.
"""

import json
import os
import sys
import time
from pathlib import Path

SQL = {
    "etl": """
        SELECT OrderID, CustomerID, Day, Country, Price * Quantity AS Total, if(Age < 30, 'young', Segment) AS Band
        FROM read_csv('orders.csv', types = {'Price': 'DECIMAL(12,2)'}) JOIN 'customers.parquet' USING (CustomerID)
        WHERE Status = 'paid' AND Quantity >= 2""",
    "decide": """
        SELECT CustomerID AS SubjectID, Name, Priority,
               row_number() OVER (PARTITION BY CustomerID ORDER BY Priority DESC) AS Rank
        FROM (SELECT CustomerID, Name, Value * (1 + Slope * Tenure) * if(Segment = Target, 1.5, 1.0) AS Priority
              FROM 'customers.parquet', 'offers.json'
              WHERE Age >= MinAge AND Income >= MinIncome AND Country <> Barred)
        QUALIFY Rank <= 3""",
    "alerts": """
        SELECT CustomerID, "At", count(*) OVER w AS Drops, max(Seconds) OVER w AS Longest
        FROM 'calls.parquet' WHERE Dropped
        WINDOW w AS (PARTITION BY CustomerID ORDER BY epoch_us("At") RANGE 3599999999 PRECEDING)
        QUALIFY Drops >= 5""",
}


def with_duckdb(workload: str, out: str) -> float:
    import duckdb

    start = time.perf_counter()
    duckdb.sql("SET preserve_insertion_order = false")
    duckdb.sql(f"COPY ({SQL[workload]}) TO '{out}' (COMPRESSION snappy)")
    return time.perf_counter() - start


def with_polars(workload: str, out: str) -> float:
    import polars as pl
    from polars import col

    start = time.perf_counter()
    customers = pl.scan_parquet("customers.parquet")
    if workload == "etl":
        plan = (
            pl.scan_csv("orders.csv", schema_overrides={"Price": pl.Decimal(12, 2), "Day": pl.Date})
            .filter(col.Status == "paid", col.Quantity >= 2)
            .join(customers, on="CustomerID")
            .select(
                "OrderID",
                "CustomerID",
                "Day",
                "Country",
                Total=col.Price * col.Quantity,
                Band=pl.when(col.Age < 30).then(pl.lit("young")).otherwise(col.Segment),
            )
        )
    elif workload == "decide":
        plan = (
            customers.join(pl.LazyFrame(json.loads(Path("offers.json").read_text())), how="cross")
            .filter(col.Age >= col.MinAge, col.Income >= col.MinIncome, col.Country != col.Barred)
            .select(
                "Name",
                SubjectID="CustomerID",
                Priority=col.Value
                * (1 + col.Slope * col.Tenure)
                * pl.when(col.Segment == col.Target).then(1.5).otherwise(1.0),
            )
            .with_columns(Rank=col.Priority.rank("ordinal", descending=True).over("SubjectID"))
            .filter(col.Rank <= 3)
        )
    else:
        plan = (
            pl.scan_parquet("calls.parquet")
            .filter(col.Dropped)
            .rolling("At", period="1h", group_by="CustomerID")
            .agg(Drops=pl.len(), Longest=col.Seconds.max())
            .filter(col.Drops >= 5)
        )
    plan.sink_parquet(out, compression="snappy", maintain_order=False)
    return time.perf_counter() - start


if __name__ == "__main__":
    folder, peer, workload = sys.argv[1:]
    os.chdir(folder)
    print({"duckdb": with_duckdb, "polars": with_polars}[peer](workload, f"{workload}.{peer}.parquet"))
