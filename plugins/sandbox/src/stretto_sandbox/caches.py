"""The home folder is read-only to commands, so package managers are sent to caches of the run's own."""

import os
import shutil
from pathlib import Path

FOLDERS = """
    XDG_CACHE_HOME XDG_STATE_HOME PIP_CACHE_DIR UV_CACHE_DIR UV_TOOL_DIR POETRY_CACHE_DIR HATCH_DATA_DIR
    npm_config_cache pnpm_config_store_dir YARN_CACHE_FOLDER YARN_GLOBAL_FOLDER BUN_INSTALL_CACHE_DIR CARGO_HOME
    GOCACHE GOMODCACHE GOPATH GRADLE_USER_HOME NUGET_PACKAGES COMPOSER_CACHE_DIR CCACHE_DIR
""".split()  # noqa: SIM905


def create(cache: Path, workspace: Path) -> dict[str, str]:
    """Makes the folder, and gives the variables that lead to it."""
    variables = {name: str(cache / name.lower()) for name in FOLDERS}
    variables["MAVEN_OPTS"] = f"{os.environ.get('MAVEN_OPTS', '')} -Dmaven.repo.local={cache}/maven".lstrip()
    # The workspace may be another mount, and uv warns each time that a hard link fails.
    variables["UV_LINK_MODE"] = "copy"
    # pnpm would put its store in the workspace. npm warns of the variable, so it is not always set.
    if shutil.which("pnpm") or (workspace / "pnpm-lock.yaml").exists():
        variables["npm_config_store_dir"] = variables["pnpm_config_store_dir"]
    # Two things that are not caches are kept among them: Cargo's settings, and Playwright's browsers.
    for name, usual, kept in (("CARGO_HOME", ".cargo", "config.toml"), ("XDG_CACHE_HOME", ".cache", "ms-playwright")):
        Path(variables[name]).mkdir(parents=True)
        if os.path.exists(original := Path(os.environ.get(name) or Path.home() / usual, kept)):
            Path(variables[name], kept).symlink_to(original)
    return variables
