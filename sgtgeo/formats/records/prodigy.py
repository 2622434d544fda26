"""Prodigy's JSON Lines: a task a record, with ``spans`` and the annotator's ``answer``."""

from collections.abc import Iterable, Iterator

from sgtgeo.document import Document
from sgtgeo.formats.annotations.mentions import Mention
from sgtgeo.formats.plumbing.tally import Tally
from sgtgeo.formats.records.record import Record, Shape
from sgtgeo.formats.records.spans import span_line
from sgtgeo.schema import ENTITY_KEYS, LabelSource, passed_through, plain

_REFUSALS = ("reject", "ignore")
_ANSWERS = ("accept", *_REFUSALS)
_OWN_FIELDS = ("token_start", "token_end", "answer")
_HASHES = ("_input_hash", "_task_hash")
_BINARY_VIEWS = ("ner", "spans")
# These ask about the text as a whole, so their answer says nothing of its entities.
_OTHER_VIEWS = ("classification", "choice", "text", "html", "text_input", "compare", "diff")
# What a task is worth, the best first: a full answer, spans to import, answers about single spans, and suggestions.
_WORTH: dict[str, LabelSource | None] = {"answer": "people", "import": None, "binary": "partial", "guess": "model"}


def _matches(record: Record) -> bool:
    spans = record.fields.get("spans")
    if record.first_key(*_HASHES):
        return True
    # A survey has answers too, and other tools have spans.
    return isinstance(spans, list) and (
        record.fields.get("answer") in _ANSWERS
        or bool(record.source.learnt.get("has answers"))
        or any(isinstance(span, dict) and not span.keys().isdisjoint(_OWN_FIELDS) for span in spans)
    )


def _input(record: Record) -> tuple[str | None, ...] | None:
    """Prodigy merges all tasks with one input hash."""
    if record.fields.get("answer") in _ANSWERS:
        record.source.learnt["has answers"] = True
    return (record.id("_input_hash"), record.id(record.text_key)) if record.first_key("_input_hash") else None


def _read(tasks: list[Record]) -> Document:
    first, source = tasks[0], tasks[0].source
    source.count(first.line, "task", "merged with another on the same text", len(tasks) - 1)
    verdicts = [_verdict(task) for task in tasks]
    best = next((kind for kind in _WORTH if any(verdict[0] == kind for verdict in verdicts)), None)
    # The last word on a span counts, and a suggestion is no word beside an answer.
    mentions: dict[tuple[object, str], Mention | None] = {}
    for kind, accepted, rejected in verdicts:
        if kind != "guess" or best == "guess":
            mentions |= {(m.pieces, m.label): None for m in rejected} | {(m.pieces, m.label): m for m in accepted}
    if best is None:
        is_refused = any(task.fields.get("answer") in _REFUSALS or task.fields.get("spans") for task in tasks)
        source.count_labels(first.line, "rejected or ignored task", "read as not labelled", is_refused)
    else:
        source.count(first.line, "rejected span", "left out", sum(m is None for m in mentions.values()))
    return first.document(
        first.text(),
        list(filter(None, mentions.values())),
        label_source=_WORTH.get(best or ""),
        id=first.id("id"),
        meta=tasks[-1].others("id", first.text_key, "spans", "tokens"),
        labelled=best is not None,
    )


SHAPE = Shape(_matches, _read, task=_input)


def _verdict(task: Record) -> tuple[str | None, list[Mention], list[Mention]]:
    """What a task's answer is worth, and the spans that it accepts and rejects."""
    answer, view, spans = task.fields.get("answer"), task.fields.get("_view_id"), task.annotations("spans")
    is_binary = task.fields.get("_is_binary", view in _BINARY_VIEWS) is True and bool(spans)
    if answer == "ignore" or view in _OTHER_VIEWS or (answer == "reject" and not (is_binary and len(spans) == 1)):
        return None, [], []
    accepted, rejected = list[Mention](), list[Mention]()
    for span in spans:
        is_object = isinstance(span, dict)
        is_refused = answer == "reject" or (is_object and span.get("answer") in _REFUSALS)
        found = task.mentions([task.within(span).others(*_OWN_FIELDS) if is_object else span])
        (rejected if is_refused else accepted).extend(found)
    if (rejected and not accepted) or not (answer or task.has_list("spans")):
        return None, [], rejected
    if answer or any(isinstance(span, dict) and span.get("answer") == "accept" for span in spans):
        return "binary" if is_binary else "answer", accepted, rejected
    # Prodigy imports plain spans as accepted, but a task that has passed through it gets an answer once it is seen.
    is_open = task.first_key(*_HASHES) or task.source.learnt.get("has answers")
    return "guess" if is_open else "import", accepted, rejected


def write(documents: Iterable[Document], tally: Tally) -> Iterator[str]:
    """Tasks with their spans marked and no answer, to correct or to import."""
    for document in documents:
        spans = [
            {"start": int(entity.start), "end": int(entity.end), "label": entity.label, "text": entity.text}
            | ({} if entity.score is None else {"score": plain(entity.score)})
            | passed_through(entity.meta, (*ENTITY_KEYS, *_OWN_FIELDS))
            for entity in document.entities
        ]
        yield span_line(document, "spans", spans, tally)
