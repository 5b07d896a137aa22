"""The variables that a command starts with."""

import os
import re

from stretto import Scope
from stretto_shell.plugin import ShellSettings

SECRET_NAME = re.compile(
    r"SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|WEBHOOK|(?<!OLD)\BPWD$|^(BW|OP)_SESSION"
    r"|(TOKEN|(?<!MON|DON|TUR|HOT|HOC|JOC)KEY|(?<!COM|ASK)(?<!BY)PASS)(?![A-Z])"
    r"|(?<![A-Z])(KEYS|PAT|AUTH|AUTHORIZATION|BEARER|JWT|DSN|COOKIE|HEADERS|CREDS|CONNECTION_STRING)(?![A-Z])",
    re.IGNORECASE,
)
# A password, or a long token in a user's place, but no placeholder. No match crosses a slash, so the search is linear.
URL_PASSWORD = re.compile(
    r"""(://(?=[\w-]{20,}+(?::x-oauth-basic|:x?)?@)|://[^\s/:?#"'\[]*+:)((?![$<{*]|%[s(])[^\s/?#"]+)(?=@)"""
)
# Providers' and forges' keys show what they are, whatever the variable is called.
KNOWN_KEY = re.compile(r"(sk-|xai-|gsk_|hf_|AIza|gh[opsu]_|github_pat_|glpat-|xox[bp]-)[\w-]{20,}")
# These would point a command at the person's own repository, start-up file or desktop, or may hold a token.
PERSONAL = re.compile(
    r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|CONFIG_(COUNT|PARAMETERS|KEY_\d+|VALUE_\d+))"
    r"|BASH_ENV|OLDPWD|\w*ASKPASS|GPG_TTY|TMUX|DBUS_SESSION_BUS_ADDRESS"
)
UNATTENDED = {
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "EDITOR": "false",
    "VISUAL": "false",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "DEBIAN_FRONTEND": "noninteractive",
    # Otherwise a timeout loses what Python has printed so far.
    "PYTHONUNBUFFERED": "1",
}


def is_secret_name(name: str) -> bool:
    return SECRET_NAME.search(name) is not None


def passed_on(scope: Scope) -> tuple[str, ...]:
    return scope.settings.read(ShellSettings).pass_env


def inherited(scope: Scope) -> dict[str, str]:
    """Stretto's own environment without its secrets, and with nothing that would wait for a person."""
    passed = passed_on(scope)
    # A key is often copied from a variable with another name. A short one is a local server's filler, such as "ollama".
    keys = {value for name, value in os.environ.items() if name.endswith("_API_KEY") and len(value) >= 16}

    def is_private(name: str, value: str) -> bool:
        holds_secret = value in keys or KNOWN_KEY.fullmatch(value) or URL_PASSWORD.search(value)
        return bool(holds_secret or is_secret_name(name) or PERSONAL.fullmatch(name))

    kept = {name: value for name, value in os.environ.items() if name in passed or not is_private(name, value)}
    return kept | UNATTENDED
