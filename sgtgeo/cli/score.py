"""``sgtgeo score``."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from sgtgeo import metrics
from sgtgeo.cli.options import AsJson
from sgtgeo.cli.reading import Reader, with_reader_options
from sgtgeo.cli.report import print_report, write_comparison
from sgtgeo.cli.writing import Html, Overwrite, check_output
from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats.reading import read_pairs
from sgtgeo.metrics.comparable import check_types
from sgtgeo.metrics.labelled import labelled_pairs
from sgtgeo.metrics.offsets import refuse_misfits
from sgtgeo.metrics.pairing import in_gold_order, paired

logger = logging.getLogger(__name__)


@with_reader_options
def score(
    gold: Annotated[
        Path,
        typer.Argument(
            metavar="GOLD", help="The annotated file or folder. Alone: CoNLL that ends in gold and predicted tags."
        ),
    ],
    predicted: Annotated[
        Path | None, typer.Argument(metavar="PREDICTED", help="The same texts, tagged; - is standard input.")
    ] = None,
    as_json: AsJson = False,
    html: Html = None,
    overwrite: Overwrite = False,
    *,
    reader: Reader,
) -> None:
    """Score predictions, from any tagger, against gold annotations."""
    check_output("--html", html, [gold, predicted or gold], overwrite=overwrite)
    pairs = read_pairs(gold, **reader.keywords) if predicted is None else _pairs(gold, predicted, reader)
    kept = list(labelled_pairs(pairs, str(gold), str(predicted or gold)))
    truths, guesses = [truth for truth, _ in kept], [guess for _, guess in kept]
    check_types(truths, str(gold), {entity.label for guess in guesses for entity in guess.entities}, must_share=True)
    report = metrics.score(truths, guesses)
    # Two sides that agree may mark parts of words on purpose.
    if report.f1 < 0.5:
        refuse_misfits(str(gold), truths)
        refuse_misfits(str(predicted or gold), guesses)
    if not report.predicted:
        logger.warning("%s has no predicted entities, so every score is 0.", predicted or gold)
    if html:
        write_comparison(html, report, truths, guesses)
    print_report(report, as_json=as_json)


def _pairs(gold: Path, predicted: Path, reader: Reader) -> list[tuple[Document, Document]]:
    if str(gold) == str(predicted) == "-":
        raise SgtgeoError("standard input can be read only once. Give a file for GOLD or PREDICTED.")
    if gold == predicted and reader.keywords.get("tag_columns"):
        raise SgtgeoError(f"{gold}: this would score a column against itself. To compare two, name the file once.")
    streams = reader([gold]), reader([predicted])
    truths, guesses = map(list, streams)
    if len(guesses) == sum(truth.labelled for truth in truths):
        truths = list(metrics.labelled_only(truths, str(gold)))
    try:
        return list(paired(truths, in_gold_order(truths, guesses)))
    except SgtgeoError as error:
        raise SgtgeoError(f"{gold} against {predicted}: {error}") from None
