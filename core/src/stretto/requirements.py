"""The setting `requires`, and the command that installs what is missing."""

import re
import shlex
import sys
from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl

from stretto.errors import UsageError

if TYPE_CHECKING:
    from stretto.plugins import Plugins


def require(plugins: "Plugins", required: Iterable[str]) -> None:
    """Each entry is an entry point's or a distribution's name, optionally with ` @ URL` to install it from."""
    for requirement in required:
        name = _canonical(requirement.partition("@")[0].strip())
        if not re.fullmatch(r"[a-z0-9][a-z0-9-]*", name):
            raise UsageError(f"requires: '{requirement}' is not a name, or a name followed by ' @ URL'.")
        found = [one for one in plugins.installed if name in (_canonical(one.name), _canonical(one.distribution))]
        if not found:
            # A bare name is never offered to an index, where a stranger may own it.
            command = install_command(requirement if "@" in requirement else f"PATH_OR_URL_OF_{name}")
            raise UsageError(f"The settings require '{name}', which is not installed. Install it with:\n  {command}")
        if any(one.disabled for one in found):
            raise UsageError(f"The settings require '{name}', so STRETTO_DISABLE cannot switch it off.")


def install_command(*packages: str, editable: Iterable[str] = ()) -> str:
    """The command that adds packages, and folders to be edited, to this installation and keeps what it has."""
    receipt = Path(sys.prefix, "uv-receipt.toml")
    if receipt.exists():
        import tomllib

        # `uv tool install` drops whatever is not named again.
        tool, *others = tomllib.loads(receipt.read_text(encoding="utf-8"))["tool"]["requirements"]
        words = ["uv", "tool", "install", *(["--editable"] if "editable" in tool else []), _requirement(tool)]
        words += _each("--with", [*(_requirement(one) for one in others if "editable" not in one), *packages])
        words += _each("--with-editable", [*(one["editable"] for one in others if "editable" in one), *editable])
        return shlex.join(words)
    python = sys.executable
    words = [python, "-m", "pip", "install"] if find_spec("pip") else ["uv", "pip", "install", "--python", python]
    return shlex.join([*words, *packages, *_each("-e", editable)])


def _each(option: str, values: Iterable[str]) -> list[str]:
    return [word for value in dict.fromkeys(values) for word in (option, value)]


def _canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _requirement(entry: Mapping[str, Any]) -> str:
    name: str = entry["name"] + (f"[{','.join(entry['extras'])}]" if entry.get("extras") else "")
    if "git" in entry:
        url, _, query = entry["git"].partition("#")[0].partition("?")
        parts = dict(parse_qsl(query))
        revision = "".join(f"@{parts[key]}" for key in ("rev", "tag", "branch") if key in parts)
        folder = f"#subdirectory={parts['subdirectory']}" if "subdirectory" in parts else ""
        return f"{name} @ git+{url}{revision}{folder}"
    places = [entry[key] for key in ("url", "path", "directory", "editable") if key in entry]
    return f"{name} @ {places[0]}" if places else name + str(entry.get("specifier", ""))
