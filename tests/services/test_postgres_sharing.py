"""Servers that have nothing in common but PostgreSQL: decisions, models, turns and the commits of calls."""

import json
import random
import re
import subprocess
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
from project import copy, flow
from servers.base import wait_until
from streaming import PAIR
from test_shared import load, pairs

pytestmark = pytest.mark.server("postgres")


def strategy(name, *shapes):
    first, *rest = [{"id": "offers", "kind": "propositions", "rule": "Offers"}, *shapes, {"kind": "results"}]
    joined = flow(name, "Person", {**first, "kind": "source"}, *rest)["shapes"]
    return {"type": "strategy", "name": name, "class": "Person", "subject": ".ID", "shapes": [first, *joined[1:]]}


def decisioning(connection, **settings):
    start, end = {"kind": "source"}, {"kind": "destination"}
    model = {"predictors": [".Age"], "positive": ["Yes"], "negative": ["No"], "explore": False, "method": "bayes"}
    rest = {"kind": "contact_policy", "limit": 1, "days": 1, "outcomes": ["No"]}
    saves = [{**end, "from": "source0", "data_set": it} for it in ["InteractionHistory", "AdaptiveAnalytics"]]
    reply = dict.fromkeys(["SubjectID", "InteractionID", "Name", "Outcome"], "text")
    return [
        {"type": "project", "name": "Project", "client": "shop", "decision_connection": connection, **settings},
        {"type": "class", "name": "Person", "properties": {"ID": "text", "Age": "integer"}},
        {"type": "class", "name": "Reply", "properties": reply},
        {"type": "propositions", "name": "Offers", "issue": "Sales", "group": "All", "items": [{"name": "Offer"}]},
        {"type": "adaptive_model", "name": "Model", "class": "Person", **model},
        strategy("Score", rest, {"kind": "adaptive_model", "rule": "Model"}),
        flow("Decide", "Person", start, {"kind": "strategy", "rule": "Score", "store_for": "1d"}, end),
        flow("Respond", "Reply", start, *saves),
    ]


def people(count):
    return [{"ID": f"p{number}", "Age": number % 80} for number in range(count)]


def reply_to(result):
    outcome = "Yes" if int(result["SubjectID"][1:]) % 80 >= 60 else "No"
    return {key: result[key] for key in ["SubjectID", "InteractionID", "Name"]} | {"Outcome": outcome}


def serve(project):
    """Gives a function that calls a flow, and gives the status and the reply."""
    project.env["FLOWLOOM_TOKEN"] = "token"
    process = project.start("serve", "--port", "0", "--trust")
    address = re.search(r"http://[\d.:]+", process.stdout.readline())[0]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def call(name, record):
        url, headers = f"{address}/rules/shop/dev/{name}", {"Authorization": "Bearer token"}
        try:
            reply = opener.open(urllib.request.Request(url, json.dumps(record).encode(), headers), timeout=60)
        except urllib.error.HTTPError as refusal:
            reply = refusal
        with reply:
            return reply.status, json.load(reply)

    return call


def at_once(calls):
    with ThreadPoolExecutor(8) as threads:
        return list(threads.map(lambda call: call[0](*call[1:]), calls))


@pytest.fixture
def home(server, name):
    server.sql(f"CREATE DATABASE {name}")
    return server.connection(name)


def evidence(project):
    return sum(model["Evidence"] for model in project.browse("AdaptiveAnalytics"))


@pytest.mark.short
def test_two_servers_share_decisions_history_and_models(project, other, home):
    for each in project, other:
        each.load(*decisioning(home))
    one, two = serve(project), serve(other)
    decided = at_once((call, "Decide", person) for call, person in zip([one, two] * 40, people(80), strict=True))
    replies = [reply_to(answer["records"][0]) for _, answer in decided]
    # Each outcome reaches both, as when a client sends it again.
    answers = at_once((call, "Respond", reply) for reply in replies for call in [two, one])
    assert {status for status, _ in answers} == {200}
    assert evidence(project) == len(other.browse("InteractionHistory")) == 80
    for call in one, two:
        assert call("Decide", {"ID": "p0", "Age": 0}) == (200, {"records": []})
    old, young = (call("Decide", {"ID": "new", "Age": age})[1]["records"][0] for call, age in [(one, 70), (two, 9)])
    assert old["Evidence"] == young["Evidence"] == 80
    assert old["Propensity"] > 0.5 > young["Propensity"]


def test_shared_models_learn_what_local_ones_do_and_each_target_has_its_own_home(server, project, name, home):
    parameters = {"Database": {"type": "text", "default": ""}}
    project.load(*decisioning(server.connection("${Database}"), parameters=parameters))
    scores = []
    for value in "", name:
        project.cli("targets", "--set", f"Database={value}")
        assert evidence(project) == 0
        replies = [reply_to(result) for result in project.run("Decide", records=people(700))]
        project.run("Respond", "--checkpoint-every", "600", records=replies + replies[:5])
        assert sum(shape.get("skipped", 0) for shape in project.report()["shapes"].values()) == 10
        assert [it["SubjectID"] for it in project.browse("InteractionHistory")] == [it["SubjectID"] for it in replies]
        scores.append([result["Propensity"] for result in project.run("Decide", records=people(800))])
    assert scores[0] == scores[1]
    assert server.rows("SELECT count(*) FROM flowloom_interaction_history", name) == [[700]]
    assert "--trust" in project.cli("browse", "AdaptiveAnalytics", code=1).stderr


def test_runs_that_are_killed_while_another_learns_teach_each_outcome_once(server, project, other, name, home):
    for each in project, other:
        each.load(*decisioning(home))
    replies = [reply_to(result) for result in project.run("Decide", records=people(8000))]
    for each, share in (project, replies[:6000]), (other, replies[5000:]):
        (each.folder / "in.jsonl").write_text("".join(json.dumps(reply) + "\n" for reply in share))
    command = ["run", "Respond", "--trust", "--input", "in.jsonl", "--checkpoint-every", "50"]
    beside, draw = other.start(*command), random.Random(3)
    for kill in range(8):
        run = project.start(*command, *(["--resume"] if kill else []))
        project.wait_for_checkpoint()
        time.sleep(0.1 + draw.random() / 5)
        run.kill()
        assert run.wait() == -9
    project.cli(*command, "--resume")
    assert beside.wait(120) == 0
    assert evidence(project) == len(project.browse("InteractionHistory")) == len(replies)


def counting(server, name):
    store = {"type": "data_set", "name": name, "class": "Pair", "kind": "store", "keys": ["ID"]}
    sources = [{"kind": "source", "id": "side", "data_set": name}, {"kind": "source", "id": "in"}]
    merge = {"kind": "merge", "from": "in", "secondary": "side", "on": {".ID": ".ID"}}
    add = {"kind": "set", "set": {".N": "coalesce(.N, 0) + 1"}}
    count = flow("Count", "Pair", *sources, merge, add, {"kind": "destination", "data_set": name})
    return [
        {"type": "project", "name": "Project", "client": "shop"},
        PAIR,
        {**store, "connection": server.connection()},
        count,
    ]


def test_servers_and_runs_that_read_change_and_save_lose_no_update(server, project, other, name):
    for each in project, other:
        each.load(*counting(server, name))
    calls = [(call, "Count", {"ID": "a"}) for call in [serve(project), serve(other)] * 100]
    with ThreadPoolExecutor() as threads:
        run = threads.submit(other.run, "Count", "--checkpoint-every", "10", records=[{"ID": "a"}] * 100)
        assert {status for status, _ in at_once(calls)} == {200}
        run.result()
    assert project.browse(name) == pairs(("a", 300))


def test_a_run_that_has_lost_its_turn_saves_nothing_more_until_it_is_continued(server, project, name):
    project.load(*counting(server, name))
    (project.folder / "in.jsonl").write_text('{"ID": "a"}\n' * 3000)
    command = ["run", "Count", "--trust", "--input", "in.jsonl", "--checkpoint-every", "100"]
    run = project.start(*command)
    project.wait_for_checkpoint()
    server.sql("SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory'")
    assert run.wait(60) == 1
    assert "between reading and saving" in run.stderr.read()
    project.cli(*command, "--resume")
    assert project.browse(name) == pairs(("a", 3000))


def test_a_killed_runs_last_rows_do_not_overwrite_what_others_have_saved_since(server, project, other, name):
    for each in project, other:
        each.load(*counting(server, name))
    other.run("Count", records=[{"ID": "a"}, {"ID": "b"}])
    (project.folder / "in.jsonl").write_text("".join(f'{{"ID": "{key}"}}\n' for key in "abca"))
    command = ["run", "Count", "--trust", "--input", "in.jsonl", "--checkpoint-every", "3", "--report", "report.json"]
    with subprocess.Popen(server.psql(), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as blocker:
        print("BEGIN; LOCK flowloom_receipts IN SHARE MODE; SELECT 1;", file=blocker.stdin, flush=True)
        blocker.stdout.readline()
        run = project.start(*command)
        wait_until(lambda: server.rows("SELECT FROM pg_locks WHERE NOT granted"), "the delivery")
        run.kill()
        run.wait()
    other.run("Count", records=[{"ID": "a"}] * 5)
    project.cli(*command, "--resume", code=3)
    [failure] = project.report()["failed"]
    assert failure["record"] == {"ID": "a", "N": 2} and "somebody else has saved" in failure["message"]
    assert project.browse(name) == pairs(("a", 7), ("b", 2), ("c", 1))


def test_a_call_saves_all_or_nothing_and_harms_no_other(server, project, name):
    server.sql(f"CREATE TABLE {name} (id text PRIMARY KEY, n int CHECK (n % 5 <> 0))")
    table = {"type": "data_set", "class": "Pair", "kind": "table"}
    others = [{**table, "name": "Before", **server.data_set(f"a{name}")}, {**table, "name": "Local"}]
    everywhere = copy("Everywhere", "Pair", None, "Remote")
    everywhere["shapes"] += [
        {"id": it, "kind": "destination", "from": "source0", "data_set": it} for it in ["Before", "Local"]
    ]
    load(project, server, name, PAIR, {"type": "project", "name": "Project", "client": "shop"}, *others, everywhere)
    call, records = serve(project), pairs(*((f"k{number:03}", number) for number in range(200)))
    answers = at_once((call, "Everywhere", record) for record in records)
    assert [status for status, _ in answers] == [200 if record["N"] % 5 else 500 for record in records]
    assert "check constraint" in answers[0][1]["detail"]
    for data_set in "Remote", "Before", "Local":
        assert sorted(project.browse(data_set), key=lambda it: it["N"]) == [it for it in records if it["N"] % 5]

    server.kill()
    try:
        assert call("Everywhere", {"ID": "gone", "N": 1})[0] == 500
    finally:
        server.revive()
    assert call("Everywhere", {"ID": "back", "N": 1})[0] == 200
    assert [it["ID"] for it in project.browse("Local")].count("gone") == 0
