"""Label Studio: its JSON and JSON-MIN exports in, pre-annotated tasks out."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from sgtgeo.document import Document, Entity
from sgtgeo.formats.annotations.fitting import continuous, count_lost
from sgtgeo.formats.annotations.labelling import Basis
from sgtgeo.formats.annotations.mentions import Mention, build_document
from sgtgeo.formats.plumbing.tally import Tally
from sgtgeo.formats.records.jsonl import json_array, passed_fields
from sgtgeo.formats.records.record import Record
from sgtgeo.schema import plain

_ANNOTATION_KEYS = ("annotations", "completions")


def matches(record: Record) -> bool:
    is_task = isinstance(record.fields.get("data"), dict) and record.text_key not in record.fields
    return is_task or bool(_flat_keys(record)) or record.fields.keys() >= {"annotation_id", "annotator"}


def read(records: Iterable[Record]) -> Iterator[Document]:
    for record in records:
        used = _flat_keys(record)
        if isinstance(record.fields.get("data"), dict) and not used:
            data = record.within(record.fields["data"])
            basis, mentions = _task_mentions(record)
        else:
            data, basis = record, None
            mentions = [m for key in used for region in record.annotations(key, dict) for m in _mentions(data, region)]
            # JSON-MIN has no field of regions for an annotation that found none.
            if not used and record.fields.get("annotation_id") in (None, ""):
                mentions = None
        strings = [key for key, value in data.fields.items() if isinstance(value, str) and key != "id"]
        only_text = len(strings) == 1 and data.text_key not in data.fields and not record.source.options.text_column
        task_meta = {"meta": record.fields["meta"]} if record.fields.get("meta") else {}
        yield build_document(
            record.source,
            record.line,
            data.fields[strings[0]] if only_text else data.text(),
            mentions or [],
            basis=basis,
            id=data.id("id") or record.id("id"),
            meta=task_meta | data.others("id", strings[0] if only_text else data.text_key, *used),
            labelled=mentions is not None,
        )


def write(documents: Iterable[Document], tally: Tally) -> Iterator[str]:
    """Tasks for the stock template: ``<Labels name="label" toName="text">``, ``<Text value="$text">``."""
    return json_array(_task(document, tally) for document in documents)


def _task(document: Document, tally: Tally) -> dict[str, Any]:
    count_lost(document, tally, "attention", "splits")
    data = {"text": document.text} | ({} if document.id is None else {"id": document.id})
    task: dict[str, Any] = {"data": data | passed_fields(document, data, tally)}
    if document.labelled:
        results = [_result(index, entity) for index, entity in enumerate(continuous(document, tally))]
        task["predictions"] = [{"model_version": "sgtgeo", "result": results}]
    return task


def _result(index: int, entity: Entity) -> dict[str, Any]:
    value = {
        "start": int(entity.start),
        "end": int(entity.end),
        "text": entity.text,
        "labels": [entity.label],
    }
    result = {"id": f"e{index}", "from_name": "label", "to_name": "text", "type": "labels", "value": value}
    optional = {"score": entity.score, "meta": entity.meta or None}
    return result | {key: plain(item) for key, item in optional.items() if item is not None}


def _flat_keys(record: Record) -> list[str]:
    """The fields of a JSON-MIN record that hold regions. Each project names its own."""
    firsts = {key: value[0] for key, value in record.fields.items() if isinstance(value, list) and value}
    return [key for key, first in firsts.items() if isinstance(first, dict) and {"start", "labels"} <= first.keys()]


def _task_mentions(task: Record) -> tuple[Basis | None, list[Mention] | None]:
    """The field that counts, and the mentions of its entry that counts; ``None`` if no entry does."""
    source, key = task.source, next((key for key in _ANNOTATION_KEYS if task.fields.get(key)), None)
    # In an export, predictions are guesses that nobody accepted. In a file to import, they are all there is.
    is_export = any(key in task.fields for key in (*_ANNOTATION_KEYS, "cancelled_annotations"))
    entries = task.annotations(key if is_export else "predictions", dict)
    valid = [entry for entry in entries if not _is_cancelled(entry)]
    if is_export and task.fields.get("predictions"):
        source.count_labels(task.line, "task", "read without the predictions that stand beside annotations")
    if not valid:
        cancelled = bool(entries or task.fields.get("cancelled_annotations"))
        source.count_labels(task.line, "cancelled or rejected task", "read as not labelled", cancelled)
        return "annotations" if is_export else None, None
    source.count(task.line, "cancelled or rejected annotation", "left out", len(entries) - len(valid))
    source.count(task.line, "annotation", "passed over for the task's ground truth or last one", len(valid) - 1)
    chosen = next((entry for entry in valid if entry.get("ground_truth")), valid[-1])
    return "annotations" if is_export else "predictions", _region_mentions(
        task, task.within(chosen).items("result", dict)
    )


def _region_mentions(task: Record, results: list[dict[str, Any]]) -> list[Mention]:
    """A result with the id of a labelled region, such as a choice for that region, is a field of its mentions."""
    regions = [result for result in results if _has_labels(result)]
    fields: dict[str, dict[str, Any]] = {str(region["id"]): {} for region in regions if "id" in region}
    for result in results:
        if _has_labels(result):
            continue
        if str(result.get("id")) in fields and isinstance(value := result.get("value"), dict):
            own = value.get(str(result.get("type")), value.get("text", value))
            fields[str(result["id"])][str(result.get("from_name"))] = own
        else:
            task.source.count(task.line, "result", "left out for marking no entity, as relations and choices do")
    mentions = []
    for region in regions:
        meta = (region["meta"] if isinstance(region.get("meta"), dict) else {}) | fields.get(str(region.get("id")), {})
        found = _mentions(task, {"score": region.get("score")} | region["value"])
        mentions += [replace(mention, meta=mention.meta | meta) for mention in found]
    return mentions


def _has_labels(result: dict[str, Any]) -> bool:
    return isinstance(value := result.get("value"), dict) and any(str(name).endswith("labels") for name in value)


def _is_cancelled(annotation: dict[str, Any]) -> bool:
    reviews = annotation.get("reviews")
    review = reviews[-1] if isinstance(reviews, list) and reviews else None
    return bool(
        annotation.get("was_cancelled")
        or annotation.get("skipped")
        or annotation.get("last_action") in ("rejected", "skipped")
        or (isinstance(review, dict) and review.get("accepted") is False)
    )


def _mentions(record: Record, fields: dict[str, Any]) -> list[Mention]:
    region = record.within(fields)
    return record.mentions(region.others("labels") | {"label": label} for label in region.items("labels") or [None])
