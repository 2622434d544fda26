"""Label Studio: its JSON and JSON-MIN exports in, pre-annotated tasks out."""

from collections.abc import Iterable, Iterator
from typing import Any

from sgtgeo.document import Document, Entity
from sgtgeo.formats.fitting import continuous
from sgtgeo.formats.jsonl import passed_fields, to_json
from sgtgeo.formats.mentions import Mention, build_document
from sgtgeo.formats.record import Record
from sgtgeo.formats.tally import Tally

_ANNOTATION_KEYS = ("annotations", "completions")


def matches(record: Record) -> bool:
    is_task = isinstance(record.fields.get("data"), dict) and record.text_key not in record.fields
    return is_task or bool(_flat_keys(record))


def read(records: Iterable[Record]) -> Iterator[Document]:
    for record in records:
        if isinstance(record.fields.get("data"), dict) and not (_flat_keys(record)):
            data, regions, used = record.within(record.fields["data"]), _regions(record), []
        else:
            data, used = record, _flat_keys(record)
            regions = [region for key in used for region in record.items(key, dict)]
        if regions is None:
            record.source.count(record.line, "cancelled or rejected task", "left out")
            continue
        strings = [key for key, value in data.fields.items() if isinstance(value, str) and key != "id"]
        only_text = len(strings) == 1 and data.text_key not in data.fields and not record.source.options.text_column
        yield build_document(
            record.source,
            record.line,
            data.fields[strings[0]] if only_text else data.text(),
            _mentions(record, regions),
            id=data.id("id") or record.id("id"),
            meta=data.others("id", strings[0] if only_text else data.text_key, *used),
        )


def write(documents: Iterable[Document], tally: Tally) -> Iterator[str]:
    """Tasks for the stock template: ``<Labels name="label" toName="text">``, ``<Text value="$text">``."""
    yield "["
    for number, document in enumerate(documents):
        data = {"text": document.text} | ({} if document.id is None else {"id": document.id})
        results = [_result(index, entity) for index, entity in enumerate(continuous(document, tally))]
        task = {
            "data": data | passed_fields(document, data, tally),
            "predictions": [{"model_version": "sgtgeo", "result": results}],
        }
        yield ("," if number else "") + "\n" + to_json(task)
    yield "\n]\n"


def _result(index: int, entity: Entity) -> dict[str, Any]:
    value = {
        "start": int(entity.start),
        "end": int(entity.end),
        "text": entity.text,
        "labels": [entity.label],
    }
    result = {"id": f"e{index}", "from_name": "label", "to_name": "text", "type": "labels", "value": value}
    return result if entity.score is None else result | {"score": float(entity.score)}


def _flat_keys(record: Record) -> list[str]:
    """The fields of a JSON-MIN record that hold regions. Each project names its own."""
    firsts = {key: value[0] for key, value in record.fields.items() if isinstance(value, list) and value}
    return [key for key, first in firsts.items() if isinstance(first, dict) and {"start", "labels"} <= first.keys()]


def _regions(task: Record) -> list[dict[str, Any]] | None:
    """The labelled regions of the annotation that counts, or ``None`` if all were cancelled."""
    source, key = task.source, task.first_key(*_ANNOTATION_KEYS)
    # In an export, predictions are guesses that nobody accepted. In a file to import, they are all there is.
    annotations = task.items(key or "predictions", dict)
    valid = [annotation for annotation in annotations if not _is_cancelled(annotation)]
    if not valid:
        if annotations or task.fields.get("cancelled_annotations"):
            return None
        source.count(task.line, "task", "that nobody annotated read without entities", int(key is not None))
        return []
    source.count(task.line, "task", "read from pre-annotations", int(key is None))
    source.count(task.line, "cancelled or rejected annotation", "left out", len(annotations) - len(valid))
    source.count(task.line, "annotation", "passed over for the task's ground truth or last one", len(valid) - 1)
    chosen = next((annotation for annotation in valid if annotation.get("ground_truth")), valid[-1])
    return [
        {"score": result.get("score")} | value
        for result in task.within(chosen).items("result", dict)
        if isinstance(value := result.get("value"), dict) and any(str(name).endswith("labels") for name in value)
    ]


def _is_cancelled(annotation: dict[str, Any]) -> bool:
    reviews = annotation.get("reviews")
    review = reviews[-1] if isinstance(reviews, list) and reviews else None
    return bool(
        annotation.get("was_cancelled")
        or annotation.get("skipped")
        or annotation.get("last_action") in ("rejected", "skipped")
        or (isinstance(review, dict) and review.get("accepted") is False)
    )


def _mentions(record: Record, regions: list[dict[str, Any]]) -> list[Mention]:
    return record.mentions(
        region | {"label": label} for region in regions for label in record.within(region).items("labels") or [None]
    )
