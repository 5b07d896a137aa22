"""Does one thing through the command and through the Python API, each in a new process, and keeps what it cost."""

import os
import shlex
import subprocess
import sys
import tempfile
import threading
from collections import defaultdict
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).parents[1]))
from loopback import Loopback

INTERFACES = ("command", "Python")
# A child's peak memory starts from its parent's, so a small process does the waiting.
METER = """
import os, sys
_, status, used = os.wait4(os.posix_spawnp("sh", ["sh", "-c", "exec 2>&1; " + sys.argv[1]], os.environ), 0)
print(os.waitstatus_to_exitcode(status), used.ru_utime + used.ru_stime, used.ru_maxrss / 1000, file=sys.stderr)
"""


class Cost(NamedTuple):
    cpu: float
    megabytes: float


class Pages(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


class Site(ThreadingHTTPServer):
    def handle_error(self, *_):
        """WebFetch hangs up on a page that is too large."""


class Bench:
    """A project, a model and a web site. Each interface has a home of its own, so neither sees the other's runs."""

    def __init__(self, base, server, site, record):
        self.base, self.root, self.server, self.site, self.record = base, base / "project", server, site, record
        self.root.mkdir()
        self.settings = {"allow_hosts": [site], "searxng_url": f"http://{site}"}
        self.capped = False
        self.script()

    def write(self, path, *pieces):
        (file := self.root / path).parent.mkdir(parents=True, exist_ok=True)
        with file.open("w") as stream:
            stream.writelines(pieces)

    def shell(self, line):
        subprocess.run(line, shell=True, cwd=self.root, check=True, stdout=subprocess.DEVNULL)

    def commit(self):
        options = "-c user.name=Test -c user.email=test@example.com -c gc.auto=0"
        self.shell(f"git init -q && git add -A && git {options} commit -q --allow-empty -m Start")

    def script(self, *answers, then="Done."):
        """What the model says in every conversation."""

        def respond(request):
            self.server.requests[:] = [request]
            return answers[request.turn] if answers and request.turn < len(answers) else then

        self.server.respond = respond

    def env(self, interface):
        (home := self.base / interface / ".stretto").mkdir(parents=True, exist_ok=True)
        (home / "config.yaml").write_text(repr(self.settings))
        path = f"{self.base}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}"
        own = {"HOME": str(home.parent), "PATH": path, "TMPDIR": str(self.base), "TERM": "xterm", "LANG": "C.UTF-8"}
        return {**own, **self.server.env, "STRETTO_MODEL": "openai:local"}

    def spawn(self, interface, line, code=0, shows="", tells=""):
        """It must end with `code`, having printed `shows`, and told the model `tells` last."""
        self.server.requests.clear()
        meter = [sys.executable, "-Sc", METER, "ulimit -v 1000000; " * self.capped + line]
        done = subprocess.run(meter, cwd=self.root, env=self.env(interface), input="", capture_output=True, text=True)
        output, (ended, *cost) = done.stdout, done.stderr.split()
        assert int(ended) == code and shows in output, (line, ended, output[-2000:])
        assert not tells or tells in (told := self.server.requests[-1].latest), (line, told[-2000:])
        return Cost(*map(float, cost))

    def prepare(self, source):
        """Untimed Python, in both homes."""
        for interface in INTERFACES:
            self.spawn(interface, python(source))

    def time(self, label, command, source=None, **expected):
        """`command` is a line for the shell, and `source` its counterpart in Python, if it has one."""
        for interface, line in zip(INTERFACES, (command, source and python(source)), strict=True):
            if line:
                self.record(label, interface, self.spawn(interface, line, **expected))

    def run(self, label, code=0, shows="", tells="", **options):
        flags = (f"--{key.replace('_', '-')}" + f" {value}" * (value is not True) for key, value in options.items())
        source = f"exit(stretto.run('Go', **{options}).exit_code)"
        self.time(label, f"stretto run Go {' '.join(flags)}", source, code=code, shows=shows, tells=tells)

    def use(self, label, *calls, tells, tools=None):
        """A run, in place, of an agent that makes these calls."""
        self.write("../user.md", f"---\ntools: {tools or sorted({one.calls[0][0] for one in calls})}\n---\nYou help.")
        self.script(*calls)
        self.run(label, agent="../user.md", in_place=True, tells=tells)


def python(source):
    """Exits as the command does, so that one expectation serves both."""
    body = f"import stretto\ntry: exec({source!r})\nexcept stretto.UsageError as error: print(error); exit(2)"
    return f"python -c {shlex.quote(body)}"


@contextmanager
def bench(record):
    with tempfile.TemporaryDirectory() as folder, Loopback(strict=False) as server:
        base = Path(folder).resolve()
        with Site(("127.0.0.1", 0), partial(Pages, directory=base / "project")) as site:
            threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
            yield Bench(base, server, f"127.0.0.1:{site.server_port}", record)
            site.shutdown()


def growth(costs):
    """The largest input's cost over the middle one's, without the smallest's. Under two seconds, it would be noise."""
    extra = [cost.cpu - costs[0].cpu for cost in costs]
    return extra[-1] / max(extra[-2], 0.1) if extra and extra[-1] > 2 else 0


def rows(title, sizes, cases):
    """The lines of Markdown for `cases(bench, size)`."""
    table = defaultdict(lambda: {interface: [] for interface in INTERFACES})
    for size in sizes:
        with bench(lambda label, interface, cost: table[label][interface].append(cost)) as here:
            cases(here, size)
    yield f"| **{title}** | | | | |"
    for label, columns in table.items():
        times = (" / ".join(f"{one.cpu:.{1 if one.cpu >= 2 else 2}f}" for one in costs) for costs in columns.values())
        worst = max(map(growth, columns.values()))
        peak = max(costs[-1].megabytes for costs in columns.values() if costs)
        yield f"| {label} | {' | '.join(times)} | {f'{worst:.0f}' if worst else ''} | {peak:.0f} |"
