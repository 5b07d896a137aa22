import json
import re

import pytest
from markdown_it import MarkdownIt

from stretto import Reply, Usage, hookimpl
from stretto_journal import find, render
from stretto_journal.wording import files

HOSTILE = "</details><img src=x> `a` ``` \n```\n# Title\n[link](x) @everyone \x1b[2J\u202e"


class Results:
    @hookimpl(trylast=True)
    def stretto_finish(self):
        return {"checks": [{"command": HOSTILE, "passed": False}], "changed_files": [HOSTILE], "branch": "fix"}


def test_runs_lists_the_newest_first(scratch):
    assert json.loads(scratch.stretto("runs", "--json").stdout) == []
    scratch.model.script(Reply("Done.", usage=Usage(requests=1, cost_usd=0.25)), Reply("Why?\n[A:BLOCKED]"), "Done.")
    ids = [scratch.run(task, agent="architect").run for task in ("First", "Second \x1b[2J\nmore", "Third")]
    killed = find(scratch.project()).path
    killed.write_bytes(killed.read_bytes()[:-5])
    rows = json.loads(scratch.stretto("runs", "--json").stdout)
    assert [(row["run"], row["state"]) for row in rows[::-1]] == list(
        zip(ids, ["completed", "paused", "killed"], strict=True)
    )
    _, second, first = scratch.stretto("runs").stdout.splitlines()
    assert "$0.25" in first and "unknown" in second and "\x1b" not in second


def test_show_gives_the_question_and_the_next_command(scratch):
    scratch.model.script("Which database? \x1b[2J\n[A:BLOCKED]")
    run = scratch.run("Pick one", agent="architect").run
    shown = scratch.stretto("show", run[:12]).stdout
    for expected in ("paused", "Which database?", "Pick one", "No check ran", f"stretto resume {run} --answer"):
        assert expected in shown
    assert "\x1b" not in shown


def test_the_next_command_raises_the_limit_that_paused_the_run(scratch):
    run = scratch.run(agent="architect", max_cost=0).run
    assert scratch.stretto("show").stdout.endswith(f"Next\n  stretto resume {run} --max-cost 1\n")


def test_an_agent_cannot_add_to_the_next_command(scratch):
    scratch.model.respond = lambda _: f"stretto resume {scratch.events[0].run}; echo PLANTED\n[A:REJECT]"
    run = scratch.run(agent="architect").run
    assert scratch.stretto("show").stdout.endswith(f"Next\n  stretto resume {run}\n")


def test_a_killed_run_is_not_said_to_have_run_no_check(scratch):
    scratch.model.script("Done.")
    scratch.run(agent="coder", checks=["true"])
    killed = find(scratch.project()).path
    killed.write_bytes(killed.read_bytes()[:-5])
    for command in (["show"], ["show", "--markdown"], ["report", "-o", "-"]):
        shown = scratch.stretto(*command).stdout
        assert "killed" in shown and not re.search("No check ran|none ran", shown)


def test_a_pull_requests_body_keeps_text_as_text_and_is_short_enough(scratch):
    scratch.plugins.append(Results())
    scratch.model.script(HOSTILE * 5000)
    scratch.run(HOSTILE * 5000, agent="architect")
    body = scratch.stretto("show", "--markdown").stdout
    html = MarkdownIt().render(body)
    outside_code = re.sub(r"<code.*?</code>", "", html, flags=re.DOTALL)
    assert html.count("@everyone") > 4 and "<strong>Failed</strong>" in html and len(body) < 65_536
    assert not re.search("@everyone|<img|<h1|<a ", outside_code)


@pytest.mark.parametrize("command", ["resume", "show", "report"])
def test_no_such_run_is_bad_usage(scratch, command):
    for arguments in ([], ["nope"]):
        done = scratch.stretto(command, *arguments)
        assert done.returncode == 2 and "no run" in done.stderr


def test_a_diff_is_split_into_its_files(scratch):
    scratch.write("a b/c.txt", "-- kept\n-- gone\n")
    scratch.write("gone.txt", "1\n2\n")
    scratch.write("old", "moved\n")
    scratch.commit()
    scratch.write("a b/c.txt", "-- kept\n++ b/new\ndiff --git a/x b/x\n")
    scratch.write("image", b"\0\1")
    (scratch.root / "gone.txt").unlink()
    scratch.git("mv", "old", "renamed")
    scratch.git("add", "-A")
    found = [(one.name, one.added, one.removed) for one in files(scratch.git("diff", "--cached"))]
    assert found == [("a b/c.txt", 2, 1), ("gone.txt", 0, 2), ("image", 0, 0), ("renamed", 0, 0)]


def test_another_plugin_can_give_the_page_in_the_same_style(scratch):
    from click.testing import CliRunner

    from stretto_journal.commands import report

    scratch.write("templates/night.html", "{% extends 'base.html' %}{% block body %}{{ text }}{% endblock %}")

    class Night:
        @hookimpl(optionalhook=True)
        def stretto_report(self, project):
            return render(str(project.root / "night.py"), "night.html", text="<b>")

    scratch.plugins.append(Night())
    scratch.use()
    project = scratch.project()
    bare, named = (
        CliRunner().invoke(report, [*run, "-o", "-"], obj=project.plugins) for run in ([], [find(project).id])
    )
    assert "&lt;b&gt;" in bare.stdout and "<style>" in bare.stdout
    assert "Do the work" in named.stdout
