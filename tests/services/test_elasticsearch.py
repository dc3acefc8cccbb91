"""Elasticsearch's API, against OpenSearch."""

import json
import random
import threading
from base64 import b64encode
from contextlib import contextmanager
from decimal import Decimal
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from project import copy, flow
from servers.base import Certificate
from servers.relay import Relay
from test_postgres import lookup
from test_shared import PAIR, deleting, load, pairs

pytestmark = pytest.mark.server("opensearch")


def class_of(name, **properties):
    return {"type": "class", "name": name, "properties": properties}


def remote(server, index, class_name="Pair", keys=("ID",), **more):
    own = {"type": "data_set", "name": "Remote", "class": class_name, "keys": list(keys)}
    return {**own, **server.data_set(index), **more}


def sources(server, index):
    return {hit["_id"]: hit["_source"] for hit in server.request("GET", f"{index}/_search?size=100")["hits"]["hits"]}


@contextmanager
def front(server, intercept):
    """A proxy. `intercept` is given each request and a way to pass a body on, and gives a status and a body."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            def pass_on(body):
                connection = HTTPConnection("127.0.0.1", server.port)
                connection.request(self.command, self.path, body, {"content-type": "application/json"})
                reply = connection.getresponse()
                return reply.status, reply.read()

            status, body = intercept(self, self.rfile.read(int(self.headers.get("content-length", 0))), pass_on)
            self.send_response(status)
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_PUT = do_POST = do_DELETE = answer

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield proxy.server_port
        proxy.shutdown()


def test_a_scan_and_a_report_go_past_ten_thousand_in_order(server, project, name):
    count = 12_500
    server.request("PUT", name, {"settings": {"number_of_shards": 3}})
    server.fill(name, pairs(*((f"k{number * 7 % count:05}", number * 7 % count) for number in range(count))))
    report = {"type": "report", "name": "Most", "data_set": "Remote", "filter": ".N >= 100", "limit": 11_000}
    load(project, server, name, PAIR, {**report, "sort": [{"value": ".N", "descending": True}]})
    assert [record["N"] for record in project.run("Read")] == list(range(count))
    assert [record["N"] for record in project.browse("Most")] == list(range(count - 1, count - 11_001, -1))
    assert [it["search"]["scroll_current"] for it in server.request("GET", f"{name}/_stats")["_all"].values()] == [0, 0]


def test_a_read_by_key_keeps_to_an_aliass_filter(server, project, name):
    load(project, server, name)
    project.run("Save", records=pairs(("a", 1), ("b", 2)))
    server.request("PUT", f"{name}/_alias/{name}-some", {"filter": {"term": {"N": 2}}})
    project.load(remote(server, f"{name}-some"), lookup("Pair"))
    assert project.run("Find", records=pairs(("a", None), ("b", None))) == pairs(("b", 2))


TRAPS = {
    "Plain": ("text", {"type": "keyword"}),
    "Words": ("text", {"type": "text"}),
    "Folded": ("text", {"type": "keyword", "normalizer": "lowercase"}),
    "Short": ("text", {"type": "text", "fields": {"raw": {"type": "keyword", "ignore_above": 3}}}),
    "Filled": ("text", {"type": "keyword", "null_value": "b"}),
    "Whole": ("integer", {"type": "long"}),
    "Single": ("double", {"type": "float"}),
    "Cut": ("decimal(2)", {"type": "long"}),
    "Scaled": ("decimal(2)", {"type": "scaled_float", "scaling_factor": 10}),
    "Moment": ("datetime", {"type": "date"}),
    "Flag": ("boolean", {"type": "boolean"}),
}
VALUES = {
    "text": ["", "a", "A", "a b", "b", "abcdef", "a*?\\", "é", "😀", "\uff5e", "zzzz"],
    "integer": [-(2**63), -1, 0, 2**53, 2**53 + 1, 2**63 - 1],
    "double": [-0.0, 0.0, 0.1, 0.10000000001, 16777216.0, 16777217.0, -3.5],
    "decimal(2)": [-1.99, -1.0, 0.04, 0.05, 1.0, 1.01, 1.99],
    "datetime": [
        f"{second}.{part}Z"
        for second in ["1969-12-31T23:59:59", "2026-03-01T09:30:00"]
        for part in ["0", "0001", "0009", "001"]
    ],
    "boolean": [True, False],
}


def random_test(chance, depth=0):
    if depth < 2 and chance.random() < 0.35:
        first, second = random_test(chance, depth + 1), random_test(chance, depth + 1)
        return chance.choice([f"({first} && {second})", f"({first} || {second})", f"!({first})"])
    field = chance.choice(list(TRAPS))
    kind = TRAPS[field][0]
    value = json.dumps(chance.choice([it for it in VALUES[kind] if it != -(2**63)]), ensure_ascii=False)
    value = f"datetime({value})" if kind == "datetime" else value
    tests = [f".{field} {sign} {value}" for sign in (["==", "!="] + ["<", "<=", ">", ">="] * (kind != "boolean"))]
    tests += [
        f"{function}(.{field}, {value})" for function in ["starts_with", "ends_with", "contains"] if kind == "text"
    ]
    return chance.choice([*tests, f".{field} == null"])


def test_reports_give_what_they_give_on_a_file_whatever_the_mapping(server, project, name):
    chance = random.Random(1)
    records = [
        {"ID": number, **{field: chance.choice([*VALUES[kind], None]) for field, (kind, _) in TRAPS.items()}}
        for number in range(300)
    ]
    server.request("PUT", name, {"mappings": {"properties": {field: it for field, (_, it) in TRAPS.items()}}})
    server.fill(name, chance.sample(records, len(records)))
    (project.folder / "in.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    trap = class_of("Trap", ID="integer", **{field: kind for field, (kind, _) in TRAPS.items()})
    local = {"type": "data_set", "name": "Local", "class": "Trap", "kind": "file", "path": "in.jsonl"}
    reports = [{"filter": random_test(chance)} for _ in range(70)]
    for field in TRAPS:
        for descending in True, False:
            top = {"sort": [{"value": f".{field}", "descending": descending}], "limit": chance.choice([1, 40, 90])}
            reports.append(top | chance.choice([{}, {"filter": random_test(chance)}]))
    rules = [
        {"type": "report", "name": f"{side}{number}", "data_set": side, **report}
        for number, report in enumerate(reports)
        for side in ["Local", "Remote"]
    ]
    project.load(trap, local, remote(server, name, "Trap"), *rules)
    for number, report in enumerate(reports):
        assert project.browse(f"Remote{number}") == project.browse(f"Local{number}"), report


def test_a_report_fetches_little_more_than_it_gives(server, project, name):
    server.fill(name, pairs(*((f"k{number}", number) for number in range(4000))))
    relay = Relay(server.port).open()
    top = {"filter": ".N < 3000", "sort": [{"value": ".N", "descending": True}], "limit": 2}
    reports = {"Top": top, "One": {"filter": '.ID == "k7"'}, "Start": {"filter": 'starts_with(.ID, "k399")'}}
    rules = [{"type": "report", "name": own, "data_set": "Remote", **report} for own, report in reports.items()]
    project.load(PAIR, remote(server, name, connection=f"127.0.0.1:{relay.port}"), *rules)
    found = [[record["N"] for record in project.browse(report)] for report in reports]
    relay.close()
    assert found == [[2999, 2998], [7], [399, *range(3990, 4000)]]
    assert relay.answered < 20_000


@pytest.mark.parametrize("key", [None, {"type": "text"}, {"type": "keyword", "index": False, "doc_values": False}])
def test_an_index_whose_ids_are_not_the_keys_is_read_and_saved_by_key(server, project, name, key):
    server.request("PUT", name, {"mappings": {"properties": {"id": key} if key else {}}})
    long = "x" * 600
    kept = '{"id": "a b", "n": 1, "sum": 12345678901234567890.10}'
    server.fill(name, [kept, {"id": "b a", "n": 2}, {"id": long, "n": 3}, {"id": "d", "n": 4}], ["c", "2", "3", "4"])
    merge = {"kind": "merge", "from": "in", "secondary": "side", "on": {".ID": ".ID"}, "exclude_unmatched": True}
    starts = [{"kind": "source", "id": "side", "data_set": "Remote"}, {"kind": "source", "id": "in"}]
    load(project, server, name, PAIR, flow("Find", "Pair", *starts, merge, {"kind": "destination"}), *deleting("Pair"))
    asked = pairs(*((key, None) for key in ["a b", "A B", "a", long, "c"]))
    assert project.run("Find", records=asked) == pairs(("a b", 1), (long, 3))
    project.run("Save", records=pairs(("b a", 5), ("c", 6), ("c", 7)))
    project.run("Upsert", records=pairs(("a b", 8), ("c", 9), ("", 10), ("a b", None)))
    project.run("Delete", records=pairs(("d", None), ("missing", None)))
    assert project.browse("Remote") == pairs(("", 10), ("a b", None), ("b a", 2), ("c", 9), (long, 3))
    assert sources(server, name)["c"] == {"id": "a b", "n": None, "sum": Decimal("12345678901234567890.10")}


def test_a_document_that_is_refused_or_does_not_fit_fails_alone(server, project, name):
    server.request("PUT", name, {"mappings": {"properties": {"N": {"type": "byte"}, "Note": {"type": "text"}}}})
    load(project, server, name, class_of("Noted", ID="text", N="integer", Note="text"))
    large = [{"ID": f"l{number}", "Note": "x " * size} for number, size in enumerate([400_000] * 4 + [1_100_000])]
    project.run("Save", records=[*pairs(("a", 1), ("b", 300), ("b", 2)), *large], code=3)
    failed = {it["record"]["ID"]: it["message"] for it in project.report()["failed"]}
    assert list(failed) == ["b", "l4"] and "out of range" in failed["b"] and "larger" in failed["l4"]
    server.fill(name, [{"ID": "y", "N": [1, 2]}, {"ID": "z", "Note": ["a", "b"]}, {"ID": "x", "N": [3]}])
    found = {record["ID"]: record["N"] for record in project.run("Read", code=3)}
    assert found == {"a": 1, "b": 2, "l0": None, "l1": None, "l2": None, "l3": None, "x": 3}


def test_throttled_requests_and_items_are_sent_again_and_counted_once(server, project, name):
    bulks = []

    def throttle(request, body, pass_on):
        if "_bulk" not in request.path:
            return pass_on(body)
        bulks.append(lines := body.splitlines(keepends=True))
        if len(bulks) % 2:
            return 429, b'{"error": {"reason": "too busy"}}'
        status, reply = pass_on(b"".join(lines[:40]))
        items = json.loads(reply)["items"] + [{"create": {"status": 429, "error": {"reason": "full"}}}] * 100
        return status, json.dumps({"items": items[: len(lines) // 2]}).encode()

    with front(server, throttle) as port:
        project.load(PAIR, remote(server, name, connection=f"127.0.0.1:{port}"), copy("Save", "Pair", None, "Remote"))
        project.run("Save", records=pairs(*((f"k{number % 45:02}", number) for number in range(50))))
        assert project.browse("Remote") == pairs(*((f"k{number:02}", number) for number in range(45)))
    assert len(bulks) == 6 and '"skipped": 5' in json.dumps(project.report())


def test_a_password_and_an_api_key_go_over_tls(server, project, name):
    known = ["Basic " + b64encode(b"ann:p@ss/1").decode(), "ApiKey a2V5Og=="]

    def guard(request, body, pass_on):
        return pass_on(body) if request.headers["authorization"] in known else (401, b"Unauthorized")

    project.env |= {"FLOWLOOM_SECRET_PASSWORD": "p@ss/1", "FLOWLOOM_SECRET_KEY": "a2V5Og=="}
    with front(server, guard) as port:
        relay = Relay(port, Certificate.make(project.folder)).open()
        host = f"localhost:{relay.port}"
        for connection, code, words in [
            (f"https://ann:${{secret.PASSWORD}}@{host}?ca=ca.pem", 0, "over TLS"),
            (f"{host}?ca=ca.pem&api_key=${{secret.KEY}}", 0, "not there yet"),
            (f"https://{host}?ca=ca.pem", 1, "a user and a password"),
            (f"https://{host}?api_key=${{secret.KEY}}", 1, "certificate"),
        ]:
            project.load(PAIR, remote(server, name, connection=connection))
            done = project.cli("connect", "Remote", "--trust", code=code)
            assert words in done.stderr
        relay.close()


def test_the_class_is_made_from_the_mapping_and_a_sample(server, project, name):
    fields = {
        "price": {"type": "scaled_float", "scaling_factor": 100},
        "at": {"type": "date"},
        "day": {"type": "date"},
        "place": {"type": "geo_point"},
        "lines": {"type": "nested"},
    }
    server.request("PUT", name, {"mappings": {"properties": fields}})
    first = {"price": 1.5, "at": 1772357400123, "day": "2026-03-01", "tags": "a", "lines": {"n": 1}, "who": {"id": 7}}
    server.fill(name, [first, {"tags": ["b", "c"], "place": [1, 2]}], ["x", "y"])
    project.load(PAIR, remote(server, name))
    assert "place is left out" in project.cli("connect", "Remote", "--trust", "--make-class").stderr
    assert project.cli("browse", "Remote", "--trust").stdout.splitlines()[0] == (
        '{"_id":"x","price":1.50,"at":"2026-03-01T09:30:00.123Z","day":"2026-03-01","tags":["a"],'
        '"lines":[{"n":1}],"who":{"id":7}}'
    )


def test_records_without_keys_are_added_once_though_a_reply_is_lost(server, project, name):
    bulks = []

    def lose_first(request, body, pass_on):
        reply = pass_on(body)
        bulks.extend([body] * ("_bulk" in request.path))
        return (504, b"") if bulks == [body] else reply

    with front(server, lose_first) as port:
        keyless = remote(server, name, keys=[], connection=f"127.0.0.1:{port}")
        project.load(PAIR, keyless, copy("Save", "Pair", None, "Remote"))
        project.run("Save", records=pairs(("a", 1), ("a", 1), (None, 2)))
        assert (len(bulks), project.browse("Remote")) == (2, pairs(("a", 1), ("a", 1), (None, 2)))
