"""A real `stretto` process is killed, or runs out of disk, at seeded points. Resuming must end as if it had not."""

import json
import os
import random
import resource
import subprocess
import sys
import time
from collections import Counter
from itertools import islice, pairwise

import pytest
from loopback import Answer, Loopback, call

from stretto import events
from stretto_script.testing import Scratch, ScriptedModel

FLOW = """
    steps:
      - {name: implement, agent: coder, instruction: STEP implement, transitions: [{condition: done, next_step: build}]}
      - {name: build, run: cp log.txt built.txt}
      - name: reviews
        parallel:
          - {name: style, agent: architect, instruction: STEP style}
          - {name: works, agent: supervisor, instruction: STEP works}
        transitions:
          - {condition: all(approved), next_step: COMPLETE}
          - {condition: any(rejected), next_step: implement}
"""
FILES = {"old.txt": "after\n", "new.txt": "new\n", "log.txt": "one\ntwo\n", "built.txt": "one\ntwo\n"}
STEPS = [(step, status) for verdict in ("rejected", "approved")
         for step, status in [("implement", "done"), ("build", "done"), ("reviews", verdict)]]  # fmt: skip
UNKNOWN = "its effect is unknown"


def bash(command):
    return call("Bash", command=command)


def log(word):
    """Repeating this call would show in the file."""
    return bash(f"echo {word} >> log.txt"), bash(f"grep -q {word} log.txt || echo {word} >> log.txt")


LOOK = Answer(calls=(("Read", {"file_path": "old.txt"}), ("Grep", {"pattern": "e"})), thinking="First, look.")
# A pair is a call, and what a careful agent does on hearing that its effect is unknown.
PLANS = {
    "implement": [
        LOOK,
        log("one"),
        (call("Edit", file_path="old.txt", old_string="before", new_string="after"), bash("echo after > old.txt")),
        "No marker yet.",
        "[CODER:DONE]",
        (call("Write", file_path="new.txt", content="new\n"), bash("echo new > new.txt")),
        log("two"),
        "[CODER:DONE]",
    ],
    "style": [LOOK, "[ARCHITECT:REJECT]", "[ARCHITECT:APPROVE]"],
    "works": [(bash("cat log.txt"),) * 2, "[SUPERVISOR:APPROVE]", "[SUPERVISOR:APPROVE]"],
}


def step_of(request):
    return request.text.partition("STEP ")[2].split()[0]


def respond(request):
    planned = PLANS[step_of(request)][request.turn - request.text.count(UNKNOWN)]
    return planned[UNKNOWN in request.latest] if isinstance(planned, tuple) else planned


class Server(Loopback):
    def answer(self, request):
        # A process that was killed while sending has made no request.
        if len(request.content) < int(request.headers["content-length"]):
            raise ConnectionError
        return super().answer(request)


class Trial:
    def __init__(self, base, server, model):
        self.scratch, self.server = Scratch(base.resolve(), ScriptedModel()), server
        self.scratch.write("old.txt", "before\n")
        self.scratch.commit()
        flow = self.scratch.write("~/flow.yaml", FLOW)
        self.arguments = ["run", "Do the work", "-w", str(flow), "-m", model, "--check", "test -s log.txt"]
        self.env = {**server.env, "HOME": str(self.scratch.home), "PATH": os.environ["PATH"]}
        self.recorded = b""
        self.answered = []
        """For each stop: how many requests the server had had, and the turns whose replies the journal held."""
        server.respond = respond

    def journal(self):
        files = list(self.scratch.home.glob(".stretto/journals/*.jsonl"))
        return max((file.read_bytes() for file in files), key=len, default=b"")

    def history(self):
        return [events.load_event(json.loads(line)) for line in self.journal().split(b"\n")[1:-1]]

    def start(self, **options):
        """Resumes the run, or starts it if it never began."""
        command = [sys.executable, "-m", "stretto", *(["resume"] if self.history() else self.arguments), "--json"]
        return subprocess.Popen(command, cwd=self.scratch.root, env=self.env, stdin=subprocess.DEVNULL, **options)

    def kill(self, after, delay):
        """Kills the process alone, so that its children live on as they would after a crash."""
        left = max(after - len(self.history()), 1)
        with self.start(stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            stored = (line for line in process.stdout if not line.startswith(b'{"event": "streamed"'))
            list(islice(stored, left))
            time.sleep(delay)
            process.kill()
        self.stopped()

    def stopped(self):
        assert self.journal().startswith(self.recorded)
        if history := self.history():
            self.recorded = self.journal().rpartition(b"\n")[0]
        replies = Counter(one.conversation.split("/")[-1] for one in history if isinstance(one, events.Replied))
        self.answered.append((len(self.server.requests), replies))

    def finish(self):
        if not (history := self.history()) or getattr(history[-1], "outcome", None) != "completed":
            process = self.start(stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
            error = process.communicate(timeout=300)[1]
            assert process.returncode == 0, error
        history = self.history()
        end = history[-1]
        assert [(one.step, one.status) for one in end.steps] == STEPS
        branch = end.details["branch"]
        names = self.scratch.git("ls-tree", "-r", "--name-only", branch).split()
        assert {name: self.scratch.git("show", f"{branch}:{name}") for name in names} == FILES
        assert sorted(end.details["changed_files"]) == sorted(FILES)
        assert end.details["checks"][0]["passed"]
        assert not self.scratch.git("status", "--porcelain")
        assert self.journal().startswith(self.recorded)
        for seen, replies in self.answered:
            assert all(request.turn >= replies[step_of(request)] for request in self.server.requests[seen:])
        started = [one.call for one in history if isinstance(one, events.ToolStarted)]
        effects = [one.id for one in started if one.name not in ("Read", "Grep")]
        assert len(effects) == len(set(effects))
        return history


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    with Server() as server:
        trial = Trial(tmp_path_factory.mktemp("whole"), server, "openai:local")
        trial.finish()
    return trial


@pytest.fixture
def trial(tmp_path, seed):
    # Claude's SDK takes seconds to import, so most trials do without it.
    with Server() as server:
        yield Trial(tmp_path, server, "sonnet" if seed % 20 == 3 else "openai:local")


def seeds(usual, thorough):
    rest = (pytest.param(seed, marks=pytest.mark.thorough) for seed in range(usual, thorough))
    return pytest.mark.parametrize("seed", [*range(usual), *rest])


@seeds(4, 200)
def test_a_killed_run_ends_the_same(undisturbed, trial, seed):
    chance = random.Random(seed)
    gaps = [max(later.time - earlier.time, 0) for earlier, later in pairwise(undisturbed.history())]
    # Half of the points are spread over the events, and half over the time, most of which goes to git and commands.
    for _ in range(1 + (seed % 5 == 0)):
        (index,) = chance.choices(range(len(gaps)), gaps if seed % 2 else None)
        trial.kill(index + 1, gaps[index] * chance.random())
    trial.finish()


@seeds(2, 20)
def test_a_full_disk_stops_the_run_and_loses_nothing(undisturbed, trial, seed):
    size = random.Random(seed).randrange(len(undisturbed.journal()) - 1000)
    process = trial.start(
        stdout=subprocess.PIPE, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
    )
    end = json.loads(process.communicate(timeout=300)[0].splitlines()[-1])
    assert (process.returncode, end["outcome"]) == (1, "failed") and "journal" in end["reason"]
    assert len(trial.journal()) == size
    trial.stopped()
    trial.finish()
