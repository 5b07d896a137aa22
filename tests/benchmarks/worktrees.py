"""What git costs a run: many small runs in one process, and one run in a large repository.

python tests/benchmarks/worktrees.py [RUNS] [FILES]
"""

import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import stretto
from stretto import Plugins, Project, Run, events
from stretto_script.testing import ScriptedModel, call

runs, files = (int(word) for word in [*sys.argv[1:], *["200", "50000"][len(sys.argv) - 1 :]])
model, started = ScriptedModel(), Counter()
model.respond = lambda request: "Done." if request.messages[1:] else call("Write", file_path="new.txt", content="x\n")
sys.addaudithook(lambda event, given: started.update([given[1][0]]) if event == "subprocess.Popen" else None)


def repository(root, count):
    for number in range(count):
        (file := root / f"d{number // 100}/f{number}.py").parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"value = {number}\n" * 40)
    identity = "-c user.name=Test -c user.email=test@example.com -c gc.auto=0"
    subprocess.run(f"git init -q && git add -A && git {identity} commit -qm Start", shell=True, cwd=root, check=True)
    return root


def cpu():
    return sum(os.times()[:4])


def many(root):
    plugins = Plugins(model)

    def one(_):
        finished = Run.new(Project(root, {"model": "test:model"}, plugins), "Add a file", agent="coder").execute()
        assert finished.outcome == "completed", finished.reason

    one(0)
    started.clear()
    before = cpu()
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(one, range(runs)))
    return f"{(cpu() - before) / runs * 1000:.0f} ms of CPU and {started['git'] / runs:.0f} git calls a run"


def large(root, **options):
    marks = {}

    def note(event):
        marks.setdefault(type(event), cpu())

    stretto.run("Add a file", agent="coder", model="test:model", folder=root, plugins=[model], on_event=note, **options)
    phases = {"start": (events.RunStarted, events.StepStarted), "step": (events.StepStarted, events.StepFinished)}
    phases["finish"] = events.StepFinished, events.RunFinished
    return ", ".join(f"{name} {marks[end] - marks[begin]:.2f} s" for name, (begin, end) in phases.items())


with tempfile.TemporaryDirectory() as folder:
    os.environ["STRETTO_HOME"] = f"{folder}/home"
    small = repository(Path(folder, "small"), 20)
    print(f"{runs} runs on 16 threads, on branches: {many(small)}")
    os.environ["STRETTO_DISABLE"] = "git"
    model.respond, writing = lambda request: "Done.", model.respond
    print(f"the same without git or the edit: {many(small)}")
    model.respond, os.environ["STRETTO_DISABLE"] = writing, ""
    big = repository(Path(folder, "large"), files)
    time.sleep(1)
    print(f"{files:,} files, CPU in a worktree: {large(big)}")
    print(f"{files:,} files, CPU in place: {large(big, in_place=True)}")
    before = cpu()
    subprocess.run(["git", "worktree", "add", "-q", f"{folder}/plain"], cwd=big, check=True)
    print(f"a plain `git worktree add`: {cpu() - before:.2f} s")
