"""What the host does for every connection, shown on PostgreSQL."""

import signal
from urllib.parse import quote

import pytest
from package import definitions, flowloom, pa
from project import copy, flow
from servers.base import wait_until
from servers.postgres import PASSWORD
from test_postgres import lookup
from test_shared import PAIR, pairs

pytestmark = pytest.mark.server("postgres")


def table(rule, connection, name):
    settings = {"kind": "table", "keys": ["ID"], "connection": connection, "table": name}
    return {"type": "data_set", "name": rule, "class": "Pair", **settings}


def test_tables_of_one_name_stay_apart_when_an_option_or_the_user_chooses_where_they_are(server, project, name):
    server.sql(f"""
        CREATE DATABASE {name}; CREATE SCHEMA {name}_path;
        CREATE USER {name} PASSWORD '{PASSWORD}'; CREATE SCHEMA AUTHORIZATION {name};
        SET ROLE {name}; CREATE TABLE {name} (id text, n int)""")
    connections = {
        "Plain": server.connection(),
        "Database": server.connection(options=f"?dbname={name}"),
        "Path": server.connection(options=f"?options=-csearch_path%3D{name}_path"),
        "User": server.connection(user=name),
    }
    ends = [{"kind": "destination", "from": "in", "data_set": rule} for rule in connections]
    tables = [table(rule, connection, name) for rule, connection in connections.items()]
    project.load(PAIR, *tables, flow("Save", "Pair", {"kind": "source", "id": "in"}, *ends))
    project.run("Save", records=pairs(("a", 1)))
    found = [server.rows(f"TABLE {schema}.{name}") for schema in ["public", f"{name}_path", name]]
    assert [*found, server.rows(f"TABLE {name}", name)] == [[["a", 1]]] * 4


def test_a_run_reads_its_own_writes_through_another_spelling_of_the_connection(server, project, name):
    other = server.connection("", options="?dbname=postgres&application_name=other")
    merge = {"kind": "merge", "from": "in", "secondary": "side", "on": {".ID": ".ID"}, "set": {".N": "Secondary.N + 1"}}
    sources = [{"kind": "source", "id": "side", "data_set": "Read"}, {"kind": "source", "id": "in"}]
    count = flow("Count", "Pair", *sources, merge, {"kind": "destination", "data_set": "Saved", "save": "upsert"})
    project.load(PAIR, table("Read", other, name), table("Saved", server.connection(), name), count)
    project.run("Count", records=pairs(("a", 1), ("a", 1), ("a", 1)))
    assert server.rows(f"TABLE {name}") == [["a", 3]]


@pytest.mark.parametrize("command", [["run", "Read"], ["browse", "Slow"]])
def test_a_stop_ends_a_query_that_takes_long(server, project, name, command):
    def is_going():
        return server.rows(f"SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND query LIKE '%{name}%'")

    server.sql(f"""CREATE VIEW {name} AS SELECT 'a' AS id, 1 AS n FROM pg_sleep(1000)""")
    project.load(PAIR, table("Slow", server.connection(), name), copy("Read", "Pair", "Slow", None))
    run = project.start(*command, "--trust")
    wait_until(is_going, "the query")
    run.send_signal(signal.SIGINT)
    run.wait(60)
    wait_until(lambda: not is_going(), "the server to give up the query", 60)


def test_a_reports_parameters_have_the_same_values_on_the_server(server, project, name):
    server.sql(f"CREATE TABLE {name} AS SELECT 'k' || n AS id, n FROM generate_series(1, 9) AS n")

    def least(default):
        return {"parameters": {"Least": {"type": "integer", **({"default": default} if default else {})}}}

    def numbers(report_default, *options):
        report = {"type": "report", "name": "Some", "data_set": "Remote", "filter": ".N >= Param.Least", "limit": 2}
        show = flow("Show", "Pair", {"kind": "source", "report": "Some"}, {"kind": "destination"})
        project.load(PAIR, table("Remote", server.connection(), name), report | least(report_default), show | least(7))
        return [record["N"] for record in project.run("Show", *options)]

    assert [numbers(3), numbers(None), numbers(3, "--param", "Least=5")] == [[3, 4], [7, 8], [5, 6]]


def test_a_socket_may_stand_in_the_place_of_the_host(server, project, name):
    connection = f"postgresql://owner@{quote(str(server.folder), safe='')}:{server.port}/postgres"
    project.load(PAIR, table("Remote", connection, name), copy("Save", "Pair", None, "Remote"))
    project.run("Save", records=pairs(("a", 1)))
    assert server.rows(f"TABLE {name}") == [["a", 1]]


def test_a_store_and_a_report_stay_attached_through_renames(server, project, name):
    store = {"type": "data_set", "name": name, "class": "Pair", "kind": "store", "keys": ["ID"]}
    rules = [store | {"connection": server.connection()}, table("Table", server.connection(), name)]
    report = {"type": "report", "name": "Top", "data_set": "Table", "filter": ".N > 1", "columns": {".All": "sum(.N)"}}
    ends = [{"kind": "destination", "from": "in", "data_set": rule} for rule in [name, "Table"]]
    project.load(PAIR, *rules, report, flow("Save", "Pair", {"kind": "source", "id": "in"}, *ends))
    project.run("Save", records=pairs(("a", 1), ("b", 2)))
    for old, new in (name, "Store"), ("Pair.N", "Count"), ("Pair.ID", "Key"):
        project.cli("rename", old, new, "--yes")
    project.run("Save", records=[{"Key": "c", "Count": 3}])
    assert project.browse("Store") == [{"Key": key, "Count": count} for count, key in enumerate("abc", 1)]
    assert project.browse("Top") == [{"All": 5}]
    assert server.rows(f"SELECT count(*) FROM flowloom_store_{name}") == [[3]]


def test_no_password_is_shipped_to_spark(server, tmp_path, name):
    server.sql(f"CREATE TABLE {name} AS SELECT 'a' AS id, 1 AS n")
    rules = definitions(PAIR, table("Remote", server.connection(), name), lookup("Pair"))
    engine = flowloom.Flow(rules, "Find", trust=True, folder=tmp_path)._engine
    packed, _ = engine.pack(1 << 20)
    assert quote(PASSWORD, safe="").encode() not in packed
    found, _ = engine.unpack(packed).run([pa.table({"ID": ["a"], "N": [None]})], threads=1).collect()
    assert pa.table(found).to_pylist() == pairs(("a", 1))
