"""Label Studio: its JSON, JSON-MIN and CSV exports in, tasks to import out."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from sgtgeo.corpus.labelled import is_by_people
from sgtgeo.document import Document, Entity
from sgtgeo.formats.annotations.mentions import Mention, fits
from sgtgeo.formats.plumbing.source import shown
from sgtgeo.formats.plumbing.tally import Tally
from sgtgeo.formats.records.jsonl import json_array, passed_fields
from sgtgeo.formats.records.record import Record, Shape
from sgtgeo.schema import SOURCE_KEY, LabelSource, plain, whole_number

_ANNOTATION_KEYS = ("annotations", "completions")
_VIEW = " view"
_PASSED_OVER = "passed over for the task's ground truth or last one"
_EXPORT_KEYS = ("id", "annotation_id", "annotator", "created_at", "updated_at", "lead_time")
_STORED = re.compile(
    r"(?:/data/(?:upload|local-files)/|(?:s3|gs|azure-blob)://).*|https?://\S+\.(?:txt|html?)(?:\?\S*)?"
)


@dataclass
class Project:
    """The names in a project's labelling configuration, as far as its export shows them.

    Attributes:
        text_field: The field of ``data`` that holds the text.
        tags: For each type, the names of its ``Labels`` tag and of that tag's ``Text`` tag.
    """

    text_field: str = "text"
    tags: dict[str, tuple[str, str]] = field(default_factory=dict)

    def tags_of(self, label: str) -> tuple[str, str]:
        """A type that the export does not show is taken to be where the first one is."""
        return self.tags.get(label) or next(iter(self.tags.values()), ("label", "text"))


class _View(NamedTuple):
    """One of a task's texts: its field, and the tags that mark the others."""

    field: str
    other_tags: set[str]
    has_siblings: bool


class TaskFields(dict[str, Any]):
    """A task's other fields, which remember its project. With a ``score`` it is written as a task of that project."""

    def __init__(self, values: dict[str, Any], project: Project | None = None, score: float | None = None) -> None:
        super().__init__(values)
        self.project, self.score = project or Project(), score


def _matches(record: Record) -> bool:
    is_task = isinstance(record.fields.get("data"), dict) and not record.has_text
    return is_task or bool(_flat_keys(record)) or record.fields.keys() >= {"annotation_id", "annotator"}


def _flat_task(record: Record) -> tuple[str | None, ...] | None:
    """JSON-MIN and CSV repeat a task for each of its annotations."""
    is_repeatable = "annotation_id" in record.fields and record.id("id") is not None
    return (record.id("id"), record.id(_text_key(record))) if is_repeatable else None


def _read(records: list[Record]) -> Document:
    (record,) = records
    used, data, view = _flat_keys(record), _data(record), record.fields[_VIEW]
    if data is not record:
        label_source, mentions = _task_mentions(record)
    else:
        label_source = "people" if "annotation_id" in record.fields else None
        own = [key for key in used if key not in view.other_tags]
        tagged = [(key, m) for key in own for region in record.annotations(key, dict) for m in _mentions(data, region)]
        mentions = [mention for _, mention in tagged]
        _project(record).tags |= {mention.label: (key, "text") for key, mention in tagged}
        # JSON-MIN has no field of regions for an annotation that found none.
        if _is_cancelled(record.fields) or (not used and record.fields.get("annotation_id") in (None, "")):
            mentions = None
    text, id = data.text(view.field), data.id("id") or record.id("id")
    if _is_address(text, mentions or []):
        raise record.error(
            f"this task holds a file's address, {shown(text)}, in place of its text. "
            "Put each file's text there; Label Studio does not export it."
        )
    task_meta = {"meta": record.fields["meta"]} if record.fields.get("meta") else {}
    document = record.document(
        text,
        [_unescaped(mention, text) for mention in mentions or []],
        # An annotation that was imported as partial may still be just that.
        label_source=None if data.fields.get(SOURCE_KEY) == "partial" else label_source,
        id=f"{id}/{view.field}" if id and view.has_siblings else id,
        meta=task_meta | data.others("id", _VIEW, view.field, *used),
        labelled=mentions is not None,
    )
    document.meta = TaskFields(document.meta, _project(record))
    return document


def _by_text(records: list[Record]) -> list[list[Record]]:
    """A project may label several fields of a task, such as a title and a body. Each is a document."""
    record = _flat_choice(records)
    data, chosen = _data(record), record.source.options.text_column
    usual = _text_key(data)
    texts = {key: text for key, text in data.fields.items() if isinstance(text, str)}
    places = {name: _field_of(name, regions, usual, texts) for name, regions in _regions(record).items()}
    seen = record.source.learnt.setdefault("texts", {})
    seen |= dict.fromkeys(places.values())
    keys = [usual] if chosen else [key for key in texts if key in seen] or [usual]
    record.source.count_labels(
        record.line, "task", "read without the labels of other fields", bool({*places.values()} - {*keys})
    )
    record.source.count(record.line, "task", "with several texts read as a document for each", len(keys) > 1)
    view = {key: _View(key, {name for name in places if places[name] != key}, len(keys) > 1) for key in keys}
    return [[replace(record, fields=record.fields | {_VIEW: view[key]})] for key in keys]


SHAPE = Shape(_matches, _read, task=_flat_task, parts=_by_text)


def _data(record: Record) -> Record:
    is_task = isinstance(record.fields.get("data"), dict) and not _flat_keys(record)
    return record.within(record.fields["data"]) if is_task else record


def _regions(record: Record) -> dict[str, list[dict[str, Any]]]:
    """By the ``Text`` tag that they mark, or in a flat export by their own. What is malformed is refused later."""

    def objects(parent: dict[str, Any], key: str) -> list[dict[str, Any]]:
        return [item for item in parent[key] if isinstance(item, dict)] if isinstance(parent.get(key), list) else []

    regions = {key: objects(record.fields, key) for key in _flat_keys(record)}
    for entry in (entry for key in (*_ANNOTATION_KEYS, "predictions") for entry in objects(record.fields, key)):
        for result in filter(_has_labels, objects(entry, "result")):
            regions.setdefault(str(result.get("to_name")), []).append(result["value"])
    return regions


def _field_of(name: str, regions: list[dict[str, Any]], usual: str, texts: dict[str, str]) -> str:
    """An export does not say which field a tag shows, so that is the one in which its regions' quotes stand."""
    quoted = [region for region in regions if isinstance(region.get("text"), str) and "\\n" not in region["text"]]
    for key in (name, usual, *(texts if quoted else ())):
        if key in texts and all(texts[key].startswith(r["text"], whole_number(r.get("start")) or 0) for r in quoted):
            return key
    return name if name in texts else usual


def _project(record: Record) -> Project:
    """One for each field of text in the whole file, since a task that is still to do shows no tags."""
    key = record.fields[_VIEW].field
    return record.source.learnt.setdefault(f"project of {key}", Project(key))


def _flat_choice(records: list[Record]) -> Record:
    """As among a task's own annotations: the ground truth, or else the last one."""
    records[0].source.count_labels(records[0].line, "annotation", _PASSED_OVER, len(records) - 1)

    def rank(record: Record) -> tuple[bool, bool, int]:
        is_truth = str(record.fields.get("ground_truth")).lower() == "true"
        return not _is_cancelled(record.fields), is_truth, whole_number(record.fields.get("annotation_id")) or 0

    return max(reversed(records), key=rank)


def _text_key(data: Record) -> str:
    """Each project names the field of its text, so the only string will do."""
    if data.has_text or data.source.options.text_column:
        return data.text_key
    # What `sgtgeo review` added, under the name that it could give it.
    added = data.first_key("meta_review", "review") if "review_score" in data.fields else None
    strings = [
        key for key, value in data.others(*_EXPORT_KEYS, SOURCE_KEY, added).items() if isinstance(value, str) and value
    ]
    return strings[0] if len(strings) == 1 else data.text_key


def _is_address(text: str, mentions: list[Mention]) -> bool:
    """A text may be just a link, but then its regions quote it."""
    is_quoted = [mention.text is not None and fits(text, mention) for mention in mentions]
    if _STORED.fullmatch(text):
        return not any(is_quoted)
    return re.fullmatch(r"https?://\S+", text) is not None and not all(is_quoted)


def _unescaped(mention: Mention, text: str) -> Mention:
    """The editor quotes a line break as a backslash and an n."""
    if mention.text and "\\n" in mention.text and not fits(text, mention):
        return replace(mention, text=re.sub(r"(?:\\r)?\\n", "\n", mention.text))
    return mention


def write(documents: Iterable[Document], tally: Tally) -> Iterator[str]:
    """People's labels are annotations, and a model's are predictions.

    By default for the stock template: ``<Labels name="label" toName="text">``, ``<Text value="$text">``.
    """
    return json_array(_task(document, tally) for document in documents)


def _task(document: Document, tally: Tally) -> dict[str, Any]:
    meta = document.meta
    project, score = (meta.project, meta.score) if isinstance(meta, TaskFields) else (Project(), None)
    project = Project() if score is None else project
    data = {project.text_field: document.text} | ({} if document.id is None else {"id": document.id})
    data |= {SOURCE_KEY: "partial"} if document.label_source == "partial" else {}
    task: dict[str, Any] = {"data": data | passed_fields(document, data, tally)}
    entities = document.entities
    if project.tags and not is_by_people(document):
        entities = [entity for entity in entities if entity.label in project.tags]
        for entity in (entity for entity in document.entities if entity.label not in project.tags):
            tally.add("prediction", f"of {shown(entity.label)} left out, as the export has no such label", None)
    results = {"result": [_result(index, entity, project) for index, entity in enumerate(entities)]}
    if is_by_people(document):
        task["annotations"] = [results]
    elif document.labelled:
        task["predictions"] = [{"model_version": "sgtgeo"} | results | ({} if score is None else {"score": score})]
    return task


def _result(index: int, entity: Entity, project: Project) -> dict[str, Any]:
    value = {
        "start": int(entity.start),
        "end": int(entity.end),
        "text": entity.text,
        "labels": [entity.label],
    }
    names = dict(zip(("from_name", "to_name"), project.tags_of(entity.label), strict=True))
    result = {"id": f"e{index}", **names, "type": "labels", "value": value}
    optional = {"score": entity.score, "meta": entity.meta or None}
    return result | {key: plain(item) for key, item in optional.items() if item is not None}


def _flat_keys(record: Record) -> list[str]:
    """The fields of a JSON-MIN record that hold regions. Each project names its own."""
    firsts = {key: value[0] for key, value in record.fields.items() if isinstance(value, list) and value}
    return [key for key, first in firsts.items() if isinstance(first, dict) and {"start", "labels"} <= first.keys()]


def _task_mentions(task: Record) -> tuple[LabelSource | None, list[Mention] | None]:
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
        return None, None
    source.count(task.line, "cancelled or rejected annotation", "left out", len(entries) - len(valid))
    source.count(task.line, "annotation", _PASSED_OVER, len(valid) - 1)
    chosen = next((entry for entry in valid if entry.get("ground_truth")), valid[-1])
    return "people" if is_export else "model", _region_mentions(task, task.within(chosen).items("result", dict))


def _region_mentions(task: Record, results: list[dict[str, Any]]) -> list[Mention]:
    """A result with the id of a labelled region, such as a choice for that region, is a field of its mentions."""
    results = [result for result in results if str(result.get("to_name")) not in task.fields[_VIEW].other_tags]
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
        if isinstance(region.get("from_name"), str) and isinstance(region.get("to_name"), str):
            _project(task).tags |= {mention.label: (region["from_name"], region["to_name"]) for mention in found}
        mentions += [replace(mention, meta=mention.meta | meta) for mention in found]
    return mentions


def _has_labels(result: dict[str, Any]) -> bool:
    return isinstance(value := result.get("value"), dict) and any(str(name).endswith("labels") for name in value)


def _is_cancelled(annotation: dict[str, Any]) -> bool:
    reviews = annotation.get("reviews")
    review = reviews[-1] if isinstance(reviews, list) and reviews else None
    return bool(
        annotation.get("was_cancelled") in (True, "True", "true")
        or annotation.get("skipped") is True
        or annotation.get("last_action") in ("rejected", "skipped")
        or (isinstance(review, dict) and review.get("accepted") is False)
    )


def _mentions(record: Record, fields: dict[str, Any]) -> list[Mention]:
    region = record.within(fields)
    return record.mentions(region.others("labels") | {"label": label} for label in region.items("labels") or [None])
