"""Labels whose offsets do not fit their text."""

from collections import Counter
from collections.abc import Iterable

from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.text import segment

# What to add to a start and an end, and the slip that this would undo.
_SLIPS = {
    (0, 1): "Their ends seem to be one too small: an end is exclusive, so add 1 to each.",
    (0, -1): "Their ends seem to be one too large: subtract 1 from each.",
    (-1, -1): "Their offsets seem to count from 1: subtract 1 from each start and end.",
    (-1, 0): "Their starts seem to count from 1: subtract 1 from each.",
    (1, 1): "Their offsets seem to be one too small: add 1 to each start and end.",
}
# Among fewer, a majority may be chance.
_MENTIONS_TO_JUDGE = 10
_OTHERWISE = (
    "Offsets must count the code points of the text as given, not bytes or tokens. "
    "If the entities really are parts of words, give the corpus's own `words` in jsonl."
)


def refuse_misfits(name: str, documents: Iterable[Document]) -> None:
    """Raise ``SgtgeoError`` with the likely cause if most entities do not start and end where words do."""
    total, example = 0, ""
    fitting: Counter[tuple[int, int]] = Counter()
    for document in documents:
        text = segment(document)
        starts, ends = set(text.starts.tolist()), set(text.ends.tolist())
        for entity in document.entities:
            total += 1
            fitting.update(s for s in ((0, 0), *_SLIPS) if entity.start + s[0] in starts and entity.end + s[1] in ends)
            if not (example or (entity.start in starts and entity.end in ends)):
                example = entity.text[:40]
    if total >= _MENTIONS_TO_JUDGE and 2 * fitting[0, 0] < total:
        slip = max(_SLIPS, key=fitting.__getitem__)
        raise SgtgeoError(
            f"{name}: {total - fitting[0, 0]} of {total} entities, such as {example!r}, do not start and end on words. "
            + (_SLIPS[slip] if 2 * fitting[slip] > total else _OTHERWISE)
        )
