"""Makes what the user has installed work in a worktree, on the worktree's code."""

import os
import shutil
import sys
from pathlib import Path

from stretto import Failed, Scope
from stretto_git import python
from stretto_git.extensions import COMPILED
from stretto_git.plugin import GitSettings
from stretto_git.processes import Check, run
from stretto_git.repository import Repository, fields
from stretto_git.snapshots import BY_PRODUCTS, pattern

# What building a Python package leaves among its sources, such as `_version.py` and extension modules.
BUILT = (".py", ".pyi", ".egg-info", *COMPILED)
SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH")


def bring(scope: Scope, checkout: Repository, folder: Path, submodules: list[str]) -> list[str]:
    """Gives the paths that it made."""
    root, settings = checkout.folder, scope.settings.read(GitSettings)
    environments = [pattern(marker.parent.name) for marker in root.glob("*/pyvenv.cfg")]
    usual = ["--exclude-standard", *(f"--exclude={one}" for one in (*BY_PRODUCTS, *environments))]
    ignored = _ignored(checkout, *usual)
    for path in submodules:
        ignored += [f"{path}/{inner}" for inner in _ignored(Repository.find(root / path), *usual)]
    ignored = [path for path in ignored if (folder / path).parent.is_dir() and ".stretto" not in Path(path).parts]
    installations = python.installations(root, [root / path for path in ignored])
    wanted = [path for path in ignored if Path(path).name == "node_modules" or (installations and path.endswith(BUILT))]
    if settings.copy_files:
        wanted += _ignored(checkout, *(f"--exclude={one}" for one in settings.copy_files))
    brought = [path for path in wanted if _copy(root, folder, path, scope.check_cancelled)]
    for installation in installations:
        if _free(folder, installation.place):
            if (missing := installation.mirror(folder)) and not settings.setup:
                raise Failed(
                    f"The Python in {installation.python.parent} imports this project from {missing[0]}, which git "
                    "does not hold, so commands could not run the worktree's code. Give .stretto/config.yaml a `setup` "
                    "command that installs the project, such as `setup: pip install -e .`, and run again."
                )
            brought.append(installation.place)
    return brought


def _ignored(checkout: Repository, *excludes: str) -> list[str]:
    return [path.rstrip("/") for path in fields(checkout("ls-files", "-zoi", "--directory", *excludes))]


def _free(folder: Path, path: str) -> bool:
    """Whether nothing is there, and no link on the way leads somewhere else."""
    target = folder / path
    return not os.path.lexists(target) and target.parent.resolve() == target.parent


def _copy(root: Path, folder: Path, path: str, check: Check) -> bool:
    """A link would not do: Node follows it and then finds the checkout's packages, and installers write through it."""
    source, target = (root / path).resolve(), folder / path
    if not _free(folder, path) or not source.exists():
        return False
    target.parent.mkdir(parents=True, exist_ok=True)
    if not source.is_dir():
        shutil.copy2(source, target)
        return True
    # Several times quicker than `shutil`, and it shares blocks where the file system can.
    done = run(["cp", "-cRPp" if sys.platform == "darwin" else "-RPp", str(source), str(target)], root, check=check)
    if done.returncode:
        raise Failed(f"{source} could not be copied into the worktree: {done.stderr.strip()}")
    for link in filter(Path.is_symlink, [*target.glob("*"), *target.glob("@*/*"), *target.glob(".bin/*")]):
        if link.parent.resolve() == link.parent:
            leads = Path(os.path.normpath((source / link.relative_to(target)).parent / link.readlink()))
            link.unlink()
            link.symlink_to(python.moved(str(leads), root, folder))
    return True


def activate(scope: Scope) -> None:
    """Points the commands' environment at the worktree wherever the user's points at the checkout."""
    root, folder = scope.project.root, scope.workspace
    variables = {name: os.environ.get(name, "") for name in SEARCH_PATHS}
    for name, value in variables.items():
        entries = [(one, python.moved(one, root, folder)) for one in value.split(os.pathsep)]
        variables[name] = os.pathsep.join(new if name != "PATH" or os.path.exists(new) else old for old, new in entries)
    variables |= python.activation(root, folder, variables["PATH"])
    changed = {name: value for name, value in variables.items() if value != os.environ.get(name, "")}
    if changed != scope.recall("environment", {}):
        scope.record("environment", changed)
