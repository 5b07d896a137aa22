"""Replaces known secrets, and passwords in URLs, in whatever tools and commands give back."""

import os
import re
from collections.abc import Iterator, Mapping

from stretto import Scope
from stretto_sandbox.credentials import in_checkout, text_of
from stretto_shell import KNOWN_KEY, URL_PASSWORD, is_secret_name

MASK = "[secret masked]"
# NAME=value, even if it is commented out, or NAME: value. Only looking ahead, a stray quote hides no later line.
ASSIGNMENT = re.compile(
    r"^(?:[ \t#]*+(?:export[ \t]+)?([^\s=#]++)[ \t]*+=|(\w++): )[ \t]*+"
    r"""(?="((?:\\.|[^"])*+)"|'([^']*)'|`([^`]*)`|(.*))""",
    re.MULTILINE,
)
# AUTH_URL and TOKEN_TYPE say something about a secret, and their values also stand in ordinary code.
ABOUT_A_SECRET = re.compile(r"(?!.*WEBHOOK).*_(UR[LI]|HOST|DOMAIN|FILE|PATH|DIR|MODEL|TYPE|NAME|ENV|HEADER)", re.I)
ORDINARY = re.compile(r".{0,7}|[A-Z]?[a-z]{,11}|[A-Z]{,11}|\d{,11}|\$\{?\w+\}?|<.*>")
# A long run of letters and digits together is a key, whatever it is called.
RANDOM = re.compile(r"(?<![A-Za-z\d])(?=[A-Za-z]*+\d)(?=\d*+[A-Za-z])[A-Za-z\d]{24}")


class Masker:
    def __init__(self, scope: Scope) -> None:
        values = [*_named(os.environ), *_named(scope.settings.values)]
        for path in scope.root.resource(in_checkout):
            values += _in_file(text_of(path))
        # Line by line, as tools number the lines that they show. The longest go first, in case one holds another.
        lines = {line.strip() for value in values for line in re.split(r"\\n|[\r\n]", value)}
        secrets = sorted(filter(_worth_masking, lines), key=len, reverse=True)
        # The second is how a command's output shows a UTF-16 file.
        self._secrets = [form for secret in secrets for form in (secret, "\0".join(secret))]

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        return URL_PASSWORD.sub(rf"\1{MASK}", text)


def _worth_masking(value: str) -> bool:
    is_path = value.startswith(("/", "./")) and os.path.exists(value)
    return not (ORDINARY.fullmatch(value) or value.startswith("-----") or is_path or value in MASK)


def _named(value: object, name: str = "") -> Iterator[str]:
    """The secrets in a value, going by the names that lead to them."""
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _named(inner, str(key))
    elif isinstance(value, list):
        for inner in value:
            yield from _named(inner, name)
    elif isinstance(value, str):
        yield from (match[2].removesuffix(":x-oauth-basic") for match in URL_PASSWORD.finditer(value))
        if KNOWN_KEY.fullmatch(value) or (is_secret_name(name) and not ABOUT_A_SECRET.fullmatch(name)):
            yield value.removeprefix("Bearer ")


def _in_file(text: str) -> Iterator[str]:
    for name, label, *quoted, bare in ASSIGNMENT.findall(text):
        value = "".join(quoted) or re.split(r"\s#", bare)[0]
        yield from [value] if RANDOM.search(value) else _named(value, name or label)
    yield from re.findall(r"\bpassword[ \t]++([^\s=]\S*)", text)
    if "PRIVATE KEY" in text:
        yield from re.findall(r"^[A-Za-z\d+/=]{16,}$", text.replace("\\n", "\n"), re.MULTILINE)
