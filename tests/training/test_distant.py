import json
import re

import pytest

import sgtgeo
from sgtgeo import Document, SgtgeoError
from sgtgeo.text.dictionary import Dictionary
from sgtgeo.training.augmentation import renamed_copies
from tests.tiny import PEOPLE, PLACES, QUICK, SMALL, corpus, marked

NAMES = [("PERSON", name) for name in PEOPLE] + [("PLACE", name) for name in PLACES]


@pytest.fixture
def train(tiny_encoder):
    def run(data, dictionary=NAMES, dev=None, out=None, **values):
        return sgtgeo.train(
            data,
            dictionary=dictionary,
            dev=dev,
            out=out,
            device="cpu",
            encoder=tiny_encoder,
            settings=QUICK | {"renamed_copies": 1} | values,
        )

    return run


def weights(folder):
    return (folder / "model.safetensors").read_bytes()


def bare(documents):
    return [Document(document.text) for document in documents]


def test_bare_text_and_names_give_a_model(train, tmp_path):
    train(bare(corpus(30)), out=tmp_path, epochs=4)
    [tagged] = sgtgeo.Tagger.from_pretrained(tmp_path).predict("Dov went to Port Vell.")
    assert [(entity.text, entity.label) for entity in tagged.entities] == [("Dov", "PERSON"), ("Port Vell", "PLACE")]
    stored = json.loads((tmp_path / "sgtgeo.json").read_text())
    assert (stored["threshold"], stored["training"]["best_epoch"], stored["training"]["dev"]) == (0.25, 4, None)
    assert "dictionary matches" in (tmp_path / "README.md").read_text()


def test_gold_labels_in_the_text_change_nothing(train, tmp_path, caplog):
    train(corpus(6), out=tmp_path / "gold", epochs=2)
    assert "entities are ignored" in caplog.text
    train(bare(corpus(6)), out=tmp_path / "bare", epochs=2)
    assert weights(tmp_path / "gold") == weights(tmp_path / "bare")


def test_dev_data_is_used_when_it_is_given(train, tmp_path):
    dev = corpus(5, seed=1)
    tagger = train(bare(corpus(10)), dev=dev, out=tmp_path, epochs=4)
    scored = json.loads((tmp_path / "sgtgeo.json").read_text())["training"]["dev"]
    assert (scored["documents"], tagger.settings.graph) == (5, "sparse")
    assert scored["f1"] > 0.7


def test_unmatched_spans_cost_less_the_fewer_entities_are_taken_to_be_matched(train, tmp_path):
    losses = []
    for share in (1, 0.3):
        train(bare(corpus(2)), out=tmp_path / str(share), epochs=1, batch_tokens=10_000, matched_share=share)
        losses.append(json.loads((tmp_path / str(share) / "sgtgeo.json").read_text())["training"]["epochs"][0]["loss"])
    assert losses[0] > losses[1]


def test_paper_learns_exact_matches_with_the_plain_loss(tiny_encoder, tmp_path):
    gold = [marked("[Mira Holt]PERSON left [Arden]PLACE. MIRA HOLT saw the Ardens.")]
    common = {"encoder": tiny_encoder, "settings": SMALL | {"preset": "paper", "candidates": "runs", "epochs": 2}}
    common |= {"dev": corpus(1), "device": "cpu"}
    sgtgeo.train(bare(gold), dictionary=NAMES, out=tmp_path / "distant", **common)
    sgtgeo.train(gold, out=tmp_path / "gold", **common)
    assert weights(tmp_path / "distant") == weights(tmp_path / "gold")


def test_renamed_copies_keep_repeats_acronyms_and_boundaries():
    source = marked("[Flu]ILL hit. [HIV]ILL or [flu]ILL-like [bad cold]ILL.")
    words = [match.span() for match in re.finditer(r"[\w-]+|\.", source.text)]
    document = Document(source.text, source.entities, sentences=[(0, 8), (9, 34)], words=words)
    entries = [("ILL", "mumps"), ("ILL", "hay  fever"), ("ILL", "b-oth"), ("DRUG", "b - oth")]
    [copy] = renamed_copies([document], Dictionary(entries, loose=False).names, 1, seed=0)
    assert "oth" not in next(renamed_copies([document], Dictionary(entries[2:], loose=False).names, 1, seed=0)).text
    first, second = copy.entities[2].text, copy.entities[3].text
    assert {first, second} == {"mumps", "hay fever"}
    assert [entity.text for entity in copy.entities] == [first.capitalize(), "HIV", first, second]
    assert [copy.text[a:b] for a, b in copy.sentences] == [
        f"{first.capitalize()} hit.",
        f"HIV or {first}-like {second}.",
    ]
    assert [copy.text[a:b] for a, b in copy.words] == [
        first.capitalize(),
        "hit",
        ".",
        "HIV",
        "or",
        f"{first}-like",
        ".",
    ]


def test_types_that_look_alike_are_pointed_out(train, caplog):
    train([Document("Anja met Dov.")], [("PERSON", "Anja"), ("Person", "Dov")], epochs=1)
    assert "'PERSON' and 'Person' are learnt as two types" in caplog.text


def test_a_type_without_a_match_is_pointed_out(train, caplog):
    assert train(bare(corpus(3)), [*NAMES, ("SHIP", "Tidewright")], epochs=1).labels == ("PERSON", "PLACE")
    assert "types with no match, which the model will not know: SHIP" in caplog.text


@pytest.mark.parametrize(
    ("dictionary", "message"),
    [
        ([("Anja", "PERSON")], "none of its 1 names, such as 'PERSON'"),
        ([], "no entries"),
        ({"PERSON": "Anja"}, "a dict is neither a path nor pairs"),
        (["Anja"], "entry 0 is 'Anja'"),
        ([("PERSON", "Anja"), ("PERSON", " ")], "entry 1"),
    ],
)
def test_bad_dictionaries(train, dictionary, message):
    with pytest.raises(SgtgeoError, match=message):
        train(bare(corpus(3)), dictionary)
