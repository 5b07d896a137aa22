"""A `run` step."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

from stretto import Command, CommandResult, Scope, StepResult, paragraphs, structure

VARIABLES = (
    "task", "previous_response", "user_inputs", "git_diff",
    "iteration", "max_iterations", "step_iteration", "report_dir",
)  # fmt: skip
# Linux refuses to start a program if one variable passes 128 KiB.
MAX_BYTES = 100_000


def run_command(scope: Scope, line: str, timeout: float) -> StepResult:
    recorded = scope.once("command", lambda: scope.command(Command(line, timeout, _environment(scope, line))))
    result = structure(recorded, CommandResult)
    if result.exit_code == 0:
        return StepResult(scope.step.name, "done", result.output.rstrip("\n"))
    ending = f"was stopped after {timeout:g} seconds" if result.exit_code is None else f"exited {result.exit_code}"
    return StepResult(scope.step.name, "failed", paragraphs(f"`{line.strip()}` {ending}.", result.output.rstrip("\n")))


def _environment(scope: Scope, line: str) -> dict[str, str]:
    """The usual variables, and any of a plugin's that the command names. Each is also in a file, whole."""
    folder = Path(scope.exits.enter_context(TemporaryDirectory(dir=scope.scratch, ignore_cleanup_errors=True)))
    named = (name.lower().removesuffix("_file") for name in re.findall(r"\bSTRETTO_([A-Z0-9_]+)", line))
    environment: dict[str, str] = {}
    for name in dict.fromkeys([*VARIABLES, *named]):
        if (value := scope.render(f"{{{name}}}")) == f"{{{name}}}":
            continue
        data, key = value.encode(), f"STRETTO_{name.upper()}"
        (folder / name).write_bytes(data)
        if len(data) > MAX_BYTES:
            value = f"{data[:MAX_BYTES].decode(errors='ignore')}\n[Cut here. The whole is in ${key}_FILE.]"
        environment |= {key: value.replace("\0", ""), f"{key}_FILE": str(folder / name)}
    return environment
