"""Fuzz the readers: any bytes must give documents that can be written, or ``SgtgeoError``.

    pip install atheris
    python -m experiments.fuzz_readers -max_total_time=120

An input's first byte chooses the options, and the rest is the file. libFuzzer saves an input that fails
as ``crash-*``; give that file as the argument to run it again.
"""

import logging
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import atheris

with atheris.instrument_imports(include=["sgtgeo"]):
    from sgtgeo.errors import SgtgeoError
    from sgtgeo.formats import read, write
    from sgtgeo.formats.registry import READ_FORMATS, WRITE_FORMATS

from tests.formats.samples import FILES, TEXTS
from tests.formats.test_columns import LAYOUTS, WEBANNO
from tests.formats.test_shapes import FILES as SHAPES
from tests.formats.test_xml import START, XML

FORMATS = [None, *READ_FORMATS]
OUTPUTS = [format for format in WRITE_FORMATS if format not in ("brat", "docbin")]
CONLLU = "# text = Ada ran\n1\tAda\t_\t_\t_\t_\t2\t_\t_\tname=B-PER\n2\tran\t_\t_\t_\t_\t0\t_\t_\tname=O\n"


def check(data: bytes, folder: Path) -> None:
    choice, skip = divmod(data[0] if data else 0, 2)
    format = FORMATS[choice % len(FORMATS)]
    path = folder / ("text.ann" if format == "brat" else "input")
    path.write_bytes(data[1:])
    try:
        documents = list(read(path, format=format, skip_bad_mentions=bool(skip)))
    except SgtgeoError:
        return
    assert all(e.text == d.text[e.start : e.end] for d in documents for e in d.entities)
    write(documents, folder / "output", format=OUTPUTS[len(data) % len(OUTPUTS)])


def save_seeds(folder: Path) -> None:
    brat = ("brat", "T1\tPER 0 3\tZoë\nT2\tPER 8 11;12 16\tAda King\nR1\tMet Arg1:T1 Arg2:T2\n")
    table = ("csv", "id,start,end,label,mention,score,text\nd,0,3,PER,Ada,0.5,Ada ran\nd,4,7,ACT,ran,,\n")
    others: list[tuple[str | None, str]] = [
        ("webanno", WEBANNO),
        ("html", "<html><p hidden>a<p>Ada<br>ran"),
        ("conllu", CONLLU),
    ]
    others += [("conll", layout) for layout in LAYOUTS.values()]
    others += [("xml", START + content) for content in XML.values()] + [(None, shape) for shape in SHAPES.values()]
    for number, (format, content) in enumerate([*FILES.values(), brat, table, *others]):
        for first in (0, 2 * FORMATS.index(format) + 1):
            (folder / f"{number}-{first}").write_bytes(bytes([first]) + content.encode())


def main() -> None:
    logging.disable(logging.WARNING)
    with TemporaryDirectory() as work, TemporaryDirectory() as seeds:
        Path(work, "text.txt").write_text(TEXTS[0], encoding="utf-8")
        save_seeds(Path(seeds))
        replay = any(not argument.startswith("-") for argument in sys.argv[1:])
        atheris.Setup(sys.argv if replay else [*sys.argv, seeds], lambda data: check(data, Path(work)))
        atheris.Fuzz()


if __name__ == "__main__":
    main()
