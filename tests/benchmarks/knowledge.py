"""What 1,000 installed microagents cost at the start, in matching and in the request; and finding nested files."""

import json
import os
import random
import resource
import statistics
import string
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from stretto import Cue, Plugins, Project, Run
from stretto_markdown.files import nested_instructions
from stretto_script.testing import ScriptedModel, told

COUNT, ROUNDS = 1000, 15
chance = random.Random(1)


def word():
    return "".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 9)))


def install(home):
    (folder := home / "microagents").mkdir(parents=True)
    for number in range(COUNT):
        head = f"name: topic-{number}\ntype: knowledge\ndescription: {' '.join(word() for _ in range(12))}\n"
        triggers = f"triggers:\n- topic{number}\n- {word()} {word()}\n- {word()}{word()}x\n"
        body = " ".join(word() for _ in range(150))
        (folder / f"{number}.md").write_text(f"---\n{head}{triggers}---\nBODY-{number}. {body}\n")


def children_cpu():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) * 1000


def whole_run(project, home):
    """The CPU milliseconds of a command whose model answers at once."""
    script = project.parent / "script.yaml"
    command = [sys.executable, "-m", "stretto", "run", "Say hello", "-a", "architect", "-m", f"script:{script}"]
    before = children_cpu()
    subprocess.run(command, cwd=project, env=os.environ | {"STRETTO_HOME": str(home)}, capture_output=True, check=True)
    return children_cpu() - before


def start(base):
    rounds = [[whole_run(base / "project", base / home) for home in ("empty", "full")] for _ in range(ROUNDS + 1)]
    none, full = zip(*rounds[1:], strict=True)
    best, median = (measure(full) - measure(none) for measure in (min, statistics.median))
    print(f"a whole run, CPU: {min(none):.0f} ms at best, median {statistics.median(none):.0f}")
    print(f"{COUNT} installed microagents: {best:.0f} ms more at best, median {median:.0f} (target: 150)")


def nested(base):
    """Finds the AGENTS.md files among 50,000 others: first ignored, then untracked, then tracked."""
    root = base / "large"
    for number in range(2500):
        (folder := root / f"src/{number % 50}/{number}").mkdir(parents=True)
        for name in ["AGENTS.md"] * (number % 100 == 0) + [f"{file}.py" for file in range(20)]:
            (folder / name).touch()
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)

    def report(case):
        times = []
        for _ in range(ROUNDS):
            before = children_cpu() + time.process_time() * 1000
            found = nested_instructions(root)
            times.append(children_cpu() + time.process_time() * 1000 - before)
        print(f"finding {len(found)} nested files among 50,000 {case}, CPU: {statistics.median(times):.0f} ms")

    (root / ".gitignore").write_text("src/\n")
    report("ignored")
    (root / ".gitignore").unlink()
    report("untracked")
    subprocess.run(["git", "add", "."], cwd=root, check=True)
    report("tracked")


def match(base):
    task = " ".join(word() for _ in range(16_000))[:100_000] + " topic7 and Topic512"
    model = ScriptedModel()
    model.script("Done.")
    run = Run.new(Project(base / "project", {"model": "test:model"}, Plugins(model)), task, agent="architect")
    watched = [one for one in run.state.start.microagents if "triggers" in one.keys]
    times = []
    for _ in range(ROUNDS):
        started = time.process_time()
        fired = list(run.project.plugins.triggers["keyword"].fire(run.scope, Cue(task), watched))
        times.append((time.process_time() - started) * 1000)
    print(f"matching {len(task) // 1000} KB, CPU: {statistics.median(times):.1f} ms (target: 20)")
    run.execute()
    print(
        f"fired: {sum('BODY-' in one.text for one in fired)}; in the request: {told(model.requests[0]).count('BODY-')}"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        base = Path(folder).resolve()
        (base / "project").mkdir()
        (base / "script.yaml").write_text(json.dumps(["Done."]))
        install(base / "full")
        for name in [name for name in os.environ if name.startswith(("STRETTO_", "ANTHROPIC_", "OPENAI_"))]:
            del os.environ[name]
        os.environ |= {"HOME": str(base / "home"), "STRETTO_HOME": str(base / "full")}
        start(base)
        match(base)
        nested(base)
