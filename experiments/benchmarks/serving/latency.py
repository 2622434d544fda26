"""The time for one sentence, beside the bare encoder's; and from the command to its first result.

python -m experiments.benchmarks.serving.latency TEXTS MODEL
"""

import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import islice, pairwise
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import torch

import sgtgeo
from experiments import machine
from experiments.benchmarks.serving.commands import parser_of
from sgtgeo.cli.libraries import quiet_libraries
from sgtgeo.model.storage.loading import load
from sgtgeo.text import segment

_SENTENCES, _STARTS = 100, 3
_BARE = "the bare encoder, with its tokenizer, fp32"


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def to_first_line(*arguments: object) -> float:
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, "-u", *map(str, arguments)], stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        if not process.stdout.readline():
            raise RuntimeError(f"no output from {arguments}")
        return time.perf_counter() - started


def main() -> None:
    options = parser_of(__doc__).parse_args()
    quiet_libraries()
    texts = map(segment, sgtgeo.read(options.texts, text_only=True))
    each = (t.text[t.starts[first] : t.ends[stop - 1]] for t in texts for first, stop in pairwise(t.bounds))
    sentences = list(islice(each, _SENTENCES))
    stored = load(options.model)
    encoder, tokenizer = stored.network.encoder.transformer, stored.subwords.tokenizer
    encoder.set_attn_implementation("sdpa")

    @torch.inference_mode()
    def encode(sentence: str) -> object:
        return encoder(**tokenizer(sentence, return_tensors="pt"))

    systems: dict[str, Callable[[str], object]] = {_BARE: encode}
    for precision in ("fp32", "auto", "int8"):
        tagger = sgtgeo.Tagger.from_pretrained(options.model, device="cpu", settings={"precision": precision})
        systems[f"sgtgeo, {precision}"] = tagger.predict
    # The first round compiles kernels.
    for _ in range(2):
        rows = [{name: seconds(partial(run, sentence)) for name, run in systems.items()} for sentence in sentences]
    times = {name: median(row[name] for row in rows) for name in systems}
    print(f"{machine.describe(torch.device('cpu'))}\n\n| One sentence | ms | Against the first row |\n|---|--:|--:|")
    for name, spent in times.items():
        print(f"| {name} | {1000 * spent:.1f} | {spent / times[_BARE]:.2f}× |")

    with TemporaryDirectory() as folder:
        (file := Path(folder, "one.txt")).write_text(sentences[0], encoding="utf-8")
        starts = {
            "From `sgtgeo predict` to its first result": ("-m", "sgtgeo", "predict", options.model, file),
            "Importing torch, PyG and transformers alone": (
                "-c",
                "import torch_geometric, transformers.modeling_utils; print()",
            ),
        }
        for name, arguments in starts.items():
            print(f"\n{name}: {median(to_first_line(*arguments) for _ in range(_STARTS)):.1f} s")


if __name__ == "__main__":
    main()
