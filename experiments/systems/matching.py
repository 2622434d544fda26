"""Exact dictionary matching alone, the first row of Table 3."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from experiments.corpora import Corpus
from sgtgeo import Document, SgtgeoError
from sgtgeo.formats.dictionary import read_dictionary
from sgtgeo.text import segment
from sgtgeo.text.dictionary import Dictionary


def resolve(values: Mapping[str, Any], place: str) -> dict[str, Any]:
    """Matching has no settings, and passes over those that a study gives its other arms."""
    return {}


def train(corpus: Corpus, settings: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    return {}


def tag(folder: Path, corpus: Corpus, documents: Sequence[Document]) -> list[Document]:
    if corpus.dictionary is None:
        raise SgtgeoError('the system "dictionary" needs supervision = "distant".')
    dictionary = Dictionary([entry[:2] for entry in read_dictionary(corpus.dictionary)], loose=False)
    return [replace(d, entities=dictionary.find(segment(d)), label_source="model") for d in documents]
