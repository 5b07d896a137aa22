"""The scripts in docs/ci.md, with a bare repository for GitHub and a `gh` that notes its arguments."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from stretto import parse_yaml

TASK = "- Add $(touch injected) a file\nand more"
WRITE = "{calls: {tool: Write, arguments: {file_path: new.txt, content: new}}}"


@pytest.mark.skipif(not shutil.which("jq"), reason="jq is not installed")
@pytest.mark.parametrize(
    ("replies", "code", "draft"),
    [
        (f"[{WRITE}, '[A:DONE]', '[A:APPROVE]', '[A:APPROVE]']", 0, "false"),
        (f"[{WRITE}, '[A:BLOCKED]']", 3, "true"),
        ("['[A:BLOCKED]']", 3, None),
    ],
)
def test_the_recipe_ends_in_a_pull_request(scratch, replies, code, draft):
    page = (Path(__file__).parents[2] / "docs/ci.md").read_text()
    job = parse_yaml(page.split("```")[1].partition("\n")[2], "ci.md")["jobs"]["work"]
    scripts = {step.get("name"): step.get("run") for step in job["steps"]}
    scratch.commit()
    scratch.git("init", "-q", "--bare", remote := str(scratch.home / "remote"))
    scratch.git("remote", "add", "origin", remote)
    scratch.write("~/bin/gh", '#!/bin/sh\nprintf "%s\\n" "$@" > "$HOME/gh-arguments"\n').chmod(0o755)
    env = os.environ | {
        "PATH": f"{scratch.home}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "STRETTO_MODEL": f"script:{scratch.write('~/replies.yaml', replies)}",
        "RUNNER_TEMP": str(scratch.home),
        "GITHUB_REF_NAME": "main",
        "TASK": TASK,
    }
    for name, expected in (("Run", code), ("Open a pull request", 0)):
        script = scripts[name].replace("pytest -q", "test -f new.txt")
        done = subprocess.run(["bash", "-ec", script], env=env, capture_output=True, text=True)
        assert done.returncode == expected, done.stderr
    assert (scratch.home / "report.html").exists() and not (scratch.root / "injected").exists()
    if draft is None:
        assert not scratch.git("ls-remote", "origin")
        return
    arguments = (scratch.home / "gh-arguments").read_text().splitlines()
    assert {f"--draft={draft}", TASK.splitlines()[0]} <= set(arguments)
    assert scratch.git("-C", remote, "show", f"{arguments[3]}:new.txt") == "new"
    assert "`new.txt`" in Path(arguments[-1]).read_text()
