"""The `args` of an agent's settings, option by option."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Option:
    words: tuple[str, ...]

    @property
    def flag(self) -> str:
        first = self.words[0]
        return first.partition("=")[0] if first.startswith("--") else first[:2]

    @property
    def value(self) -> str:
        """Alike for `-m x`, `-mx` and `--model=x`."""
        return self.words[0].removeprefix(self.flag).removeprefix("=") or " ".join(self.words[1:])


def parse_options(args: Iterable[str]) -> list[Option]:
    groups: list[list[str]] = []
    for word in args:
        if word.startswith("-") or not groups:
            groups.append([])
        groups[-1].append(word)
    return [Option(tuple(group)) for group in groups]


def words_of(options: Iterable[Option]) -> list[str]:
    return [word for option in options for word in option.words]
