"""A first pass in a file: character offsets, scores and each span's nearest by vector. No text, and no gold label."""

import hashlib
import io
import json
import lzma
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from sgtgeo import Document, SgtgeoError
from sgtgeo.drafts import replacing
from sgtgeo.graph.first_pass import ScoredNodes, Words, word_attributes
from sgtgeo.model.label_space import LabelSpace
from sgtgeo.model.refiners.proposals import Proposals
from sgtgeo.text import SplitBy, segment_for_model
from sgtgeo.text.segmentation import Ints
from sgtgeo.training.calibration import GoldMentions
from sgtgeo.training.held_out import HeldOut, Section
from sgtgeo.training.texts import Texts

_STEPS_A_LOGIT = 32
# For a type that is not proposed.
_LOW_LOGIT = -20.0


def text_digest(documents: Iterable[Document]) -> str:
    return hashlib.sha256(json.dumps([document.text for document in documents]).encode()).hexdigest()[:16]


def save(path: Path, held_out: HeldOut, splitting: SplitBy, origin: Mapping[str, Any]) -> None:
    """``held_out`` has at most one section for each document. ``origin`` says how its scorer was trained."""
    columns: dict[str, list[Ints]] = {}
    for document, (nodes, node, label), offsets in held_out.sections:
        (start, end), own = offsets[node.searchsorted(np.arange(len(nodes)))].T, np.arange(len(nodes))
        _, first_twin, phrase = np.unique(nodes.phrase, return_index=True, return_inverse=True)
        # Differences are small numbers, which compress well.
        section = {
            "sections": [document, len(nodes), len(node)],
            "start": np.diff(start, prepend=0),
            "length": end - start,
            "is_candidate": nodes.is_candidate,
            "first_twin": own - first_twin[phrase],
            "nearest": np.where(nodes.nearest < 0, 0, nodes.nearest - own[:, None]),
            "types": np.bincount(node),
            "label": label,
            "logit": np.round(nodes.logits[node, label] * _STEPS_A_LOGIT),
        }
        for name, values in section.items():
            columns.setdefault(name, []).append(np.asarray(values, dtype=np.int64))
    arrays = {name: np.concatenate(parts) for name, parts in columns.items()}
    header = {
        "text": text_digest(held_out.documents),
        "label_space": asdict(held_out.label_space),
        "splitting": splitting,
        "origin": origin,
    }
    content = io.BytesIO()
    narrowed: dict[str, Any] = {
        name: array.astype(np.min_scalar_type(-1 - np.abs(array).max())) for name, array in arrays.items()
    }
    np.savez(content, header=json.dumps(header), **narrowed)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        draft.write_bytes(lzma.compress(content.getvalue()))


def header_of(path: Path) -> dict[str, Any]:
    return json.loads(str(_open(path)["header"]))


def load(path: Path, documents: Sequence[Document]) -> HeldOut:
    """The first pass over ``documents``, which give the words and the gold mentions."""
    header, arrays = (
        header_of(path),
        {name: array.astype(np.int64) for name, array in _open(path).items() if name != "header"},
    )
    if header["text"] != text_digest(documents):
        raise SgtgeoError(f"{path}: this first pass is of other texts. Give the files that it was made from.")
    label_space = LabelSpace(**header["label_space"] | {"labels": tuple(header["label_space"]["labels"])})
    numbers, nodes, proposals = arrays.pop("sections", np.empty(0, dtype=np.int64)).reshape(-1, 3).T
    parts = {
        name: np.split(array, (proposals if name in ("label", "logit") else nodes).cumsum())
        for name, array in arrays.items()
    }
    sections = [
        _section(
            number,
            documents[number],
            SplitBy(*header["splitting"]),
            len(label_space.labels),
            {name: own[place] for name, own in parts.items()},
        )
        for place, number in enumerate(numbers.tolist())
    ]
    return HeldOut(Texts(documents), GoldMentions(documents, label_space.labels), sections, label_space)


def _open(path: Path) -> Mapping[str, np.ndarray]:
    return np.load(io.BytesIO(lzma.decompress(path.read_bytes())))


def _section(
    number: int, document: Document, splitting: SplitBy, num_labels: int, stored: Mapping[str, Ints]
) -> Section:
    text, start = segment_for_model(document, splitting), stored["start"].cumsum()
    own, end, of_words = np.arange(len(start)), start + stored["length"], word_attributes(text)
    first, last = text.ends.searchsorted(start, "right"), text.starts.searchsorted(end) - 1
    node, logits = own.repeat(stored["types"]), np.full((len(start), num_labels), _LOW_LOGIT, dtype=np.float32)
    logits[node, stored["label"]] = stored["logit"] / _STEPS_A_LOGIT
    words = Words(
        np.zeros_like(text.starts), text.word_sentence, of_words["word_form"], of_words["word_shape"], text.bounds[:-1]
    )
    nearest = np.where(stored["nearest"] == 0, -1, stored["nearest"] + own[:, None])
    nodes = ScoredNodes(
        first,
        last,
        text.word_sentence[first],
        own - stored["first_twin"],
        words,
        own,
        stored["is_candidate"] > 0,
        logits,
        nearest,
    )
    return Section(number, Proposals(nodes, node, stored["label"]), np.stack([start, end], axis=1)[node])
