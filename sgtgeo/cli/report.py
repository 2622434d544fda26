"""A scoring report as terminal tables, JSON or a page."""

import json
from collections.abc import Sequence
from pathlib import Path

from rich import box
from rich.table import Table

from sgtgeo.cli.terminal import results, visible
from sgtgeo.document import Document
from sgtgeo.formats.plumbing.output import destination, open_file
from sgtgeo.metrics import Comparison, Counts, Report
from sgtgeo.metrics.analysis import Analysis
from sgtgeo.metrics.comparison import Gap
from sgtgeo.metrics.outcomes import outcomes
from sgtgeo.view.comparison import Compared, comparison_page

Rows = list[list[str]]

_COLUMNS = ["Precision", "Recall", "F1", "Gold", "Predicted"]
_TEXT_COLUMNS = ("Type", "Taken for")


def print_report(
    report: Report, *, as_json: bool, analysis: Analysis | None = None, comparison: Comparison | None = None
) -> None:
    """Write to standard output: tables in per cent, or JSON in fractions."""
    if as_json:
        extras = {"analysis": analysis, "against": comparison}
        print(json.dumps(report.to_dict() | {key: x.to_dict() for key, x in extras.items() if x}, indent=2))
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
    for heading, *rows in _further_tables(report, analysis, comparison):
        table = _table(heading)
        for row in rows:
            table.add_row(*map(visible, row))
        console.print()
        console.print(table)
    if comparison:
        console.print()
        console.print(_verdict(comparison))


def write_comparison(
    path: Path,
    report: Report,
    gold: Sequence[Document],
    predicted: Sequence[Document],
    *,
    analysis: Analysis | None = None,
    comparison: Comparison | None = None,
) -> None:
    """Write the page of gold against predicted, whole or not at all. Documents pair in order."""
    by_type = [_row(label, counts) for label, counts in report.by_type.items()]
    tables = [[["Type", *_COLUMNS], _row("Overall", report), *by_type]]
    tables += _further_tables(report, analysis, comparison)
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


def _further_tables(report: Report, analysis: Analysis | None, comparison: Comparison | None) -> list[Rows]:
    """Each has its heading first. One with no rows is left out."""
    tables = [[["Error", "Count"], *([kind, f"{count:,}"] for kind, count in vars(report.errors).items())]]
    if (ids := report.concepts) and ids.predicted:
        tables.append([["Concept ids", *_COLUMNS], _row("Overall", ids)])
    covered = [
        [name, f"{100 * of.share:.2f}", f"{100 * of.letter_share:.2f}", f"{of.entities:,}"]
        for name, of in [("Overall", report.coverage), *report.type_coverage.items()]
    ]
    others = ["Other text", "", f"{100 * report.other_letters:.2f}", ""]
    tables.append([["Covered", "Every mention", "Letters", "Entities"], *covered, others])
    if analysis:
        for heading, tallied in (
            (["Commonest misses", "Type"], analysis.misses),
            (["Commonest false finds", "Type"], analysis.false_finds),
            (["Gold type", "Taken for"], analysis.confusions),
        ):
            tables.append([[*heading, "Count"], *([one, other, f"{count:,}"] for one, other, count in tallied)])
        tables.append([["Threshold", *_COLUMNS], *(_row(f"{at:g}", c) for at, c in analysis.by_threshold.items())])
    if comparison:
        gaps = [("Overall", comparison), *comparison.by_type.items()]
        tables.append([["F1", "This", "Other", "Difference", "95% interval"], *(_gap_row(*named) for named in gaps)])
    return [table for table in tables if table[1:]]


def _gap_row(name: str, gap: Gap) -> list[str]:
    scores = f"{100 * gap.f1:.2f}", f"{100 * gap.other_f1:.2f}", f"{100 * gap.difference:+.2f}"
    return [name, *scores, f"{100 * gap.low:+.2f} to {100 * gap.high:+.2f}"]


def _verdict(comparison: Comparison) -> str:
    if comparison.low <= 0 <= comparison.high:
        return "The interval includes 0, so these documents do not show that either is better."
    return f"This is {'better' if comparison.low > 0 else 'worse'} than the other: the interval leaves out 0."


def _table(heading: list[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column(heading[0], overflow="fold")
    for name in heading[1:]:
        if name in _TEXT_COLUMNS:
            table.add_column(name, overflow="fold")
        else:
            table.add_column(name, justify="right", no_wrap=True, min_width=6)
    return table
