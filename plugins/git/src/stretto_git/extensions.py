"""Extension modules are copied from the checkout. Once their sources differ, tests would run other code in them."""

import filecmp
import os
import time
from collections.abc import Iterable

from stretto_git.repository import Repository
from stretto_git.snapshots import Files, without_environments
from stretto_git.worktree import Worktree

COMPILED = (".so", ".dylib")
NATIVE = (".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".pyx", ".pxd", ".pxi", ".rs", ".f", ".f90", ".cu")


class Extensions:
    def __init__(self, worktree: Worktree, brought: Iterable[str]) -> None:
        self._worktree, self._modules = worktree, [path for path in brought if path.endswith(COMPILED)]
        root = worktree.checkout.folder
        listed = (
            prefix + path
            for prefix in (worktree.parts if self._modules else ())
            for path in without_environments(Files(Repository.find(root / prefix)).listing("--cached"))
        )
        self._sources = {path for path in listed if path.endswith(NATIVE) and (root / path).exists()}
        self._missed: dict[str, float] = {}
        """When each deleted source was first found to be gone."""

    def remove_outdated(self) -> list[str]:
        folder = self._worktree.folder
        there = [path for path in self._modules if (file := folder / path).is_file() and file.resolve() == file]
        newest = max(map(self._changed_at, self._differing()), default=0) if there else 0
        outdated = [path for path in there if (folder / path).stat().st_mtime < newest]
        for path in outdated:
            (folder / path).unlink()
        return outdated

    def _differing(self) -> list[str]:
        sources = self._sources.union(path for path in self._worktree.paths() if path.endswith(NATIVE))
        _, changed, unpaired = filecmp.cmpfiles(self._worktree.checkout.folder, self._worktree.folder, sources, False)
        return changed + unpaired

    def _changed_at(self, path: str) -> float:
        if os.path.isfile(file := self._worktree.folder / path):
            return os.path.getmtime(file)
        return self._missed.setdefault(path, time.time()) if path in self._sources else 0
