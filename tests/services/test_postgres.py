"""Tables and stores in PostgreSQL: tables of the user's own, refused rows, crashes and connections."""

import json
import random
import signal
import time
from decimal import Decimal

import pytest
from project import copy, flow, records_of
from servers.base import Certificate, wait_until
from test_shared import EVERY, EVERY_TYPE, PAIR, load, pairs

pytestmark = pytest.mark.server("postgres")


def a_class(**properties):
    return {"type": "class", "name": "Row", "properties": properties}


def failures(project):
    return [(failure["record"]["ID"], failure["message"]) for failure in project.report()["failed"]]


def skipped(project):
    return sum(shape.get("skipped", 0) for shape in project.report()["shapes"].values())


def lookup(class_name, key=".ID"):
    sources = [{"kind": "source", "id": "side", "data_set": "Remote"}, {"kind": "source", "id": "in"}]
    merge = {"kind": "merge", "from": "in", "secondary": "side", "on": {key: key}, "exclude_unmatched": True}
    return flow("Find", class_name, *sources, merge, {"kind": "destination"})


@pytest.mark.short
def test_copy_loads_every_type_and_insert_skips_what_is_there(server, project, name):
    load(project, server, name, EVERY)
    lines = [
        line.replace('"ID":', f'"ID":{index},"Was":') for index, line in enumerate(EVERY_TYPE.strip().split("\n") * 200)
    ]
    project.run("Save", records="\n".join(lines[:600]))
    project.run("Save", records="\n".join(lines))
    assert skipped(project) == 600
    assert project.run("Read") == [{**record, "ID": index} for index, record in enumerate(records_of(EVERY_TYPE) * 200)]
    price = server.rows(f"""SELECT pg_typeof("Lines")::text, "Lines"->0->'Price' FROM {name} WHERE "ID" = 2""")
    assert price == [["jsonb", Decimal("123456789012345678901234567890.12")]]
    assert server.rows("TABLE flowloom_receipts") == []


@pytest.mark.parametrize("count", [2, 600])
def test_a_table_of_the_users_gives_its_class_and_takes_its_own_records_back(server, project, name, count):
    # Only the smaller one has columns that keep `COPY` out.
    more = ", tags text[], amounts numeric(5, 1)[], at time(0), address inet, price money" if count == 2 else ""
    server.sql(f"""
        CREATE SCHEMA {name}; SET search_path = {name};
        CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE DOMAIN code AS varchar(3) CHECK (VALUE <> '');
        CREATE TABLE people (
            id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, small int2, exact numeric(7, 3), loose numeric, single real,
            code code, padded char(4), token uuid, mood mood, seen timestamp(3), born date, note json, doc jsonb,
            twice int GENERATED ALWAYS AS (small * 2) STORED {more});
        INSERT INTO people (small, exact, loose, single, code, padded, token, mood, seen, born, note, doc)
            SELECT -7, 1234.5, 0.00125, 0.1, 'é€x', 'ab', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', 'glad',
                '2026-03-01 09:30:00.123', '0001-01-01 BC', '{{"b":  1}}', '[1.10]' FROM generate_series(2, {count});
        INSERT INTO people DEFAULT VALUES;
        CREATE TABLE "Twin" (LIKE people INCLUDING ALL); CREATE VIEW seen AS TABLE people""")
    if more:
        values = r"""'{"a,\"b\\", NULL, "NULL", ""}', '{1.5}', '09:30', '10.0.0.1/8', 1.25"""
        server.sql(f"UPDATE {name}.people SET (tags, amounts, at, address, price) = ({values})")
    project.load({"type": "data_set", "name": "People", "class": "People", **server.data_set(f"{name}.People")})
    shown = project.cli("connect", "People", "--trust", "--make-class")
    assert "over TLS" in shown.stderr
    rules = json.loads(project.cli("export").stdout)["rules"]
    made, people = (next(rule for rule in rules if setting in rule) for setting in ["properties", "keys"])
    types = "integer integer decimal(3) decimal(5) double text text text text datetime date text text integer"
    types += " list(text) list(decimal(1)) text text decimal(2)" if more else ""
    assert list(made["properties"].values()) == types.split()
    assert [key.lower() for key in people["keys"]] == ["id"]
    others = [{**people, "name": rule, "table": f"{name}.{rule}"} for rule in ["Twin", "Seen"]]
    project.load(*others, copy("Copy", made["name"], "Seen", "Twin", save="upsert"))
    first = [1, -7, Decimal("1234.5"), Decimal("0.00125"), Decimal("0.1"), "é€x", "ab"]
    first += ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "glad", "2026-03-01T09:30:00.123Z", "0000-01-01"]
    assert list(project.browse("People")[0].values())[:14] == [*first, '{"b":  1}', "[1.10]", -14]
    for _ in range(2):
        project.run("Copy")
        assert server.rows(f'TABLE {name}."Twin" ORDER BY id') == server.rows(f"TABLE {name}.people ORDER BY id")


@pytest.mark.parametrize("padding", [0, 1000])
def test_a_row_that_is_refused_or_would_be_changed_fails_alone(server, project, name, padding):
    server.sql(f"""
        CREATE TABLE {name}_parents (id int PRIMARY KEY); INSERT INTO {name}_parents VALUES (1);
        CREATE TYPE {name}_mood AS ENUM ('glad');
        CREATE TABLE {name} (id int PRIMARY KEY, small int2 CHECK (small <> 13), exact numeric(4, 2), single real,
            short varchar(2) UNIQUE, note text, mood {name}_mood, moment timestamptz(0),
            parent int REFERENCES {name}_parents DEFERRABLE INITIALLY DEFERRED)""")
    types = {"Small": "integer", "Exact": "decimal(3)", "Single": "double", "Moment": "datetime", "Parent": "integer"}
    load(project, server, name, a_class(ID="integer", Short="text", Note="text", Mood="text", **types))
    bad = [
        ({"Small": 40000}, "out of range"),
        ({"Small": 13}, "check constraint"),
        ({"Exact": 1.255}, "fewer decimal places"),
        ({"Exact": 100}, "overflow"),
        ({"Single": 0.123456789}, "fewer digits"),
        ({"Short": "ab "}, "too long"),
        ({"Short": "ok"}, "unique constraint"),
        ({"Note": "a\0b"}, "NUL"),
        ({"Mood": "sad"}, "enum"),
        ({"Moment": "2026-03-01T09:30:00.5Z"}, "digits of a second"),
        ({"Parent": 2}, "foreign key"),
    ]
    good = [{"ID": 100 + number, "Exact": 1.25, "Parent": 1} for number in range(len(bad) + padding)]
    good[0]["Short"] = "ok"
    mixed = [record for index, (values, _) in enumerate(bad) for record in [good[index], {"ID": index, **values}]]
    project.run("Save", records=mixed + good[len(bad) :], code=3)
    assert [key for key, _ in failures(project)] == list(range(len(bad)))
    assert all(words in message for (_, words), (_, message) in zip(bad, failures(project), strict=True))
    assert server.rows(f"SELECT id FROM {name} ORDER BY id") == [[record["ID"]] for record in good]
    assert skipped(project) == 0


@pytest.mark.parametrize("constraint", ["", ", PRIMARY KEY (id)"])
def test_other_columns_keep_their_values_and_get_their_defaults(server, project, name, constraint):
    server.sql(f"""
        CREATE TABLE {name} (id text, n int NOT NULL DEFAULT 7 CHECK (n > 0), serial serial, owner text NOT NULL
            DEFAULT 'new' {constraint});
        INSERT INTO {name} VALUES ('b', 1, 50, 'old'), ('c', 3, 60, 'old')""")
    load(project, server, name)
    project.run("Save", records=pairs(("a", -1), ("a", None), ("b", 2), ("a", 3)), code=3)
    assert skipped(project) == 2
    project.run("Upsert", records=pairs(("b", 4), ("c", None), ("B", 5), ("b", 6), ("b", -1)), code=3)
    assert project.browse("Remote") == pairs(("B", 5), ("a", 7), ("b", 6), ("c", 3))
    assert server.rows(f"SELECT id, serial FROM {name} WHERE owner = 'old' ORDER BY 1") == [["b", 50], ["c", 60]]


@pytest.mark.parametrize("every", ["1", "100"])
def test_duplicate_keys_leave_what_saving_them_one_by_one_would(server, project, name, every):
    server.sql(f"CREATE TABLE {name} (id text PRIMARY KEY, n int NOT NULL DEFAULT 0 CHECK (n <> 13))")
    load(project, server, name)
    project.run("Save", "--checkpoint-every", every, records=pairs(("a", 13), ("a", 1), ("a", 2)), code=3)
    changes = pairs(("b", 3), ("b", 4), ("b", 13), ("c", 5), ("c", None))
    project.run("Upsert", "--checkpoint-every", every, records=changes, code=3)
    project.run("Upsert", "--checkpoint-every", every, records=pairs(("d", 6), ("d", 7), ("d", None), ("a", None)))
    assert project.browse("Remote") == pairs(("a", 1), ("b", 4), ("c", 5), ("d", 7))


def test_a_wide_table_with_a_column_that_needs_a_value_takes_updates_and_no_new_rows(server, project, name):
    columns = [f"c{number}" for number in range(150)]
    server.sql(f"""CREATE TABLE {name} (id text PRIMARY KEY, owner text NOT NULL, {" int, ".join(columns)} int NOT NULL);
        INSERT INTO {name} (id, owner, c149) VALUES ('a', 'old', 0)""")
    load(project, server, name, a_class(ID="text", **dict.fromkeys(columns, "integer")))
    project.run("Save", records=[{"ID": "b", "c149": 1}], code=3)
    assert "owner takes no null" in failures(project)[0][1]
    project.run("Upsert", records=[{"ID": "a", "c149": 2}, {"ID": "b", "c149": 3}, {"ID": "a"}], code=3)
    assert [key for key, _ in failures(project)] == ["b", "a"]
    assert server.rows(f"SELECT id, owner, c149 FROM {name}") == [["a", "old", 2]]


def test_a_missing_column_is_named_and_a_value_that_does_not_fit_fails_its_record(server, project, name):
    server.sql(
        f"CREATE TABLE {name} (id text, n numeric); INSERT INTO {name} VALUES ('a', 1.5), ('b', 2), ('c', 'NaN')"
    )
    load(project, server, name)
    assert project.run("Read", code=3) == pairs(("b", 2))
    assert [key for key, _ in failures(project)] == ["a", "c"]
    server.sql(f"ALTER TABLE {name} RENAME n TO m")
    assert "has no column N, only id, m" in project.cli("run", "Read", "--trust", code=1).stderr


@pytest.mark.parametrize(("kind", "key"), [("uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"), ("inet", "10.0.0.1/8")])
def test_a_key_that_its_column_cannot_hold_finds_nothing(server, project, name, kind, key):
    server.sql(f"CREATE TABLE {name} (id {kind} PRIMARY KEY, n int); INSERT INTO {name} VALUES ('{key}', 1)")
    load(project, server, name, PAIR, lookup("Pair"))
    assert project.run("Find", records=[{"ID": "'; --"}, {"ID": key}, {"ID": "\0"}]) == pairs((key, 1))


def test_names_stay_names(server, project, name):
    odd = 'x"); DROP TABLE y; --'
    remote = {"type": "data_set", "name": "Remote", "class": "Pair", "keys": ["ID"], "columns": {"ID": odd, "N": "v0"}}
    project.load(
        PAIR, {**remote, **server.data_set(f"{name} {odd}")}, copy("Save", "Pair", None, "Remote", save="upsert")
    )
    project.run("Save", records=pairs((odd, 1), (odd, 2)))
    assert project.browse("Remote") == pairs((odd, 2))


def test_an_activity_saves_and_deletes_in_the_order_of_its_steps(server, project, name):
    steps = [{"when": ".N > 0", "then": [{"save": "Remote"}], "otherwise": [{"delete": "Remote"}]}]
    load(project, server, name, PAIR, {"type": "activity", "name": "Keep", "class": "Pair", "steps": steps})
    project.run("Keep", records=pairs(("a", 1), ("b", 2), ("a", 0), ("b", 0), ("b", 3), ("c", 0)))
    assert project.browse("Remote") == pairs(("b", 3))


def test_a_table_is_saved_after_those_that_it_refers_to(server, project, name):
    server.sql(f"""CREATE TABLE {name}_z (id text PRIMARY KEY, n int);
        CREATE TABLE {name} (id text REFERENCES {name}_z, n int)""")
    parents = {"type": "data_set", "name": "Parents", "class": "Pair", "keys": ["ID"], **server.data_set(f"{name}_z")}
    both = copy("Both", "Pair", None, "Remote")
    both["shapes"].append({"id": "parents", "kind": "destination", "from": "source0", "data_set": "Parents"})
    load(project, server, name, PAIR, parents, both)
    project.run("Both", records=pairs(("a", 1)))
    assert project.browse("Remote") == pairs(("a", 1))


def test_a_store_forgets_on_time_and_follows_its_class(server, project, name):
    store = {"type": "data_set", "name": name, "class": "Pair", "kind": "store", "keys": ["ID"], "ttl": "1h"}
    find = json.loads(json.dumps(lookup("Pair")).replace("Remote", name))
    project.load(PAIR, {**store, "connection": server.connection()}, copy("Save", "Pair", None, name), find)

    def found(time):
        return project.run("Find", "--now", f"2020-01-01T{time}Z", records=[{"ID": "a"}, {"ID": "b"}])

    assert found("00:00:00") == []
    project.run("Save", "--now", "2020-01-01T00:00:00Z", records=pairs(("a", 1), ("b", 2), ("a", 3)))
    project.run("Save", "--now", "2020-01-01T00:30:00Z", records=pairs(("b", 4)))
    assert (found("00:59:59.999999"), found("01:00:00")) == (pairs(("a", 3), ("b", 4)), pairs(("b", 4)))
    project.load({**PAIR, "properties": {**PAIR["properties"], "More": "text"}})
    assert found("01:00:00") == [{"ID": "b", "N": 4, "More": None}]
    project.run("Save", "--now", "2020-01-01T01:00:00Z", records=[{"ID": "c", "More": "x"}])
    assert server.rows(f'SELECT "ID", "More" FROM flowloom_store_{name} ORDER BY 1') == [["b", None], ["c", "x"]]


def test_a_user_who_may_only_insert_is_told_what_else_a_run_needs(server, project, name):
    server.sql(f"CREATE DATABASE {name}; CREATE USER {name} PASSWORD 'x'")
    server.sql(f"CREATE TABLE t (id text, n int); GRANT INSERT ON t TO {name}", name)
    connection = f"postgres://{name}:x@localhost:{server.port}/{name}"
    remote = {"type": "data_set", "name": "Remote", "class": "Pair", **server.data_set("t"), "connection": connection}
    project.load(PAIR, remote, copy("Save", "Pair", None, "Remote"))
    (project.folder / "in.jsonl").write_text('{"ID": "a", "N": 1}')
    refusal = project.cli("run", "Save", "--trust", "--input", "in.jsonl", code=1).stderr
    server.sql(refusal.split("run: ")[1].split("the user")[0] + name, name)
    project.cli("run", "Save", "--trust", "--input", "in.jsonl", "--resume")
    assert server.rows("TABLE t", name) == [["a", 1]]


def load_a_file(server, project, name, count):
    """Its table has no key, so that a repeat would show."""
    source = {"type": "data_set", "name": "Local", "class": "Pair", "kind": "file", "path": "in.csv"}
    server.sql(f"CREATE TABLE {name} (id text, n int CHECK (n % 1000 <> 999))")
    load(project, server, name, PAIR, source, copy("Load", "Pair", "Local", "Remote"), keys=[])
    (project.folder / "in.csv").write_text("ID,N\n" + "".join(f"k,{number}\n" for number in range(count)))
    return ["run", "Load", "--trust", "--report", "report.json", "--checkpoint-every", "1000"]


def require_each_once(server, project, name, count):
    refused = list(range(999, count, 1000))
    assert server.rows(f"SELECT count(*) AS a, count(DISTINCT n) FROM {name}") == [[count - len(refused)] * 2]
    assert [failure["record"]["N"] for failure in project.report()["failed"]] == refused


@pytest.mark.short
def test_a_kill_between_the_servers_commit_and_the_runs_note_of_it_repeats_nothing(server, project, name):
    command = load_a_file(server, project, name, 3000)
    # The server goes on with a commit whose client has gone.
    server.sql(f"""
        CREATE TABLE IF NOT EXISTS flowloom_receipts (token text PRIMARY KEY, receipt text);
        CREATE TABLE {name}_late (n int);
        CREATE FUNCTION {name}_wait() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(1); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON {name}_late DEFERRABLE
            FOR EACH ROW EXECUTE FUNCTION {name}_wait();
        CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN SET CONSTRAINTS ALL DEFERRED; INSERT INTO {name}_late VALUES (1); RETURN NULL; END';
        CREATE TRIGGER once AFTER INSERT ON {name} FOR EACH ROW WHEN (NEW.n = 1998) EXECUTE FUNCTION {name}()""")
    run = project.start(*command)
    committing = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND query = 'COMMIT'"
    wait_until(lambda: server.rows(committing), "the commit", 20, pause=0)
    run.kill()
    run.wait()
    project.cli(*command, "--resume", code=3)
    require_each_once(server, project, name, 3000)


def test_kills_of_the_run_and_of_the_server_give_exactly_once(server, project, name):
    count, draw = 90_000, random.Random(1)
    command = load_a_file(server, project, name, count)
    for kill in range(15):
        before = server.rows(f"SELECT count(*) FROM {name}")
        run = project.start(*command, *(["--resume"] if kill else []))
        wait_until(lambda before=before: server.rows(f"SELECT count(*) FROM {name}") != before, "progress", pause=0)
        time.sleep(draw.random() / 50)
        if kill % 5 == 4:
            server.kill()
        run.kill()
        assert run.wait() == -9
        if not server.process:
            server.revive()
    project.cli(*command, "--resume", code=3)
    require_each_once(server, project, name, count)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_run_that_ends_while_a_large_parcel_is_under_way_loses_and_repeats_nothing(server, project, name, how):
    count = 400_000
    command = [*load_a_file(server, project, name, count)[:-1], "150000"]
    run = project.start(*command)
    wait_until(
        lambda: server.rows(
            f"SELECT 1 FROM pg_locks WHERE relation = '{name}'::regclass AND mode = 'RowExclusiveLock'"
        ),
        "a delivery",
        pause=0,
    )
    run.send_signal(how)
    run.wait(120)
    project.cli(*command, "--resume", code=3)
    require_each_once(server, project, name, count)


def test_passwords_and_each_sslmode(server, project, tmp_path):
    password = server.connection().split(":")[2].split("@")[0]
    server.sql("".join(f"CREATE USER {user} PASSWORD 'x';" for user in ["only_tls", "only_plain", "by_certificate"]))
    own, stranger = server.certificate, Certificate.make(tmp_path)
    (project.folder / "client.pem").write_text(own.cert.read_text() + own.key.read_text())
    cases = [
        (f"owner:{password}", "", "over TLS"),
        ("owner:${secret.PG}", "sslmode=disable", "without TLS"),
        ("owner:wrong", "", "refused the user or the password"),
        ("owner", "", "asks for a password"),
        ("only_tls:x", "sslmode=allow", "over TLS"),
        ("only_tls:x", "sslmode=disable", "pg_hba.conf"),
        ("only_plain:x", "sslmode=prefer", "without TLS"),
        ("only_plain:x", "sslmode=require", "pg_hba.conf"),
        ("only_tls:x", "sslmode=require&channel_binding=require", "over TLS"),
        ("only_tls:x", f"sslmode=require&sslrootcert={stranger.ca}", "no trusted certificate"),
        ("only_tls:x", f"sslmode=verify-ca&sslrootcert={own.ca}", "over TLS"),
        ("only_tls:x", f"sslmode=verify-full&sslrootcert={own.ca}", "over TLS"),
        ("only_tls:x", "sslmode=verify-full", "no trusted certificate"),
        ("only_tls:x", f"ca={stranger.ca}", "no trusted certificate"),
        ("by_certificate", f"sslrootcert={own.ca}&sslcert=client.pem", "over TLS"),
        ("by_certificate", f"sslrootcert={own.ca}", "does not let it in"),
        ("owner", f"host={server.folder}", "without TLS"),
        ("only_tls:x", "dbname=missing", "no such database"),
    ]
    project.env["FLOWLOOM_SECRET_PG"] = "p@ss/w:rd?%41"

    def answer(account, options, host="127.0.0.1"):
        connection = f"postgres://{account}@{host}:{server.port}/postgres?{options}"
        project.load({"type": "data_set", "name": "Remote", "kind": "table", "connection": connection})
        return "".join(project.start("connect", "Remote", "--trust").communicate())

    for account, options, expected in cases:
        assert expected in answer(account, options), (account, options)
    # The same address, by a name that the certificate lacks.
    assert "over TLS" in answer("only_tls:x", f"sslmode=verify-ca&sslrootcert={own.ca}", "[::ffff:127.0.0.1]")
    assert "another name" in answer("only_tls:x", f"sslrootcert={own.ca}", "[::ffff:127.0.0.1]")
