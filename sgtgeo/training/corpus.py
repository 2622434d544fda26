"""The first stage of a training: from files to the documents that count."""

import hashlib
import json
import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from os import PathLike

from sgtgeo.corpus.labelled import LeftOut, gold_only, is_gold
from sgtgeo.corpus.offsets import refuse_misfits, trimmed
from sgtgeo.corpus.overlap import KnownTexts, outside
from sgtgeo.corpus.repeats import merged, text_key
from sgtgeo.document import Document, bare
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats.corpus import iter_corpus
from sgtgeo.formats.dictionary import Entries, Entry, entries_of
from sgtgeo.settings import Settings
from sgtgeo.text import segment
from sgtgeo.training.texts import Texts, excerpt

logger = logging.getLogger(__name__)

Files = str | PathLike[str] | Iterable[str | PathLike[str]] | Iterable[Document]

# A tenth of fewer is too few to choose an epoch or a threshold on.
FEW_ENTITIES = 3000
# Below this, one entity is over a point of recall.
FEW_DEV_ENTITIES = 100
_USUAL_BLANK_SHARE = 0.05
# That much text has about ``FEW_ENTITIES``.
_MUCH_TEXT_CHARACTERS = 250_000


@dataclass(frozen=True)
class Corpus:
    """All that a training has read. Any part may be empty.

    Attributes:
        gold: Texts in which people have marked every entity.
        partial: Texts in which they have marked some.
        bare: Texts without labels, for ``names`` or else a teacher to label.
        pseudo: Texts that another system has labelled.
        names: A dictionary.
        keys: The ``text_key`` of each document of the training files, in their order.
        is_bare_text_unasked: ``bare`` is only the documents of the training files that are not labelled.
        has_few_labels: The setting ``small_data``, decided.
        is_dev_held_out: ``dev`` is a part of the training files.
        is_dev_taught: ``dev`` has the teacher's labels, so its scores show only agreement with that.
        learnt_before: The keys of the texts that an earlier model has learnt, or ``None`` if they are not known.
    """

    keys: list[bytes]
    dev: Texts
    gold: Texts = field(default_factory=Texts)
    partial: Texts = field(default_factory=Texts)
    bare: Texts = field(default_factory=Texts)
    pseudo: Texts = field(default_factory=Texts)
    names: list[Entry] = field(default_factory=list)
    is_bare_text_unasked: bool = False
    has_few_labels: bool = False
    is_dev_held_out: bool = False
    is_dev_taught: bool = False
    learnt_before: frozenset[bytes] | None = frozenset()

    @property
    def marked_types(self) -> set[str]:
        """Those that people have marked in the training text."""
        return self.gold.types | self.partial.types

    @property
    def supervision(self) -> str:
        return "full" if self.gold else "partial" if self.partial else "distant" if self.names else "pseudo"

    @property
    def is_taught(self) -> bool:
        """Whether a teacher is to label its bare text."""
        return bool(self.bare) and not self.names

    @property
    def is_much_taught(self) -> bool:
        """Whether the teacher's labels are enough to train a whole encoder on."""
        return self.is_taught and self.bare.characters >= _MUCH_TEXT_CHARACTERS

    @property
    def holds_out_taught_text(self) -> bool:
        """Whether the teacher's labels must stand in for dev data, since people's are absent or it knows them."""
        if self.dev or not self.is_taught:
            return False
        new = 0 if self.learnt_before is None else sum(len(d.entities) for d in filter(self.is_new, self.gold))
        return new <= min(FEW_DEV_ENTITIES, self.gold.entities / 2)

    def is_new(self, document: Document) -> bool:
        """Whether no scorer has learnt it yet, so that it can be held out."""
        return text_key(document.text) not in (self.learnt_before or ())

    def digest(self) -> str:
        """It changes with any text, label or name."""
        digest = hashlib.sha256(json.dumps([entry[:2] for entry in self.names]).encode())
        for part, documents in enumerate((self.gold, self.partial, self.bare, self.dev, self.pseudo)):
            for d in documents:
                digest.update(
                    json.dumps([part, d.text, d.sentences, d.words, [e.key for e in d.entities]], default=int).encode()
                )
        return digest.hexdigest()[:16]


def read_corpus(
    data: Files,
    dev: Files | None,
    unlabelled: Files | None,
    dictionary: Entries | None,
    pseudo_labels: Files | None,
    settings: Settings,
    *,
    partial: bool,
    has_teacher: bool,
) -> Corpus:
    """The arguments are those of ``train``. Nothing here reads the encoder's files."""
    if dictionary is not None and (has_teacher or (pseudo_labels is not None and unlabelled is None)):
        raise SgtgeoError("--dictionary would label the same text as --teacher or --pseudo-labels. Leave one out.")
    keys: list[bytes] = []
    dev_texts = Texts() if dev is None else _checked("dev data", gold_only(iter_corpus(dev), "dev data"))
    corpus = Corpus(keys, dev_texts, names=[] if dictionary is None else entries_of(dictionary, "dictionary"))
    documents = _noting_keys(iter_corpus(data), keys)
    if corpus.names and unlabelled is None:
        return replace(corpus, bare=_for_a_dictionary(outside(corpus.dev, documents), partial))

    left_out, others = LeftOut("training data", keep_partial=True), Texts()
    labelled = Texts(outside(corpus.dev, _by_people(documents, left_out, others, partial)))
    if labelled or not (has_teacher or pseudo_labels is not None):
        left_out.refuse_if_all()
        labelled = _checked("training data", labelled)
    pseudo = Texts() if pseudo_labels is None else _pseudo_labelled(pseudo_labels, chain(labelled, corpus.dev))
    has_few_labels = labelled.entities < FEW_ENTITIES if settings.small_data is None else settings.small_data
    is_asked_for = has_teacher or unlabelled is not None
    # Beside many labels, self-training takes long, so it must be asked for.
    uses_bare_text = settings.unlabelled_words != 0 and not settings.freeze_scorer and (has_few_labels or is_asked_for)
    left_out.warn(as_bare_text=uses_bare_text)
    offered = chain(others, () if unlabelled is None else iter_corpus(unlabelled)) if uses_bare_text else ()
    bare_texts = Texts(map(bare, _within_limit(_new(offered, chain(labelled, corpus.dev, pseudo)), settings)))
    if is_asked_for and not bare_texts:
        raise SgtgeoError(
            f"{'--teacher' if has_teacher else '--unlabelled'}: there is no text that is not training or dev data, or "
            "unlabelled_words or freeze_scorer rules bare text out. Give other text by --unlabelled."
        )
    if bare_texts:
        logger.info("bare text: %s documents", f"{len(bare_texts):,}")
    gold, partly = Texts(filter(is_gold, labelled)), Texts(d for d in labelled if not is_gold(d))
    corpus = replace(corpus, gold=gold, partial=partly, pseudo=pseudo, has_few_labels=has_few_labels)
    return replace(corpus, bare=bare_texts, is_bare_text_unasked=not is_asked_for)


def _pseudo_labelled(files: Files, labelled: Iterable[Document]) -> Texts:
    """The texts that have an answer, whoever gave it. People's labels for the same text overrule it."""
    documents = Texts(iter_corpus(files))
    texts = Texts(_new(_checked("--pseudo-labels", (d for d in documents if d.labelled)), labelled))
    if not texts.entities:
        raise SgtgeoError("--pseudo-labels: all its entities are in texts that are training or dev data. Give others.")
    if len(texts) < len(documents):
        logger.warning(
            "--pseudo-labels: documents left out as not labelled, repeated, or also training or dev data: %d of %d",
            *(len(documents) - len(texts), len(documents)),
        )
    return texts


def _noting_keys(documents: Iterable[Document], keys: list[bytes]) -> Iterator[Document]:
    for document in documents:
        keys.append(text_key(document.text))
        yield document


def _for_a_dictionary(documents: Iterable[Document], partial: bool) -> Texts:
    if partial:
        raise SgtgeoError("--dictionary ignores the labels that --partial speaks of. Give its text by --unlabelled.")
    texts = Texts(documents)
    if texts.entities:
        logger.warning(
            "training data: its %d entities are ignored, since the dictionary labels the text", texts.entities
        )
    return Texts(map(bare, texts))


def _by_people(documents: Iterable[Document], left_out: LeftOut, others: Texts, partial: bool) -> Iterator[Document]:
    """Yields the documents that people have labelled, and adds the rest to ``others``."""
    for document in documents:
        if left_out.admits(document):
            yield replace(document, label_source="partial") if partial else document
        else:
            others.append(bare(document))


def _checked(name: str, documents: Iterable[Document]) -> Texts:
    """With one labelling for each text. Labels that do not fit their text are refused."""
    # A score that is left from the model whose output people checked would be learnt as a soft target.
    certain = (replace(d, entities=[replace(e, score=None) for e in d.entities]) for d in trimmed(name, documents))
    texts = Texts(merged(name, Texts(certain)))
    if not texts.entities:
        raise SgtgeoError(
            f"{name}: no entities in its {len(texts)} documents. Give annotated files; if they are, "
            "check their format with `sgtgeo convert`, or name it with --from."
        )
    refuse_misfits(name, texts)
    # Some formats can't tell a text with no entities from one that nobody has annotated.
    blank = [(len(d.text), d.id or d.text[:30]) for d in texts if is_gold(d) and not d.entities]
    if (share := sum(length for length, _ in blank) / texts.characters) > _USUAL_BLANK_SHARE:
        logger.warning(
            "%s: %d documents with %.0f%% of the text, such as %r, are labelled as having no entities",
            *(name, len(blank), 100 * share, max(blank)[1]),
        )
    return texts


def _new(documents: Iterable[Document], labelled: Iterable[Document]) -> Iterator[Document]:
    """Each text once, unless it is blank or is among ``labelled``."""
    known, seen = KnownTexts(labelled), set[bytes]()
    for document in documents:
        if document.text.strip() and document not in known and (key := text_key(document.text)) not in seen:
            seen.add(key)
            yield document


def _within_limit(documents: Iterable[Document], settings: Settings) -> Iterator[Document]:
    """Their first ``unlabelled_words`` words, up to the end of a sentence if there is one."""
    limit, words = settings.unlabelled_words, 0
    for document in documents:
        text = segment(document, settings)
        if limit is None or words + text.num_words <= limit:
            words += text.num_words
            yield document
            continue
        if fitting := int(text.bounds[text.bounds <= limit - words][-1]) or (0 if words else limit):
            words += fitting
            yield excerpt(document, 0, int(text.ends[fitting - 1]))
        logger.warning("bare text: only its first %s words are used. Raise unlabelled_words for more", f"{words:,}")
        return
