"""The steps that have neither an agent nor parts: `run` and `ask`."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

from stretto import Command, CommandResult, Scope, StepResult, paragraphs, structure
from stretto_markers import named_statuses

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


def ask_person(scope: Scope, template: str) -> StepResult:
    question = scope.render(template).strip()
    choices = {status.casefold(): status for status in named_statuses(scope) if status.casefold() != "answered"}
    offer = f"{question} ({' / '.join(choices.values())})" if choices else question
    # What was put to the person is usually the step before, which the next step still needs.
    earlier = scope.previous.text if scope.previous and "{previous_response}" not in template else ""
    asked, attempt = offer, 1
    while True:
        answer = scope.ask(asked, key=f"answer {attempt}").strip()
        status = choices.get(answer.casefold()) or choices.get(answer.rstrip(".!").casefold(), "answered")
        result = StepResult(scope.step.name, status, paragraphs(f"Question: {question}\nAnswer: {answer}", earlier))
        if scope.route(result):
            return result
        asked, attempt = f"'{answer}' is not one of the choices. {offer}", attempt + 1
