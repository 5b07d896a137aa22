import random
import threading
import time

import pytest

from stretto import AccountError, Background, Unavailable, UsageError, events, hookimpl
from stretto_journal import resume
from stretto_queue import Shift, Task, put_back, ready, remove
from stretto_queue.rules import mark_skipped


def test_a_task_starts_from_the_files_at_adding_and_the_results_before_it(desk, scratch):
    scratch.write("notes.txt", "then")
    a, b = desk.add("write a.txt one"), desk.add("write b.txt two")
    both = desk.add("write c.txt three", a, b)
    scratch.write("notes.txt", "now")
    assert desk.run() == 0
    assert [desk.read(both, name) for name in ("a.txt", "b.txt", "c.txt", "notes.txt")] == [
        "one",
        "two",
        "three",
        "then",
    ]
    assert scratch.git("status", "--porcelain") == "?? notes.txt\n"
    assert not scratch.git("for-each-ref", "refs/stretto")


def test_tasks_added_over_the_same_uncommitted_work_do_not_conflict_over_it(desk, scratch, monkeypatch):
    scratch.write("a.txt", "mine\n")
    a = desk.add("write a.txt changed")
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2030-01-01T00:00:00Z")
    last = desk.add("rest", a)
    assert (desk.run(), desk.read(last, "a.txt")) == (0, "changed")


@pytest.mark.parametrize("committed", [False, True])
def test_the_users_later_edit_is_no_conflict(desk, scratch, committed):
    scratch.write("notes.txt", "draft")
    a = desk.add("write a.txt one")
    scratch.write("notes.txt", "final")
    if committed:
        scratch.commit()
    last = desk.add("rest", a)
    assert (desk.run(), desk.read(last, "notes.txt"), desk.read(last, "a.txt")) == (0, "final", "one")
    assert "Conflicts" not in scratch.stretto("queue", "run").stderr


def test_the_users_later_edit_of_what_a_task_changed_is_a_conflict(desk, scratch):
    scratch.write("notes.txt", "draft")
    a = desk.add("write notes.txt theirs")
    scratch.write("notes.txt", "final")
    desk.add("rest", a)
    assert (desk.run(), desk.states()) == (3, ["completed", "paused"])


def test_an_account_error_leaves_the_rest_waiting(desk, scratch):
    scratch.model.respond = lambda request: AccountError("no credit")
    for _ in range(3):
        desk.add("rest")
    assert (desk.run(1), desk.states(), len(scratch.model.requests)) == (1, ["failed", "waiting", "waiting"], 1)
    scratch.model.respond = desk.respond
    scratch.stretto("queue", "retry")
    assert desk.run() == 0


def test_a_hold_does_not_outlast_every_runner(desk):
    desk.queue.hold("test", time.time() + 172_800)
    desk.add("rest")
    assert desk.run() == 0


def test_a_limit_raised_for_one_task_stays_raised(desk):
    id = desk.add("write a b")
    assert desk.run(max_step_requests=1) == 3
    put_back(desk.queue, id, max_step_requests=9)
    assert desk.run(max_step_requests=1) == 0


def test_a_completed_task_stays_while_a_failed_one_needs_it(desk, scratch):
    desk.add("fail", desk.add("rest")), desk.add("rest")
    desk.run()
    assert scratch.stretto("queue", "remove", "--completed").returncode == 0
    assert desk.states() == ["completed", "failed"]


def test_a_failure_skips_what_is_behind_it_until_it_is_retried(desk, scratch):
    first = desk.add("fail")
    desk.add("rest", desk.add("rest", first))
    desk.add("rest")
    assert (desk.run(), desk.states()) == (1, ["failed", "skipped", "skipped", "completed"])
    scratch.model.respond = lambda request: "[A:DONE]"
    put_back(desk.queue, first)
    assert (desk.run(), set(desk.states())) == (0, {"completed"})


@pytest.mark.parametrize("by_hand", [False, True])
def test_an_answer_releases_those_behind(desk, scratch, by_hand):
    asking = desk.add("ask")
    desk.add("rest", asking)
    assert (desk.run(), desk.states()) == (3, ["paused", "waiting"]) and "Which one?" in desk.queue.get(asking).reason
    assert (desk.run(), len(scratch.model.requests)) == (3, 1)
    if by_hand:
        resume(desk.queue.get(asking).run, answer="The left", plugins=[scratch.model])
    else:
        put_back(desk.queue, asking, "The left")
    assert desk.states() == ["completed" if by_hand else "waiting", "waiting"]
    assert (desk.run(), len(scratch.model.requests)) == (0, 3)
    assert "The left" in scratch.model.requests[1].messages[-1].text
    assert desk.queue.night().cost == pytest.approx(0.3)


def test_a_conflict_at_the_start_pauses_until_a_person_merges(desk, scratch):
    a, b = desk.add("write same.txt one"), desk.add("write same.txt two")
    both = desk.add("rest", a, b)
    assert (desk.run(), desk.states()[2]) == (3, "paused")
    assert "same.txt" in desk.queue.get(both).reason
    scratch.git("switch", "-q", desk.queue.get(a).branch)
    scratch.git("merge", "-q", "-X", "theirs", "-m", "Merge", desk.queue.get(b).branch)
    assert (desk.run(), desk.read(both, "same.txt")) == (0, "two")


def test_a_result_outlives_its_deleted_branch(desk, scratch):
    a = desk.add("write a.txt one")
    desk.run()
    scratch.git("branch", "-D", desk.queue.get(a).branch)
    last = desk.add("rest", a)
    assert (desk.run(), desk.read(last, "a.txt")) == (0, "one")


@pytest.mark.parametrize(("option", "low", "high"), [("max_cost", 0.3, 5), ("max_tokens", 330, 5000)])
def test_one_budget_covers_the_night_and_survives_restarts(desk, scratch, option, low, high):
    for name in "abc":
        desk.add(f"write {name} text")
    for options in ({option: str(low)}, {option: low}, {}):
        assert (desk.run(1, **options), len(scratch.model.requests)) == (3, 3)
        assert desk.states() == ["completed", "paused", "waiting"]
    assert (desk.run(1, **{option: high}), len(scratch.model.requests)) == (0, 6)


def test_the_next_night_has_a_budget_of_its_own(desk):
    desk.add("fail")
    assert desk.run(max_cost=0.2) == 1
    desk.add("rest")
    assert (desk.run(max_cost=0.2), desk.queue.night().cost) == (0, 0.1)


def test_a_budget_in_dollars_needs_a_price(desk, scratch):
    scratch.model.priced = False
    desk.add("rest")
    assert (desk.run(max_cost=1), desk.states(), scratch.model.requests) == (2, ["waiting"], [])
    assert "price of test:model is unknown" in desk.shift.refused[1]
    assert desk.run(max_tokens=1000) == 0


def test_a_rate_limit_holds_every_task_on_that_provider(desk, scratch):
    asked, held = [], threading.Event()

    def respond(request):
        asked.append(time.time())
        if len(asked) == 1:
            return Unavailable("slow down", retry_after=1.5, rate_limited=True)
        return desk.respond(request)

    class Late:
        @hookimpl
        def stretto_start(self, scope):
            assert "first" in scope.state.start.task or held.wait(60)

    scratch.model.respond, scratch.plugins = respond, [Late()]
    desk.add("first"), desk.add("second")
    shift = Shift(desk.queue, 2)
    shift.listeners.append(lambda task, event: isinstance(event, events.Retrying) and held.set())
    assert shift.run() == 0
    assert len(asked) == 3 and min(asked[1:]) >= asked[0] + 1.5


def test_the_tasks_own_options_win_and_checks_add_up(desk, scratch):
    desk.add("write a b", checks=["true"], override_model="test:own")
    scratch.write("~/.stretto/config.yaml", "in_place: true")
    seen = []
    shift = Shift(desk.queue, checks=["test -f a"], override_model="test:other")
    shift.listeners.append(lambda task, event: seen.append(event))
    assert shift.run() == 0
    assert [check["command"] for check in seen[-1].details["checks"]] == ["test -f a", "true"]
    assert scratch.model.requests[0].model == "test:own" and not (scratch.root / "a").exists()


def test_watching_takes_new_tasks_and_a_stop_leaves_them_to_go_on(desk, scratch):
    shift, release = Shift(desk.queue, watch=True), threading.Event()

    def respond(request):
        if len(scratch.model.requests) == 2:
            shift.stop()
            release.wait(60)
        return desk.respond(request)

    scratch.model.respond = respond
    watching = Background(shift.run)
    id = desk.add("write a.txt one")
    assert (watching.result(lambda: None), desk.states()) == (130, ["waiting"])
    release.set()
    assert (desk.run(), desk.read(id, "a.txt"), len(scratch.model.requests)) == (0, "one", 3)


def test_a_restarted_watcher_keeps_its_budget(desk):
    desk.add("rest")
    for _ in range(2):
        shift = Shift(desk.queue, watch=True, max_cost=1)
        assert shift.run(lambda shift=shift: desk.states() == ["completed"] and shift.stop()) == 130
        assert desk.queue.night().cost == 0.1


def test_a_task_whose_journal_cannot_be_written_is_not_tried_for_ever(desk, scratch):
    desk.add("rest")
    scratch.write("~/.stretto/journals", "not a folder")
    assert (desk.run(), desk.states()) == (2, ["waiting"])


def test_what_others_need_cannot_be_removed_alone(desk):
    first = desk.add("rest")
    second = desk.add("rest", first)
    with pytest.raises(UsageError, match=f"Remove them too: {second}"):
        remove(desk.queue, [first])
    assert len(desk.states()) == 2
    remove(desk.queue, [first, second])
    assert desk.add("rest") == 3


@pytest.mark.parametrize("seed", range(20))
def test_the_rules_run_exactly_the_tasks_with_no_failure_behind_them(seed):
    chance, tasks, doomed = random.Random(seed), {}, set()
    failing = {id for id in range(1, 41) if chance.random() < 0.1}
    for id in range(1, 41):
        tasks[id] = Task(id, "", "", "", tuple(chance.sample(list(tasks), min(len(tasks), chance.randrange(3)))))
        doomed |= {id} if {*tasks[id].after} & (failing | doomed) else set()
    while due := ready(tasks):
        task = chance.choice(due)
        task.state = "failed" if task.id in failing else "completed"
    mark_skipped(tasks)
    expected = {id: "skipped" if id in doomed else "failed" if id in failing else "completed" for id in tasks}
    assert {id: task.state for id, task in tasks.items()} == expected


@pytest.mark.parametrize("limit", ["max_iterations", "max_step_requests"])
def test_running_the_queue_with_a_higher_limit_lets_a_task_go_on(desk, scratch, limit):
    scratch.write(".stretto/workflows/default.yaml", "steps: [{name: a, agent: coder}, {name: b, agent: coder}]")
    desk.add("write a.txt one", **{limit: 1})
    assert [desk.run(), desk.run(), desk.run(**{limit: 5})] == [3, 3, 0]


def test_a_finished_task_leaves_a_worktree_only_for_files_that_no_commit_holds(desk, scratch):
    scratch.write(".gitignore", "*.log\n")
    scratch.commit()
    desk.add("write a.txt one"), desk.add("write b.log two"), desk.add("ask")
    desk.run()
    runs = [desk.queue.get(id).run for id in (1, 2, 3)]
    assert {folder.name for folder in (scratch.project().home / "worktrees").iterdir()} == {*runs[1:]}
    assert runs[0] not in scratch.git("worktree", "list")
    assert "+one" in scratch.stretto("diff", runs[0]).stdout
    assert scratch.stretto("apply", runs[0]).returncode == 0 and (scratch.root / "a.txt").read_text() == "one\n"
