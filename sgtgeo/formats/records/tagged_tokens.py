"""Records of ``tokens`` and ``ner_tags``, as on the Hugging Face Hub."""

from collections.abc import Iterable, Iterator

from sgtgeo.document import Document
from sgtgeo.formats.annotations.mentions import Mention
from sgtgeo.formats.annotations.tags import is_tag, tagged_mentions, with_prefix
from sgtgeo.formats.plumbing.source import shown
from sgtgeo.formats.records.record import Record
from sgtgeo.formats.records.sentence_records import read_sentences

_OUTER_KEYS = ("ner_tags", "ner", "tags", "labels")
_NESTED_KEY = "nested_ner_tags"
TAG_KEYS = (*_OUTER_KEYS, _NESTED_KEY)


def matches(record: Record) -> bool:
    if not record.has_list("tokens"):
        return False
    if record.text_key not in record.fields or record.has_list("ner_tags"):
        return True
    # Beside a text, a field called "tags" or "labels" often describes the whole of it.
    tags = record.fields.get(record.first_key(*_OUTER_KEYS) or "")
    return (
        isinstance(tags, list)
        and 0 < len(tags) == len(record.fields["tokens"])
        and all(isinstance(tag, int) or (isinstance(tag, str) and is_tag(tag)) for tag in tags)
    )


def read(records: Iterable[Record]) -> Iterator[Document]:
    return read_sentences(records, _mentions, TAG_KEYS)


def _mentions(record: Record) -> list[Mention]:
    if record.source.options.text_only:
        return []
    keys = filter(None, (record.first_key(*_OUTER_KEYS), record.first_key(_NESTED_KEY)))
    return [mention for key in keys for mention in tagged_mentions(record.line, _tags(record, key))]


def _tags(record: Record, key: str) -> list[str]:
    values, count = record.items(key), len(record.fields["tokens"])
    if len(values) != count:
        raise record.error(f"{count} tokens, but {len(values)} in {key!r}. Give each token one tag.")
    tags = [with_prefix(_named(record, key, value)) for value in values]
    for tag in tags:
        if not is_tag(tag):
            raise record.error(f"tag {shown(tag)} in {key!r} is not O or PREFIX-TYPE. Correct it.")
    return tags


def _named(record: Record, key: str, tag: object) -> str:
    names = record.source.options.tag_names
    if isinstance(tag, str) and not tag.isdigit():
        return tag
    if type(tag) is int and 0 <= tag < len(names):
        return names[tag]
    raise record.error(
        f"tag {shown(tag)} in {key!r} has no name. "
        "List what 0, 1, 2 and so on stand for, as in --tag-names O,B-PER,I-PER."
    )
