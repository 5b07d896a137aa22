"""The examples in the docs work, and their links lead somewhere.

A `yaml` or `markdown` block needs `title="PATH"`, and is written there and loaded. A page's `python` blocks run as one
module, with a scripted model. In an `sh` block, each `stretto` command and option must exist.
"""

import re
import shlex
import subprocess
import sys
import textwrap
import tomllib
import types
from pathlib import Path

import attrs
import click
import pytest

import stretto
from stretto import hooks
from stretto.main import root
from stretto.settings import declared
from stretto_script.testing import call, told

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
READMES = [*ROOT.glob("*/README.md"), *ROOT.glob("plugins/*/README.md")]
BLOCK = re.compile(r'^( *)(`{3,})(\w*)(?: title="(.+?)")?\n(.*?)^\1\2$', re.MULTILINE | re.DOTALL)


def name(page):
    return str(page.relative_to(ROOT))


def blocks(page, *languages):
    found = BLOCK.findall(page.read_text())
    return [(title, textwrap.dedent(text)) for _, _, language, title, text in found if language in languages]


def pages_with(*languages):
    return pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, *languages)], ids=name)


def run_python(page):
    module = types.ModuleType("example")
    for _, code in blocks(page, "python"):
        exec(compile(code, str(page), "exec"), vars(module))
    return module


@pages_with("yaml", "markdown")
def test_definitions_and_settings_load(scratch, page, capsys):
    for title, text in blocks(page, "yaml", "markdown"):
        assert title, f"this block needs a title: {text}"
        scratch.write(title, text)
    for title, text in blocks(page, "yaml", "markdown"):
        # A page may show several versions of one file.
        path, project = scratch.write(title, text), scratch.project()
        if "/workflows/" in title and ".github" not in title:
            project.check(project.catalog.workflow(str(path)))
        elif title.endswith("config.yaml"):
            assert project.settings.values
        elif title.endswith(".yaml"):
            assert stretto.parse_yaml(text, title)
    assert all(entry.load() for kind in ("agent", "microagent") for entry in project.catalog.entries(kind))
    assert "warning" not in capsys.readouterr().err


@pages_with("python")
def test_python_runs(scratch, page, monkeypatch):
    # The examples call `stretto.run` as a user does, so the scripted model must come as if it were installed.
    load = stretto.Plugins.__init__
    monkeypatch.setattr(stretto.Plugins, "__init__", lambda self, *extra: load(self, *{scratch.model, *extra}))
    for title, text in blocks(page, "text", "yaml", "markdown"):
        if title and page.name != "tutorial.md":
            scratch.write(title, text)
    scratch.model.respond = lambda request: "[AGENT:APPROVE]" if "APPROVE]" in told(request) else "[AGENT:DONE]"
    assert [one for one in vars(run_python(page)) if not one.startswith("__")]


@pages_with("sh")
def test_commands_and_options_exist(page):
    for _, text in blocks(page, "sh"):
        for line in re.findall(r"\bstretto ([a-z].*)", text.replace("\\\n", " ")):
            words, command, context = shlex.split(re.split(r" [|>&#]|\)\"?$", line)[0]), root, click.Context(root)
            while isinstance(command, click.Group):
                command = command.get_command(context, words.pop(0))
            if command is None and "worker" in line:
                continue  # From the extra `temporal`.
            options = {option for parameter in command.get_params(context) for option in parameter.opts}
            assert {word.split("=")[0] for word in words if re.match(r"--?\w", word)} <= options, line


@pytest.mark.parametrize("page", PAGES + READMES, ids=name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_page_of_hooks_names_each_and_is_one_working_plugin(scratch):
    page = ROOT / "docs/hooks.md"
    assert all(f"`{hook}(" in page.read_text() for hook in vars(hooks) if hook.startswith("stretto_"))
    scratch.plugins.append(run_python(page))
    scratch.write("~/.stretto/microagents/long.md", "---\nlonger_than: 5\n---\nPlan first.")
    scratch.model.script(
        call("shout", text="a"), call("Read", file_path="hosts"), "TODO", "Which database?\n[A:BLOCKED]", "Ode"
    )
    scratch.write("hosts", "db7.corp.example")
    finished = scratch.run(flow="""
        steps:
          - {name: rest, wait: 0}
          - {name: write, agent: poet, allowed_tools: [shout, Read], instruction: "On {project}"}
          - name: repeat
            agent: poet
            model: echo:any
            transitions: {condition: 'says("Ode")', next_step: COMPLETE}
    """)  # fmt: skip
    assert (finished.outcome, finished.details["files_at_start"]) == ("completed", 1)
    for expected in ("Plan first.", "On project", "500 words", "[internal host]", "Finish what", "PostgreSQL"):
        assert expected in told(scratch.model.requests[-1])


def test_the_contract_tests_on_the_page_of_hooks_pass(scratch):
    scratch.write("test_page.py", "\n".join(code for _, code in blocks(ROOT / "docs/hooks.md", "python")))
    scratch.write("page-1.dist-info/METADATA", "Name: page\nVersion: 1")
    scratch.write("page-1.dist-info/entry_points.txt", "[stretto]\npage = test_page")
    done = subprocess.run([sys.executable, "-m", "pytest", "-q"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def needs_table():
    """What a hand-picked plugin needs, directly or through another."""
    direct = {
        file.parent.name: re.findall(
            r"stretto-(?!core)(\w+)", str(tomllib.loads(file.read_text())["project"]["dependencies"])
        )
        for file in sorted(ROOT.glob("plugins/*/pyproject.toml"))
    }

    def needs(plugin):
        return {name for other in direct[plugin] for name in (other, *needs(other))}

    return [f"| `{one}` | {', '.join(f'`{name}`' for name in sorted(needs(one)))} |" for one in direct if direct[one]]


def test_the_page_on_installing_says_what_each_plugin_needs():
    table = "\n".join(needs_table())
    assert f"|---|---|\n{table}\n\n" in (ROOT / "docs/installing.md").read_text(), f"the rows must be:\n{table}"


def settings_table():
    plugins = stretto.Plugins()
    rows = ["| setting | option | default | project | meaning |", "|---|---|---|---|---|"]
    for key, (_, field) in declared(plugins).items():
        option, rule = field.metadata["option"], field.metadata["project"]
        empty = isinstance(field.default, attrs.Factory) or field.default in (None, (), "")
        default = "" if empty else f"`{str(stretto.unstructure(field.default)).lower()}`"
        project = "tighten" if callable(rule) else "yes" if rule else "no"
        rows.append(f"| `{key}` | {option and f'`{option}`'} | {default} | {project} | {field.metadata['help']} |")
    return rows


def test_the_page_of_settings_has_every_setting():
    lines = (ROOT / "docs/settings.md").read_text().splitlines()
    assert not "\n".join(row for row in settings_table() if row not in lines)
