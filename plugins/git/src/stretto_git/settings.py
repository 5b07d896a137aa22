"""The settings that say where a run works."""

from attrs import frozen

from stretto import setting


@frozen
class GitSettings:
    in_place: bool = setting(False, "Work directly on your files, with no worktree or branch.", option="--in-place")
    branch: str | None = setting(None, "The name of the run's new branch.", option="--branch NAME")
    start_from: str | None = setting(
        None, "Start from this commit instead of your files as they are.", option="--start-from COMMIT"
    )
    setup: tuple[str, ...] = setting((), "Commands that prepare the workspace, once, in the sandbox.", project=True)
    copy_files: tuple[str, ...] = setting((), "Ignored files to copy into the worktree, as .gitignore patterns.")
    keep_worktree: bool = setting(True, "Keep a finished run's worktree, even if it holds nothing but its commits.")
