"""Confines commands with bubblewrap: their own mounts, processes and, if asked, network."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from stretto import UsageError
from stretto_sandbox import restrict
from stretto_sandbox.credentials import text_of
from stretto_sandbox.mechanism import NOTHING, Mechanism, Plan, trial
from stretto_sandbox.policy import Access, Rules, access, nearest, real
from stretto_shell import Confinement

TMP = Path("/tmp")


class Bubblewrap(Mechanism):
    mounts = True

    def __init__(self, checkout: Path) -> None:
        # An earlier run's commands may have written to the checkout's own folders on PATH.
        folders = [folder for folder in os.get_exec_path() if not real(folder).is_relative_to(checkout)]
        if not (program := shutil.which("bwrap", path=os.pathsep.join(folders)) or shutil.which("/usr/bin/bwrap")):
            raise UsageError("bubblewrap is not installed")
        # Root keeps what it needs to work on files of any owner, and nothing that could undo a mount.
        powers = [word for name in restrict.KEPT_POWERS for word in ("--cap-add", name)] if os.geteuid() == 0 else []
        self._base = [program, "--unshare-pid", "--as-pid-1", "--unshare-ipc", "--cap-drop", "ALL", *powers]
        self._base += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
        if problem := trial(*self._base, *NOTHING):
            raise UsageError(problem)

    def can_overlay(self, folder: Path) -> bool:
        return not trial(*self._base, *_overlay(folder), *NOTHING)

    def confine(self, plan: Plan) -> Confinement:
        rules = {**plan.rules, **dict.fromkeys(_open_sockets(plan.rules), Access.SECRET)}
        mounts = {path: _mount(path, granted, plan) for path, granted in rules.items() if path != path.parent}
        for path in list(mounts):
            # A folder on the way to a mount is made one too, or a command could move it aside for the next step.
            above = nearest(rules, path.parent)
            between = [folder for folder in path.parents if above in folder.parents]
            if rules[above] is Access.WRITE:
                mounts |= {folder: _mount(folder, Access.WRITE, plan) for folder in between}
            elif above == TMP and rules[above] is Access.SHARED and between:
                mounts[between[-1]] = _mount(between[-1], Access.SHARED, plan)
        if plan.overlay:
            mounts[plan.folder] = _overlay(plan.folder)
        words = [word for path in sorted(mounts) for word in mounts[path]]
        # A folder that stands in for one in /tmp stays writable: /tmp/pytest-of-USER may be needed inside as well.
        sealed = [path for path in mounts if mounts[path][0] == "--tmpfs" and path.parent != TMP]
        words += [word for path in sealed for word in ("--remount-ro", str(path))]
        if not plan.network:
            return Confinement(plan.folder, (*self._base, *words, "--unshare-net"))
        # Abstract sockets belong to the network, not to a folder that could be hidden.
        script = (restrict.__file__,) if restrict.version() >= restrict.SCOPES_SINCE else ()
        return Confinement(plan.folder, (*self._base, *words), script)

    def shortcomings(self, plan: Plan) -> list[str]:
        if plan.network and restrict.version() < restrict.SCOPES_SINCE and any(name[0] == "@" for name in _sockets()):
            return ["On this kernel, only --no-network keeps commands from abstract Unix sockets, such as X11's."]
        return []


def _mount(path: Path, granted: Access, plan: Plan) -> list[str]:
    if granted >= Access.READ:
        return ["--bind" if granted is Access.WRITE else "--ro-bind", str(path), str(path)]
    if path == TMP:
        return ["--bind", str(plan.temporary), str(path)]
    return ["--tmpfs", str(path)] if path.is_dir() else ["--ro-bind", str(plan.copies.get(path, plan.empty)), str(path)]


def _overlay(folder: Path) -> list[str]:
    return ["--overlay-src", str(folder), "--tmp-overlay", str(folder)]


def _sockets() -> set[str]:
    rows = (line.split(maxsplit=7) for line in text_of("/proc/net/unix").splitlines())
    return {row[7] for row in rows if len(row) == 8}


def _open_sockets(rules: Rules) -> Iterator[Path]:
    """A read-only mount does not keep anyone from connecting to a socket in it."""
    for path in (real(name) for name in _sockets() if name.startswith("/")):
        if path not in rules and access(rules, path) is Access.READ and os.path.exists(path):
            yield path
