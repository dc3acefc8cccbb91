"""Kafka's messages, connections and single runs, against a real broker and Java's client."""

import json
import signal
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import pytest
from project import copy, flow
from servers.base import free_port
from servers.kafka import PASSWORD, USER
from streaming import PAIR, TABLE, by_key, data_set, keyed, pairs, post, read_so_far, stop, wait_for

pytestmark = pytest.mark.server("kafka")


def reading(name, destination, read):
    source = {"kind": "source", "data_set": "Topic", "read": read}
    return flow(name, "Pair", source, {"kind": "destination", **({"data_set": destination} if destination else {})})


def load(project, settings, *more):
    flows = [copy("Save", "Pair", None, "Topic"), copy("Read", "Pair", "Topic", None)]
    project.load(PAIR, TABLE, data_set("Topic", settings), *flows, *more)


def load_copy(project, server, name):
    out = data_set("Out", server.data_set(f"{name}-out"))
    load(project, server.data_set(name), out, copy("Copy", "Pair", "Topic", "Out"))


def failures(project):
    return [failure["message"] for failure in project.report()["failed"]]


@pytest.mark.short
def test_records_go_from_topic_to_topic_once_and_in_each_keys_order(server, project, name):
    load_copy(project, server, name)
    project.run("Save", records=pairs(range(100)))
    project.run("Copy", "--until-idle")
    project.run("Save", records=pairs(range(100, 150)))
    project.run("Copy", "--until-idle", "--resume")
    assert by_key(project.browse("Out")) == by_key(pairs(range(150)))


def test_each_fresh_start_reads_what_its_source_says(server, project, name):
    load(project, server.data_set(name), reading("New", None, "new_only"))
    project.run("Save", records=pairs(range(20)))
    for options in [], [], ["--restart"]:
        assert by_key(project.run("Read", "--until-idle", *options)) == by_key(pairs(range(20)))
    assert project.run("New", "--until-idle") == []
    project.run("Save", records=pairs(range(20, 30)))
    assert by_key(project.run("New", "--until-idle", "--resume")) == by_key(pairs(range(20, 30)))
    project.run("Save", records=pairs(range(30, 40)))
    assert project.run("New", "--until-idle", "--restart") == []


def test_a_key_lands_in_the_partition_that_javas_client_chooses(server, project, name):
    keys = [*(f"customer {number}" for number in range(40)), "", "Zoë 😀", 'a"b\\']
    server.create(name, 7)
    server.produce(name, [(key, '{"N": 0}') for key in keys])
    load(project, server.data_set(name))
    project.run("Save", records=[{"ID": key, "N": 1} for key in keys])
    found = server.consume(name)
    java, own = ({key: partition for partition, key, value in found if value["N"] == n} for n in [0, 1])
    assert (own, len(own)) == (java, len(keys))


def test_columns_name_the_json_keys_and_several_keys_make_an_array(server, project, name):
    load(project, {**server.data_set(name), "columns": {"ID": "customer id"}, "keys": ["ID", "N"]})
    project.run("Save", records=[{"ID": "a", "N": 1}])
    assert [message[1:] for message in server.consume(name)] == [('["a",1]', {"customer id": "a", "N": 1})]
    assert project.browse("Topic") == [{"ID": "a", "N": 1}]


def test_a_bad_message_fails_alone_and_is_reprocessed_as_it_was(server, project, name):
    server.create(name, 1)
    values = ['{"ID":"a","N":1}', "not json", "NULL", '{"ID":"b","N":2.5}', '{"ID":"c","N":3,"Other":1}']
    server.produce(name, [("k", value) for value in values])
    load(project, server.data_set(name))
    assert project.run("Read", "--until-idle") == [{"ID": "a", "N": 1}, {"ID": "c", "N": 3}]
    unreadable, tombstone, misfit = failures(project)
    assert "offset 1: this is not a JSON object" in unreadable
    assert "offset 2, a tombstone" in tombstone
    assert "partition 0, offset 3: N" in misfit
    server.drop_all(name, 1)
    project.load({**PAIR, "properties": {"ID": "text", "N": "double"}})
    assert json.loads(project.cli("reprocess", "Read", "--trust", code=3).stdout) == {"ID": "b", "N": 2.5}
    server.produce(name, [("k", "NULL"), ("k", values[0])])
    project.load(data_set("Topic", server.data_set(name, "tombstones=skip")))
    assert project.run("Read", "--until-idle") == [{"ID": "a", "N": 1}]


def test_every_codec_is_read_and_written(server, project, name):
    codecs = ["gzip", "snappy", "lz4", "zstd"]
    server.create(name, 1)
    for codec in codecs:
        server.produce(name, keyed([{"ID": codec * 50, "N": 0}] * 5), "--compression-codec", codec)
        load(project, server.data_set(name, f"compression.type={codec}"))
        project.run("Save", records=[{"ID": codec * 50, "N": 1}] * 5)
    expected = [{"ID": codec * 50, "N": n} for codec in codecs for n in [0, 1] for _ in range(5)]
    assert project.browse("Topic") == [value for *_, value in server.consume(name)] == expected


def test_only_committed_messages_are_read(server, project, name):
    def written():
        return not server.tool("GetOffsetShell", "--topic", name).strip().endswith(":0")

    server.create(name, 1)
    load(project, server.data_set(name))
    with server.transact(name, '{"ID":"aborted"}', 100_000) as unfinished:
        try:
            wait_for(unfinished, written, "an open transaction")
        finally:
            unfinished.kill()
    assert project.browse("Topic") == project.run("Read", "--until-idle") == []
    assert server.transact(name, '{"ID":"committed"}', 1).wait(120) == 0
    assert (
        project.browse("Topic") == project.run("Read", "--until-idle", "--resume") == [{"ID": "committed", "N": None}]
    )


def test_a_record_that_the_topic_would_refuse_fails_alone(server, project, name):
    server.create(name, 1, "max.message.bytes=2000", "cleanup.policy=compact")
    load(project, server.data_set(name))
    fitting = [*pairs(range(500), keys=500), {"ID": "x" * 950, "N": 1}]
    project.run("Save", records=[{"ID": "x" * 1000, "N": 0}, *fitting, {"ID": None, "N": 2}], code=3)
    too_large, keyless = failures(project)
    assert "takes 2000 at most" in too_large
    assert "needs a key" in keyless
    assert project.browse("Topic") == fitting


def test_continuing_refuses_only_once_unread_records_are_dropped(server, project, name):
    load(project, server.data_set(name))
    project.run("Save", records=pairs(range(20)))
    project.run("Read", "--until-idle")
    server.drop_all(name, 3)
    assert project.run("Read", "--until-idle", "--resume") == []
    project.run("Save", records=pairs(range(20)))
    server.drop_all(name, 3)
    refused = project.cli("run", "Read", "--trust", "--until-idle", "--resume", code=1)
    assert "retention has dropped records" in refused.stderr
    assert project.run("Read", "--until-idle", "--restart") == []


COUNTING = {
    "type": "event_strategy",
    "name": "Counting",
    "class": "Pair",
    "shapes": [
        {"id": "in", "kind": "events", "key": ".ID", "time": ".N", "time_format": "epoch_seconds"},
        {"id": "all", "kind": "window", "from": "in", "window": "landmark"},
        {"id": "count", "kind": "aggregate", "from": "all", "set": {".N": "count()"}},
        {"id": "out", "kind": "emit", "from": "count"},
    ],
}


@pytest.mark.parametrize("between", [[], [{"kind": "event_strategy", "rule": "Counting"}]], ids=["shared", "alone"])
def test_partitions_that_are_added_are_read_from_their_start(server, project, name, between):
    source = {"kind": "source", "data_set": "Topic", "read": "new_only"}
    keep = flow("Keep", "Pair", source, *between, {"kind": "destination", "data_set": "Table"})
    load(project, server.data_set(name, "partitions=1"), COUNTING, keep)
    project.run("Save", records=[])
    run = project.start("run", "Keep", "--trust")
    project.wait_for_checkpoint()
    server.tool("TopicCommand", "--alter", "--topic", name, "--partitions", "4")
    server.produce(name, keyed(pairs(range(60), keys=20)))
    wait_for(run, lambda: len(project.browse("Table")) >= 60, "all records")
    stop(run)
    assert sorted(record["N"] for record in project.browse("Table")) == (
        sorted([1, 2, 3] * 20) if between else [*range(60)]
    )


def test_a_folder_gets_one_file_for_each_partition(server, project, name):
    folder = {"type": "data_set", "name": "Folder", "kind": "file", "path": "out/", "format": "jsonl"}
    load(project, server.data_set(name), folder, copy("File", "Pair", "Topic", "Folder", files="one_per_partition"))
    project.run("Save", records=pairs(range(900), keys=30))
    project.run("File", "--until-idle", "--checkpoint-every", "50")
    files = [
        [json.loads(line) for line in file.read_text().splitlines()] for file in (project.folder / "out").iterdir()
    ]
    assert len(files) == 3
    assert by_key([record for file in files for record in file]) == by_key(pairs(range(900), keys=30))


def test_a_call_has_the_same_idempotency_key_when_its_record_is_read_again(server, project, name):
    keys, release = {}, threading.Event()

    class Service(BaseHTTPRequestHandler):
        def do_GET(self):
            keys.setdefault(self.path, []).append(self.headers["Idempotency-Key"])
            release.wait()
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"{}")

    with ThreadingHTTPServer(("127.0.0.1", 0), Service) as service:
        service.handle_error = lambda *_: None
        threading.Thread(target=service.serve_forever, daemon=True).start()
        call = {"kind": "http", "method": "GET", "url": f"http://127.0.0.1:{service.server_port}/{{.N}}"}
        load(
            project,
            server.data_set(name),
            flow("Call", "Pair", {"kind": "source", "data_set": "Topic"}, call, {"kind": "destination"}),
        )
        project.run("Save", records=pairs(range(30), keys=30))
        run = project.start("run", "Call", "--trust")
        wait_for(run, lambda: keys, "a call")
        run.kill()
        release.set()
        project.run("Save", records=pairs(range(30, 60), keys=30))
        assert len(project.run("Call", "--until-idle", "--resume")) == 60
        service.shutdown()
    assert any(len(sent) == 2 for sent in keys.values())
    assert len({key for sent in keys.values() for key in sent}) == len(keys) == 60


def test_a_reading_run_outlasts_the_broker(server, project, name):
    load_copy(project, server, name)
    project.run("Save", records=pairs(range(3000)))
    run = project.start("run", "Copy", "--trust", "--checkpoint-every", "50")
    wait_for(run, lambda: read_so_far(project) > 0, "some records")
    server.kill()
    server.revive()
    wait_for(run, lambda: read_so_far(project) >= 3000 and len(project.browse("Out")) >= 3000, "all records")
    stop(run)
    assert by_key(project.browse("Out")) == by_key(pairs(range(3000)))


def test_a_run_stops_although_the_broker_has_fallen_silent(server, project, name):
    load(project, server.data_set(name), copy("Keep", "Pair", "Topic", "Table"))
    project.run("Save", records=pairs(range(7)))
    run = project.start("run", "Keep", "--trust", "--checkpoint-every", "1h")
    project.wait_for_checkpoint()
    project.run("Save", records=pairs(range(7, 14)))
    # It reads them without a checkpoint, so the stop has offsets to tell the group of.
    time.sleep(3)
    server.process.send_signal(signal.SIGSTOP)
    try:
        stop(run)
    finally:
        server.process.send_signal(signal.SIGCONT)
    project.run("Keep", "--resume", "--until-idle")
    assert by_key(project.browse("Table")) == by_key(pairs(range(14)))


def account(password=PASSWORD):
    return f"{USER}:{quote(password, safe='')}"


@pytest.mark.parametrize(
    "connection",
    [
        "127.0.0.1:{PLAINTEXT}",
        "kafkas://127.0.0.1:{SSL}?ca={ca}",
        "kafka://{account}@127.0.0.1:{SASL_PLAINTEXT}",
        "kafka://{account}@127.0.0.1:{SASL_PLAINTEXT}?sasl.mechanism=SCRAM-SHA-256",
        "kafkas://ann:${{env.PASSWORD}}@localhost:{SASL_SSL}?mechanism=scram-sha-512&ca={ca}",
    ],
)
def test_each_way_to_connect(server, project, name, connection):
    project.env["PASSWORD"] = PASSWORD
    connection = connection.format(**server.ports, ca=server.certificate.ca, account=account())
    load(project, {**server.data_set(name), "connection": connection})
    project.run("Save", records=pairs(range(10)))
    assert by_key(project.run("Read", "--until-idle")) == by_key(pairs(range(10)))


@pytest.mark.parametrize(
    ("connection", "reason"),
    [
        ("127.0.0.1:{closed}", "connection was refused"),
        ("kafkas://127.0.0.1:{SSL}", "certificate is not trusted"),
        ("kafka://127.0.0.1:{SSL}", "needs TLS"),
        ("kafka://127.0.0.1:{SASL_PLAINTEXT}", "a user and a password"),
        ("kafka://{wrong}@127.0.0.1:{SASL_PLAINTEXT}", "refused the user, the password"),
        ("kafka://{wrong}@127.0.0.1:{SASL_PLAINTEXT}?mechanism=SCRAM-SHA-256", "refused the user, the password"),
        ("127.0.0.1:{PLAINTEXT}", "there is no such topic"),
    ],
)
def test_a_connection_that_fails_says_why(server, project, name, connection, reason):
    connection = connection.format(**server.ports, closed=free_port(), wrong=account("hunter2"))
    load(project, {**server.data_set(name), "connection": connection})
    said = project.cli("browse", "Topic", "--trust", code=1).stderr
    assert reason in said
    assert "hunter2" not in said


def test_browsing_and_making_a_class_join_no_group(server, project, name):
    server.produce(name, [("a", '{"id": "a", "total": 1.50}'), ("b", "plain text")])
    groups = server.tool("consumer.group.ConsumerGroupCommand", "--list")
    project.load({"type": "data_set", "name": "Topic", **server.data_set(name)})
    said = project.cli("connect", "Topic", "--trust", "--make-class")
    assert "Kafka with 1 broker" in said.stdout + said.stderr
    assert json.loads(project.cli("browse", "Topic", "--trust", code=3).stdout) == {"id": "a", "total": 1.5}
    assert set(server.tool("consumer.group.ConsumerGroupCommand", "--list").split()) <= set(groups.split())


def test_records_that_are_posted_to_a_server_are_written_all_or_none(server, project, name):
    load(project, server.data_set(name, "message.max.bytes=500"))
    taken, (status, refusal) = post(project, "Topic", pairs(range(9)), [*pairs(range(3)), {"ID": "x" * 500}])
    assert taken == (200, {"appended": 9})
    assert status >= 400
    assert "takes 500 at most" in json.dumps(refusal)
    assert by_key(project.browse("Topic")) == by_key(pairs(range(9)))
