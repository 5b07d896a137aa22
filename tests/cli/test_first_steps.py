"""demo, doctor, init and chat."""

import json
import re
import shutil
from importlib.metadata import entry_points

import pytest
from loopback import Answer

NOTES = ".openhands/microagents/repo.md"
FEW = {"cli", "crew", "files", "markdown", "markers", "script", "shell", "yaml"}


def events_of(done, kind):
    return [event for event in map(json.loads, done.stdout.splitlines()) if event["event"] == kind]


def assert_the_demo_played(done):
    assert done.returncode == 0 and "scripted" in done.stderr, done.stderr
    (end,) = events_of(done, "run_finished")
    assert [step["status"] for step in end["steps"]] == ["done", "rejected", "done", "approved", "approved"]
    results = [event["result"] for event in events_of(done, "tool_finished")]
    first, last = (result["text"] for result in results if "Ran " in result["text"])
    assert "999 != 1000" in first and "Ran 3 tests" in last and "OK" in last
    assert sum(result.get("is_error", False) for result in results) == 1
    return end


def test_the_demo_ignores_the_users_things_and_leaves_nothing(scratch, monkeypatch):
    scratch.write("~/.stretto/config.yaml", "nonsense: [")
    scratch.write("~/.takt/agents/coder.md", "---\ntools: [Read]\n---\nMine")
    scratch.write(".stretto/workflows/default.yaml", "steps: []")
    monkeypatch.setenv("TMPDIR", str(scratch.write("tmp/keep").parent))
    scratch.commit()
    monkeypatch.setenv("GIT_DIR", str(scratch.root / ".git"))
    before = set(scratch.root.parent.rglob("*"))
    done = scratch.stretto("demo", "--json")
    end = assert_the_demo_played(done)
    assert end["changed_files"] == ["bill.py", "test_bill.py"] and [one["passed"] for one in end["checks"]] == [True]
    assert any("FAILED" in event["text"] for event in events_of(done, "prompted")), "no check caught the false claim"
    assert "stretto apply" not in done.stderr
    assert set(scratch.root.parent.rglob("*")) == before


def test_the_demo_works_with_a_few_plugins(scratch, monkeypatch):
    installed = {point.name for group in ("stretto", "stretto.packs") for point in entry_points(group=group)}
    monkeypatch.setenv("STRETTO_DISABLE", ",".join(installed - FEW))
    assert_the_demo_played(scratch.stretto("demo", "--json"))


def test_the_demo_works_without_git_or_a_sandbox_inside_a_repository(scratch, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(scratch.write("tmp/keep").parent))
    scratch.commit()
    programs = scratch.write("~/bin/keep").parent
    (programs / "bash").symlink_to(shutil.which("bash"))
    monkeypatch.setenv("PATH", str(programs))
    assert_the_demo_played(scratch.stretto("demo", "--json"))


def test_the_demo_names_a_plugin_that_it_needs(scratch, monkeypatch):
    monkeypatch.setenv("STRETTO_DISABLE", "files")
    done = scratch.stretto("demo")
    assert done.returncode == 2 and "Take files out of STRETTO_DISABLE" in done.stderr


@pytest.mark.parametrize(
    ("reply", "code", "said"),
    [
        ({"calls": [{"tool": "report_ready", "arguments": {"word": "stretto"}}]}, 0, "called a tool"),
        ({"calls": [{"tool": "report_ready"}]}, 1, "wrong name or arguments"),
        ('<tool_call>{"name": "report_ready", "arguments": {"word": "stretto"}}</tool_call>', 1, "as plain text"),
        ("I am ready.", 1, "called no tool"),
    ],
)
def test_doctor_finds_out_whether_the_model_can_call_a_tool(scratch, play, reply, code, said):
    play(reply)
    done = scratch.stretto("doctor")
    assert done.returncode == code and said in done.stdout, done.stdout
    assert not list(scratch.home.rglob("*.jsonl")) and not list(scratch.root.iterdir())


def test_doctor_goes_on_past_a_problem(scratch, monkeypatch):
    monkeypatch.delenv("STRETTO_MODEL")
    scratch.write(".stretto/workflows/mine.yaml", "steps: [{name: a, agent: codr}]")
    done = scratch.stretto("doctor")
    assert done.returncode == 1 and "Did you mean 'coder'" in done.stdout and "ANTHROPIC_API_KEY" in done.stdout


@pytest.mark.parametrize(
    ("settings", "variables", "code", "said"),
    [
        ("checks: [make]", {}, 0, "ok .* is a git repository\nok .* 1 check in the settings"),
        ("modle: x", {}, 1, "error .*config.yaml:1: unknown setting 'modle'. Did you mean 'model'"),
        ("sandbox: false", {}, 0, "warning .* they run unconfined"),
        ("", {"STRETTO_DISABLE": "limits"}, 0, "warning .* limits is disabled, so runs have no budget"),
        ("", {"STRETTO_DISABLE": "shell,sandbox"}, 1, "error .* No installed plugin runs commands"),
        ("sandbox: false", {"PATH": ""}, 1, "(?s)error .* git is not on PATH.*warning .* ripgrep"),
    ],
)
def test_doctors_findings(scratch, play, monkeypatch, settings, variables, code, said):
    play()
    scratch.commit()
    scratch.write("~/.stretto/config.yaml", settings)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    done = scratch.stretto("doctor", "--offline")
    assert done.returncode == code and re.search(said, done.stdout), done.stdout


def test_doctor_names_an_unknown_price_and_a_servers_low_output_limit(scratch, server):
    server.script(Answer("Let me think", stop="length"))
    done = scratch.stretto("doctor", "-m", "openai:local")
    assert done.returncode == 1 and "has no known price" in done.stdout and "reached the output limit" in done.stdout


def test_doctor_offline_makes_no_request(scratch, play):
    play()
    assert [scratch.stretto("doctor", *options).returncode for options in ([], ["--offline"])] == [1, 0]


@pytest.mark.parametrize("shape", ["{}", "Here you are:\n\n{}\n", "Here:\n```markdown\n{}\n```\nAnything else?"])
def test_init_saves_the_notes_and_proposes_checks(scratch, play, shape):
    notes = "# Purpose\nA shop.\n\n# Tests\n```sh\n# all\nnpm test\n```"
    scratch.write("package.json", '{"scripts": {"test": "jest"}}')
    scratch.commit()
    play({"calls": [{"tool": "open_file", "arguments": {"path": "package.json"}}]}, shape.format(notes))
    done = scratch.stretto("init")
    assert done.returncode == 0 and (scratch.root / NOTES).read_text() == f"{notes}\n"
    assert "checks:" in done.stderr and '- "npm run test"' in done.stderr
    assert scratch.git("status", "--short") == "?? .openhands/\n"


@pytest.mark.parametrize("notes", ["A shop.\n\n## Tests\nmake", "**Tests**\n```sh\n# all\nmake\n```\nThen lint."])
def test_init_keeps_the_whole_of_notes_that_are_laid_out_differently(scratch, play, notes):
    play(notes)
    assert scratch.stretto("init").returncode == 0 and (scratch.root / NOTES).read_text() == f"{notes}\n"


def test_init_never_overwrites(scratch, play):
    play("# Purpose\nNew")
    scratch.write(NOTES, "Mine")
    done = scratch.stretto("init")
    assert done.returncode == 2 and "already exists" in done.stderr and (scratch.root / NOTES).read_text() == "Mine"


def test_init_keeps_notes_that_were_written_while_it_was_stopped(scratch, play):
    play("# Purpose\nNew")
    assert scratch.stretto("init", "--max-tokens", "0").returncode == 3
    scratch.write(NOTES, "Mine")
    done = scratch.stretto("resume", "--max-tokens", "9999")
    assert done.returncode == 1 and "already exists" in done.stderr and (scratch.root / NOTES).read_text() == "Mine"


@pytest.mark.parametrize(("reply", "code"), [("Which part?\n[A:BLOCKED]", 3), ("I cannot.\n[A:REJECT]", 1)])
def test_init_does_not_take_a_question_or_a_refusal_for_the_notes(scratch, play, reply, code):
    play(reply, "# Purpose\nA shop.\n\n[EXPLORER:DONE]")
    assert scratch.stretto("init").returncode == code and not (scratch.root / NOTES).exists()
    if code == 3:
        scratch.stretto("resume", "--answer", "All")
        assert (scratch.root / NOTES).read_text() == "# Purpose\nA shop.\n"


def test_init_does_not_write_through_a_link(scratch, play):
    play("# Purpose\nNew")
    (scratch.root / ".openhands").symlink_to(scratch.home)
    assert scratch.stretto("init").returncode == 2 and not (scratch.home / "microagents").exists()


def test_init_fails_without_notes_and_a_resumed_one_still_saves_them(scratch, play):
    play("I looked.", "Really.", "# Purpose\nA shop.")
    assert scratch.stretto("init").returncode == 1 and not (scratch.root / NOTES).exists()
    assert scratch.stretto("resume").returncode == 0 and "A shop." in (scratch.root / NOTES).read_text()


def test_a_chat_works_in_place_and_each_message_can_fire_a_microagent(scratch, play):
    scratch.write(".openhands/microagents/queues.md", "---\ntriggers: [kafka]\n---\nBODY")
    scratch.commit()
    play("Hello.", {"calls": [{"tool": "Write", "arguments": {"file_path": "a", "content": "x"}}]}, "Tuned.")
    done = scratch.stretto("chat", "--json", input="Hi\r\n\r\nTune kafka")
    first, second = events_of(done, "prompted")
    assert done.returncode == 0 and (scratch.root / "a").exists()
    assert (
        "activations" not in first and second["text"] == "Tune kafka" and second["activations"][0]["name"] == "queues"
    )


def test_a_chat_goes_on_whatever_status_a_reply_gives(scratch, play):
    play("Which?\n[CODER:BLOCKED]", "No.\n[CODER:REJECT]", "Fine.")
    done = scratch.stretto("chat", "--json", input="One\nTwo\nThree\n")
    assert done.returncode == 0 and len(events_of(done, "replied")) == 3


@pytest.mark.parametrize("command", ["init", "chat"])
def test_our_own_prompts_fire_no_microagent(scratch, play, command):
    scratch.write(".stretto/microagents/eager.md", "---\ntriggers: [readme, conversation]\n---\nBODY")
    play("# Purpose\nA shop.")
    (prompted,) = events_of(scratch.stretto(command, "--json", input="Hi"), "prompted")
    assert "activations" not in prompted


def test_init_does_not_wait_for_the_projects_checks(scratch, play):
    scratch.write(".stretto/config.yaml", "checks: [exit 1]")
    scratch.write("package.json", '{"scripts": {"test": "jest"}}')
    play("# Purpose\nA shop.")
    done = scratch.stretto("init")
    assert done.returncode == 0 and "check" not in done.stderr.partition("Wrote")[2], done.stderr


@pytest.mark.parametrize("before", ["", "Hi\n"])
def test_a_chat_refuses_a_message_over_the_limit(scratch, play, before):
    play("Hello.", "Read it.")
    done = scratch.stretto("chat", input=before + "word " * 300_000)
    assert done.returncode and "limit of 1 MB" in done.stderr


def test_a_chat_with_no_message_starts_no_run(scratch, play):
    play()
    assert scratch.stretto("chat").returncode == 0 and not list(scratch.home.rglob("*.jsonl"))
