"""Calls git so that it runs nothing that an agent can write."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from stretto import StrettoError
from stretto_git.processes import Check, run

CONFIG = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.splitIndex": "false",
    "core.ignoreStat": "false",
    "core.safecrlf": "false",
    "core.quotePath": "false",
    "submodule.recurse": "false",
    "gc.auto": "0",
    # A file over 512 MB goes straight into a pack, which git would compress far harder than any other file.
    "pack.compression": "1",
    "maintenance.auto": "false",
    "lfs.skipdownloaderrors": "true",
    # Another run, or the user's `git gc`, may hold a lock for longer than git's usual tenth of a second.
    "core.filesRefLockTimeout": "60000",
    "reftable.lockTimeout": "60000",
}
# Set when Stretto is started from a git hook or alias, where they would point every call at the user's own index.
PLACES = re.compile("GIT_(DIR|COMMON_DIR|WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|PREFIX|DIFF_OPTS|.*_PATHSPECS)")
LFS = re.compile(r"git[- ]lfs (clean|smudge|filter-process)( --skip)?( --)?( %f)?")


class GitError(StrettoError):
    def __init__(self, message: str, exit_code: int | None = None, output: str = "") -> None:
        super().__init__(message)
        self.exit_code, self.output = exit_code, output


def git(
    folder: Path,
    *arguments: str,
    input: str = "",
    env: Mapping[str, str] | None = None,
    config: Mapping[str, str] | None = None,
    check: Check | None = None,
) -> str:
    """What git prints, with hooks and prompts off. `check` is called while waiting, and raises to give up."""
    environment = {name: value for name, value in os.environ.items() if not PLACES.fullmatch(name)}
    inside = f"{folder}{os.sep}"
    path = [one for one in os.get_exec_path() if os.path.isabs(one) and not f"{one}{os.sep}".startswith(inside)]
    environment |= {"PATH": os.pathsep.join(path), "GIT_TERMINAL_PROMPT": "0", **(env or {})}
    # Unlike `-c`, these take any name, even one with an equals sign.
    count = int(environment.get("GIT_CONFIG_COUNT") or 0)
    for key, value in {**CONFIG, **(config or {})}.items():
        environment |= {f"GIT_CONFIG_KEY_{count}": key, f"GIT_CONFIG_VALUE_{count}": value}
        count += 1
    try:
        done = run(["git", *arguments], folder, environment | {"GIT_CONFIG_COUNT": str(count)}, input, check)
    except FileNotFoundError as error:
        raise GitError("git is not installed." if folder.is_dir() else str(error)) from None
    if done.returncode:
        raise GitError(f"git {arguments[0]} failed in {folder}: {done.stderr.strip()}", done.returncode, done.stdout)
    return done.stdout


def fields(output: str) -> list[str]:
    """The records that `-z` gives."""
    return output.split("\0")[:-1]


class Repository:
    """A folder of files and the git directory that follows it. Both are named outright, so no `.git` file is read."""

    def __init__(self, folder: Path, git_dir: Path, common: Path, env: Mapping[str, str] | None = None) -> None:
        self.folder, self.git_dir, self.common = folder, git_dir, common
        self.env = {"GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(folder), **(env or {})}
        self.index = Path(self.env.get("GIT_INDEX_FILE") or git_dir / "index")
        self.config: dict[str, str] = {}
        """Settings for each call, until the next `configure`."""
        self.filters: dict[str, dict[str, str]] = {}
        """Those that are switched off, by name, each with its commands."""

    @classmethod
    def find(cls, folder: Path) -> Self:
        """The repository whose root is this folder of the user's."""
        ceiling = {"GIT_CEILING_DIRECTORIES": str(folder.parent)}
        git_dir, common = git(folder, "rev-parse", "--git-dir", "--git-common-dir", env=ceiling).splitlines()
        return cls(folder, (folder / git_dir).resolve(), (folder / common).resolve())

    def using(self, index: Path, folder: Path | None = None, **env: str) -> "Repository":
        """The same repository with another index, and perhaps other files."""
        folder = folder or self.folder
        env = {**self.env, "GIT_WORK_TREE": str(folder), "GIT_INDEX_FILE": str(index), **env}
        return Repository(folder, self.git_dir, self.common, env)

    def __call__(self, *arguments: str, input: str = "", check: Check | None = None) -> str:
        return git(self.folder, *arguments, input=input, env=self.env, config=self.config, check=check)

    def configure(self) -> Self:
        """Supplies an identity where there is none, and switches off every filter but LFS.

        A filter's command can be a script in the files, and `.gitattributes` says what it runs on.
        """
        self.config, self.filters = {}, {}
        found = dict(entry.partition("\n")[::2] for entry in fields(self("config", "-z", "--list")))
        identity = {"user.name": "Stretto", "user.email": os.environ.get("EMAIL") or "stretto@localhost"}
        config = {key: value for key, value in identity.items() if not found.get(key)}
        for key, command in found.items():
            if (driver := re.fullmatch(r"filter\.(.+)\.(clean|smudge|process)", key)) and not LFS.fullmatch(command):
                config |= {key: "", f"filter.{driver[1]}.required": "false"}
                self.filters.setdefault(driver[1], {})[driver[2]] = command
        self.config = config
        return self

    def resolve(self, *names: str) -> list[str | None]:
        """The id of each named object, or None."""
        lines = self("cat-file", "--batch-check=%(objectname)", input="".join(f"{name}\n" for name in names))
        return [None if " " in line else line for line in lines.splitlines()]

    def commit(self, tree: str, message: str, *parents: str | None) -> str:
        given = [word for parent in parents if parent for word in ("-p", parent)]
        return self("commit-tree", "--no-gpg-sign", *given, tree, input=message.replace("\0", "")).strip()
