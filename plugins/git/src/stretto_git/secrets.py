"""Which new files look like secrets."""

import re
from pathlib import Path

NAMES = re.compile(r"\.env.*|id_(rsa|dsa|ecdsa|ed25519)(_sk)?|\.netrc|\.pypirc|\.git-credentials|.+\.(p12|pfx|jks|ppk)")
SAMPLES = (".example", ".sample", ".template", ".dist")
KEY = rb"-----BEGIN [A-Z ]*PRIVATE KEY"
# A key counts inside the kinds of file that hold one. Source code that mentions one is somebody's work.
HOLDERS = (".pem", ".key", ".json", ".npmrc")
HELD = re.compile(KEY + rb"|:_(authToken|auth|password) *= *[^$\s]")


def looks_secret(file: Path) -> bool:
    name = file.name.lower()
    if NAMES.fullmatch(name) and not name.endswith(SAMPLES):
        return True
    if file.is_symlink() or not file.is_file():
        return False
    with file.open("rb") as stream:
        start = stream.read(16_384)
    return bool(HELD.search(start) if name.endswith(HOLDERS) else re.match(KEY, start.lstrip()))
