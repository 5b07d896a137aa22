"""Runs Stretto beside its peers against one scripted server, and prints the table in docs/performance.md.

Arguments, if any, are parts of the names of the contenders to run; nothing is then installed.
"""

import os
import random
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median

import psutil
from contenders import contenders, install

sys.path.insert(0, str(Path(__file__).parents[1]))
from loopback import Answer, Loopback, call

ROUNDS = 5
# Tiny reported usage keeps every contender's budget and compaction out of the way.
USAGE = {"input": 1000}
FINAL = "Finished.\n[IMPLEMENT:1]\n[REVIEW:1]\n[CODER:DONE]"
DATA = "".join(f"{random.Random(line).getrandbits(252):063x}\n" for line in range(32))


@dataclass
class Trial:
    started: float = 0
    seconds: float = 0
    cpu: float = 0
    megabytes: float = 0
    requests: list = field(default_factory=list)
    """The size of each."""
    turns: list = field(default_factory=list)
    """When each request that offers the shell arrived."""

    def turn_ms(self):
        """The mean of the last 50 turns."""
        return (self.turns[-1] - self.turns[-51]) / 50 * 1000


def responder(server, contender, trial, turns):
    shell = re.compile(rb'"name": ?"%s"' % contender.shell_tool.encode())

    def choose(request):
        if turns is None:
            if "StructuredOutput" in request.tools and not request.turn:
                return call("StructuredOutput", step=1, reason="As reported.")
            return Answer("Fine.\n[ARCHITECT:APPROVE]" if "[ARCHITECT:APPROVE]" in request.text else FINAL)
        if not shell.search(request.content):
            return Answer("A summary.")
        trial.turns.append(request.time)
        if len(trial.turns) <= turns:
            return call(contender.shell_tool, command=f"cat data.txt # {len(trial.turns)}")
        # Proof that the commands really ran.
        assert DATA[:63].encode() in request.content[-20_000:] or DATA[:63] in request.latest, contender.name
        return call(contender.shell_tool, command=contender.farewell) if contender.farewell else Answer(FINAL)

    def respond(request):
        server.requests.clear()
        trial.requests.append(len(request.content))
        return replace(choose(request), usage=USAGE)

    return respond


def watch(process, trial, over):
    """Memory is the whole process tree's, with shared pages split between those that share them."""
    while not over.wait(0.2):
        with suppress(psutil.Error):
            tree = [process, *process.children(recursive=True)]
            trial.megabytes = max(trial.megabytes, sum(one.memory_full_info().pss for one in tree) / 1e6)
            trial.cpu = max(trial.cpu, sum(sum(one.cpu_times()[:4]) for one in tree))


def measure(contender, command, turns=None, watched=False):
    trial, over = Trial(), threading.Event()
    with (
        tempfile.TemporaryDirectory(dir=Path.home(), ignore_cleanup_errors=True) as base,
        Loopback(strict=False) as server,
    ):
        project, home, log = Path(base, "project"), Path(base, "home"), Path(base, "log")
        project.mkdir()
        home.mkdir()
        (project / "data.txt").write_text(DATA)
        start = "git init -q && git add . && git -c user.name=Test -c user.email=test@example.com commit -qm Start"
        subprocess.run(start, shell=True, cwd=project, check=True)
        path = ":".join([*map(str, contender.path), "/usr/local/bin:/usr/bin:/bin"])
        env = {"PATH": path, "HOME": str(home), "LANG": "C.UTF-8", **server.env, **contender.env}
        server.respond = responder(server, contender, trial, turns)
        with log.open("w") as output:
            trial.started = time.monotonic()
            process = psutil.Popen(
                command, cwd=project, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        if watched:
            threading.Thread(target=watch, args=(process, trial, over), daemon=True).start()
        _, status, usage = os.wait4(process.pid, 0)
        over.set()
        trial.seconds, trial.cpu = time.monotonic() - trial.started, max(trial.cpu, usage.ru_utime + usage.ru_stime)
        assert not status and len(trial.turns) == (turns + 1 if turns else 0), (contender.name, log.read_text()[-3000:])
    return trial


def figures(contender):
    if contender.workflow:
        trial = measure(contender, contender.workflow)
        yield "implement, review: requests", len(trial.requests)
        yield "implement, review: KB sent", sum(trial.requests) / 1000
        yield "implement, review: seconds", trial.seconds
    if contender.help:
        yield "`--help`, ms", measure(contender, contender.help).seconds * 1000
    trial = measure(contender, contender.agent, 50)
    yield "start to first request, ms", (trial.turns[0] - trial.started) * 1000
    yield "shell turn at 50 turns, ms", trial.turn_ms()
    trial = measure(contender, contender.agent, 500, watched=True)
    yield "shell turn near turn 500, ms", trial.turn_ms()
    yield "CPU for 500 turns, s", trial.cpu
    yield "peak memory in 500 turns, MB", trial.megabytes


def compare(chosen):
    table = defaultdict(lambda: defaultdict(list))
    # Round by round, so that a busy moment falls on everyone.
    for number in range(ROUNDS):
        for contender in chosen:
            print(f"round {number + 1}: {contender.name}", file=sys.stderr)
            for row, value in figures(contender):
                table[row][contender.name].append(value)
    print("| |", " | ".join(contender.name for contender in chosen), "|\n|---|" + "---:|" * len(chosen))
    for row, columns in table.items():
        middles = (median(columns[one.name]) if columns[one.name] else None for one in chosen)
        cells = ("" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3g}" for value in middles)
        print(f"| {row} |", " | ".join(cells), "|")


if __name__ == "__main__":
    if set(psutil.net_if_addrs()) == {"lo"}:
        compare([one for one in contenders() if not sys.argv[1:] or any(part in one.name for part in sys.argv[1:])])
    else:
        if not sys.argv[1:]:
            print(f"Python {sys.version.split()[0]}, {os.cpu_count()} cores,", install(), flush=True)
        alone = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        os.execvp("unshare", [*alone, sys.executable, *sys.argv])
