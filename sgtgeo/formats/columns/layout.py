"""What each column of a file is for, and how a line is fitted to that."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from sgtgeo.formats.annotations.tags import OUTSIDE, are_bare_types, is_tag, with_prefix
from sgtgeo.formats.columns.cells import by_each_tab
from sgtgeo.formats.columns.sample import (
    TAG_HEADING,
    TOKEN_HEADING,
    Sample,
    holds_runs,
    is_section,
    may_be_gold,
    may_hold_tags,
    surely_holds_tags,
)
from sgtgeo.formats.columns.sentences import marker
from sgtgeo.formats.plumbing.source import Source

LANGUAGE = re.compile(r"(?i)[a-z]{2,3}(?:-[a-z]+)*:")
_SPACE_LINE = re.compile(r"[^\S\t][ \t,;]\S")
_SENTENCE_HEADING = re.compile(r"(?i)sent(?:ence)?(?:[\W_]*(?:id|idx|no|nr|num|number|index))?\W*")
_DOCUMENT_HEADING = re.compile(r"(?i)(?:doc|document|file|article)(?:[\W_]*(?:id|idx|no|nr|num|number|name|key))?\W*")
# Another view of the mentions in the first column, or their links, as in the HIPE corpora.
_VIEW_HEADING = re.compile("(?i)fine|meto|comp|^nel|link|misc")
_RAGGED = "with another number of nested tags than most"


@dataclass(frozen=True)
class Layout:
    """Columns count from 0.

    Attributes:
        bare: The tag columns that hold types without prefixes.
        names: What numbered tags stand for.
        sentence: A column whose value changes with the sentence; ``document`` likewise.
        skips_blanks: Whether the header names the column of sentences, so that blank lines mean nothing.
        has_language: Whether each token starts with a code such as ``en:``.
        is_by_character: Whether each line holds one character, and the spaces have lines too.
        boundary: A first cell that ends a sentence, as a blank line does.
        stacks: Whether the tags in a line's extra columns are read as nested.
        lenient: Whether anything passes for a tag.
    """

    sample: Sample
    tags: Sequence[int]
    bare: Sequence[int]
    names: dict[str, str]
    sentence: int | None
    document: int | None
    skips_blanks: bool
    has_language: bool
    is_by_character: bool
    boundary: str | None = None
    stacks: bool = True
    lenient: bool = False
    _known: set[str] = field(default_factory=lambda: set(OUTSIDE))

    @property
    def width(self) -> int:
        return len(self.sample.columns)

    def tags_of(self, rows: list[list[str]], column: int) -> list[str]:
        tags = [row[column] for row in rows]
        tags = [self.names.get(tag, tag) for tag in tags] if self.names else tags
        return list(map(with_prefix, tags)) if column in self.bare else tags

    def holds(self, row: list[str]) -> bool:
        if len(row) != len(self.sample.columns):
            return False
        for column in self.tags:
            if row[column] not in self._known:
                if not is_tag(self.tags_of([row], column)[0]):
                    return self.lenient and row[0][:1] != "#"
                self._known.update([] if column in self.bare else [row[column]])
        return True

    def mended(self, line: str, row: list[str]) -> tuple[list[str], str] | None:
        """The row that a line of another width stands for, and what was taken to be the cause."""
        extra, token, last = len(row) - self.width, self.sample.token, self.width - 1
        options = []
        is_ragged = self.boundary is None and last in self.tags
        if is_ragged and extra > 0 and all(cell == "O" or _is_prefixed(cell) for cell in row[last:]):
            stack = "|".join(row[last:]) if self.stacks and {*row[last:]} != {"O"} else row[last]
            options += [([*row[:last], stack], _RAGGED)]
        if is_ragged and extra < 0 and {*range(len(row) - 1, self.width)} <= {*self.tags} and is_tag(row[-1]):
            options += [([*row, *["O"] * -extra], _RAGGED)]
        if extra < 0:
            options += [(by_each_tab(line), "with an empty cell")]
            options += [(["", *row], "with an empty cell")] * (token == 0 and line[:1].isspace())
        elif extra and "\t" not in line and self.tags and not line.startswith("#"):
            if not any(is_tag(cell) and cell.isupper() for cell in row[token + 1 : token + extra + 1] if cell != "I"):
                joined = [*row[:token], " ".join(row[token : token + extra + 1]), *row[token + extra + 1 :]]
                options += [(joined, "with a space in the token")] * is_tag(row[-1])
            if row[last][1:2] == "-" and all(cell[0].isalpha() and not is_tag(cell) for cell in row[last + 1 :]):
                options += [([*row[:last], " ".join(row[last:])], "with a space in the type")]
        return next((option for option in options if self.holds(option[0])), None)


def _is_prefixed(cell: str) -> bool:
    return cell[1:2] == "-" and is_tag(cell)


def matches(source: Source) -> bool | None:
    if any(line.startswith("-DOCSTART-") and not re.search(" [a-z]+ [a-z]", line) for line in source.head_lines[:5]):
        return True
    sample = _sample(source)
    if len(sample.rows) == 1:
        is_tagged = re.fullmatch("[BISU]-[A-Z]+", sample.rows[0][-1]) is not None
        return is_tagged and len(sample.rows[0]) > 1 and ("\t" in source.head or bool(sample.header))
    if source.options.tag_names and all(row[-1].isdecimal() for row in sample.rows) and sample.rows:
        return True
    if not may_hold_tags(sample):
        return False
    if source.extension in (".csv", ".tsv"):
        return True
    found = _layout(source, sample.tags)
    lines = [line for line in source.head_lines[sample.header_line :] if line[:1] != "#" and not marker(line)]
    rows = [(line, row) for line in lines if (row := sample.split(line)) and not is_section(row)]
    odd = sum(not (found.holds(row) or found.mended(line, row) or row == sample.header) for line, row in rows)
    odd += sum(bool(line.strip()) and line[0] != "#" for line in source.head_lines[: max(sample.header_line - 1, 0)])
    tabbed = sum("\t" in line.rstrip() for line, _ in rows)
    odd = max(odd, min(tabbed, len(rows) - tabbed))
    is_whole, is_sure = odd <= len(rows) / 50, surely_holds_tags(sample)
    return (is_sure and (is_whole or not source.is_prose)) or (None if is_whole or is_sure else False)


def layout(source: Source) -> Layout:
    sample, chosen = _sample(source), _chosen(source)
    width = len(sample.columns)
    if chosen and max(chosen) >= width:
        # The flag may be meant for another file that is read with this one.
        if len(sample.tags) > 1:
            raise source.error(None, f"--tag-column is {max(chosen) + 1}, but the lines have {width} columns.")
        source.count_labels(None, "file", "too narrow for --tag-column read by the only column of tags")
        chosen = []
    found = [i for i in sample.tags if not _VIEW_HEADING.search(sample.headings[i])] or sample.tags[:1]
    words = sample.columns[sample.token]
    if len(words) > 2 and "O" in words and all(map(is_tag, words)):
        raise source.error(None, f"column {sample.token + 1} holds tags, not words. Name theirs with --text-column N.")
    if not chosen:
        used = [i for i in range(sample.token + 1, width) if not OUTSIDE.issuperset(sample.columns[i])]
        nested, others = ([str(i + 1) for i in used if (i in found) == is_tags] for is_tags in (True, False))
        outcome = f"read with columns {', '.join(nested)} as nested tags; --tag-column picks others"
        source.count_labels(None, "file", outcome, len(nested) > 1)
        outcome = f"read without column {', '.join(others)}; --tag-column picks others"
        source.count_labels(None, "file", outcome, bool(others))
    outcome = f"read with column {sample.token + 1} as the words; --text-column picks another"
    source.count(None, "file", outcome, sample.token > 1 and not sample.header and not source.options.text_column)
    is_known = any(map(TOKEN_HEADING.fullmatch, sample.header)) or any(map(TAG_HEADING.fullmatch, sample.header))
    source.count(sample.header_line, "line", "without a tag read as the header", bool(sample.header) and not is_known)
    result = replace(_layout(source, chosen or found), stacks=not chosen, lenient=source.options.text_only)
    source.count(None, "file", "read without the language code before each token", result.has_language)
    return result


def paired_layout(source: Source) -> Layout:
    columns = _sample(source).columns
    width = len(columns)
    tags = _chosen(source) or [width - 2, width - 1]
    if len(set(tags)) != 2 or max(tags) >= width or min(tags) < 1:
        problem = f"the lines have {width} columns" if len(set(tags)) == 2 else "--tag-column must name both"
    elif not source.options.tag_columns and not may_be_gold(*columns[-2:]):
        problem = f"column {width - 1} holds no entity tags"
    else:
        return replace(_layout(source, tags), boundary="-X-")
    raise source.error(
        None, f"a file alone needs a column of gold tags and one of predicted tags, but {problem}. Or give two files."
    )


def _chosen(source: Source) -> list[int]:
    headings = [heading.lower() for heading in _sample(source).headings]
    for name in source.options.tag_columns:
        if isinstance(name, str) and name.lower() not in headings:
            raise source.error(None, f"no column is headed {name!r}. Give --tag-column its number, from 1.")
    return [headings.index(c.lower()) if isinstance(c, str) else c - 1 for c in source.options.tag_columns]


def _sample(source: Source) -> Sample:
    if "sample" not in source.learnt:
        source.learnt["sample"] = Sample(source)
    return source.learnt["sample"]


def _layout(source: Source, tags: list[int]) -> Layout:
    sample = _sample(source)
    runs = [i for i in range(sample.token) if i not in tags and holds_runs(sample.columns[i])]
    sentences = [i for i, heading in enumerate(sample.headings) if _SENTENCE_HEADING.fullmatch(heading)]
    wanted = re.compile(re.escape(name), re.IGNORECASE) if (name := source.options.id_column) else _DOCUMENT_HEADING
    documents = [i for i, heading in enumerate(sample.headings) if wanted.fullmatch(heading)]
    if len(runs) > 1 and not sample.header and (source.is_short or len(set(sample.columns[runs[0]])) > 1):
        documents += runs[:1]
    words = sample.columns[sample.token]
    are_characters = all(len(unicodedata.normalize("NFC", word)) <= 1 for word in set(words))
    return Layout(
        sample,
        tags,
        bare=[i for i in tags if are_bare_types(sample.columns[i]) or are_bare_types(source.options.tag_names)],
        names={str(number): name for number, name in enumerate(source.options.tag_names)},
        sentence=next(iter(sentences + runs[-1:]), None),
        document=next(iter(documents), None),
        skips_blanks=bool(sentences),
        is_by_character=are_characters and ("" in words or any(map(_SPACE_LINE.match, source.head_lines))),
        has_language=len(words) > 1 and all(map(LANGUAGE.match, words)),
    )
