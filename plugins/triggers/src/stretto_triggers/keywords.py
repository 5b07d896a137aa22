"""Fires a microagent when one of its keywords stands as a whole word in what a person wrote."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import cast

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
    """Each microagent with the first of its keywords that is in the text."""
    words = Words(text)
    for microagent, keywords in watched:
        if keyword := next(filter(words.has, keywords), None):
            yield microagent, keyword


class Words:
    """A text, split once, so that nearly every keyword is decided without searching it."""

    def __init__(self, text: str) -> None:
        self._text = text = f" {_plain(text)} "
        self._letters = set(filter(_is_letter, characters := set(text)))
        self._spaced = {ord(one): one if one in self._letters or one == " " else f" {one} " for one in characters}
        pieces = self._split(text)
        self._pieces, self._pairs = set(pieces), set(pairwise(pieces))

    def has(self, keyword: str) -> bool:
        pieces = self._split(keyword := _plain(keyword))
        if not (pieces and pieces[0] in self._pieces and self._pairs.issuperset(pairwise(pieces))):
            return False
        if self._letters.issuperset(keyword):
            return True
        start = 0
        while (start := self._text.find(keyword, start + 1)) > 0:
            if self._stands_alone(start, start + len(keyword)):
                return True
        return False

    def _split(self, text: str) -> list[str]:
        """Into words, and single characters of any other kind."""
        return text.translate(self._spaced).split()

    def _stands_alone(self, start: int, end: int) -> bool:
        text = self._text
        if self._joins(text[start - 1], text[start]) or self._joins(text[end], text[end - 1]):
            return False
        # `/review` is neither the command `/review-all` nor part of the path `./review` or `/review/a.py`.
        return text[start] != "/" or not (text[start - 1] in "./~<" or LONGER_COMMAND.match(text, end))

    def _joins(self, neighbour: str, edge: str) -> bool:
        versioned = edge in "+#" and neighbour.isdigit()  # c++17
        return neighbour in self._letters and not (versioned or _is_unspaced(edge))


def _plain(text: str) -> str:
    """Without the differences of letter case, width, composition and spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _is_letter(character: str) -> bool:
    in_words = character.isalnum() or character == "_" or unicodedata.category(character) in ("Mn", "Mc")
    return in_words and not _is_unspaced(character)


def _is_unspaced(character: str) -> bool:
    return any(low <= ord(character) <= high for low, high in UNSPACED)
