"""spaCy's ``ner``, with the configuration that it recommends for a CPU, trained by ``spacy train``."""

import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import spacy
from pydantic import NonNegativeInt
from spacy.tokens import Doc, DocBin

from experiments.benchmarks.peers import common
from experiments.corpora import Corpus
from sgtgeo import Document, Entity, SgtgeoError


class Settings(common.SystemSettings):
    """``epochs`` is a limit, and 0 is none. spaCy also stops by itself after 1,600 steps with no gain on dev."""

    language: str = "en"
    epochs: NonNegativeInt = 0


resolve = Settings.resolve


def train(corpus: Corpus, settings: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Keeps the best on dev, which spaCy scores every 200 steps. A run with a draw has no dev data: the last."""
    nlp = spacy.blank(settings["language"])
    with TemporaryDirectory() as work:
        for name, split in (("train", "train"), ("dev", "train" if corpus.draw else "dev")):
            docs = (as_doc(nlp, document) for document in corpus.read(split))
            DocBin(docs=docs).to_disk(Path(work, f"{name}.spacy"))
        _spacy(work, f"init config config.cfg --lang {nlp.lang} --pipeline ner --optimize efficiency")
        _spacy(
            work,
            "train config.cfg --output . --paths.train train.spacy --paths.dev dev.spacy "
            f"--system.seed {settings['seed']} --training.max_epochs {settings['epochs']}",
        )
        shutil.copytree(Path(work, "model-last" if corpus.draw else "model-best"), folder, dirs_exist_ok=True)
    return {"context": "document", "precision": "fp32"}


def tag(folder: Path, corpus: Corpus, documents: Sequence[Document]) -> list[Document]:
    return load(folder)(documents)


def load(folder: Path) -> Callable[..., list[Document]]:
    """A function of the documents, and perhaps of a ``batch_size``."""
    return partial(_tag, spacy.load(folder))


def _tag(nlp: spacy.Language, documents: Sequence[Document], batch_size: int | None = None) -> list[Document]:
    docs = nlp.pipe((document.text for document in documents), batch_size=batch_size)
    return [replace(d, entities=_entities(doc), label_source="model") for d, doc in zip(documents, docs, strict=True)]


def as_doc(nlp: spacy.Language, document: Document) -> Doc:
    """The tokens of an entity that starts or ends inside one are marked as unknown, and not as no entity."""
    doc = nlp.make_doc(document.text)
    exact = {(entity.start, entity.end): entity.label for entity in common.outermost(document.entities)}
    widened = (doc.char_span(*ends, label, alignment_mode="expand") for ends, label in exact.items())
    spans = spacy.util.filter_spans(span for span in widened if span)
    fitting = [span for span in spans if (span.start_char, span.end_char) in exact]
    doc.set_ents(fitting, missing=[span for span in spans if span not in fitting])
    return doc


def _entities(doc: Doc) -> list[Entity]:
    return [Entity(span.start_char, span.end_char, span.label_) for span in doc.ents]


def _spacy(folder: str, command: str) -> None:
    if status := subprocess.run([sys.executable, "-m", "spacy", *command.split()], cwd=folder, stdout=2).returncode:
        raise SgtgeoError(f"spacy {command.split()[0]} ended with status {status}.")
