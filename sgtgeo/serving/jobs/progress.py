"""A line now and then on how far a job is."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from sgtgeo.document import Document
from sgtgeo.serving.batches import weight
from sgtgeo.serving.jobs.source import Survey

logger = logging.getLogger(__name__)

# The pause doubles, so that the first estimate comes soon and the log of a long job stays short.
_FIRST_PAUSE, _LONGEST_PAUSE = 5, 60


class Amount(NamedTuple):
    """``words`` are counted between spaces, which costs nearly nothing."""

    documents: int = 0
    words: int = 0
    weight: int = 0

    @classmethod
    def of(cls, documents: Sequence[Document]) -> Amount:
        return cls(len(documents), sum(len(d.text.split()) for d in documents), sum(map(weight, documents)))

    def plus(self, other: Amount) -> Amount:
        return Amount(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))


class Progress:
    """Without a ``survey`` there is no total and no time left. A job that ends in seconds prints nothing."""

    def __init__(self, survey: Survey | None, clock: Callable[[], float] = time.monotonic) -> None:
        self._survey, self._clock = survey, clock
        self._earlier = self._tagged = Amount()
        self._pause = _FIRST_PAUSE
        self._started = self._shown = self._latest = clock()

    def recall(self, amount: Amount) -> None:
        """Count what an earlier run tagged, which says nothing of the speed."""
        self._earlier = self._earlier.plus(amount)

    def start(self, seconds_ago: float = 0) -> None:
        """Say when the tagging began, so that loading does not count. After an ``add`` this has no effect."""
        if not self._tagged.documents:
            self._started = self._shown = self._clock() - seconds_ago

    def add(self, amount: Amount) -> None:
        self._tagged = self._tagged.plus(amount)
        now = self._latest = self._clock()
        if now - self._shown < self._pause:
            return
        self._shown, self._pause = now, min(2 * self._pause, _LONGEST_PAUSE)
        seconds, done = now - self._started, self._earlier.plus(self._tagged)
        total = left = ""
        if self._survey:
            total = f" of {self._survey.documents:,}"
            left = f", {_duration(max(self._survey.weight - done.weight, 0) * seconds / self._tagged.weight)} left"
        rate = self._tagged.words / seconds
        logger.info("%s", f"{done.documents:,}{total} documents, {rate:,.0f} words a second{left}")

    def finish(self) -> None:
        if self._pause > _FIRST_PAUSE:
            seconds, tagged = self._latest - self._started, self._tagged
            rate = f"{tagged.words / seconds:,.0f} words a second"
            logger.info("%s", f"tagged {tagged.documents:,} documents in {_duration(seconds)}, {rate}")


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min {rest} s" if minutes else f"{rest} s"
