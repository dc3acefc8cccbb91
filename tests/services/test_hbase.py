"""HBase, against a stand-in for its REST gateway."""

import pytest
from project import copy
from servers.base import Certificate
from servers.hbase import MOST_CELL_BYTES, Table
from servers.relay import Relay
from test_shared import PAIR, deleting, load, pairs

pytestmark = pytest.mark.server("hbase")

PERSON = {"type": "class", "name": "Person", "properties": {"ID": "text", "Name": "text", "Rich": "boolean"}}
ODD = ["schema", "scanner", "multiget", "a", "a*", "a,b", "a/cf:N", "%61", "a+b", "a b", "..", "é😀", "k" * 9000]


def test_odd_row_keys_mean_only_their_own_rows(server, project, name):
    load(project, server, name, PAIR, *deleting("Pair"))
    for _ in range(2):
        project.run("Save", records=pairs(*((key, 1) for key in ODD)))
    project.run("Upsert", records=pairs(*((key, None) for key in ODD if key != "a")))
    assert project.browse("Remote") == pairs(*((key, 1 if key == "a" else None) for key in sorted(ODD)))
    project.run("Delete", records=pairs(*((key, None) for key in ODD if key != "a")))
    assert server.gateway.tables[name].rows == {b"a": {b"cf:N": b"1"}}
    assert not server.gateway.scanners


def test_keys_and_cells_are_text_that_the_shell_can_read(server, project, name):
    types = {"A": "text", "B": "integer", "Sum": "decimal(2)", "Ok": "boolean", "At": "datetime", "Tags": "list(text)"}
    load(project, server, name, {"type": "class", "name": "Wide", "properties": types}, keys=["A", "B"])
    project.run("Save", records=[{"A": "x|y", "B": -7, "Sum": 1.5, "Ok": True, "At": "2026-03-01T10:00:00+01:00"}])
    cells = {b"cf:Sum": b"1.50", b"cf:Ok": b"true", b"cf:At": b"2026-03-01T09:00:00Z", b"cf:Tags": b"[]"}
    assert server.gateway.tables[name].rows == {rb"x\|y|-7": cells}


def test_an_upsert_clears_nulls_and_keeps_the_cells_of_others(server, project, name):
    row = {b"info:name": b"Ann", b"flags:rich": b"true", b"info:other": b"\x00\x01"}
    server.gateway.tables[name] = Table(["flags", "info"], {b"1": row})
    remote = {"type": "data_set", "name": "Remote", "class": "Person", "keys": ["ID"], **server.data_set(name)}
    project.load(PERSON, remote, copy("Upsert", "Person", None, "Remote", save="upsert"))
    assert "They are flags, info" in project.cli("browse", "Remote", "--trust", code=1).stderr
    project.load({**remote, "columns": {"Name": "info:name", "Rich": "flags:rich"}})
    project.run("Upsert", records=[{"ID": "1", "Name": "", "Rich": None}])
    assert server.gateway.tables[name].rows == {b"1": {b"info:name": b"", b"info:other": b"\x00\x01"}}
    assert project.browse("Remote") == [{"ID": "1", "Name": "", "Rich": None}]


def test_a_record_that_hbase_refuses_or_that_does_not_fit_fails_alone(server, project, name):
    load(project, server, name, PERSON)
    names = {"a": "x", "": "x", "b": "x" * (MOST_CELL_BYTES + 1), "c": "x"}
    project.run("Save", records=[{"ID": key, "Name": value} for key, value in names.items()], code=3)
    assert sorted(it["record"]["ID"] for it in project.report()["failed"]) == ["", "b"]
    server.gateway.tables[name].rows |= {b"d": {b"cf:Rich": b"perhaps"}, b"\xff": {b"cf:Name": b"x"}}
    assert [record["ID"] for record in project.run("Read", code=3)] == ["a", "c"]
    assert "perhaps" in project.report()["failed"][0]["message"]


def test_a_scan_joins_rows_across_pages_and_outlasts_lost_scanners(server, project, name):
    rows = {f"{key:05}".encode(): {b"cf:A": b"", b"cf:B": b"", b"cf:N": str(key).encode()} for key in range(7000)}
    server.gateway.tables[name] = Table(["cf"], rows)
    server.gateway.scanner_faults = [(404, "Not found"), (204, ""), (503, "Unavailable")]
    load(project, server, name)
    assert project.run("Read") == pairs(*((f"{key:05}", key) for key in range(7000)))
    assert not server.gateway.scanner_faults


def test_the_class_is_made_from_a_sample_over_tls(server, project, name):
    rows = {
        b"1": {b"d:zip": b"00420", b"d:sum": b"1.50", b"d:n": b"3", b"d:raw": b"\x00\x00\x00\x01"},
        b"2": {b"d:zip": b"12345", b"d:sum": b"2.25", b"d:tags": b'["a"]'},
    }
    server.gateway.tables[name] = Table(["d"], rows)
    relay = Relay(server.port, Certificate.make(project.folder)).open()
    remote = {"type": "data_set", "name": "Remote", "class": "Pair", "keys": ["ID"], **server.data_set(name)}
    project.load(PAIR, {**remote, "connection": f"localhost:{relay.port}?ca=ca.pem"})
    said = project.cli("connect", "Remote", "--trust", "--make-class").stderr
    assert "HBase 2.6.4, over TLS" in said and "d:raw is left out" in said
    first = project.cli("browse", "Remote", "--trust").stdout.splitlines()[0]
    relay.close()
    assert first == '{"RowKey":"1","n":3,"sum":1.50,"zip":"00420","tags":[]}'
