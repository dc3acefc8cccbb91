"""Applies Flowloom's data flows to Arrow, Polars and pandas data. `flowloom.spark` does the same on a cluster."""

from flowloom._flow import FailedRecords, Flow, Result
from flowloom._native import Error, __version__

__all__ = ["Error", "FailedRecords", "Flow", "Result", "__version__"]
