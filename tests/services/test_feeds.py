"""Mastodon timelines, RSS and Atom, against a local stand-in."""

import json
import signal
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime

import pytest
from project import Json, Project, flow, records_of
from servers.base import Certificate, wait_until
from servers.feeds import TOKEN, Site, status
from servers.relay import Relay

TIMELINE = "/api/v1/timelines/public"
KINDS = pytest.mark.parametrize("path", [TIMELINE, "/feed.rss", "/feed.atom"])
POST = {"ID": "text", "Published": "datetime", "Author": "text", "Text": "text", "Tags": "list(text)"}


@pytest.fixture
def site() -> Iterator[Site]:
    with Site() as started:
        yield started
        started.shutdown()


def load(project: Project, url: str, properties: Json = POST, read: str = "existing_and_new", **more: Json) -> None:
    source = {"kind": "source", "data_set": "Posts", "read": read}
    project.load(
        {"type": "class", "name": "Post", "properties": properties},
        {"type": "data_set", "name": "Posts", "class": "Post", "kind": "feed", "url": url, **more},
        {"type": "data_set", "name": "Kept", "class": "Post", "kind": "stream"},
        flow("Read", "Post", source, {"kind": "destination"}),
        flow("Keep", "Post", source, {"kind": "destination", "data_set": "Kept"}),
    )


def numbers(records: list[Json]) -> list[int]:
    return [int(record["ID"]) for record in records]


def read_on(project: Project, *options: str) -> list[int]:
    return numbers(project.run("Read", "--until-idle", *options))


def rss(*items: str, head: str = "") -> tuple[int, dict[str, str], str]:
    listed = "".join(f"<item>{item}</item>" for item in items)
    return 200, {}, f'<rss version="2.0" xmlns:a="http://www.w3.org/2005/Atom"><channel>{head}{listed}</channel></rss>'


@pytest.mark.short
@KINDS
def test_every_page_is_read_oldest_first_and_nothing_twice(project: Project, site: Site, path: str) -> None:
    site.numbers = list(range(1, 96))
    load(project, site.url + path)
    records = project.run("Read", "--until-idle")
    assert numbers(records) == site.numbers
    first = {"Published": "2026-03-01T00:01:00Z", "Author": "ann", "Text": "Post 1 & #rust\n\nCafé", "Tags": ["rust"]}
    assert records[0] == {"ID": "1", **first}
    assert read_on(project, "--resume") == []
    site.numbers += range(96, 150)
    assert read_on(project, "--resume") == list(range(96, 150))
    assert numbers(project.browse("Posts")) == site.numbers


@KINDS
@pytest.mark.parametrize("before", [0, 35])
def test_new_only_passes_over_what_is_there(project: Project, site: Site, path: str, before: int) -> None:
    site.numbers = list(range(1, before + 1))
    load(project, site.url + path, read="new_only")
    assert read_on(project) == []
    # With the latest ones deleted, a feed shows posts that were on its later pages.
    site.numbers = [*site.numbers[:-15], *range(100, 145)]
    assert read_on(project, "--resume") == list(range(100, 145))


@KINDS
def test_a_killed_run_continues_within_a_page(project: Project, site: Site, path: str) -> None:
    site.numbers = list(range(1, 601))
    load(project, site.url + path)
    running = project.start("run", "Keep", "--trust", "--checkpoint-every", "7")
    wait_until(lambda: project.browse("Kept"), "the first posts", pause=0.001)
    running.kill()
    running.wait()
    project.run("Keep", "--resume", "--until-idle")
    assert numbers(project.browse("Kept")) == site.numbers


def test_a_run_polls_and_outlasts_a_failing_server(project: Project, site: Site) -> None:
    site.numbers = [1]
    load(project, site.url + TIMELINE)
    running = project.start("run", "Read", "--trust")
    assert json.loads(running.stdout.readline())["ID"] == "1"
    site.replies, site.numbers = [(502, {}, "<html>Bad gateway</html>")], [1, 2]
    assert json.loads(running.stdout.readline())["ID"] == "2"
    site.replies = [(429, {"Retry-After": "3600"}, "")]
    wait_until(lambda: not site.replies, "the rate limit")
    running.send_signal(signal.SIGTERM)
    assert running.communicate(timeout=60)[0] == ""
    assert read_on(project, "--resume") == []


@pytest.mark.parametrize(
    ("page", "asked"),
    [
        ("/@ann", "/api/v1/accounts/7/statuses"),
        ("/users/ann/", "/api/v1/accounts/7/statuses"),
        ("/tags/rust#top", "/api/v1/timelines/tag/rust"),
        ("/public/local", TIMELINE),
        ("/tags/blog", "/tags/blog"),
    ],
)
def test_the_address_of_a_page_will_do(project: Project, site: Site, page: str, asked: str) -> None:
    site.numbers = [1, 2]
    load(project, site.url + page)
    assert read_on(project) == [1, 2]
    assert (site.requests[-1].path, site.requests[-1].query.get("local")) == (
        asked,
        "true" if "local" in page else None,
    )


def test_a_timeline_starts_where_its_address_says(project: Project, site: Site) -> None:
    site.numbers, site.ignores_zero = list(range(1, 121)), True
    for query, first in [("", 1), ("?since_id=50&only_media=true", 51)]:
        load(project, site.url + TIMELINE + query)
        assert numbers(project.browse("Posts")) == list(range(first, 121))
    assert site.requests[-1].query == {"only_media": "true", "limit": "40", "min_id": "120"}


def test_a_token_goes_in_a_header_and_into_no_message(project: Project, site: Site) -> None:
    site.numbers, project.env["TOKEN"] = [1], TOKEN
    load(project, site.url + "/home?access_token=${env.TOKEN}")
    refusal = project.cli("run", "Read", code=1).stderr
    assert site.url in refusal and "${env.TOKEN}" in refusal and not site.requests
    assert read_on(project) == [1]
    assert all("access_token" not in request.query for request in site.requests)
    project.env["TOKEN"] = "wrong-t0ken"
    refusal = project.cli("browse", "Posts", "--trust", code=1).stderr
    assert "401" in refusal and "wrong-t0ken" not in refusal


@pytest.mark.parametrize("hint", ["seconds", "reset", "used-up"])
def test_a_rate_limit_is_waited_out(project: Project, site: Site, hint: str) -> None:
    site.numbers, reset = [1, 2], time.time() + 3
    until = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": datetime.fromtimestamp(reset, UTC).isoformat()}
    replies = {"seconds": (429, {"Retry-After": "3"}, ""), "reset": (429, until, "")}
    site.replies = [replies.get(hint, (200, until, json.dumps([status(1)])))]
    load(project, site.url + TIMELINE)
    assert read_on(project) == [1, 2]
    assert site.requests[1].at >= reset


def test_a_feed_that_has_not_changed_is_not_sent_again(project: Project, site: Site) -> None:
    site.numbers = [1]
    load(project, site.url + "/feed.rss")
    assert (read_on(project), read_on(project, "--resume")) == ([1], [])
    assert site.requests[-1].status == 304 and site.requests[-1].headers["if-modified-since"].startswith("Sun, 01 Mar")


def test_posts_without_ids_or_times_come_once_and_other_hosts_are_left_alone(project: Project, site: Site) -> None:
    items = ["<title>Second</title>", "<description>First</description>"]
    with Site() as other:
        site.replies = [
            rss(*items, head=f'<a:link rel="next" href="{other.url}/feed.rss"/>'),
            rss("<title>Third</title>", *items, head='<a:link rel="prev-archive" href=""/>'),
        ]
        load(project, site.url + "/feed.rss", {"Words": "text"}, columns={"Words": "text"})
        assert project.run("Read", "--until-idle") == [{"Words": "First"}, {"Words": "Second"}]
        assert project.run("Read", "--until-idle", "--resume") == [{"Words": "Third"}]
        site.replies = [(301, {"Location": other.url + "/feed.rss"}, "")]
        assert f"moved to {other.url}/feed.rss" in project.cli("browse", "Posts", "--trust", code=1).stderr
        other.shutdown()
    assert not other.requests


def test_a_boost_shows_what_it_shares_and_a_misfit_fails_alone(project: Project, site: Site) -> None:
    boost = {**status(3), "content": "", "account": {"acct": "bob"}, "reblog": status(1)}
    site.replies = [(200, {}, json.dumps([boost, {**status(2), "created_at": "soon"}]))]
    load(project, site.url + TIMELINE, {**POST, "RepostedBy": "text"})
    done = project.cli("run", "Read", "--trust", "--until-idle")
    assert 'the post 2: Published: "soon" does not fit' in done.stderr
    [record] = records_of(done.stdout)
    assert [record[name] for name in ["ID", "Author", "RepostedBy"]] == ["3", "ann", "bob"]
    assert record["Text"].startswith("Post 1")


@pytest.mark.parametrize(
    ("path", "reply", "message"),
    [
        ("/", (200, {}, "<!doctype html><html><p>Welcome"), "not an RSS or Atom feed"),
        ("/feed.rss", (200, {"Content-Length": str(40 << 20)}, ""), "larger than 32 MB"),
        (TIMELINE, (200, {}, "[" * 100_000), "not a Mastodon timeline"),
        (TIMELINE, (429, {"Retry-After": "120"}, ""), "rate limit is used up"),
        ("/@nobody", None, "Record not found"),
    ],
    ids=["page", "large", "deep", "limited", "unknown"],
)
def test_what_cannot_be_read_says_why(project: Project, site: Site, path: str, reply: tuple, message: str) -> None:
    site.replies = [reply] if reply else []
    load(project, site.url + path)
    assert message in project.cli("browse", "Posts", "--trust", code=1).stderr


def test_deep_markup_is_read(project: Project, site: Site) -> None:
    deep = "<div>" * 50_000 + "deep" + "</div>" * 50_000
    entry = f'<entry><id>1</id><content type="xhtml">{deep}</content><other>{deep}</other></entry>'
    site.replies = [(200, {}, f'<feed xmlns="http://www.w3.org/2005/Atom">{entry}</feed>')]
    load(project, site.url + "/feed.atom")
    assert project.browse("Posts")[0]["Text"] == "deep"


@KINDS
def test_the_class_is_made_and_a_wrong_one_is_refused(project: Project, site: Site, path: str) -> None:
    site.numbers = [1]
    load(project, site.url + path, {"Txt": "text"})
    assert "a post has no Txt (is it Text?)" in project.cli("browse", "Posts", "--trust", code=1).stderr
    project.cli("connect", "Posts", "--make-class", "--trust")
    [post] = project.browse("Posts")
    assert len(post) == 16 and post["URL"].endswith("/1") and post["HTML"].startswith("<p>Post 1")


def test_a_certificate_is_checked(project: Project, site: Site) -> None:
    site.numbers = [1]
    with closing(Relay(site.server_port, Certificate.make(project.folder)).open()) as secure:
        load(project, f"https://localhost:{secure.port}/feed.atom")
        assert "certificate" in project.cli("browse", "Posts", "--trust", code=1).stderr
        load(project, f"https://localhost:{secure.port}/feed.atom?ca=ca.pem")
        assert numbers(project.browse("Posts")) == [1]
    assert [request.query for request in site.requests] == [{}]
