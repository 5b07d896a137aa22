"""What showing a run costs for each event, and the CPU time of the commands that need no model."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stderr
from pathlib import Path

from stretto import Project, Run, ToolCall, ToolResult, events


def show(label, stream, turns=2000):
    call, here = ToolCall("1", "Read", {"file_path": "a.py"}), {"path": "implement#1", "conversation": "implement"}
    kinds = {
        "streamed word": [events.Streamed(path="implement#1", text=word) for word in [*["word "] * 15, "\n"]],
        "line of 100 KB": [events.Streamed(path="implement#1", text="word " * 20_000 + "\n")],
        "tool event": [
            events.ToolStarted(call=call, **here),
            events.ToolFinished(result=ToolResult("x\n" * 1000, call_id="1"), **here),
        ],
    }
    for kind, batch in kinds.items():
        run = Run.new(Project(), "Go", "quick")
        with redirect_stderr(stream), run.scope:
            listener, began = run.project.plugins.hook.stretto_display(scope=run.scope), time.process_time()
            for event in (shown := batch * (turns if len(batch) > 1 else 5)):
                listener(event)
            took = time.process_time() - began
        print(f"{label}, a {kind}: {took / len(shown) * 1e6:.0f} µs")


def command(label, *arguments):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", "stretto", *arguments], capture_output=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{label}: {after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime:.2f} s of CPU")


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    os.environ.update(HOME=folder, STRETTO_HOME=f"{folder}/home", TERM="xterm")
    with open(os.devnull, "w") as log:
        show("log", log)
    reader, writer = os.openpty()
    with (
        subprocess.Popen(["cat"], stdin=reader, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL),
        open(writer, "w") as terminal,
    ):
        show("terminal", terminal)
    command("demo", "demo")
    for size in (100, 1000):
        steps = [{"name": f"step{index}", "agent": "architect"} for index in range(size)]
        Path("flow.yaml").write_text(json.dumps({"steps": steps}))
        command(f"check, {size} steps", "check", "flow.yaml")
        command(f"graph, {size} steps", "graph", "flow.yaml")
        command(f"explain, {size} steps", "explain", "Go", "-w", "flow.yaml")
    Path(".stretto/microagents").mkdir(parents=True)
    for index in range(1000):
        Path(f".stretto/microagents/m{index}.md").write_text(f"---\ntriggers: [word{index}]\n---\nBody {index}")
    command("explain, 1000 microagents", "explain", "word7")
