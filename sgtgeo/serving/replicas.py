"""A replica is a loaded copy of the model that tags batches, in this process or in a worker."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

from sgtgeo.document import Document, bare
from sgtgeo.entities.redaction import Redactor
from sgtgeo.pool import Worker
from sgtgeo.serving.batches import Options, Result, tag_batch
from sgtgeo.serving.spec import ModelSpec

# CUDA and OpenMP do not survive a fork.
_START_METHOD = "spawn"


class ModelInfo(NamedTuple):
    """What a process without the model needs to know of it."""

    labels: tuple[str, ...]
    thresholds: dict[str, float]
    on_gpu: bool
    language: str


def for_redaction(redactor: Redactor, spec: ModelSpec, info: ModelInfo) -> Options:
    """Check a redactor against the loaded model, and give it that model's language. Returns what to tag with."""
    redactor.checked_types(info.labels)
    redactor.language = info.language
    return Options(threshold=redactor.thresholds(info.thresholds, spec.settings))


class LocalReplica:
    """The model in this process. It is replica ``number`` of ``among`` that share the machine."""

    def __init__(self, spec: ModelSpec, number: int = 0, among: int = 1) -> None:
        self._tagger = spec.load(number, among)
        self.info = ModelInfo(
            self._tagger.labels, self._tagger.thresholds, spec.uses_gpu(), self._tagger.settings.language
        )

    def tag(self, documents: Sequence[Document], options: Options) -> list[Result]:
        return tag_batch(self._tagger, documents, options)

    def close(self) -> None:
        pass


class ProcessReplica:
    """A ``LocalReplica`` in a worker, which starts loading at once. One thread at a time may call ``tag``."""

    def __init__(self, spec: ModelSpec, number: int = 0, among: int = 1) -> None:
        self._worker = Worker(partial(_work, spec, number, among), _START_METHOD)
        self.close = self._worker.close

    @cached_property
    def info(self) -> ModelInfo:
        """Waits until the model is loaded, and raises what kept it from loading."""
        return self._worker.receive()

    def tag(self, documents: Sequence[Document], options: Options) -> list[Result]:
        _ = self.info
        return self._worker((list(map(bare, documents)), options))


Replica = LocalReplica | ProcessReplica


def _work(spec: ModelSpec, number: int, among: int, batches: Iterator[Any]) -> Iterator[Any]:
    replica = LocalReplica(spec, number, among)
    yield replica.info
    for documents, options in batches:
        yield replica.tag(documents, options)
