"""Records that stand on a line each, but are not JSON: a sentence with its tags, and Rasa's examples."""

import re
from collections.abc import Iterator

from sgtgeo.formats.annotations.tags import is_tag, prefix_first
from sgtgeo.formats.plumbing.source import Source, shown
from sgtgeo.formats.records.record import Record

_RASA = re.compile(r"nlu:\s*$|## intent:")
_RASA_SECTION = re.compile(r"(?:\s*- |## )(intent|synonym|regex|lookup): *(\S*)|\w+:")
_RASA_MARK = re.compile(
    r"""\[([^\[\]]+)\](?:\(([^():]+)(?::[^()]*)?\)|\[?\{[^{}]*?"entity" *: *"([^"]+)"[^{}]*\}\]?)"""
)


def has_tagged_sentences(source: Source) -> bool:
    rows = [_tagged(line) for line in source.head_lines if line.strip()]
    fitting = [row[1] for row in rows if row and len(row[0]) == len(row[1])]
    is_whole = len(fitting) >= (len(rows) - 1) * (0.98 if source.is_prose else 0.6)
    has_prefixes = any(prefix_first(tag)[1:2] == "-" for tags in fitting for tag in tags)
    return is_whole and has_prefixes and sum(len(tags) > 1 for tags in fitting) > len(fitting) / 2


def tagged_sentences(source: Source) -> Iterator[Record]:
    is_first = True
    for number, line in source.lines():
        if row := _tagged(line):
            yield Record(source, number, {"tokens": row[0], "ner_tags": row[1]}, len(line))
        elif line.strip() and is_first and not any(map(is_tag, line.split())):
            source.count(number, "line", "without tags read as the header")
        elif line.strip():
            source.skip(source.error(number, f"expected words, a tab and their tags, not {shown(line)}. Correct it."))
        is_first = is_first and not line.strip()


def _tagged(line: str) -> tuple[list[str], list[str]] | None:
    *before, tags = ([word for word in cell.split(" ") if word] for cell in line.rstrip().split("\t"))
    return (before[-1], tags) if before and all(is_tag(prefix_first(tag)) for tag in tags) else None


def is_rasa(source: Source) -> bool:
    return any(map(_RASA.match, source.head_lines)) and (not source.is_prose or source.head.startswith("## intent:"))


def rasa_examples(source: Source) -> Iterator[Record]:
    """The examples of each intent, from Rasa's YAML or its older Markdown."""
    intent = None
    for number, line in source.lines():
        if section := _RASA_SECTION.match(line):
            intent = section[2] if section[1] == "intent" else None
        elif intent is not None and re.match(r"\s*- text:", line):
            raise source.error(number, "Rasa's examples with metadata are not read. Write each as `- example`.")
        elif intent is not None and (example := re.match(r"\s*[-*+] +(\S.*)", line)):
            text, *parts = _RASA_MARK.split(example[1].rstrip())
            entities = []
            for name, short, long, after in zip(*[iter(parts)] * 4, strict=True):
                entities.append([len(text), len(text) + len(name), short or long])
                text += name + after
            yield Record(source, number, {"text": text, "entities": entities, "intent": intent}, len(line))
