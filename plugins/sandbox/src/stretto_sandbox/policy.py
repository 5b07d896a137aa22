"""What commands may read and write, whichever mechanism enforces it."""

import os
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from enum import IntEnum
from pathlib import Path

from stretto import Scope
from stretto_sandbox import credentials, gitconfig
from stretto_sandbox.plugin import SandboxSettings
from stretto_shell import keeper_files, passed_on

# Other programs keep their sockets and working files here.
SHARED = ("/tmp", "/var/tmp", "/run", "/var/run") if sys.platform == "linux" else ("/tmp", "/var/tmp")
SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH", "LD_LIBRARY_PATH", "VIRTUAL_ENV", "SSL_CERT_FILE")


class Access(IntEnum):
    SECRET = 0
    SHARED = 1
    """Hidden too, apart from the tools that are installed there."""
    READ = 2
    WRITE = 3


Rules = Mapping[Path, Access]
"""A path has the access of the nearest one, at or above it, that is listed."""


def access(rules: Rules, path: Path) -> Access:
    return rules[nearest(rules, path)]


def nearest(rules: Rules, path: Path) -> Path:
    while path not in rules:
        path = path.parent
    return path


def real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))


class Policy:
    """The rules that hold for a whole run."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        settings, project, workspace = scope.settings.read(SandboxSettings), scope.project, real(scope.workspace)
        self.workspace, self.network = workspace, settings.network
        self.repository = gitconfig.common_folder(project.root)
        copies = gitconfig.cleaned(self.repository) | {real(path): text for path, text in credentials.mirrors()}
        # Hiding a tracked file from the workspace would look like a change to it, and git holds its text anyway.
        own = scope.resource(credentials.in_checkout)
        # Each hidden file is a mount, and bubblewrap takes only a few thousand.
        crowded = Counter(path.parent for path in own if not path.is_relative_to(workspace))
        secrets: list[str | Path] = [
            *(folder for folder, count in crowded.items() if count > 100),
            *(path for path in credentials.personal(passed_on(scope)) if os.access(path, os.R_OK)),
            *(path for path, tracked in own.items() if not (tracked and path.is_relative_to(workspace))),
            *copies,
            project.home,
        ]
        shared = (*SHARED, tempfile.gettempdir(), os.environ.get("XDG_RUNTIME_DIR") or "/tmp")
        self.rules = dict.fromkeys(map(real, shared), Access.SHARED) | {Path("/"): Access.READ}
        self.rules |= dict.fromkeys(map(real, secrets), Access.SECRET)
        self.rules |= {project.root: Access.READ, workspace: Access.WRITE, workspace / ".git": Access.READ}
        for paths, granted in ((settings.sandbox_readable, Access.READ), (settings.sandbox_writable, Access.WRITE)):
            for given in map(os.path.expanduser, paths):
                # A relative path is the project's, and a link in a cloned repository must not lead it anywhere else.
                if (path := real(project.root / given)).is_relative_to(project.root) or os.path.isabs(given):
                    self.rules[path] = granted
        self.cleaned = {path: text for path, text in copies.items() if self.rules[path] is Access.SECRET}
        """Hidden files that tools need, each with its text less the secrets."""

    def for_commands(self, more: Rules) -> Rules:
        """The rules as of now, with `more`. Only those that make a difference are kept, parents first."""
        rules = self.rules | dict(more)
        added = self._scope.recall("environment", {})
        # These may be in a shared folder, such as /tmp or /run/media. A project can depend on the folders beside it.
        needed = [Path.home(), self.repository, self._scope.project.root.parent, real("/etc/resolv.conf")]
        needed += [real(sys.prefix), Path(__file__).parent, *keeper_files()]
        for path in sorted({*needed, *_installed(os.environ), *_installed(added)}):
            if path not in rules and access(rules, path) is Access.SHARED and access(rules, real(path)):
                rules[path] = Access.READ
        kept = {Path("/"): Access.READ}
        for path in sorted(rules):
            hidden_twice = max(rules[path], access(kept, path)) < Access.READ
            if rules[path] != access(kept, path) and not hidden_twice and os.path.exists(path):
                kept[path] = rules[path]
        return kept


def _installed(environment: Mapping[str, str]) -> Iterator[Path]:
    entries = (one for name in SEARCH_PATHS for one in environment.get(name, "").split(os.pathsep))
    for path in (Path(os.path.normpath(entry)) for entry in entries if os.path.isabs(entry)):
        # Programs need the libraries beside their folder.
        yield from (path, path.parent) if path.name == "bin" else (path,)
