"""``sgtgeo evaluate``."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import sgtgeo
from sgtgeo.cli.error_list import ErrorList, check_outputs, write_errors
from sgtgeo.cli.libraries import quiet_libraries
from sgtgeo.cli.options import (
    AsJson,
    Assignments,
    Device,
    Model,
    Names,
    Patterns,
    Trees,
    Types,
    assigned,
    model_files,
    split_types,
)
from sgtgeo.cli.reading import Files, Reader, listed, with_reader_options
from sgtgeo.cli.report import print_report, write_comparison
from sgtgeo.cli.writing import Html, Overwrite
from sgtgeo.corpus.labelled import gold_only
from sgtgeo.corpus.offsets import scorable
from sgtgeo.corpus.repeats import merged
from sgtgeo.document import Document, number_groups
from sgtgeo.entities.redaction import Redactor
from sgtgeo.errors import SgtgeoError
from sgtgeo.metrics import compare, score, warn_of_unknown_types
from sgtgeo.metrics.analysis import THRESHOLDS, analyse
from sgtgeo.metrics.comparable import check_types
from sgtgeo.metrics.comparison import check_size
from sgtgeo.metrics.listing import error_rows

if TYPE_CHECKING:
    from sgtgeo.tagger import Tagger


@with_reader_options
def evaluate(
    model: Model,
    files: Files,
    as_json: AsJson = False,
    html: Html = None,
    errors: ErrorList = None,
    against: Annotated[
        str | None,
        typer.Option("--against", metavar="MODEL", help="Another model, to give the gap in F1 with an interval."),
    ] = None,
    overwrite: Overwrite = False,
    seen: Annotated[
        list[Path] | None,
        typer.Option("--seen", metavar="FILE", help="A training file, to score its names apart. May be repeated."),
    ] = None,
    assignments: Assignments = None,
    trees: Trees = None,
    names: Names = None,
    patterns: Patterns = None,
    as_redacted: Annotated[
        bool, typer.Option("--redact", help="Score what sgtgeo redact would hide, in place of the predictions.")
    ] = False,
    types: Types = None,
    device: Device = None,
    *,
    reader: Reader,
) -> None:
    """Tag annotated files and score the result."""
    settings, documents = assigned(assignments), reader(files)
    if (types is not None and not as_redacted) or (as_redacted and against):
        raise SgtgeoError("--types goes with --redact, and --against does not. Change the flags.")
    inputs = [
        *files,
        *(seen or []),
        *model_files(model, trees, names, patterns),
        *(model_files(against, None) if against else []),
    ]
    check_outputs(errors, html, inputs, overwrite=overwrite)
    gold = scorable(listed(files), documents)
    if len(files) > 1 or files[0].is_dir():
        gold = list(merged(listed(files), gold))
    if against:
        check_size(len(gold))
    mentions = None
    if seen:
        mentions = {
            entity.text
            for document in gold_only(reader(seen), listed(seen), keep_partial=True)
            for entity in document.entities
        }
    quiet_libraries()
    load = partial(sgtgeo.Tagger.from_pretrained, device=device, settings=settings, trees=trees or ())
    tagger = load(model) if as_redacted else load(model, names=names, patterns=patterns)
    other, labels = load(against) if against else None, tagger.labels
    if as_redacted:
        redactor = Redactor(split_types(types), names=names, patterns=patterns, language=tagger.settings.language)
        labels = redactor.checked_types(labels)
        if types is not None:
            gold = [replace(truth, entities=[e for e in truth.entities if e.label in labels]) for truth in gold]
    check_types(gold, listed(files), labels)
    if as_redacted:
        tagged = tagger.stream(gold, threshold=redactor.thresholds(tagger.thresholds, settings))
        predicted = proposed = [replace(guess, entities=redactor.hidden(guess)[0]) for guess in tagged]
    elif errors:
        predicted, proposed = _with_proposals(tagger, gold, has_lists=bool(names or patterns))
    else:
        predicted = proposed = tagger.predict(gold)
    report = score(gold, predicted, seen=mentions)
    warn_of_unknown_types(report, labels)
    comparison = analysis = None
    if other:
        check_types(gold, f"{listed(files)} for {against}", other.labels)
        comparison = compare(gold, predicted, other.predict(gold))
    if errors or html:
        rows = list(error_rows(gold, predicted))
        analysis = analyse(rows, gold, proposed)
    if errors:
        write_errors(errors, rows)
    if html:
        write_comparison(html, report, gold, predicted, analysis=analysis, comparison=comparison)
    print_report(report, as_json=as_json, analysis=analysis if errors else None, comparison=comparison)


def _with_proposals(
    tagger: "Tagger", gold: list[Document], *, has_lists: bool
) -> tuple[list[Document], list[Document]]:
    """The predictions, and those from a low threshold. Decoding takes the best first, so one pass mostly gives both."""
    proposed, (threshold, *others) = tagger.predict(gold, threshold=THRESHOLDS[0]), set(tagger.thresholds.values())
    # A proposal under its own type's threshold may have displaced an entity of another, or lent it a listed id.
    if others or has_lists or threshold < THRESHOLDS[0]:
        return tagger.predict(gold), proposed
    kept = (replace(guess, entities=[e for e in guess.entities if (e.score or 0) >= threshold]) for guess in proposed)
    return list(map(number_groups, kept)), proposed
