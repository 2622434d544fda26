"""Gold text that a scorer does not learn from, so that its real mistakes show: dev data, and folds."""

import random
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, pairwise

from sgtgeo.corpus.repeats import text_key
from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.settings import Settings
from sgtgeo.text import segment
from sgtgeo.training.corpus import FEW_DEV_ENTITIES, Corpus
from sgtgeo.training.texts import Texts, excerpt, is_likely

_MOST_TAUGHT_HELD_OUT = 0.3


def split_dev(corpus: Corpus, settings: Settings) -> Corpus:
    """With the share ``holdout`` of its gold texts as dev data. Too few texts for that, or for ``folds``, are cut up.

    Both sides get entities, and no text is on both.
    """
    if corpus.holds_out_taught_text:
        return corpus
    share, count = settings.holdout or 0, len(_shuffled(corpus, settings.seed)[0])
    if 0 < count * share < 1 or count < (settings.folds or 0):
        parts = (_sections(document, settings) if corpus.is_new(document) else [document] for document in corpus.gold)
        corpus = replace(corpus, gold=Texts(chain.from_iterable(parts)))
    if not share:
        return corpus
    marked, blank = _shuffled(corpus, settings.seed)
    if len(marked) < 2:
        raise SgtgeoError(
            "training data: under two new texts have entities, so none can be held out. Add more, or pass --dev."
        )
    # The texts that are new to a teacher are mostly those that its own training held out.
    count = max(
        round((len(corpus.gold) - len(blank) if corpus.is_taught and corpus.learnt_before else len(marked)) * share), 1
    )
    held = {*marked[: min(count, len(marked) - 1)], *blank[: round(len(blank) * share)]}
    gold, dev = (Texts(d for d in corpus.gold if (text_key(d.text) in held) == is_dev) for is_dev in (False, True))
    return replace(corpus, gold=gold, dev=dev, is_dev_held_out=True)


def for_student(corpus: Corpus, teacher: Settings) -> Corpus:
    """As it is once a teacher with those settings has learnt it. Both have the same dev data."""
    split = split_dev(replace(corpus, bare=Texts()), teacher)
    learnt = frozenset(text_key(document.text) for document in split.gold)
    return replace(split, bare=corpus.bare, learnt_before=learnt)


def split_taught(documents: Texts, settings: Settings) -> tuple[Texts, Texts]:
    """The documents to learn from, and as dev data the share ``holdout``, or more if that has too few entities.

    There is no dev data if it would take too large a part.
    """
    needed = FEW_DEV_ENTITIES / max(sum(is_likely(e) for document in documents for e in document.entities), 1)
    if not settings.holdout or needed > max(settings.holdout, _MOST_TAUGHT_HELD_OUT):
        return documents, Texts()
    share = max(settings.holdout, needed)
    if len(documents) * share < 1:
        documents = Texts(chain.from_iterable(_sections(document, settings) for document in documents))
    count = int(len(documents) * share)
    held = set(random.Random(settings.seed).sample(range(len(documents)), count))
    dev = Texts(
        replace(d, entities=[replace(e, score=None) for e in d.entities if is_likely(e)], label_source="people")
        for place, d in enumerate(documents)
        if place in held
    )
    return Texts(document for place, document in enumerate(documents) if place not in held), dev


def folds_of(corpus: Corpus, folds: int, seed: int) -> list[set[bytes]]:
    """The ``text_key`` of the texts in each fold. There are fewer folds, or none, if too few texts have entities."""
    marked, blank = _shuffled(corpus, seed)
    count = min(folds, len(marked)) if len(marked) > 1 else 0
    return [set([*marked, *blank][fold::count]) for fold in range(count)]


def _shuffled(corpus: Corpus, seed: int) -> tuple[list[bytes], list[bytes]]:
    """The keys of the distinct new gold texts with entities, and of those without."""
    has_entities = {text_key(document.text): bool(document.entities) for document in filter(corpus.is_new, corpus.gold)}
    order = random.Random(seed).sample(list(has_entities), len(has_entities))
    return [key for key in order if has_entities[key]], [key for key in order if not has_entities[key]]


def _sections(document: Document, settings: Settings) -> Iterator[Document]:
    """A document for each run of about ``train_section_words`` words. No entity is cut."""
    starts = [int(section.starts[0]) for section in segment(document, settings).sections(settings.train_section_words)]
    cuts = [start for start in starts[1:] if not any(e.start < start < e.end for e in document.entities)]
    return (excerpt(document, start, end) for start, end in pairwise([0, *cuts, len(document.text)]))
