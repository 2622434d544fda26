"""Built graphs on disk, as safetensors under a name that covers all they were made from."""

import hashlib
import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch_geometric.data.collate import collate

from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError, first_line
from sgtgeo.formats.plumbing.output import open_file
from sgtgeo.graph import SpanGraphData
from sgtgeo.graph.subwords import Subwords
from sgtgeo.settings import Settings

logger = logging.getLogger(__name__)

_PACKAGE = Path(__file__).parents[1]


def cache_name(
    documents: Iterable[Document],
    settings: Settings,
    subwords: Subwords,
    labels: Sequence[str],
    trees: Iterable[Path],
) -> str:
    """A file name that changes with any argument's content, and with the code that builds graphs."""
    code = [Path(__file__), *sorted(_PACKAGE.glob("graph/*.py")), *sorted(_PACKAGE.glob("text/*.py"))]
    models = sorted(Path(settings.parser).glob("*")) if settings.candidates == "trees" else []
    models += sorted(Path(settings.context_encoder).glob("*")) if settings.context == "embedding" else []

    def ingredients() -> Iterator[object]:
        yield settings.model_dump()
        yield subwords.tokenizer.backend_tokenizer.to_str()
        yield subwords.tokenizer.special_tokens_map, subwords.max_tokens
        yield labels
        yield [_file_digest(path) for path in [*code, *trees, *filter(Path.is_file, models)]]
        for document in documents:
            yield document.text, document.sentences, document.words, [e.key for e in document.entities]

    digest = hashlib.sha256()
    for ingredient in ingredients():
        digest.update(json.dumps(ingredient, sort_keys=True, default=str).encode())
    return f"{digest.hexdigest()[:32]}.safetensors"


def save_graphs(graphs: Sequence[SpanGraphData], path: Path) -> None:
    """Each attribute is stored end to end over the graphs, beside ``NAME.slices``. ``graphs`` is not empty."""
    whole, slices, _ = collate(SpanGraphData, list(graphs), increment=False, add_batch=False)
    with open_file(path) as write:
        write(save({name: whole[name] for name in slices} | {f"{name}.slices": slices[name] for name in slices}))


def load_graphs(path: Path, count: int) -> list[SpanGraphData] | None:
    """The ``count`` graphs in a file; ``None`` if it is absent or damaged."""
    if not path.exists():
        return None
    try:
        tensors = load(path.read_bytes())
        slices = {name: tensors.pop(f"{name}.slices") for name in sorted(tensors) if not name.endswith(".slices")}
        graphs = [SpanGraphData() for _ in range(count)]
        # PyG's `separate` takes several times as long. Views would each carry the whole corpus into a pickle.
        columns: list[Any] = [
            torch.split_with_sizes_copy(tensors[name], bounds.diff().tolist(), graphs[0].__cat_dim__(name, None))  # type: ignore[func-returns-value]
            for name, bounds in slices.items()
        ]
        for graph, *pieces in zip(graphs, *columns, strict=True):
            own = dict(zip(slices, pieces, strict=True))
            graph.stores[0].update(own, num_nodes=len(own["span_words"]))
    except (SafetensorError, LookupError, RuntimeError, ValueError) as error:
        logger.warning("%s is damaged (%s), so the graphs are built again.", path, first_line(error))
        return None
    return graphs


def _file_digest(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise SgtgeoError(f"{path}: {error.strerror}. Check the path.") from None
