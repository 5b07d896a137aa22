"""What git costs a run: many small runs in one process, and one run in a large repository.

    python tests/benchmarks/worktrees.py [RUNS] [FILES or REPOSITORY]

A repository is cloned first, and is not changed. Times are CPU, of this process and its children.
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

runs, source = [*sys.argv[1:], *["200", "50000"][len(sys.argv) - 1 :]]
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


def timed(root, *argv):
    before = cpu()
    subprocess.run(argv, cwd=root, check=True, stdout=subprocess.DEVNULL)
    return f"{cpu() - before:.2f} s"


def many(root, **options):
    plugins = Plugins(model)

    def one(_):
        project = Project(root, {"model": "test:model", **options}, plugins)
        finished = Run.new(project, "Add a file", agent="coder").execute()
        assert finished.outcome == "completed", finished.reason

    one(0)
    started.clear()
    before, count = cpu(), int(runs)
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(one, range(count)))
    return f"{(cpu() - before) / count * 1000:.0f} ms and {started['git'] / count:.0f} git calls a run"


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
    for number, options in enumerate([{}, {"start_from": "HEAD"}]):
        print(f"{runs} runs on 16 threads {options}: {many(repository(Path(folder, str(number)), 20), **options)}")
    big = Path(folder, "large")
    if source.isdigit():
        repository(big, int(source))
    else:
        subprocess.run(["git", "clone", "-q", source, big], check=True)
    # Git reads again every file that is as new as its index.
    time.sleep(1)
    print(f"a plain `git status`: {timed(big, 'git', 'status')}")
    print(f"in a worktree: {large(big)}")
    for command in ("diff", "apply", "clean"):
        print(f"stretto {command}: {timed(big, sys.executable, '-m', 'stretto', command)}")
    (big / "new.txt").unlink()
    print(f"in place: {large(big, in_place=True)}")
    print(f"a plain `git worktree add`: {timed(big, 'git', 'worktree', 'add', '-q', f'{folder}/plain')}")
