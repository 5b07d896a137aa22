import html
import json
import os
import random
import re
import subprocess
import sys

import pytest

from stretto_script.testing import told


def flow(scratch, *steps, name="flow.yaml"):
    """Each step is its name, its transitions as a mapping, and optionally other keys."""
    listed = [
        {"name": step, "transitions": [{"condition": key, "next_step": to} for key, to in routes.items()]}
        | ({"agent": "architect"} if not keys or "on_no_status" in keys[0] else {})
        | dict(*keys)
        for step, routes, *keys in steps
    ]
    return str(scratch.write(name, json.dumps({"steps": listed})))


@pytest.mark.parametrize(
    ("steps", "code", "said"),
    [
        ([("a", {"done": "a"})], 2, "no way to finish"),
        ([("a", {"done": "ABORT"})], 2, "no way to finish"),
        ([("a", {"done": "a"}), ("b", {"done": "COMPLETE"})], 2, "no way to finish"),
        ([("a", {"always": "a", "done": "COMPLETE"})], 2, "no way to finish"),
        ([("a", {"done": "a"}, {"on_no_status": "stay"})], 2, "no way to finish"),
        ([("a", {"done": "COMPLET"})], 2, "Did you mean 'COMPLETE'"),
        ([("a", {"done": "COMPLETE"}), ("b", {})], 0, "step 'b' is unreachable"),
        ([("a", {"done": "COMPLETE", "blocked": "b"}), ("b", {"done": "b"})], 0, "no route leads from step 'b'"),
        ([("a", {"done": "a"}, {"on_no_status": "complete"})], 0, ""),
        ([("a", {"done": "a"}, {"on_no_status": "continue"}), ("b", {})], 0, ""),
    ],
)
def test_check_follows_the_routes(scratch, steps, code, said):
    done = scratch.stretto("check", flow(scratch, *steps))
    assert done.returncode == code and said in done.stderr and bool(said) == bool(done.stderr)


@pytest.mark.parametrize(("model", "said"), [("sonet", "Did you mean 'sonnet'"), ("antropic:x", "unknown backend")])
def test_check_warns_of_a_model_that_does_not_exist_here(scratch, model, said):
    done = scratch.stretto("check", flow(scratch, ("a", {}, {"agent": "coder", "model": model})))
    assert done.returncode == 0 and re.match(f"warning: .*step 'a': .*{said}", done.stderr)


def test_check_looks_inside_a_called_workflow(scratch):
    flow(scratch, ("a", {"done": "a"}), name="inner.yaml")
    done = scratch.stretto("check", flow(scratch, ("outer", {}, {"call": "inner.yaml"})))
    assert done.returncode == 2 and "inner.yaml: no way to finish" in done.stderr


def test_check_reports_on_every_workflow_when_none_is_named(scratch):
    assert scratch.stretto("check").stderr == ""
    scratch.write(".stretto/workflows/aaa.yaml", "steps: [")
    done = scratch.stretto("check")
    assert done.returncode == 2 and "aaa.yaml" in done.stderr and "ok: default" in done.stdout


def test_check_does_not_pass_for_want_of_a_workflow(scratch, monkeypatch):
    monkeypatch.setenv("STRETTO_DISABLE", "crew")
    done = scratch.stretto("check")
    assert done.returncode == 2 and "There is no workflow" in done.stderr


def test_graph_draws_groups_and_called_workflows_apart(scratch):
    flow(scratch, ("end", {}), name="inner.yaml")
    members = [{"name": "end", "agent": "architect"}]
    steps = ("end", {"done": "both", "aborted": "ABORT"}, {"call": "inner.yaml"}), ("both", {}, {"parallel": members})
    lines = [line.strip() for line in scratch.stretto("graph", flow(scratch, *steps)).stdout.splitlines()]
    assert lines == [
        "flowchart TD",
        'n1_start(("start"))',
        'subgraph n2_end["end (call)"]',
        'n6_start(("start"))',
        'n7_end["end (architect)"]',
        'n8_COMPLETE(["COMPLETE"])',
        "n6_start --> n7_end",
        "n7_end --> n8_COMPLETE",
        "end",
        'subgraph n3_both["both (parallel)"]',
        'n9_end["end (architect)"]',
        "end",
        'n4_COMPLETE(["COMPLETE"])',
        'n5_ABORT(["ABORT"])',
        "n1_start --> n2_end",
        'n2_end -->|"done"| n3_both',
        'n2_end -->|"aborted"| n5_ABORT',
        "n3_both --> n4_COMPLETE",
    ]


def test_any_name_stays_text_in_a_graph(scratch):
    pick = random.Random(1).choices
    names = [str(index) + "".join(pick('"<>&;|[]{}()`*_%$:-.é実\\', k=8)) for index in range(100)]
    drawn = scratch.stretto("graph", flow(scratch, *((name, {}) for name in names))).stdout
    labels = re.findall(r'^ +\w+\["([^"<>&`*%|]*) \(architect\)"\]$', drawn, re.MULTILINE)
    assert [html.unescape(label.replace("#", "&#")) for label in labels] == names


def test_explain_says_what_fires_what_waits_and_what_is_left_out(scratch):
    scratch.write(".openhands/microagents/queues.md", "---\ntriggers: [kafka]\n---\n" + "x" * 400)
    scratch.write(".openhands/microagents/styles.md", "---\nglobs: ['*.css']\n---\nBODY-styles")
    scratch.write("~/.stretto/microagents/queues.md", "---\ntriggers: [kafka]\n---\nBODY-shadowed")
    scratch.write(".stretto/microagents/latin.md", b"\xe9")
    scratch.write(".stretto/config.yaml", "disabled_microagents: git, docker")
    shown = scratch.stretto("explain", "Tune kafka").stdout
    fire, wait, left_out, _ = re.split("Microagents that wait|Microagents that are left out|Step implement", shown)
    assert re.search(r"queues: .*kafka.*\(400 bytes, 100 tokens\)\n.*\.openhands/microagents/queues.md", fire)
    assert re.search(r"styles: .*\*\.css", wait) and "BODY-" not in shown
    assert re.search(r"queues: shadowed by .*\.openhands/.*\n.*\.stretto/microagents/queues.md", left_out)
    for why in ("latin: not UTF-8", "docker: switched off", 'react_19: not for this project: "requires": {"react"'):
        assert why in left_out


def test_explain_shows_the_prompt_that_a_run_sends(scratch):
    shown = scratch.stretto("explain", "Fix the git hook", "-w", "quick").stdout
    scratch.model.script("[CODER:DONE]")
    scratch.run("Fix the git hook", workflow="quick")
    (request,) = scratch.model.requests
    assert "\n".join(re.findall("^    │ ?(.*)", shown, re.MULTILINE)) == told(request)
    assert f"system prompt: {len(request.system.encode()):,} bytes" in shown


def test_explain_stands_in_for_a_missing_input_and_lists_skills(scratch):
    scratch.write(".stretto/microagents/ship.md", "---\ninputs: [TARGET]\n---\nShip to ${TARGET}.")
    scratch.write(".claude/skills/pdf/SKILL.md", "---\nname: pdf\ndescription: Fills forms\n---\nBODY")
    shown = scratch.stretto("explain", "/ship", "-w", "quick").stdout
    assert "Ship to (the person's answer)." in shown and "pdf: a skill" in shown and "BODY" not in shown


def test_explain_needs_no_model_and_changes_nothing(scratch, monkeypatch):
    monkeypatch.delenv("STRETTO_MODEL")
    server = {"stdio_servers": [{"name": "s", "command": "touch", "args": ["started"]}]}
    scratch.write(".openhands/microagents/s.md", f"---\nmcp_tools: {json.dumps(server)}\n---\nBODY")
    scratch.commit()
    before = set(scratch.root.parent.rglob("*"))
    for workflow in ("default", "review"):
        done = scratch.stretto("explain", "Go", "-w", workflow)
        assert (done.returncode, done.stderr) == (0, "") and "{git_" in done.stdout
    assert set(scratch.root.parent.rglob("*")) == before


@pytest.mark.parametrize(
    ("words", "offered"),
    [("check qu", "quick"), ("graph def", "default"), ("chat -a arc", "architect"), ("explain x -w bug", "bugfix")],
)
def test_the_shell_completes_names(scratch, words, offered):
    env = {
        "_STRETTO_COMPLETE": "bash_complete",
        "COMP_WORDS": f"stretto {words}",
        "COMP_CWORD": str(len(words.split())),
    }
    assert (
        subprocess.check_output([sys.executable, "-m", "stretto"], env=os.environ | env, text=True)
        == f"plain,{offered}\n"
    )


@pytest.mark.parametrize(
    "words", ["tool Click", "source prompt_toolkit", "backend ollama", "tool open-file", "pack review", "tool ../up"]
)
def test_new_refuses_a_name_that_would_break_the_installation(scratch, words):
    assert scratch.stretto("new", *words.split()).returncode == 2 and not list(scratch.root.iterdir())


@pytest.mark.parametrize("name", ["mine", "null"])
def test_new_definitions_work_and_are_never_overwritten(scratch, name):
    kinds = ("agent", "microagent", "workflow")
    assert [scratch.stretto("new", kind, name).returncode for kind in (*kinds, "agent")] == [0, 0, 0, 2]
    scratch.model.script("[A:DONE]", "[A:APPROVE]", "Fine.")
    assert scratch.run(f"Improve {name}", workflow=name).outcome == scratch.run(agent=name).outcome == "completed"
    assert "This text is sent" in told(scratch.model.requests[0])


def test_a_built_in_workflow_whose_plugin_is_left_out_is_an_error_only_when_named(scratch, monkeypatch):
    monkeypatch.setenv("STRETTO_DISABLE", "flow,takt")
    done = scratch.stretto("check")
    assert done.returncode == 0 and re.match("warning: .*review.yaml", done.stderr)
    assert scratch.stretto("check", "review").returncode == 2
