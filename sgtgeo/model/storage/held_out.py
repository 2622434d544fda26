"""Which texts a model has learnt, and what was proposed for those that were held out.

``--init`` needs the first to find text on which the model makes real mistakes, and ``review`` the second to see past
labels that it knows by heart. The file has digests and offsets. It lies beside the model's folder, so that it is not
shared with the model.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

from sgtgeo.document import Document, Entity
from sgtgeo.drafts import replacing
from sgtgeo.model.storage.checksums import fingerprint

_LOWEST_SCORE = 0.05


def exact_key(text: str) -> str:
    """Offsets hold only in the very same text."""
    return sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]


def save_held_out(folder: Path, proposed: Iterable[Document], learnt: Iterable[bytes] | None) -> None:
    """For the model that is in ``folder`` now. ``learnt`` has a ``text_key`` for each text, if they are known."""
    documents = {
        exact_key(d.text): [
            [e.start, e.end, e.label, round(e.score, 3)] for e in d.entities if e.score and e.score >= _LOWEST_SCORE
        ]
        for d in proposed
    }
    keys = None if learnt is None else sorted(key.hex() for key in learnt)
    with replacing(_path(folder)) as draft:
        draft.write_text(json.dumps({"model": fingerprint(folder), "learnt": keys, "documents": documents}), "utf-8")


def load_held_out(folder: Path) -> dict[str, list[Entity]]:
    """The proposals, by ``exact_key``."""
    documents = _stored(folder).get("documents", {})
    return {key: [Entity(a, b, label, score=score) for a, b, label, score in rows] for key, rows in documents.items()}


def load_learnt(folder: Path) -> frozenset[bytes] | None:
    keys = _stored(folder).get("learnt")
    return None if keys is None else frozenset(map(bytes.fromhex, keys))


def _stored(folder: Path) -> dict[str, Any]:
    """Empty if there is no such file, or if that is of another model."""
    with suppress(FileNotFoundError):
        if (stored := json.loads(_path(folder).read_bytes()))["model"] == fingerprint(folder):
            return stored
    return {}


def _path(folder: Path) -> Path:
    return Path(f"{folder.resolve()}.held-out.json")
