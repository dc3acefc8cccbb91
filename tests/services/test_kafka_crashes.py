"""Runs that are killed and continued, and runs that share a topic."""

import json
import random
import shutil
import signal
import time

import pytest
from project import copy, flow
from streaming import PAIR, TABLE, by_key, data_set, pairs, read_so_far, stop, wait_for

pytestmark = pytest.mark.server("kafka")

QUICK_TAKEOVER = "session.timeout.ms=3000&transaction.timeout.ms=5000&partitions=4"


def rules(server, name, *destinations):
    """Work sends even records to one topic and odd ones to another, and all to the further destinations."""
    topics = [data_set(topic, server.data_set(f"{name}-{topic}", QUICK_TAKEOVER)) for topic in ["In", "Even", "Odd"]]
    work = flow(
        "Work",
        "Pair",
        {"kind": "source", "id": "in", "data_set": "In"},
        *({"kind": "destination", "from": "in", "data_set": destination} for destination in destinations),
        {"kind": "filter", "id": "even", "from": "in", "condition": ".N % 2 == 0"},
        {"kind": "destination", "data_set": "Even"},
        {"kind": "filter", "id": "odd", "from": "in", "condition": ".N % 2 == 1"},
        {"kind": "destination", "data_set": "Odd"},
    )
    return [PAIR, TABLE, *topics, copy("Save", "Pair", None, "In"), work]


def written(project):
    return by_key(project.browse("Even") + project.browse("Odd"))


def kill_again_and_again(project, name, times, *options):
    """Each kill comes a moment after a checkpoint, so that most fall within a transaction."""
    chance = random.Random(1)
    for number in range(times):
        before = read_so_far(project)
        run = project.start("run", name, "--trust", *options, *(["--resume"] if number else []))
        wait_for(run, lambda before=before: read_so_far(project) > before, "a checkpoint")
        time.sleep(chance.random() * 0.05)
        run.kill()
        run.wait()


def test_a_batch_that_is_killed_writes_each_record_once(server, project, name):
    records = pairs(range(20_000))
    (project.folder / "in.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    local = {"type": "data_set", "name": "Local", "class": "Pair", "kind": "file", "path": "in.jsonl"}
    project.load(PAIR, local, data_set("Topic", server.data_set(name)), copy("Load", "Pair", "Local", "Topic"))
    kill_again_and_again(project, "Load", 15, "--checkpoint-every", "200")
    project.run("Load", "--resume", "--checkpoint-every", "5s")
    assert by_key([value for *_, value in server.consume(name)]) == by_key(records)


def test_a_run_that_is_killed_saves_each_record_once_to_topics_and_a_table(server, project, name):
    records = pairs(range(20_000), keys=50)
    project.load(*rules(server, name, "Table"))
    project.run("Save", records=records)
    kill_again_and_again(project, "Work", 15, "--checkpoint-every", "200")
    project.run("Work", "--resume", "--until-idle", "--checkpoint-every", "5s")
    assert written(project) == by_key(project.browse("Table")) == by_key(records)


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_two_runs_share_a_topic_and_one_takes_over(server, project, other, name, fault):
    records = pairs(range(30_000), keys=50)
    for each in project, other:
        each.load(*rules(server, name, "Table"))
    project.run("Save", records=records[:20_000])
    first = project.start("run", "Work", "--trust", "--checkpoint-every", "50")
    wait_for(first, lambda: len(project.browse("Table")) > 0, "the first run's records")
    second = other.start("run", "Work", "--trust", "--checkpoint-every", "500")
    wait_for(second, lambda: read_so_far(other) > 0, "the second run's share")
    before = read_so_far(project)
    wait_for(first, lambda: read_so_far(project) > before, "both to work")
    first.send_signal(fault)
    wait_for(second, lambda: len(written(other)) >= 20_000, "the takeover")
    if fault == signal.SIGKILL:
        first = project.start("run", "Work", "--trust", "--resume", "--checkpoint-every", "500")
    first.send_signal(signal.SIGCONT)
    time.sleep(3)
    other.run("Save", records=records[20_000:])
    wait_for(first, lambda: len(written(other)) >= len(records), "the later records")
    stop(first)
    stop(second)
    assert written(project) == by_key(records)
    own, others = ([record["N"] for record in each.browse("Table")] for each in [project, other])
    assert set(own + others) == set(range(len(records)))
    assert len(own + others) <= len(records) + 100
    assert max(own) >= 20_000 <= max(others)


def test_a_run_can_join_the_others_but_not_start_over_under_them(server, project, other, name):
    for each in project, other:
        each.load(*rules(server, name))
    project.run("Save", records=pairs(range(100)))
    first = project.start("run", "Work", "--trust")
    wait_for(first, lambda: read_so_far(project) == 100, "the first run's records")
    other.run("Work", "--until-idle")
    assert "can't start over" in other.cli("run", "Work", "--trust", "--restart", code=1).stderr
    other.run("Work", "--until-idle", "--resume")
    stop(first)
    assert len(written(project)) == 100


def test_runs_that_follow_each_other_keep_to_their_own_checkpoints(server, project, other, name):
    for each in project, other:
        each.load(*rules(server, name, "Table"))
    project.run("Save", records=pairs(range(50)))
    project.run("Work", "--until-idle")
    other.run("Save", records=pairs(range(50, 100)))
    other.run("Work", "--until-idle")
    project.run("Work", "--until-idle", "--resume")
    assert by_key(project.browse("Table")) == by_key(other.browse("Table")) == by_key(pairs(range(100)))


def test_a_restart_right_after_a_kill_reads_from_the_start(server, project, name):
    project.load(*rules(server, name))
    project.run("Save", records=pairs(range(100)))
    killed = project.start("run", "Work", "--trust")
    wait_for(killed, lambda: read_so_far(project) == 100, "the first run's records")
    wait_for(killed, lambda: not project.query("SELECT 1 FROM outbox"), "their transaction")
    killed.kill()
    killed.wait()
    project.run("Work", "--restart", "--until-idle")
    assert len(written(project)) == 200


def test_a_run_that_is_shut_out_of_its_group_joins_it_again(server, project, other, name):
    project.load(*rules(server, name))
    project.run("Save", records=pairs(range(100)))
    project.run("Work", "--until-idle")
    shutil.copytree(project.folder, other.folder, dirs_exist_ok=True)
    project.run("Save", records=pairs(range(100, 200)))
    first = project.start("run", "Work", "--trust", "--resume")
    wait_for(first, lambda: len(written(project)) == 200, "the first run's records")
    first.send_signal(signal.SIGSTOP)
    twin = other.start("run", "Work", "--trust", "--resume")
    project.run("Save", records=pairs(range(200, 300)))
    wait_for(twin, lambda: len(written(project)) == 300, "its copy to take its place")
    twin.kill()
    first.send_signal(signal.SIGCONT)
    project.run("Save", records=pairs(range(300, 400)))
    wait_for(first, lambda: len(written(project)) >= 400, "the later records")
    stop(first)
    assert sorted(record["N"] for record in written(project)) == [*range(400)]


def test_runs_with_other_rules_each_read_all(server, project, other, name):
    project.load(*rules(server, name, "Table"))
    other.load(*rules(server, name))
    project.run("Save", records=pairs(range(100)))
    first = project.start("run", "Work", "--trust")
    wait_for(first, lambda: len(project.browse("Table")) == 100, "the first run's records")
    other.run("Work", "--until-idle")
    stop(first)
    assert len(written(project)) == 200
