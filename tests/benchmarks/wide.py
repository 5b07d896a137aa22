"""Times every command and tool through both interfaces, and prints the table in docs/performance.md. For Linux.

    wide.py [--tree FOLDER] [GROUP...]

FOLDER is a large source tree, which is copied and not changed. Debian's linux-source has the line `/*` in its
.gitignore, which hides every file: delete that line first. The group `cluster` needs `temporal` on PATH, and the extra.
"""

import argparse
import json
import os
import pydoc
import re
import shutil
import socket
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from measuring import rows

sys.path.insert(0, str(Path(__file__).parents[1]))
from loopback import Answer, call, chunk

PROSE = Path(argparse.__file__).read_text()
PROJECT = "project = stretto.Project()"
JOURNAL = f"import stretto_journal as journal; {PROJECT}"
SHOW = f"{JOURNAL}; journal.find(project).state()"
REPORT = f"{JOURNAL}; journal.report(project, journal.find(project))"
QUEUE = "from stretto_queue import *; queue = Queue(stretto.Project())"


def repeated(text, size):
    """Pieces that add up to `size` characters."""
    return [text] * (size // len(text)) + [text[: size % len(text)]]


def steps(count, **keys):
    return [{"name": f"s{number}", "agent": "architect", **keys} for number in range(count)]


def fixed(bench, _):
    bench.time("`--help`; `import stretto`", "stretto --help", "pass")
    bench.time("`list tools`", "stretto list tools", "print(*stretto.Plugins().tools)", shows="WebFetch")
    for command in ("list backends", "list plugins", "schema", "new tool sample", "demo"):
        bench.time(f"`{command}`", f"stretto {command}")
    bench.script(call("report_ready", word="ready"))
    bench.time("`doctor`", "stretto doctor", shows="called a tool")


def definitions(bench, count):
    for number in range(count):
        bench.write(f".stretto/agents/a{number}.md", "---\ntools: [Read]\n---\n", PROSE[number:][:1000])
        bench.write(f".stretto/workflows/w{number}.yaml", json.dumps({"steps": steps(3, agent=f"a{number}")}))
        bench.write(f".stretto/microagents/m{number}.md", f"---\ntriggers: [word{number}]\n---\n", PROSE[:1000])
        bench.write(f".claude/skills/k{number}/SKILL.md", f"---\ndescription: Topic {number}\n---\nSkill {number}.")
    for kind in ("agent", "workflow"):
        source = f"{PROJECT}; [entry.load() for entry in project.catalog.entries('{kind}')]"
        bench.time(f"`list {kind}s`", f"stretto list {kind}s", source)
    bench.time("`list microagents`", "stretto list microagents", "stretto.Project().catalog.microagents()")
    source = f"{PROJECT}; [project.check(entry.load()) for entry in project.catalog.entries('workflow')]"
    bench.time("`check`", "stretto check", source)
    bench.time("`explain`", "stretto explain word0", shows="m0")
    bench.use("Skill", call("Skill", name="k0"), tools=["Read"], tells="Skill 0.")


def workflow(bench, count):
    bench.write("flow.yaml", json.dumps({"max_iterations": count, "steps": steps(count)}))
    bench.time("`check`", "stretto check flow.yaml", f"{PROJECT}; project.check(project.catalog.workflow('flow.yaml'))")
    bench.time("`graph`", "stretto graph flow.yaml")
    bench.time("`explain`", "stretto explain Go -w flow.yaml")
    bench.script(then="[R:APPROVE]")
    bench.run("`run`", workflow="flow.yaml")
    bench.time("`report` on that", "stretto report", REPORT)
    # The group is itself a step.
    routes = [{"condition": "all(approved)", "next_step": "COMPLETE"}]
    group = {"name": "group", "parallel": steps(max(count - 1, 1)), "transitions": routes}
    bench.write("group.yaml", json.dumps({"steps": [group]}))
    bench.run("`run`, in parallel", workflow="group.yaml")
    names = [*(f"s{number}" for number in range(count)), "COMPLETE"]
    step = "- {{name: {}, persona: architect, report: notes.md, rules: [{{condition: Fine, next: {}}}]}}\n"
    bench.write("takt.yaml", "max_steps: infinite\nsteps:\n", *map(step.format, names, names[1:]))
    bench.server.respond = lambda request: re.findall(r"\[S\d+:1]", request.text)[-1]
    bench.run("`run`, in TAKT's dialect", workflow="takt.yaml")


def text(bench, size):
    bench.write("task.txt", *repeated(PROSE, size))
    source = "exit(stretto.run(open('task.txt').read(), agent='architect').exit_code)"
    bench.time("`run`, as the task", "stretto run - -a architect < task.txt", source)
    bench.script(then=(content := (bench.root / "task.txt").read_text()))
    bench.run("`run`, as the reply", agent="architect")
    bench.time("the same at a terminal", "script -qec 'stretto run Go -a architect' /dev/null")
    write = call("Write", file_path="new.py", content=content)
    bench.use("Write", write, call("Bash", command="cmp new.py task.txt && rm -v new.py"), tells="removed")


def conversation(bench, turns):
    bench.write("a.txt", PROSE[:2000])
    for name, model in (("Claude", "sonnet"), ("OpenAI-compatible", "openai:local")):
        left = iter(([Answer(calls=call("Read", file_path="a.txt").calls, usage={"input": 100})] * turns + [""]) * 2)
        bench.server.respond = lambda _, left=left: bench.server.requests.clear() or next(left) or "Done."
        bench.run(f"`run`, {name}", agent="architect", model=model, max_step_requests=turns + 1)
    bench.script()
    bench.time("`chat`", f"seq {turns} | stretto chat --max-step-requests {turns + 1}", tells=str(turns))


def journal(bench, turns):
    bench.write("a.txt", PROSE[:2000])
    bench.write("script.yaml", "- calls: [{tool: Read, arguments: {file_path: a.txt}}]\n" * turns, "- Done.")
    bench.run("`run`", agent="architect", model="script:script.yaml", max_step_requests=turns, code=3)
    bench.time("`show`", "stretto show", SHOW)
    bench.time("`report`", "stretto report", REPORT)
    source = f"{JOURNAL}; exit(journal.resume(max_step_requests=9999).exit_code)"
    bench.time("`resume`", "stretto resume --max-step-requests 9999", source)


def crowds(bench, count):
    """Lists that are short in most projects."""
    bench.write("a.txt", PROSE[:2000])
    bench.commit()
    numbers = range(count)
    bench.shell(f"seq {count} | sed 's|.*|create refs/heads/b& HEAD|' | git update-ref --stdin")
    bench.run("branches: `run`", agent="architect")

    bench.write("uv.lock", *(f'\n[[package]]\nname = "p{number}"\nversion = "1.{number}"\n' for number in numbers))
    bench.write(".stretto/microagents/locked.md", "---\nrequires: {p0: '1'}\n---\nIt is locked.")
    bench.time("locked packages: `explain`", "stretto explain Go", shows="It is locked.")

    arguments = json.dumps({"file_path": "new.py", "content": "".join(repeated(PROSE, 4 * count))})
    pieces = ({"name": "Write", "arguments": arguments[at : at + 4]} for at in range(0, len(arguments), 4))
    stream = [chunk(tool_calls=[{"index": 0, "id": "a", "function": piece}]) for piece in pieces]
    answer = Answer(raw=[*stream, chunk("tool_calls"), "[DONE]"])
    bench.use(
        "pieces of one call", answer, call("Bash", command="rm -v new.py"), tools=["Write", "Bash"], tells="removed"
    )

    bench.write(
        "tests.xml", "<a>", *(f'<testcase classname="t{n // 9}" name="t{n}"/>' for n in range(10 * count)), "</a>"
    )
    bench.write(".env", *(f"S{number}_TOKEN={os.urandom(20).hex()}\n" for number in range(50)))
    bench.write(".stretto/config.yaml", "checks: ['cp tests.xml {junit}']")
    bench.script()
    bench.run("tens of tests in a check", agent="architect")
    bench.write(".stretto/config.yaml")

    for number in numbers:
        bench.write(f"src/{number // 50}/made{number}.c")
    bench.write(".gitignore", *(f"/src/{number // 50}/made{number}.c\n" for number in numbers))
    bench.use("ignore rules, each for a file: Glob", call("Glob", pattern="*.{c,txt}"), tells="a.txt")

    for number in numbers:
        bench.write(f".stretto/microagents/m{number}.md", f"---\ncontains: word{number}\n---\nNote {number}.")
    bench.use("`contains` microagents: 20 Reads", *[call("Read", file_path="a.txt")] * 20, tells="1|")


def runs(bench, count):
    bench.commit()
    bench.prepare(
        f"{JOURNAL}; import attrs; events = []; stretto.run('Go', agent='architect', on_event=events.append)\n"
        f"for number in range({count - 1}):\n"
        "    journal.restore(project, [attrs.evolve(events[0], run=stretto.Run.new_id()), *events[1:]])"
    )
    bench.time("`runs`", "stretto runs", f"{JOURNAL}; [one.summary() for one in journal.journals(project)]")
    bench.time("`show`", "stretto show", SHOW)
    bench.run("`run`", agent="architect")


def queue(bench, count):
    bench.write("tasks.txt", *(f"Do job {number}\n" for number in range(count)))
    bench.commit()
    source = f"{QUEUE}; add(queue, *(Item(line, agent='architect') for line in open('tasks.txt')))"
    bench.time("`queue add --file`", "stretto queue add -a architect --file tasks.txt", source)
    bench.time("`queue list`", "stretto queue list", f"{QUEUE}; queue.tasks()")
    bench.script(then="Which one?\n[A:BLOCKED]")
    source = f"{QUEUE}; exit(Shift(queue, max_tokens=1).run())"
    bench.time("`queue run`, with a budget for one", "stretto queue run --max-tokens 1", source, code=3)
    bench.time("`queue answer`", "stretto queue answer 1 Either", f"{QUEUE}; put_back(queue, 1, 'Either')")
    bench.time("`report`", "stretto report")
    source = f"{QUEUE}; [put_back(queue, id) for id in queue.tasks()]"
    bench.time("`queue retry`, of all", f"stretto queue retry $(seq {count})", source)
    source = f"{QUEUE}; remove(queue, queue.tasks())"
    bench.time("`queue remove`, of all", f"stretto queue remove $(seq {count})", source)


def add_a_file(request):
    return "Done." if request.turn else call("Write", file_path=os.urandom(6).hex(), content="text")


def night(bench, count):
    bench.commit()
    bench.server.respond = add_a_file
    bench.prepare(f"{QUEUE}; add(queue, *[Item('Add a file', agent='coder')] * {count})")
    bench.time("`queue run -j 16`", "stretto queue run -j 16", f"{QUEUE}; exit(Shift(queue, 16).run())")
    bench.time("`report`", "stretto report")
    bench.shell("git -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m Later")
    bench.time("`report` after a commit, which merges them again", "stretto report")


def chain(bench, count):
    bench.commit()
    bench.server.respond = add_a_file
    items = f"[Item('Add a file', f'n{{n}}', agent='coder', after=(f'n{{n - 1}}',)[:n]) for n in range({count})]"
    bench.prepare(f"{QUEUE}; add(queue, *{items})")
    bench.time("`queue run`", "stretto queue run", f"{QUEUE}; exit(Shift(queue).run())")


def cluster(bench, count):
    bench.commit()
    bench.shell("git init -q --bare ../remote.git && git remote add origin ../remote.git")
    bench.server.respond = add_a_file
    bench.prepare(f"{QUEUE}; add(queue, *[Item('Add a file', agent='coder')] * {count})")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    start = f"temporal server start-dev --headless --ip 127.0.0.1 --port {port}"
    with subprocess.Popen(start.split(), env=bench.env("server"), stdout=subprocess.DEVNULL) as server:
        try:
            ready = f"temporal operator namespace describe -n default --address 127.0.0.1:{port}"
            bench.spawn("server", f"timeout 60 sh -c 'until {ready}; do sleep 0.2; done'")
            at = f"--temporal 127.0.0.1:{port}"
            both = f"stretto worker -j 4 {at} & stretto queue run {at}; code=$?; kill $!; wait; exit $code"
            bench.time("`queue run --temporal` and a `worker`", both)
        finally:
            server.kill()


def repository(tree, files, bench, count):
    for path in files[:: len(files) // count][:count]:
        (copy := bench.root / path.relative_to(tree)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy, follow_symlinks=False)
    bench.write("zz/needle.rs", f"needle({'N' * 25})\n")
    # Git reads again every file that is as new as its index.
    time.sleep(1)
    bench.commit()
    bench.time("`git worktree add`, for comparison", "git worktree add -q ../plain")
    bench.script(call("Write", file_path="new.txt", content="A new line\n"))
    bench.run("`run`: a worktree and a commit", agent="coder")
    bench.time("`diff`", "stretto diff", shows="+A new line")
    for command in ("apply", "clean"):
        bench.time(f"`{command}`", f"stretto {command}")
    source = f"{QUEUE}; add(queue, Item('Go'))"
    bench.time("`queue add`", "stretto queue add Go", source)
    bench.use("`run --in-place`, as for each tool below", call("Read", file_path="new.txt"), tells="A new line")
    bench.use("Glob", call("Glob", pattern="**/*.rs"), tells="zz/needle.rs")
    bench.use("`find_file`", call("find_file", file_name="needle"), tells="zz/needle.rs")
    bench.use("`search_dir`", call("search_dir", search_term="needle(N"), tells="zz/needle.rs")
    operations(bench, "files.find_file('needle')", "zz/needle.rs")
    operations(bench, "files.search_dir('needle(N')", "zz/needle.rs")
    word, shape = call("Grep", pattern="needle.N"), call("Grep", pattern=r"\b[A-Z]{25}\b")
    for how in ("with", "without"):
        bench.use(f"Grep for a word, {how} ripgrep", word, tells="N" * 25)
        bench.use(rf"Grep for `\b[A-Z]{{25}}\b`, {how} ripgrep", shape, tells="N" * 25)
        # One that fails is done without.
        bench.write("../bin/rg", "#!/bin/sh\nexit 2")
        bench.shell("chmod +x ../bin/rg")
    bench.script(then="# Notes\nIt is large.")
    bench.time("`init`", "stretto init")


def operations(bench, expression, shows):
    source = f"from stretto_files import FileOps; files = FileOps('.'); print({expression})"
    names = ", ".join(f"`{name}`" for name in re.findall(r"files\.(\w+)", expression))
    bench.time(f"`FileOps`: {names}", None, source, shows=shows)


def change(bench, count):
    bench.commit()
    bench.script(call("Bash", command=f"seq {count * 40} | split -l 40 -a 5"))
    bench.run("`run`", agent="coder")
    bench.time("`report`", "stretto report", REPORT)
    bench.time("`diff`", "stretto diff", shows=f"+{count * 40}")
    bench.time("`apply`", "stretto apply")


def file(bench, size):
    bench.write("big.txt", *(pieces := repeated(PROSE, size)), "\nneedle\n")
    last = sum(piece.count("\n") for piece in pieces) + 2
    bench.use("Read, at the start", call("Read", file_path="big.txt"), tells="1|")
    bench.use("Read, at the end", call("Read", file_path="big.txt", offset=last), tells="needle")
    moves = call("open_file", path="big.txt"), call("goto_line", line_number=last), call("scroll_up")
    bench.use("`open_file`, `goto_line`, `scroll_up`, `scroll_down`", *moves, call("scroll_down"), tells="needle")
    bench.use("`search_file`", call("search_file", search_term="needle", file_path="big.txt"), tells=f"{last}")
    scrolling = f"files.open_file('big.txt'), files.goto_line({last}), files.scroll_up(), files.scroll_down()"
    operations(bench, scrolling, "needle")
    operations(bench, "files.search_file('needle', 'big.txt')", f"{last}")
    bench.use("Grep", call("Grep", pattern="needle", path="big.txt", context=2), tells=f"{last}:needle")
    bench.use("Bash, `cat`", call("Bash", command="cat big.txt"), tells="needle")
    bench.write("big.txt", *repeated(PROSE.replace("\n", " "), size))
    bench.use("Read, if it is one line", call("Read", file_path="big.txt"), tells="1|")


def document(bench, size):
    bench.write("big.py", "needle = 1\n", *repeated(PROSE, size - 100))
    edit = call("Edit", file_path="big.py", old_string="needle", new_string="needle_")
    bench.use("Edit", edit, tells="big.py")
    miss = call("Edit", file_path="big.py", old_string="def parse_args(self, arg=None):\n    pass", new_string="")
    bench.use("Edit, with no match", miss, tells="big.py")
    bench.write("page.html", "<h1>Needle</h1>", *repeated(pydoc.html.docmodule(argparse), size - 100))
    bench.use("WebFetch", call("WebFetch", url=f"http://{bench.site}/page.html"), tells="# Needle")
    result = {"title": "Needle", "url": "https://example.com", "content": PROSE[:400]}
    bench.write("search", json.dumps({"results": [result] * (size // len(json.dumps([result])))}))
    bench.use("WebSearch", call("WebSearch", query="needle"), tells="Needle")


def mcp(bench, count):
    bench.settings["mcp_servers"] = {"time": {"command": "mcp-server-time"}}
    calls = Answer(calls=[("mcp__time__get_current_time", {"timezone": "Asia/Tokyo"})] * count)
    bench.use("`mcp-server-time`", calls, tools=["mcp:time"], tells="+09:00")


def limits(bench, factor):
    def refuse(label, kind, name, *pieces, limit):
        bench.write(name, *pieces)
        source = f"stretto.run('Go', {kind}='{name}')"
        bench.time(label, f"stretto run Go --{kind} {name}", source, code=2, shows=f"limit of {limit}")

    bench.capped, megabyte = True, repeated(PROSE, int(2**20 * factor))
    refuse("a definition of 1 MB", "agent", "big.md", *megabyte, limit="1 MB")
    depth = int(100 * factor)
    refuse("YAML 100 deep", "workflow", "deep.yaml", "steps: ", "[" * depth, "]" * depth, limit="100.")
    aliases = f"a: &a {[0] * 1000}\nsteps: [", "*a, " * depth, "]"
    refuse("YAML of 100,000 nodes", "workflow", "aliases.yaml", *aliases, limit="100,000 nodes")
    flow = json.dumps({"steps": steps(int(1000 * factor))})
    refuse("1,000 steps", "workflow", "long.yaml", flow, limit="1 MB" if len(flow) > 2**20 else "1,000 steps")
    bench.write("page.html", *megabyte * 10)
    bench.use("a page of 10 MB", call("WebFetch", url=f"http://{bench.site}/page.html"), tells="limit of 10 MB")
    (bench.root / "page.html").unlink()
    source = "stretto.run(open('big.md').read())"
    bench.time("a task of 1 MB", "stretto run - < big.md", source, code=2, shows="limit of 1 MB")
    source = f"{QUEUE}; add(queue, Item(open('big.md').read()))"
    bench.commit()
    bench.time("the same, queued", "stretto queue add - < big.md", source, code=2, shows="limit of 1 MB")


def groups(tree):
    yield "fixed", "no input", [None], fixed
    yield (
        "definitions",
        "1, 100 and 1,000 each of agents, workflows, microagents and skills",
        [1, 100, 1000],
        definitions,
    )
    yield "workflow", "a workflow of 1, 100 and 1,000 steps", [1, 100, 1000], workflow
    yield "text", "text of 1 KB, 100 KB and 1 MB", [10**3, 10**5, 10**6], text
    yield "conversation", "1, 50 and 500 turns", [1, 50, 500], conversation
    yield "journal", "a journal of 1, 500 and 5,000 turns", [1, 500, 5000], journal
    yield "crowds", "1, 500 and 5,000 of each", [1, 500, 5000], crowds
    yield "runs", "1, 100 and 1,000 earlier runs", [1, 100, 1000], runs
    yield "queue", "a queue of 1, 1,000 and 10,000 tasks", [1, 1000, 10_000], queue
    yield "night", "1, 100 and 1,000 tasks that each add a file", [1, 100, 1000], night
    yield "chain", "1, 20 and 200 such tasks, each after the last", [1, 20, 200], chain
    if shutil.which("temporal"):
        yield "cluster", "1, 20 and 200 such tasks on a cluster", [1, 20, 200], cluster
    yield "change", "a change to 1, 1,000 and 10,000 files", [1, 1000, 10_000], change
    yield "file", "a file of 10 KB, 100 MB and 1 GB", [10**4, 10**8, 10**9], file
    yield "document", "a file or page of 1 KB, 1 MB and 10 MB", [10**3, 10**6, 10**7], document
    yield "mcp", "1, 100 and 1,000 MCP calls", [1, 100, 1000], mcp
    if tree:
        files = sorted(path for path in tree.rglob("*") if ".git" not in path.parts and not path.is_dir())
        title, sizes = (
            f"a repository of 1, {len(files) // 10:,} and {len(files):,} files",
            [1, len(files) // 10, len(files)],
        )
        yield "repository", title, sizes, partial(repository, tree, files)
    yield "limits", "refusing 1.1, 10 and 100 times a limit, under `ulimit -v 1000000`", [1.1, 10, 100], limits


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tree", type=Path)
    parser.add_argument("names", nargs="*", metavar="GROUP")
    given = parser.parse_args()
    print("| | command, s | Python, s | growth | MB |\n|---|---:|---:|---:|---:|")
    for name, *group in groups(given.tree):
        if name in given.names or not given.names:
            print(*rows(*group), sep="\n", flush=True)
