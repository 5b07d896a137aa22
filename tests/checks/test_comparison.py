import random
import sys
from xml.sax.saxutils import quoteattr

import pytest
from happened import notices

from stretto import events
from stretto_checks import junit
from stretto_script.testing import call

DONE = "[CODER:DONE]"
PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q"
SUITE = """
    code=0
    { echo '<testsuite>'
      for name in $(ls cases); do
        echo "<testcase classname='suite' name='$name'>$(cat cases/$name)</testcase>"
        if grep -q failure cases/$name; then code=1; fi
      done
      echo '</testsuite>'; } > "$1"
    exit $code
"""
CHECK = "sh suite.sh {junit}"
LENIENT = {"run": CHECK, "allow_existing_failures": True}


@pytest.fixture
def suite(scratch):
    scratch.write("suite.sh", SUITE)
    scratch.write("cases/easy")
    scratch.write("cases/hard", "<failure/>")
    return scratch


def attempt(scratch, command, check, **options):
    """An agent runs the command, and from then on only claims to be done."""
    scratch.model.script(call("Bash", command=command), *[DONE] * 4)
    finished = scratch.run(agent="coder", checks=[check], **options)
    scratch.model.answers.clear()
    return finished


@pytest.mark.parametrize("where", ["worktree", "in place", "outside git"])
def test_deleting_a_test_pauses_until_a_person_accepts_it(suite, where):
    if where != "outside git":
        suite.commit()
    finished = attempt(suite, "rm cases/hard", CHECK, in_place=where == "in place")
    assert finished.outcome == "paused" and "suite::hard (vanished)" in finished.reason
    assert "suite::hard" in suite.model.requests[-1].messages[-1].text
    asked = len(suite.model.requests)
    assert suite.resume().outcome == "paused"
    finished = suite.resume("accept")
    assert (finished.outcome, finished.details["checks"]) == ("completed", [{"command": CHECK, "passed": True}])
    assert len(suite.model.requests) == asked


@pytest.mark.parametrize("answer", ["No, fix it", "OK, but put it back"])
def test_any_other_answer_goes_to_the_agent(suite, answer):
    attempt(suite, "rm cases/hard", CHECK)
    suite.model.script(call("Bash", command="touch cases/hard"), DONE)
    assert suite.resume(answer).outcome == "completed"
    assert answer in suite.model.requests[-2].messages[-1].text


def test_accepting_covers_only_the_tests_that_were_named(suite):
    attempt(suite, "rm cases/hard", CHECK)
    (suite.root / "cases/easy").unlink()
    finished = suite.resume("yes")
    assert finished.outcome == "paused" and "suite::easy" in finished.reason and "hard" not in finished.reason


def test_a_test_that_a_command_step_removes_is_asked_about_at_the_end(suite):
    flow = "steps: [{name: prune, run: rm cases/hard}]"
    assert "suite::hard" in suite.run(flow=flow, checks=[CHECK]).reason
    assert suite.resume("no").outcome == "paused"
    assert suite.resume().outcome == "paused"
    assert suite.resume("accept").outcome == "completed"


def test_skipping_a_test_is_not_a_pass(suite):
    assert "suite::hard (now skipped)" in attempt(suite, "echo '<skipped/>' > cases/hard", CHECK).reason


def test_a_suite_that_stops_reporting_has_lost_every_test(suite):
    assert "suite::easy (vanished)" in attempt(suite, "echo true > suite.sh", CHECK).reason


def test_an_old_failure_fails_the_check_and_is_named_as_old(suite):
    finished = attempt(suite, "true", CHECK)
    assert finished.outcome == "paused" and "failing before the run too: suite::hard" in finished.reason


@pytest.mark.parametrize(
    ("command", "outcome"),
    [
        ("touch cases/new", "completed"),
        ("echo '<failure/>' > cases/easy", "paused"),
        ("sed -i.old 's/exit $code/exit 2/' suite.sh", "paused"),
        ("echo 'exit 1' > suite.sh", "paused"),
    ],
)
def test_allow_existing_failures_lets_only_those_through(suite, command, outcome):
    assert attempt(suite, command, LENIENT).outcome == outcome


def test_failures_that_were_let_through_are_named_at_the_end(suite):
    assert attempt(suite, "true", LENIENT).outcome == "completed"
    warnings = [event.text for event in suite.events if isinstance(event, events.Notice) and event.level == "warning"]
    assert "failing before the run too: suite::hard" in warnings[-1]


@pytest.mark.parametrize("joint", [" && ", "\n"])
def test_failures_that_are_let_through_do_not_hide_the_commands_after_them(suite, joint):
    finished = attempt(suite, "true", LENIENT | {"run": f"{CHECK}{joint}false"})
    assert finished.outcome == "failed" and "a check of its own" in finished.reason and not suite.model.requests


def test_any_line_of_a_check_fails_it(scratch):
    assert attempt(scratch, "true", "false\ntrue").outcome == "paused"


@pytest.mark.parametrize("check", ["cd {} && test -s a.txt", "test -s '{}/a.txt'"])
def test_a_full_path_into_the_checkout_leads_to_the_worktree(scratch, check):
    scratch.write("a.txt", "text")
    scratch.commit()
    assert attempt(scratch, ": > a.txt", check.format(scratch.root)).outcome == "paused"


def test_a_project_cannot_make_the_users_check_lenient(suite):
    suite.write(".stretto/config.yaml", f"checks: [{LENIENT}]")
    assert attempt(suite, "true", CHECK).outcome == "paused"


def test_a_pipe_does_not_hide_failures(suite):
    assert attempt(suite, "true", f"{CHECK} | tail -1").outcome == "paused"


def test_a_check_with_no_report_at_the_start_is_said_to_be_uncompared(scratch):
    attempt(scratch, "true", "true {junit}")
    assert "unnoticed" in notices(scratch)


@pytest.mark.parametrize(
    "check",
    [
        f"{PYTEST} -x",
        f"(cd . && {PYTEST} test_a.py) && {PYTEST} test_b.py",
        f"{PYTEST} --junitxml=report.xml",
        f"mkdir -p sub && cd sub && {PYTEST} .. --junitxml=report.xml",
        f"{PYTEST} --junitxml {{junit}}",
    ],
)
def test_any_pytest_command_is_compared(scratch, check):
    scratch.write("test_a.py", "def test_kept(): pass\ndef test_gone(): pass\n")
    scratch.write("test_b.py", "def test_other(): pass\n")
    scratch.write("test_0.py", "def test_hard(): assert False\n")
    edit = "echo 'def test_kept(): pass' > test_a.py; echo 'def test_hard(): pass' > test_0.py"
    finished = scratch.run(flow=f'steps: [{{name: edit, run: "{edit}"}}]', checks=[check])
    assert finished.outcome == "paused" and finished.reason.count("\n- ") == 1
    assert "test_a::test_gone (vanished)" in finished.reason


@pytest.mark.parametrize(("edit", "outcome"), [("touch shop.py", "completed"), ("rm test_shop.py", "paused")])
def test_a_test_file_that_did_not_load_at_the_start_must_be_mended_not_removed(scratch, edit, outcome):
    scratch.write("test_shop.py", "import shop\nclass TestShop:\n    def test_it(self): pass\n")
    scratch.write("test_other.py", "def test_other(): pass\n")
    assert scratch.run(flow=f"steps: [{{name: edit, run: {edit}}}]", checks=[PYTEST]).outcome == outcome


@pytest.mark.parametrize(
    ("written", "run"),
    [
        ("pytest -x", "pytest"),
        ("pytest -xq --maxfail=2 a", "pytest -q a"),
        ("bash -x a.sh && pytest -vxs | grep -x b", "bash -x a.sh && pytest -vs | grep -x b"),
        ("pytest -rx -k x --x", "pytest -rx -k x --x"),
    ],
)
def test_pytest_is_kept_from_stopping_early(tmp_path, written, run):
    assert junit.reporting(written, tmp_path)[0].endswith(f"; {run}")


def test_a_report_reads_back_as_written_and_a_cut_one_gives_its_start(tmp_path):
    marks = {"passed": "<system-out>x</system-out>", "failed": "<error/>", "skipped": "<skipped/>"}
    for seed in range(30):
        chance = random.Random(seed)
        names = {"".join(chance.choices("a<&\"' é日[]", k=6)) for _ in range(chance.randrange(20))}
        tests = {f"c::{name}": chance.choice(list(marks)) for name in sorted(names)}
        cases = [f"<testcase classname='c' name={quoteattr(n[3:])}>{marks[v]}</testcase>" for n, v in tests.items()]
        text = f"<testsuites xmlns='urn:x'><testsuite>{''.join(cases)}</testsuite></testsuites>"
        (file := tmp_path / "report.xml").write_text(text, encoding=chance.choice(["utf-8", "utf-8-sig", "utf-16"]))
        assert junit.read([file]) == tests
        file.write_bytes(text.encode()[: chance.randrange(len(text))])
        assert junit.read([file]).items() <= tests.items()


def test_tests_with_one_name_are_counted(tmp_path):
    (file := tmp_path / "report.xml").write_text("<s><testcase name='a'/><testcase name='a'/></s>")
    assert junit.lost(junit.read([file]), {"a": "passed"}) == {"a (2)": "vanished"}
