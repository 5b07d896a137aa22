"""Measures each runner: a step's first command, its later ones and its memory, and then masking. Times are medians."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

import stretto
from stretto import Command, Step, hookimpl
from stretto_script.testing import ScriptedModel

STEPS, COMMANDS = 16, 50


def milliseconds(function, *arguments, **options):
    began = time.perf_counter()
    function(*arguments, **options)
    return (time.perf_counter() - began) * 1000


def megabytes():
    """Of our children, with shared pages split between those that share them. Only root may measure a keeper so."""
    children = psutil.Process().children(recursive=True)
    exact = sys.platform == "linux" and os.geteuid() == 0
    return sum(one.memory_full_info().pss if exact else one.memory_info().rss for one in children) / 1e6


class Timer:
    def __init__(self, name):
        self.name = name

    @hookimpl
    def stretto_start(self, scope):
        for writable in (True, False):
            command = Command("cat a.txt", writable=writable)
            steps = [scope.child(Step(name="step", agent=stretto.Agent(name="reviewer")), None) for _ in range(STEPS)]
            first = statistics.median(milliseconds(step.command, command) for step in steps)
            later = statistics.median(milliseconds(step.command, command) for step in steps * COMMANDS)
            memory = megabytes() / STEPS
            close = statistics.median(milliseconds(step.exits.close) for step in steps)
            mode = "writable" if writable else "read-only"
            times = f"first {first:5.1f} ms   later {later:4.2f} ms   closing {close:4.1f} ms"
            print(f"{self.name:11}{mode:10} {times}   {memory:.1f} MB a step")
        if self.name == "local":
            for size in (1, 10):
                text = "see https://example.com/a?b=c and x://y:z\n" * (size * 24_000)
                print(f"masking {size} MB: {milliseconds(scope.filter, text):.0f} ms")
            print(f"1 GB of output: {milliseconds(scope.command, Command('yes | head -c 1000000000')):.0f} ms")


def measure(name, **options):
    model = ScriptedModel()
    model.script("Done.")
    stretto.run("Wait", agent="architect", model="test:model", plugins=[model, Timer(name)], **options)


with tempfile.TemporaryDirectory() as folder:
    os.environ["STRETTO_HOME"] = f"{folder}/home"
    (project := Path(folder, "project")).mkdir()
    os.chdir(project)
    Path("a.txt").write_text("x" * 2000)
    bare = [milliseconds(subprocess.run, ["bash", "-c", "cat a.txt"], capture_output=True) for _ in range(200)]
    print(f"subprocess.run, for comparison: {statistics.median(bare):.2f} ms")
    measure("local", runner="local")
    measure("sandbox")
    if sys.platform == "linux":
        # A bubblewrap that fails leaves Landlock.
        Path(folder, "bwrap").symlink_to("/bin/false")
        os.environ["PATH"] = f"{folder}:{os.environ['PATH']}"
        measure("landlock")
