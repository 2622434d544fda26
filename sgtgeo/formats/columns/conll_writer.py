"""Writing CoNLL: a token, a tab and an IOB2 tag on each line."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

from sgtgeo.document import Document, Range
from sgtgeo.formats.annotations.fitting import fitted_label
from sgtgeo.formats.annotations.tags import NO_TAG, STACKED
from sgtgeo.formats.plumbing.tally import Tally
from sgtgeo.text import segment

_FORBIDDEN_IN_LABELS = rf"\s|{STACKED.pattern}"
# A token may hold spaces, since tabs separate the columns, but it must be visible and fit on a line.
_TOKEN = re.compile(r"[^\s\ufeff](?:[^\t\r\n]*\S)?")
# No line or column is added, so that the file still lines up with the gold one.
_STARTS = {
    "people": "-DOCSTART-\tO",
    "partial": "-DOCSTART-partial\tO",
    "model": "-DOCSTART-model\tO",
    "none": f"-DOCSTART-\t{NO_TAG}",
}


def write(documents: Iterable[Document], tally: Tally) -> Iterator[str]:
    for document in documents:
        words, sentence_starts = _split(document, tally)
        tags = _tags(document, words, tally) if document.labelled else [NO_TAG] * len(words)
        tally.add("document", f"not labelled, so written with {NO_TAG} for tags", document.id, not document.labelled)
        lines = [_STARTS[document.label_source]]
        for index, ((start, end), tag) in enumerate(zip(words, tags, strict=True)):
            if index in sentence_starts and tag.startswith("I-"):
                tally.add("sentence", "joined to the one before to keep a mention whole", document.id)
            elif index in sentence_starts:
                lines.append("")
            token = document.text[start:end]
            if token.upper().startswith("-DOCSTART-"):
                tally.add("token", "like the document marker written with _ before it", document.id)
                token = f"_{token}"
            lines.append(f"{token}\t{tag}")
        spaced = " ".join(document.text[start:end] for start, end in words)
        is_changed = spaced != document.text.replace("\n", " ")
        tally.add("text", "written as tokens, without the original spacing", document.id, is_changed)
        yield "\n".join(lines) + "\n\n"


def _split(document: Document, tally: Tally) -> tuple[list[Range], set[int]]:
    """The tokens, and the indices of those that start a sentence.

    A corpus's own tokens stay whole, so that the lines match its file's. Ours give way to mentions.
    """
    ranges, breaks = document.words, list(chain(*document.sentences or []))
    if not ranges or not breaks:
        segmentation = segment(document, as_typeset=True)
        breaks = breaks or segmentation.starts[segmentation.bounds[:-1]].tolist()
        ranges = ranges or _cut_at_mentions(document, segmentation.starts.tolist(), segmentation.ends.tolist(), tally)
    words = [match.span() for start, end in ranges for match in _TOKEN.finditer(document.text, start, end)]
    starts = [start for start, _ in words]
    return words, {0, *(bisect_left(starts, offset) for offset in breaks)}


def _cut_at_mentions(document: Document, starts: list[int], ends: list[int], tally: Tally) -> list[Range]:
    edges = sorted({edge for entity in document.entities for edge in (entity.start, entity.end)})
    words: list[Range] = []
    for start, end in zip(starts, ends, strict=True):
        inside = edges[bisect_right(edges, start) : bisect_left(edges, end)]
        words += pairwise([start, *inside, end])
        if inside:
            tally.add("word", "split where a mention starts or ends", document.id)
    return words


def _tags(document: Document, words: list[Range], tally: Tally) -> list[str]:
    starts, ends = [start for start, _ in words], [end for _, end in words]
    tags, free = ["O"] * len(words), 0
    for entity in document.entities:
        first, last = bisect_right(ends, entity.start), bisect_left(starts, entity.end)
        if first >= last or starts[first] < entity.start or ends[last - 1] > entity.end:
            tally.add("mention", "left out for covering no whole tokens", document.id)
        elif first < free:
            tally.add("nested or overlapping mention", "left out, as one tag column can't hold them", document.id)
        else:
            label = fitted_label(entity.label, _FORBIDDEN_IN_LABELS, document, tally)
            tags[first:last] = [f"B-{label}", *[f"I-{label}"] * (last - first - 1)]
            free = last
            trimmed = (starts[first], ends[last - 1]) != (entity.start, entity.end)
            tally.add("mention", "written without the spaces at either end", document.id, trimmed)
    return tags
