"""One text as HTML, with a box around each mention."""

import html
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from sgtgeo.view.drawable import Mention

# A browser hides or drops control characters, and UTF-8 cannot hold a lone surrogate.
_UNSHOWABLE = re.compile(r"[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\ud800-\udfff]")

# A box grows with the boxes inside it up to this many levels; more would push the lines too far apart.
_MAX_LEVELS = 5


def escape(text: str) -> str:
    """``text`` for an element or a quoted attribute. What cannot be shown becomes U+FFFD."""
    return html.escape(_UNSHOWABLE.sub("\ufffd", text)).replace("\r", "&#13;")


@dataclass(frozen=True)
class Mark:
    """A mention and how to draw it.

    Attributes:
        tag: Printed at the box's end, before the score.
        hue: In OKLCH degrees.
        style: A class of ``view.css``, if any.
        group: The number of its entity, from 1; 0 where entities are not listed.
    """

    entity: Mention
    tag: str
    hue: int
    style: str = ""
    group: int = 0


@dataclass
class _Box:
    """A mention, or a piece of one that is discontinuous or crosses another."""

    number: int
    start: int
    end: int
    levels_inside: int = 0


def marked_text(text: str, marks: Sequence[Mark]) -> str:
    """An element that holds ``text``, and a ``<small>`` with the tag and score at the end of each mention.

    The text is cut into ``<span data-at=offset>`` runs wherever a mention or an attended range starts or
    ends, so that the script can light a range without counting characters.
    """
    cuts = {0, len(text)}
    for mark in marks:
        cuts.update(at for piece in mark.entity.pieces for at in piece)
        cuts.update(at for a, b, _ in mark.entity.attention for at in (a, b) if 0 <= at <= len(text))
    events = list(_nest(marks, sorted(cuts)))
    parts, closings = [], []
    for event in events:
        if isinstance(event, _Box):
            opening, closing = _tags(event, marks[event.number])
            parts.append(opening)
            closings.append(closing)
        elif event is None:
            parts.append(closings.pop())
        else:
            parts.append(f'<span data-at="{event.start}">{escape(text[event])}</span>')
    levels = max((event.levels_inside for event in events if isinstance(event, _Box)), default=0)
    return f'<div class="sgtgeo-text" dir="auto" style="--levels:{levels}">{"".join(parts)}</div>'


def _nest(marks: Sequence[Mark], cuts: list[int]) -> Iterator[_Box | slice | None]:
    """In reading order: a box opens, a run of text, or ``None`` as the innermost box closes.

    Of two mentions that cross, the later is closed where the earlier ends, and opened again.
    """
    due: dict[int, list[_Box]] = defaultdict(list)
    for number, mark in enumerate(marks):
        for start, end in mark.entity.pieces:
            due[start].append(_Box(number, start, end))
    stack: list[_Box] = []
    for at, following in pairwise(cuts):
        for box in sorted(due.pop(at, []), key=lambda box: (-box.end, box.number)):
            if stack and box.end > stack[-1].end:
                due[stack[-1].end].append(_Box(box.number, stack[-1].end, box.end))
                box.end = stack[-1].end
            stack.append(box)
            yield box
        yield slice(at, following)
        while stack and stack[-1].end == following:
            levels = min(stack.pop().levels_inside + 1, _MAX_LEVELS)
            if stack:
                stack[-1].levels_inside = max(stack[-1].levels_inside, levels)
            yield None


def _tags(box: _Box, mark: Mark) -> tuple[str, str]:
    entity = mark.entity
    pieces = entity.pieces
    is_first, is_last = box.start == pieces[0][0], box.end == pieces[-1][1]
    score = "" if entity.score is None else f" {entity.score:.2f}"
    classes = [mark.style, "" if is_first else "sgtgeo-resumes", "" if is_last else "sgtgeo-continues"]
    attributes = {
        "data-mention": str(box.number),
        "style": f"--hue:{mark.hue};--inside:{box.levels_inside}",
        "title": f"{mark.tag}{score and ', score'}{score}, characters {entity.start}-{entity.end}",
        "class": " ".join(filter(None, classes)),
        "data-type": entity.label,
        "data-group": str(mark.group or ""),
    }
    if is_first:
        attention = [[int(start), int(end), round(float(weight), 4)] for start, end, weight in entity.attention]
        attributes["tabindex"] = "0"
        attributes["data-attention"] = json.dumps(attention, separators=(",", ":")) if attention else ""
    opening = "<mark" + "".join(f' {name}="{escape(value)}"' for name, value in attributes.items() if value) + ">"
    return opening, f"<small>{escape(mark.tag + score)}</small></mark>" if is_last else "</mark>"
