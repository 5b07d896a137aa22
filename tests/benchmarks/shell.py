"""Times commands through each runner, a step's first and its later ones, and masking. Figures are medians."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import stretto
from stretto import Command, Step, hookimpl
from stretto_script.testing import ScriptedModel

STEPS, COMMANDS = 10, 50


def milliseconds(function, *arguments, **options):
    began = time.perf_counter()
    function(*arguments, **options)
    return (time.perf_counter() - began) * 1000


class Timer:
    def __init__(self, name):
        self.name = name

    @hookimpl
    def stretto_start(self, scope):
        for writable in (True, False):
            command, firsts, laters, closes = Command("cat a.txt", writable=writable), [], [], []
            for _ in range(STEPS):
                step = scope.child(Step(name="step", agent=stretto.Agent(name="reviewer")), None)
                firsts.append(milliseconds(step.command, command))
                laters += [milliseconds(step.command, command) for _ in range(COMMANDS)]
                closes.append(milliseconds(step.exits.close))
            first, later, close = map(statistics.median, (firsts, laters, closes))
            mode = "writable" if writable else "read-only"
            print(f"{self.name:11}{mode:10} first {first:5.1f} ms   later {later:4.2f} ms   closing {close:4.1f} ms")
        if self.name == "local":
            for megabytes in (1, 10):
                text = "see https://example.com/a?b=c and x://y:z\n" * (megabytes * 24_000)
                print(f"masking {megabytes} MB: {milliseconds(scope.filter, text):.0f} ms")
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
