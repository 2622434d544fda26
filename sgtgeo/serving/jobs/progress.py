"""A line now and then on how far a job is."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from sgtgeo.document import Document
from sgtgeo.serving.batches import cost
from sgtgeo.serving.jobs.source import Summary

logger = logging.getLogger(__name__)

# The pause doubles, so that the first estimate comes soon and the log of a long job stays short.
_FIRST_PAUSE, _LONGEST_PAUSE = 5, 60


class Counts(NamedTuple):
    """``words`` are counted between spaces, which costs nearly nothing."""

    documents: int = 0
    words: int = 0
    cost: int = 0

    @classmethod
    def of(cls, documents: Sequence[Document]) -> Counts:
        return cls(len(documents), sum(len(d.text.split()) for d in documents), sum(map(cost, documents)))

    def plus(self, other: Counts) -> Counts:
        return Counts(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))


class Progress:
    """Without a ``summary`` there is no total and no time left. A job that ends in seconds prints nothing."""

    def __init__(self, summary: Summary | None, clock: Callable[[], float] = time.monotonic) -> None:
        self._summary, self._clock = summary, clock
        self._earlier = self._tagged = Counts()
        self._pause = _FIRST_PAUSE
        self._started = self._shown = self._latest = clock()

    def recall(self, counts: Counts) -> None:
        """Count what an earlier run tagged, which says nothing of the speed."""
        self._earlier = self._earlier.plus(counts)

    def start(self, seconds_ago: float = 0) -> None:
        """Say when the tagging began, so that loading does not count. After an ``add`` this has no effect."""
        if not self._tagged.documents:
            self._started = self._shown = self._clock() - seconds_ago
            if self._earlier.documents:
                logger.info("%s", f"going on after {self._earlier.documents:,} documents")

    def add(self, counts: Counts) -> None:
        self._tagged = self._tagged.plus(counts)
        now = self._latest = self._clock()
        if now - self._shown < self._pause:
            return
        self._shown, self._pause = now, min(2 * self._pause, _LONGEST_PAUSE)
        seconds, done = now - self._started, self._earlier.plus(self._tagged)
        total = left = ""
        if self._summary:
            total = f" of {self._summary.documents:,}"
            left = f", {_duration(max(self._summary.cost - done.cost, 0) * seconds / self._tagged.cost)} left"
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
