"""Where each corpus's files lie in a data folder."""

import hashlib
import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import sgtgeo
from sgtgeo import Document, SgtgeoError

SPLITS = ("train", "dev", "test")

# Any other corpus has files or folders named train*, dev* or valid*, and test*.
_PATTERNS = {
    "bc5cdr": {
        "train": ["CDR_TrainingSet.PubTator.txt*"],
        "dev": ["CDR_DevelopmentSet.PubTator.txt*"],
        "test": ["CDR_TestSet.PubTator.txt*"],
    },
    "conll2003": {"train": ["eng.train"], "dev": ["eng.testa"], "test": ["eng.testb"]},
}
_USUAL = {"train": ["train*"], "dev": ["dev*", "valid*"], "test": ["test*"]}


class Draw(NamedTuple):
    """The labels that a run has, drawn from the training split by ``seed``. It gets no dev data.

    Attributes:
        documents: How many are labelled. A smaller draw is a part of a larger one.
        bare_text: It gets the others as bare text.
        halved: Half of the entities are taken out.
    """

    documents: int
    bare_text: bool
    halved: bool
    seed: int

    def of(self, documents: Sequence[Document]) -> tuple[list[Document], list[Document]]:
        """The labelled documents, and the others as they were."""
        generator = random.Random(self.seed)
        shuffled = generator.sample(documents, len(documents))
        labelled = shuffled[: self.documents]
        if self.halved:
            labelled = [replace(d, entities=[e for e in d.entities if generator.random() < 0.5]) for d in labelled]
        return labelled, shuffled[self.documents :]


@dataclass(frozen=True)
class Corpus:
    """Files or folders for each split, and the trees, the dictionary and the draw if a run uses them."""

    splits: dict[str, Path]
    trees: list[Path] = field(default_factory=list)
    dictionary: Path | None = None
    draw: Draw | None = None

    def read(self, split: str) -> list[Document]:
        """Without the documents that nobody has labelled, which no system may take for having no entities.

        Of ``train`` it gives only the draw's, if there is one.
        """
        documents = self._labelled(split)
        return self.draw.of(documents)[0] if self.draw and split == "train" else documents

    def bare_text(self) -> list[Document]:
        others = self.draw.of(self._labelled("train"))[1] if self.draw and self.draw.bare_text else []
        return [replace(document, entities=[], label_source="none") for document in others]

    def _labelled(self, split: str) -> list[Document]:
        documents = [document for document in sgtgeo.read(self.splits[split]) if document.labelled]
        if not documents:
            raise SgtgeoError(f"{self.splits[split]}: no document here is labelled. Give an annotated file.")
        return documents

    def digest(self) -> str:
        digest = hashlib.sha256()
        for path in [*self.splits.values(), *self.trees, *filter(None, [self.dictionary])]:
            if not path.exists():
                raise SgtgeoError(f"{path}: no such file or folder. Check the path.")
            for file in sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]:
                digest.update(hashlib.sha256(file.read_bytes()).digest())
        return digest.hexdigest()[:8]


def find_corpus(root: Path, name: str, *, trees: bool, dictionary: bool) -> Corpus:
    """The corpus in ``root/name``, with ``trees/*.ptb`` and ``dictionary/dict_core.txt`` where those are asked for."""
    folder = root / (name.replace("-", "/") if name.startswith("crossner-") else name)
    splits = {split: _only(folder, _PATTERNS.get(name, {}).get(split, []) + _USUAL[split]) for split in SPLITS}
    return Corpus(
        splits,
        [_only(folder, [f"trees/{split}.ptb"]) for split in SPLITS] if trees else [],
        _only(folder, ["dictionary/dict_core.txt"]) if dictionary else None,
    )


def _only(folder: Path, patterns: list[str]) -> Path:
    for pattern in patterns:
        found = sorted(folder.glob(pattern))
        if len(found) > 1:
            raise SgtgeoError(f"{folder}: each of {', '.join(path.name for path in found)} could be meant. Keep one.")
        if found:
            return found[0]
    raise SgtgeoError(f"{folder}: nothing here is named {' or '.join(patterns)}. Check --data.")
