"""What training proposed for held-out texts. With it ``review`` sees past the labels that a model knows by heart.

It lies beside the model's folder, and so is not shared with the model. It has digests and offsets, and no text.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from sgtgeo.document import Document, Entity
from sgtgeo.drafts import replacing
from sgtgeo.model.storage.checksums import fingerprint

_LOWEST_SCORE = 0.05


def exact_key(text: str) -> str:
    """Offsets hold only in the very same text."""
    return sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]


def save_held_out(folder: Path, documents: Iterable[Document]) -> None:
    """For the model that is in ``folder`` now."""
    found = {
        exact_key(d.text): [
            [e.start, e.end, e.label, round(e.score, 3)] for e in d.entities if e.score and e.score >= _LOWEST_SCORE
        ]
        for d in documents
    }
    if found:
        with replacing(_path(folder)) as draft:
            draft.write_text(json.dumps({"model": fingerprint(folder), "documents": found}), encoding="utf-8")


def load_held_out(folder: Path) -> dict[str, list[Entity]]:
    """By ``exact_key``. It is empty if there is no such file, or if that is of another model."""
    with suppress(FileNotFoundError):
        stored = json.loads(_path(folder).read_bytes())
        if stored["model"] == fingerprint(folder):
            return {
                key: [Entity(a, b, label, score=s) for a, b, label, s in rows]
                for key, rows in stored["documents"].items()
            }
    return {}


def _path(folder: Path) -> Path:
    return Path(f"{folder.resolve()}.held-out.json")
