"""What holds for every outside system."""

import json
import signal
import time

import pytest
from project import copy, flow, records_of
from streaming import PAIR

# The modules in servers/, by role.
TABLES = ["postgres", "opensearch", "hbase"]
STREAMS = ["kafka", "kinesis"]
FILES = ["moto", "hdfs"]


def on(*groups):
    servers = [pytest.param(name, marks=pytest.mark.server(name)) for group in groups for name in group]
    return pytest.mark.parametrize("system", servers)


LINE = {"type": "class", "name": "Line", "properties": {"Sku": "text", "Price": "decimal(2)", "Tags": "list(text)"}}
TYPES = ["text", "integer", "decimal(6)", "double", "boolean", "date", "datetime", "page(Line)", "list(Line)"]
NAMES = ["Text", "Whole", "Exact", "Float", "Flag", "Day", "Moment", "First", "Lines"]
EVERY = {"type": "class", "name": "Every", "properties": {"ID": "integer", **dict(zip(NAMES, TYPES, strict=True))}}
EVERY_TYPE = r"""
{"ID":-9223372036854775808,"Text":"","Whole":-9223372036854775808,"Exact":-0.000001,"Float":5e-324,"Flag":false,"Day":"0001-01-01","Moment":"1969-12-31T23:59:59.999999Z","First":{"Sku":null,"Price":null,"Tags":[]},"Lines":[]}
{"ID":-1,"Text":null,"Whole":null,"Exact":null,"Float":null,"Flag":null,"Day":null,"Moment":null,"First":null,"Lines":[]}
{"ID":2,"Text":" \"Zoë\" 'O\\N',\t\r\n;-- 😀 ","Whole":9007199254740993,"Exact":12345678901234567890123456789012.123456,"Float":0.1,"Flag":true,"Day":"2024-02-29","Moment":"2026-03-01T09:30:00.000001Z","First":{"Sku":"a","Price":1.10,"Tags":["x",""]},"Lines":[{"Sku":"b","Price":123456789012345678901234567890.12,"Tags":[]},{"Sku":"c","Price":0.00,"Tags":["y"]}]}
{"ID":10,"Text":"null","Whole":9223372036854775807,"Exact":0.000000,"Float":-1.7976931348623157e308,"Flag":true,"Day":"9999-12-31","Moment":"9999-12-31T23:59:59Z","First":null,"Lines":[]}
"""


def load(project, server, name, class_rule=PAIR, *more, keys=("ID",)):
    own = class_rule["name"]
    keyed = {} if server.role == "files" else {"keys": list(keys)}
    remote = {"type": "data_set", "name": "Remote", "class": own, **keyed, **server.data_set(name)}
    flows = [copy("Save", own, None, "Remote"), copy("Read", own, "Remote", None)]
    upsert = [copy("Upsert", own, None, "Remote", save="upsert")] if server.role == "table" else []
    project.load(LINE, class_rule, remote, *flows, *upsert, *more)


def pairs(*values):
    return [{"ID": key, "N": number} for key, number in values]


def deleting(class_name):
    """The rules of a flow that deletes its records from Remote."""
    activity = {"type": "activity", "name": "Remove", "class": class_name, "steps": [{"delete": "Remote"}]}
    return [activity, flow("Delete", class_name, {"kind": "source"}, {"kind": "destination", "activity": "Remove"})]


def read(project, server):
    return project.run("Read", *(["--until-idle"] if server.role == "stream" else []))


@on(TABLES, STREAMS, FILES)
def test_every_type_round_trips(system, server, project, name):
    load(project, server, name, EVERY)
    project.run("Save", records=EVERY_TYPE)
    for found in read(project, server), project.browse("Remote"):
        in_order = sorted(found, key=lambda record: record["ID"]) if server.role == "stream" else found
        assert in_order == records_of(EVERY_TYPE)


@on(TABLES, STREAMS, FILES)
def test_an_empty_source_gives_no_records(system, server, project, name):
    load(project, server, name)
    project.run("Save", records=[])
    assert read(project, server) == []


@on(TABLES, STREAMS, FILES)
def test_nothing_is_reached_without_permission(system, server, project, name):
    load(project, server, name)
    for command in ["browse", "Remote"], ["run", "Save", "--input", "-"]:
        assert "--trust" in project.cli(*command, code=1).stderr


@on(TABLES)
def test_a_null_key_fails_its_record_alone(system, server, project, name):
    load(project, server, name)
    project.run("Save", records=pairs(("a", 1), (None, 2), ("b", 3)), code=3)
    assert [failure["record"] for failure in project.report()["failed"]] == pairs((None, 2))
    assert project.browse("Remote") == pairs(("a", 1), ("b", 3))


@on(STREAMS)
def test_a_stream_keeps_null_and_duplicate_keys_and_each_keys_order(system, server, project, name):
    load(project, server, name)
    written = pairs(*((["a", "b", None][number % 3], number) for number in range(60)))
    project.run("Save", records=written)
    found = read(project, server)
    assert sorted(found, key=lambda record: record["N"]) == written
    for key in "ab":
        assert [record for record in found if record["ID"] == key] == [it for it in written if it["ID"] == key]


@on(TABLES)
def test_of_duplicate_keys_the_first_is_inserted_and_the_last_upserted(system, server, project, name):
    load(project, server, name)
    project.run("Save", records=pairs(("b", 1), ("a", 2), ("b", 3)))
    project.run("Save", records=pairs(("a", 4), ("B", 5)))
    assert project.browse("Remote") == pairs(("B", 5), ("a", 2), ("b", 1))
    project.run("Upsert", records=pairs(("a", 6), ("c", 7), ("a", None), ("c", 9)))
    assert project.browse("Remote") == pairs(("B", 5), ("a", None), ("b", 1), ("c", 9))


@on(TABLES)
def test_a_merge_reads_by_whole_keys_and_by_the_first_key(system, server, project, name):
    def lookup(rule, on):
        merge = {"kind": "merge", "from": "in", "secondary": "side", "on": on, "exclude_unmatched": True}
        sources = [{"kind": "source", "id": "side", "data_set": "Remote"}, {"kind": "source", "id": "in"}]
        return flow(rule, "Pair", *sources, {**merge, "set": {".Found": "Secondary.N"}}, {"kind": "destination"})

    lookups = [lookup("Whole", {".ID": ".ID", ".N": ".N"}), lookup("First", {".ID": ".ID"})]
    load(project, server, name, PAIR, *lookups, keys=["ID", "N"])
    odd = ["a", "ab", "a/b?c,d*", "é 1%", ".."]
    project.run("Save", records=pairs(*((key, number) for key in odd for number in [10, -1, 2])))
    asked = pairs(*((key, 2) for key in [*odd, "A", "missing", None, "a"]))
    assert [(it["ID"], it["Found"]) for it in project.run("Whole", records=asked)] == [(key, 2) for key in [*odd, "a"]]
    expected = [(key, number) for key in [*odd, "a"] for number in [-1, 2, 10]]
    assert [(it["ID"], it["Found"]) for it in project.run("First", records=asked)] == expected


@on(TABLES, STREAMS, FILES)
def test_a_run_outlasts_a_server_that_goes_and_comes_back(system, server, project, name):
    count = 3000
    source = {"type": "data_set", "name": "Local", "class": "Pair", "kind": "file", "path": "in.jsonl"}
    load(project, server, name, PAIR, source, copy("Load", "Pair", "Local", "Remote"))
    written = pairs(*((f"k{number:05}", number) for number in range(count)))
    (project.folder / "in.jsonl").write_text("".join(json.dumps(record) + "\n" for record in written))
    run = project.start("run", "Load", "--trust", "--checkpoint-every", "100")
    project.wait_for_checkpoint()
    run.send_signal(signal.SIGSTOP)
    server.kill()
    try:
        run.send_signal(signal.SIGCONT)
        time.sleep(2)
        assert run.poll() is None, run.stderr.read()
    finally:
        server.revive()
    assert run.wait(300) == 0, run.stderr.read()
    found = read(project, server)
    assert list({record["ID"]: record for record in sorted(found, key=lambda record: record["N"])}.values()) == written
    assert len(found) == count or (server.role == "stream" and not server.exactly_once)


@on(TABLES, STREAMS, FILES)
def test_records_stay_attached_through_renames(system, server, project, name):
    # Without a name of its own, the table, topic or index goes by the data set's.
    settings = {key: value for key, value in server.data_set(name).items() if value != name}
    keyed = {} if server.role == "files" else {"keys": ["ID"]}
    remote = {"type": "data_set", "name": name, "class": "Order", **keyed, **settings}
    order = {"type": "class", "name": "Order", "properties": {"ID": "text", "N": "integer", "First": "page(Line)"}}
    project.load(LINE, order, remote, copy("Save", "Order", None, name), copy("Read", "Order", name, None))
    project.run("Save", records=[{"ID": "a", "N": 1, "First": {"Sku": "x"}}])
    for old, new in (name, "Renamed"), ("Order.N", "Count"), ("Order.ID", "Key"), ("Line.Sku", "Code"):
        project.cli("rename", old, new, "--yes")
    first = {"Key": "a", "Count": 1, "First": {"Code": "x", "Price": None, "Tags": []}}
    assert read(project, server) == [first]
    second = {**first, "Key": "b"}
    project.run("Save", records=[first, second] if server.role != "stream" else [second])
    assert sorted(read(project, server), key=lambda record: record["Key"]) == [first, second]
