"""The merge queue: each change is checked on top of those ahead of it, and they land one at a time.

Working ahead is the same idea: a task that was started on another's change `needs` it, and so stands behind it.
"""

import asyncio
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ccloop.loop.branch import UserBranch
from ccloop.loop.merging import Version, stack
from ccloop.system.bell import Bell


@dataclass(eq=False)
class Place:
    attempt: str
    needs: set[str]
    paths: Collection[str]
    is_approved: Callable[[], bool]
    # What the change was last put on, and what that gave; None if it conflicts or fails there.
    onto: Version | None = None
    result: Version | None = None


class MergeQueue:
    def __init__(self, branch: UserBranch, tip: Version, bell: Bell) -> None:
        self.tip = tip
        self.landing = asyncio.Lock()
        # For each attempt under way, oldest first: those that must land before it, and its latest change.
        self.needs: dict[str, set[str]] = {}
        self.offered: dict[str, tuple[Version, Version]] = {}
        # Attempts whose base holds a version of another task's work that has been revised since.
        self.outdated: set[str] = set()
        self._branch = branch
        self._bell = bell
        self._line: list[Place] = []
        # Oldest first: the paths that each attempt is resolving a conflict in.
        self._reserved: dict[str, set[str]] = {}

    def offer(self, attempt: str, base: Version, head: Version) -> None:
        if attempt in self.offered and self.offered[attempt][1].tree != head.tree:
            self.outdated |= {other for other, needs in self.needs.items() if attempt in needs}
        self.offered[attempt] = (base, head)

    def forget(self, attempt: str) -> None:
        for each in (self.needs, self.offered, self._reserved):
            each.pop(attempt, None)
        self.outdated.discard(attempt)
        self._bell.ring()

    def reserve(self, place: Place, conflicts: Collection[str]) -> None:
        """Others that touch these paths wait until the task has ended, or it would conflict with each of them in turn.

        After a second conflict, that goes for all its paths.
        """
        again = place.attempt in self._reserved
        self._reserved.setdefault(place.attempt, set()).update(conflicts, place.paths if again else ())

    async def base_for(self, attempt: str) -> Version | None:
        """Where a task starts: the branch with the changes that it needs on top. None if those do not fit together."""
        version = await self.refresh()
        self.outdated.discard(attempt)
        if not self.needs[attempt] <= self.offered.keys():
            return None
        for base, head in [self.offered[each] for each in self.needs if each in self.needs[attempt]]:
            stacked, _ = await stack(self._branch.git, base, head, version)
            if stacked is None:
                return None
            version = stacked
        return version

    async def refresh(self) -> Version:
        """Notice the user's own commits."""
        async with self.landing:
            self.move_tip(await self._branch.tip())
        return self.tip

    def move_tip(self, tip: Version, landed: Place | None = None) -> None:
        if landed:
            self._line.remove(landed)
            self._reserved.pop(landed.attempt, None)
            for needs in self.needs.values():
                needs.discard(landed.attempt)
        if tip != self.tip:
            self.tip = tip
            self._bell.ring()

    @contextmanager
    def joined(self, attempt: str, paths: Collection[str], is_approved: Callable[[], bool]) -> Iterator[Place]:
        place = Place(attempt, self.needs[attempt], paths, is_approved)
        # A revised task comes back behind those that were built on it, which must then go behind it again.
        moved = [place]
        for each in self._line:
            if any(other.attempt in each.needs for other in moved):
                moved.append(each)
        self._line = [each for each in self._line if each not in moved] + moved
        self._bell.ring()
        try:
            yield place
        finally:
            if place in self._line:
                self._line.remove(place)
            self._bell.ring()

    def put(self, place: Place, onto: Version, result: Version | None) -> None:
        place.onto, place.result = onto, result
        self._bell.ring()

    def ground(self, place: Place) -> Version | None:
        """The branch as it will be if all goes well ahead of `place`; None while that is being worked out."""
        version = self.tip
        stacked: set[str] = set()
        for each in self._line:
            ready = each.needs <= stacked and not self._held_back_by(each)
            if each is place:
                return version if ready else None
            if not ready:
                continue
            if each.onto is None or each.onto.tree != version.tree:
                return None
            if each.result:
                version = each.result
                stacked.add(each.attempt)
        return None

    def _held_back_by(self, place: Place) -> str | None:
        for attempt, paths in self._reserved.items():
            if attempt == place.attempt:
                break
            if not paths.isdisjoint(place.paths):
                return attempt
        return None

    def ahead_of(self, attempt: str) -> set[str]:
        """The attempts that this one waits for."""
        ahead = set(self.needs[attempt])
        for index, place in enumerate(self._line):
            if place.attempt == attempt:
                holder = self._held_back_by(place)
                ahead |= {holder} if holder else {each.attempt for each in self._line[:index]}
        return ahead

    def has_shifted(self, place: Place) -> bool:
        """What `place` was put on is no longer what it would land on."""
        ground = self.ground(place)
        if ground is None:
            return bool(self._held_back_by(place) or place.needs - {each.attempt for each in self._line if each.result})
        return place.onto is None or ground.tree != place.onto.tree

    def is_next(self, place: Place) -> bool:
        first = next((each for each in self._line if not each.needs and not self._held_back_by(each)), None)
        return first is place and not self.has_shifted(place)

    def could_overtake(self, place: Place) -> bool:
        return self._approved_first().index(place) < self._line.index(place)

    def overtake(self) -> None:
        """Put the changes that are approved ahead of those still under review. All that move are verified again."""
        self._line = self._approved_first()
        self._bell.ring()

    def _approved_first(self) -> list[Place]:
        front: list[Place] = []
        back: list[Place] = []
        for each in self._line:
            passes = each.is_approved() and not any(other.attempt in each.needs for other in back)
            (front if passes else back).append(each)
        return front + back
