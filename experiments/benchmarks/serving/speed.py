"""Words a second with two workers, on Ray and through the server, beside one worker. It needs two idle cores.

python -m experiments.benchmarks.serving.speed TEXTS MODEL [--seconds 15]

Words are counted between spaces. Two separate jobs show what the machine can do: its cores may share memory, or be
two threads of one core.
"""

import re
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import chain, cycle, islice, takewhile
from pathlib import Path
from statistics import quantiles
from tempfile import TemporaryDirectory

import sgtgeo
from experiments.benchmarks.serving.commands import connect, finish, parser_of, post, request, running, server
from sgtgeo import Document
from sgtgeo.serving.jobs.job import batch_characters
from sgtgeo.serving.jobs.source import in_batches

_CLIENTS = 32
_BASE, _SERVER_BASE, _WORKERS = "One worker, one thread", "One worker, two threads", "`--workers 2`, one thread each"
_APART = "Two separate jobs, one thread each"
# The flags, the threads of a process, and the number of jobs.
_RUNS = {
    _SERVER_BASE: ([], 2, 1),
    _BASE: ([], 1, 1),
    _WORKERS: (["--workers", "2"], 1, 1),
    _APART: ([], 1, 2),
    "`--ray local --workers 2`, one thread each": (["--ray", "local", "--workers", "2"], 1, 1),
}


def time_jobs(model: Path, documents: Sequence[Document], flags: list[str], threads: int, jobs: int) -> float:
    """Words a second from the first batch to the last, as the commands report them. Each job gets a share."""
    with TemporaryDirectory() as folder, ExitStack() as stack:
        variables, processes = {"OMP_NUM_THREADS": str(threads), "RAY_TMPDIR": folder}, []
        for job in range(jobs):
            sgtgeo.write(documents[job::jobs], texts := Path(folder, f"{job}.jsonl"))
            arguments = [model, texts, "--out", Path(folder, f"{job}-out.jsonl"), *flags]
            processes.append(stack.enter_context(running("predict", *arguments, variables=variables)))
        rates = [re.search(r"(?m)^tagged .* ([\d,]+) words a second$", finish(process)) for process in processes]
    if not all(rates):
        raise SystemExit("A job was too short to report its speed. Raise --seconds.")
    return sum(int(rate[1].replace(",", "")) for rate in rates if rate)


def time_server(model: Path, texts: Sequence[str], seconds: float) -> tuple[list[str], float, list[float]]:
    """The texts that were tagged, the seconds in all, and those of each request. A client sends one text at a time."""

    def client(port: int, own: Iterator[str]) -> list[tuple[str, float]]:
        done = []
        with closing(connect(port)) as connection:
            for text in takewhile(lambda _: time.perf_counter() < began + seconds, own):
                sent = time.perf_counter()
                if (answer := post(connection, request(text)))[0] != 200:
                    raise RuntimeError(answer)
                done.append((text, time.perf_counter() - sent))
        return done

    with server(model, variables={"OMP_NUM_THREADS": "2"}) as (_, port), ThreadPoolExecutor(_CLIENTS) as threads:
        began = time.perf_counter()
        done = list(chain.from_iterable(threads.map(client, [port] * _CLIENTS, [cycle(texts)] * _CLIENTS)))
        return [text for text, _ in done], time.perf_counter() - began, [wait for _, wait in done]


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--seconds", type=float, default=15, help="for the server; each job gets about as much text")
    parser.add_argument("--without-ray", action="store_true")
    options = parser.parse_args()
    texts = [document.text for document in sgtgeo.read(options.texts, text_only=True)]
    served, seconds, waits = time_server(options.model, texts, options.seconds)
    # An even number, so that two workers get equal shares, as they nearly do in a long job.
    characters = batch_characters(False)
    batches = 2 * max(1, round(sum(map(len, served)) / characters / 2))
    documents = list(chain.from_iterable(islice(in_batches(map(Document, cycle(texts)), characters), batches)))
    runs = {name: run for name, run in _RUNS.items() if not (options.without_ray and "--ray" in run[0])}
    rates = {name: time_jobs(options.model, documents, *run) for name, run in runs.items()}
    rates[serving := f"The server, two threads, {_CLIENTS} clients"] = len(" ".join(served).split()) / seconds
    print(f"{len(documents):,} documents\n\n| Run | Words a second | Against one thread |\n|---|--:|--:|")
    for name in sorted(rates, key=lambda name: name != _BASE):
        print(f"| {name} | {rates[name]:,.0f} | {rates[name] / rates[_BASE]:.2f}× |")
    percentiles = quantiles(waits, n=100)
    print(
        f"\nThe server reaches {rates[serving] / rates[_SERVER_BASE]:.2f} of a job's speed on two threads. Half of its "
        f"requests are answered within {percentiles[49]:.2f} s, and 99% within {percentiles[98]:.2f} s. "
        f"Two workers reach {rates[_WORKERS] / rates[_APART]:.2f} of two separate jobs' speed."
    )


if __name__ == "__main__":
    main()
