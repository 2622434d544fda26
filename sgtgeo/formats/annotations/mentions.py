"""Mentions as a file states them, checked against the text and repaired where only one reading fits."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sgtgeo.document import Document, Entity, Range
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats.annotations.labelling import settle
from sgtgeo.formats.plumbing.source import Source, shown
from sgtgeo.schema import LabelSource, group_and_meta, take_label_source
from sgtgeo.text.words import is_inside_word, without_blanks

UNTYPED = "Entity"
Pieces = tuple[Range, ...]
Reading = Callable[[int], int]
"""Turns a file's offset into one in code points, or into -1 if it falls on no character."""


@dataclass(frozen=True, slots=True)
class Mention:
    """``pieces`` holds one range, or several if discontinuous; ``text`` is what the file says they cover."""

    line: int
    pieces: Pieces
    label: str
    text: str | None = None
    score: float | None = None
    attention: tuple[tuple[int, int, float], ...] = ()
    meta: dict[str, Any] = field(default_factory=dict, compare=False)


def build_document(
    source: Source,
    line: int | None,
    text: str,
    mentions: Sequence[Mention],
    *,
    readings: Sequence[Reading] = (),
    label_source: LabelSource | None = None,
    may_be_unopened: bool = False,
    **fields: Any,
) -> Document:
    """A document with these mentions.

    Args:
        readings: The format's own ways of getting offsets wrong.
        label_source: What the format itself says. It overrules a field of that name among ``meta``.
        may_be_unopened: As for ``settle``.
    """
    stated = take_label_source(fields.get("meta", {}))
    stated = label_source or stated
    if source.options.text_only:
        mentions, fields["labelled"] = (), False
    entities = []
    if mentions:
        check_total_size(source, line, text, mentions)
        mentions = _with_exclusive_ends(source, line, text, mentions)
        if not fields.get("words") and all(mention.text is None for mention in mentions):
            mentions = _on_words(source, line, text, mentions)
        entities = [_entity(m, text) for m in _trimmed(source, text, _placed(source, text, mentions, readings))]
    try:
        document = Document(text, entities, label_source=stated, **fields)
    except SgtgeoError as error:
        raise source.error(line, str(error)) from None
    settle(source, line, document, is_stated=stated is not None, may_be_unopened=may_be_unopened)
    if repeats := len(entities) - len(document.entities):
        kept = {entity.key: entity.meta for entity in document.entities}
        differing = sum(entity.meta not in ({}, kept[entity.key]) for entity in entities)
        source.count(line, "repeated mention", "kept once", repeats - differing)
        source.count(line, "repeated mention", "kept once, with only the first one's other fields", differing)
    return document


def check_total_size(source: Source, line: int | None, text: str, mentions: Sequence[Mention]) -> None:
    """Each entity holds a copy of its text, so a few offsets can stand for gigabytes."""
    spans = (mention.pieces[-1][1] - mention.pieces[0][0] for mention in mentions)
    source.check_size(sum(max(0, min(span, len(text))) for span in spans), line)


def unit_readings(text: str, *, utf8: bool = True) -> Iterator[Reading]:
    """Offsets that count UTF-8 bytes, UTF-16 units or composed accents, or line ends of the other kind."""
    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), dtype="<u4")
    one = np.ones(len(codes), dtype=np.int8)
    units = [one]
    if utf8 and not text.isascii():
        units.append(one + (codes > 0x7F) + (codes > 0x7FF) + (codes > 0xFFFF))
    if (codes > 0xFFFF).any():
        units.append(one + (codes > 0xFFFF))
    if not unicodedata.is_normalized("NFC", text):
        units.append(one - ((codes >= 0x300) & (codes < 0x370)))
    line_ends = np.flatnonzero(codes == ord("\n"))
    after_return = (line_ends > 0) & (codes[line_ends - 1] == ord("\r"))
    for widths in units:
        if widths is not one:
            yield _by_widths(widths)
        if len(line_ends):
            other_ends = widths.copy()
            other_ends[line_ends] = np.where(after_return, 0, 2)
            yield _by_widths(other_ends)


def utf16_reading(text: str) -> Reading:
    return _by_widths(np.array([1 + (character > "\uffff") for character in text], dtype=np.int8))


def located(source: Source, line: int, text: str, name: str, label: str, meta: dict[str, Any]) -> list[Mention]:
    """A mention at each place where ``name`` stands as whole words, with any white space between them."""
    pattern = r"\s+".join(map(re.escape, name.split()))
    places = [match.span(1) for match in re.finditer(f"(?=({pattern}))", text) if pattern]
    whole = [place for place in places if not any(is_inside_word(text, at) for at in place)]
    if not whole:
        outcome = "given without offsets left out, as the text lacks it"
        source.tally.add("mention", outcome, f"{source.place(line)}, {shown(name)}")
        # Spelt otherwise, it may well be there.
        source.lost_mentions |= bool(pattern and re.search(pattern, text, re.IGNORECASE))
    return [Mention(line, (place,), label, text[slice(*place)], meta=meta) for place in whole]


def moved(mention: Mention, reading: Reading) -> Mention:
    return replace(mention, pieces=tuple((reading(start), reading(end)) for start, end in mention.pieces))


def _by_widths(widths: NDArray[np.int8]) -> Reading:
    offsets = np.concatenate([[0], widths.cumsum(dtype=np.int64)])

    def reading(offset: int) -> int:
        # The last match, because an offset after two characters that counted as one lies after both.
        index = bisect_right(offsets, offset, key=int) - 1
        return index if index >= 0 and int(offsets[index]) == offset else -1

    return reading


def _with_exclusive_ends(source: Source, line: int | None, text: str, mentions: Sequence[Mention]) -> Sequence[Mention]:
    """Ends are inclusive if mentions are quoted, under whatever name, with the character there, and none without."""
    longer, quoted = [], []
    for mention in mentions:
        (start, end), quotes = mention.pieces[0], [mention.text] if mention.text else list(mention.meta.values())
        if mention.pieces[1:] or not 0 <= start <= end < len(text) or (start < end and text[start:end] in quotes):
            return mentions
        longer.append(replace(mention, pieces=((start, end + 1),)))
        quoted += [text[end]] * (text[start : end + 1] in quotes)
    # A quote may differ from its offsets in punctuation alone.
    if not (source.learnt.get("inclusive") or (2 * len(quoted) >= len(longer) and any(map(str.isalnum, quoted)))):
        return mentions
    source.learnt["inclusive"] = True
    source.count(line, "mention", "read with an inclusive end, as the quoted text shows", len(longer))
    return longer


def _on_words(source: Source, line: int | None, text: str, mentions: Sequence[Mention]) -> Sequence[Mention]:
    """Where no mention is quoted, word boundaries tell whether the offsets count other units, as browsers do."""
    if all(_cuts_no_word(text, mention) for mention in mentions):
        return mentions
    options = {tuple(moved(m, reading) for m in mentions) for reading in unit_readings(text, utf8=False)}
    fitting = [
        option
        for option in options
        if all(_cuts_no_word(text, m) and without_blanks(text, m.pieces) == m.pieces for m in option)
    ]
    if len(fitting) != 1:
        is_habit = all(_in_range(text, mention) and not _cuts_no_word(text, mention) for mention in mentions)
        outcome = "read with every mention cutting a word; check that offsets count from 0 and ends are exclusive"
        source.count(line, "document", outcome, is_habit)
        return mentions
    changed = sum(before != after for before, after in zip(mentions, fitting[0], strict=True))
    source.count(line, "mention", "moved to the only offsets that fit whole words", changed)
    return fitting[0]


def _cuts_no_word(text: str, mention: Mention) -> bool:
    return _in_range(text, mention) and not any(is_inside_word(text, at) for piece in mention.pieces for at in piece)


def _placed(source: Source, text: str, mentions: Sequence[Mention], own: Sequence[Reading]) -> Iterator[Mention]:
    suspect = any(mention.text is not None and not fits(text, mention) for mention in mentions)
    readings = [*unit_readings(text), *own] if suspect else []
    # A reading that explains every mention also moves those that fit where they stand only by chance.
    unanimous = [reading for reading in readings if all(fits(text, moved(m, reading)) for m in mentions)]
    for mention in mentions:
        options = {moved(mention, reading) for reading in unanimous or readings}
        repairs = [option for option in options if fits(text, option)]
        if not mention.label.strip():
            source.bad_mention(mention.line, f"mention {_offsets(mention)} has no label")
        elif fits(text, mention) and (mention in repairs or not unanimous or len(repairs) > 1):
            yield mention
        elif len(repairs) == 1 and (unanimous or mention.text is not None):
            source.count(mention.line, "mention", "moved to the only offsets that fit the quoted text")
            yield repairs[0]
        elif not _in_range(text, mention):
            source.bad_mention(
                mention.line,
                f"mention {_offsets(mention)} is not a range in a text of {len(text):,} characters",
            )
        elif _letters(_covered(text, mention)) == _letters(mention.text or ""):
            source.count(mention.line, "mention", "kept in place, though quoted with other spaces or punctuation")
            yield mention
        else:
            source.bad_mention(
                mention.line,
                f"mention {_offsets(mention)} is {shown(mention.text)}, but the text there is "
                f"{shown(_covered(text, mention))}" + (", and several repairs fit" if repairs else ""),
            )


def _trimmed(source: Source, text: str, mentions: Iterable[Mention]) -> Iterator[Mention]:
    """No word starts or ends with a blank, so no prediction could match a mention that does."""
    for mention in mentions:
        pieces = without_blanks(text, mention.pieces)
        if pieces == mention.pieces:
            yield mention
        elif pieces:
            source.count(mention.line, "mention", "trimmed of spaces at either end")
            yield replace(mention, pieces=pieces)
        else:
            source.count(mention.line, "mention", "of nothing but spaces left out")


def _in_range(text: str, mention: Mention) -> bool:
    if len(mention.pieces) == 1:
        return 0 <= mention.pieces[0][0] < mention.pieces[0][1] <= len(text)
    return all(0 <= start < end <= len(text) for start, end in mention.pieces) and all(
        before[1] <= after[0] for before, after in pairwise(mention.pieces)
    )


def fits(text: str, mention: Mention) -> bool:
    if not _in_range(text, mention):
        return False
    if mention.text is None or mention.text == text[mention.pieces[0][0] : mention.pieces[-1][1]]:
        return True
    return on_one_line(mention.text) == on_one_line(_covered(text, mention))


def on_one_line(text: str) -> str:
    """A mention as the formats made of lines and tabs quote it."""
    return re.sub(r"\r\n|[\r\n\t]", " ", text)


def _covered(text: str, mention: Mention) -> str:
    return " ".join(text[start:end] for start, end in mention.pieces)


def _letters(text: str) -> str:
    return "".join(char for char in unicodedata.normalize("NFC", text) if unicodedata.category(char)[0] in "LNM")


def _offsets(mention: Mention) -> str:
    return ";".join(f"{start}-{end}" for start, end in mention.pieces[:5])


def _entity(mention: Mention, text: str) -> Entity:
    pieces = mention.pieces
    return Entity(
        pieces[0][0],
        pieces[-1][1],
        mention.label,
        text[pieces[0][0] : pieces[-1][1]],
        score=mention.score,
        fragments=pieces if len(pieces) > 1 else (),
        attention=mention.attention,
        **group_and_meta(mention.meta, mention.score),
    )
