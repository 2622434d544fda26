"""``AutoModelForTokenClassification``, trained by ``Trainer`` and run by its pipeline."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any, Literal

import torch
import transformers

import sgtgeo
from experiments.benchmarks.peers import common
from experiments.corpora import Corpus
from sgtgeo import Document, Entity
from sgtgeo.device import choose_device
from sgtgeo.document import Range
from sgtgeo.graph.subwords import Subwords
from sgtgeo.text import segment

logger = logging.getLogger("sgtgeo")

_IGNORED = -100
_MAX_TOKENS = 512


class Settings(common.PeerSettings):
    """``unit`` is what one input holds. A document over the encoder's limit becomes overlapping windows."""

    unit: Literal["sentence", "document"] = "sentence"


resolve = Settings.resolve


def train(corpus: Corpus, settings: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Keeps the best dev epoch. Those of the first half, when the rate is still high, are not scored.

    A run with a draw has no dev data, and keeps the last.
    """
    documents, dev = corpus.read("train"), corpus.read("dev")
    names, unit = common.tag_names(documents), settings["unit"]
    transformers.set_seed(settings["seed"])
    tokenizer = transformers.AutoTokenizer.from_pretrained(settings["encoder"])
    tokenizer.model_max_length = min(Subwords.from_pretrained(settings["encoder"]).max_tokens, _MAX_TOKENS)
    model = transformers.AutoModelForTokenClassification.from_pretrained(
        settings["encoder"],
        # Otherwise an encoder that is stored in float16 would be trained in it.
        dtype=torch.float32,
        id2label=dict(enumerate(names)),
        label2id={name: i for i, name in enumerate(names)},
    )
    model.config.unit = unit
    scores: list[float] = []

    class KeepBest(transformers.TrainerCallback):
        def on_epoch_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
            epoch = round(state.epoch)
            if 2 * epoch <= settings["epochs"] or corpus.draw:
                logger.info("epoch %d", epoch)
                return
            scores.append(sgtgeo.score(dev, Pipeline(model.eval(), tokenizer)(dev)).f1)
            logger.info("epoch %d  dev F1 %.2f", epoch, 100 * scores[-1])
            if scores[-1] == max(scores):
                model.save_pretrained(folder)
                tokenizer.save_pretrained(folder)

    transformers.Trainer(
        model,
        transformers.TrainingArguments(
            str(folder.with_name("trainer")),
            warmup_steps=0.1,
            train_sampling_strategy="group_by_length",
            **common.trainer_arguments(settings),
        ),
        transformers.DataCollatorForTokenClassification(tokenizer, pad_to_multiple_of=8),
        [window for document in documents for window in _windows(document, unit, tokenizer, names)],
        callbacks=[KeepBest()],
    ).train()
    if corpus.draw:
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
    return {
        "context": unit,
        "epochs": settings["epochs"],
        "precision": "bf16" if common.trains_in_bfloat16() else "fp32",
    }


def tag(folder: Path, corpus: Corpus, documents: Sequence[Document]) -> list[Document]:
    return Pipeline.load(folder)(documents)


class Pipeline:
    """Documents through the pipeline, as sentences or whole, as the model was trained."""

    def __init__(self, model: Any, tokenizer: Any, pipeline_class: type | None = None) -> None:
        self._unit = model.config.unit
        self._pipeline = transformers.pipeline(
            "token-classification",
            model=model,
            tokenizer=tokenizer,
            aggregation_strategy="first" if _marks_later_pieces(tokenizer) else "simple",
            stride=_overlap(tokenizer),
            device=model.device,
            pipeline_class=pipeline_class,
        )

    @classmethod
    def load(
        cls,
        folder: Path,
        dtype: torch.dtype = torch.float32,
        device: str | None = None,
        pipeline_class: type | None = None,
    ) -> "Pipeline":
        model = transformers.AutoModelForTokenClassification.from_pretrained(folder, dtype=dtype)
        model.to(choose_device(device))
        return cls(model, transformers.AutoTokenizer.from_pretrained(folder), pipeline_class)

    def __call__(self, documents: Sequence[Document], batch_size: int = 8) -> list[Document]:
        """The pipeline batches its inputs as they come, so they are sorted by length first, which saves padding."""
        pieces = [(index, *unit) for index, document in enumerate(documents) for unit in _units(document, self._unit)]
        pieces.sort(key=lambda piece: piece[1] - piece[2])
        texts = [documents[index].text[start:end] for index, start, end in pieces]
        found: list[list[Entity]] = [[] for _ in documents]
        results: Any = self._pipeline(texts, batch_size=batch_size) if texts else []
        for (index, shift, _), groups in zip(pieces, results, strict=True):
            for group in groups:
                end = shift + group["end"]
                # A subword's offsets may take in the space before it.
                start = end - len(documents[index].text[shift + group["start"] : end].lstrip())
                if start < end:
                    found[index].append(Entity(start, end, group["entity_group"], score=float(group["score"])))
        return [replace(d, entities=own, label_source="model") for d, own in zip(documents, found, strict=True)]


def _units(document: Document, unit: str) -> list[Range]:
    text = segment(document)
    bounds = text.bounds if unit == "sentence" else sorted({0, text.num_words})
    return [(int(text.starts[first]), int(text.ends[stop - 1])) for first, stop in pairwise(bounds)]


def _marks_later_pieces(tokenizer: Any) -> bool:
    """Without such a mark, the pipeline takes all that stands between two spaces for a word, commas included."""
    return bool(getattr(tokenizer.backend_tokenizer.model, "continuing_subword_prefix", None))


def _overlap(tokenizer: Any) -> int:
    return tokenizer.model_max_length // 4


def _windows(document: Document, unit: str, tokenizer: Any, names: list[str]) -> Iterator[dict[str, list[int]]]:
    """Training inputs, labelled on each word's first subword, or on every subword where the pipeline reads each."""
    entities = common.outermost(document.entities)
    for shift, end in _units(document, unit):
        encoded = tokenizer(
            document.text[shift:end], truncation=True, stride=_overlap(tokenizer), return_overflowing_tokens=True
        )
        for window in encoded.encodings:
            by_word = groupby(range(len(window.ids)), window.word_ids.__getitem__)
            words = [list(tokens) for word, tokens in by_word if word is not None]
            if not _marks_later_pieces(tokenizer):
                words = [[token] for tokens in words for token in tokens]
            ranges = [(shift + window.offsets[w[0]][0], shift + window.offsets[w[-1]][1]) for w in words]
            labels = [_IGNORED] * len(window.ids)
            for tokens, name in zip(words, common.bio_tags(ranges, entities), strict=True):
                labels[tokens[0]] = names.index(name)
            yield {"input_ids": window.ids, "labels": labels}
