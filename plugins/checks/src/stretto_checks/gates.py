"""When checks run, and what follows from their results."""

import re
import threading
import time
from typing import Any

from attrs import evolve

from stretto import ABORT, Failed, FollowUp, Paused, Scope, Step, StepResult, clip, paragraphs, prompt, some, structure
from stretto_checks import configuration, junit
from stretto_checks.keys import PASSES, Check, CheckKeys, CheckSettings, merged
from stretto_checks.results import EXISTING, Observed, Result, in_workspace, judge, listing, lost_tests, observe
from stretto_files import fingerprint
from stretto_markers import same

ATTEMPTS = 3
FOR_MODEL, FOR_PERSON = 12_000, 2_000
YES = re.compile(r"\W*(i )?(accept(ed)?|approved?|yes|y|ok(ay)?)\b(?!.*\b(but|except|not|restore|back)\b)", re.I | re.S)


class Gates:
    """One run's checks. What must outlast the process is recorded on the root scope, by command."""

    def __init__(self, root: Scope) -> None:
        self.root, self.required = root, merged(root.settings.read(CheckSettings).checks)
        steps = [part for part in root.project.walk(root.workflow) if isinstance(part, Step)]
        self.checks = [*self.required, *(check for step in steps for check in merged(step.read(CheckKeys).checks))]
        routes = [
            re.fullmatch(PASSES, one.condition.strip(), re.I | re.S) for step in steps for one in step.transitions
        ]
        self.everything = [*self.checks, *merged(route[2] for route in routes if route)]
        # A step's route is looked up several times for each reply.
        self._verdicts: dict[tuple[str, int, str], bool] = {}
        # Parallel steps share the files, and perhaps a port or a database.
        self._one_at_a_time = threading.Lock()

    def start(self) -> None:
        """Before any step, the workspace is the starting tree, wherever it is and however it is set up."""
        root = self.root
        for check in {check.run: check for check in self.everything if junit.is_compared(check)}.values():
            if self._recall("before", check) is None and not root.state.executions:
                root.notice(f"Running `{root.filter(check.run)}` on the starting files, to compare with later.")
                self._record("before", check, observe(root, check)[0])
            if not (self._recall("before", check) or {}).get("tests"):
                untold = "has no test results from the start of the run, so a deleted test would go unnoticed"
                root.notice(f"`{root.filter(check.run)}` {untold}.", "warning")
        for check in merged(self.checks):
            lenient = check.allow_existing_failures and junit.CHAINED.search(check.run)
            if lenient and junit.failures((self._recall("before", check) or {}).get("tests", {})):
                raise Failed(
                    f"`{root.filter(check.run)}` stops at the failures that it allows, so the rest of it would never "
                    "run. Make each of its commands a check of its own, and start a new run."
                )
        # Not the run's start, or every file of a new worktree would be read again for each fingerprint.
        self._since = root.once("checks began", time.time)
        lines = [in_workspace(root, check.run) for check in self.everything]
        root.once("test configuration", lambda: configuration.watched(root.workspace, lines))

    def _record(self, kind: str, check: Check, value: object) -> None:
        self.root.record(f"check {kind}: {check.run}", value)

    def _recall(self, kind: str, check: Check) -> Any:
        return self.root.recall(f"check {kind}: {check.run}")

    def _latest(self, checks: list[Check]) -> list[Result]:
        return [structure(found, Result) for check in merged(checks) if (found := self._recall("result", check))]

    def _files(self) -> str:
        return fingerprint(self.root.workspace, self._since)

    def _failing(self, scope: Scope, checks: list[Check]) -> dict[Check, Result]:
        """Runs them all, and gives the results of those that do not pass."""
        results = {}
        for check in checks:
            with self._one_at_a_time:
                scope.notice(f"Checking: {scope.filter(check.run)}")
                before = structure(self._recall("before", check) or {}, Observed)
                results[check] = judge(scope, check, before, set(self.root.recall("accepted", ())))
                self._settle(check, results[check])
                scope.notice(f"The check {results[check].line}.")
        return {check: result for check, result in results.items() if not result.passed}

    def _settle(self, check: Check, result: Result) -> None:
        self._record("result", check, evolve(result, output=clip(result.output, FOR_PERSON) if result.failed else ""))
        if check.run in (one.run for one in self.required):
            self._record("passed on", check, self._files() if result.passed and check in self.required else None)

    def _due(self, scope: Scope) -> list[Check]:
        keys = scope.step.read(CheckKeys)
        return merged([*keys.checks, *(self.required if scope.can_edit and not keys.defer_checks else ())])

    def _after(self, scope: Scope, result: StepResult) -> dict[Check, Result]:
        """The failures of the checks that are due now that the step has ended this way."""
        statuses = [one.status for one in (result, *result.children) if one.status]
        unchecked = ("blocked", "rejected", *scope.step.read(CheckKeys).skip_checks_on)
        gave_up = any(same(status, word) for status in statuses for word in unchecked)
        if not (due := self._due(scope)) or gave_up or scope.route(result) == ABORT:
            return {}
        return self._failing(scope, due)

    def review(self, scope: Scope, result: StepResult) -> FollowUp | None:
        earlier = {one.command: one.lost for one in self._latest(self._due(scope))}
        if not (failures := self._after(scope, result)):
            return None
        attempts = scope.conversation.follow_ups["checks"]
        # An agent that keeps the same tests out after being told means to, and then only a person can decide.
        insists = attempts and all(found.lost == earlier.get(found.command) for found in failures.values())
        if _only_lost(failures) and (insists or attempts >= ATTEMPTS or self._asking(scope)):
            if (answer := self._ask(scope, failures)) is None:
                return None
            return FollowUp("person", prompt(__file__, "refused", found=_found(failures), answer=answer))
        if attempts >= ATTEMPTS:
            heading = f"Step '{scope.step.name}' was sent back {ATTEMPTS} times, and its checks still fail."
            raise Paused(paragraphs(heading, _found(failures)))
        return FollowUp("checks", prompt(__file__, "failed", found=_found(failures, FOR_MODEL)))

    def before_step(self, scope: Scope) -> None:
        """A fingerprint leaves out ignored files, though they may be committed, or be what a check runs."""
        if scope.can_edit or not (scope.step.agent or any(scope.project.parts(scope.step))):
            for check in self.required:
                self._record("passed on", check, None)

    def after_step(self, scope: Scope, result: StepResult) -> None:
        """For a step with no agent to send back."""
        if not self._excused(scope, failures := self._after(scope, result)):
            raise Paused(paragraphs(f"The checks of step '{scope.step.name}' fail.", _found(failures), self._advice()))

    def before_completing(self, scope: Scope) -> str | None:
        """Twice over, because one check, such as a formatter, may change the files that another has passed on."""
        for _ in range(min(len(self.required), 2)):
            files = self._files()
            stale = [check for check in self.required if self._recall("passed on", check) != files]
            if not self._excused(scope, failures := self._failing(scope, stale)):
                return paragraphs("The run cannot complete: its checks fail.", _found(failures), self._advice())
            if not stale:
                break
        return None

    def passes(self, scope: Scope, command: str) -> bool:
        replies = scope.conversation.replies if scope.conversation_id in scope.state.conversations else 0
        if (key := (scope.path, replies, command)) not in self._verdicts:
            self._verdicts[key] = self._excused(scope, self._failing(scope, [Check(command)]))
        return self._verdicts[key]

    def _advice(self) -> str:
        return f"Mend the files in {self.root.workspace}, and resume the run."

    def _excused(self, scope: Scope, failures: dict[Check, Result]) -> bool:
        return not failures or (_only_lost(failures) and self._ask(scope, failures) is None)

    def _asking(self, scope: Scope) -> bool:
        return scope.recall(f"lost tests {scope.recall('lost tests answered', 0)}") is not None

    def _ask(self, scope: Scope, failures: dict[Check, Result]) -> str | None:
        """Gives the person's answer, unless they accept that the tests no longer run."""
        lost = {name: fate for found in failures.values() for name, fate in found.lost.items()}
        while lost:
            answered = scope.recall("lost tests answered", 0)
            # The answer is to the tests that were named, even if others have gone since.
            named = scope.once(key := f"lost tests {answered}", lost.copy)
            answer = scope.ask(f"{lost_tests(named)}\n\nAnswer `accept` to go on without them, or say what to do.", key)
            if accepts := YES.match(answer):
                self.root.record("accepted", sorted({*self.root.recall("accepted", ()), *named}))
            scope.record("lost tests answered", answered + 1)
            if not accepts:
                return answer
            lost = {name: fate for name, fate in lost.items() if name not in named}
        for check, found in failures.items():
            self._settle(check, evolve(found, lost={}))
        return None

    def tell(self, scope: Scope) -> str:
        results = self._latest(self.everything)
        said = [f"After {one.step.rpartition('#')[0] or one.step}: {one.describe(FOR_PERSON)}" for one in results]
        due = ", ".join(f"`{scope.filter(check.run)}`" for check in self._due(scope))
        return paragraphs(
            prompt(__file__, "results", results="\n".join(said)) if said else "",
            prompt(__file__, "due", commands=due) if due else "",
        )

    def finish(self) -> dict[str, Any]:
        root = self.root
        if root.state.executions and not self._latest(self.everything):
            advice = "" if self.everything else " Name one with --check, or under `checks` in .stretto/config.yaml."
            root.notice(f"No check ran, so Stretto has not verified this work.{advice}")
        before, paths = root.recall("test configuration"), root.recall("changed files", ())
        if before and (changed := configuration.changed(root.workspace, before, paths)):
            said = f"Test configuration changed: {some(changed, 20)}. Check that it tests as much as before."
            root.notice(said, "warning")
        for result in self._latest(self.checks):
            if result.passed and EXISTING in result.summary:
                root.notice(f"The check {result.line}.", "warning")
        if accepted := root.recall("accepted"):
            root.notice(listing("Tests that no longer run, as a person accepted", accepted))
        return {"checks": [{"command": one.command, "passed": one.passed} for one in self._latest(self.checks)]}


def _only_lost(failures: dict[Check, Result]) -> bool:
    return not any(found.failed for found in failures.values())


def _found(failures: dict[Check, Result], limit: int = FOR_PERSON) -> str:
    return paragraphs(*(found.describe(max(limit // len(failures), 1000)) for found in failures.values()))
