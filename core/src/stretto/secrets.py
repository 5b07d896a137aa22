"""Which files hold credentials: one answer for all that reads, searches, commits or hides a project's files."""

import os
import re
from pathlib import Path

SECRET_FILE = re.compile(
    r"(?!.*(?<![a-z])(example|sample|template|dist)(\.env)?$)"
    r"(\.(env.*|netrc|pypirc|git-credentials)|id_(rsa|dsa|ecdsa|ed25519)(_sk)?|.+\.(env|p12|pfx|jks|ppk))",
    re.IGNORECASE,
)
# A key counts inside the kinds of file that hold one. Source code that mentions one is somebody's work.
KEY_FILE = re.compile(r"id_(rsa|dsa|ecdsa|ed25519)\w*|.*\.(pem|key|p8|json|npmrc)", re.IGNORECASE)
KEY = (
    rb"(?m)PRIVATE KEY( BLOCK)?-----|Private-Lines"
    rb"|(^[^\w\n]*+[\w./@-]*|:)(_(auth\w{,9}|password) *= *[^$\s]|registry *= *\w+://[^\s/:]+:[^$\s/][^\s/]*@)"
)


def holds_secret(path: str | Path) -> bool:
    """By its name, or by a key near its start."""
    if SECRET_FILE.fullmatch(name := os.path.basename(path)):
        return True
    if not (KEY_FILE.fullmatch(name) and os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with open(path, "rb") as file:
        # Windows PowerShell writes UTF-16.
        return re.search(KEY, file.read(16_384).replace(b"\0", b"")) is not None
