"""``sgtgeo score``."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from sgtgeo import metrics
from sgtgeo.cli.options import AsJson, Html, check_output
from sgtgeo.cli.reading import Reader, with_reader_options
from sgtgeo.cli.report import print_report, write_comparison
from sgtgeo.errors import SgtgeoError
from sgtgeo.metrics.pairing import in_gold_order

logger = logging.getLogger(__name__)


@with_reader_options
def score(
    gold: Annotated[Path, typer.Argument(metavar="GOLD", help="The annotated file or folder.")],
    predicted: Annotated[
        Path, typer.Argument(metavar="PREDICTED", help="The same texts, tagged; - is standard input.")
    ],
    as_json: AsJson = False,
    html: Html = None,
    *,
    reader: Reader,
) -> None:
    """Score predictions, from any tagger, against gold annotations."""
    if str(gold) == str(predicted) == "-":
        raise SgtgeoError("standard input can be read only once. Give a file for GOLD or PREDICTED.")
    streams = reader([gold]), reader([predicted])
    check_output("--html", html, [gold, predicted])
    truths = list(streams[0])
    guesses = in_gold_order(truths, list(streams[1]))
    try:
        report = metrics.score(truths, guesses)
    except SgtgeoError as error:
        raise SgtgeoError(f"{gold} against {predicted}: {error}") from None
    for path, count in ((gold, report.gold), (predicted, report.predicted)):
        if not count:
            logger.warning("%s has no entities, so every score is 0.", path)
    if html:
        write_comparison(html, truths, guesses)
    print_report(report, as_json=as_json)
