import html
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sgtgeo.document import Document, Entity
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats import read, write
from sgtgeo.formats.registry import READ_FORMATS, WRITE_FORMATS
from tests.formats.samples import FILES, content, found
from tests.formats.samples import TEXTS as SAMPLES

quick = settings(
    max_examples=40, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)

AWKWARD = st.sampled_from(
    [*"\r\n\t \"',;|=#[]{}<>-.\u00a0\u2028\u200b\x85\x1b😀中é", "\r\n", "|t|", "-DOCSTART-", "Ada"]
)
TEXTS = st.lists(AWKWARD | st.characters(exclude_categories=["Cs"], exclude_characters="\0\ufeff"), max_size=25).map(
    "".join
)
LABELS = st.sampled_from(["PER", "cell-type", "O", "=x", "[1]", "类"])
JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-2, 40)
    | st.just(10**30)
    | st.floats(allow_nan=False, allow_infinity=False)
    | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["start", "text", "a"]), inner),
    max_leaves=5,
)
LENIENCE = st.sampled_from([{}, {"skip_bad_mentions": True}, {"text_only": True}])
FIELDS = st.fixed_dictionaries(
    {}, optional={"concept_id": st.sampled_from(["D1|D2", "MESH:D1"]), "type": st.just("nominal"), "no": st.just(True)}
)


@st.composite
def documents(draw):
    """Their mentions start and end on visible characters, as reading leaves them."""
    text = draw(TEXTS)
    visible = [at for at, char in enumerate(text) if char.isprintable() and not char.isspace()]
    entities = []
    for _ in range(draw(st.integers(0, 4)) if visible else 0):
        first, last = sorted(draw(st.sampled_from(visible)) for _ in range(2))
        entities.append(Entity(first, last + 1, draw(LABELS), meta=draw(FIELDS)))
    return Document(text, entities, draw(st.none() | TEXTS), labelled=draw(st.booleans()))


def round_trip(originals, format):
    with TemporaryDirectory() as folder:
        write(originals, Path(folder, "out"), format=format)
        return list(read(Path(folder, "out")))


def read_or_refuse(data, **options):
    """Anything but documents that every writer takes, or the project's own error from reading, fails the test."""
    with TemporaryDirectory() as folder:
        Path(folder, "in").write_bytes(data)
        try:
            results = list(read(Path(folder, "in"), **options))
        except SgtgeoError:
            return []
        for format in WRITE_FORMATS:
            write(results, Path(folder, format), format=format)
        assert content(read(Path(folder, "jsonl"), format="jsonl")) == content(results)
        return results


@pytest.mark.parametrize("format", ["jsonl", "pubtator", "label-studio", "csv", "prodigy", "parquet", "docbin"])
@quick
@given(st.lists(documents(), min_size=1, max_size=3))
def test_write_then_read_gives_the_same_entities(format, originals):
    copies = round_trip(originals, format)
    assert [[e.key for e in d.entities] for d in copies] == [[e.key for e in d.entities] for d in originals]
    assert [d.labelled for d in copies] == [d.labelled for d in originals]
    if format != "pubtator":
        assert [d.text for d in copies] == [d.text for d in originals]
    if format in ("jsonl", "label-studio", "prodigy", "parquet"):
        assert [d.entities for d in copies] == [d.entities for d in originals]


@quick
@given(st.lists(st.tuples(TEXTS, st.none() | LABELS), max_size=5), st.booleans())
def test_doccano_round_trip(pieces, labelled):
    """doccano quotes no mention, so only one of whole words is sure to stay where it is."""
    text, entities = "", []
    for piece, label in pieces:
        entities += [Entity(len(text), len(text) + len(piece) + 2, label)] if label else []
        text += f"a{piece}z "
    original = Document(text, entities, "d", meta={"year": 1999}, labelled=labelled)
    assert round_trip([original], "doccano") == [original]


@quick
@given(documents())
def test_brat_round_trip(original):
    (copy,) = round_trip([original], "brat")
    assert (copy.text, copy.entities, copy.labelled) == (original.text, original.entities, original.labelled)


@quick
@given(documents(), st.dictionaries(st.sampled_from(["label", "spans", "tokens", "data", "answer", "é"]), JSON))
def test_jsonl_keeps_everything(original, meta):
    original.id, original.meta = "d", meta
    original.words = [(at, at + 1) for at in range(0, len(original.text), 2)]
    original.sentences = original.words[:1]
    assert round_trip([original], "jsonl") == [original]
    assert Document.from_dict(json.loads(json.dumps(original.to_dict()))) == original


@quick
@given(st.lists(st.tuples(TEXTS, st.none() | LABELS), max_size=5))
def test_conll_keeps_the_words_of_flat_entities(pieces):
    text, entities = "", []
    for piece, label in pieces:
        piece = f"a{piece}z".replace("-DOCSTART-", "")
        entities += [Entity(len(text), len(text) + len(piece), label)] if label else []
        text += piece
    original = Document(text, entities)
    (copy,) = round_trip([original], "conll")
    letters = [[(e.label, [*filter(str.isalnum, e.text)]) for e in d.entities] for d in (copy, original)]
    assert letters[0] == letters[1]


@pytest.mark.parametrize("name", FILES)
@settings(quick, max_examples=15)
@given(st.data())
def test_a_damaged_file_gives_documents_or_our_error(name, data):
    damaged = FILES[name][1].encode()
    for _ in range(data.draw(st.integers(1, 3))):
        at = data.draw(st.integers(0, len(damaged)))
        patch = data.draw(AWKWARD.map(str.encode) | st.binary(max_size=2))
        damaged = damaged[:at] + patch + damaged[at + data.draw(st.integers(0, 8)) :]
    format = data.draw(st.sampled_from([None, FILES[name][0]]) | st.sampled_from(READ_FORMATS))
    read_or_refuse(damaged, format=format, **data.draw(LENIENCE))


@pytest.mark.parametrize("name", ["bioc.xml", "bioc.json", "tasks.json", "tasks_min.json"])
@settings(quick, max_examples=15)
@given(st.sampled_from([0, 4, 17]), st.lists(AWKWARD, min_size=1, max_size=3).map("".join), st.booleans())
def test_a_changed_text_never_moves_a_quoted_mention_onto_other_words(name, at, inserted, skip):
    text = SAMPLES[0]
    spelled = (lambda text: json.dumps(text)[1:-1]) if ".json" in name else html.escape
    damaged = FILES[name][1].replace(spelled(text), spelled(text[:at] + inserted + text[at:]))
    assert damaged != FILES[name][1]
    mentions = found(read_or_refuse(damaged.encode(), skip_bad_mentions=skip))
    assert {text for text, _ in mentions} <= {"Zoë", "Ada King", "New York", "Acme"}


@pytest.mark.parametrize("name", [name for name in FILES if ".json" in name])
@settings(quick, max_examples=15)
@given(st.data())
def test_a_value_of_the_wrong_type_gives_documents_or_our_error(name, data):
    parent = record = json.JSONDecoder().raw_decode(FILES[name][1])[0]
    while True:
        key = data.draw(st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent))))
        if not (parent[key] and isinstance(parent[key], dict | list) and data.draw(st.integers(0, 5))):
            break
        parent = parent[key]
    parent[key] = data.draw(JSON)
    read_or_refuse(json.dumps(record).encode(), **data.draw(LENIENCE))
