"""The paper's six corpora: their types, and where their files come from.

Each takes the arguments of ``SpanGraphDataset``.
"""

import hashlib
import sys
from collections.abc import Mapping, Sequence
from http.client import HTTPException
from pathlib import Path
from typing import Any, ClassVar

from torch.hub import download_url_to_file

from sgtgeo.datasets.dataset import SpanGraphDataset
from sgtgeo.errors import SgtgeoError, first_line

_ACE_TYPES = ("FAC", "GPE", "LOC", "ORG", "PER", "VEH", "WEA")


class _Corpus(SpanGraphDataset):
    """Lives in ``root/NAME``, and with no ``files`` looks for its split in ``root/NAME/raw``."""

    _types: ClassVar[Sequence[str]]
    _patterns: ClassVar[Mapping[str, Sequence[str]]] = {
        "train": ["*train*"],
        "dev": ["*dev*", "*valid*"],
        "test": ["*test*"],
    }

    def _home(self, root: Path) -> Path:
        return root / type(self).__name__

    def _default_labels(self, files: Any) -> Sequence[str]:
        return self._types

    def _source(self, files: Any) -> Any:
        if files is not None:
            return super()._source(files)
        if self.split not in self._patterns:
            raise SgtgeoError(f"{type(self).__name__} has no split {self.split!r}. Give train, dev or test.")
        for pattern in self._patterns[self.split]:
            found = sorted(path for path in Path(self.raw_dir).glob(pattern) if not path.name.startswith("."))
            if len(found) > 1:
                names = ", ".join(path.name for path in found)
                raise SgtgeoError(f"{self.raw_dir}: each of {names} could be the split. Choose with files=.")
            if found:
                return found[0]
        return self._fetch()

    def _fetch(self) -> Path:
        raise SgtgeoError(
            f"{self.raw_dir}: nothing here is named {' or '.join(self._patterns[self.split])}, and "
            f"{type(self).__name__} is licensed and never downloaded. Put your copy here, or pass files=."
        )


class _OpenCorpus(_Corpus):
    """Downloads a split that it does not find. The first pattern of each split is its name under ``url``."""

    url: ClassVar[str]
    _checksums: ClassVar[Mapping[str, str]]

    def _fetch(self) -> Path:
        path = self._made(self.raw_dir) / self._patterns[self.split][0]
        url, (kind, checksum) = f"{self.url}/{path.name}", self._checksums[self.split].split(":")
        try:
            download_url_to_file(url, str(path), checksum if kind == "sha256" else None, sys.stderr.isatty())
            if kind == "git-blob" and (found := _git_blob_id(path.read_bytes())) != checksum:
                path.unlink()
                raise RuntimeError(f'invalid hash value (expected "{checksum}", got "{found}")')
        except (OSError, HTTPException, RuntimeError) as error:
            raise SgtgeoError(
                f"{url}: the download failed: {first_line(error)}. Put the file in {path.parent}, or pass files=."
            ) from None
        return path


def _git_blob_id(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


class BC5CDR(_OpenCorpus):
    """Chemicals and diseases in PubMed abstracts (Li et al. 2016).

    Example::

        train = BC5CDR("data", "train")
    """

    url = "https://raw.githubusercontent.com/patverga/bran/32378da8ac339393d9faa2ff2d50ccb3b379e9a2/data/cdr"
    _types = ("Chemical", "Disease")
    _patterns: ClassVar = {
        split: [f"CDR_{name}Set.PubTator.txt.gz", f"CDR_{name}Set.PubTator.txt", f"CDR_{name}Set.BioC.xml"]
        for split, name in {"train": "Training", "dev": "Development", "test": "Test"}.items()
    }
    _checksums: ClassVar = {
        "train": "sha256:241ea22f23683247e4b469b7b3557aea331a2af918fdfb121bd79c6e61dea778",
        "dev": "sha256:9d665595c24d45271b99a53aea75eac611ee725ce6bf9d74cdb3f7987e2fef2d",
        "test": "sha256:355e9895bd024554c4dc3cc923a99d2d0a199aec80fa7b60a615c84ba4517051",
    }


class GENIA(_OpenCorpus):
    """Nested entities in biology abstracts (Kim et al. 2003), split by document (Yan et al. 2023).

    Example::

        train = GENIA("data", "train")
    """

    url = (
        "https://raw.githubusercontent.com/yhcc/CNN_Nested_NER/d1c9fae196e2d7692f3d5afd86694dd933b08d71"
        "/preprocess/outputs/genia"
    )
    _types = ("DNA", "RNA", "cell_line", "cell_type", "protein")
    _patterns: ClassVar = {split: [f"{split}.jsonlines"] for split in ("train", "dev", "test")}
    _checksums: ClassVar = {
        "train": "git-blob:54f533cbf87aa6b8b4db5b0364460f1060632089",
        "dev": "sha256:18deb63b0f86623c2881b1c91297b3cb86d60414b2b1acc60e0a97cc573cc8b1",
        "test": "sha256:d20ea84b8dfc707e9350196156af95581d0b53530d3bfbb842ac87eaf9005b6b",
    }


class CoNLL2003(_Corpus):
    """English news (Tjong Kim Sang and De Meulder 2003), from the holder's own files.

    Example::

        train = CoNLL2003("data", "train", files="eng.train")
    """

    _types = ("LOC", "MISC", "ORG", "PER")
    _patterns: ClassVar = {
        "train": ["eng.train", "train*"],
        "dev": ["eng.testa", "dev*", "valid*"],
        "test": ["eng.testb", "test.*"],
    }


class ACE2004(_Corpus):
    """Nested mentions of ACE 2004 (LDC2005T09), from the holder's own files.

    Example::

        train = ACE2004("data", "train", files="train.json")
    """

    _types = _ACE_TYPES


class ACE2005(_Corpus):
    """Nested mentions of ACE 2005 (LDC2006T06), from the holder's own files.

    Example::

        train = ACE2005("data", "train", files="train.json")
    """

    _types = _ACE_TYPES


class OntoNotes5(_Corpus):
    """The 18 types of OntoNotes 5 (LDC2013T19), from the holder's own files.

    Example::

        train = OntoNotes5("data", "train", files="ontonotes/train/")
    """

    _types = (
        *("CARDINAL", "DATE", "EVENT", "FAC", "GPE", "LANGUAGE", "LAW", "LOC", "MONEY", "NORP", "ORDINAL"),
        *("ORG", "PERCENT", "PERSON", "PRODUCT", "QUANTITY", "TIME", "WORK_OF_ART"),
    )
