"""A scoring report as terminal tables, JSON or a page."""

import json
from collections.abc import Sequence
from pathlib import Path

from rich import box
from rich.table import Table

from sgtgeo.cli.terminal import results, visible
from sgtgeo.document import Document
from sgtgeo.formats.plumbing.output import destination, open_file
from sgtgeo.metrics import Counts, Report
from sgtgeo.metrics.outcomes import outcomes
from sgtgeo.view.comparison import Compared, comparison_page

Rows = list[list[str]]

_COLUMNS = ["Precision", "Recall", "F1", "Gold", "Predicted"]


def print_report(report: Report, *, as_json: bool) -> None:
    """Write to standard output: tables in per cent, or JSON in fractions."""
    if as_json:
        print(json.dumps(report.to_dict(), indent=2))
        return
    console = results()
    table = _table(["", *_COLUMNS])
    table.add_row(*_row("Overall", report), style="bold")
    for name, groups in _breakdowns(report).items():
        table.add_section()
        table.add_row(name, style="bold")
        for group, counts in groups.items():
            table.add_row(*_row("  " + visible(group), counts))
    console.print(table)
    heading, *rows = _error_rows(report)
    errors = _table(heading)
    for row in rows:
        errors.add_row(*row)
    console.print()
    console.print(errors)


def write_comparison(path: Path, report: Report, gold: Sequence[Document], predicted: Sequence[Document]) -> None:
    """Write the page of gold against predicted, whole or not at all. Documents pair in order."""
    by_type = [_row(label, counts) for label, counts in report.by_type.items()]
    tables = [[["Type", *_COLUMNS], _row("Overall", report), *by_type], _error_rows(report)]
    pairs = (
        Compared(truth, guess, *outcomes(truth.entities, guess.entities))
        for truth, guess in zip(gold, predicted, strict=True)
    )
    with open_file(destination(path)) as write:
        for piece in comparison_page(tables, pairs):
            write(piece.encode())


def _breakdowns(report: Report) -> dict[str, dict[str, Counts]]:
    named = {
        "Type": report.by_type,
        "Nesting": report.by_nesting,
        "Document's characters": report.by_length,
        "Repeats in the document": report.by_repeats,
        "In training": report.by_seen,
    }
    return {name: groups for name, groups in named.items() if groups}


def _row(name: str, counts: Counts) -> list[str]:
    scores = [f"{100 * value:.2f}" for value in (counts.precision, counts.recall, counts.f1)]
    return [name, *scores, f"{counts.gold:,}", f"{counts.predicted:,}"]


def _error_rows(report: Report) -> Rows:
    return [["Error", "Count"], *([kind, f"{count:,}"] for kind, count in vars(report.errors).items())]


def _table(heading: list[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column(heading[0], overflow="fold")
    for name in heading[1:]:
        table.add_column(name, justify="right", no_wrap=True, min_width=6)
    return table
