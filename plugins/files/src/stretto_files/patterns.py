"""A model's regular expression, and looser forms of it that rule out most text quickly."""

import math
import re

import regex

from stretto import ToolError

MAX_REPEATS = 1_000_000
CLASS = r"\[\^?+\]?+(?:\[:\^?\w+:\]|\\.|[^\]])*+\]"
LOOKAROUND = rf"\(\?<?[=!](?:\\.|{CLASS}|[^()])*+\)"
ATOM = rf"{LOOKAROUND}|\(\?:|\\[pPN]\{{[^}}]*\}}|\\x\w\w|\\.|{CLASS}|."
TOKEN = re.compile(rf"({ATOM})((?:[*+?]|\{{(?:\d+,?\d*|,\d*)\}})*)", re.DOTALL)
# Assertions that engines disagree on are left out. In bytes, a line may end before a carriage return.
STRUCTURE = {"(": "(", "(?:": "(", ")": ")", "|": "|", "^": "()", r"\b": "()", r"\B": "()", "$": r"(\r?$)"}
LINE_START = r"^(\xef\xbb\xbf)?"


class Pattern:
    """`line` decides what matches. The others match at least as much, and are None where that cannot be promised.

    `block` takes many lines at once, and `for_ripgrep` a file's bytes.
    """

    def __init__(self, text: str, ignore_case: bool) -> None:
        self._flags = regex.IGNORECASE if ignore_case or text.startswith("(?i)") else 0
        # The engine would take the braces of `error: {e}` as leave to match with errors.
        tokens = [(r"\{" if atom == "{" else atom, repeat) for atom, repeat in TOKEN.findall(text.removeprefix("(?i)"))]
        if any(atom in ("\n", "\\\n", r"\n") for atom, _ in tokens):
            raise ToolError("Each line is searched by itself, so a line break matches nothing. Search for one line.")
        # The engine unrolls counted repeats when it compiles them.
        counts = [(atom, int(count[1]) or 1) for atom, repeat in tokens if (count := re.match(r"\{(\d+)", repeat))]
        nested = math.prod(count for atom, count in counts if atom == ")")
        if nested * sum((count for atom, count in counts if atom != ")"), 1) > MAX_REPEATS:
            raise ToolError("The pattern's repeat counts are too large. Use + or * instead.")
        try:
            self.line = regex.compile("".join(map("".join, tokens)), self._flags)
        except (regex.error, RecursionError, ValueError) as error:
            advice = r"Put \ before any of ()[]{}.*+?|^$ to match it"
            raise ToolError(f"Bad regular expression: {error}. {advice}.") from None
        self.block = self.for_ripgrep = None
        if not any(_unusual(*token) for token in tokens):
            kept = [token for token in tokens if not re.match(LOOKAROUND, token[0])]
            self.block = regex.compile("".join(map("".join, kept)), self._flags | regex.MULTILINE)
            parts = (self._bytes(atom) + repeat.replace("{,", "{0,") for atom, repeat in kept)
            self.for_ripgrep = LINE_START * (kept[:1] == [("^", "")]) + "".join(parts)

    def _bytes(self, atom: str) -> str:
        """Engines disagree about classes and case, so ours is asked about ASCII, and any other character may do."""
        if atom in STRUCTURE:
            return STRUCTURE[atom]
        fits = regex.compile(atom, self._flags).fullmatch
        members = "".join(rf"\x{code:02x}" for code in range(128) if code != 10 and fits(chr(code)))
        # These three letters have forms outside ASCII that differ only in case.
        if re.fullmatch(r"[ -\-/-~]|\\(?!\w)[ -~]", atom) and not (self._flags and atom in "iksIKS"):
            return f"[{members}]"
        return rf"([{members}\x80-\xff][\x80-\xbf]{{0,3}})"


def _unusual(atom: str, repeat: str) -> bool:
    """Flags and rarer groups, references and rarer escapes, and possessive repeats: each depends on its context."""
    return bool((atom == "(" and repeat) or re.fullmatch(r"\\[^\WbBdDsSwWtr]", atom)) or "+" in repeat[1:]
