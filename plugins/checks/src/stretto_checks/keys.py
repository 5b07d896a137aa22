"""How checks are written, in a step and in the settings."""

from collections.abc import Iterable

from attrs import field, frozen
from attrs.validators import gt

from stretto import setting

PASSES = r"""passes\(\s*(["'])(.*\S.*)\1\s*\)"""


@frozen
class Check:
    run: str = field(metadata={"help": "The command. It may write JUnit XML to {junit}, and name {report_dir}."})
    allow_existing_failures: bool = setting(False, "Let through the tests that failed before the run began.")
    timeout_seconds: float = setting(1800, "How long it may take before it counts as failing.", validator=gt(0))


def merged(written: Iterable[str | Check]) -> list[Check]:
    """Each command once, in its strictest form, so that a project cannot loosen the user's check."""
    found: dict[str, Check] = {}
    for check in (Check(one) if isinstance(one, str) else one for one in written):
        other = found.get(command := check.run.strip(), check)
        lenient = check.allow_existing_failures and other.allow_existing_failures
        found[command] = Check(command, lenient, min(check.timeout_seconds, other.timeout_seconds))
    return list(found.values())


def _commands(_: object, __: object, written: tuple[str | Check, ...]) -> None:
    if any(not check.run for check in merged(written)):
        raise ValueError("a check has no command, and so could never fail.")


@frozen
class CheckKeys:
    checks: tuple[str | Check, ...] = setting((), "Commands that must pass when the step ends.", validator=_commands)
    defer_checks: bool = setting(False, "Leave the run's own checks to later steps, as when writing a failing test.")
    skip_checks_on: tuple[str, ...] = setting((), "More statuses that end the step unchecked.")


@frozen
class CheckSettings:
    checks: tuple[str | Check, ...] = setting(
        (),
        "A command that must pass after each step that can edit, and before the run completes.",
        option="--check CMD",
        project=True,
        validator=_commands,
    )
