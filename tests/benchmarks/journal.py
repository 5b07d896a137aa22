"""What the journal costs a turn, and how long it takes to list 1,000 runs and to read back 5,000 turns."""

import os
import resource
import tempfile
import time
from functools import partial
from pathlib import Path

from attrs import evolve

from stretto import Agent, Step, Workflow
from stretto_journal import find, journals, report, restore, resume
from stretto_script.testing import Scratch, ScriptedModel, call

READER = Workflow(name="read", steps=(Step(name="read", agent=Agent(name="reader", tools=("Read",))),))


def cpu():
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def timed(name, function):
    """The best of three, in CPU time."""
    times = []
    for _ in range(3):
        start = cpu()
        function()
        times.append(cpu() - start)
    print(f"{name:44} {min(times) * 1000:8.0f} ms")


def work(scratch, turns, **options):
    """Each turn reads 2 KB. A run that paused at its limit is read whole when resumed, and pauses again."""
    answers = iter([*(call("Read", file_path="a.txt") for _ in range(turns)), "Done."])
    scratch.model.respond = lambda request: scratch.model.requests.clear() or next(answers)
    finished = scratch.run(workflow=READER, **options)
    assert finished.usage.requests >= turns, finished.reason


def command(scratch, *arguments):
    done = scratch.stretto(*arguments)
    assert done.returncode in (0, 3), done.stderr


with tempfile.TemporaryDirectory() as base:
    scratch = Scratch(Path(base).resolve(), ScriptedModel())
    os.environ.update(STRETTO_HOME=str(scratch.home), STRETTO_MODEL="test:model")
    scratch.write("a.txt", ("x" * 49 + "\n") * 40)
    scratch.write("none.yaml", "[]")
    for disabled in ("journal,limits", "limits", ""):
        os.environ["STRETTO_DISABLE"] = disabled
        options = {} if disabled else {"max_step_requests": 2000}
        timed(f"1,000 turns, plugins off: {disabled or 'none'}", partial(work, scratch, 1000, **options))
    for turns in (500, 5000):
        work(scratch, turns, max_step_requests=turns)
        print(f"{turns:,} turns: a journal of {find(scratch.project()).path.stat().st_size / 1e6:.1f} MB")
        timed("  resume()", lambda: resume(folder=scratch.root, plugins=[scratch.model]))
        timed("  report()", lambda: report(scratch.project(), find(scratch.project())))
        for arguments in (["resume", "-m", "script:none.yaml"], ["show"], ["report"]):
            timed(f"  stretto {arguments[0]}", partial(command, scratch, *arguments))
    work(scratch, 1)
    (start, *rest), project = scratch.events, scratch.project()
    for total in (100, 1000):
        for number in range(total - len(journals(project))):
            restore(project, [evolve(start, run=f"copy-{total}-{number}"), *rest])
        timed(f"{total:,} runs: journals() with summaries", lambda: [one.summary() for one in journals(project)])
        timed(f"{total:,} runs: stretto runs", partial(command, scratch, "runs"))
