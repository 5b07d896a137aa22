"""Finds the status that a final message reports."""

import re
from collections.abc import Iterable, Iterator, Mapping

WORDS = {
    "done": "done",
    "fixed": "done",
    "blocked": "blocked",
    "approve": "approved",
    "approved": "approved",
    "reject": "rejected",
    "rejected": "rejected",
    "failed": "failed",
    "aborted": "aborted",
}
BAD_ENDS = ("rejected", "failed", "aborted")
MARKER = re.compile(r"\[ ?\w[\w ./+-]{0,80}[:：] ?([^\[\]]{1,80}?) ?\](?!\()")
FENCE = re.compile(r"\s*(?:[-*+] +|\d+[.)] +)?(`{3,}(?=[^`]*$)|~{3,})(.*)")
QUOTE = re.compile(r"\s*(?:[-*+] +|\d+[.)] +)?>")
DRESSING = " \t*_`"
# Emphasis, a heading sign, a bullet, a number, a tag or a symbol such as a tick; not quotes or a strike-through.
OPENING = re.compile(r"(?:[\s*_`#+•–—\u2190-\u2bff\ufe0f\U0001f300-\U0001faff-]|\d{1,3}[.)]|<\w+>)*")
BEFORE = re.compile(
    r"(?:(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<!\.)[.!?。！？][)\"'”’]?|(?<![a-z])(?:status|verdict|result|decision)[*_`]*[:：])$",
    re.IGNORECASE,
)


def same(one: str, other: str) -> bool:
    """Whether two statuses are one, as `approve` and `Approved` are."""
    one, other = one.casefold(), other.casefold()
    return WORDS.get(one, one) == WORDS.get(other, other)


def read_status(text: str, named: Iterable[str] = (), patterns: Mapping[str, str] | None = None) -> str | None:
    """`named` are the statuses that the step's transitions name; `patterns` replace the markers of some statuses."""
    patterns, named = patterns or {}, [status.lower() for status in named]
    words = {word: next((one for one in named if same(one, word)), status) for word, status in WORDS.items()}
    words |= {status: status for status in named}
    words = {word: status for word, status in words.items() if not any(same(status, one) for one in patterns)}
    lines = list(_prose(text.rstrip()))
    found = [list(_counted(line, words, patterns)) for line in lines]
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


def _counted(line: str, words: Mapping[str, str], patterns: Mapping[str, str]) -> Iterator[tuple[str, bool]]:
    """Each status on the line that counts, and whether it stands alone there."""
    spans = [(*match.span(), words[word]) for match in MARKER.finditer(line) if (word := match[1].lower()) in words]
    for status, pattern in patterns.items():
        spans += [(*match.span(), status) for match in re.finditer(pattern, line, re.IGNORECASE) if match[0]]
    opening = OPENING.match(line)
    first, last, previous = opening.end() if opening else 0, len(line.rstrip(DRESSING + "#.")), -1
    for start, end, status in sorted(spans):
        near = max(0, start - 40)
        before = line[near:start].rstrip(DRESSING)
        if start <= first or BEFORE.search(before) or near + len(before) == previous:
            previous = end
            yield status, start <= first and end >= last
