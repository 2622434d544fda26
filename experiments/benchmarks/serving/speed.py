"""Words a second with two workers, on Ray and through the server, beside one worker. It needs two idle cores.

python -m experiments.benchmarks.serving.speed TEXTS MODEL [--batches 10]
"""

import re
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import chain, cycle, islice
from pathlib import Path
from statistics import quantiles
from tempfile import TemporaryDirectory

import sgtgeo
from experiments.benchmarks.serving.commands import connect, finish, parser_of, post, request, running, server
from sgtgeo import Document
from sgtgeo.serving.jobs.job import batch_characters
from sgtgeo.serving.jobs.source import Source, in_batches
from sgtgeo.text import segment

_CLIENTS = 32
_ONE, _TWO = {"OMP_NUM_THREADS": "1"}, {"OMP_NUM_THREADS": "2"}
_BASE, _SERVER_BASE = "One worker, one thread", "One worker, two threads"
_RUNS = {
    _BASE: ([], _ONE),
    "`--workers 2`, one thread each": (["--workers", "2"], _ONE),
    "`--ray local --workers 2`, one thread each": (["--ray", "local", "--workers", "2"], _ONE),
    _SERVER_BASE: ([], _TWO),
    # libgomp's own default.
    "The same, with threads that spin as torch's do": ([], _TWO | {"GOMP_SPINCOUNT": "300000"}),
}


def time_predict(arguments: Sequence[object], variables: dict[str, str], spaced_words: int) -> tuple[float, float]:
    """Seconds from the first batch to the last, as the command reports them, and seconds in all."""
    began = time.perf_counter()
    with running("predict", *arguments, variables=variables) as process:
        messages = finish(process)
    if not (rate := re.search(r"^tagged .* ([\d,]+) words a second$", messages, re.MULTILINE)):
        raise SystemExit("The job was too short to report its speed. Raise --batches.")
    return spaced_words / int(rate[1].replace(",", "")), time.perf_counter() - began


def time_server(model: Path, documents: Sequence[Document]) -> tuple[float, list[float]]:
    """Seconds in all, and for each request. Each client sends one document at a time."""

    def client(port: int, bodies: Iterator[bytes]) -> list[float]:
        waits = []
        with closing(connect(port)) as connection:
            for body in bodies:
                sent = time.perf_counter()
                if (answer := post(connection, body))[0] != 200:
                    raise RuntimeError(answer)
                waits.append(time.perf_counter() - sent)
        return waits

    bodies = iter([request(document.text) for document in documents])
    with server(model, variables=_TWO) as (_, port), ThreadPoolExecutor(_CLIENTS) as threads:
        began = time.perf_counter()
        waits = list(chain.from_iterable(threads.map(client, [port] * _CLIENTS, [bodies] * _CLIENTS)))
        return time.perf_counter() - began, waits


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--batches", type=int, default=10, help="of a job; the texts are repeated to fill them")
    options = parser.parse_args()
    texts = cycle(Document(document.text) for document in sgtgeo.read(options.texts, text_only=True))
    documents = list(chain.from_iterable(islice(in_batches(texts, batch_characters(False)), options.batches)))
    words = sum(segment(document).num_words for document in documents)
    spaced = sum(len(document.text.split()) for document in documents)
    print(f"{len(documents):,} documents, {words:,} words\n")
    print("| Run | Words a second | Against one thread | Seconds with start-up |\n|---|--:|--:|--:|", flush=True)
    seconds = {}
    with TemporaryDirectory() as folder:
        sgtgeo.write(documents, texts_file := Path(folder, "in.jsonl"))
        for number, (name, (flags, variables)) in enumerate(_RUNS.items()):
            arguments = [options.model, texts_file, "--out", Path(folder, f"{number}.jsonl"), *flags]
            seconds[name], whole = time_predict(arguments, variables | {"RAY_TMPDIR": folder}, spaced)
            ratio = seconds[_BASE] / seconds[name]
            print(f"| {name} | {words / seconds[name]:,.0f} | {ratio:.2f}× | {whole:.0f} |", flush=True)
        began = time.perf_counter()
        Source(partial(sgtgeo.read), [texts_file]).scan()
        reading = time.perf_counter() - began
    served, waits = time_server(options.model, documents)
    print(f"| The server, two threads, {_CLIENTS} clients | {words / served:,.0f} | {seconds[_BASE] / served:.2f}× | |")
    percentiles = quantiles(waits, n=100)
    print(
        f"\nThe server reaches {seconds[_SERVER_BASE] / served:.2f} of predict's speed on two threads; "
        f"p50 {percentiles[49]:.2f} s, p99 {percentiles[98]:.2f} s.\n"
        f"A job's scan reads {words / reading:,.0f} words a second."
    )


if __name__ == "__main__":
    main()
