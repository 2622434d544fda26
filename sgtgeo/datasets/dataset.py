"""Any corpus as a PyG dataset."""

import copy
import logging
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from torch_geometric.data import Data, Dataset

from sgtgeo.corpus.labelled import gold_only
from sgtgeo.datasets.cache import cache_name, load_graphs, save_graphs
from sgtgeo.device import DeviceName
from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats.corpus import load_corpus
from sgtgeo.formats.plumbing.buckets import refuse_url
from sgtgeo.graph import SpanGraphData, ToSpanGraph
from sgtgeo.graph.subwords import Subwords
from sgtgeo.graph.transform import TreePaths, spelt_out, warn_of_unparsed
from sgtgeo.model.label_space import entity_types
from sgtgeo.settings import choose_settings

logger = logging.getLogger(__name__)


# It defines neither `process` nor `download`: given `process`, PyG unpickles a file from the cache's folder.
class SpanGraphDataset(Dataset):
    """One ``SpanGraphData`` for each document, held in memory and cached in ``root/processed``.

    Documents that are not labelled are left out, unless the split has no others: then ``y`` is NaN.

    Args:
        split: Which of ``files`` to load.
        files: Anything that ``sgtgeo.read`` takes, or documents, or a mapping from splits to those.
        encoder: The Hugging Face name or folder whose tokenizer is used; it overrules ``settings``.
        settings: Values by name, as for ``sgtgeo.train``.
        labels: The types of ``y`` and ``gold_label``. By default those of ``files["train"]``, sorted,
            so that all splits agree; with no such split, this one's.
        trees: Files of bracketed trees, under ``candidates=trees``.
        device: Where the parser and the context encoder run, if the settings use them.
        transform: Applied to a graph at each access.
        pre_transform: Applied once to each graph as the dataset is made. Its results are not cached,
            since nothing can tell whether a function has changed.
        force_reload: Build the graphs even if they are cached.

    Raises:
        SgtgeoError: The files, split, settings or encoder are at fault, or ``root`` can't be written.

    Example::

        dev = SpanGraphDataset("data/mine", "dev", files={"train": "train.conll", "dev": "dev.conll"})
    """

    def __init__(
        self,
        root: str | PathLike[str],
        split: str = "train",
        *,
        files: Any = None,
        encoder: str | PathLike[str] | None = None,
        settings: Mapping[str, Any] | None = None,
        labels: Sequence[str] | None = None,
        trees: TreePaths = (),
        device: DeviceName = None,
        transform: Callable[[Data], Data] | None = None,
        pre_transform: Callable[[Data], Data] | None = None,
        force_reload: bool = False,
    ) -> None:
        super().__init__(str(self._home(Path(root))), transform, pre_transform, force_reload=force_reload)
        self.split = split
        self.settings = choose_settings(None, settings, encoder=encoder)
        if isinstance(labels, str):
            raise SgtgeoError(f"labels: {labels!r} is one string. Give a list of types.")
        self._documents = load_corpus(self._source(files))
        if not self._documents:
            raise SgtgeoError(f"split {split!r}: there are no documents in it. Check its files.")
        if any(document.labelled for document in self._documents):
            self._documents = list(gold_only(self._documents, f"split {split!r}"))
        else:
            logger.warning("split %r: no document is labelled, so the graphs can be tagged but not learnt from.", split)
        self.labels = tuple(self._default_labels(files) if labels is None else labels)
        self._graphs = self._cached_graphs([trees] if isinstance(trees, str | PathLike) else trees, device)
        self._warn_of_left_out(self._graphs)
        if pre_transform is not None:
            self._graphs = [pre_transform(self._spelt_out(index)) for index in range(self.len())]

    @property
    def documents(self) -> list[Document]:
        """The document of each graph, in step with slicing and shuffling."""
        return [self._documents[index] for index in self.indices()]

    @property
    def num_classes(self) -> int:
        return len(self.labels)

    def len(self) -> int:
        return len(self._graphs)

    def get(self, idx: int) -> Data:
        return self._spelt_out(idx) if self.pre_transform is None else copy.copy(self._graphs[idx])

    def _spelt_out(self, index: int) -> SpanGraphData:
        """Made at each access, since all pairs of nodes, or all types for each, would not fit in memory."""
        return spelt_out(self._graphs[index], self._documents[index], self.settings, len(self.labels))

    def _home(self, root: Path) -> Path:
        return root

    def _source(self, files: Any) -> Any:
        if files is None:
            raise SgtgeoError("SpanGraphDataset has nothing to read. Pass files=.")
        if not isinstance(files, Mapping):
            return files
        if self.split not in files:
            raise SgtgeoError(f"files has no split {self.split!r}. It has: {', '.join(map(str, files))}.")
        return files[self.split]

    def _default_labels(self, files: Any) -> Sequence[str]:
        if isinstance(files, Mapping) and "train" in files and self.split != "train":
            return entity_types(load_corpus(files["train"]))
        return entity_types(self._documents)

    def _made(self, folder: str) -> Path:
        refuse_url(folder)
        try:
            Path(folder).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise SgtgeoError(f"{folder}: {error.strerror}. Give a root that can be written.") from None
        return Path(folder)

    def _cached_graphs(self, trees: TreePaths, device: DeviceName) -> list[SpanGraphData]:
        subwords = Subwords.from_pretrained(self.settings.encoder)
        name = cache_name(self._documents, self.settings, subwords, self.labels, map(Path, trees))
        path = self._made(self.processed_dir) / name
        graphs = None if self.force_reload else load_graphs(path, len(self._documents))
        if graphs is None:
            builder = ToSpanGraph(subwords, settings=self.settings, labels=self.labels, trees=trees, device=device)
            graphs = [builder.compact(document) for document in self._documents]
            warn_of_unparsed(sum(int(graph.sentence_unparsed.sum()) for graph in graphs))
            try:
                save_graphs(graphs, path)
            except (OSError, SgtgeoError):
                logger.warning("%s can't be written, or is full, so the graphs are not cached.", path.parent)
        return graphs

    def _warn_of_left_out(self, graphs: Sequence[SpanGraphData]) -> None:
        types = [entity.label for document in self._documents for entity in document.entities]
        unknown = [label for label in types if label not in self.labels]
        if unknown:
            logger.warning(
                "split %r: entities left out of the graphs because labels= lacks their type (%s): %d",
                *(self.split, ", ".join(sorted(set(unknown))), len(unknown)),
            )
        if unplaced := len(types) - len(unknown) - sum(len(graph.gold_label) for graph in graphs):
            logger.warning(
                "split %r: entities left out of the graphs, not being whole words of one sentence: %d",
                *(self.split, unplaced),
            )
