import pytest
from happened import notices

from stretto import UsageError
from stretto_script.testing import call, told

LOOP = """
    steps:
      - name: implement
        agent: coder
        transitions:
          - {condition: done, next_step: review}
          - {condition: blocked, next_step: ABORT}
      - name: review
        agent: architect
        transitions:
          - {condition: approved, next_step: COMPLETE}
          - {condition: rejected, next_step: implement}
"""
DONE, APPROVE = "[CODER:DONE]", "[ARCHITECT:APPROVE]"
HAS_OK = "test -f ok.txt || { echo missing-$((6*7)); exit 1; }"


def write(path):
    return call("Write", file_path=path, content="x\n")


def times_run(scratch):
    return notices(scratch).count("Checking: ")


def test_a_failure_goes_back_to_the_same_conversation_and_later_steps_hear_the_result(scratch):
    scratch.model.script(DONE, write("ok.txt"), DONE, APPROVE)
    finished = scratch.run(flow=LOOP, checks=[HAS_OK])
    first, again, _, review = scratch.model.requests
    assert HAS_OK in told(first)
    assert again.messages[0] == first.messages[0] and "missing-42" in again.messages[-1].text
    assert f"`{HAS_OK}` passed" in told(review)
    assert (finished.outcome, finished.details["checks"]) == ("completed", [{"command": HAS_OK, "passed": True}])


def test_it_goes_back_three_times_then_pauses_and_resuming_tries_again(scratch):
    scratch.model.script(*[DONE] * 4)
    finished = scratch.run(flow=LOOP, checks=[HAS_OK])
    assert finished.outcome == "paused" and "missing-42" in finished.reason
    assert len(scratch.model.requests) == 4 and finished.details["checks"] == [{"command": HAS_OK, "passed": False}]
    scratch.model.script(DONE, DONE, write("ok.txt"), DONE, APPROVE)
    assert scratch.resume().outcome == "completed"


def test_a_check_that_passed_on_the_same_files_is_not_run_again(scratch):
    scratch.model.script(write("ok.txt"), DONE, APPROVE)
    assert scratch.run(flow=LOOP, checks=[HAS_OK]).outcome == "completed"
    assert times_run(scratch) == 1


@pytest.mark.parametrize("ignored", ["", "ok.txt"])
def test_no_route_completes_once_a_later_command_has_broken_the_files(scratch, ignored):
    scratch.write(".gitignore", ignored)
    scratch.model.script(write("ok.txt"), DONE)
    flow = "steps: [{name: implement, agent: coder}, {name: tidy, run: rm ok.txt}]"
    finished = scratch.run(flow=flow, checks=[HAS_OK])
    assert finished.outcome == "paused" and "missing-42" in finished.reason
    assert scratch.resume().outcome == "paused"
    scratch.write("ok.txt")
    assert scratch.resume().outcome == "completed"


def test_a_check_that_undoes_what_another_passed_on_does_not_complete(scratch):
    scratch.write("ok.txt")
    scratch.model.script(APPROVE)
    assert scratch.run(agent="architect", checks=[HAS_OK, "rm -f ok.txt"]).outcome == "paused"


def test_silence_routed_to_complete_is_checked_too(scratch):
    scratch.model.script("Hm.", "Hm.")
    flow = (
        "steps: [{name: a, agent: architect, on_no_status: complete, transitions: [{condition: done, next_step: a}]}]"
    )
    assert scratch.run(flow=flow, checks=["false"]).outcome == "paused"


@pytest.mark.parametrize(("status", "target"), [("blocked", "b"), ("rejected", "b"), ("done", "ABORT")])
def test_a_step_that_gives_up_is_not_checked(scratch, status, target):
    scratch.model.script(f"[CODER:{status.upper()}]")
    scratch.run(
        flow=f"""
        steps:
          - {{name: a, agent: coder, checks: ["false"], transitions: [{{condition: {status}, next_step: {target}}}]}}
          - {{name: b, run: "true"}}
        """
    )
    assert len(scratch.model.requests) == 1 and times_run(scratch) == 0


def test_a_step_can_name_statuses_that_skip_its_checks_but_not_the_last_ones(scratch):
    scratch.model.script("[CODER:STUCK]")
    step = "{name: a, agent: coder, skip_checks_on: stuck, transitions: {condition: stuck, next_step: COMPLETE}}"
    finished = scratch.run(flow=f"steps: [{step}]", checks=["false"])
    assert finished.outcome == "paused" and "cannot complete" in finished.reason and len(scratch.model.requests) == 1


def test_a_missing_marker_is_asked_for_before_any_check_runs(scratch):
    scratch.model.script("I did it.", "[CODER:BLOCKED]")
    assert scratch.run(flow=LOOP, checks=["false"]).outcome == "aborted"
    assert DONE in scratch.model.requests[-1].messages[-1].text and times_run(scratch) == 0


def test_a_check_fails_when_its_own_time_is_up(scratch):
    finished = scratch.run(flow="steps: [{name: a, run: 'true', checks: [{run: sleep 600, timeout_seconds: 0.2}]}]")
    assert finished.outcome == "paused" and "timed out after 0.2 s" in finished.reason


def test_a_check_can_name_the_report_folder_but_no_other_variable(scratch):
    flow = """
        steps:
          - name: plan
            run: mkdir -p $STRETTO_REPORT_DIR; touch $STRETTO_REPORT_DIR/plan.md
            checks: ['test -f "{report_dir}/plan.md"', 'echo {task} > said']
    """
    assert scratch.run(flow=flow).outcome == "completed"
    assert (scratch.root / "said").read_text() == "{task}\n"


def test_a_step_with_no_agent_pauses_on_its_checks(scratch):
    flow = f"steps: [{{name: build, run: echo once >> log, checks: ['{HAS_OK}']}}]"
    finished = scratch.run(flow=flow)
    assert finished.outcome == "paused" and "'build'" in finished.reason and "missing-42" in finished.reason
    scratch.write("ok.txt")
    assert scratch.resume().outcome == "completed"
    assert (scratch.root / "log").read_text() == "once\n"


def test_a_steps_own_check_does_not_hold_for_later_steps(scratch):
    scratch.model.script(DONE, write("ok.txt"), DONE)
    flow = "steps: [{name: a, agent: coder, checks: ['! test -f ok.txt'], defer_checks: true}, {name: b, agent: coder}]"
    assert scratch.run(flow=flow, checks=[HAS_OK]).outcome == "completed"


def test_a_sub_workflow_may_complete_before_the_runs_checks_pass(scratch):
    scratch.write(".stretto/workflows/inner.yaml", "steps: [{name: look, run: 'true'}]")
    flow = "steps: [{name: a, call: inner}, {name: b, run: touch ok.txt}]"
    assert scratch.run(flow=flow, checks=[HAS_OK]).outcome == "completed"


def test_passes_routes_on_a_command_that_runs_once_for_each_reply(scratch):
    scratch.model.script("Tried.", write("ok.txt"), "Tried again.")
    finished = scratch.run(
        flow=f"""
        steps:
          - name: fix
            agent: coder
            transitions:
              - {{condition: 'PASSES("{HAS_OK}")', next_step: COMPLETE}}
              - {{condition: always, next_step: fix}}
        """
    )
    assert (finished.outcome, len(finished.steps), times_run(scratch)) == ("completed", 2, 2)
    assert "missing-42" in scratch.model.requests[1].messages[-1].text


def test_a_project_can_add_checks_but_not_remove_the_users(scratch):
    scratch.write("~/.stretto/config.yaml", "checks: ['false']")
    for written, commands in [("[]", ["false"]), ("'true'", ["false", "true"])]:
        scratch.write(".stretto/config.yaml", f"checks: {written}")
        scratch.model.script(APPROVE)
        finished = scratch.run(agent="architect")
        assert finished.outcome == "paused" and [one["command"] for one in finished.details["checks"]] == commands
    scratch.model.script(APPROVE)
    assert len(scratch.run(agent="architect", checks=[":"]).details["checks"]) == 3


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("[' ']", "no command"),
        ("[{run: x, allow_existing_failure: true}]", "Did you mean"),
        ("[{run: x, timeout_seconds: 0}]", "timeout_seconds.* must be > 0"),
    ],
)
def test_a_badly_written_check_is_refused_before_the_run(scratch, written, message):
    with pytest.raises(UsageError, match=message):
        scratch.run(flow=f"steps: [{{name: a, agent: coder, checks: {written}}}]")


def test_the_summary_says_when_no_check_ran(scratch):
    scratch.model.script(DONE)
    assert scratch.run(agent="coder").details["checks"] == []
    assert "No check ran" in notices(scratch)


def test_the_summary_names_changed_test_configuration_and_nothing_else(scratch):
    scratch.write("Makefile", "test:\n\tfalse\n")
    scratch.write("scripts/verify.sh", "true\n")
    scratch.write("package.json", '{"scripts": {"test": "jest"}}')
    scratch.write("pyproject.toml", "[project]\nname = 'a'\n[tool.pytest]\ntestpaths = ['tests']\n")
    edits = """
        echo 'test:' > Makefile; echo : > scripts/verify.sh; echo {} > package.json
        mkdir -p src/a/tests .github/workflows; touch src/a/tests/{conftest,test_a}.py .github/workflows/ci.yml
    """
    rename = call("Edit", file_path="pyproject.toml", old_string="'a'", new_string="'b'")
    scratch.model.script(call("Bash", command=edits), rename, DONE)
    assert scratch.run(agent="coder", checks=["sh ./scripts/verify.sh"]).outcome == "completed"
    named = ".github/workflows/ci.yml, Makefile, package.json, scripts/verify.sh, src/a/tests/conftest.py."
    assert f"configuration changed: {named}" in notices(scratch)
