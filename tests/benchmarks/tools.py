"""Times the file tools on a 1 GB file and on a large tree, such as Linux's source: `tools.py TREE`.

Each call is made by a run in a new process, with every plugin on. The times are the call's; the memory is the run's.
Debian's linux-source has the line `/*` in its .gitignore, which hides every file: delete that line first.
"""

import os
import resource
import shutil
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import stretto
from stretto import events
from stretto_files.folder import Folder
from stretto_script.testing import ScriptedModel, call

SEARCHES = [
    call("Glob", pattern="**/*.rs"),
    call("Glob", pattern="drivers/net/**/*.h"),
    call("find_file", file_name="sched_"),
    call("search_dir", search_term="kmem_cache_shrink("),
    call("search_dir", search_term="return"),
    call("Grep", pattern="kmem_cache_shrink"),
    call("Grep", pattern="kmem_cache_shrink", ignore_case=True),
    call("Grep", pattern=r"void (sched_set_fifo|kvfree)\w*\(", context=2),
    call("Grep", pattern=r"\b(kvfree_sensitive|vzalloc_node)\b", glob="*.c"),
    call("Grep", pattern=r"\b[A-Z]{25}\b"),
    call("Grep", pattern="return"),
]
READS = [
    call("Read", file_path="big.txt"),
    call("Read", file_path="big.txt", offset=9_999_000),
    call("open_file", path="big.txt"),
    call("open_file", path="big.txt", line_number=9_999_000),
    call("search_file", search_term="needle", file_path="big.txt"),
    call("Grep", pattern="needle", path="big.txt", context=2),
]


def use(folder, one, ripgrep):
    if not ripgrep:
        shutil.which = lambda name, *more, which=shutil.which: None if name == "rg" else which(name, *more)
    model, marks = ScriptedModel(), []
    model.script(one, "Done.")

    def mark(event):
        if isinstance(event, events.ToolStarted | events.ToolFinished):
            marks.append((time.perf_counter(), sum(os.times()[:4])))

    step = stretto.Step(name="use", agent=stretto.Agent(name="user", tools=(one.name,)))
    workflow = stretto.Workflow(name="use", steps=(step,))
    stretto.run("Look", workflow=workflow, model="test:a", folder=folder, plugins=[model], on_event=mark, in_place=True)
    wall, cpu = (end - start for start, end in zip(*marks, strict=True))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return f"{wall:6.2f} s {cpu:6.2f} s CPU {peak:4.0f} MB", model.requests[-1].messages[-1]


def measure(folder, one, *ripgreps):
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        figures, results = zip(*(pool.submit(use, folder, one, ripgrep).result() for ripgrep in ripgreps), strict=True)
    problem = results[0].text if results[0].is_error else "DIFFERENT RESULTS" * (results[0] != results[-1])
    note = problem or f"({len(results[0].text):,} characters)"
    print(" | ".join(figures), "|", one.name, *one.arguments.values(), note, flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as project:
        os.environ["STRETTO_HOME"] = home
        for tree in sys.argv[1:]:
            count = sum(1 for _ in Folder(tree).files("."))
            print(f"{count:,} files, with ripgrep{'' if shutil.which('rg') else ' (not installed)'} and without")
            for one in SEARCHES:
                measure(tree, one, True, False)
        for title, ending in (("in 10,000,000 lines", b"\n"), ("in one line", b" ")):
            print("1 GB", title)
            with Path(project, "big.txt").open("wb") as file:
                file.writelines([(b"x" * 99 + ending) * 10_000] * 1000 + [b"needle"])
            for one in READS if ending == b"\n" else READS[::2]:
                measure(project, one, True)
