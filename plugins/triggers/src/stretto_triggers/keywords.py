"""Fires a microagent when one of its keywords stands as a whole word in what a person wrote."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import cast

from ahocorasick_rs import AhoCorasick

from stretto import Activation, Cue, Microagent, Scope
from stretto_triggers.keys import TriggerKeys

# Thai to Khmer, Japanese, Chinese and Korean: scripts in which a word needs no space around it.
UNSPACED = ((0xE00, 0x109F), (0x1780, 0x17FF), (0x2E80, 0x9FFF), (0xAC00, 0xD7AF), (0xF900, 0xFAFF), (0x20000, 0x3FFFF))
LONGER_COMMAND = re.compile(r"[-/.]\w", re.ASCII)


def fire(scope: Scope, cue: Cue, microagents: Sequence[Microagent]) -> Iterator[Activation]:
    if cue.text:
        # One with inputs is a task, which has to be filled in first.
        watched = [(one, keywords_of(one)) for one in microagents if "inputs" not in one.keys]
        yield from (Activation.of(one, f"keyword '{keyword}'") for one, keyword in mentioned(cue.text, watched))


def keywords_of(microagent: Microagent) -> Sequence[str]:
    written = microagent.keys.get("triggers")
    # Nearly all are plain lists, and converting a thousand of them takes longer than the search.
    is_plain = isinstance(written, list) and all(isinstance(one, str) for one in written)
    return cast("list[str]", written) if is_plain else microagent.read(TriggerKeys).triggers


def mentioned(text: str, watched: Sequence[tuple[Microagent, Iterable[str]]]) -> Iterator[tuple[Microagent, str]]:
    """Each microagent with the first of its keywords that is in the text, which is searched once for them all."""
    plain = {keyword: _plain(keyword) for _, keywords in watched for keyword in keywords}
    patterns, text, found = list(set(plain.values()) - {""}), f" {_plain(text)} ", set()
    for index, start, end in AhoCorasick(patterns).find_matches_as_indexes(text, overlapping=True):
        if patterns[index] not in found and _stands_alone(text, start, end):
            found.add(patterns[index])
    for microagent, keywords in watched:
        if keyword := next((keyword for keyword in keywords if plain[keyword] in found), None):
            yield microagent, keyword


def _plain(text: str) -> str:
    """Without the differences of letter case, width, composition and spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _stands_alone(text: str, start: int, end: int) -> bool:
    if _joins(text[start - 1], text[start]) or _joins(text[end], text[end - 1]):
        return False
    # `/review` is neither the command `/review-all` nor part of the path `./review` or `/review/a.py`.
    return text[start] != "/" or not (text[start - 1] in "./~<" or LONGER_COMMAND.match(text, end))


def _joins(neighbour: str, edge: str) -> bool:
    if not (neighbour.isalnum() or neighbour == "_" or unicodedata.category(neighbour) in ("Mn", "Mc")):
        return False
    if edge in "+#" and neighbour.isdigit():  # c++17
        return False
    pair = neighbour + edge
    return pair.isascii() or not any(low <= ord(one) <= high for one in pair for low, high in UNSPACED)
