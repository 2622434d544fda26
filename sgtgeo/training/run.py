"""From annotated documents to a saved model."""

import logging
import time
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from accelerate.utils import set_seed

from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats.corpus import load_corpus
from sgtgeo.graph import GraphBuilder
from sgtgeo.graph.builder import TreePaths
from sgtgeo.model import saving
from sgtgeo.model.encoder import WordEncoder, pretrained_transformer
from sgtgeo.model.network import SpanModel
from sgtgeo.model.precision import uses_bfloat16
from sgtgeo.model.reach import warn_of_misses
from sgtgeo.model.scheme import entity_types, infer_scheme
from sgtgeo.model.trained import SeenMentions, TrainedModel
from sgtgeo.settings import choose_settings
from sgtgeo.tagger import Tagger
from sgtgeo.training.dev import Example, hold_out
from sgtgeo.training.loop import fit

logger = logging.getLogger(__name__)

_USUAL_BLANK_SHARE = 0.05

Corpus = str | PathLike[str] | Iterable[str | PathLike[str]] | Iterable[Document]


def train(
    data: Corpus,
    *,
    dev: Corpus | None = None,
    out: str | PathLike[str] | None = None,
    encoder: str | PathLike[str] | None = None,
    config: str | PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int | None = None,
    trees: TreePaths = (),
) -> Tagger:
    """Train a model and return it as it was at its best dev epoch.

    Args:
        data: Documents or paths, or anything that ``sgtgeo.read`` takes.
        dev: Likewise. Without it, a part of ``data`` is held out.
        out: The model folder. It is written when training has ended, so a failed run leaves it as it was.
        encoder: A Hugging Face name or folder.
        config: A TOML or JSON file of settings, which ``settings``, ``encoder`` and ``seed`` overrule.
        settings: Values by name, such as ``{"preset": "paper", "graph": "same"}``.
        trees: Files of bracketed trees for ``data`` and ``dev``, under ``candidates=trees``.

    Raises:
        SgtgeoError: The data, settings, encoder or ``out`` are at fault; all are checked before the first step.
    """
    started = time.monotonic()
    chosen = choose_settings(config, settings, encoder=encoder, seed=seed)
    if out is not None:
        saving.check_destination(Path(out).expanduser())
    documents = _annotated(data, "training data")
    dev_documents = None if dev is None else _annotated(dev, "dev data")
    # Left alone, Accelerate would also pick devices that nothing here has been written for, such as MPS.
    accelerator = Accelerator(cpu=not torch.cuda.is_available())
    if accelerator.num_processes > 1:
        raise SgtgeoError("training runs in one process. Start it without a distributed launcher.")

    labels = entity_types(documents)
    builder = GraphBuilder.from_settings(chosen, labels=labels, trees=trees)
    examples = _examples(documents, builder, chosen.train_section_words)
    if not any(example.has_gold for example in examples):
        raise SgtgeoError("training data: no entity lies on word boundaries. `sgtgeo inspect` gives the causes.")
    corpora = {"training data": examples}
    if dev_documents is None:
        examples, dev_examples = hold_out(examples, chosen)
        logger.info("no dev data, so %d of %d texts are held out", len(dev_examples), len(examples + dev_examples))
    else:
        dev_examples = corpora["dev data"] = _examples(dev_documents, builder, chosen.section_words)
    builder.report_unparsed()
    graphs = [graph for example in examples for graph in example.graphs]
    scheme = infer_scheme(graphs, labels, chosen)
    for name, corpus in corpora.items():
        warn_of_misses(name, ((example.document, example.graphs) for example in corpus), scheme, chosen)

    set_seed(chosen.seed)
    transformer = pretrained_transformer(builder.subwords.config, chosen)
    network = SpanModel(WordEncoder(transformer, builder.subwords, chosen.word_shapes), chosen, scheme)
    network.to(accelerator.device)
    chosen = chosen.model_copy(update={"precision": network.encoder.working_precision(chosen.precision)})
    mentions = [entity.text for example in examples for entity in example.document.entities]
    precision = "bf16" if uses_bfloat16(chosen.precision, accelerator.device) else "fp32"
    kind, device = "nested" if scheme.nested else "flat", accelerator.device.type
    logger.info(
        "training on %d %s entities of %d types, on %s in %s", len(mentions), kind, len(labels), device, precision
    )
    best = fit(network, scheme, graphs, dev_examples, chosen, accelerator)
    logger.info("kept epoch %d, with dev F1 %.2f", best.epoch, 100 * best.report.f1)
    if not best.report.f1:
        logger.warning("the model found no dev entity. It needs more data or epochs, or other learning rates")

    record = {
        "words": sum(len(graph.word_offsets) for graph in graphs),
        "entities": len(mentions),
        "held_out": dev_documents is None,
        "device": device,
        "precision": precision,
        "seconds": round(time.monotonic() - started, 1),
        "best_epoch": best.epoch,
        "dev": best.report.to_dict(),
        "epochs": best.history,
    }
    model = TrainedModel(network, builder.subwords, chosen, scheme, best.threshold, SeenMentions.of(mentions), record)
    tagger = Tagger(model, builder)
    if out is not None:
        tagger.save_pretrained(out)
    return tagger


def _annotated(corpus: Corpus, name: str) -> list[Document]:
    documents = load_corpus(corpus)
    if not any(document.entities for document in documents):
        raise SgtgeoError(
            f"{name}: no entities in its {len(documents)} documents. Give annotated files; if they are, "
            "check their format with `sgtgeo convert`, or name it with --from."
        )
    blank = [document for document in documents if not document.entities]
    share = sum(len(document.text) for document in blank) / sum(len(document.text) for document in documents)
    if share > _USUAL_BLANK_SHARE:
        longest = max(blank, key=lambda document: len(document.text))
        logger.warning(
            f"{name}: %d documents with %.0f%% of the text, such as %r, have no entities and count as having none. "
            "Leave them out if they are not annotated",
            *(len(blank), 100 * share, longest.id or longest.text[:30]),
        )
    return documents


def _examples(documents: list[Document], builder: GraphBuilder, section_words: int | None) -> list[Example]:
    return [Example(document, list(builder.sections(document, section_words))) for document in documents]
