"""What a view needs of a document. ``sgtgeo.Document`` has it, and draws itself through this package."""

from collections.abc import Sequence
from typing import Protocol


class Mention(Protocol):
    @property
    def start(self) -> int: ...
    @property
    def end(self) -> int: ...
    @property
    def label(self) -> str: ...
    @property
    def score(self) -> float | None: ...
    @property
    def pieces(self) -> Sequence[tuple[int, int]]: ...
    @property
    def attention(self) -> Sequence[tuple[int, int, float]]: ...


class Drawable(Protocol):
    text: str
    id: str | None

    @property
    def labelled(self) -> bool: ...
    @property
    def entities(self) -> Sequence[Mention]: ...
    def groups(self) -> Sequence[Sequence[Mention]]: ...
