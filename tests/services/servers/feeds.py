"""A stand-in for a Mastodon server and for a site with feeds, written from Mastodon's API documentation, the RSS 2.0
specification, RFC 4287 and RFC 5005."""

import json
import threading
import time
import zlib
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit
from xml.sax.saxutils import escape

Reply = tuple[int, dict[str, str], str | bytes]
TOKEN = "t0ken-of-ann"
PAGE_ENTRIES = 10


def moment(number: int) -> datetime:
    return datetime(2026, 3, 1, tzinfo=UTC) + timedelta(minutes=number)


def html(number: int) -> str:
    return f'<p>Post {number} &amp; <a href="/tags/rust">#<span>rust</span></a></p><p>Caf&eacute;</p>'


def status(number: int) -> dict[str, Any]:
    return {
        "id": str(number),
        "created_at": moment(number).strftime("%Y-%m-%dT%H:%M:%S.000Z"),
        "in_reply_to_id": None,
        "spoiler_text": "",
        "language": "en",
        "url": f"https://social.test/@ann/{number}",
        "replies_count": 1,
        "reblogs_count": 2,
        "favourites_count": 3,
        "content": html(number),
        "reblog": None,
        "account": {"id": "7", "acct": "ann", "display_name": "Ann"},
        "tags": [{"name": "rust", "url": "https://social.test/tags/rust"}],
    }


@dataclass
class Request:
    path: str
    query: dict[str, str]
    headers: dict[str, str]
    at: float = field(default_factory=time.time)
    status: int = 0


class Site(ThreadingHTTPServer):
    """Every timeline and feed shows `numbers`. `replies` are given first, in place of the true ones."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.numbers: list[int] = []
        self.replies: list[Reply] = []
        self.requests: list[Request] = []
        self.ignores_zero = False
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def reply(self, request: Request) -> Reply:
        if self.replies:
            return self.replies.pop(0)
        match request.path.strip("/").split("/"):
            case ["api", "v1", "accounts", "lookup"] if request.query["acct"] == "ann":
                return 200, {}, json.dumps(status(1)["account"])
            case ["api", "v1", "timelines", "home"] if request.headers.get("authorization") != f"Bearer {TOKEN}":
                return 401, {}, json.dumps({"error": f"The token {request.headers.get('authorization')} is invalid"})
            case ["api", "v1", "timelines", "public" | "home"] | ["api", "v1", "accounts", "7", "statuses"]:
                return self.timeline(request)
            case ["api", "v1", "timelines", "tag", "rust"]:
                return self.timeline(request)
            case ["feed.rss" | "feed.atom"] | ["tags", "blog"]:
                return self.feed(request)
        return 404, {}, json.dumps({"error": "Record not found"})

    def timeline(self, request: Request) -> Reply:
        query, limit = request.query, min(int(request.query.get("limit", 20)), 40)
        low, high = int(query.get("min_id", query.get("since_id", 0))), int(query.get("max_id", 2**63))
        within = sorted(number for number in self.numbers if low < number < high)
        goes_forward = "min_id" in query and not (self.ignores_zero and low == 0)
        page = (within[:limit] if goes_forward else within[-limit:])[::-1]
        start = f"<{self.url}{request.path}?limit={limit}"
        links = (
            {"Link": f'{start}&max_id={page[-1]}>; rel="next", {start}&min_id={page[0]}>; rel="prev"'} if page else {}
        )
        return 200, links, json.dumps([status(number) for number in page])

    def feed(self, request: Request) -> Reply:
        page, newest = int(request.query.get("page", 0)), sorted(self.numbers, reverse=True)
        shown, has_more = newest[page * PAGE_ENTRIES :][:PAGE_ENTRIES], len(newest) > (page + 1) * PAGE_ENTRIES
        atom = 'xmlns="http://www.w3.org/2005/Atom"'
        if request.path.endswith(".atom"):
            older = f'<link rel="prev-archive" href="?page={page + 1}"/>' * has_more
            entries = "".join(
                f"<entry><id>{n}</id><title>Title {n}</title><updated>{moment(n).isoformat()}</updated>"
                f'<link href="/posts/{n}"/><category term="rust"/><content type="html">{escape(html(n))}</content></entry>'
                for n in shown
            )
            body = f"<feed {atom}><id>f</id><title>News</title><author><name>ann</name></author>{older}{entries}</feed>"
        else:
            older = f'<link {atom} rel="next" href="{self.url}{request.path}?page={page + 1}"/>' * has_more
            items = "".join(
                f'<item><guid isPermaLink="false">{n}</guid><title>Title {n}</title><link>{self.url}/posts/{n}</link>'
                f"<pubDate>{format_datetime(moment(n), usegmt=True)}</pubDate><author>ann@news.test (ann)</author>"
                f"<category>rust</category><description><![CDATA[{html(n)}]]></description></item>"
                for n in shown
            )
            body = f'<rss version="2.0"><channel><title>News</title>{older}{items}</channel></rss>'
        headers = {"ETag": f'"{zlib.crc32(body.encode())}"', "Last-Modified": "Sun, 01 Mar 2026 00:00:00 GMT"}
        return (304, headers, "") if request.headers.get("if-none-match") == headers["ETag"] else (200, headers, body)


class Handler(BaseHTTPRequestHandler):
    server: Site

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        request = Request(url.path, dict(parse_qsl(url.query)), {k.lower(): v for k, v in self.headers.items()})
        request.status, headers, body = self.server.reply(request)
        self.server.requests.append(request)
        body = body.encode() if isinstance(body, str) else body
        self.send_response(request.status)
        for name, value in {"Content-Length": str(len(body)), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        """`requests` has them."""
