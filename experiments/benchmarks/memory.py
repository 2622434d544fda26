"""How training's memory on a CPU grows with the words of the corpus, and with the number of entity types.

python -m experiments.benchmarks.memory CORPUS_FILE [--copies 8] [--types 600]
"""

import argparse
import zlib
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import count
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from torch.nn.modules.module import register_module_forward_pre_hook
from torch.optim.optimizer import register_optimizer_step_post_hook

import sgtgeo
from experiments.machine import peak_gib
from sgtgeo import Document
from sgtgeo.cli.libraries import quiet_libraries
from sgtgeo.text import segment

_DEV_DOCUMENTS = 20


class _Enough(Exception):
    pass


def _train(folder: Path, encoder: str, steps: int) -> tuple[float, float]:
    """Bytes held as the first step begins, and the most held until ``steps`` have ended."""
    held: list[int] = []
    numbers = count(1)

    def stop(*_: object) -> None:
        if next(numbers) == steps:
            raise _Enough

    quiet_libraries()
    register_module_forward_pre_hook(
        lambda module, _: held.append(psutil.Process().memory_info().rss) if module.training and not held else None
    )
    register_optimizer_step_post_hook(stop)
    with suppress(_Enough):
        sgtgeo.train(folder / "train.jsonl", dev=folder / "dev.jsonl", encoder=encoder, device="cpu")
    return held[0], peak_gib() * 2**30


def measure(training: Iterable[Document], dev: list[Document], encoder: str, steps: int) -> tuple[float, float]:
    """In a process of its own, because a process's peak memory never falls."""
    with TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as pool:
        sgtgeo.write(training, Path(folder, "train.jsonl"))
        sgtgeo.write(dev, Path(folder, "dev.jsonl"))
        return pool.submit(_train, Path(folder), encoder, steps).result()


def with_types(documents: list[Document], types: int) -> list[Document]:
    """Each mention gets one of ``types`` types, by its text."""
    return [
        replace(d, entities=[replace(e, label=f"T{zlib.crc32(e.text.encode()) % types}") for e in d.entities])
        for d in documents
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--copies", type=int, default=8, help="the larger corpus is so many copies")
    parser.add_argument("--types", type=int, default=600)
    parser.add_argument("--steps", type=int, default=30, help="over which the peak is taken")
    options = parser.parse_args()
    documents = list(sgtgeo.read(options.corpus))
    dev, training = documents[:_DEV_DOCUMENTS], documents[_DEV_DOCUMENTS:]
    words = sum(segment(document).num_words for document in training)

    held, peak = measure(training, dev, options.encoder, options.steps)
    more, _ = measure(training * options.copies, dev, options.encoder, 1)
    each = (more - held) / words / (options.copies - 1)
    print(f"{words:,} to {words * options.copies:,} words: {each:.0f} bytes a word")
    retyped = with_types(documents, options.types)
    _, most = measure(retyped[_DEV_DOCUMENTS:], retyped[:_DEV_DOCUMENTS], options.encoder, options.steps)
    print(f"{options.types} types: a peak of {most / 1e9:.2f} GB, {(most - peak) / 1e9:.2f} more than with its own")


if __name__ == "__main__":
    main()
