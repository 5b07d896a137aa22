"""The folder that file tools stay inside."""

import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from stretto import Scope, ToolError
from stretto_files.tree import walk

# Every spelling that some file system takes for `.git`. macOS overlooks the invisible characters.
GIT = re.compile(r"(\.git|git~1)[. ]*(:.*)?", re.IGNORECASE)
INVISIBLE = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
DRAFT = ".stretto-{}.tmp"


class Folder:
    """Its methods take names: paths relative to the root, with links resolved, as `locate` gives them.

    Searches skip the `private` folders. `mask` hides secrets in a line before it is cut, while they can be recognised.
    """

    def __init__(self, root: str | Path, private: Iterable[Path] = (), mask: Callable[[str], str] = str) -> None:
        self.root, self.mask, self._private = Path(root).resolve(), mask, tuple(private)

    def locate(self, path: str) -> str:
        if "\0" in path:
            raise ToolError("A path cannot hold a NUL character.")
        given = os.path.expanduser(path) if path.startswith("~/") else path
        real = Path(os.path.realpath(self.root / given))
        if not real.is_relative_to(self.root):
            raise ToolError(f"{path} leads outside the workspace. Give a path relative to {self.root}.")
        return str(real.relative_to(self.root))

    def locate_writable(self, path: str) -> str:
        name = self.locate(path)
        parts = (self.root / path).parts[len(self.root.parts) :] + Path(name).parts
        linked = (self.root / name).is_relative_to(os.path.realpath(self.root / ".git"))
        if linked or any(GIT.fullmatch(INVISIBLE.sub("", part)) for part in parts):
            raise ToolError(f"{path} belongs to git, and cannot be written.")
        return name

    def files(self, name: str, links: bool = True) -> Iterator[str]:
        """What a search of this file or folder covers. One of contents wants no `links`, as ripgrep follows them."""
        start, home = self.root / name, Path.home().resolve()
        if not start.exists():
            raise ToolError(f"{name} does not exist.")
        # The dot files of a home folder are where programs keep credentials.
        closed = [*self._private, *(home.glob(".*") if home.is_relative_to(self.root) else ())]
        closed = [one for one in closed if not self.root.is_relative_to(one)]
        if ".git" in Path(name).parts or any(map(start.is_relative_to, closed)):
            raise ToolError(f"{name} may hold credentials, and is not searched.")
        return walk(self.root, start, set(map(str, closed)), links) if start.is_dir() else iter([name])

    def open(self, name: str) -> BinaryIO:
        try:
            with self._parent(name) as (folder, last):
                # Opening a pipe would wait for a writer.
                descriptor = os.open(last, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY, dir_fd=folder)
        except (FileNotFoundError, NotADirectoryError):
            raise ToolError(f"{name} does not exist. Search for the file by its name.") from None
        if stat.S_ISREG(mode := os.fstat(descriptor).st_mode):
            return open(descriptor, "rb", buffering=1 << 14)
        os.close(descriptor)
        raise ToolError(f"{name} is {'a folder: search it for files' if stat.S_ISDIR(mode) else 'not a regular file'}.")

    def replace(self, name: str, data: bytes) -> None:
        """Readers see the old file or the new, never a part. Its mode and owner stay."""
        draft = DRAFT.format(os.urandom(6).hex())
        with self._parent(name, create=True) as (folder, last):
            descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder)
            try:
                with open(descriptor, "wb") as stream:
                    with suppress(FileNotFoundError):
                        old = os.stat(last, dir_fd=folder)
                        with suppress(PermissionError):
                            os.fchown(descriptor, old.st_uid, old.st_gid)
                        os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
                    stream.write(data)
                os.replace(draft, last, src_dir_fd=folder, dst_dir_fd=folder)
            except BaseException:
                os.unlink(draft, dir_fd=folder)
                raise

    def discard_drafts(self, path: str) -> None:
        """Removes what a killed `replace` left beside this file."""
        with suppress(ToolError, OSError):
            for draft in (self.root / self.locate_writable(path)).parent.glob(DRAFT.format("[0-9a-f]" * 12)):
                draft.unlink()

    @contextmanager
    def _parent(self, name: str, create: bool = False) -> Iterator[tuple[int, str]]:
        """Follows no link, as a background command could have made one since the name was located."""
        *parts, last = name.split("/")
        folder = os.open(self.root, os.O_RDONLY | os.O_DIRECTORY)
        try:
            for part in parts:
                if create:
                    with suppress(FileExistsError):
                        os.mkdir(part, dir_fd=folder)
                outer, folder = folder, os.open(part, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
                os.close(outer)
            yield folder, last
        except OSError as error:
            raise OSError(error.errno, error.strerror, name) from None
        finally:
            os.close(folder)


def workspace(scope: Scope) -> Folder:
    return Folder(scope.workspace, [scope.project.home], scope.filter)
