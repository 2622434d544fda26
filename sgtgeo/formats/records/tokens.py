"""Records of tokens, with tags or with spans over them: GENIA, SpERT, GLiNER, DyGIE and the Hugging Face Hub."""

import re
from dataclasses import replace

from sgtgeo.document import Document
from sgtgeo.formats.annotations.mentions import Mention
from sgtgeo.formats.annotations.tags import is_tag, prefix_first, tagged_mentions, with_prefix
from sgtgeo.formats.annotations.tokens import TokenDocument, token_ranges
from sgtgeo.formats.plumbing.source import shown
from sgtgeo.formats.records.record import Record, Shape, looks_like_mentions
from sgtgeo.schema import entity_fields, whole_number

_GLINER = "tokenized_text"
TOKEN_KEYS = ("tokens", _GLINER, "words")
_SPAN_KEYS = ("entity_mentions", "entities", "spans")
_OUTER_KEYS = ("ner_tags", "ner", "tags", "labels", "ner_labels", "bio_tags", "label")
_NESTED_KEY = "nested_ner_tags"
TAG_KEYS = (*_OUTER_KEYS, _NESTED_KEY)
_LABEL_KEYS = tuple(dict.fromkeys([*_SPAN_KEYS[:2], "ner_tags", *_SPAN_KEYS, *TAG_KEYS]))
_TAGS_NAME = re.compile("(?i)(?:^|_)(?:ner?|bio|iob2?|entity)(?:_|$)")
_GENERAL_KEYS = ("tags", "labels")
_PARTS_OF_SPEECH = frozenset({"NN", "NNS", "NNP", "VB", "VBD", "VBZ", "DT", "NOUN", "PROPN", "VERB", "PUNCT", "."})
_DOCUMENT_KEYS = ("doc_id", "document_id", "doc_key", "orig_id", "org_id")
_OWN_FIELDS = {"entity_mentions": ("sent_id",), "entities": ("relations", "pos", "ltokens", "rtokens")}


def _token_key(record: Record) -> str | None:
    if isinstance(record.fields.get(record.source.options.text_column or ""), list):
        return record.source.options.text_column
    if key := next(filter(record.has_list, TOKEN_KEYS), None):
        return key
    return "text" if record.has_list("text") and any(map(record.has_list, TAG_KEYS)) else None


def chosen_tag_keys(record: Record) -> list[str]:
    return [key for key in record.tag_keys if record.has_list(key) and key != _token_key(record)]


def _label_key(record: Record) -> str | None:
    if chosen := chosen_tag_keys(record):
        return chosen[0]
    for key in _LABEL_KEYS:
        value = record.fields.get(key)
        if not isinstance(value, list):
            if value is not None and key in ("entity_mentions", "ner_tags"):
                return key
        elif key in _GENERAL_KEYS and not _PARTS_OF_SPEECH.isdisjoint(map(str, value)) and "O" not in value:
            continue
        # Strings under these names may be tags, or else the mentions' words or the classes of the whole text.
        elif key not in (*_SPAN_KEYS, "label") or all(not isinstance(item, str) or is_tag(item) for item in value):
            return key
    lists = (key for key in record.fields if record.has_list(key) and _TAGS_NAME.search(key))
    return next((key for key in lists if record.fields[key] and all(map(_is_tag, record.fields[key]))), None)


def _is_tag(value: object) -> bool:
    return isinstance(value, str) and is_tag(value)


def _matches(record: Record) -> bool:
    if (token_key := _token_key(record)) is None:
        return "tokens" in record.fields and not record.has_text and record.first_key(*TAG_KEYS) is not None
    key, tokens = _label_key(record), record.fields[token_key]
    if not record.has_text or token_key == record.text_key:
        return not (tokens and isinstance(tokens[0], dict))
    if key is None or not all(isinstance(token, str) for token in tokens):
        return False
    values = record.fields[key]
    if (
        key in ("ner_tags", *record.tag_keys)
        or (token_key, key) == (_GLINER, "ner")
        or (key == "entity_mentions" and not values)
    ):
        return True
    if key in _SPAN_KEYS and looks_like_mentions(values):
        return _count_tokens(record, tokens, values)
    # Beside a text, a field called "tags" or "labels" often describes the whole of it.
    is_for_each = isinstance(values, list) and 0 < len(values) == len(tokens)
    return is_for_each and (all(isinstance(tag, int) for tag in values) or ("O" in values or all(map(_is_tag, values))))


def _count_tokens(record: Record, tokens: list[str], spans: list[object]) -> bool:
    """Whether the offsets of a record that has both a text and its tokens count the tokens."""
    text, found = str(record.fields[record.text_key]), list(filter(None, map(entity_fields, spans)))
    ranges = token_ranges(tokens, text)
    starts, ends = map(set, zip(*ranges, strict=True)) if ranges else (range(len(text)), range(len(text) + 1))

    def is_quoted(span: dict, covered: str) -> bool:
        return "".join(span["text"].split()) in ("", "".join(covered.split()))

    by_tokens = all(s["end"] <= len(tokens) and is_quoted(s, "".join(tokens[s["start"] : s["end"]])) for s in found)
    by_chars = all(
        s["start"] in starts and s["end"] in ends and is_quoted(s, text[s["start"] : s["end"]]) for s in found
    )
    if by_tokens != by_chars:
        record.source.learnt["counts tokens"] = by_tokens
    elif by_tokens and "counts tokens" not in record.source.learnt:
        outcome = "whose offsets fit both characters and tokens read by characters; --from spert reads by tokens"
        record.source.count_labels(record.line, "record", outcome)
    return by_tokens and record.source.learnt.get("counts tokens", False)


def _document_key(record: Record) -> str | None:
    column = record.source.options.id_column
    return record.first_key(record.key(column)) if column else record.first_key(*_DOCUMENT_KEYS)


def _continues(sentences: list[Record], record: Record) -> bool:
    """Neighbours that name one document are one, but a labelled sentence never joins one that is not."""
    key, first = _document_key(record), sentences[0]
    return key is not None and record.id(key) == first.id(key) and bool(_label_key(record)) == bool(_label_key(first))


def _read(sentences: list[Record]) -> Document:
    """A field that the sentences disagree on passes through as a list, with a value for each."""
    first, others = sentences[0], []
    id_key = _document_key(first) or "id"
    document = TokenDocument(first.source, first.id(id_key))
    for record in sentences:
        if (token_key := _token_key(record)) is None:
            raise record.error(f"no list of 'tokens' in {shown(record.fields)}. Correct it, or pass another --from.")
        tokens, key, text = record.items(token_key, str), _label_key(record), record.fields.get(record.text_key)
        is_written = isinstance(text, str) and token_ranges(tokens, text) is not None
        document.add_sentence(record.line, tokens, _mentions(record, token_key, key), text if is_written else None)
        own = (
            *_OWN_FIELDS.get(key or "", ()),
            *(chosen_tag_keys(record) or [_NESTED_KEY]),
            record.text_key if is_written else None,
        )
        others.append(record.others(id_key, token_key, key, *own))
    columns = {key: [fields.get(key) for fields in others] for key in {k: None for f in others for k in f}}
    meta = {key: values[0] if values.count(values[0]) == len(values) else values for key, values in columns.items()}
    return document.build(meta, labelled=_label_key(first) is not None)


SHAPE = Shape(_matches, _read, _continues)


def _mentions(record: Record, token_key: str, key: str | None) -> list[Mention]:
    if key is None or record.source.options.text_only:
        return []
    values = record.items(key)
    if token_key == _GLINER and key == "ner":
        return _inclusive(record, values)
    if key in _SPAN_KEYS and not (values and isinstance(values[0], str)):
        for lost in ("relations", "pos") if key == "entities" else ():
            record.source.count(record.line, "sentence", f"read without {lost!r}", bool(record.fields.get(lost)))
        return record.mentions(values)
    if looks_like_mentions(values):
        raise record.error(
            f"the spans in {key!r} may or may not include their last token. "
            f"If they do, call the fields {_GLINER!r} and 'ner'; if not, 'tokens' and 'entities'."
        )
    keys = chosen_tag_keys(record) or dict.fromkeys([key, record.first_key(_NESTED_KEY) or key])
    count = len(record.fields[token_key])
    return [mention for name in keys for mention in tagged_mentions(record.line, _tags(record, name, count))]


def _inclusive(record: Record, spans: list[object]) -> list[Mention]:
    return [replace(m, pieces=((m.pieces[0][0], m.pieces[0][1] + 1),)) for m in record.mentions(spans)]


def _tags(record: Record, key: str, count: int) -> list[str]:
    values = record.items(key)
    if len(values) != count:
        raise record.error(f"{count} tokens, but {len(values)} in {key!r}. Give each token one tag.")
    tags = [with_prefix(prefix_first(_named(record, key, value))) for value in values]
    for tag in tags:
        if not is_tag(tag):
            raise record.error(f"tag {shown(tag)} in {key!r} is not O or PREFIX-TYPE. Correct it.")
    return tags


def _named(record: Record, key: str, tag: object) -> str:
    names = record.source.options.tag_names
    if isinstance(tag, str) and (not tag.isdigit() or (tag == "0" and not names)):
        return tag
    if (number := whole_number(tag)) is not None and 0 <= number < len(names):
        return names[number]
    raise record.error(
        f"tag {shown(tag)} in {key!r} has no name. "
        "List what 0, 1, 2 and so on stand for, as in --tag-names O,B-PER,I-PER."
    )


def _is_dygie(record: Record) -> bool:
    return record.has_list("sentences") and (record.has_list("ner") or record.has_list("ners") or not record.has_text)


def _read_dygie(records: list[Record]) -> Document:
    """Offsets in ``ner`` count through the document; those in ``ners``, a variant, within each sentence."""
    (record,) = records
    if not record.has_list("sentences"):
        raise record.error("no list of 'sentences' in this record. Add it, or pass another --from.")
    id_key = record.first_key("doc_key", "id") or "id"
    document = TokenDocument(record.source, record.id(id_key))
    sentences, local = record.items("sentences", list), record.annotations("ners", list)
    if local and len(local) != len(sentences):
        raise record.error(f"{len(sentences)} sentences, but {len(local)} lists in 'ners'. Give each one.")
    for index, tokens in enumerate(sentences):
        if not all(isinstance(token, str) for token in tokens):
            raise record.error(f"a sentence must be a list of strings, not {shown(tokens)}. Correct it.")
        document.add_sentence(record.line, tokens, _inclusive(record, local[index]) if local else [])
    for spans in record.annotations("ner", list):
        document.add_mentions(_inclusive(record, spans))
    meta = record.others(id_key, "sentences", "ner", "ners")
    return document.build(meta, labelled=record.first_key("ner", "ners") is not None)


DYGIE = Shape(_is_dygie, _read_dygie)
