"""The token classifier's own model, decoded so that an ``I-`` tag only ever continues an entity of its type.

The stock pipeline takes each word's best tag, and makes an entity of a stray ``I-``.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from transformers.pipelines.token_classification import AggregationStrategy, TokenClassificationPipeline

from experiments.benchmarks.peers import token_classifier
from experiments.corpora import Corpus
from sgtgeo import Document


def tag(folder: Path, corpus: Corpus, documents: Sequence[Document]) -> list[Document]:
    return token_classifier.Pipeline.load(folder, pipeline_class=_ViterbiPipeline)(documents)


def best_path(probabilities: NDArray[np.floating], names: Sequence[str]) -> list[int]:
    """The likeliest well-formed BIO tags for ``[num_words, num_tags]``, as indices of ``names``."""
    transitions = _transitions(tuple(names))
    totals = np.where([name == "O" for name in names], 0.0, -np.inf)
    origins = []
    for scores in np.log(np.maximum(probabilities, np.finfo(probabilities.dtype).tiny)):
        steps = totals[:, None] + transitions
        origins.append(steps.argmax(axis=0))
        totals = steps.max(axis=0) + scores
    path, last = [], int(totals.argmax())
    for origin in reversed(origins):
        path.append(last)
        last = int(origin[last])
    return path[::-1]


@cache
def _transitions(names: tuple[str, ...]) -> NDArray[np.float64]:
    """``[num_tags, num_tags]``: 0 where the column's tag may follow the row's, and minus infinity elsewhere."""
    allowed = [[not tag.startswith("I-") or before[2:] == tag[2:] for tag in names] for before in names]
    return np.where(allowed, 0.0, -np.inf)


class _ViterbiPipeline(TokenClassificationPipeline):
    def aggregate(self, pre_entities: list[dict[str, Any]], aggregation_strategy: AggregationStrategy) -> list[Any]:
        """Leaves each token that will be read with its tag on the best path, and no other."""
        reads_all = aggregation_strategy == AggregationStrategy.SIMPLE
        tokens = [token for i, token in enumerate(pre_entities) if reads_all or i == 0 or not token["is_subword"]]
        names = [name for _, name in sorted((self.model.config.id2label or {}).items())]
        probabilities = np.array([token["scores"] for token in tokens]).reshape(-1, len(names))
        for token, chosen in zip(tokens, best_path(probabilities, names), strict=True):
            token["scores"] = np.where(np.arange(len(names)) == chosen, token["scores"], -1)
        return super().aggregate(pre_entities, aggregation_strategy)
