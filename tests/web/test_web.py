import gzip
import json
import threading
import time
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from unittest.mock import create_autospec

import httpx2
import pytest

from stretto import ToolError, UsageError
from stretto_script.testing import call
from stretto_web import addresses, download


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.visits.append((self.headers["Host"], self.path))
        status, headers, body = self.server.pages.get(self.path.partition("?")[0], (404, {}, b""))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(OSError):
            for chunk in [body] if isinstance(body, bytes) else body:
                self.wfile.write(chunk)

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    with ExitStack() as stack:

        def start(**pages):
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Site))
            server.pages, server.visits = {f"/{name}": page for name, page in pages.items()}, []
            server.host = f"127.0.0.1:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            stack.callback(server.shutdown)
            return server

        yield start


def page(body, kind="text/html", **headers):
    return 200, {"Content-Type": kind} | {name.replace("_", "-"): value for name, value in headers.items()}, body


def fetch(scratch, site, *paths, **arguments):
    calls = [call("WebFetch", url=f"http://{site.host}/{path}", **arguments) for path in paths]
    return scratch.use(*calls, allow_hosts=[site.host])[-len(paths) :]


@pytest.mark.parametrize(
    "address",
    """127.0.0.1 127.9.9.9 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 168.63.129.16
    192.0.0.192 224.0.0.1 255.255.255.255 :: ::1 fe80::1%eth0 fec0::1 fd00:ec2::254 ff0e::1 ::ffff:127.0.0.1 ::10.0.0.1
    64:ff9b::a00:1 2002:7f00:1::""".split(),  # noqa: SIM905
)
def test_an_address_of_this_machine_or_its_networks_is_not_public(address):
    assert not addresses.is_public(address)


@pytest.mark.parametrize("address", ["93.184.216.34", "2606:2800:220:1::1", "::ffff:8.8.8.8", "64:ff9b::808:808"])
def test_other_addresses_are_public(address):
    assert addresses.is_public(address)


def test_one_private_address_bars_a_host_unless_it_is_allowed():
    url, found = httpx2.URL("https://Wiki.test/a"), ["93.184.216.34", "10.0.0.1"]
    for allowed in ([], ["wiki.test:80"], ["test"]):
        with pytest.raises(ToolError, match="allow_hosts"):
            addresses.check(url, found, allowed)
    for allowed in (["WIKI.test"], ["wiki.test:443"]):
        assert addresses.check(url, found, allowed) is None


@pytest.mark.parametrize("typed", ["a.test, b.test", "[http://a.test]", "['*.test']"])
def test_an_allowed_host_that_could_never_match_is_an_error(scratch, typed):
    scratch.write("~/.stretto/config.yaml", f"allow_hosts: {typed}")
    with pytest.raises(UsageError, match=r"config\.yaml:1: allow_hosts takes a list"):
        scratch.run(agent="coder")


def test_a_page_comes_as_markdown(scratch, serve):
    html = "<nav>Menu</nav><script>run()</script><form><h1>Café</h1><a href='b'>Next</a></form>"
    site = serve(a=page(html.encode("latin-1"), "text/html; charset=iso-8859-1"), old=(301, {"Location": "/a"}, b""))
    assert fetch(scratch, site, "old")[0].text.strip() == f"# Café\n\n[Next](http://{site.host}/b)"


def test_a_pages_encoding_is_found_as_a_browser_finds_it(scratch, serve):
    declared = '<meta http-equiv="Content-Type" content="text/html; charset=iso-8859-1">“é”'
    site = serve(
        a=page('<meta charset="shift_jis">日本語'.encode("shift_jis")),
        b=page(declared.encode("cp1252")),
        c=page(declared.encode(), "text/html; charset=utf-8"),
        d=page("“é”".encode("utf-16")),
        e=page("“é”".encode(), "text/plain"),
    )
    assert [one.text.strip() for one in fetch(scratch, site, *"abcde")] == ["日本語", *["“é”"] * 4]


def test_a_page_that_is_all_script_says_so(scratch, serve):
    assert "JavaScript" in fetch(scratch, serve(a=page(b"<div id=app></div><script>go()</script>")), "a")[0].text


def test_a_long_page_is_read_in_parts(scratch, serve):
    site = serve(a=page(b"a" * 30_000 + b"<b>rest", "text/plain; charset=nonsense"))
    assert fetch(scratch, site, "a")[0].text.endswith("a\n[7 more characters. For more, use offset=30000.]")
    assert fetch(scratch, site, "a", offset=30_000)[0].text == "<b>rest"
    assert "between 0 and 30007" in fetch(scratch, site, "a", offset=30_008)[0].text


def test_loopback_is_refused_in_any_spelling_and_after_a_redirect(scratch, serve):
    private = serve(a=page(b"private"))
    site = serve(a=(302, {"Location": f"http://{private.host}/a"}, b""))
    urls = [f"http://{host}:{private.server_port}/a" for host in ("127.0.0.1", "localhost", "2130706433", "127.1")]
    results = scratch.use(*(call("WebFetch", url=url) for url in urls)) + fetch(scratch, site, "a")
    assert all("private address" in result.text for result in results) and site.visits and not private.visits


def test_the_connection_goes_to_the_address_that_was_checked(scratch, serve, monkeypatch):
    site, asked = serve(a=page(b"here")), []
    monkeypatch.setattr(addresses, "resolve", lambda host: asked.append(host) or ["127.0.0.1"])
    host = f"localhost:{site.server_port}"
    checked = call("WebFetch", url=f"http://{host}/a")
    monkeypatch.setattr("socket.getaddrinfo", lambda *_, **__: pytest.fail("a second look-up"))
    assert scratch.use(checked, allow_hosts=["localhost"])[0].text.strip() == "here"
    assert asked == ["localhost"] and site.visits == [(host, "/a")]


def test_a_hosts_next_address_is_tried_when_one_is_down(scratch, serve, monkeypatch):
    site, connect, tried = serve(a=page(b"here")), httpx2.AsyncHTTPTransport.handle_async_request, []

    async def down_at_first(transport, request):
        tried.append(request)
        if len(tried) == 1:
            raise httpx2.ConnectError("Refused")
        return await connect(transport, request)

    monkeypatch.setattr(addresses, "resolve", lambda host: ["127.0.0.1"] * 2)
    monkeypatch.setattr(httpx2.AsyncHTTPTransport, "handle_async_request", down_at_first)
    assert fetch(scratch, site, "a")[0].text.strip() == "here" and len(tried) == 2


def test_a_project_cannot_allow_a_host(scratch):
    scratch.write(".stretto/config.yaml", "allow_hosts: [localhost]")
    assert "cannot set 'allow_hosts'" in scratch.stretto("run", "Fetch").stderr


def test_a_page_over_the_limit_is_refused_however_it_comes(scratch, serve):
    site = serve(
        stated=page(b"", Content_Length="10000001"),
        endless=page(iter(lambda: b"x" * 65536, None)),
        packed=page(gzip.compress(b"x" * 11_000_000), Content_Encoding="gzip"),
    )
    assert all("limit of 10 MB" in result.text for result in fetch(scratch, site, "stated", "endless", "packed"))


def test_a_server_that_drips_bytes_meets_the_deadline(scratch, serve, monkeypatch):
    monkeypatch.setattr(download, "SECONDS", 0.3)
    site = serve(a=page(iter(lambda: time.sleep(0.05) or b"x", None)))
    assert "took too long" in fetch(scratch, site, "a")[0].text


def test_failures_say_what_went_wrong(scratch, serve):
    site = serve(pdf=page(b"%PDF", "application/pdf"), loop=(302, {"Location": "/loop"}, b""))
    results = fetch(scratch, site, "pdf", "loop", "missing")
    results += scratch.use(*(call("WebFetch", url=url) for url in ("file:///a", "", "http://[::g]", "http://a:b")))
    results += fetch(scratch, serve(a=(302, {"Location": "http://127.0.0.1:99999/"}, b"")), "a")
    expected = ["binary file", "redirects more than", "404", "http://", "host", "failed", "failed", "65535"]
    for result, text in zip(results, expected, strict=True):
        assert result.is_error and text in result.text


def test_search_through_searxng(scratch, serve):
    found = {"results": [{"title": "Tox", "url": "https://tox.test/", "content": "Runs tests"}, {"url": "u"}]}
    site, broken = serve(search=page(json.dumps(found).encode(), "application/json")), serve(search=(403, {}, b""))
    [result] = scratch.use(call("WebSearch", query="tox & c++"), searxng_url=f"http://{site.host}/")
    assert result.text.startswith("Tox\nhttps://tox.test/\nRuns tests")
    assert site.visits[0][1] == "/search?q=tox+%26+c%2B%2B&format=json"
    [result] = scratch.use(call("WebSearch", query="tox"), searxng_url=f"http://{broken.host}")
    assert result.is_error and "search.formats" in result.text


def test_search_without_a_key(scratch, monkeypatch):
    from ddgs.ddgs import DDGS
    from ddgs.exceptions import RatelimitException
    from ddgs.results import TextResult

    engines = create_autospec(DDGS, instance=True)
    engines.text.side_effect = [
        [vars(TextResult("Tox", "https://tox.test/", "Runs"))],
        RatelimitException("Slow down."),
    ]
    monkeypatch.setattr("ddgs.DDGS", lambda: SimpleNamespace(text=engines.text))
    found, refused = scratch.use(call("WebSearch", query="tox"), call("WebSearch", query="tox again"))
    assert found.text == "Tox\nhttps://tox.test/\nRuns" and refused.is_error and "Slow down" in refused.text


def test_both_tools_refuse_when_the_network_is_off(scratch, serve):
    site = serve(a=page(b"x"))
    calls = call("WebFetch", url=f"http://{site.host}/a"), call("WebSearch", query="x")
    results = scratch.use(*calls, network=False, allow_hosts=[site.host], searxng_url=f"http://{site.host}")
    assert all("switched off" in result.text for result in results) and not site.visits
