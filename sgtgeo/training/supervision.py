"""What counts as labelled: people's labels, in full or in part; a dictionary's matches; and what is left to guess."""

import hashlib
import json
import logging
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import Literal, NamedTuple

from sgtgeo.corpus.labelled import LeftOut, gold_only
from sgtgeo.corpus.offsets import refuse_misfits, trimmed
from sgtgeo.corpus.repeats import text_key
from sgtgeo.document import Document, bare
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats.corpus import iter_corpus
from sgtgeo.formats.dictionary import Entries
from sgtgeo.settings import Settings
from sgtgeo.tagger import Tagger
from sgtgeo.text import segment
from sgtgeo.training.distant import matched
from sgtgeo.training.examples import pack, unpack
from sgtgeo.training.guesses import with_kept_types, with_marked_twins
from sgtgeo.training.texts import Corpus, Known, Texts, outside

logger = logging.getLogger(__name__)

# A tenth of fewer is too few to choose an epoch or a threshold on.
_FEW_ENTITIES = 3000
_NAME = "training data"


class Part(NamedTuple):
    """``shares`` has the chance that an entity of a type has its label. Of other types the texts say nothing."""

    texts: Texts
    shares: Mapping[str, float]

    @classmethod
    def of(cls, texts: Texts, share: float) -> "Part":
        return cls(texts, dict.fromkeys(texts.labels, share))


@dataclass(frozen=True)
class Supervision:
    """All that a run has read.

    Attributes:
        kind: How ``main`` is labelled.
        matches: Bare text as a dictionary labels it, beside people's labels.
        bare: Text for the model to guess labels for.
        keys: The ``text_key`` of each document of the training files, in their order.
        kept_types: Those of an earlier model that only its guesses mark.
        is_small: The setting ``small_data``, decided.
    """

    kind: Literal["full", "partial", "distant"]
    main: Part
    matches: Part | None
    bare: list[Document]
    dev: Texts | None
    keys: list[bytes]
    is_small: bool
    kept_types: frozenset[str] = frozenset()

    @property
    def parts(self) -> list[Part]:
        return [self.main, *filter(None, [self.matches])]

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(sorted({label for part in self.parts for label in part.shares}))

    def digest(self) -> str:
        """Of what people gave. A model's guesses are left out, since they differ a little between devices."""
        digest = hashlib.sha256(json.dumps([self.kind, self.labels]).encode())
        for documents in (*(part.texts for part in self.parts), self.dev or (), self.bare):
            for document in documents:
                keys = [entity.key for entity in document.entities if entity.label not in self.kept_types]
                digest.update(json.dumps([document.text, keys]).encode())
        return digest.hexdigest()[:16]

    def keeping_types_of(self, tagger: Tagger) -> "Supervision":
        """With the tagger's guesses for those of its types that the files do not mark."""
        if not (types := frozenset(tagger.labels).difference(self.labels)):
            return self
        for old in sorted(types):
            for new in (label for label in self.labels if label.casefold() == old.casefold()):
                logger.warning(
                    "%r and the model's %r are two types. To join them: --rename-type %s=%s", new, old, new, old
                )
        logger.info("the files do not mark %s, so the earlier model does", ", ".join(sorted(types)))
        texts = Texts(_NAME, with_kept_types(tagger, self.main.texts, types))
        for label in sorted(types.difference(texts.labels)):
            logger.warning("the earlier model finds no %s in the files, so the new one may lose that type", label)
        shares = {**self.main.shares, **{label: float(label in texts.labels) for label in types}}
        return replace(self, main=Part(texts, shares), kept_types=types)


def read_supervision(
    data: Corpus,
    dev: Corpus | None,
    unlabelled: Corpus | None,
    dictionary: Entries | None,
    settings: Settings,
    *,
    partial: bool,
) -> Supervision:
    """The arguments are those of ``train``. Nothing here reads the encoder's files."""
    dev_texts = None if dev is None else _annotated("dev data", gold_only(iter_corpus(dev), "dev data"))
    keys: list[bytes] = []
    documents = _noting_keys(iter_corpus(data), keys)
    if dictionary is not None and unlabelled is None:
        if partial:
            raise SgtgeoError(
                "--dictionary ignores the labels that --partial speaks of. Give its text by --unlabelled."
            )
        texts = Texts(_NAME, matched(outside(dev_texts or (), documents), dictionary, settings))
        return Supervision("distant", Part.of(texts, settings.matched_share), None, [], dev_texts, keys, False)
    if partial and settings.matched_share == 1:
        raise SgtgeoError("settings: matched_share=1 says that all is marked, and --partial that it is not. Lower it.")

    bare_text = _BareText(settings, LeftOut(_NAME, keep_partial=partial))
    texts = _annotated(_NAME, bare_text.taking_unlabelled(documents), dev_texts or (), is_whole=not partial)
    entities = sum(len(document.entities) for document in texts)
    is_small = entities < _FEW_ENTITIES if settings.small_data is None else settings.small_data
    # Beside many labels, a second run takes long, so it must be asked for.
    is_used = settings.unlabelled_words != 0 and (is_small or unlabelled is not None)
    bare_text.left_out.report(as_bare_text=is_used)
    chosen = bare_text.chosen(unlabelled, chain(texts, dev_texts or ())) if is_used else []
    matches = None
    if dictionary is not None and chosen:
        matches, chosen = Part.of(Texts("bare text", matched(chosen, dictionary, settings)), settings.matched_share), []
    if unlabelled is not None and not (chosen or matches):
        raise SgtgeoError(
            "--unlabelled: it has no text that is not training or dev data, or unlabelled_words is 0. "
            "Give other text, or leave it out."
        )
    if partial:
        texts = Texts(_NAME, with_marked_twins(list(texts), settings))
        logger.info("twins of marked names that are marked too: %d", sum(len(d.entities) for d in texts) - entities)
    main = Part.of(texts, settings.matched_share if partial else 1.0)
    return Supervision("partial" if partial else "full", main, matches, chosen, dev_texts, keys, is_small)


def _noting_keys(documents: Iterable[Document], keys: list[bytes]) -> Iterator[Document]:
    for document in documents:
        keys.append(text_key(document.text))
        yield document


def _annotated(name: str, documents: Iterable[Document], dev: Iterable[Document] = (), is_whole: bool = True) -> Texts:
    texts = Texts(name, outside(dev, trimmed(name, documents)))
    refuse_misfits(name, texts)
    if is_whole:
        texts.warn_of_blanks()
    return texts


class _BareText:
    """The documents of the training files that have no labels to learn from."""

    def __init__(self, settings: Settings, left_out: LeftOut) -> None:
        self._settings, self.left_out = settings, left_out
        self._packed: list[bytes] = []

    def taking_unlabelled(self, documents: Iterable[Document]) -> Iterator[Document]:
        """Yields the labelled ones."""
        for document in documents:
            if self.left_out.admits(document):
                yield document
            else:
                self._packed.append(pack(bare(document)))
        self.left_out.refuse_if_all()

    def chosen(self, more: Corpus | None, labelled: Iterable[Document]) -> list[Document]:
        """Those and then ``more``, up to ``unlabelled_words``: each text once, and none that is labelled elsewhere."""
        given = chain(map(unpack, self._packed), () if more is None else map(bare, iter_corpus(more)))
        known, seen = Known(labelled), set[bytes]()
        limit, words, documents = self._settings.unlabelled_words, 0, []
        for document in given:
            if not document.text.strip() or document in known or (key := text_key(document.text)) in seen:
                continue
            seen.add(key)
            text = segment(document, self._settings)
            if limit is None or words + text.num_words <= limit:
                documents.append(document)
                words += text.num_words
                continue
            if fitting := int(text.bounds[text.bounds <= limit - words][-1]):
                documents.append(_beginning(document, int(text.ends[fitting - 1])))
                words += fitting
            logger.warning("bare text: only its first %s words are used. Raise unlabelled_words for more", f"{words:,}")
            break
        if documents:
            logger.info("bare text: %s documents with %s words", f"{len(documents):,}", f"{words:,}")
        return documents


def _beginning(document: Document, end: int) -> Document:
    sentences, words = (
        ranges and [r for r in ranges if r[1] <= end] for ranges in (document.sentences, document.words)
    )
    return replace(document, text=document.text[:end], sentences=sentences, words=words)
