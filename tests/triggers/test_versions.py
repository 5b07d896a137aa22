import json
import random

import pytest
from packaging.specifiers import SpecifierSet

from stretto import Microagent

LOCKED = '\n[[package]]\nname = "my-lib-extra"\nversion = "1.0"\n\n[[package]]\nname = "my-lib"\nversion = "5.1.2"\n'
OLDER = {"pyproject.toml": '[project]\ndependencies = ["My_Lib>=4"]'}
NPM = {"package.json": '{"dependencies": {"my-lib": ">=4"}}'}
PROJECTS = {
    "requirements": {"requirements.txt": b"\xef\xbb\xbf# my-lib==1\r\n-r x.txt\r\nMy.Lib[a] == 5.1.2;os_name>'3'\r\n"},
    "requirements with a prefix": {"dev-requirements.txt": "my-lib==5.1.2"},
    "requirements folder": {"requirements/base.txt": "my-lib<6,>=5.1.2 \\\n  --hash=sha256:1"},
    "pyproject": {"pyproject.toml": '[dependency-groups]\ndev = [{include-group = "a"}, "my-lib (~=5.1.2)"]'},
    "setup.py": {"setup.py": 'setup(name="a", install_requires=["six", "my-lib[a]>=5.1.2,<6"])'},
    "setup.cfg": {"setup.cfg": "[options]\ninstall_requires =\n    six\n    my-lib >=5.1.2\n"},
    "poetry": {"pyproject.toml": '[tool.poetry.group.dev.dependencies]\nmy-lib = {version = "^5.1.2"}'},
    "uv": OLDER | {"uv.lock": "version = 1\n" + LOCKED},
    "poetry.lock": OLDER | {"poetry.lock": b"# generated" + LOCKED.replace("\n", "\r\n").encode()},
    "pipenv": {"Pipfile": '[packages]\nmy-lib = "*"', "Pipfile.lock": '{"default":{"my-lib":{"version": "==5.1.2"}}}'},
    "package.json": {"package.json": '{"devDependencies": {"my-lib": "^5.1.2"}}'},
    "npm": NPM | {"package-lock.json": json.dumps({"packages": {
        "": {}, "node_modules/a/node_modules/my-lib": {"version": "4.0.0"}, "node_modules/my-lib": {"version": "5.1.2"},
    }})},
    "pnpm": NPM | {"pnpm-lock.yaml": "packages:\n\n  '@x/my-lib@4.0.0':\n    a: b\n\n  my-lib@5.1.2:\n    a: b\n"},
    "yarn": NPM | {"yarn.lock": '#\nmy-lib@^3:\n  version "3.0.0"\n\n"my-lib@>=4", my-lib@^5:\n  version "5.1.2"\n'},
    "yarn 4": NPM | {"yarn.lock": '#\n"my-lib@npm:>=4":\n  version: 5.1.2\n'},
}  # fmt: skip


def admitted(scratch, *ranges):
    project = scratch.project()
    admits = project.plugins.triggers["version"].admits
    return [text for text in ranges if admits(project, Microagent(name="a", keys={"requires": {"my-lib": text}}))]


@pytest.mark.parametrize("files", PROJECTS.values(), ids=list(PROJECTS))
def test_the_version_comes_from_the_lock_or_else_the_manifest(scratch, files):
    for name, content in files.items():
        scratch.write(name, content)
    assert admitted(scratch, "<5", "==5.1.2", ">=6") == ["==5.1.2"]


def test_ranges_in_either_notation(scratch):
    scratch.write("requirements.txt", "my-lib==5.1.2rc1")
    inside = ["*", 5, "5.1", "5.x", "==5.*", "^5.0.9", "~5.1.0", "~=5.0", ">=5 <6", "^4 || ^5", "<=5", "!=5.2"]
    outside = [4, "5.10", "^5.2", "^0.5", "~5.0", "~=5.0.1", ">5", ">=4,<5", "!=5.*"]
    assert admitted(scratch, *inside, *outside) == inside


def test_full_versions_compare_as_pip_compares_them(scratch):
    chance = random.Random(1)

    def version():
        return ".".join(chance.choices(["0", "1", "2", "10"], k=3))

    for _ in range(10):
        scratch.write("requirements.txt", f"my-lib=={(found := version())}")
        clauses = [chance.choice(["==", "!=", "<", "<=", ">", ">=", "~="]) + version() for _ in range(60)]
        ranges = [",".join(chance.sample(clauses, chance.randint(1, 2))) for _ in range(60)]
        assert admitted(scratch, *ranges) == [text for text in ranges if found in SpecifierSet(text)]


def test_an_absent_or_unknown_version_is_not_guessed(scratch):
    assert admitted(scratch, "*", "<5") == []
    scratch.write("package.json", '{"dependencies": {"my-lib": "github:a/b4"}}')
    assert admitted(scratch, "*", "<5", ">=5") == ["*"]


@pytest.mark.parametrize("text", ["{", "[]", '{"dependencies": 3}'])
def test_a_broken_manifest_is_one_warning(scratch, capsys, text):
    scratch.write("package.json", text)
    scratch.write("requirements.txt", "my-lib==5")
    assert admitted(scratch, "5", "6") == ["5"] and capsys.readouterr().err.count("package.json") == 1


def test_one_name_has_a_file_for_each_version_and_needs_no_other_trigger(scratch):
    for major in (4, 5):
        scratch.write(
            f"~/.stretto/microagents/{major}.md", f"---\nname: l\nrequires: {{l: {major}}}\n---\nTEXT-{major}"
        )
    scratch.write("requirements.txt", "l==5.0")
    scratch.model.script("Done.")
    scratch.run(agent="architect")
    assert "TEXT-5" in scratch.model.requests[0].system and "TEXT-4" not in scratch.model.requests[0].system
