"""Built graphs on disk, as safetensors under a name that covers all they were made from."""

import hashlib
import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save

from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError, first_line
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
    """Each attribute is stored end to end over the graphs, beside ``NAME.sizes``. ``graphs`` is not empty."""
    tensors = {"num_nodes": torch.tensor([graph.num_nodes for graph in graphs])}
    for name, value in graphs[0].items():
        if name == "num_nodes":
            continue
        dim = graphs[0].__cat_dim__(name, value)
        tensors[name] = torch.cat([graph[name] for graph in graphs], dim)
        tensors[f"{name}.sizes"] = torch.tensor([graph[name].size(dim) for graph in graphs])
    with TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.write_bytes(save(tensors))
        draft.replace(path)


def load_graphs(path: Path, count: int) -> list[SpanGraphData] | None:
    """The ``count`` graphs in a file; ``None`` if it is absent or damaged."""
    if not path.exists():
        return None
    graphs = [SpanGraphData() for _ in range(count)]
    try:
        tensors = load(path.read_bytes())
        for graph, num_nodes in zip(graphs, tensors.pop("num_nodes").tolist(), strict=True):
            graph.num_nodes = num_nodes
        for name in sorted(name for name in tensors if not name.endswith(".sizes")):
            dim = graphs[0].__cat_dim__(name, tensors[name])
            parts = tensors[name].split(tensors[f"{name}.sizes"].tolist(), dim)
            for graph, part in zip(graphs, parts, strict=True):
                graph[name] = part.clone(memory_format=torch.contiguous_format)
    except (SafetensorError, KeyError, RuntimeError, ValueError) as error:
        logger.warning("%s is damaged (%s), so the graphs are built again.", path, first_line(error))
        return None
    return graphs


def _file_digest(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise SgtgeoError(f"{path}: {error.strerror}. Check the path.") from None
