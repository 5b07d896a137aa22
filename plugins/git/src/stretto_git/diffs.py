"""The difference between two trees, for people and for models."""

import os
from collections.abc import Iterable
from pathlib import Path

from attrs import frozen

from stretto import RESULT_LIMIT, Scope, prompt
from stretto_git.repository import GitError, Repository, fields

MAX_LISTED = 2000
DEFAULT_BRANCHES = ("origin/HEAD", "origin/main", "origin/master", "main", "master", "trunk", "develop")


@frozen
class Change:
    git: Repository
    old: str
    new: str
    prefix: str = ""
    """A submodule's path, with its slash."""

    def paths(self, *options: str) -> list[str]:
        listed = self.git("diff-tree", "-r", "-z", "--name-only", *options, self.old, self.new)
        return [self.prefix + path for path in fields(listed)]

    def patch(self, *options: str, **config: str) -> str:
        prefixes = f"--src-prefix=a/{self.prefix}", f"--dst-prefix=b/{self.prefix}"
        return self.git("diff-tree", "-p", "-M", *prefixes, *options, self.old, self.new, check=None, **config)


def masked(scope: Scope, changes: Iterable[Change]) -> str:
    """A huge file is named as a binary one is, so that a generated file cannot fill the memory."""
    return scope.filter("".join(change.patch(**{"core.bigFileThreshold": "2m"}) for change in changes))


def for_model(scope: Scope, changes: list[Change], name: str) -> str:
    """The diff, or, if it is too long, every file's name, as much as fits, and where the rest is."""
    patch = masked(scope, changes)
    if len(patch) <= RESULT_LIMIT:
        return patch or prompt(__file__, "unchanged")
    paths = [scope.filter(path) for change in changes for path in change.paths()]
    listed = "\n".join(paths[:MAX_LISTED] + [f"and {len(paths) - MAX_LISTED:,} more"] * (len(paths) > MAX_LISTED))
    start = patch[: patch.rfind("\n", 0, max(RESULT_LIMIT - len(listed), 2000)) + 1]
    place = scope.render(f"{{report_dir}}/{name}.diff")
    line = start.count("\n") + 1
    rest = f"`{place}` from line {line}" if _store(scope.workspace / place, patch) else "the files themselves"
    return prompt(__file__, "oversized", files=listed, rest=rest, start=start)


def _store(file: Path, text: str) -> bool:
    # This runs outside the sandbox, so it must not follow a link that an agent made.
    if Path(os.path.realpath(file)) != file:
        return False
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.unlink(missing_ok=True)
        file.write_text(text, encoding="utf-8")
    except OSError:
        return False
    return True


def fork_point(repository: Repository, head: str) -> str:
    """Where this commit's branch left the default branch, or the commit itself."""
    default = next(filter(None, repository.resolve(*DEFAULT_BRANCHES)), head)
    try:
        return repository("merge-base", head, default).strip()
    except GitError:
        return head
