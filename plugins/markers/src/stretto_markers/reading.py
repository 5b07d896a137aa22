"""Finds the status that a final message reports."""

import re
from collections.abc import Iterable, Iterator, Mapping

BAD_ENDS = ("rejected", "failed", "aborted")
SYNONYMS = {"fixed": "done", "approve": "approved", "reject": "rejected"}
WORDS = {status: status for status in ("done", "blocked", "approved", *BAD_ENDS)} | SYNONYMS
MARKER = re.compile(r"\[ ?\w[\w ./+-]{0,80}[:：] ?([^\[\]]{1,80}?) ?\](?!\()")
FENCE = re.compile(r"\s*(?:[-*+] +|\d+[.)] +)?(`{3,}(?=[^`]*$)|~{3,})(.*)")
QUOTE = re.compile(r"\s*(?:[-*+] +|\d+[.)] +)?>")
DRESSING = " \t\xa0\u3000*_`"
JOINING = re.compile(r"[\s*_`/|,]*+(?:or[\s*_`]*+)?")
INSIDE_WORD = re.compile(r"(?<=\w)\w", re.ASCII)
# Emphasis, a heading sign, a bullet, a number, a tag or a symbol such as a tick; not quotes or a strike-through.
OPENING = re.compile(r"(?:[\s*_`#+•–—\u2190-\u2bff\ufe0f\U0001f300-\U0001faff-]|\d{1,3}[.)]|<\w+>)*")
BEFORE = re.compile(
    r"(?:(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<!\.)[.!?。！？][)\"'”’]?|(?<![a-z])(?:status|verdict|result|decision)[*_`]*[:：])$",
    re.IGNORECASE,
)


def same(one: str, other: str) -> bool:
    """Whether two statuses are one, as `approve` and `Approved` are."""
    one, other = one.casefold(), other.casefold()
    return SYNONYMS.get(one, one) == SYNONYMS.get(other, other)


def read_status(text: str, named: Iterable[str] = (), patterns: Mapping[str, str] | None = None) -> str | None:
    """`named` are the statuses that the step's transitions name; `patterns` replace the markers of some statuses."""
    patterns, named = patterns or {}, [status.lower() for status in named]
    words = {word: next((one for one in named if same(one, word)), status) for word, status in WORDS.items()}
    words |= {status: status for status in named}
    words = {word: status for word, status in words.items() if not any(same(status, one) for one in patterns)}
    # Unanchored, a leading `.*` would be tried again from each character of a line.
    compiled = {status: re.compile("^" * one.startswith(".*") + one, re.I) for status, one in patterns.items()}
    found = [list(_counted(line, words, compiled)) for line in _prose(text.rstrip())]
    statuses = {status for line in found for status, _ in line}
    if len(statuses) == 1:
        return statuses.pop()
    last = {status for status, alone in found[-1] if alone} if found else set()
    return last.pop() if len(last) == 1 else None


def _prose(text: str) -> Iterator[str]:
    """The lines, with those in fenced code and block quotes left blank."""
    fence = ""
    for line in text.splitlines():
        match = FENCE.match(line)
        yield "" if fence or match or QUOTE.match(line) else line
        if match and not fence:
            fence = match[1]
        elif match and match[1].startswith(fence) and not match[2].strip():
            fence = ""


def _counted(line: str, words: Mapping[str, str], patterns: dict[str, re.Pattern[str]]) -> Iterator[tuple[str, bool]]:
    """Each status on the line that counts, and whether it stands alone there."""
    first, last = opening.end() if (opening := OPENING.match(line)) else 0, len(line.rstrip(DRESSING + "#."))
    spans = {(*match.span(), words[word]) for match in MARKER.finditer(line) if (word := match[1].lower()) in words}
    spans |= {
        (at + match.start(), at + match.end(), status)
        for status, pattern in patterns.items()
        # Undressed too, for a pattern such as `^LGTM$`. `PASS` must not find "Passwords".
        for at, part in ((0, line), (first, line[first:last]))
        for match in pattern.finditer(part)
        if match[0] and not INSIDE_WORD.match(part, match.end())
    }
    previous = None
    for start, end, status in sorted(spans):
        before = line[max(0, start - 40) : start].rstrip(DRESSING)
        # A list of choices, as in `[A:APPROVE] or [A:REJECT]`, is a disagreement.
        if start <= first or BEFORE.search(before) or (previous and JOINING.fullmatch(line, previous, start)):
            previous = end
            yield status, start <= first and end >= last
