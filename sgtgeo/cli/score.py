"""``sgtgeo score``."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from sgtgeo import metrics
from sgtgeo.cli.error_list import ErrorList, check_outputs, write_errors
from sgtgeo.cli.options import AsJson
from sgtgeo.cli.reading import Reader, with_reader_options
from sgtgeo.cli.report import print_report, write_comparison
from sgtgeo.cli.writing import Html, Overwrite
from sgtgeo.corpus.labelled import Pair, gold_pairs, is_gold
from sgtgeo.corpus.offsets import refuse_misfits
from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats.reading import read_pairs
from sgtgeo.metrics.analysis import analyse
from sgtgeo.metrics.comparable import check_types
from sgtgeo.metrics.listing import error_rows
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
    errors: ErrorList = None,
    against: Annotated[
        Path | None,
        typer.Option("--against", metavar="FILE", help="Other predictions, to give the gap in F1 with an interval."),
    ] = None,
    overwrite: Overwrite = False,
    *,
    reader: Reader,
) -> None:
    """Score predictions, from any tagger, against gold annotations."""
    inputs = [path for path in (gold, predicted, against) if path]
    check_outputs(errors, html, inputs, overwrite=overwrite)
    if list(map(str, inputs)).count("-") > 1:
        raise SgtgeoError("standard input can be read only once. Give files for the other inputs.")
    if gold in (predicted, against) and reader.keywords.get("tag_columns"):
        raise SgtgeoError(f"{gold}: this would score a column against itself. To compare two, name the file once.")
    if predicted is None:
        pairs = list(read_pairs(gold, **reader.keywords))
        annotated = [truth for truth, _ in pairs]
    else:
        annotated = list(reader([gold]))
        pairs = _pairs(gold, annotated, predicted, reader)
    truths, guesses, report = _scored(pairs, gold, predicted or gold)
    comparison = None
    if against:
        # The first predictions have told of the gold documents that are left out.
        others = [pair for pair in _pairs(gold, annotated, against, reader) if is_gold(pair[0])]
        comparison = metrics.compare(truths, guesses, _scored(others, gold, against)[1])
    rows = list(error_rows(truths, guesses)) if errors or html else []
    analysis = analyse(rows, truths, guesses) if errors or html else None
    if errors:
        write_errors(errors, rows)
    if html:
        write_comparison(html, report, truths, guesses, analysis=analysis, comparison=comparison)
    print_report(report, as_json=as_json, analysis=analysis if errors else None, comparison=comparison)


def _scored(pairs: list[Pair], gold: Path, predicted: Path) -> tuple[list[Document], list[Document], metrics.Report]:
    """The two sides of the pairs that count, and their score, unless it would only measure a mistake in the files."""
    kept = list(gold_pairs(pairs, str(gold), str(predicted)))
    truths, guesses = [truth for truth, _ in kept], [guess for _, guess in kept]
    check_types(truths, str(gold), {entity.label for guess in guesses for entity in guess.entities}, must_share=True)
    report = metrics.score(truths, guesses)
    # Two sides that agree may mark parts of words on purpose.
    if report.f1 < 0.5:
        refuse_misfits(str(gold), truths)
        refuse_misfits(str(predicted), guesses)
    if not report.predicted:
        logger.warning("%s has no predicted entities, so every score is 0.", predicted)
    return truths, guesses, report


def _pairs(gold: Path, truths: list[Document], predicted: Path, reader: Reader) -> list[Pair]:
    """A gold document that is not labelled needs no prediction, and then stands in for its own."""
    guesses, labelled = list(reader([predicted])), [truth for truth in truths if is_gold(truth)]
    try:
        if len(guesses) != len(labelled):
            return list(paired(truths, in_gold_order(truths, guesses)))
        pairs = iter(list(paired(labelled, in_gold_order(labelled, guesses))))
        return [next(pairs) if is_gold(truth) else (truth, truth) for truth in truths]
    except SgtgeoError as error:
        raise SgtgeoError(f"{gold} against {predicted}: {error}") from None
