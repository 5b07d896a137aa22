"""Gives each run a worktree and a branch, and follows what it changes."""

from collections.abc import Generator
from typing import TYPE_CHECKING, Any

from attrs import frozen

from stretto import FollowUp, Outcome, Scope, StepResult, Subcommand, Workspace, hookimpl, prompt, setting

if TYPE_CHECKING:
    from stretto_git.work import Work


@frozen
class GitSettings:
    in_place: bool = setting(False, "Work directly on your files, with no worktree or branch.", option="--in-place")
    branch: str | None = setting(None, "The name of the run's new branch.", option="--branch NAME")
    start_from: str | None = setting(
        None, "Start from this commit instead of your files as they are.", option="--start-from COMMIT"
    )
    setup: tuple[str, ...] = setting((), "Commands that prepare the workspace, once, in the sandbox.", project=True)
    copy_files: tuple[str, ...] = setting((), "Ignored files to copy into the worktree, as .gitignore patterns.")
    remove_worktree: bool = setting(
        False, "Remove the worktree when the run is over, if nothing would be lost.", option="--remove-worktree"
    )


def _work(scope: Scope) -> "Work":
    if scope.recall("origin"):
        on_branch = scope.recall("origin")["branch"] is not None
    else:
        ours = scope.project.workspace is WORKSPACE
        on_branch = ours and not scope.settings.read(GitSettings).in_place and (scope.project.root / ".git").exists()
    if on_branch:
        from stretto_git.on_branch import OnBranch

        return OnBranch(scope)
    from stretto_git.in_place import InPlace

    return InPlace(scope)


WORKSPACE = Workspace("git", lambda scope: scope.resource(_work).open())


@hookimpl
def stretto_settings() -> list[type]:
    return [GitSettings]


@hookimpl
def stretto_workspaces() -> list[Workspace]:
    return [WORKSPACE]


@hookimpl
def stretto_commands() -> list[Subcommand]:
    return [
        Subcommand("diff", "Show what a run changed.", "stretto_git.commands:diff"),
        Subcommand("apply", "Merge a run's change into your files.", "stretto_git.commands:apply"),
        Subcommand("clean", "Remove the worktrees of finished runs.", "stretto_git.commands:clean"),
    ]


@hookimpl
def stretto_prepare(scope: Scope) -> None:
    scope.resource(_work)


# First, because other plugins may run commands at the start, and those need the set-up.
@hookimpl(tryfirst=True)
def stretto_start(scope: Scope) -> None:
    scope.resource(_work).start()


@hookimpl
def stretto_review(scope: Scope) -> FollowUp | None:
    if not scope.can_edit:
        return None
    work = scope.root.resource(_work)
    work.remove_outdated()
    missing = sorted(path for path in work.removed if not (scope.workspace / path).exists())
    work.removed.clear()
    return FollowUp("build", prompt(__file__, "outdated", modules=", ".join(missing))) if missing else None


@hookimpl(wrapper=True)
def stretto_run_step(scope: Scope) -> Generator[None, StepResult | None, StepResult | None]:
    work = scope.root.resource(_work)
    # The commit that the run started from may already have other sources than the checkout.
    work.remove_outdated()
    result = yield
    if not scope.step.agent or scope.plugins.access(scope.step.agent.tools) - {"read"}:
        work.save(scope.step.name)
    return result


@hookimpl
def stretto_variable(scope: Scope, name: str) -> str | None:
    return scope.root.resource(_work).show(name) if name in ("git_diff", "git_change") else None


@hookimpl
def stretto_finish(scope: Scope, outcome: Outcome) -> dict[str, Any]:
    return scope.resource(_work).finish(outcome)
