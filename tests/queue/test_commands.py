import json
import re
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pexpect
import pytest
from loopback import Answer, call

from stretto import UsageError
from stretto_journal import Journal
from stretto_queue import Item, Queue, add
from stretto_queue.editing import read_items
from stretto_queue.store import folder_of

MODEL = ("-m", "anthropic:claude-sonnet-5-6")


def listed(scratch):
    return json.loads(scratch.stretto("queue", "list", "--json").stdout)


def start(*arguments):
    return subprocess.Popen([sys.executable, "-m", "stretto", "queue", "run", *MODEL, *arguments])


def writer(request):
    name = re.search(r"JOB (\w+)", request.text)[1]
    return "[A:DONE]" if request.turn else call("Write", file_path=name, content=name)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("tasks.txt", "\ufeffFirst: one\r\n\r\n  Second \r\n"),
        ("tasks.md", "# Tonight\n\n- [x] Done\n- [ ] First: one\n  in detail\n\n2. Second\n"),
        ("tasks.YML", "\ufeff- 'First: one'\r\n- {task: Second, agent: coder}\r\n"),
    ],
)
def test_many_tasks_come_from_a_file(desk, scratch, name, text):
    scratch.write(name, text.encode())
    assert scratch.stretto("queue", "add", "--file", name).stdout == "1\n2\n"
    assert [(one["task"], one["state"], one["run"]) for one in listed(scratch)] == [
        ("First: one", "waiting", None),
        ("Second", "waiting", None),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("- {task: a, name: base}\n- {task: b, after: bass}", "Did you mean 'base'"),
        ("- a\n- {task: b, after: 7}", "no task 7"),
        ("- a\n- {task: b, workflow: nope}", "unknown workflow 'nope'"),
        ("- a\n- {task: b, afer: 1}", "tasks.yaml:2: unknown key 'afer'"),
        ("- {task: a, name: x}\n- {task: b, name: x}", "Two tasks are named"),
        ("- ' '\n- b", "The task is empty"),
        ("- Fix issue #12 in the parser", "what follows 'Fix issue' for a comment"),
        ("Fix this\nFix that", "expected a list"),
        ("- Fix bug: crash", "quote any that holds"),
        ("# nothing", "holds no task"),
    ],
)
def test_a_bad_file_adds_nothing(desk, scratch, text, message):
    scratch.write("tasks.yaml", text)
    done = scratch.stretto("queue", "add", "-f", "tasks.yaml")
    assert (done.returncode, desk.states()) == (2, []) and message in done.stderr


def test_a_task_over_the_limit_is_refused_wherever_it_is_in_a_list(desk, scratch):
    with pytest.raises(UsageError, match="limit of 1 MB"):
        add(Queue(scratch.project()), Item("é" * 600_000), Item("a" * 700_000))
    assert desk.states() == []


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("run --max-cost", "requires an argument"),
        ("run --max-cost --json", "expected a number"),
        ("add x -m nosuch", "nosuch"),
        ("add", "either a task or --file"),
        ("add x -f two.txt", "either a task or --file"),
        ("add -f two.txt --branch mine", "cannot go with several"),
        ("add x --branch a..b", "not a valid name"),
        ("add x --branch main", "exists already"),
        ("add x --start-from nope", "'nope' is not a commit"),
        ("remove", "ids of tasks, or --completed"),
    ],
)
def test_a_mistaken_command_is_refused(desk, scratch, words, said):
    scratch.write("two.txt", "One\nTwo")
    done = scratch.stretto("queue", *words.split())
    assert (done.returncode, desk.states()) == (2, []) and said in done.stderr


def test_a_question_is_listed_and_only_its_task_takes_the_answer(desk, scratch):
    desk.add("rest"), desk.add("rest", desk.add("ask"))
    desk.run()
    done = scratch.stretto("queue", "list")
    assert re.fullmatch(
        r" +1  completed +\$0.10  JOB rest +stretto/\S+\n +2  paused .* Which one\?.*\n +3  waiting .* after 2\n",
        done.stdout,
    )
    assert done.stderr == "1 completed, 1 paused, 1 waiting. Spent: 220 tokens, cost $0.20.\n"
    assert "is completed, so it cannot be put back" in scratch.stretto("queue", "answer", "1", "No").stderr
    assert "has no question" in scratch.stretto("queue", "answer", "3", "No").stderr
    assert scratch.stretto("queue", "answer", "2", "--the left").returncode == desk.run() == 0
    assert scratch.model.requests[2].messages[-1].text == "--the left"


def test_the_log_tells_of_a_wait_and_of_a_spent_budget(desk, scratch, server):
    server.script(Answer("Busy now", status=529), "[A:DONE]")
    desk.add("a"), desk.add("b")
    done = scratch.stretto("queue", "run", *MODEL, "--max-tokens", "1")
    assert (done.returncode, desk.states()) == (3, ["completed", "waiting"])
    assert re.search(r"(?s)Task 1 waits .*Busy now.*--max-tokens", done.stderr)


def test_a_damaged_journal_fails_only_its_own_task(desk, scratch):
    desk.add("ask"), desk.add("ask")
    desk.run()
    journal = Journal.of(scratch.project(), desk.queue.get(1).run).path
    journal.write_bytes(b"damaged\n" + journal.read_bytes())
    desk.add("rest")
    assert (desk.run(), desk.states()) == (1, ["failed", "paused", "completed"])
    assert str(journal) in desk.queue.get(1).reason and journal.name in scratch.stretto("report", "-o", "-").stdout


def test_a_reader_that_goes_away_only_interrupts(desk, server):
    desk.add("a")
    process = subprocess.Popen(
        [sys.executable, "-m", "stretto", "queue", "run", "--json", *MODEL], stdout=subprocess.PIPE
    )
    process.stdout.close()
    assert (process.wait(), desk.states()) == (130, ["waiting"])


def test_the_queue_needs_git(scratch):
    done = scratch.stretto("queue", "add", "Work")
    assert done.returncode == 2 and "not a git repository" in done.stderr


def test_without_a_model_the_tasks_wait_and_the_reason_is_given_once(desk, scratch, monkeypatch):
    monkeypatch.delenv("STRETTO_MODEL")
    desk.add("a"), desk.add("b")
    done = scratch.stretto("queue", "run")
    assert (done.returncode, done.stderr.count("No model is set up"), desk.states()) == (2, 1, ["waiting"] * 2)


@pytest.mark.parametrize(("ending", "code"), [("kill", -9), ("terminate", 130)])
def test_the_next_run_goes_on_from_a_stopped_one(desk, scratch, server, ending, code):
    server.respond = lambda request: Answer(fault="hang") if len(server.requests) == 2 else writer(request)
    desk.add("a"), desk.add("b")
    process = start()
    while len(server.requests) < 2 and process.poll() is None:
        time.sleep(0.05)
    assert desk.states() == ["running", "waiting"]
    assert "being worked on" in scratch.stretto("queue", "remove", "1").stderr
    getattr(process, ending)()
    assert (process.wait(), desk.states()) == (code, ["waiting", "waiting"])
    assert (start().wait(), len(server.requests), desk.read(1, "a")) == (0, 5, "a")


def test_two_at_once_never_take_the_same_task(desk, server):
    server.respond = writer
    for number in range(6):
        desk.add(f"t{number}")
    assert [process.wait() for process in [start("-j", "2"), start("-j", "2")]] == [0, 0]
    assert len(server.requests) == 12


def test_a_terminal_gets_a_live_table_and_text_stays_text(desk, scratch, server):
    server.respond = lambda request: Answer("[A:DONE]", delay=2)
    desk.add("[bold]x \x1b]0;title\x07")
    terminal = pexpect.spawn(sys.executable, ["-m", "stretto", "queue", "run", *MODEL], timeout=120, encoding="utf-8")
    shown = terminal.read()
    assert all(text in shown for text in ("state", "work#1", "[bold]x", "1 completed")) and "\x1b]0" not in shown


def test_the_report_shows_the_night(desk, scratch):
    desk.add("write same.txt one"), desk.add("write same.txt two", checks=["true"]), desk.add("ask <script>")
    desk.add("write other.txt three")
    desk.run(1)
    page = scratch.stretto("report", "-o", "-").stdout
    for text in ("3 of 4", "Conflicts with task 1 in same.txt", "Which one?", "queue answer 3", "+two", "$0.70"):
        assert text in page
    assert "<script>" not in page
    assert re.findall(r"stretto/[\w-]+", page.partition("Merge order")[2]) == [
        desk.queue.get(id).branch for id in (1, 4)
    ]
    assert "Conflicts with task 1" in scratch.stretto("queue", "run").stderr
    scratch.run("JOB later")
    assert "The queue of" not in scratch.stretto("report", "-o", "-").stdout


def test_a_trial_merge_is_made_again_only_if_something_has_moved(desk, scratch):
    def tried():
        page = scratch.stretto("report", "-o", "-").stdout
        return re.findall(r"Conflicts with (.+?) in", page), desk.queue.fact("trial")["merged"]

    desk.add("write a.txt one"), desk.add("write b.txt two"), desk.add("write a.txt three")
    desk.run(1)
    first = tried()
    scratch.git("config", "user.name", "Whoever makes the next merge")
    assert tried() == first and first[0] == ["task 1"]
    scratch.git("branch", "-f", desk.queue.get(1).branch, "HEAD")
    assert tried()[0] == []
    scratch.write("b.txt", "mine")
    scratch.commit()
    assert tried()[0] == ["your own work"]
    desk.add("write c.txt four")
    desk.run(1)
    assert tried()[0] == []


def stored(scratch, script):
    (folder := folder_of(scratch.project())).mkdir(parents=True)
    database = sqlite3.connect(folder / "queue.db")
    database.executescript(script)
    database.close()


def test_format_1_opens_whole(desk, scratch):
    stored(scratch, Path(__file__).with_name("format-1.sql").read_text())
    assert [(one["task"], one["state"], one["after"], one["cost_usd"]) for one in listed(scratch)] == [
        ("Add the parser", "completed", [], 0.2),
        ("Use the parser", "waiting", [1], 0),
    ]
    assert desk.queue.order(2).options == {"checks": ["pytest -q"]}
    assert (desk.queue.night().max_cost, desk.queue.night().cost, desk.add("next")) == (5, 0.2, 3)


def test_a_later_format_is_refused(desk, scratch):
    stored(scratch, "PRAGMA user_version = 2")
    with pytest.raises(UsageError, match="has format 2"):
        desk.states()


def test_a_file_that_is_no_database_is_named_and_kept(desk, scratch):
    file = scratch.write(str(folder_of(scratch.project()) / "queue.db"), "Not a database. " * 100)
    done = scratch.stretto("queue", "add", "Work")
    assert done.returncode and str(file) in done.stderr and file.read_text() == "Not a database. " * 100


def test_a_markdown_task_is_read_whole_and_examples_and_comments_are_no_tasks(scratch):
    text = "- Wrapped\nline\n  ```\n  - kept\n  ```\n<!--\n- Not yet\n-->\n```yaml\n- example\n```\n- Last\n\nProse.\n"
    tasks = [item.task for item in read_items(scratch.write("tasks.md", text))]
    assert tasks == ["Wrapped\nline\n  ```\n  - kept\n  ```", "Last"]


def test_the_help_of_queue_run_gives_the_budget_as_the_whole_queues(scratch):
    said = " ".join(scratch.stretto("queue", "run", "--help").stdout.split())
    assert said.count("--max-cost") == 1 and "--max-cost USD Pause when all of the tasks together" in said


def conflicts(scratch):
    return re.findall(r"Task (\d+): (.*) in ", scratch.stretto("queue", "run").stderr)


def test_in_a_trial_merge_the_later_uncommitted_work_wins(desk, scratch):
    scratch.write("a", "first draft")
    desk.add("write x one")
    scratch.write("a", "second draft")
    desk.add("write y two"), desk.add("write a three")
    desk.run(1)
    assert conflicts(scratch) == []


def test_a_branch_that_conflicts_with_head_alone_blames_no_task(desk, scratch):
    desk.add("write a one"), desk.add("write a two")
    desk.run(1)
    scratch.write("a", "one\n")
    scratch.commit()
    assert conflicts(scratch) == [("2", "Conflicts with your own work")]


def test_a_conflict_in_a_file_whose_name_is_not_utf8_pauses_the_task(desk):
    desk.add("both", desk.add(r"write $'b\377' one"), desk.add(r"write $'b\377' two"))
    assert desk.run() == 3 and "conflict in b\ufffd" in desk.queue.get(3).reason


def test_a_branch_that_git_has_forgotten_is_named(desk, scratch):
    desk.add("write a one")
    desk.run()
    scratch.git("branch", "-D", desk.queue.get(1).branch)
    scratch.git("gc", "-q", "--prune=now")
    desk.add("write b two", 1)
    assert desk.run() == 3 and "of task 1 is gone" in desk.queue.get(2).reason


@pytest.mark.parametrize("opening", ["<!-- later –>", "```sh", "~~~"])
def test_a_markdown_list_with_an_aside_that_never_ends_is_refused(desk, scratch, opening):
    scratch.write("tasks.md", f"- one\n```x``` is code\n<!-- - no -->\n{opening}\n- two\n")
    done = scratch.stretto("queue", "add", "--file", "tasks.md")
    assert done.returncode == 2 and "tasks.md:4: this" in done.stderr and not desk.states()
