"""A job's peak memory at two numbers of documents, on Linux.

python -m experiments.benchmarks.serving.memory TEXTS MODEL [--characters 100] [--format jsonl]
"""

import os
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import sgtgeo
from experiments.benchmarks.serving.commands import parser_of, running
from sgtgeo import Document


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--characters", type=int, default=100, help="the texts are cut into documents of this length")
    parser.add_argument("--documents", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--format", choices=["jsonl", "parquet"], default="jsonl", help="of the input and the output")
    options = parser.parse_args()
    texts = [document.text for document in sgtgeo.read(options.texts, text_only=True)]
    pieces = [text[at : at + options.characters] for text in texts for at in range(0, len(text), options.characters)]
    for count in options.documents:
        with TemporaryDirectory() as folder:
            given, tagged = (Path(folder, f"{name}.{options.format}") for name in ("in", "out"))
            numbered = zip(range(count), cycle(pieces), strict=False)
            sgtgeo.write((Document(text, meta={"row": row}) for row, text in numbered), given)
            with running("predict", options.model, given, "--out", tagged) as process:
                assert process.stderr is not None
                messages = process.stderr.read()
                _, status, usage = os.wait4(process.pid, 0)
            if status:
                raise SystemExit(messages)
            written = sum(1 for _ in sgtgeo.read(tagged, text_only=True))
        print(f"{written:,} documents: a peak of {usage.ru_maxrss * 1024 / 1e6:,.0f} MB", flush=True)


if __name__ == "__main__":
    main()
