"""How tagging time and memory grow with one document's length, as prose and as one repeated line.

python experiments/benchmarks/long_documents.py MODEL CORPUS_FILE [--words 20000 200000 1000000]
"""

import argparse
import itertools
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import sgtgeo

LINE = "Aspirin eased the severe headache of the patient.\n"


def make_text(parts: list[str], words: int) -> str:
    """``parts`` over and over, until there are ``words`` words between spaces."""
    chosen, count = [], 0
    for part in itertools.cycle(parts):
        if count >= words:
            break
        chosen.append(part)
        count += len(part.split())
    return "".join(chosen)


def measure(model: str, parts: list[str], words: int) -> tuple[float, float, int, float]:
    """Seconds, the process's peak GiB, entities, and how far into the text the last entity ends."""
    tagger = sgtgeo.Tagger.from_pretrained(model, device="cpu")
    tagger.predict(make_text(parts, 2000))
    text = make_text(parts, words)
    started = time.perf_counter()
    [document] = tagger.predict(text)
    seconds = time.perf_counter() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return seconds, peak, len(document.entities), max((e.end for e in document.entities), default=0) / len(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("corpus", help="its texts, end to end, are the prose")
    parser.add_argument("--words", type=int, nargs="+", default=[20_000, 200_000])
    parser.add_argument("--kinds", nargs="+", choices=["prose", "line"], default=["prose", "line"])
    arguments = parser.parse_args()
    texts = {"prose": [document.text + "\n\n" for document in sgtgeo.read(arguments.corpus)], "line": [LINE]}
    print("| Text | Words | Seconds | Against the first | Peak GiB | Entities | Last entity at |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for kind in arguments.kinds:
        first = None
        for words in arguments.words:
            # A process for each, because a process's peak memory never falls.
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                seconds, peak, entities, end = pool.submit(measure, arguments.model, texts[kind], words).result()
            first = first or seconds
            print(
                f"| {kind} | {words:,} | {seconds:.1f} | {seconds / first:.1f}× | {peak:.2f} | {entities:,} "
                f"| {end:.3%} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
