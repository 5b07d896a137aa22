"""A real Temporal server, real workers with homes of their own, and a bare git remote."""

import base64
import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from collections import Counter

import pytest
from loopback import KEY, Answer, call

pytestmark = pytest.mark.temporal
FLOW = """
steps:
  - {name: first, agent: coder, instruction: "{task} STEP first"}
  - {name: second, agent: coder, instruction: "{task} STEP second"}
"""


def until(condition):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.fixture
def address(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = ["temporal", "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(port)]
    # So that even these short queues outgrow a history.
    command += ["--dynamic-config-value", "limit.historyCount.suggestContinueAsNew=20"]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, cwd=tmp_path)
    ready = ["temporal", "operator", "namespace", "describe", "-n", "default", "--address", f"127.0.0.1:{port}"]
    until(lambda: subprocess.run(ready, capture_output=True).returncode == 0)
    yield f"127.0.0.1:{port}"
    process.kill()
    process.wait()


def place(request):
    return re.search(r"JOB (\w+) STEP (\w+)", request.text).groups()


def obey(request):
    job, step = place(request)
    if job == "unclear" and step == "first" and "The left" not in request.text:
        return "Which one?\n[A:BLOCKED]"
    return "Done." if "tool_result" in str(request.body) else call("Bash", command=f"echo {job} >> {job}-{step}")


class Cluster:
    def __init__(self, scratch, address, base):
        self.scratch, self.address, self.base, self.processes = scratch, address, base, []
        scratch.write(".stretto/workflows/default.yaml", FLOW)
        scratch.commit()
        scratch.git("init", "-q", "--bare", str(base / "remote.git"))
        scratch.git("remote", "add", "shared", "../remote.git")

    def _start(self, *arguments, **options):
        command = [sys.executable, "-m", "stretto", *arguments, "--temporal", self.address]
        self.processes.append(subprocess.Popen(command, **options))
        return self.processes[-1]

    def worker(self, name, **options):
        (home := self.base / name).mkdir(exist_ok=True)
        own = {"HOME": str(home), "ANTHROPIC_API_KEY": f"{KEY}-{name}"}
        return self._start("worker", cwd=home, env=os.environ | own, **options)

    def hand_over(self, *options, **keywords):
        keyless = {name: value for name, value in os.environ.items() if not name.startswith(("ANTHROPIC", "OPENAI"))}
        return self._start("queue", "run", "--remote", "shared", "-m", "sonnet", *options, env=keyless, **keywords)

    def finish(self):
        """What `queue run` says."""
        return self.hand_over(stderr=subprocess.PIPE, text=True).communicate()[1]

    def refs(self):
        return self.scratch.git("ls-remote", "shared")

    def add(self, name, *after):
        return self.scratch.stretto("queue", "add", f"JOB {name}", *(f"--after={id}" for id in after)).stdout.strip()

    def tasks(self, key="state"):
        return [task[key] for task in json.loads(self.scratch.stretto("queue", "list", "--json").stdout)]

    def history(self):
        """Every payload in Temporal's history, decoded."""

        def temporal(*words):
            return subprocess.check_output(["temporal", "workflow", *words, "--address", self.address, "-o", "json"])

        runs = [one["execution"] for one in json.loads(temporal("list"))]
        assert len(runs) > 1
        shown = b"".join(temporal("show", "-w", one["workflowId"], "-r", one["runId"]) for one in runs)
        return b"".join([shown, *map(base64.b64decode, re.findall(rb'"data": *"([\w+/=]+)"', shown))]).decode()


@pytest.fixture
def cluster(scratch, server, address, tmp_path):
    server.respond = obey
    yield (made := Cluster(scratch, address, tmp_path))
    for process in made.processes:
        process.kill()
        process.wait()


def test_two_workers_finish_a_queue_although_one_is_killed(cluster, scratch, server):
    workers, victims = {name: cluster.worker(name) for name in ("east", "west")}, []

    def respond(request):
        if place(request) == ("a", "second") and request.turn == 1 and not victims:
            victims.append(re.search(rf"{KEY}-(\w+)", str(request.headers))[1])
            workers[victims[0]].kill()
        return obey(request)

    server.respond = respond
    scratch.write("uncommitted.txt", "mine")
    cluster.add("both", cluster.add("a"), cluster.add("b"))
    assert cluster.hand_over().wait() == 0
    assert victims and cluster.tasks() == ["completed"] * 3
    counts = Counter(map(place, server.requests))
    assert counts.pop(("a", "second")) == 4 and list(counts.values()) == [2] * 5
    branch = cluster.tasks("branch")[2]
    for job in ("a", "b", "both"):
        assert [scratch.git("show", f"{branch}:{job}-{step}") for step in ("first", "second")] == [f"{job}\n"] * 2
    assert scratch.git("show", f"{branch}:uncommitted.txt") == "mine"
    assert "+both" in scratch.stretto("diff", cluster.tasks("run")[2]).stdout
    assert "3 of 3" in scratch.stretto("report", "-o", "-").stdout
    history = cluster.history()
    assert cluster.tasks("run")[0] in history and KEY not in history and "JOB" not in history
    assert "refs/stretto" not in cluster.refs()


def test_a_question_and_a_budget_park_tasks_until_the_next_batch(cluster, scratch, server):
    cluster.worker("east")
    cluster.add("behind", cluster.add("unclear"))
    assert (cluster.hand_over().wait(), cluster.tasks()) == (3, ["paused", "waiting"])
    assert "Which one?" in cluster.tasks("reason")[0]
    scratch.stretto("queue", "answer", "1", "The left")
    for _ in range(2):
        assert (cluster.hand_over("--max-tokens", "3000").wait(), cluster.tasks()) == (3, ["paused", "waiting"])
        assert len(server.requests) in (2, 3, 4) and "budget" in cluster.tasks("reason")[0]
    # What a cluster began can be finished here.
    assert scratch.stretto("queue", "run", "--max-tokens", "500000", "-m", "sonnet").returncode == 0
    assert len(server.requests) == 9


def test_the_cluster_goes_on_alone_and_a_stopped_worker_hands_its_task_on(cluster, scratch, server):
    server.respond = lambda request: Answer(fault="hang") if len(server.requests) == 2 else obey(request)
    cluster.add("b", cluster.add("a"))
    client, east = cluster.hand_over(), cluster.worker("east")
    until(lambda: len(server.requests) == 2)
    client.kill()
    assert "A cluster has tasks" in scratch.stretto("queue", "run").stderr
    east.terminate()
    assert east.wait() == 0
    cluster.worker("west")
    until(lambda: len(server.requests) == 9)
    assert (cluster.hand_over().wait(), len(server.requests)) == (0, 9)


def test_ctrl_c_takes_the_tasks_back(cluster, scratch, server):
    server.respond = lambda request: Answer(fault="hang") if len(server.requests) == 2 else obey(request)
    cluster.add("b", cluster.add("a"))
    cluster.worker("east")
    client = cluster.hand_over()
    until(lambda: len(server.requests) == 2)
    client.send_signal(signal.SIGINT)
    assert (client.wait(), cluster.tasks()) == (130, ["waiting", "waiting"])
    assert (scratch.stretto("queue", "run", "-m", "sonnet").returncode, len(server.requests)) == (0, 9)


def test_one_command_follows_a_cluster_and_gets_its_tasks_back_without_any_worker(cluster):
    cluster.add("a")
    client = cluster.hand_over(stderr=subprocess.PIPE, text=True)
    assert any("No worker is answering" in line for line in client.stderr)
    assert cluster.hand_over().wait() == 2
    client.send_signal(signal.SIGINT)
    assert client.wait() == 130
    assert cluster.scratch.stretto("queue", "run", "-m", "sonnet").returncode == 0


def test_a_branch_that_the_user_is_on_is_not_moved(cluster, scratch):
    cluster.worker("east")
    cluster.add("unclear")
    cluster.hand_over().wait()
    scratch.git("switch", "-q", cluster.tasks("branch")[0])
    scratch.stretto("queue", "answer", "1", "The left")
    said = cluster.finish()
    assert not scratch.git("status", "--porcelain")
    scratch.git("merge", "-q", re.search(r"git merge (\w+)", said)[1])
    assert (cluster.hand_over().wait(), cluster.tasks()) == (0, ["completed"])


def test_a_conflict_pauses_a_task_before_it_starts(cluster, server):
    server.respond = lambda r: "Done." if r.turn else call("Bash", command=f"echo {place(r)[0]} > same")
    cluster.worker("east")
    cluster.add("both", cluster.add("a"), cluster.add("b"))
    assert (cluster.hand_over().wait(), cluster.tasks()) == (3, ["completed", "completed", "paused"])
    assert "conflict in same" in cluster.tasks("reason")[2]


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("https://token@git.invalid/a.git", "holds a credential"),
        ("../missing.git", "git ls-remote failed"),
        ("", "no remote"),
    ],
)
def test_an_unfit_remote_is_refused_and_the_tasks_wait(cluster, scratch, url, message):
    scratch.git("remote", *(["set-url", "shared", url] if url else ["remove", "shared"]))
    cluster.add("a")
    client = cluster.hand_over(stderr=subprocess.PIPE, text=True)
    assert message in client.communicate()[1] and client.returncode in (1, 2)
    assert cluster.tasks() == ["waiting"]


def test_refs_do_not_pile_up_while_a_batch_runs(cluster, scratch, server, tmp_path):
    going = threading.Event()
    server.respond = lambda request: obey(request) if place(request)[0] != "slow" or going.wait(240) else None
    ids = [cluster.add(name) for name in ("needed", "a", "b", "slow")]
    cluster.add("last", ids[0])
    cluster.worker("east")
    client = cluster.hand_over("-j", "1")
    until(lambda: cluster.tasks() == [*["completed"] * 3, "running", "waiting"])
    runs = cluster.tasks("run")
    kept = {"start", runs[0], runs[3]}
    until(lambda: {*re.findall(r"refs/stretto/\S+/(\S+)", cluster.refs())} == kept)
    going.set()
    assert client.wait() == 0
    assert all(branch in cluster.refs() for branch in cluster.tasks("branch"))
    assert not scratch.git("-C", str(next(tmp_path.glob("east/.stretto/clones/*"))), "branch")


def test_a_worker_that_cannot_push_spends_nothing_and_tries_again(cluster, server, tmp_path):
    (hook := tmp_path / "remote.git/hooks/update").write_text("#!/bin/sh\ncase $1 in refs/heads/*) exit 1; esac")
    hook.chmod(0o755)
    cluster.add("a")
    client, east = cluster.hand_over(), cluster.worker("east", stderr=subprocess.PIPE)
    assert any(b"given back" in line for line in east.stderr) and not server.requests
    hook.unlink()
    assert (client.wait(), len(server.requests)) == (0, 4)


def test_a_worker_that_wakes_after_its_task_was_collected_pushes_nothing(cluster, server):
    def respond(request):
        if place(request)[1] == "second" and "west" in str(request.headers):
            return "Nothing to change."
        return Answer(fault="hang") if len(server.requests) == 4 else obey(request)

    server.respond = respond
    cluster.add("a")
    client, east = cluster.hand_over(), cluster.worker("east", stderr=subprocess.PIPE)
    until(lambda: len(server.requests) == 4)
    east.send_signal(signal.SIGSTOP)
    cluster.worker("west")
    assert client.wait() == 0
    before = cluster.refs()
    east.send_signal(signal.SIGCONT)
    assert any(b"given back" in line for line in east.stderr) and cluster.refs() == before


def test_a_short_outage_of_the_remote_repeats_no_step(cluster, server, tmp_path):
    def respond(request):
        if len(server.requests) == 2:
            away = (tmp_path / "remote.git").rename(tmp_path / "away")
            threading.Timer(3, away.rename, [tmp_path / "remote.git"]).start()
        return obey(request)

    server.respond = respond
    cluster.add("a")
    cluster.worker("east")
    assert (cluster.hand_over().wait(), len(server.requests)) == (0, 4)


def test_transcripts_that_the_remote_would_not_delete_are_named_and_deleted_later(cluster, tmp_path):
    (hook := tmp_path / "remote.git/hooks/update").write_text("#!/bin/sh\ncase $3 in 0000000000*) exit 1; esac")
    hook.chmod(0o755)
    cluster.add("a")
    cluster.worker("east")
    assert "Transcripts may be left" in cluster.finish()
    hook.unlink()
    assert cluster.hand_over().wait() == 0 and "refs/stretto" not in cluster.refs()


def test_a_worker_keeps_work_that_no_commit_holds(cluster, scratch, server, tmp_path):
    scratch.write(".gitignore", "a-first\n")
    cluster.add("a"), cluster.add("b")
    cluster.worker("east")
    assert cluster.hand_over().wait() == 0
    (kept,) = tmp_path.glob("east/.stretto/worktrees/*")
    assert (kept / "a-first").read_text() == "a\n"


def test_a_named_branch_is_never_one_that_exists_or_is_taken(cluster, scratch):
    scratch.git("push", "-q", "shared", "main:release")
    before = cluster.refs()
    for name in ("release", "master", "master"):
        scratch.stretto("queue", "add", "JOB a", "--branch", name)
    cluster.worker("east")
    assert "exists already on the remote" in cluster.finish()
    assert cluster.tasks() == ["waiting", "completed", "waiting"] and before in cluster.refs()


def test_a_commit_on_a_paused_tasks_remote_branch_holds_up_only_that_task(cluster, scratch):
    cluster.add("unclear")
    cluster.worker("east")
    cluster.finish()
    (branch,) = cluster.tasks("branch")
    suggestion = scratch.git("commit-tree", "-p", branch, "-m", "Suggest", f"{branch}^{{tree}}").strip()
    scratch.git("push", "-q", "shared", f"{suggestion}:refs/heads/{branch}")
    scratch.stretto("queue", "answer", "1", "The left")
    cluster.add("other")
    assert "has commits that yours lacks" in cluster.finish() and cluster.tasks() == ["waiting", "completed"]


def test_a_branch_that_is_in_another_checkout_is_not_moved(cluster, scratch, tmp_path):
    cluster.add("unclear")
    cluster.worker("east")
    cluster.finish()
    scratch.git("worktree", "add", "-q", mine := str(tmp_path / "mine"), cluster.tasks("branch")[0])
    scratch.stretto("queue", "answer", "1", "The left")
    assert "you are working on it too" in cluster.finish() and not scratch.git("-C", mine, "status", "--porcelain")
