"""Gets JUnit XML from a check, and reads it."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal
from xml.etree.ElementTree import ParseError, iterparse

from stretto_checks.keys import Check

Verdict = Literal["passed", "failed", "skipped", "unloadable"]
Tests = Mapping[str, Verdict]

PYTEST = re.compile(r"\bpy\.?test\b[^;&|\n]*")
STOP_EARLY = re.compile(r" (?:--exitfirst|--maxfail[= ]\d+|-x)(?!\S)|(?<= -)([qvsl]*)x(?=[qvsl]*(?!\S))")
OWN_REPORT = re.compile(r"""--junit-?xml[= ]["']?([^\s"';&|]+)""")
CD = re.compile(r"""(?:\bcd|--directory) ["']?([^\s"';&|]+)""")
# The shell does not go on to the rest of such a line when a test fails.
CHAINED = re.compile(r"(\bpy\.?test\b|\{junit\}).*(&&|(?<!\\)\n)", re.DOTALL)
# A line may start pytest several times. This renews a variable before each command, and pytest expands it in the path.
NUMBERED = """[ -z "$BASH" ] || { set -T; trap 'export STRETTO_REPORT=$RANDOM$RANDOM' DEBUG; }; """


def is_compared(check: Check) -> bool:
    return "{junit}" in check.run or check.allow_existing_failures or PYTEST.search(check.run) is not None


def reporting(line: str, folder: Path) -> tuple[str, dict[str, str]]:
    """The line and the variables that put its reports in this folder. pytest runs every test, so none seems gone."""
    options = [os.environ.get("PYTEST_ADDOPTS", ""), "--maxfail=0", "--continue-on-collection-errors"]
    line = PYTEST.sub(lambda call: STOP_EARLY.sub(r"\1", call[0]), line)
    if "{junit}" in line:
        line = line.replace("{junit}", shlex.quote(str(folder / "junit.xml")))
    else:
        line = NUMBERED + line
        options.append(shlex.quote(f"--junitxml={folder}/$STRETTO_REPORT.xml"))
    return line, {"PYTEST_ADDOPTS": " ".join(options).strip()}


def reports(line: str, folder: Path, workspace: Path, began: float) -> list[Path]:
    """Those in the folder, oldest first, and any that the line has had pytest write in the workspace since `began`."""
    paths = [path for path in OWN_REPORT.findall(line) if "{junit}" not in path]
    named = {place / path for place in map(workspace.joinpath, ["", *CD.findall(line)]) for path in paths}
    # A command made these, and may have left a link or a pipe in their place.
    files = [file for file in (*folder.rglob("*.xml"), *named) if file.is_file() and not file.is_symlink()]
    return sorted((file for file in files if file.stat().st_mtime >= began), key=os.path.getmtime)


def read(files: Iterable[Path]) -> dict[str, Verdict]:
    """Each test's verdict, by name. A report that breaks off gives the tests that it has."""
    tests: dict[str, Verdict] = {}
    seen: Counter[str] = Counter()
    for name, verdict in (case for file in files for case in _cases(file)):
        seen[name] += 1
        tests[name if seen[name] == 1 else f"{name} ({seen[name]})"] = verdict
    return tests


def _cases(file: Path) -> Iterator[tuple[str, Verdict]]:
    with suppress(ParseError, OSError, ValueError, LookupError):
        for _, element in iterparse(file):
            if element.tag.rpartition("}")[2] == "testcase":
                if name := "::".join(filter(None, (element.get("classname"), element.get("name")))):
                    yield name, _verdict({child.tag.rpartition("}")[2]: child.get("message") for child in element})
                element.clear()


def _verdict(marks: Mapping[str, str | None]) -> Verdict:
    if marks.get("error") == "collection failure":
        return "unloadable"
    return "failed" if "failure" in marks or "error" in marks else "skipped" if "skipped" in marks else "passed"


def failures(tests: Tests) -> list[str]:
    return [name for name, verdict in tests.items() if verdict in ("failed", "unloadable")]


def lost(before: Tests, now: Tests) -> dict[str, str]:
    """The tests that no longer run, each with what became of it."""
    # pytest reports a file that it could not load, or skipped whole, as one test. Its real tests then replace that.
    groups = {name.partition("::")[0] for name, verdict in now.items() if "::" in name and verdict != "skipped"}
    files = {".".join(parts[:end]) for parts in (group.split(".") for group in groups) for end in range(len(parts) + 1)}
    gone = {name: "vanished" for name in before if name not in now and name not in files}
    return gone | {name: "now skipped" for name in before if now.get(name) == "skipped" != before[name]}
