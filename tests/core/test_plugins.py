import json
import re
import subprocess
import sys
from typing import Literal

import pytest

import stretto
from stretto import Plugins


@pytest.fixture
def install(scratch, monkeypatch):
    """Lays a distribution out as an installer would."""
    monkeypatch.setenv("PYTHONPATH", str(scratch.home / "site"))
    monkeypatch.setenv("STRETTO_MODEL", f"script:{scratch.write('~/script.yaml', '[Fine.]')}")

    def install(name, files, group="stretto", entry_point=None):
        info = f"~/site/{name}-1.2.dist-info"
        scratch.write(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}-dist\nVersion: 1.2\n")
        scratch.write(f"{info}/entry_points.txt", f"[{group}]\n{entry_point or name} = {name}\n")
        for path, text in files.items():
            scratch.write(f"~/site/{name}/{path}", text)

    return install


TOOL = """
    from stretto import hookimpl, tool

    @hookimpl
    def stretto_tools():
        return [tool(lambda: "", name="Ticket")]
"""
SETTING = """
    from attrs import frozen
    from stretto import hookimpl, setting

    @frozen
    class Settings:
        tracker: str = setting("", "An address.")

    @hookimpl
    def stretto_settings():
        return [Settings]
"""


def listed(scratch, kind):
    return {row["name"]: row for row in json.loads(scratch.stretto("list", kind, "--json").stdout)}


def test_a_plugin_is_listed_with_what_it_contributes(scratch, install):
    install("acme", {"__init__.py": TOOL})
    row = listed(scratch, "plugins")["acme"]
    assert (row["source"], row["version"], row["contributes"]) == ("acme-dist", "1.2", {"tools": ["Ticket"]})


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import absent_module", "absent_module"),
        ("raise SystemExit('gone')", "gone"),
        (TOOL.replace("stretto_tools", "stretto_authorize"), "stretto_authorize"),
        (TOOL.replace("stretto_tools()", "stretto_tools(wrong)"), "wrong"),
        (TOOL.replace("return [", "import absent_module; return ["), "absent_module"),
        (TOOL.replace('tool(lambda: "", name="Ticket")', "len"), "function len>, which is not of the type"),
    ],
)
def test_a_broken_plugin_stops_runs_and_nothing_else(scratch, install, monkeypatch, code, cause):
    install("acme", {"__init__.py": code})
    assert cause in listed(scratch, "plugins")["acme"]["error"]
    assert "coder" in listed(scratch, "agents")
    refused = scratch.stretto("run", "Look", "-a", "architect")
    assert refused.returncode == 2 and "STRETTO_DISABLE=acme" in refused.stderr
    monkeypatch.setenv("STRETTO_DISABLE", "acme")
    assert scratch.stretto("run", "Look", "-a", "architect").returncode == 0


@pytest.mark.parametrize(
    ("files", "group", "entry_point"),
    [
        ({"__init__.py": TOOL}, "stretto", None),
        ({"__init__.py": SETTING}, "stretto", None),
        ({"__init__.py": ""}, "stretto", "same"),
        ({"agents/architect.md": "x"}, "stretto.packs", None),
    ],
)
def test_a_clash_names_both_owners(scratch, install, files, group, entry_point):
    install("acme", files, group, entry_point)
    install("zenith", files, group, entry_point)
    refused = scratch.stretto("run", "Look", "-a", "architect")
    assert refused.returncode == 2 and "acme" in refused.stderr and "zenith" in refused.stderr


def test_a_list_warns_of_two_packs_with_one_microagent(scratch, install):
    for name in ("acme", "zenith"):
        install(name, {"microagents/same.md": name}, "stretto.packs")
    assert scratch.stretto("list", "microagents").stderr.count("define the microagent 'same'") == 1


def test_project_beats_user_beats_pack_beats_standard(scratch, install):
    install("acme", {"__init__.py": "raise SystemExit", "agents/coder.md": "x"}, "stretto.packs")
    scratch.write("~/.stretto/agents/coder.md", "x")
    mine = scratch.write(".stretto/agents/coder.md", "x")
    rows = [row for row in json.loads(scratch.stretto("list", "agents", "--json").stdout) if row["name"] == "coder"]
    assert [row["source"].split("/")[-3] for row in rows] == [".stretto", ".stretto", "acme", "stretto_crew"]
    assert [row["shadowed_by"] for row in rows] == [None, *[str(mine)] * 3]


def test_a_list_for_people_describes_each_and_goes_on_past_an_unreadable_file(scratch):
    mine = scratch.write(".stretto/workflows/quick.yaml", "description: Mine\nsteps: [{name: a, agent: coder}]")
    scratch.write(".stretto/workflows/broken.yaml", "steps: [")
    done = scratch.stretto("list", "workflows")
    assert re.search(rf"^quick +{mine}\n +Mine\nquick .*\n +shadowed by: {mine}\n", done.stdout, re.MULTILINE)
    assert done.returncode == 0 and "broken" not in done.stdout and "broken.yaml:1: not valid YAML" in done.stderr


def test_tools_and_backends_are_listed_with_their_owners(scratch, install):
    install("acme", {"__init__.py": TOOL})
    tools, claude = listed(scratch, "tools"), listed(scratch, "backends")["anthropic"]
    assert tools["Ticket"]["source"] == "acme-dist" and "regular expression" in tools["Grep"]["description"]
    assert claude["source"] == "stretto-anthropic" and "ANTHROPIC_API_KEY" in claude["description"]


def test_a_list_for_people_gives_all_that_a_plugin_contributes_and_marks_a_cut(scratch):
    assert "workflows (bugfix, default" in scratch.stretto("list", "plugins").stdout
    scratch.write(".stretto/agents/wordy.md", f"---\ndescription: {'word ' * 99}\n---\nx")
    assert scratch.stretto("list", "agents").stdout.endswith("word…\n")


def test_a_pack_whose_files_are_gone_is_broken(scratch, install):
    install("acme", {}, "stretto.packs")
    assert re.search(r"acme-dist 1.2\n +error: .*'acme' is not installed", scratch.stretto("list", "plugins").stdout)


def test_a_microagent_that_is_left_out_shadows_nothing(scratch):
    scratch.write(".stretto/microagents/git.md", "---\ntriggers: git\nrequires: {absent: '1'}\n---\nx")
    assert listed(scratch, "microagents")["git"]["shadowed_by"] is None


def test_a_required_plugin_must_be_installed_and_on(scratch, install, monkeypatch):
    scratch.write(".stretto/config.yaml", "acme_url: x\nrequires: ['acme-dist @ git+https://example.com/acme']")
    missing = scratch.stretto("run", "Look", "-a", "architect")
    assert missing.returncode == 2 and "'acme-dist @ git+https://example.com/acme'" in missing.stderr
    install("acme", {"__init__.py": ""})
    monkeypatch.setenv("STRETTO_DISABLE", "acme")
    assert "cannot switch it off" in scratch.stretto("run", "Look", "-a", "architect").stderr


def test_the_core_alone_has_nothing_in_particular(scratch, monkeypatch):
    monkeypatch.setenv("STRETTO_DISABLE", ",".join(plugin.name for plugin in Plugins().installed))
    bare = Plugins()
    assert not (bare.tools or bare.backends or bare.conditions or bare.triggers or bare.keys)
    assert not listed(scratch, "agents") and not listed(scratch, "workflows")


@pytest.mark.parametrize(
    ("disabled", "code", "said"),
    [("cli", 0, r"(?s)No check ran.*\ncompleted\."), ("anthropic,openai,script", 2, "No model backend is installed")],
)
def test_the_core_speaks_for_a_plugin_that_is_left_out(scratch, install, monkeypatch, disabled, code, said):
    monkeypatch.setenv("STRETTO_DISABLE", disabled)
    done = scratch.stretto("run", "Work", "-a", "coder")
    assert done.returncode == code and re.search(said, done.stderr)


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "stretto", "--help"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in report.splitlines()}
    heavy = {"anthropic", "openai", "mcp", "rich", "httpx2", "temporalio", "jinja2", "cattrs", "ruamel", "pytest"}
    assert "stretto_markers" in imported and not imported & heavy


def test_a_plugin_that_is_slow_to_load_is_named(scratch, install):
    install("acme", {"__init__.py": "import time; time.sleep(0.2)"})
    assert "s to load" in listed(scratch, "plugins")["acme"]["description"]


async def later() -> str: ...
def starred(**options: str) -> str: ...


@pytest.mark.parametrize("function", [later, starred])
def test_a_function_that_cannot_be_a_tool_is_refused(function):
    with pytest.raises(stretto.UsageError, match="plain function with named parameters"):
        stretto.tool(function)


def test_a_tools_types_become_its_schema():
    def label(counts: dict[str, int], kind: Literal["bug", "idea"] | None = None) -> str: ...
    def attach(file: bytes) -> str: ...

    assert stretto.tool(label).spec.schema["properties"] == {
        "counts": {"type": "object", "additionalProperties": {"type": "integer"}},
        "kind": {"enum": ["bug", "idea"]},
    }
    with pytest.raises(TypeError, match="has no JSON form"):
        _ = stretto.tool(attach).spec


@pytest.mark.parametrize("words", [["--max-cost"], ["--max-cost", "--no-network"], ["-m"], ["--max-iterations", "0"]])
def test_an_option_without_a_fit_value_is_refused(scratch, install, words):
    done = scratch.stretto("run", "Look", "-a", "architect", *words)
    assert done.returncode == 2 and ".yaml" not in done.stderr
