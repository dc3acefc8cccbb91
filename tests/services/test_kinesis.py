"""Kinesis's shards, limits and faults."""

import itertools
import json
import random
from base64 import b64decode

import pytest
from project import copy, flow
from servers.kinesis import Proxy
from streaming import PAIR, TABLE, by_key, data_set, pairs, post, read_so_far, stop, wait_for

pytestmark = pytest.mark.server("kinesis")

THROTTLED = {"__type": "ProvisionedThroughputExceededException", "message": "Rate exceeded"}


@pytest.fixture
def proxy(server):
    with Proxy(server) as made:
        yield made
        made.shutdown()


def load(project, settings):
    new = flow("New", "Pair", {"kind": "source", "data_set": "Stream", "read": "new_only"}, {"kind": "destination"})
    flows = [copy("Save", "Pair", None, "Stream"), copy("Read", "Pair", "Stream", None), new]
    project.load(PAIR, TABLE, data_set("Stream", settings), *flows, copy("Keep", "Pair", "Stream", "Table"))


def shard(number):
    return f"shardId-{number:012}"


def test_both_read_options(server, project, name):
    load(project, server.data_set(name))
    project.run("Save", records=pairs(range(20)))
    assert by_key(project.run("Read", "--until-idle")) == by_key(pairs(range(20)))
    assert project.run("New", "--until-idle") == []
    server.put_records(name, pairs(range(20, 30)))
    for each in "Read", "New":
        assert by_key(project.run(each, "--until-idle", "--resume")) == by_key(pairs(range(20, 30)))


def test_parents_are_read_before_their_children(server, project, name):
    def put(part):
        server.put_records(name, pairs(range(part * 100, part * 100 + 100), keys=20))

    load(project, server.data_set(name))
    server.call("CreateStream", StreamName=name, ShardCount=1)
    put(0)
    run = project.start("run", "Keep", "--trust")
    wait_for(run, lambda: read_so_far(project) == 100, "the first records")
    put(1)
    assert server.call("SplitShard", StreamName=name, ShardToSplit=shard(0), NewStartingHashKey=str(2**127)) == {}
    put(2)
    wait_for(run, lambda: read_so_far(project) == 300, "the children's records")
    stop(run)
    put(3)
    assert server.call("MergeShards", StreamName=name, ShardToMerge=shard(1), AdjacentShardToMerge=shard(2)) == {}
    put(4)
    project.run("Keep", "--until-idle", "--resume")
    for found in project.browse("Table"), project.browse("Stream"), project.run("Read", "--until-idle"):
        assert by_key(found) == by_key(pairs(range(500), keys=20))


def test_a_run_that_is_killed_saves_each_record_once(server, project, name):
    load(project, server.data_set(name))
    project.run("Save", records=[])
    for number in range(8):
        server.put_records(name, pairs(range(number * 400, number * 400 + 400)))
        before = read_so_far(project)
        run = project.start("run", "Keep", "--trust", "--checkpoint-every", "10", *(["--resume"] if number else []))
        wait_for(run, lambda before=before: read_so_far(project) > before, "a checkpoint")
        run.kill()
        run.wait()
    project.run("Keep", "--until-idle", "--resume", "--checkpoint-every", "5s")
    assert by_key(project.browse("Table")) == by_key(pairs(range(3200)))


def test_reading_gets_over_expired_iterators_throttling_and_empty_replies(server, proxy, project, name):
    turns = itertools.cycle(["short", "expired", "short", "throttled", "empty"])

    def tamper(action, request):
        if action == "GetRecords":
            return {
                "short": server.call(action, **{**request, "Limit": 10}),
                "expired": {"__type": "ExpiredIteratorException"},
                "throttled": THROTTLED,
                "empty": {"Records": [], "NextShardIterator": request["ShardIterator"], "MillisBehindLatest": 5000},
            }[next(turns)]
        return None

    load(project, proxy.data_set(name))
    server.call("CreateStream", StreamName=name, ShardCount=1)
    for first in range(0, 40, 10):
        server.put_records(name, pairs(range(first, first + 10)))
    proxy.tamper = tamper
    assert project.run("Read", "--until-idle") == pairs(range(40))
    times = [time for time, action, _ in proxy.calls if action == "GetRecords"]
    assert min(later - earlier for earlier, later in itertools.pairwise(times)) >= 0.2


def test_partly_failed_puts_keep_each_keys_order(server, proxy, project, name):
    chance = random.Random(1)

    def tamper(action, request):
        if action != "PutRecords":
            return None
        if chance.random() < 0.1:
            return THROTTLED
        failed = [chance.random() < 0.1 for _ in request["Records"]]
        taken = [record for record, fails in zip(request["Records"], failed, strict=True) if not fails]
        server.call(action, StreamName=name, Records=chance.sample(taken, len(taken)))
        return {"Records": [{"ErrorCode": THROTTLED["__type"]} if fails else {"ShardId": shard(0)} for fails in failed]}

    load(project, proxy.data_set(name))
    proxy.tamper = tamper
    project.run("Save", records=pairs(range(3000), keys=700))
    assert max(len(request["Records"]) for _, action, request in proxy.calls if action == "PutRecords") == 500
    assert by_key(project.browse("Stream")) == by_key(pairs(range(3000), keys=700))


def test_large_records_and_long_keys_are_put_and_an_oversized_one_fails_alone(server, project, name):
    fitting = [{"ID": "", "N": 0}, *({"ID": str(number) * 400_000, "N": number} for number in range(10))]
    load(project, server.data_set(name))
    project.run("Save", records=[{"ID": "x" * (2 << 20), "N": -1}, *fitting], code=3)
    [failure] = project.report()["failed"]
    assert "takes only smaller ones" in failure["message"]
    assert by_key(project.browse("Stream")) == fitting


def test_a_message_is_the_record_under_its_columns(server, proxy, project, name):
    load(project, {**proxy.data_set(name), "columns": {"N": "number"}})
    project.run("Save", records=pairs(range(1)))
    [[entry]] = [request["Records"] for _, action, request in proxy.calls if action == "PutRecords"]
    assert (entry["PartitionKey"], json.loads(b64decode(entry["Data"]))) == ("k0", {"ID": "k0", "number": 0})


def test_continuing_refuses_when_the_retention_has_passed_or_the_stream_is_new(server, proxy, project, name):
    def without_retention(action, request):
        reply = server.call(action, **request)
        reply.get("StreamDescriptionSummary", {}).update(changed)
        return reply

    load(project, proxy.data_set(name))
    project.run("Save", records=pairs(range(5)))
    project.run("Read", "--until-idle")
    proxy.tamper = without_retention
    changed = {}
    for change, reason in [
        ({"RetentionPeriodHours": 0}, "may have dropped"),
        ({"StreamCreationTimestamp": 1}, "made anew"),
    ]:
        changed.update(change)
        assert reason in project.cli("run", "Read", "--trust", "--until-idle", "--resume", code=1).stderr


def test_a_refusal_is_told_and_a_class_is_made_from_a_sample(server, proxy, project, name):
    server.call("CreateStream", StreamName=name, ShardCount=2)
    server.put_records(name, pairs(range(5)))
    project.load({"type": "data_set", "name": "Stream", **proxy.data_set(name)})
    project.cli("connect", "Stream", "--trust", "--make-class")
    assert by_key(project.browse("Stream")) == pairs(range(5))
    proxy.tamper = lambda *_: {"__type": "AccessDeniedException", "Message": "not for you"}
    assert "AccessDeniedException: not for you" in project.cli("browse", "Stream", "--trust", code=1).stderr


def test_records_can_be_posted_to_a_server(server, project, name):
    load(project, server.data_set(name))
    assert post(project, "Stream", pairs(range(9))) == [(200, {"appended": 9})]
    assert by_key(project.browse("Stream")) == by_key(pairs(range(9)))
