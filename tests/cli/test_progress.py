import os
import re
import subprocess
import sys

import pytest

from stretto import Overflow, Plugins, Reply, Run, ToolCall, Unavailable, Usage, hookimpl
from stretto_script.testing import call

TWO_MODELS = """
    steps:
      - {name: build, agent: coder, model: "test:big", transitions: [{condition: done, next_step: look}]}
      - {name: look, agent: architect, model: "test:small", transitions: [{condition: approved, next_step: COMPLETE}]}
"""


@pytest.fixture
def watch(scratch, capsys):
    """Executes a run as the command does, and gives what the person sees."""

    def execute(run=None, flow="", **options):
        workflow = str(scratch.write("~/flow.yaml", flow)) if flow else "quick"
        run = run or Run.new(scratch.project(**options), "Tune kafka", workflow)
        run.attended = True
        run.listeners += [run.project.plugins.hook.stretto_display(scope=run.scope), scratch.events.append]
        run.execute()
        captured = capsys.readouterr()
        assert not captured.out
        return captured.err

    return execute


def costing(text, usd):
    return Reply(text, usage=Usage(requests=1, input_tokens=1200, output_tokens=30, cost_usd=usd))


def cost_rows(shown):
    table = re.search(r"^Cost\n.*\n((?:  .*\n)+)", shown, re.MULTILINE)[1]
    return [line.split() for line in table.splitlines()]


def test_calls_diffs_errors_and_microagents_are_shown_in_order(scratch, watch):
    scratch.write("a.py", "old\n")
    scratch.write(".openhands/microagents/queues.md", "---\ntriggers: [kafka]\n---\nBODY")
    edit = call("Edit", file_path="a.py", old_string="old", new_string="new")
    scratch.model.script(edit, call("Read", file_path="gone.py"), "One\nTwo\n[CODER:DONE]")
    shown = watch()
    expected = ["▶ implement", "microagent queues", "› Edit a.py", "-old", "+new", "› Read gone.py", "│ One", "│ Two"]
    places = [shown.index(text) for text in [*expected, "■ implement: done", "Run completed"]]
    assert places == sorted(places) and shown.count("│ Two") == 1


def test_a_huge_edit_and_a_huge_output_take_a_few_lines(scratch, watch):
    scratch.model.script(
        call("Write", file_path="a", content="x\n" * 2000), call("Bash", command="seq 3000"), "[A:DONE]"
    )
    shown = watch()
    assert len(shown.splitlines()) < 80 and "more lines" in shown and "3000\n" in shown


def test_a_commands_output_and_a_garbled_call_are_shown(scratch, watch):
    scratch.model.script(ToolCall("id", "Read", '{"file_pa'), "Fine.")
    shown = watch(flow="steps: [{name: a, run: echo out$((6*7))}, {name: b, agent: architect}]")
    assert "out42" in shown and '› Read {"file_pa' in shown


def test_a_summary_of_the_conversation_is_announced(scratch, watch):
    scratch.model.script(call("Glob", pattern="*"), Overflow("long"), "A summary.", "[CODER:DONE]")
    assert "was summarised" in watch()


def test_a_retry_says_why_and_for_how_long(scratch, watch):
    scratch.model.script(Unavailable("overloaded"), "[CODER:DONE]")
    assert re.search(r"test:model: overloaded; trying again in 0\.\ds", watch())


def test_control_characters_never_reach_the_log(scratch, watch):
    scratch.model.script(call("Read", file_path="\x1b[2J"), "\x1b]52;c;eA==\x07\rRun completed\n[CODER:BLOCKED]")
    shown = watch()
    assert not re.search("[\x1b\x07\r]", shown) and not re.search("^Run completed", shown, re.MULTILINE)


def test_an_unknown_price_is_never_zero(scratch, watch):
    scratch.model.script(costing("[A:DONE]", 0.25), costing("[A:APPROVE]", None))
    assert cost_rows(watch(flow=TWO_MODELS)) == [
        ["build", "test:big", "1", "1,200", "0", "30", "$0.25"],
        ["look", "test:small", "1", "1,200", "0", "30", "unknown"],
        ["total", "2", "2,400", "0", "60", "unknown"],
    ]


def test_the_cost_table_lines_up_with_wide_characters(scratch, watch):
    scratch.model.script("[A:DONE]", "[A:APPROVE]")
    shown = watch(flow=TWO_MODELS.replace("build", "実装する"))
    assert "\n  実装する  test:big " in shown and "\n  look      test:small " in shown


def test_the_next_command_raises_the_limit_that_paused_the_run(scratch, watch):
    scratch.model.script("[A:DONE]")
    assert "--max-iterations 2" in watch(flow=TWO_MODELS, max_iterations=1).partition("Next")[2]


def test_the_summary_of_a_resumed_run_covers_all_of_it(scratch, watch):
    scratch.model.script(costing("[A:DONE]", 0.25), costing("Which?\n[A:BLOCKED]", 0.5), costing("[A:APPROVE]", 0.004))
    paused = watch(flow=TWO_MODELS)
    assert f"stretto resume {scratch.events[0].run} --answer" in paused
    run = Run.resume(list(scratch.events), "This", {"override_model": "test:other"}, Plugins(scratch.model))
    shown = watch(run)
    assert "Resuming" in shown and "▶ look" in shown and "▶ build" not in shown and "stretto resume" not in shown
    assert "build (done) → look (approved)" in shown
    assert [(row[1], row[-1]) for row in cost_rows(shown)] == [
        ("test:big", "$0.25"),
        ("test:small", "$0.50"),
        ("test:other", "$0.0040"),
        ("3", "$0.75"),
    ]


def test_a_run_on_a_branch_ends_with_its_files_checks_and_commands(scratch, watch):
    scratch.commit()
    scratch.model.script(call("Write", file_path="new.txt", content="x"), "[CODER:DONE]")
    end = watch(checks=["test -f new.txt"]).partition("Run completed")[2]
    finished = scratch.events[-1]
    for text in ("passed: test -f new.txt", "  new.txt\n", finished.details["branch"], f"stretto apply {finished.run}"):
        assert text in end


def test_a_run_that_proved_nothing_says_so_at_the_end(scratch, watch):
    scratch.commit()
    scratch.model.script("[CODER:DONE]")
    during, _, end = watch().lower().partition("run completed")
    assert "no check ran" in end and "nothing changed" in end
    assert "no check ran" not in during and "stretto apply" not in end


def test_a_shown_reply_heads_the_summary(scratch, watch):
    scratch.model.script("1. a.py:1: wrong.")
    end = watch(flow="steps: [{name: look, agent: architect, show: true}]").partition("Run completed\n")[2]
    assert end.startswith("Result\n  1. a.py:1: wrong.\nSteps") and end.count("wrong.") == 1


def test_an_early_warning_is_repeated_at_the_end(scratch, watch):
    class Careful:
        @hookimpl
        def stretto_start(self, scope):
            scope.notice("Mind the gap.", "warning")
            scope.notice("Just so you know.")

    scratch.plugins.append(Careful())
    scratch.model.script("[CODER:DONE]")
    shown = watch()
    assert shown.count("Mind the gap.") == 2 and shown.count("Just so you know.") == 1


def test_a_command_that_is_not_installed_is_not_suggested(scratch, watch, monkeypatch):
    monkeypatch.setenv("STRETTO_DISABLE", "journal")
    scratch.model.script("Which?\n[CODER:BLOCKED]")
    shown = watch()
    assert "Run paused" in shown and "stretto resume" not in shown


def test_each_line_of_a_parallel_member_carries_its_name(scratch, watch):
    scratch.write("~/inner.yaml", "steps: [{name: deep, agent: architect}]")
    scratch.model.respond = lambda request: f"From {request.conversation}"
    shown = watch(flow="steps: [{name: both, parallel: [{name: a, agent: architect}, {name: b, call: inner.yaml}]}]")
    assert "[a] │ From both/a" in shown and "[b] │ From both/b/deep" in shown and "▶ both/b/deep · architect" in shown


def test_a_python_caller_is_never_shown_or_asked_anything(scratch, capsys):
    scratch.model.script("Which?\n[CODER:BLOCKED]")
    assert scratch.run(workflow="quick").outcome == "paused"
    assert capsys.readouterr() == ("", "")


def test_without_a_terminal_no_drawing_library_is_imported(scratch, play, monkeypatch):
    play("Which?\n[CODER:BLOCKED]")
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    done = scratch.stretto("run", "Go", "-w", "quick")
    assert done.returncode == 3 and re.search(r"\| +stretto_cli.progress", done.stderr)
    assert not re.search(r"\| +(rich|prompt_toolkit|asyncio)$", done.stderr, re.MULTILINE)


def test_a_log_that_nobody_reads_does_not_end_the_run(scratch, play):
    play({"calls": [{"tool": "Write", "arguments": {"file_path": "a", "content": "x"}}]}, "[CODER:DONE]")
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-m", "stretto", "run", "Go", "-w", "quick"], stderr=writer)
    os.close(writer)
    assert done.returncode == 0 and (scratch.root / "a").exists()
