"""Applies Flowloom's data flows to Arrow, Polars and pandas data. `flowloom.spark` does the same on a cluster."""

from importlib import import_module
from types import ModuleType

from flowloom._flow import FailedRecords, Flow, Result
from flowloom._native import Error, __version__

__all__ = ["Error", "FailedRecords", "Flow", "Result", "__version__"]


def __getattr__(name: str) -> ModuleType:
    """`flowloom.spark` needs pyspark, so it is imported when it is first used."""
    if name != "spark":
        raise AttributeError(f"module 'flowloom' has no attribute {name!r}")
    return import_module("flowloom.spark")
