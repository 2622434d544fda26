"""The start of a file as columns, and whether they are tokens with tags."""

import re
from collections.abc import Sequence
from itertools import pairwise
from statistics import mode

from sgtgeo.formats.annotations.tags import OUTSIDE, USUAL_TYPE, are_bare_types, is_tag
from sgtgeo.formats.columns.cells import padded, splitter
from sgtgeo.formats.columns.sentences import marker
from sgtgeo.formats.plumbing.source import Source

SECTION = re.compile(r"</?[A-Za-z][^<>]*>")
TOKEN_HEADING = re.compile("(?i)words?|tokens?|form|text")
TAG_HEADING = re.compile("(?i)tags?|labels?|ner|ner_tags?|ne|bio|iob|entity")
_PREFIXED = re.compile(r"[BIESLUM](?:[-_][^\W\d]|$)|[bi]-[^\W\d]|\w\w+[-_][BIES]$")
_SEVERAL_TAGS = re.compile(r" (?:O|[BI]-\S+)(?: |$)")
_TYPED = re.compile("[BISU]-[A-Z]+")
_CONTINUED = re.compile(r"([BI])-(?P<type>.+)\n([IELM])-\2")
_CHUNK_TYPE = re.compile("NP|VP|PP|ADJP|ADVP|SBAR|PRT|CONJP|INTJ|LST|UCP|NC|VC|PC")
_MAX_ROWS_ABOVE_HEADER = 5
_FEW_LINES, _LONGEST_LIST = 7, 1000


class Sample:
    """Columns count from 0, and hold the rows of the usual width.

    Attributes:
        header_line: The number of the line of headings; 0 if there is none.
        tags: The columns that hold entity tags.
        token: The column that holds the words.
    """

    def __init__(self, source: Source) -> None:
        self.split = splitter(source)
        lines = [(number, line) for number, line in enumerate(source.head_lines, 1) if not marker(line)]
        rows = [(number, row) for number, line in lines if (row := self.split(line))]
        rows = [(n, row) for n, row in rows if not row[0].startswith("#")] or [r for r in rows if is_tag(r[1][-1])]
        self.header_line, self.header = 0, list[str]()
        for number, row in rows[:_MAX_ROWS_ABOVE_HEADER]:
            if any(cell == "O" or (is_tag(cell) and cell[1:2] == "-") for cell in row):
                break
            if len(row) > 1 and (TAG_HEADING.fullmatch(row[-1]) or any(map(TOKEN_HEADING.fullmatch, row))):
                self.header_line, self.header = number, row
                break
        if not self.header and source.extension in (".csv", ".tsv") and _is_header([row for _, row in rows[:100]]):
            self.header_line, self.header = rows[0]
        if self.header and re.search("[\t,;]", source.head_lines[self.header_line - 1]):
            self.split = padded(self.split, len(self.header))
            rows = [(number, self.split(source.head_lines[number - 1])) for number, _ in rows]
        self.rows = [row for number, row in rows if number > self.header_line and not is_section(row)]
        tagged = [row for row in self.rows if is_tag(row[-1]) and len(row) > 1]
        width = mode(map(len, tagged if len(tagged) > len(self.rows) / 5 else self.rows)) if self.rows else 2
        # A type may hold spaces, and then its line has more cells.
        usual = [row[:width] for row in self.rows if len(row) == width or _ends_in_a_type(row, width)]
        self.columns = list(zip(*usual, strict=True)) or [(), ()]
        if self.header and self.header_line > rows[0][0] and len(self.header) != width:
            self.header_line, self.header = 0, []
        self.headings = [*self.header, *[""] * width][:width]
        self.tags = _tag_columns(self.columns)
        mirrored = [width - 1 - i for i in _tag_columns(self.columns[::-1])]
        if 0 in mirrored and not _holds_tags(self.columns[-1]) and any(_may_be_tags(self.columns[i]) for i in mirrored):
            self.tags = self.tags if are_bare_types(self.columns[-1]) and not _holds_tags(self.columns[0]) else mirrored
        self.token = self._token_column(source.options.text_column)

    def _token_column(self, chosen: str | None) -> int:
        """The first column that holds neither numbers nor an id that stays the same from line to line."""
        names = [heading.lower() for heading in self.headings]
        for places in (names, [str(number + 1) for number in range(len(names))]):
            if chosen and chosen.lower() in places:
                return places.index(chosen.lower())
        others = [i for i in range(len(names)) if i not in self.tags]
        named = [i for i in others if TOKEN_HEADING.fullmatch(names[i])]
        before = [i for i in others if i < min(self.tags, default=1)] or others[::-1]
        words = [i for i in before if not (_holds_numbers(self.columns[i]) or holds_runs(self.columns[i]))]
        return next(iter(named + words + before[_holds_numbers(self.columns[0]) :] + before), 0)


def _tag_columns(columns: list[tuple[str, ...]]) -> list[int]:
    last = len(columns) - 1
    found = [i for i in range(1, last + 1) if _holds_tags(columns[i]) and (i == last or not holds_chunks(columns[i]))]
    # A column for nested mentions may hold nothing but placeholders at first.
    blank = [i for i in range(min(found, default=last), last + 1) if found and set(columns[i]) <= OUTSIDE - {"0"}]
    bare = [i for i in range(1, last + 1) if are_bare_types(columns[i])]
    return sorted({*found, *blank}) or bare[-1:] or ([last] if last else [])


def _is_header(rows: list[list[str]]) -> bool:
    """Whether the first row, under whatever names, is the only one without a tag."""
    tagged = [is_tag(row[-1]) or bool(_PREFIXED.match(row[-1])) for row in rows if len(row) == len(rows[0]) > 1]
    return len(tagged) > 2 and not tagged[0] and all(tagged[1:]) and any(row[-1].startswith("B-") for row in rows)


def _ends_in_a_type(row: list[str], width: int) -> bool:
    return len(row) > width > 1 and row[width - 1][1:2] == "-" and is_tag(row[width - 1])


def is_section(row: list[str]) -> bool:
    return len(row) == 1 and SECTION.fullmatch(row[0]) is not None


def may_hold_tags(sample: Sample) -> bool:
    """Whether most lines are a word with what may be a tag, and not a text with its class."""
    words, columns = sample.columns[sample.token], [sample.columns[i] for i in sample.tags]
    if len(words) < 0.6 * len(sample.rows) or "mention" in sample.headings:
        return False
    if any(_SEVERAL_TAGS.search(tag) for column in columns for tag in set(column)):
        return False
    is_named_text = "text" in map(str.lower, sample.headings)
    has_spaces = sum(" " in word for word in words) > len(words) / 2
    has_prefixes = any(_PREFIXED.match(tag) and len(tag) > 2 for column in columns for tag in set(column))
    return is_named_text + has_spaces <= has_prefixes and any(map(_may_be_tags, columns))


def surely_holds_tags(sample: Sample) -> bool:
    """Whether the tags could not as well be blood groups, grades or the likes of ``S-Bahn`` in a list."""
    words = sample.columns[sample.token]
    has_header = any(map(TOKEN_HEADING.fullmatch, sample.header)) and any(map(TAG_HEADING.fullmatch, sample.header))
    for tags in (sample.columns[i] for i in sample.tags):
        outside = [word for word, tag in zip(words, tags, strict=True) if tag in OUTSIDE]
        types = set(tags) - OUTSIDE
        has_punctuation = any(word and not any(map(str.isalnum, word)) for word in outside)
        has_small_words = not all(word[:1].isupper() for word in outside)
        is_text = len(outside) > _LONGEST_LIST or any(word[:1].isupper() for word in words)
        # Without prefixes, the types of a few lines could be any remark, unless they are the usual ones.
        are_types = all(is_tag(tag) or (tag.isupper() and tag[2:]) for tag in types) and (
            len(outside) > _FEW_LINES or any(is_tag(tag) or USUAL_TYPE.search(tag) for tag in types)
        )
        runs = filter(None, (_CONTINUED.fullmatch(f"{tag}\n{after}") for tag, after in pairwise(tags)))
        if (
            any(outside or run["type"].isupper() or run[1] + run[3] == "BI" for run in runs)
            or (outside and has_header)
            or (has_punctuation and (len(outside) > _FEW_LINES or all(is_tag(tag) or tag[2:] for tag in types)))
            or (has_small_words and any(_TYPED.fullmatch(tag) for tag in types))
            or (has_small_words and is_text and (are_types or (not types and tags is sample.columns[-1])))
        ):
            return True
    return False


def may_be_gold(column: Sequence[str], predicted: Sequence[str]) -> bool:
    return (_holds_tags(column) or are_bare_types(column)) and (holds_chunks(predicted) or not holds_chunks(column))


def holds_chunks(column: Sequence[str]) -> bool:
    types = [tag[2:] for tag in column if tag not in OUTSIDE]
    return sum(_CHUNK_TYPE.fullmatch(label) is not None for label in types) > len(types) / 2


def holds_runs(column: Sequence[str]) -> bool:
    """Whether a column names what the rows belong to, in each of them or in the first."""
    if len(column) < 3:
        return False
    repeats = sum(after in (before, "") for before, after in pairwise(column))
    if all(cell.isdecimal() and len(cell) < 19 for cell in column):
        return repeats > 0 and (repeats > len(column) / 2 or list(column) == sorted(column, key=int))
    return repeats >= (len(column) - 1) / 2 or (repeats > 0 and _holds_numbers(column))


def _holds_numbers(column: Sequence[str]) -> bool:
    pattern = r"\d[\d.-]*$" if len(column) < 3 else r"$|.*\d"
    return len(column) > 1 and all(re.match(pattern, cell) for cell in set(column))


def _holds_tags(column: Sequence[str]) -> bool:
    tags = set(filter(is_tag, set(column)))
    return sum(cell in tags for cell in column) >= len(column) / 2 and any(t == "O" or t[1:2] == "-" for t in tags)


def _may_be_tags(column: Sequence[str]) -> bool:
    """Whether these are tags, if misspelt ones. Prose has words such as ``L-dopa`` too, but not so many."""
    prefixed = sum(_PREFIXED.match(tag) is not None for tag in column)
    outside = sum(map(column.count, OUTSIDE)) if prefixed else column.count("O")
    if len(column) < 2:
        return False
    if outside + prefixed > len(column) / 2 and outside:
        return True
    return (len(column) > 2 and are_bare_types(column)) or (prefixed == len(column) and column[0][1:2] == "-")
