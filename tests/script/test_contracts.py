"""The standard tools and the script backend keep the contracts, and the contracts catch those that do not."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import stretto
from stretto import Backend, Model, Reply, hookimpl, tool
from stretto_script.contracts import BackendContract, Talk, ToolContract
from stretto_script.testing import call

EXAMPLES = [
    call("Read", file_path="a.txt", offset=1, limit=5),
    call("Glob", pattern="*.txt", path="."),
    call("Grep", pattern="two", path=".", glob="*.txt", context=1),
    call("Edit", file_path="a.txt", old_string="two", new_string="2"),
    call("Write", file_path="b.txt", content="new"),
    call("Bash", command="echo hello", timeout_seconds=20),
    call("open_file", path="a.txt", line_number=2, context_lines=10),
    call("goto_line", line_number=2),
    call("scroll_down"),
    call("scroll_up"),
    call("search_dir", search_term="two", dir_path="."),
    call("search_file", search_term="two", file_path="a.txt"),
    call("find_file", file_name="a.txt", dir_path="."),
]


class TestStandardTools(ToolContract):
    @pytest.fixture(params=EXAMPLES, ids=lambda example: example.name)
    def example(self, request, scratch):
        scratch.write("a.txt", "one\ntwo\nthree\n")
        return request.param

    @pytest.fixture
    def before(self, example):
        return [call("open_file", path="a.txt")] if example.name.startswith(("goto", "scroll")) else []


class Site(BaseHTTPRequestHandler):
    """A page, and a SearXNG server."""

    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"results": [{"title": "Fugue", "url": "/fugue"}]}')


class TestWebTools(ToolContract):
    @pytest.fixture(params=["WebFetch", "WebSearch"])
    def example(self, request, scratch):
        with HTTPServer(("127.0.0.1", 0), Site) as server:
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            url = f"http://127.0.0.1:{server.server_port}"
            scratch.write("~/.stretto/config.yaml", f"searxng_url: {url}\nallow_hosts: [127.0.0.1]")
            yield call("WebFetch", url=url, offset=1) if request.param == "WebFetch" else call("WebSearch", query="a")
            server.shutdown()

    def test_empty_and_unusual_values_do_not_crash_it(self, use, example):
        # An unusual address must not be looked up, so it stays on this server.
        def use_here(calls):
            base = example.arguments.get("url")
            return use([call(one.name, **one.arguments | {"url": f"{base}/{one.arguments['url']}"}) for one in calls])

        super().test_empty_and_unusual_values_do_not_crash_it(use_here if example.name == "WebFetch" else use, example)


class TestServersTools(ToolContract):
    @pytest.fixture
    def example(self, scratch):
        server = {"name": "time", "command": sys.executable, "args": ["-m", "mcp_server_time"]}
        scratch.write(".stretto/microagents/time.md", f"---\nmcp_tools: {json.dumps({'stdio_servers': [server]})}\n---")
        return call("mcp__time__get_current_time", timezone="UTC")

    @pytest.fixture
    def listed(self):
        return "mcp:time"


class TestScript(BackendContract):
    @pytest.fixture
    def model(self):
        return "script:script.yaml"

    @pytest.fixture
    def arrange(self, scratch):
        def arrange(replies):
            if any(reply.stop != "end" for reply in replies):
                pytest.skip("a script has no output limit")
            lines = [
                {"say": reply.text, "calls": [{"tool": one.name, "arguments": one.arguments} for one in reply.calls]}
                for reply in replies
            ]
            scratch.write("script.yaml", json.dumps(lines, ensure_ascii=False))

        return arrange


def test_a_script_keeps_its_place_beside_another_model_and_over_a_pause(scratch):
    scratch.write("~/script.yaml", '["Which? [A:BLOCKED]", Second.]')
    scratch.model.script("First.")
    flow = "steps: [{name: a, agent: architect}, {name: b, agent: architect, model: 'script:~/script.yaml'}]"
    assert scratch.run(flow=flow).outcome == "paused" and scratch.resume("This.").outcome == "completed"


def test_a_script_is_found_again_when_resuming_from_the_same_folder(scratch, monkeypatch):
    folder = scratch.write("inner/script.yaml", '["Which? [A:BLOCKED]", Second.]').parent
    scratch.commit()
    monkeypatch.chdir(folder)
    stretto.run("Pick", agent="architect", model="script:script.yaml", on_event=scratch.events.append)
    assert scratch.resume("This.").outcome == "completed"


class Careless:
    @hookimpl
    def stretto_tools(self):
        def stamp(scope, name: str) -> str:
            (scope.workspace / "stamp").write_text(name + str(len(list(scope.workspace.iterdir()))))
            return name[0]

        return [tool(stamp, access="read")]

    @hookimpl
    def stretto_backends(self):
        return [Backend("mute", lambda scope, name: Model(lambda request, progress: Reply("Hi."), priced=True))]


def test_the_tool_contract_catches_a_careless_tool(scratch):
    scratch.plugins.append(careless := Careless())
    contract, example, (offered,) = ToolContract(), call("stamp", name="a"), careless.stretto_tools()

    def use(calls):
        return scratch.use(*calls)

    with pytest.raises(AssertionError, match="docstring"):
        contract.test_providers_accept_its_definition(offered.spec)
    with pytest.raises(AssertionError, match="edit"):
        contract.test_it_changes_files_only_if_it_says_that_it_edits(scratch, use, example, "stamp")
    with pytest.raises(AssertionError, match="IndexError"):
        contract.test_empty_and_unusual_values_do_not_crash_it(use, example)


@pytest.mark.parametrize(
    ("test", "problem"),
    [
        (BackendContract.test_it_answers_and_streams_what_it_says, "progress"),
        (BackendContract.test_it_reports_usage_and_an_unknown_price_is_not_zero, "priced"),
    ],
)
def test_the_backend_contract_catches_a_careless_backend(scratch, test, problem):
    scratch.plugins.append(Careless())
    with pytest.raises(AssertionError, match=problem):
        test(BackendContract(), Talk(scratch, "mute:any", None))
