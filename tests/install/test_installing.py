"""Each documented way to install gives a working command, from outside the checkout."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.install
ROOT = Path(__file__).parents[2]
FEW = ["markdown", "yaml", "markers", "files", "shell", "script", "crew"]


def sh(*command, cwd, code=0):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == code and "Traceback" not in done.stderr, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout + done.stderr


def page(name):
    return (ROOT / f"docs/{name}.md").read_text()


@pytest.fixture(scope="session")
def clone(tmp_path_factory):
    """A repository that holds the working tree as it is now."""
    folder = tmp_path_factory.mktemp("source") / "stretto"
    for name in sh("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    for command in ("init -q", "add -A", "-c user.name=Test -c user.email=test@example.com commit -qm Source"):
        sh("git", *command.split(), cwd=folder)
    return folder


class Environment:
    def __init__(self, folder):
        self.folder, self.bin = folder, folder / "venv/bin"
        sh(sys.executable, "-m", "venv", "venv", cwd=folder)

    def pip(self, *arguments):
        return sh(self.bin / "pip", *arguments, cwd=self.folder)

    def uv(self, command, *arguments):
        return sh("uv", "pip", command, "--python", self.bin / "python", *arguments, cwd=self.folder)

    def stretto(self, *arguments, code=0):
        return sh(self.bin / "stretto", *arguments, cwd=self.folder, code=code)

    def names(self, kind):
        rows = subprocess.check_output([self.bin / "stretto", "list", kind, "--json"], cwd=self.folder)
        return {row["name"] for row in json.loads(rows)}


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    for name in [
        name for name in os.environ if name.startswith(("STRETTO_", "ANTHROPIC_", "OPENAI_", "OLLAMA_", "VIRTUAL_ENV"))
    ]:
        monkeypatch.delenv(name)
    for name in ("STRETTO_HOME", "UV_TOOL_DIR", "UV_TOOL_BIN_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name.lower()))


@pytest.fixture
def new(tmp_path):
    return Environment(tmp_path)


@pytest.fixture(scope="session")
def wheels(clone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    sh("uv", "build", "--all-packages", "--wheel", "--out-dir", folder, cwd=clone)
    return sorted(folder.glob("*.whl"))


def test_uv_tool_install_and_adding_plugins_one_after_another(clone, tmp_path):
    sh("uv", "tool", "install", f"git+{clone.as_uri()}", cwd=tmp_path)
    stretto = tmp_path / "uv_tool_bin_dir/stretto"
    assert "completed" in sh(stretto, "demo", cwd=tmp_path).lower()
    for kind in ("pack", "tool"):
        advice = sh(stretto, "new", kind, f"my-{kind}", cwd=tmp_path)
        for command in re.findall(r"^  (.+)$", advice, re.MULTILINE):
            sh(*shlex.split(command), cwd=tmp_path)
    sh("uv", "tool", "upgrade", "--reinstall", "stretto", cwd=tmp_path)
    plugins = sh(stretto, "list", "plugins", cwd=tmp_path)
    assert "my-pack" in plugins and "my-tool" in plugins


@pytest.mark.parametrize("source", ["{path}", "git+{uri}", "{path}[temporal]"])
def test_pip_install(new, clone, source):
    output = new.pip("install", source.format(path=clone, uri=clone.as_uri()))
    assert not re.search(r"Collecting stretto[\w-]*(?![\w-]* ?@)", output), "a member was sought in the index"
    assert ("temporal" in new.names("plugins")) == source.endswith("[temporal]")
    assert "completed" in new.stretto("demo").lower()


def test_the_wheels_and_uninstalling_each_plugin(new, wheels):
    new.pip("install", "--no-compile", *wheels)
    assert "completed" in new.stretto("demo").lower()
    everything = new.names("plugins")
    for name in sorted(everything):
        new.uv("uninstall", f"stretto-{name}")
        assert new.names("plugins") == everything - {name}
        if name not in (*FEW, "cli"):
            assert "completed" in new.stretto("demo").lower(), name
        elif name != "cli":
            assert f"./plugins/{name}" in new.stretto("demo", code=2)
        new.uv("install", "--no-deps", next(wheel for wheel in wheels if wheel.name.startswith(f"stretto_{name}-")))


def test_the_core_alone_and_then_a_few_plugins(new, clone):
    new.pip("install", clone / "core")
    assert "run" in new.stretto("--help")
    assert not any(new.names(kind) for kind in ("plugins", "tools", "backends", "agents", "workflows"))
    assert "install" in new.stretto("run", "Do the work", code=2).lower()
    (command,) = re.findall(r"^pip install \./core .*", page("installing"), re.MULTILINE)
    assert not re.search("Collecting stretto", sh("bash", "-c", f"{new.bin}/{command}", cwd=clone))
    assert "completed" in new.stretto("demo").lower() and new.names("backends") == {"anthropic", "script"}


def test_the_examples_and_every_new_project_install_and_pass_their_tests(new, clone, wheels):
    new.uv("install", *wheels, "pytest")
    kinds = ["pack", "tool", "backend", "trigger", "condition", "source"]
    for kind in kinds:
        new.stretto("new", kind, f"my-{kind}")
    examples = [file.parent for file in clone.glob("docs/examples/*/pyproject.toml")]
    projects = [*(new.folder / f"my-{kind}" for kind in kinds), *examples]
    assert len(examples) >= 3
    new.pip("install", *projects)
    for project in projects:
        assert " passed" in sh(new.bin / "pytest", "-c", "pyproject.toml", cwd=project)


@pytest.mark.parametrize("installer", ["pip", "`uv tool`"])
def test_the_tutorial_as_written(installer, clone, tmp_path, monkeypatch, request):
    if installer == "pip":
        request.getfixturevalue("new").uv("install", *request.getfixturevalue("wheels"))
    else:
        sh("uv", "tool", "install", ".", cwd=clone)
    monkeypatch.setenv("PATH", f"{tmp_path}/venv/bin:{tmp_path}/uv_tool_bin_dir:{os.environ['PATH']}")
    (folder := tmp_path / "empty").mkdir()
    blocks, rows = r'^```\w+(?: title="(.+?)")?\n(.*?)^```$', rf"^\| {installer} \| `(.+?)` \|$"
    said = []
    for title, text, row in re.findall(f"{blocks}|{rows}", page("tutorial"), re.MULTILINE | re.DOTALL):
        if title:
            (folder / title).parent.mkdir(exist_ok=True)
            (folder / title).write_text(text)
        else:
            said.append(sh("sh", "-ec", text or row.replace("SOURCE", str(clone)), cwd=folder))
    _, listed, tested, ran = said
    assert "Owner" in listed and "6 passed" in tested and "› Owner billing\n  │ The payments team" in ran
