"""Where credentials are kept: in a home folder, and among a checkout's files."""

import io
import json
import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from stretto import KEY_FILE, SECRET_FILE, Scope, holds_secret
from stretto_shell import URL_PASSWORD, is_secret_name

IN_HOME = """
    .ssh .gnupg .aws .azure .kube .docker .oci .netrc .npmrc .yarnrc .yarnrc.yml .pypirc .pgpass .my.cnf .s3cfg .boto
    .git-credentials .git-credential-cache .vault-token .terraformrc .terraform.d/credentials.tfrc.json .password-store
    .cargo/credentials .cargo/credentials.toml .gem/credentials .bundle/config .composer/auth.json .m2/settings.xml
    .gradle/gradle.properties .nuget/NuGet .pulumi/credentials.json .databrickscfg .kaggle .huggingface .env .envrc
    .cache/huggingface/token .cache/huggingface/stored_tokens .local/share/keyrings .local/share/uv/credentials
    .stretto .claude .claude.json .codex .gemini .openhands .takt .aider.conf.yml .local/share/opencode
    .bashrc .bash_profile .profile .zshrc .zshenv .zprofile .bash_history .zsh_history .local/share/fish
    .python_history .psql_history .mysql_history .mozilla .thunderbird
    Library/Keychains Library/Cookies Library/Safari
""".split()  # noqa: SIM905
IN_CONFIG = """
    gh hub glab-cli gcloud git/credentials github-copilot op doctl rclone sops containers/auth.json composer/auth.json
    pypoetry/auth.toml anthropic io.datasette.llm fish environment.d google-chrome chromium BraveSoftware
""".split()  # noqa: SIM905
# These name package mirrors, which commands need, so they are hidden only if a mirror has a password.
MIRRORS = ["~/.pip/pip.conf", "~/.config/pip/pip.conf", "/etc/pip.conf", "~/.config/uv/uv.toml", "~/.condarc"]
NPM_SETTING = re.compile(
    r"^[ \t]*(?:(?:@[\w.-]+:)?registry|(?:https-|no)?proxy|cafile|strict-ssl|ignore-scripts|legacy-peer-deps)[ \t]*=.*",
    re.MULTILINE,
)
IN_SYSTEM = ["/etc/stretto", "/etc/shadow", "/etc/gshadow", "/etc/ssl/private"]

DEPENDENCIES = {".git", "node_modules", "site-packages", ".venv", "venv", ".tox", ".nox", "__pycache__"}
MOST_FOLDERS = 50_000


def config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def personal(passed: tuple[str, ...]) -> Iterator[str]:
    """The person's credentials, with the files that variables name unless those are `passed` on to commands."""
    yield from IN_SYSTEM
    # HOME may have been changed for this run; the account's own folder is still there.
    for home in {str(Path.home()), os.path.expanduser(f"~{os.environ.get('LOGNAME', '')}")}:
        yield from (f"{home}/{name}" for name in IN_HOME)
    yield from (f"{config_home()}/{name}" for name in IN_CONFIG)
    for name, value in os.environ.items():
        if (is_secret_name(name) or name in ("KUBECONFIG", "NETRC")) and name not in passed and os.path.isfile(value):
            yield os.path.abspath(value)


def npmrc() -> str:
    return os.environ.get("npm_config_userconfig") or os.environ.get("NPM_CONFIG_USERCONFIG") or f"{Path.home()}/.npmrc"  # noqa: SIM112


def mirrors() -> Iterator[tuple[str, str]]:
    """Package managers' settings, less their secrets. Without them, a private name would go to the public registry."""
    if text := text_of(npmrc()):
        yield npmrc(), URL_PASSWORD.sub(r"\1", "\n".join(NPM_SETTING.findall(text)))
    for path in map(os.path.expanduser, MIRRORS):
        if URL_PASSWORD.search(text := text_of(path)):
            yield path, URL_PASSWORD.sub(r"\1", text)


def text_of(path: str | Path, size: int = 1_000_000) -> str:
    """The start of a regular file, or nothing."""
    if os.path.isfile(path):
        with suppress(FileNotFoundError, PermissionError), open(path, "rb") as file:
            # Windows PowerShell writes UTF-16.
            return io.TextIOWrapper(file, json.detect_encoding(file.peek()), "replace").read(size)
    return ""


def in_checkout(scope: Scope) -> dict[Path, bool]:
    """The checkout's `.env` files and private keys, each with whether git tracks it."""
    root = scope.project.root
    found = list(_search(scope))
    tracked = _tracked(root) if found and (root / ".git").exists() else set()
    # A key that is committed is a test's fixture.
    found = [path for path in found if path not in tracked or os.path.basename(path).startswith(".env")]
    return {Path(path): path in tracked for path in found if os.path.isfile(path) and holds_secret(path)}


def _search(scope: Scope) -> Iterator[str]:
    folders, home = [str(scope.project.root)], str(scope.project.home)
    for folder in islice(folders, MOST_FOLDERS):
        with suppress(OSError):
            for entry in list(os.scandir(folder)):
                if entry.is_dir(follow_symlinks=False):
                    if entry.name not in DEPENDENCIES and entry.path != home:
                        folders.append(entry.path)
                elif SECRET_FILE.fullmatch(entry.name) or KEY_FILE.fullmatch(entry.name):
                    yield entry.path
    if len(folders) > MOST_FOLDERS:
        scope.notice(f"Only the project's first {MOST_FOLDERS:,} folders were searched for secrets to hide.", "warning")


def _tracked(root: Path) -> set[str]:
    command = ["git", "-c", "core.fsmonitor=false", "ls-files", "-z"]
    try:
        listed = subprocess.run(command, cwd=root, stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired):
        return set()
    return {os.path.join(root, name) for name in os.fsdecode(listed.stdout).split("\0")}
