"""Turns a folder's files, as they are, into a git tree."""

import os
import re
import shutil
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from stretto_git.processes import Check
from stretto_git.repository import Repository, fields
from stretto_git.secrets import lack_filter, looks_secret

# Never anyone's work, even in a project that has no .gitignore to say so.
BY_PRODUCTS = ("node_modules", ".venv", "__pycache__", "*.egg-info", "*.cpython-*.so", "*.abi3.so", ".coverage")
REPORTS = "/.stretto/reports"


def pattern(path: str) -> str:
    """The ignore pattern for exactly this path."""
    return "/" + re.sub(r"([\\*?\[ ])", r"\\\1", path)


def without_environments(paths: list[str]) -> list[str]:
    """A virtual environment can have any name, and older Pythons put no .gitignore in it."""
    marked = [path.removesuffix("pyvenv.cfg") for path in paths if path.endswith("/pyvenv.cfg")]
    folders = tuple(folder for folder in marked if f"{folder}bin/python" in paths)
    return [path for path in paths if not path.startswith(folders)]


class Files:
    """Keeps the repository's index in step with its folder. `excluded` holds ignore patterns that nothing overrides."""

    def __init__(
        self,
        repository: Repository,
        excluded: Iterable[str] = (),
        attributes: Sequence[Path] = (),
        nested: bool = False,
        passed_over: Container[str] = (),
    ) -> None:
        self.git, self.folder = repository, repository.folder
        self.excluded = [*BY_PRODUCTS, REPORTS, *excluded]
        self.attributes = attributes
        """The folders whose `.gitattributes` say which files must not be committed without a filter."""
        self.nested = nested
        """Whether to take in the files of new repositories inside the folder."""
        self.passed_over = passed_over
        """Single files to leave out. As patterns, git would compare each with every ignored file."""
        self.left_out: list[str] = []
        """What the last snapshot passed over, for fear of committing a secret."""
        self._tree, self._written = "", 0

    def listing(self, *options: str, git: Repository | None = None, check: Check | None = None) -> list[str]:
        excludes = [f"--exclude={one}" for one in self.excluded]
        listed = (git or self.git)("ls-files", "-z", "--others", "--exclude-standard", *excludes, *options, check=check)
        return fields(listed)

    def snapshot(self, check: Check | None = None) -> str:
        # `git add` and `git status` would start git inside nested repositories, under those repositories' settings.
        entries = [one for one in self.listing("-t", "--modified", check=check) if one[2:] not in self.passed_over]
        changed = [entry[2:] for entry in entries if entry[0] != "?"]
        new = without_environments([path for entry in entries if entry[0] == "?" for path in self._expand(entry[2:])])
        unfiltered = [lack_filter(self.git, folder, changed + new) for folder in self.attributes if entries]
        self.left_out = sorted({path for path in new if looks_secret(self.folder / path)}.union(*unfiltered))
        folders = {os.path.dirname(path) for path in changed}
        linked = {one for one in folders if (self.folder / one).resolve() != self.folder / one}
        gone = [path for path in changed if os.path.dirname(path) in linked]
        for options, paths in (
            (["--force-remove"], gone),
            (["--add", "--remove", "--replace"], sorted({*changed, *new} - {*gone, *self.left_out})),
        ):
            if paths:
                self.git("update-index", *options, "-z", "--stdin", input="\0".join([*paths, ""]), check=check)
        if entries or not self._tree or self._written != self.git.index.stat().st_ctime_ns:
            self._tree = self.git("write-tree").strip()
            self._written = self.git.index.stat().st_ctime_ns
        return self._tree

    def _expand(self, path: str) -> Iterator[str]:
        """Git lists a nested repository as one folder."""
        if not path.endswith("/"):
            yield path
        elif self.nested:
            inner = self.git.using(self.git.git_dir / "no-index", self.folder / path)
            yield from (found for one in self.listing(git=inner) for found in self._expand(path + one))


def copy_index(repository: Repository, index: Path) -> None:
    """What the user's index knows of unchanged files saves reading them. Its time says which entries to doubt."""
    with suppress(FileNotFoundError):
        shutil.copy2(repository.index, index)


@contextmanager
def borrow(checkout: Repository, excluded: Iterable[str] = ()) -> Iterator[Files]:
    """The user's own files, under the user's own filters, with a throwaway index."""
    with TemporaryDirectory(prefix="stretto-") as folder:
        copy_index(checkout, index := Path(folder, "index"))
        yield Files(checkout.using(index), excluded, [checkout.folder])


def own_folders(root: Path, home: Path) -> list[str]:
    """Patterns for Stretto's home, where that is inside the project."""
    return [pattern(str(home.relative_to(root)))] if root in home.parents else []
