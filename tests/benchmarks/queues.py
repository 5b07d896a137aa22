"""A night against the clock: 200 tasks of three requests, 16 at a time, with a model that takes a second."""

import os
import subprocess
import sys
import threading
import time
from itertools import product
from pathlib import Path

import psutil
from compare import Trial, watch
from measuring import INTERFACES, bench, python
from wide import QUEUE

sys.path.insert(0, str(Path(__file__).parents[1]))
from loopback import Answer

TASKS, JOBS = 200, 16


def respond(request):
    calls = [("Write", {"file_path": os.urandom(6).hex(), "content": "text"}), ("Bash", {"command": "ls"})]
    return Answer(calls=(calls[request.turn],), delay=1) if request.turn < 2 else Answer("[CODER:DONE]", delay=1)


def night(model, interface):
    lines = f"stretto queue run -j {JOBS}", python(f"{QUEUE}; exit(Shift(queue, {JOBS}).run())")
    with bench(record=None) as here:
        here.commit()
        here.server.respond = respond
        here.prepare(f"{QUEUE}; add(queue, *[Item('Do a job', workflow='quick')] * {TASKS}, model='{model}')")
        trial, over, start = Trial(), threading.Event(), time.monotonic()
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        line = lines[INTERFACES.index(interface)]
        process = psutil.Popen(line, shell=True, cwd=here.root, env=here.env(interface), **quiet)
        threading.Thread(target=watch, args=(process, trial, over), daemon=True).start()
        assert process.wait() == 0
        over.set()
        print(f"{model}, {interface}: {time.monotonic() - start:.1f} s, {trial.megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    print(f"The ideal is {TASKS * 3 / JOBS} s.")
    for case in product(sys.argv[1:] or ("sonnet", "openai:gpt-5"), INTERFACES):
        night(*case)
