"""Runs one check, and judges it against the same check on the run's starting files."""

import os
import re
from collections import Counter
from collections.abc import Container, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from attrs import field, frozen

from stretto import Command, Scope, Step, clip, paragraphs, some
from stretto_checks import junit
from stretto_checks.keys import Check

LISTED = 20
EXISTING = "failing before the run too"
# Python takes a file to be unchanged if its size and second are, so it could run what a check before had compiled.
ENVIRONMENT = {"PYTHONDONTWRITEBYTECODE": "1"}
# Such a line may want its tests to fail.
NEGATED = re.compile(r"(?<!\S)!\s|\$\?")


@frozen
class Observed:
    exit_code: int | None = None
    tests: dict[str, junit.Verdict] = field(factory=dict)


def in_workspace(scope: Scope, line: str) -> str:
    """A full path into the user's checkout or virtual environment, as from `$PWD`, would test the user's own code."""
    places = {str(scope.project.root): str(scope.workspace)}
    if (active := os.environ.get("VIRTUAL_ENV")) and (
        mirror := scope.root.recall("environment", {}).get("VIRTUAL_ENV")
    ):
        places = {active: mirror} | places

    def move(found: re.Match[str]) -> str:
        there = places[found[1]] + (found[2] or "")
        return there if os.path.lexists(there) else found[0]

    known = "|".join(map(re.escape, places))
    return re.sub(rf"""(?<![\w./-])({known})(/[^\s"';&|):]*)?(?![\w.-])""", move, line)


def observe(scope: Scope, check: Check) -> tuple[Observed, str]:
    """What the command did, and its output."""
    compared = junit.is_compared(check)
    # No other variable is filled in: a task or a reply must never become part of a command.
    written = in_workspace(scope, check.run).replace("{report_dir}", scope.render("{report_dir}"))
    with TemporaryDirectory(prefix="check-", dir=scope.scratch, ignore_cleanup_errors=True) as name:
        folder, began = Path(name), os.path.getmtime(name)
        line, variables = junit.reporting(written, folder) if compared else (written, {})
        # As in CI, any line of a script fails it, unless the script looks at exit codes itself.
        line = f"set -e; {line}" if "\n" in line and "$?" not in line else line
        # In a shell of its own, a server that it starts ends with it.
        with scope.child(Step(name="check"), None) as own:
            result = own.command(Command(line, check.timeout_seconds, ENVIRONMENT | variables))
        tests = junit.read(junit.reports(written, folder, scope.workspace, began)) if compared else {}
    return Observed(result.exit_code, {scope.filter(name): verdict for name, verdict in tests.items()}), result.output


@frozen
class Result:
    command: str
    step: str
    failed: bool
    """Whether the command itself counts as failing, whatever became of lost tests."""
    summary: str
    lost: dict[str, str]
    output: str

    @property
    def passed(self) -> bool:
        return not self.failed and not self.lost

    @property
    def line(self) -> str:
        return f"`{self.command}` {'passed' if self.passed else 'failed'} ({self.summary})"

    def describe(self, limit: int) -> str:
        output = clip(self.output, limit).strip() if self.failed else ""
        return paragraphs(f"The check {self.line}.", lost_tests(self.lost), output)


def lost_tests(lost: dict[str, str]) -> str:
    return listing("These tests ran at the start, and no longer do", [f"{one} ({fate})" for one, fate in lost.items()])


def listing(heading: str, names: Sequence[str]) -> str:
    more = [f"and {len(names) - LISTED:,} more"] if len(names) > LISTED else []
    return f"{heading}:" + "".join(f"\n- {name[:300]}" for name in [*names[:LISTED], *more]) if names else ""


def judge(scope: Scope, check: Check, before: Observed, accepted: Container[str]) -> Result:
    now, output = observe(scope, check)
    failing, failed_before = junit.failures(now.tests), set(junit.failures(before.tests))
    old = [name for name in failing if name in failed_before]
    # A pipe, or a hook in the test suite, can turn failures into a clean exit.
    failed = now.exit_code != 0 or bool(failing and not NEGATED.search(check.run))
    as_before = now.exit_code is not None and now.exit_code == before.exit_code
    if check.allow_existing_failures and failing and old == failing and as_before:
        failed = False
    facts = [f"timed out after {check.timeout_seconds:g} s" if now.exit_code is None else f"exit code {now.exit_code}"]
    facts += [f"{count:,} {verdict}" for verdict, count in sorted(Counter(now.tests.values()).items())]
    facts += [f"{EXISTING}: {some(old, 5)}"] if old else []
    new = listing("New failures", [name for name in failing if name not in failed_before]) if before.tests else ""
    # A suite that broke down has not lost its tests: its output says what to mend.
    broken = failed and (not now.tests or "unloadable" in map(now.tests.get, set(failing) - failed_before))
    lost = {
        name: fate for name, fate in junit.lost(before.tests, now.tests).items() if not broken and name not in accepted
    }
    return Result(scope.filter(check.run), scope.path, failed, "; ".join(facts), lost, paragraphs(new, output))
