"""Git does not start without its configuration, so a file of it that holds a token is replaced with a clean copy."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from glob import glob
from pathlib import Path

from stretto_sandbox.credentials import config_home, text_of
from stretto_shell import URL_PASSWORD

TOKEN = re.compile(
    r"^[ \t]*(?:\[.*\][ \t]*)?(?:[\w-]*(?:extraheader|token|pass|password|secret|apikey)[ \t]*=|helper.*password)"
    r"(?:.*\\\n)*.*",
    re.IGNORECASE | re.MULTILINE,
)
INCLUDE = re.compile(r'^[ \t]*path[ \t]*=[ \t]*"?([^"\n]*)"?[ \t]*$', re.IGNORECASE | re.MULTILINE)


def common_folder(root: Path) -> Path:
    """Where the repository is, even if the checkout is itself a worktree or a submodule."""
    own = root / (text_of(root / ".git").removeprefix("gitdir:").strip() or ".git")
    return Path(os.path.realpath(own / text_of(own / "commondir").strip()))


def _personal() -> dict[str, list[Path]]:
    """The files outside repositories, by the variable that can name another."""
    usual = {
        "GIT_CONFIG_SYSTEM": [Path("/etc/gitconfig")],
        "GIT_CONFIG_GLOBAL": [config_home() / "git/config", Path.home() / ".gitconfig"],
    }
    named = {name: [Path(os.environ[name])] if os.environ.get(name) else paths for name, paths in usual.items()}
    return {name: [Path(os.path.realpath(path)) for path in paths] for name, paths in named.items()}


def cleaned(repository: Path) -> dict[Path, str]:
    """Each file of configuration that holds a token, with its text less that."""
    texts: dict[Path, str] = {}
    changed: dict[Path, str] = {}

    def clean(path: Path) -> bool:
        if (path := Path(os.path.realpath(path))) not in texts:
            texts[path] = text_of(path)
            text = URL_PASSWORD.sub(r"\1", TOKEN.sub("", texts[path]))
            text = INCLUDE.sub(lambda line: "" if clean(path.parent / os.path.expanduser(line[1])) else line[0], text)
            if text != texts[path]:
                changed[path] = text
        return path in changed

    # Unlike `Path.glob`, this passes over a worktree that is being removed.
    of_worktrees = (repository / name for name in glob("worktrees/*/config*", root_dir=repository))
    for path in [*(path for paths in _personal().values() for path in paths), *of_worktrees]:
        clean(path)
    for folder, inner, files in os.walk(repository):
        # Submodules' repositories are under `modules`, at any depth.
        inner[:] = [name for name in inner if "HEAD" not in files or name == "modules"]
        for name in {"config", "config.worktree"}.intersection(files):
            clean(Path(folder, name))
    return changed


def redirect(copies: Mapping[Path, Path], repository: Path, folder: Path, top: Path, path: str) -> dict[str, str]:
    """Variables that lead git to the clean copies, for a sandbox that cannot put them in the files' places.

    `top` is where commands start, `path` is their PATH, and `folder` is an empty one that they can read.
    """
    variables = {}
    for name, files in _personal().items():
        if copies.keys() & files:
            (folder / name).write_text("\n".join(text_of(copies.get(file, file)) for file in files), encoding="utf-8")
            variables[name] = str(folder / name)
    if repository / "config" in copies and (git := shutil.which("git", path=path)):
        (folder / "common").mkdir()
        for entry in repository.iterdir():
            (folder / "common" / entry.name).symlink_to(copies.get(entry, entry))
        places = f"git={shlex.quote(git)} top={shlex.quote(str(top))} common={shlex.quote(str(folder / 'common'))}"
        (folder / "git").write_text(f"#!/bin/sh\n{places}\n{text_of(Path(__file__).with_name('git.sh'))}")
        (folder / "git").chmod(0o755)
        variables["PATH"] = f"{folder}{os.pathsep}{path}"
    return variables
