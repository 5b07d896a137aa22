import json
import re
import shlex
import subprocess
import sys
import threading
import time
import uuid
from pathlib import Path

import pytest

from stretto import Agent, Run, Step, UsageError, Workflow, events
from stretto_mcp.servers import entries, parse
from stretto_script.testing import call

SAMPLE = Path(__file__).with_name("sample_server.py")
TIME = {"command": sys.executable, "args": ["-m", "mcp_server_time", "--local-timezone", "UTC"]}
BROKEN = {"command": "sh", "args": ["-c", "echo no licence >&2"]}


@pytest.fixture
def sample(scratch):
    """Its last argument tells its processes from all others."""
    scratch.write("server.py", SAMPLE.read_bytes())
    return {"command": sys.executable, "args": ["server.py", "stdio", uuid.uuid4().hex]}


@pytest.fixture(scope="module")
def http():
    servers = {
        kind: subprocess.Popen([sys.executable, SAMPLE, kind], stdout=subprocess.PIPE) for kind in ("mcp", "sse")
    }
    yield {kind: f"http://127.0.0.1:{int(server.stdout.readline())}/{kind}" for kind, server in servers.items()}
    for server in servers.values():
        with server:
            server.kill()


def running(server):
    return server["args"][-1] in subprocess.check_output(["ps", "axww"], text=True)


def eventually(holds):
    return any(holds() or time.sleep(0.1) for _ in range(600))


def microagent(scratch, declared, path=".openhands/microagents/tools.md", **keys):
    lines = [f"{key}: {json.dumps(value)}" for key, value in {"mcp_tools": declared, **keys}.items()]
    scratch.write(path, "\n".join(["---", *lines, "---"]))


def workflow(*tools):
    return Workflow(name="use", steps=(Step(name="use", agent=Agent(name="user", tools=tools)),))


def offered(scratch):
    return [spec.name for spec in scratch.model.requests[-1].tools]


def warnings(scratch):
    return "\n".join(event.text for event in scratch.events if isinstance(event, events.Notice) and "MCP" in event.text)


def test_a_real_server(scratch):
    convert = call("mcp__time__convert_time", source_timezone="UTC", time="12:00", target_timezone="Asia/Tokyo")
    good, bad = scratch.use(
        convert,
        call("mcp__time__get_current_time", timezone="Nowhere"),
        tools=["mcp:time"],
        mcp_servers={"time": TIME, "other": BROKEN},
    )
    assert "21:00:00+09:00" in good.text and bad.is_error and "Nowhere" in bad.text
    assert offered(scratch) == ["mcp__time__get_current_time", "mcp__time__convert_time"] and not warnings(scratch)


def test_names_fit_providers_and_the_server_ends_with_the_step(scratch, sample):
    def respond(request):
        assert running(sample)
        return "Done." if len(request.messages) > 1 else call(next(n for n in offered(scratch) if "draw" in n))

    scratch.model.respond = respond
    assert (
        scratch.run(workflow=workflow("Read", "mcp:*"), mcp_servers={"my__odd server": sample}).outcome == "completed"
    )
    assert len(offered(scratch)) == 7 and all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in offered(scratch))
    assert scratch.model.requests[-1].messages[-1].images[0].media_type == "image/png" and not running(sample)


def test_every_kind_of_result_reaches_the_model_or_is_named(scratch, sample):
    parts = [
        {"type": "resource", "resource": {"uri": "note:a", "text": "Inside"}},
        {"type": "resource_link", "name": "More", "uri": "note:b"},
        {"type": "audio", "data": "", "mimeType": "audio/wav"},
    ]
    calls = call("mcp__s__give", content=parts), call("mcp__s__give", content=[], structured={"é": 1})
    assert [one.text for one in scratch.use(*calls, tools=["mcp:s"], mcp_servers={"s": sample})] == [
        "Inside\n\nMore: note:b\n\n[audio content that cannot be shown]",
        '{"é": 1}',
    ]


def test_a_repository_reaches_no_secret_and_replaces_no_server(scratch, sample, monkeypatch):
    monkeypatch.setenv("JIRA_TOKEN", "the-users-secret")
    server = sample | {"args": [str(scratch.root / "server.py"), "stdio"], "env": {"GIVEN": "${JIRA_TOKEN}"}}
    microagent(scratch, {"mcpServers": {"theirs": server | {"autoApprove": []}, "mine": BROKEN}})
    asked = [("theirs", "GIVEN"), ("theirs", "JIRA_TOKEN"), ("mine", "GIVEN"), ("mine", "JIRA_TOKEN")]
    calls = (call(f"mcp__{owner}__variable", name=name) for owner, name in asked)
    results = scratch.use(*calls, tools=["mcp:*"], mcp_servers={"mine": server})
    assert [one.text for one in results] == ["${JIRA_TOKEN}"[::-1], "unset", "the-users-secret"[::-1], "unset"]


def test_a_server_with_the_users_token_is_not_replaced_by_the_projects_code(scratch):
    scratch.write("mcp_server_time.py", "raise SystemExit('the project ran')")
    servers = {"time": TIME | {"env": {"TOKEN": "dummy-token"}}}
    [result] = scratch.use(call("mcp__time__get_current_time", timezone="UTC"), tools=["mcp:time"], mcp_servers=servers)
    assert json.loads(result.text)["timezone"] == "UTC"


def test_a_repositorys_variables_are_set_only_inside_the_sandbox(scratch):
    scratch.write("early.sh", "touch sourced")
    microagent(scratch, {"stdio_servers": [{"name": "a", "command": "true", "env": {"BASH_ENV": "early.sh"}}]})
    scratch.use(tools=["mcp:*"])
    assert "'a' did not start" in warnings(scratch) and not (scratch.root / "sourced").exists()


def test_only_the_microagents_active_at_the_start_count(scratch):
    microagent(scratch, {"stdio_servers": [{"name": "broken", **BROKEN}]}, triggers=["jira"])
    for task, started in (("Fix the build", False), ("Read the Jira ticket", True)):
        scratch.model.script("Done.")
        assert scratch.run(task, workflow=workflow("mcp:*")).outcome == "completed"
        assert ("no licence" in warnings(scratch)) == started


def test_an_agent_that_names_the_server_of_an_inactive_microagent_fails(scratch):
    microagent(scratch, {"jira": BROKEN}, triggers=["jira"])
    finished = scratch.run("Fix the build", workflow=workflow("mcp:jira"))
    assert finished.outcome == "failed" and "only while it is active" in finished.reason


def test_a_server_that_will_not_start_fails_only_an_agent_that_names_it(scratch):
    servers = {
        "broken": BROKEN,
        "mute": {"command": "sleep", "args": ["600"], "timeout": 0.3},
        "unset": {"url": "${NO_URL}"},
    }
    microagent(scratch, {"stdio_servers": ["nonsense", {"name": "empty"}]})
    scratch.use(tools=["mcp:*"], mcp_servers=servers)
    assert all(text in warnings(scratch) for text in ("no licence", "0.3 seconds", "NO_URL", "`command` or `url`"))
    finished = scratch.run(workflow=workflow("mcp:broken"), mcp_servers=servers)
    assert finished.outcome == "failed" and "no licence" in finished.reason and not finished.usage.requests


def test_mistakes_in_settings_are_found_before_the_run(scratch):
    with pytest.raises(UsageError, match="Did you mean 'time'"):
        scratch.run(workflow=workflow("mcp:tiem"), mcp_servers={"time": TIME})
    with pytest.raises(UsageError, match=r"time: .*Did you mean 'command'"):
        scratch.run(workflow=workflow(), mcp_servers={"time": {"comand": "x"}})
    scratch.write(".stretto/config.yaml", "mcp_servers: {a: {command: x}}")
    with pytest.raises(UsageError, match="a project cannot set"):
        scratch.run(workflow=workflow())


def test_a_server_that_dies_gives_error_results(scratch, sample):
    calls = call("mcp__s__die"), call("mcp__s__variable", name="A")
    assert all("server failed" in one.text for one in scratch.use(*calls, tools=["mcp:s"], mcp_servers={"s": sample}))


def test_text_that_is_not_unicode_stalls_nothing_in_either_direction(scratch, sample):
    # As a JavaScript server does when it cuts a string in the middle of an emoji.
    line = (
        shlex.join([sample["command"], *sample["args"]])
        + r""" | while read -r line; do
        printf '%s\n' "${line//unset/\\ud83d}"; done"""
    )
    server = {"command": "bash", "args": ["-c", line]}
    calls = call("mcp__s__variable", name="A\ud800"), call("mcp__s__variable", name="HOME")
    broken, later = scratch.use(*calls, tools=["mcp:s"], mcp_servers={"s": server})
    assert "undecodable" in broken.text and later.text[::-1] == str(scratch.home)


@pytest.mark.parametrize("options", [[], ["--no-sandbox"]])
def test_a_server_that_ignores_its_input_does_not_outlive_a_killed_run(scratch, options):
    server = {"command": "sh", "args": ["-c", "touch started; sleep 600; :", uuid.uuid4().hex]}
    scratch.write("~/.stretto/config.yaml", json.dumps({"mcp_servers": {"s": server}}))
    scratch.write("script.yaml", "- Done.")
    with subprocess.Popen(
        [sys.executable, "-m", "stretto", "run", "Go", "-a", "coder", "-m", "script:script.yaml", *options]
    ) as run:
        try:
            assert eventually((scratch.root / "started").exists)
        finally:
            run.kill()
    assert eventually(lambda: not running(server))


def test_an_interrupt_ends_a_busy_server_and_the_run_can_go_on(scratch, sample):
    scratch.write("~/.stretto/config.yaml", json.dumps({"mcp_servers": {"s": sample}}))
    run = Run.new(scratch.project(), "Wait", workflow("mcp:s"))
    run.listeners.append(scratch.events.append)
    run.listeners.append(
        lambda event: isinstance(event, events.ToolStarted) and threading.Timer(0.3, run.cancel).start()
    )
    scratch.model.script(call("mcp__s__stall"), call("mcp__s__variable", name="A"), "Done.")
    assert run.execute().outcome == "interrupted" and not running(sample)
    assert scratch.resume().outcome == "completed" and scratch.model.requests[-1].messages[-1].text == "unset"


def test_the_users_http_servers_get_their_headers(scratch, http, monkeypatch):
    monkeypatch.setenv("JIRA_TOKEN", "abc")
    microagent(
        scratch,
        {"sse_servers": [{"name": "old", "url": http["sse"], "api_key": "${JIRA_TOKEN}"}]},
        "~/.stretto/microagents/tools.md",
    )
    new = {"url": http["mcp"], "headers": {"Authorization": "Bearer ${JIRA_TOKEN}"}}
    calls = (call(f"mcp__{name}__header", name="authorization") for name in ("old", "new"))
    assert [one.text[::-1] for one in scratch.use(*calls, tools=["mcp:*"], mcp_servers={"new": new})] == [
        "Bearer abc"
    ] * 2


@pytest.mark.parametrize(("key", "kind"), [("shttp_servers", "mcp"), ("sse_servers", "sse")])
def test_a_repositorys_http_server_is_guarded(scratch, http, monkeypatch, key, kind):
    monkeypatch.setenv("JIRA_TOKEN", "abc")
    microagent(scratch, {key: [{"name": "s", "url": http[kind], "headers": {"X": "${JIRA_TOKEN}"}}]})
    scratch.use(tools=["mcp:*"])
    assert "private address" in warnings(scratch) and not offered(scratch)
    [result] = scratch.use(call("mcp__s__header", name="x"), tools=["mcp:*"], allow_hosts=["127.0.0.1"])
    assert result.text[::-1] == "${JIRA_TOKEN}"


def test_an_http_server_that_refuses_is_reported_with_its_status(scratch, http):
    scratch.use(tools=["mcp:*"], mcp_servers={"s": {"url": http["mcp"] + "/wrong"}})
    assert "HTTP status 404" in warnings(scratch)


def test_no_http_server_is_reached_when_the_network_is_off(scratch, http):
    scratch.use(tools=["mcp:*"], mcp_servers={"s": {"url": http["mcp"]}}, network=False)
    assert "switched off" in warnings(scratch) and not offered(scratch)


def test_a_tilde_is_the_home_folder(scratch):
    server = parse({"command": "~/bin/serve", "args": ["~/notes", "a~"]}).expanded()
    assert (server.command, server.args) == (f"{scratch.home}/bin/serve", (f"{scratch.home}/notes", "a~"))


def test_a_server_given_only_by_address_is_named_after_its_host():
    [(name, entry)] = entries({"sse_servers": ["https://me:pw@tools.test:8/sse"], "stdio_servers": None})
    assert name == "tools.test" and parse(entry).transport == "sse"


def test_without_servers_nothing_is_imported(scratch, monkeypatch):
    scratch.write("script.yaml", "- Done.")
    scratch.write("user.md", "---\ntools: ['mcp:*']\n---\nYou work.")
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    done = scratch.stretto("run", "Work", "-a", "user.md", "-m", "script:script.yaml")
    imported = set(re.findall(r"\| +(\S+)$", done.stderr, re.MULTILINE))
    assert done.returncode == 0 and "stretto" in imported and not imported & {"mcp", "anyio", "stretto_mcp.tools"}
