"""The difference between two trees, for people and for models."""

import re
from collections.abc import Iterable

from attrs import frozen

from stretto import RESULT_LIMIT, Failed, Scope, prompt
from stretto_git.repository import GitError, Repository, fields

MAX_LISTED = 2000
RAW = re.compile(r":\d{6} \d{6} \w+ \w+ [A-Z]\d*")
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

    def patch(self, *options: str) -> str:
        prefixes = f"--src-prefix=a/{self.prefix}", f"--dst-prefix=b/{self.prefix}"
        return self.git("diff-tree", "-p", "-M", *prefixes, *options, self.old, self.new)


def masked(scope: Scope, changes: Iterable[Change]) -> tuple[list[str], str]:
    """The paths and the patch. A huge file is named as a binary one is, so that it cannot fill the memory."""
    paths, patch = [], ""
    for change in changes:
        change.git.config["core.bigFileThreshold"] = "2m"
        listed, _, text = change.patch("--raw", "-z").partition("\0\0")
        paths += sorted(change.prefix + field for field in listed.split("\0") if field and not RAW.fullmatch(field))
        patch += text
    return [*map(scope.filter, paths)], scope.filter(patch)


def for_model(scope: Scope, changes: list[Change], name: str) -> str:
    """The diff, or, if it is too long, every file's name, as much as fits, and where the rest is."""
    paths, patch = masked(scope, changes)
    if len(patch) <= RESULT_LIMIT:
        return patch or prompt(__file__, "unchanged")
    listed = "\n".join(paths[:MAX_LISTED] + [f"and {len(paths) - MAX_LISTED:,} more"] * (len(paths) > MAX_LISTED))
    start = patch[: patch.rfind("\n", 0, max(RESULT_LIMIT - len(listed), 2000)) + 1]
    line = start.count("\n") + 1
    try:
        scope.save_report(f"{name}.diff", patch)
        rest = scope.render(f"`{{report_dir}}/{name}.diff` from line {line}")
    except (Failed, OSError):
        rest = "the files themselves"
    return prompt(__file__, "oversized", files=listed, rest=rest, start=start)


def fork_point(repository: Repository, head: str | None) -> str:
    """Where this commit's branch left the default branch, or the commit itself. With no commit, an empty tree."""
    if head is None:
        return repository("mktree").strip()
    default = next(filter(None, repository.resolve(*DEFAULT_BRANCHES)), head)
    try:
        return repository("merge-base", head, default).strip()
    except GitError:
        return head
