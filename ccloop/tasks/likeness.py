"""Whether two titles are one task in other words."""

import re
import unicodedata
from difflib import SequenceMatcher

from msgspec import Struct

# Chinese and Japanese have no spaces: pairs of ideographs and runs of katakana stand in for words.
_WORD = re.compile(r"(?=([一-鿿]{2}))|([ァ-ー]+|[^\W一-鿿ぁ-ー]+(?:[./][^\W一-鿿ぁ-ー]+)*)")
_FILLERS = frozenset(("a", "an", "the", "to", "of", "for", "in", "on", "and", "with", "please", "new", "also", "its"))
_MAKE = "add"
_MAKING = frozenset((_MAKE, "create", "build", "implement", "write", "make", "introduce"))
_MAX_WORDS = 60


class Likeness(Struct, frozen=True):
    shared: int
    # Words that only the one title has, and only the other.
    dropped: int
    added: int
    # The shared words, but for a verb such as "add".
    telling: int

    @property
    def score(self) -> float:
        return 2 * self.shared / (2 * self.shared + self.dropped + self.added or 1)

    @property
    def swaps_words(self) -> bool:
        return bool(self.dropped and self.added)

    @property
    def convincing(self) -> bool:
        if self.swaps_words:
            # In a short title one word is the whole difference: "Add a login page", "Add a logout page".
            return self.shared >= 4 and self.score >= 0.7
        return self.telling > 0 and (self.shared >= 2 or self.score >= 0.5)


def plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def words(title: str) -> frozenset[str]:
    found = [pair or word for pair, word in _WORD.findall(plain(title))][:_MAX_WORDS]
    # A last "a" is a name, as in "Add part A".
    kept = [word for word in found[:-1] if word not in _FILLERS] + found[-1:]
    return frozenset(_MAKE if word in _MAKING else word for word in kept)


def compare(first: frozenset[str], second: frozenset[str]) -> Likeness:
    shared, added = set(first & second), set(second - first)
    for word in sorted(first - second):
        if twin := next((other for other in sorted(added) if _respelled(word, other)), None):
            added.remove(twin)
            shared.add(word)
    return Likeness(len(shared), len(first) - len(shared), len(added), len(shared - {_MAKE}))


def _respelled(word: str, other: str) -> bool:
    """A typo or another ending; not `test1` and `test2`, nor `install` and `uninstall`."""
    if word[0] != other[0] or not (word + other).isalpha() or not 4 <= max(len(word), len(other)) <= 30:
        return False
    return sorted(word) == sorted(other) or SequenceMatcher(None, word, other).ratio() > 0.8
