import json
from collections import Counter

import pytest

from sgtgeo.errors import SgtgeoError
from sgtgeo.formats import read
from sgtgeo.metrics import score
from tests.corpora import DATA, needs_corpora
from tests.formats.samples import content, found

pytestmark = needs_corpora


@pytest.mark.parametrize(
    ("split", "chemicals", "diseases"),
    [("Training", 5203, 4182), ("Development", 5347, 4244), ("Test", 5385, 4424)],
)
def test_bc5cdr(split, chemicals, diseases):
    documents = list(read(DATA / f"bc5cdr/CDR_{split}Set.PubTator.txt"))
    assert len(documents) == 500
    assert Counter(label for _, label in found(documents)) == {"Chemical": chemicals, "Disease": diseases}


@pytest.mark.parametrize("split", ["Training", "Test"])
def test_bioc_gives_exactly_pubtator_s_mentions(split):
    bioc = list(read(DATA / f"bc5cdr/bioc/CDR_{split}Set.BioC.xml"))
    pubtator = list(read(DATA / f"bc5cdr/CDR_{split}Set.PubTator.txt"))
    # The two files join several concept ids by different signs.
    mentions = [
        [(d.id, e.key, e.meta["concept_id"][:7]) for d in side for e in d.entities] for side in (bioc, pubtator)
    ]
    assert mentions[0] == mentions[1]
    # The two files spell one character of this abstract differently.
    assert {a.id for a, b in zip(bioc, pubtator, strict=True) if a.text != b.text} <= {"24209900"}


@pytest.mark.parametrize(
    ("path", "num_documents", "num_entities"),
    [
        ("genia/train.jsonlines", 1601, 46203),
        ("genia/dev.jsonlines", 199, 4714),
        ("genia/test.jsonlines", 199, 5119),
        ("conll2003/eng.train", 946, 23499),
        ("conll2003/eng.testa", 216, 5942),
        ("conll2003/eng.testb", 231, 5648),
    ],
)
def test_counts(path, num_documents, num_entities):
    sizes = [len(document.entities) for document in read(DATA / path)]
    assert (len(sizes), sum(sizes)) == (num_documents, num_entities)


def _by_tokens(tokens, start, end):
    return " ".join(tokens[start:end])


def _regions(annotations):
    return [(r["value"]["text"], r["value"]["labels"][0]) for r in annotations[0]["result"]]


# Each sample's mentions, taken from one record without the readers.
STATED = {
    "genia/dev.jsonlines": lambda r: [(m["text"], m["entity_type"]) for m in r["entity_mentions"]],
    "formats/doccano/doccano_relation_import.jsonl": lambda r: [
        (r["text"][e["start_offset"] : e["end_offset"]], e["label"]) for e in r["entities"]
    ],
    "formats/doccano/setswana_label_key.jsonl": lambda r: [(r["text"][a:b], label) for a, b, label in r["label"]],
    "formats/dygie/scierc_3docs.jsonl": lambda r: [
        (_by_tokens([t for s in r["sentences"] for t in s], a, b + 1), label) for s in r["ner"] for a, b, label in s
    ],
    "formats/label_studio/legacy_completions_3tasks.json": lambda r: _regions(r["completions"]),
    "formats/label_studio/v1_annotations_3tasks.json": lambda r: _regions(r["annotations"]),
    "formats/prodigy/food_ingredients.jsonl": lambda r: [
        (r["text"][s["start"] : s["end"]], s["label"]) for s in r["spans"]
    ],
    "formats/spert/genia_context_2docs.json": lambda r: [
        (_by_tokens(r["tokens"], e["start"], e["end"]), e["type"]) for e in r["entities"]
    ],
}


@pytest.mark.parametrize("path", STATED)
def test_json_samples_give_the_stated_entity_text(path):
    text = (DATA / path).read_text(encoding="utf-8")
    records = json.loads(text) if path.endswith(".json") else map(json.loads, text.splitlines())
    stated = [(text.strip(), label) for record in records for text, label in STATED[path](record)]
    assert sorted(found(read(DATA / path))) == sorted(stated) != []


def test_brat_sample():
    lines = [line.split("\t") for path in DATA.glob("formats/brat/*.ann") for line in path.read_text().splitlines()]
    stated = [(cells[2], cells[1].split()[0]) for cells in lines if cells[0].startswith("T")]
    assert sorted(found(read(DATA / "formats/brat"))) == sorted(stated) != []


@pytest.mark.parametrize("extension", ["xml", "json"])
def test_bioc_samples(extension):
    folder = DATA / "formats/bioc"
    assert [text for text, _ in found(read(folder / f"bionlplab/everything.{extension}"))] == [
        "bc",
        "fg",
        "bc",
        "测试",
    ]
    documents = json.loads((folder / "ncbi/abbr.json").read_bytes())["documents"]
    stated = [a["text"] for document in documents for p in document["passages"] for a in p["annotations"]]
    abbreviations = read(folder / f"ncbi/abbr.{extension}", empty_documents="labelled")
    assert sorted(text for text, _ in found(abbreviations)) == sorted(stated) != []


@pytest.mark.parametrize("extension", ["xml", "json"])
@pytest.mark.parametrize(
    ("name", "text"), [("everything", "text of passage"), ("everything-sentence", "text of sentence")]
)
def test_bioc_samples_whose_one_annotation_contradicts_their_text(name, text, extension):
    path = DATA / f"formats/bioc/ncbi/{name}.{extension}"
    with pytest.raises(SgtgeoError, match="is 'annotation text', but the text there is 'ex'"):
        list(read(path))
    assert content(read(path, skip_bad_mentions=True)) == [(text, [])]


@pytest.mark.parametrize("split", ["dev", "test"])
def test_germeval_s_two_columns_nest(split):
    assert score(*[list(read(DATA / f"germeval/NER-de-{split}.tsv"))] * 2).by_nesting["nested"].gold > 400
