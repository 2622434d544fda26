"""Going on from a model: all of it, or only its graph."""

import json
import re
import shutil
from dataclasses import replace

import pytest
import torch
import transformers

from sgtgeo import Document, SgtgeoError, Tagger
from sgtgeo.graph import ToSpanGraph
from sgtgeo.model.build import build_model
from sgtgeo.model.storage import loading
from sgtgeo.training.fine_tuning import copy_weights
from sgtgeo.training.labellers.rehearsal import scrambled
from tests.tiny import corpus, marked
from tests.training.test_few_labels import only


@pytest.fixture
def classifier(tiny_encoder, tmp_path):
    """It takes every word for a WORD."""
    model = transformers.AutoModelForTokenClassification.from_pretrained(tiny_encoder, id2label={0: "O", 1: "B-WORD"})
    model.classifier.bias.data[1] = 3
    model.save_pretrained(tmp_path / "classifier")
    transformers.AutoTokenizer.from_pretrained(tiny_encoder).save_pretrained(tmp_path / "classifier")
    return tmp_path / "classifier"


def test_init_adds_a_type_and_keeps_those_that_the_files_do_not_mark(train_few, tmp_path):
    train_few(only(corpus(30), "PLACE", "ORG"), {"small_data": False}, "first")
    dev = only(corpus(6, seed=1), "PERSON")
    # An encoder that began at random has more to learn than the rate for keeping types allows.
    rate = {"encoder_learning_rate": 4e-3}
    tagger, record = train_few(only(corpus(24, seed=4), "PERSON"), rate, init=tmp_path / "first", dev=dev)
    assert tagger.labels == ("ORG", "PERSON", "PLACE")
    assert min(counts.f1 for counts in tagger.evaluate(corpus(10, seed=2)).by_type.values()) > 0.85
    assert list(record["dev"]["by_type"]) == ["PERSON"]
    rates = [
        train_few(data, {"epochs": 1}, name, init=tmp_path / "first")[0].settings.encoder_learning_rate
        for name, data in (("all", corpus(12)), ("some", only(corpus(12), "PLACE")))
    ]
    assert rates[0] == pytest.approx(1.6 * rates[1])
    with pytest.raises(SgtgeoError, match="span_channels is 32 in the model of --init"):
        train_few(corpus(4), {"span_channels": 16}, "third", init=tmp_path / "first")


def test_init_takes_a_token_classifier_s_encoder_and_types(train_few, classifier, tmp_path):
    train_few(
        only(corpus(12), "PERSON"), {"small_data": False, "holdout": 0, "freeze_embeddings": False}, init=classifier
    )
    [tagged] = Tagger.from_pretrained(tmp_path / "model").predict("Mira Holt went to Arden.")
    assert {("Mira Holt", "PERSON"), ("went", "WORD")} <= {(e.text, e.label) for e in tagged.entities}


def test_a_token_classifier_s_own_head_scores_its_types_after_one_init_and_after_two(train_few, tiny_encoder, tmp_path):
    torch.manual_seed(0)
    tags = dict(enumerate(["O", "B-A", "I-A", "B-Z", "I-Z"]))
    model = transformers.AutoModelForTokenClassification.from_pretrained(tiny_encoder, id2label=tags)
    model.classifier.weight.data.normal_()
    model.save_pretrained(tmp_path / "0")
    transformers.AutoTokenizer.from_pretrained(tiny_encoder).save_pretrained(tmp_path / "0")
    still = {"encoder_learning_rate": 1e-12, "epochs": 1}
    train_few(only(corpus(12), "PLACE"), still, "1", init=tmp_path / "0")
    train_few(only(corpus(12, seed=1), "ORG"), still | {"threshold": 0.5}, "2", init=tmp_path / "1")

    def old_logits(name):
        tagger = Tagger.from_pretrained(tmp_path / name, device="cpu", settings={"precision": "fp32"})
        graph = next(tagger.graphs("Mira Holt went to Arden."))
        return graph.logits[graph.is_candidate][:, [tagger.labels.index(label) for label in "AZ"]]

    with pytest.raises(SgtgeoError, match="context is 'none' in the model of --init"):
        train_few(corpus(4), {"context": "both", "freeze_scorer": True}, "3", init=tmp_path / "1")
    assert old_logits("0").std() > 1
    for name in "12":
        torch.testing.assert_close(old_logits(name), old_logits("0"), atol=1e-3, rtol=1e-3)


def test_a_token_classifier_s_head_is_kept_only_for_types_that_the_files_lack(train_few, classifier, tmp_path):
    with pytest.raises(SgtgeoError, match='keeps its types only under context="none"'):
        train_few(corpus(6), {"context": "both"}, init=classifier)
    texts = [marked(f"Then [Anja [Holt]WORD]WORD went to [Arden]WORD with {number}.") for number in range(12)]
    tagger, _ = train_few(texts, {"context": "both"}, init=classifier)
    assert [e.text for e in tagger.predict(texts[0].text)[0].entities] == ["Anja Holt", "Holt", "Arden"]


@pytest.mark.parametrize("source", ["second init", "dictionary", "teacher"])
def test_enough_labels_from_any_source_take_a_type_from_the_token_classifier_s_head(
    train_few, classifier, tmp_path, source
):
    texts = [marked(f"Then [Anja]WORD went to [Arden]WORD all day with {number}.") for number in range(24)]
    bare, settings = [Document(text.text) for text in texts], {"epochs": 8, "refine": "none"}
    if source == "second init":
        train_few(only(corpus(12), "PERSON"), {"epochs": 1}, "first", init=classifier)
        tagger, _ = train_few(texts, settings | {"keep_types": False}, init=tmp_path / "first")
    elif source == "dictionary":
        names = [("WORD", "Anja"), ("WORD", "Arden")]
        tagger, _ = train_few(bare, settings | {"matched_share": 1}, init=classifier, dictionary=names)
    else:
        train_few(texts[:12], None, "teacher")
        tagger, _ = train_few(bare[12:], settings, init=classifier, teacher=tmp_path / "teacher")
    assert [e.text for e in tagger.predict(texts[0].text)[0].entities] == ["Anja", "Arden"]


def test_a_type_that_the_new_texts_can_t_keep_alive_is_not_forgotten_unasked(train_few, tiny_model):
    texts = [marked(f"It [rained]WEATHER in Arden all day {number}.") for number in range(12)]
    with pytest.raises(SgtgeoError, match=r"has only \d ORG,.*keep_types=false"):
        train_few(texts, init=tiny_model)
    assert train_few(texts, {"keep_types": False, "epochs": 1}, init=tiny_model)[0].labels == ("WEATHER",)


def test_made_up_text_keeps_a_type_of_which_the_new_text_has_no_mention(train_few, tiny_model):
    texts = [marked(f"It [rained]WEATHER all day {number}. Then nobody left the Arden Museum.") for number in range(30)]
    tagger, _ = train_few(texts, {"swapped_copies": 9, "epochs": 2, "learning_rate": 2e-3}, init=tiny_model)
    assert [e.label for e in tagger.predict(texts[0].text)[0].entities if e.text == "rained"] == ["WEATHER"]
    assert tagger.evaluate(corpus(10, seed=2)).by_type["PERSON"].recall > 0.8


@pytest.mark.parametrize(
    ("decoding", "types"), [("flat", ["PORT"]), ("auto", ["PLACE", "PORT"]), ("nested", ["PLACE", "PORT"])]
)
def test_a_new_type_displaces_an_old_one_only_under_flat_decoding(train_few, tiny_model, tmp_path, decoding, types):
    ports = [
        replace(d, entities=[replace(e, label="PORT") for e in d.entities if e.text == "Kessel"]) for d in corpus(30, 4)
    ]
    train_few(ports, {"decoding": decoding, "epochs": 6}, init=tiny_model, out=tmp_path / "both")
    tagger, text = Tagger.from_pretrained(tmp_path / "both"), "It rained in Kessel all day."
    assert sorted(e.label for e in tagger.predict(text)[0].entities) == types
    assert not tagger.label_space.multi_label
    assert len(Tagger.from_pretrained(tmp_path / "both", settings={"decoding": "flat"}).predict(text)[0].entities) == 1


def test_made_up_text_has_no_word_of_the_new_entities_in_their_place(make_builder):
    copies = list(scrambled([marked("It [fog]WEATHER, as 12 do.")], make_builder().subwords, 20, seed=0))
    assert len(copies) == 20
    assert all(re.fullmatch(r"It (?!fog,)\w+, as 12 do\.", copy.text) for copy in copies)


def test_a_model_is_not_trained_over_itself(train_few, tiny_model, tmp_path):
    shutil.copytree(tiny_model, tmp_path / "model")
    with pytest.raises(SgtgeoError, match="no copy of it would be left"):
        train_few(corpus(4), init=tmp_path / "model", overwrite=True)


@pytest.mark.parametrize("labels", [("A", "ORG", "PERSON", "PET", "PLACE"), ("A", "PERSON", "Z")])
def test_the_weights_of_the_old_types_move_to_their_new_places(tiny_model, labels):
    old = loading.load(tiny_model).with_settings({"refine": "none"})
    label_space = replace(old.label_space, labels=labels)
    network = build_model(old.network.encoder, old.settings, label_space)
    copy_weights(old.network, old.label_space.labels, network, labels)
    dropped = [place for place, label in enumerate(old.label_space.labels) if label not in labels]
    old.network.scorer.convolution.hidden.weight.data.unflatten(1, (-1, 2))[:, dropped] = 0
    builder = ToSpanGraph(old.subwords, settings=old.settings)
    models = old, replace(old, network=network, label_space=label_space)
    then, now = (next(Tagger(model, builder).graphs("Anja went to Arden.")) for model in models)
    torch.testing.assert_close(now.logits[now.is_candidate, labels.index("PERSON")], then.logits[then.is_candidate, 1])


def test_a_frozen_scorer_keeps_its_first_pass(train_few, tiny_model, tagger, tmp_path):
    frozen, record = train_few(only(corpus(9, seed=7), "PERSON", "PLACE"), {"freeze_scorer": True}, init=tiny_model)
    assert (record["epochs"], record["dev"]["documents"], frozen.labels) == ([], 9, tagger.labels)
    assert set(record["dev"]["by_type"]) == {"PERSON", "PLACE"}
    again = Tagger.from_pretrained(tmp_path / "model", device="cpu")
    assert torch.equal(*(next(each.graphs(corpus(1, seed=3))).logits for each in (again, tagger)))
    assert again.evaluate(corpus(10, seed=2)).by_type["ORG"].f1 > 0.9


def test_a_graph_adapts_a_token_classifier(train_few, classifier, tmp_path):
    def texts(numbers):
        return [marked(f"Then [Anja]WORD went to [Arden]WORD all day with {number}.") for number in numbers]

    before = Tagger.from_pretrained(classifier, device="cpu", settings={"precision": "fp32"})
    tagger, record = train_few(texts(range(200)), {"freeze_scorer": True}, init=classifier)
    again = Tagger.from_pretrained(tmp_path / "model", device="cpu")
    assert again.predict(texts([500])) == tagger.predict(texts([500]))
    assert torch.equal(*(next(each.graphs("Anja left.")).logits for each in (again, before)))
    assert again.evaluate(texts([500])).f1 > 0.9 > 0.5 > before.evaluate(texts([500])).f1
    assert record["best_refine"] == "graph"
    assert json.loads((tmp_path / "model/sgtgeo.json").read_text())["scorer"] == "tags"


def test_what_a_frozen_scorer_can_t_do_is_refused(train_few, tiny_model):
    with pytest.raises(SgtgeoError, match="needs --init"):
        train_few(corpus(4), {"freeze_scorer": True})
    with pytest.raises(SgtgeoError, match="no type 'WEATHER', and a frozen scorer can't learn one"):
        train_few([marked("It [rained]WEATHER.")], {"freeze_scorer": True}, init=tiny_model)


def test_a_type_that_is_marked_but_rare_is_not_forgotten_unasked_either(train_few, tiny_model):
    texts = [marked(f"[Anja]PERSON went to [Arden]PLACE {number}.") for number in range(12)]
    with pytest.raises(SgtgeoError, match="has only 1 ORG, and"):
        train_few([*texts, marked("The [Bank of [Arden]PLACE]ORG grew.")], init=tiny_model)


def test_text_that_the_model_has_learnt_is_never_scored_as_held_out(train_few, tiny_model, tmp_path):
    old, new, quick = corpus(40)[:12], corpus(4, seed=7), {"epochs": 1, "folds": None}
    assert train_few(old + new, quick, "second", init=tiny_model)[1]["dev"]["documents"] == 4
    frozen = {"freeze_scorer": True}
    assert train_few(old + new, frozen, "frozen", init=tiny_model)[1]["dev"]["documents"] == 4
    with pytest.raises(SgtgeoError, match="documents that its model has not seen"):
        train_few(old + new, frozen, init=tmp_path / "second")
    (tmp_path / "second.held-out.json").unlink()
    assert train_few(old + new, quick, init=tmp_path / "second")[1]["dev"] is None


def test_a_type_that_only_dev_marks_counts_only_there(train_few, tiny_model):
    people = only(corpus(20, seed=7), "PERSON")
    _, record = train_few(people, {"freeze_scorer": True}, init=tiny_model, dev=corpus(3, seed=8))
    assert record["dev"]["by_type"]["PLACE"]["precision"] > 0.9


def test_what_is_fitted_on_one_type_does_not_move_the_others(train_few, tiny_model):
    strict = [replace(d, entities=[e for e in d.entities if e.text == "Anja"]) for d in corpus(30, seed=7)]
    frozen, _ = train_few(strict, {"freeze_scorer": True, "refine": "none"}, init=tiny_model)
    assert min(frozen.evaluate(corpus(10, seed=2)).by_type[label].recall for label in ("ORG", "PLACE")) > 0.9
