"""A report gives the same records on PostgreSQL as on the project's own table, and lets the server do the work."""

import random

import pytest
from project import copy

pytestmark = pytest.mark.server("postgres")

TYPES = {"Name": "text", "Age": "integer", "Pay": "decimal(2)", "Rate": "double", "Kept": "boolean", "Day": "date"}
PERSON = {"type": "class", "name": "Person", "properties": {"ID": "text", **TYPES, "Seen": "datetime"}}
VALUES = {
    "Name": ["ann", "Ann", "Bob", "é", "", "5%", "5_", "a\\", "😀", "\uffff"],
    "Age": [-1, 0, 30, 41],
    "Pay": [0, 1.5, -20.25],
    "Rate": [0.1, -3.5, 1e300],
    "Kept": [True, False],
    "Day": ["1999-12-31", "2026-03-01"],
    "Seen": ["2026-03-01T09:30:00Z", "2026-03-01T23:59:59.5Z"],
}
FILTERS = [
    '.Name == "ann"',
    '.Name != "ann" && .Age >= 30',
    '!(.Name < "a") || .Pay > 1.49',
    '.Name in ["Bob", "é"] || .Name == null',
    'starts_with(.Name, "5%") || ends_with(.Name, "\\\\") || contains(.Name, "_")',
    "!.Kept && .Rate <= 0.1 && is_empty(.Name)",
]
TOTALS = {".N": "count()", ".Named": "count(.Name)", ".Years": "sum(.Age)", ".Cost": "sum(.Pay)"}
TOTALS |= {f".{total}{name}": f"{total}(.{name})" for total in ["min", "max"] for name in VALUES if name != "Kept"}
PUSHED = [
    *({"filter": condition} for condition in FILTERS),
    *(
        {"sort": [{"value": f".{name}", "descending": index % 2 == 0}], "limit": 40}
        for index, name in enumerate(VALUES)
    ),
    {"filter": FILTERS[1], "limit": 3},
    *({"group_by": [f".{name}"], "columns": TOTALS} for name in VALUES if name != "Rate"),
    {"filter": FILTERS[2], "group_by": [".Kept", ".Name"], "sort": [{"value": ".Name"}], "limit": 5},
    {"filter": ".Age > 100", "columns": TOTALS},
    {"filter": ".Age > 100", "group_by": [".Name"], "columns": TOTALS},
]
KEPT_BACK = [
    {"filter": "length(.Name) == 3", "limit": 3},
    {"filter": '.Name != "\\u0000"', "group_by": [".Kept"], "columns": TOTALS},
    {"columns": {".Rates": "sum(.Rate)", ".Mean": "avg(.Age)"}},
]


def report(project, data_set, settings, code=0):
    reading = copy("Show", "Person", None, None)
    reading["shapes"][0]["report"] = "Report"
    project.load({"type": "report", "name": "Report", "data_set": data_set, **settings}, reading)
    return project.run("Show", code=code)


def tables(server, name, keys):
    table = {"type": "data_set", "class": "Person", "kind": "table", "keys": keys}
    return [PERSON, {**table, "name": "Local"}, {**table, "name": "Remote", **server.data_set(name)}]


@pytest.mark.parametrize("keys", [["ID"], ["ID", "Other"]])
def test_what_is_pushed_down_gives_the_same_records(server, project, name, keys):
    draw = random.Random(2)
    people = [{key: draw.choice([*values, None]) for key, values in VALUES.items()} for _ in range(300)]
    people = [{"ID": f"{draw.choice('aAbBé')}{number}", "Other": 1, **it} for number, it in enumerate(people)]
    _, *data_sets = tables(server, name, keys)
    person = {**PERSON, "properties": {**PERSON["properties"], "Other": "integer"}}
    project.load(person, *data_sets, *(copy(f"To{it}", "Person", None, it) for it in ["Local", "Remote"]))
    for data_set in "Local", "Remote":
        project.run(f"To{data_set}", records=people)
    server.sql("CREATE EXTENSION IF NOT EXISTS pg_stat_statements")
    for settings in PUSHED + KEPT_BACK:
        server.sql("SELECT pg_stat_statements_reset()")
        assert report(project, "Remote", settings) == report(project, "Local", settings), settings
        [[rows]] = server.rows(f"SELECT sum(rows) FROM pg_stat_statements WHERE query LIKE '%{name}%'")
        assert (rows < len(people)) == (settings in PUSHED), settings


def test_a_row_that_does_not_fit_is_neither_counted_nor_given_a_place(server, project, name):
    server.sql(f"""
        CREATE TABLE {name} (id text, name text, age int, pay numeric, rate real, kept bool, day date, seen timestamp);
        INSERT INTO {name} (id, age, pay, day) VALUES ('a', 1, 1.234, NULL), ('b', 2, 1, 'infinity'), ('c', 3, 1, NULL)""")
    project.load(*tables(server, name, ["ID"]))
    assert [it["ID"] for it in report(project, "Remote", {"sort": [{"value": ".Age"}], "limit": 1}, code=3)] == ["c"]
    assert report(project, "Remote", {"columns": {".Years": "sum(.Age)"}}, code=3) == [{"Years": 3}]
    assert [list(failure["record"]) for failure in project.report()["failed"]] == [list(PERSON["properties"])] * 2


def test_a_reports_own_sql_can_only_read(server, project, name):
    server.sql(f"""
        CREATE TABLE {name} (n serial); INSERT INTO {name} VALUES (1), (2);
        CREATE FUNCTION {name}() RETURNS int LANGUAGE sql AS 'DELETE FROM {name} RETURNING n'""")
    project.load({"type": "class", "name": "Total", "properties": {"N": "integer", "All": "list(integer)"}})

    def browse(sql, code=0):
        project.load({"type": "report", "name": "Own", "class": "Total", "connection": server.connection(), "sql": sql})
        return project.cli("browse", "Own", "--trust", code=code)

    query = f"SELECT n * 2 AS n, ARRAY[n, 0] AS all, 1 AS n FROM {name} ORDER BY {name}.n DESC -- doubled\n;"
    assert browse(query).stdout.split() == ['{"N":4,"All":[2,0]}', '{"N":2,"All":[1,0]}']
    rest = "AS n, NULL AS all"
    for sql in [
        f"DELETE FROM {name}",
        f"DELETE FROM {name} RETURNING n {rest}",
        f"WITH gone AS (DELETE FROM {name} RETURNING n) SELECT n {rest} FROM gone",
        f"SELECT 1 {rest}; COMMIT; DELETE FROM {name}",
        f"SELECT {name}() {rest}",
        f"SELECT nextval('{name}_n_seq') {rest}",
    ]:
        assert "read-only" in browse(sql, code=1).stderr, sql
    assert "no column All" in browse("SELECT 1 AS n", code=1).stderr
    assert server.rows(f"TABLE {name}") == [[1], [2]]
