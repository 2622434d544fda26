"""Relative positions between spans (Eq. 9)."""

import numpy as np
import torch
from torch import Tensor

from sgtgeo.graph.candidates import Nodes
from sgtgeo.text.segmentation import Ints


def relative_positions(targets: Tensor, sources: Tensor) -> Tensor:
    """Sentence, start and end offsets of each target from its source.

    Args:
        targets: ``[..., 4]`` as (sentence, start, end, phrase).
        sources: The same, broadcast against ``targets``.

    Returns:
        ``[..., 3]``; start and end offsets are 0 between the same phrase in different sentences.
    """
    offsets = targets[..., :3] - sources[..., :3]
    identical = (targets[..., 3] == sources[..., 3]) & (offsets[..., 0] != 0)
    offsets[..., 1:] *= ~identical[..., None]
    return offsets


def edge_offsets(nodes: Nodes, sentence_start: Ints, edge_index: Ints) -> Tensor:
    """``[num_edges, 3]``: ``relative_positions`` along each edge, a column at a time, which is faster on the host."""
    source, target = edge_index
    offsets = np.empty((len(source), 3), dtype=np.int64)
    offsets[:, 0] = apart = nodes.sentence[target] - nodes.sentence[source]
    differ = (apart == 0) | (nodes.phrase[target] != nodes.phrase[source])
    for column, words in ((1, nodes.first), (2, nodes.last)):
        place = words - sentence_start[nodes.sentence]
        offsets[:, column] = (place[target] - place[source]) * differ
    return torch.from_numpy(offsets)
