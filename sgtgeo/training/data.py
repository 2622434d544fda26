"""What a run learns from and is scored on."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike

from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats.corpus import load_corpus
from sgtgeo.graph import SpanGraphData, ToSpanGraph
from sgtgeo.graph.transform import warn_of_unparsed
from sgtgeo.model.reach import warn_of_misses
from sgtgeo.model.scheme import Scheme, infer_scheme
from sgtgeo.training.dev import Example, hold_out

logger = logging.getLogger(__name__)

_USUAL_BLANK_SHARE = 0.05
# Below this, one entity is over a point of recall.
_FEW_DEV_ENTITIES = 100

Corpus = str | PathLike[str] | Iterable[str | PathLike[str]] | Iterable[Document]


@dataclass(frozen=True)
class TrainingData:
    """``dev`` may be empty. ``labelled_share`` is that of the entities in ``examples`` that have their label."""

    examples: list[Example]
    dev: list[Example]
    scheme: Scheme
    labelled_share: float

    @property
    def graphs(self) -> list[SpanGraphData]:
        return [graph for example in self.examples for graph in example.graphs]


def annotated(corpus: Corpus, name: str) -> list[Document]:
    """The documents, which must have entities. ``name`` is for messages."""
    documents = load_corpus(corpus)
    if not any(document.entities for document in documents):
        raise SgtgeoError(
            f"{name}: no entities in its {len(documents)} documents. Give annotated files; if they are, "
            "check their format with `sgtgeo convert`, or name it with --from."
        )
    blank = [document for document in documents if not document.entities]
    share = sum(len(document.text) for document in blank) / sum(len(document.text) for document in documents)
    if share > _USUAL_BLANK_SHARE:
        longest = max(blank, key=lambda document: len(document.text))
        logger.warning(
            f"{name}: %d documents with %.0f%% of the text, such as %r, have no entities and count as having none. "
            "Leave them out if they are not annotated",
            *(len(blank), 100 * share, longest.id or longest.text[:30]),
        )
    return documents


def prepare(
    documents: Sequence[Document], dev: Sequence[Document] | None, builder: ToSpanGraph, labelled_share: float = 1.0
) -> TrainingData:
    """Build the graphs. Where ``dev`` is ``None``, a part of ``documents`` is held out."""
    settings = builder.settings
    examples = _examples(documents, builder, settings.train_section_words)
    if not any(example.has_gold for example in examples):
        raise SgtgeoError("training data: no entity lies on word boundaries. `sgtgeo inspect` gives the causes.")
    corpora = {"training data": examples}
    if dev is None:
        examples, dev_examples = hold_out(examples, settings)
        logger.info("no dev data, so %d of %d texts are held out", len(dev_examples), len(examples + dev_examples))
    else:
        dev_examples = corpora["dev data"] = _examples(dev, builder, settings.section_words)
    _warn_of_small_dev(dev_examples, is_held_out=dev is None)
    warn_of_unparsed(sum(int(g.sentence_unparsed.sum()) for example in examples + dev_examples for g in example.graphs))
    scheme = infer_scheme((graph for example in examples for graph in example.graphs), builder.labels, settings)
    for name, corpus in corpora.items():
        warn_of_misses(name, ((example.document, example.graphs) for example in corpus), scheme, settings)
    return TrainingData(examples, dev_examples, scheme, labelled_share)


def _warn_of_small_dev(examples: Sequence[Example], *, is_held_out: bool) -> None:
    count = sum(len(example.document.entities) for example in examples)
    if 0 < count < _FEW_DEV_ENTITIES:
        logger.warning(
            "dev data: only %d entities, so the dev scores, and the epoch, calibration and threshold that they choose, "
            "are unreliable. %s",
            *(count, "Give a larger --dev, or raise holdout" if is_held_out else "Give a larger --dev"),
        )


def _examples(documents: Sequence[Document], builder: ToSpanGraph, section_words: int | None) -> list[Example]:
    return [Example(document, list(builder.sections(document, section_words))) for document in documents]
