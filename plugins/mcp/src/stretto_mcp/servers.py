"""How servers are described, in settings and in microagents."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import attrs
from attrs import evolve, field, frozen
from attrs.validators import gt

from stretto import UsageError, structure

VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
LISTS = {"stdio_servers": "stdio", "sse_servers": "sse", "shttp_servers": "http"}


@frozen
class Server:
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = field(factory=dict)
    url: str = ""
    headers: dict[str, str] = field(factory=dict)
    transport: Literal["stdio", "http", "streamable-http", "sse"] | None = None
    timeout: float = field(default=120, validator=gt(0))

    def __attrs_post_init__(self) -> None:
        if bool(self.command) == bool(self.url):
            raise ValueError("a server needs either `command` or `url`.")

    def expanded(self) -> "Server":
        """With a leading `~` and each `${NAME}` taken from the user's environment."""
        return evolve(
            self,
            command=_expand(self.command),
            args=tuple(map(_expand, self.args)),
            env={name: _expand(value) for name, value in self.env.items()},
            url=_expand(self.url),
            headers={name: _expand(value) for name, value in self.headers.items()},
        )


def parse(entry: object, strict: bool = True) -> Server:
    """Unless `strict`, keys that belong to other products are passed over."""
    if isinstance(entry, Mapping):
        given = {"transport" if key == "type" else key: value for key, value in entry.items()}
        if key := given.pop("api_key", None):
            given["headers"] = {"Authorization": f"Bearer {key}", **structure(given.get("headers", {}), dict[str, str])}
        entry = {key: value for key, value in given.items() if strict or key in attrs.fields_dict(Server)}
    return structure(entry, Server)


def entries(declared: Any) -> Iterator[tuple[str, Any]]:
    """The servers in a microagent's `mcp_tools`, by name, in either of OpenHands' spellings."""
    if not isinstance(declared, Mapping):
        yield from [("mcp_tools", declared)] if declared else []
        return
    for key, value in declared.items():
        if key in LISTS:
            for item in value if isinstance(value, list) else filter(None, [value]):
                entry = {"transport": LISTS[key], **(item if isinstance(item, Mapping) else {"url": item})}
                host = re.search(r"//(?:[^/]*@)?([^/:?]+)", str(entry.get("url")))
                yield str(entry.get("name") or (host[1] if host else key)), entry
        elif key == "mcpServers" and isinstance(value, Mapping):
            yield from value.items()
        elif value:
            yield key, value


def _expand(text: str) -> str:
    def value(match: re.Match[str]) -> str:
        if (found := os.environ.get(match[1], match[2])) is None:
            raise UsageError(f"the environment variable {match[1]} is not set.")
        return found

    return VARIABLE.sub(value, os.path.expanduser(text))
