"""``nlp.add_pipe("sgtgeo")``. spaCy imports this module for every pipeline, so torch loads late."""

import logging
from collections.abc import Iterable, Iterator
from itertools import tee
from typing import Any, cast

from spacy.language import Language
from spacy.tokens import Doc, Span, SpanGroup
from spacy.util import filter_spans

import sgtgeo

logger = logging.getLogger(__name__)


class SpanTagger:
    """Puts every entity in ``doc.spans[spans_key]``, and those that can lie flat in ``doc.ents``."""

    def __init__(self, tagger: "sgtgeo.Tagger", spans_key: str, overwrite_ents: bool) -> None:
        self._tagger = tagger
        self._spans_key = spans_key
        self._overwrite_ents = overwrite_ents

    @property
    def labels(self) -> tuple[str, ...]:
        return self._tagger.labels

    def __call__(self, doc: Doc) -> Doc:
        [doc] = self.pipe([doc])
        return doc

    def pipe(self, docs: Iterable[Doc], *, batch_size: int | None = None) -> Iterator[Doc]:
        """spaCy passes ``batch_size``; the tagger batches by token count instead."""
        docs, ahead = tee(docs)
        widened = 0
        for doc, tagged in zip(docs, self._tagger.stream(doc.text for doc in ahead), strict=True):
            widened += self._annotate(doc, tagged.entities)
            yield doc
        if widened:
            logger.warning("entities that were widened to spaCy's token boundaries: %d", widened)

    def _annotate(self, doc: Doc, entities: "list[sgtgeo.Entity]") -> int:
        """Returns how many entities start or end inside one of spaCy's tokens."""
        offsets = [[entity.start, entity.end] for entity in entities]
        spans = [cast(Span, doc.char_span(e.start, e.end, e.label, alignment_mode="expand")) for e in entities]
        attrs = {"scores": [entity.score for entity in entities], "offsets": offsets}
        doc.spans[self._spans_key] = SpanGroup(doc, name=self._spans_key, attrs=attrs, spans=spans)

        kept = [] if self._overwrite_ents else list(doc.ents)
        taken = {token.i for span in kept for token in span}
        # filter_spans keeps the first of equal spans, which should be the likelier type.
        ranked = [span for _, span in sorted(zip(entities, spans, strict=True), key=lambda p: -(p[0].score or 0))]
        doc.set_ents(kept + filter_spans(span for span in ranked if taken.isdisjoint(range(span.start, span.end))))
        return sum([span.start_char, span.end_char] != exact for span, exact in zip(spans, offsets, strict=True))


@Language.factory(
    "sgtgeo",
    default_config={
        "model": None,
        "spans_key": "sgtgeo",
        "overwrite_ents": False,
        "device": None,
        "settings": {},
    },
    assigns=["doc.spans", "doc.ents", "token.ent_iob", "token.ent_type"],
)
def make_component(
    nlp: Language,
    name: str,
    model: str | None,
    spans_key: str,
    overwrite_ents: bool,
    device: str | None,
    settings: dict[str, Any],
) -> SpanTagger:
    """``model``, ``device`` and ``settings`` are those of ``Tagger.from_pretrained``.

    Example::

        nlp.add_pipe("sgtgeo", config={"model": "demo-model"})
    """
    if model is None:
        raise sgtgeo.SgtgeoError(f'component {name!r} has no model. Pass config={{"model": "FOLDER"}}.')
    tagger = sgtgeo.Tagger.from_pretrained(model, device=device, settings=settings)
    return SpanTagger(tagger, spans_key, overwrite_ents)
