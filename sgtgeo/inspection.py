"""A corpus as a model with given settings would see it."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import torch

from sgtgeo.corpus.labelled import LeftOut
from sgtgeo.device import DeviceName
from sgtgeo.document import Document
from sgtgeo.graph import SpanGraphData, ToSpanGraph
from sgtgeo.graph.edges import IDENTICAL, NESTED, SELF
from sgtgeo.graph.gold import Miss
from sgtgeo.graph.transform import TreePaths, warn_of_unparsed
from sgtgeo.metrics.groups import mention_groups
from sgtgeo.model.coverage import measure_coverage
from sgtgeo.model.label_space import entity_types, infer_label_space
from sgtgeo.settings import Settings


def inspect_corpus(
    documents: Sequence[Document], settings: Settings, trees: TreePaths = (), device: DeviceName = None
) -> dict[str, Any]:
    """Counts as plain values. The band's width and the decoding are those that training on it would choose.

    Sizes count every document. What concerns entities counts the gold ones.
    """
    left_out = LeftOut("counts of entities")
    labelled = list(filter(left_out.admits, documents))
    left_out.warn()
    labels = entity_types(labelled)
    builder = ToSpanGraph(settings=settings, labels=labels, trees=trees, device=device)
    edges: Counter[str] = Counter()

    def without_edges(graph: SpanGraphData) -> SpanGraphData:
        counts = torch.bincount(graph.edge_type, minlength=3).tolist()
        edges.update(nested=counts[NESTED], identical=counts[IDENTICAL], self=counts[SELF])
        edges.update(total=graph.num_nodes**2 if settings.graph == "full" else graph.num_edges)
        del graph.edge_index, graph.edge_type, graph.edge_attr
        return graph

    sections = [list(map(without_edges, builder.sections(d, settings.section_words))) for d in documents]
    graphs = [graph for parts in sections for graph in parts]
    label_space = infer_label_space(graphs, labels, max_width=settings.max_width, decoding=settings.decoding)
    coverage = measure_coverage(zip(documents, sections, strict=True), label_space)
    unparsed = sum(int(graph.sentence_unparsed.sum()) for graph in graphs)
    warn_of_unparsed(unparsed)
    types = Counter(entity.label for document in labelled for entity in document.entities)
    return {
        "documents": len(documents),
        "unlabelled_documents": len(documents) - len(labelled),
        "sentences": sum(len(graph.sentence_start) for graph in graphs),
        "sentences_without_tree": unparsed,
        "words": sum(len(graph.word_offsets) for graph in graphs),
        "subwords": sum(len(graph.piece_word) for graph in graphs),
        "encoder_passes": sum(len(graph.window_length) for graph in graphs),
        "entities": coverage.entities,
        "types": dict(sorted(types.items())),
        "overlapping_entities": sum(mention_groups(d, None)["by_nesting"].count("nested") for d in labelled),
        "decoding": "nested" if label_space.nested else "flat",
        "max_width": label_space.max_width,
        "nodes": sum(graph.num_nodes for graph in graphs),
        "entities_that_are_nodes": coverage.nodes,
        "edges": {kind: edges[kind] for kind in ("total", "nested", "identical", "self")},
        "unreachable": {
            "total": coverage.misses.total(),
            **{miss.name.lower(): coverage.misses[miss] for miss in Miss if miss is not Miss.UNKNOWN_TYPE},
        },
    }
