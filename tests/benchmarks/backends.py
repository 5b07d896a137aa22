"""What each backend costs by itself: start-up, a turn early and late, CPU and memory. Run it from the root."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))
from loopback import Answer, Loopback, call

TURNS = 500
READ = Answer(calls=call("Read", file_path="a.txt").calls, usage={"input": 100})


def spawn(*arguments, **options):
    """When it began, its CPU seconds and its peak megabytes."""
    began = time.monotonic()
    with subprocess.Popen(
        [sys.executable, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
    ) as process:
        _, status, used = os.wait4(process.pid, 0)
    assert status == 0
    return began, used.ru_utime + used.ru_stime, used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def run(model, turns):
    with tempfile.TemporaryDirectory() as home, Loopback(strict=False) as server:
        (folder := Path(home, "project")).mkdir()
        (folder / "a.txt").write_text("a line of some forty characters, or so\n" * 50)
        times = []

        def respond(request):
            # A child's peak memory starts from its parent's, so the requests are not kept.
            times.append(server.requests.pop().time)
            return READ if len(times) <= turns else "Done."

        server.respond = respond
        env = {"HOME": home, "PATH": os.environ["PATH"], **server.env}
        options = f"-m {model} -a architect --json --max-step-requests {turns + 1}".split()
        began, cpu, peak = spawn("-m", "stretto", "run", "Go", *options, cwd=folder, env=env)
    return (times[0] - began) * 1000, cpu, peak, [(b - a) * 1000 for a, b in pairwise(times)]


sdk = min(spawn("-c", "import anthropic, os; os._exit(0)")[1] for _ in range(3))
print(f"import anthropic alone: {sdk:.2f} s of CPU")
for model in ("sonnet", "openai:gpt-5", "openai:local"):
    first, short = map(min, zip(*(run(model, 0)[:2] for _ in range(3)), strict=True))
    _, cpu, peak, gaps = run(model, TURNS)
    early, late = statistics.median(gaps[:50]), statistics.median(gaps[-50:])
    print(
        f"{model}: first request {first:.0f} ms, one-request run {short:.2f} s of CPU; {TURNS} turns: "
        f"{early:.1f} ms early, {late:.1f} ms late, {cpu:.1f} s of CPU, {peak:.0f} MB"
    )
