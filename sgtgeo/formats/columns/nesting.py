"""Telling tag columns that nest from columns that each tag the whole text, as gold and predicted do."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import permutations

from sgtgeo.formats.annotations.mentions import Mention
from sgtgeo.formats.plumbing.source import Source

# GermEval's inner column repeats about 1% of its mentions from the outer one.
_MAX_SHARE = 0.2
_MENTIONS_TO_JUDGE = 50
# A span may have two types, but not most spans.
_MAX_SAME_SPANS = 0.5


class NestingCheck:
    """Gathers evidence, a sentence at a time, that two columns are not layers of one annotation.

    Layers do not repeat each other's mentions. Nor do two layers with the same types both have mentions
    where the other has none, since a mention goes to a further layer only when its place is taken.
    Nor do layers mark the same spans throughout, whatever they call the types.
    """

    def __init__(self, source: Source) -> None:
        self._source = source
        self._types: dict[int, Counter[str]] = defaultdict(Counter)
        self._repeated: Counter[tuple[int, int]] = Counter()
        self._same_spans: Counter[tuple[int, int]] = Counter()
        self._apart: dict[tuple[int, int], Counter[str]] = defaultdict(Counter)

    def add(self, columns: Mapping[int, Sequence[Mention]]) -> None:
        """Take one sentence's mentions, by column, and refuse the file early if that settles it."""
        for column, mentions in columns.items():
            self._types[column].update(mention.label for mention in mentions)
        for one, other in permutations(columns, 2):
            taken = {token for mention in columns[other] for token in range(*mention.pieces[0])}
            self._repeated[one, other] += len({*columns[one]} & {*columns[other]})
            spans = [{mention.pieces for mention in columns[column]} for column in (one, other)]
            self._same_spans[one, other] += len(spans[0] & spans[1])
            self._apart[one, other].update(m.label for m in columns[one] if taken.isdisjoint(range(*m.pieces[0])))
        if sum(map(bool, columns.values())) > 1:
            self.check(at_end=False)

    def check(self, *, at_end: bool) -> None:
        """Refuse the file if the evidence so far is clear."""
        for one, other in permutations(sorted(self._types), 2):
            shared = self._types[one].keys() & self._types[other].keys()
            apart = min(sum(self._apart[pair][label] for label in shared) for pair in ((one, other), (other, one)))
            fewer, more = sorted(self._types[column].total() for column in (one, other))
            repeats = self._repeated[one, other] + apart > _MAX_SHARE * fewer
            renames = self._same_spans[one, other] >= max(2, _MAX_SAME_SPANS * more)
            if (at_end or fewer >= _MENTIONS_TO_JUDGE) and (repeats or renames):
                raise self._source.error(
                    None,
                    f"columns {one + 1} and {other + 1} tag the same mentions, as gold and predicted tags do. "
                    "Choose one with --tag-column N, name both to keep both, or compare them with `sgtgeo score FILE`.",
                )
