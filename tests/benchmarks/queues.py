"""Times the queue: 200 tasks of three requests, 16 at a time, with a model that takes a second; and lists of tasks."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil
from compare import Trial, watch

sys.path.insert(0, str(Path(__file__).parents[1]))
from loopback import Answer, Loopback

TASKS, JOBS = 200, 16
STRETTO = Path(sys.executable).with_name("stretto")


def respond(request):
    calls = [("Write", {"file_path": os.urandom(6).hex(), "content": "text"}), ("Bash", {"command": "ls"})]
    return Answer(calls=(calls[request.turn],), delay=1) if request.turn < 2 else Answer("[CODER:DONE]", delay=1)


def timed(env, *arguments):
    trial, over, start = Trial(), threading.Event(), time.monotonic()
    process = psutil.Popen([STRETTO, *arguments], env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    threading.Thread(target=watch, args=(process, trial, over), daemon=True).start()
    _, status, usage = os.wait4(process.pid, 0)
    over.set()
    assert not status, arguments
    seconds, cpu = time.monotonic() - start, usage.ru_utime + usage.ru_stime
    print(f"{' '.join(arguments):60} {seconds:6.2f} s, CPU {cpu:6.2f} s, {trial.megabytes:4.0f} MB", flush=True)


def project(base, name, tasks, server):
    (root := Path(base, name)).mkdir()
    os.chdir(root)
    Path("tasks.txt").write_text("".join(f"Do job {number}\n" for number in range(tasks)))
    start = "git init -q && git add . && git -c user.name=Test -c user.email=test@example.com commit -qm Start"
    subprocess.run(start, shell=True, check=True)
    env = {"PATH": os.environ["PATH"], "HOME": base, **server.env}
    print(f"{tasks:,} tasks")
    timed(env, "queue", "add", "-w", "quick", "--file", "tasks.txt")
    return env


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=Path.home()) as base, Loopback(strict=False) as server:
        server.respond = respond
        for count in (1_000, 10_000):
            env = project(base, str(count), count, server)
            timed(env, "queue", "list")
            timed(env, "queue", "list", "--json")
        print(f"The ideal is {TASKS * 3 / JOBS} s.")
        for model in sys.argv[1:] or ("sonnet", "openai:gpt-5"):
            env = project(base, model, TASKS, server)
            timed(env, "queue", "run", "-j", str(JOBS), "-m", model)
            timed(env, "report")
