"""Finding each task again after the user has edited the list."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from itertools import pairwise

from ccloop.tasks.fields import is_field
from ccloop.tasks.likeness import compare, plain, words
from ccloop.tasks.model import Task
from ccloop.tasks.todo import Todo

_TICK = re.compile(r"\[[xX]?\]")
# Up to this many pairs of changed tasks, every pair is compared; past it, only the likely ones.
_ALL_PAIRS = 2_500
_RARE = 6


class _Seen:
    """A task with all that can tell it from another of the same title."""

    def __init__(self, task: Task, todo: Todo) -> None:
        self.task = task
        self.title = plain(task.title)
        self.body = _unticked(task.body)
        self.place = todo.place(task.id)
        self.above: _Seen | None = None
        self.below: _Seen | None = None

    @cached_property
    def words(self) -> frozenset[str]:
        return words(self.title)

    @property
    def has_own_notes(self) -> bool:
        """Its body is more than settings, and more than the steps that every task has."""
        repeated = any(other and other.body == self.body for other in (self.above, self.below))
        return not repeated and not all(map(is_field, self.body.splitlines()))

    @property
    def neighbours(self) -> tuple[str, str]:
        return self.above.title if self.above else "", self.below.title if self.below else ""


# What tasks of one title may have in common, surest first. None says that the clue is no use for this task.
_CLUES: tuple[Callable[[_Seen], Hashable], ...] = (
    lambda seen: (seen.place, seen.body, seen.task.label, seen.task.done),
    lambda seen: (seen.place, seen.body, seen.task.label),
    lambda seen: (seen.place, seen.body),
    lambda seen: (seen.body, seen.task.label) if seen.body or seen.task.label else None,
    lambda seen: seen.body or None,
    lambda seen: (seen.place, seen.task.done),
    lambda seen: (seen.place, seen.neighbours),
    lambda seen: (seen.place, seen.neighbours[1]) if seen.below else None,
    lambda seen: (seen.place, seen.neighbours[0]) if seen.above else None,
    lambda seen: seen.place,
    lambda seen: seen.task.label or None,
    lambda seen: seen.neighbours,
    lambda seen: seen.neighbours[1] or None,
    lambda seen: seen.neighbours[0] or None,
)


def follow(old: Todo, new: Todo) -> dict[str, str]:
    """Old id -> new id, for each task that is still there, however moved or reworded."""
    # A ticked box inside a done task is in `by_id` alone, and must not be taken for an open one of the same title.
    inside = new.by_id.keys() - {task.id for task in new.tasks}
    stayed = {
        task_id
        for task_id in inside & old.by_id.keys()
        if _has_stayed(task_id, old, new) and _unticked(old.by_id[task_id].body) == _unticked(new.by_id[task_id].body)
    }
    matching = _Matching([seen for seen in _survey(old) if seen.task.id not in stayed], _survey(new))
    for clue in _CLUES:
        matching.pair_same_titles(clue, only_if_even=True)
    # Nothing tells the rest apart.
    matching.pair_same_titles(lambda seen: (seen.place, seen.task.done), only_if_even=False)
    matching.pair_same_titles(lambda seen: seen.place, only_if_even=False)
    matching.pair_same_titles(lambda seen: seen.task.done, only_if_even=False)
    matching.pair_same_titles(lambda seen: True, only_if_even=False)
    matching.pair_reworded()
    found = {before.task.id: after.task.id for before, after in matching.pairs.items()}
    for task_id in (old.by_id.keys() & new.by_id.keys()) - found.keys() - set(found.values()):
        if _has_stayed(task_id, old, new):
            found[task_id] = task_id
    return found


def _unticked(body: str) -> str:
    return _TICK.sub("[ ]", body)


def _has_stayed(task_id: str, old: Todo, new: Todo) -> bool:
    return old.by_id[task_id].title == new.by_id[task_id].title and old.place(task_id) == new.place(task_id)


def same_task(title: str, other_title: str) -> bool:
    """True if words were only added, only dropped or respelled, or if few of many were changed.

    In doubt the answer is no: starting a task anew costs time, but mixing two up lands the wrong work.
    """
    return plain(title) == plain(other_title) or compare(words(title), words(other_title)).convincing


def _survey(todo: Todo) -> list[_Seen]:
    tasks = [_Seen(task, todo) for task in todo.tasks]
    for above, below in pairwise(tasks):
        above.below, below.above = below, above
    return tasks


class _Matching:
    def __init__(self, old: list[_Seen], new: list[_Seen]) -> None:
        # Those not paired yet, in file order.
        self._old, self._new = dict.fromkeys(old), dict.fromkeys(new)
        self._kept_titles = {seen.title for seen in old} & {seen.title for seen in new}
        self.pairs: dict[_Seen, _Seen] = {}

    def pair_same_titles(self, clue: Callable[[_Seen], Hashable], only_if_even: bool) -> None:
        """Pair in file order the tasks with the same title and clue; `only_if_even`, where both lists have as many."""
        olds, news = (
            _index(
                (seen, [(seen.title, key)])
                for seen in side
                if seen.title in self._kept_titles and (key := clue(seen)) is not None
            )
            for side in (self._old, self._new)
        )
        for key, befores in olds.items():
            afters = news.get(key, [])
            if len(befores) == len(afters) or not only_if_even:
                for before, after in zip(befores, afters, strict=False):
                    if not _namesakes(before, after):
                        self._pair(before, after)

    def pair_reworded(self) -> None:
        by_word = _index((seen, [*seen.words, ("label", seen.task.label)]) for seen in self._new) if self._old else {}
        scored = []
        for before in self._old:
            for after in self._candidates(before, by_word):
                if _reworded(before, after):
                    score = compare(before.words, after.words).score
                    rank = (score, before.task.label == after.task.label, before.place == after.place)
                    scored.append((rank, before, after))
        for _, before, after in sorted(scored, key=lambda each: each[0], reverse=True):
            if before in self._old and after in self._new:
                self._pair(before, after)

    def _candidates(self, before: _Seen, by_word: dict[Hashable, list[_Seen]]) -> Iterable[_Seen]:
        if len(self._old) * len(self._new) <= _ALL_PAIRS:
            return self._new
        keys: list[Hashable] = [("label", before.task.label), *sorted(before.words)]
        rare = sorted((by_word[key] for key in keys if 0 < len(by_word.get(key, ())) <= _RARE), key=len)
        return dict.fromkeys(seen for holders in rare[:2] for seen in holders)

    def _pair(self, before: _Seen, after: _Seen) -> None:
        self.pairs[before] = after
        del self._old[before], self._new[after]


def _index(keyed: Iterable[tuple[_Seen, Iterable[Hashable]]]) -> dict[Hashable, list[_Seen]]:
    index = defaultdict(list)
    for seen, keys in keyed:
        for key in keys:
            index[key].append(seen)
    return index


def _namesakes(before: _Seen, after: _Seen) -> bool:
    """Two tasks that share only a title, such as "Write tests", in another place and with another text under it."""
    if before.place == after.place or not before.body or not after.body or before.body == after.body:
        return False
    return compare(words(before.body), words(after.body)).score < 0.5


def _reworded(before: _Seen, after: _Seen) -> bool:
    likeness = compare(before.words, after.words)
    vouched = (before.task.label and before.task.label == after.task.label) or (
        before.body == after.body and before.has_own_notes
    )
    if not (likeness.convincing or (vouched and likeness.telling >= 2 and likeness.score >= 0.5)):
        return False
    if _namesakes(before, after):
        return False
    # In a series ("Test case 1", "Test case 2") a swapped word makes another member, not a rewording.
    return not likeness.swaps_words or all(
        compare(seen.words, other.words).score < likeness.score
        for seen in (before, after)
        for other in (seen.above, seen.below)
        if other
    )
