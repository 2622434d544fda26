"""Few labels, bare text, partial labels, and going on from a model."""

import json
import logging
import re
from dataclasses import replace
from datetime import date
from types import SimpleNamespace

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

import sgtgeo
from sgtgeo import Document, Entity, SgtgeoError, Tagger
from sgtgeo.model.build import build_model
from sgtgeo.model.label_space import LabelSpace
from sgtgeo.model.loss import Gold, span_loss, word_loss, word_targets
from sgtgeo.model.network import collate
from sgtgeo.settings import Settings, with_usual_encoder
from sgtgeo.text import SplitBy
from sgtgeo.training.data import TrainingData, with_guesses
from sgtgeo.training.examples import Example, PackedGraph
from sgtgeo.training.guesses import agree, with_marked_twins
from sgtgeo.training.initial import take_weights
from sgtgeo.training.learner import Learner
from sgtgeo.training.masking import mask
from sgtgeo.training.renaming import swapped_copies
from sgtgeo.training.schedule import choose_pace, small_passes
from tests.tiny import PEOPLE, QUICK, corpus, marked, save_encoder

FEW = QUICK | {"small_data": None}
# What a run with --init may set.
ONWARDS = {name: QUICK[name] for name in ("epochs", "batch_tokens", "learning_rate", "precision")}


@pytest.fixture
def train(tiny_encoder, tmp_path, caplog):
    """Gives the tagger and its record."""
    caplog.set_level(logging.INFO, logger="sgtgeo")

    def run(data, settings=None, out="model", **options):
        usual = ONWARDS if "init" in options else FEW | {"encoder": str(tiny_encoder)}
        tagger = sgtgeo.train(data, out=tmp_path / out, settings=usual | (settings or {}), device="cpu", **options)
        return tagger, json.loads((tmp_path / out / "sgtgeo.json").read_text())["training"]

    return run


def only(documents, *labels):
    return [replace(d, entities=[e for e in d.entities if e.label in labels]) for d in documents]


def bare(documents):
    return [Document(document.text, labelled=False) for document in documents]


def test_few_labels_are_all_trained_on_and_the_folder_tags_as_the_result_does(train, tmp_path):
    tagger, record = train(corpus(12), {"epochs": None, "batch_tokens": None, "context": "none"})
    assert (record["documents"], record["dev"], record["held_out_documents"]) == (12, None, [])
    assert record["entities"] == sum(len(document.entities) for document in corpus(12))
    assert date.fromisoformat(record["date"])
    assert tagger.evaluate(corpus(10, seed=2)).f1 > 0.85
    assert Tagger.from_pretrained(tmp_path / "model", device="cpu").predict(corpus(3)) == tagger.predict(corpus(3))


def test_a_holdout_that_is_set_stands_and_is_recorded_by_position(train, tmp_path):
    documents = [*bare(corpus(2, seed=9)), *corpus(10)]
    tagger, record = train(documents, {"holdout": 0.3, "epochs": 3, "unlabelled_words": 0})
    held = [documents[place] for place in record["held_out_documents"]]
    assert (len(held), record["documents"]) == (3, 7)
    assert tagger.evaluate(held).to_dict()["by_type"] == record["dev"]["by_type"]
    assert '"d3"' not in (tmp_path / "model/sgtgeo.json").read_text()


@pytest.mark.parametrize(("documents", "epochs", "batch"), [(2, 5, 192), (20, 1, 300), (100, 1, 768), (1000, 1, 768)])
@pytest.mark.parametrize("most_tokens", [768, 16384])
def test_small_data_gets_enough_steps_on_any_device(documents, epochs, batch, most_tokens):
    graphs = [SimpleNamespace(tokens=300, is_partial=False)] * min(small_passes(300 * documents), 20) * documents
    options = {"encoder_size": 2304, "most_tokens": most_tokens, "processes": 1, "own_tokens": 300 * documents}
    assert choose_pace(Settings(small_data=True), graphs, **options)[:2] == (batch, epochs)
    assert choose_pace(Settings(small_data=True), graphs, **options | {"processes": 3})[:2] == (batch // 3, epochs)


@pytest.mark.parametrize(
    ("values", "device", "part"),
    [
        ({}, "cpu", "all-MiniLM-L6"),
        ({"language": "EN_gb"}, "cuda", "/roberta-base"),
        ({"language": "de"}, "cpu", "multilingual"),
        ({"language": "de"}, "cuda", "xlm-roberta"),
        ({"preset": "paper"}, "cpu", "/roberta-base"),
        ({"encoder": "FacebookAI/roberta-base"}, "cpu", "/roberta-base"),
    ],
)
def test_the_encoder_follows_the_device_and_the_language_unless_it_is_set(values, device, part):
    assert part in with_usual_encoder(Settings(**values), device).encoder


@given(st.lists(st.tuples(st.integers(0, 7), st.integers(1, 3), st.sampled_from("AB")), max_size=6), st.integers(0, 9))
def test_a_swapped_copy_keeps_the_text_between_names_and_only_has_known_names(marks, seed):
    text = " ".join(f"w{number}" for number in range(10))
    document = Document(text, [Entity(3 * first, 3 * (first + width) - 1, label) for first, width, label in marks])

    def between(document):
        inside = {place for entity in document.entities for place in range(entity.start, entity.end)}
        return "".join(letter for place, letter in enumerate(document.text) if place not in inside)

    [copy] = swapped_copies([document], 1, seed)
    assert between(copy) == between(document)
    assert {(e.text, e.label) for e in copy.entities} <= {(e.text, e.label) for e in document.entities}


def test_the_copies_differ_though_each_takes_one_round_of_the_names():
    document = marked(" ".join(f"[{name}]PERSON came." for name in PEOPLE))
    assert len({copy.text for copy in swapped_copies([document], 10, 0)}) == 10


def test_a_swapped_name_brings_the_entities_within_it():
    documents = [marked("[Bank of [Arden]PLACE]ORG grew."), marked("[Tidewright]ORG fell.")]
    copies = [copy for seed in range(4) for copy in swapped_copies(documents, 1, seed)]
    assert marked("[Bank of [Arden]PLACE]ORG fell.") in copies
    assert marked("[Tidewright]ORG grew.") in copies


def test_masking_hides_some_pieces_of_candidates_and_no_others(make_builder):
    builder = make_builder()
    batch = collate([builder.compact(document) for document in corpus(40)])
    before = batch.token_ids.clone()
    mask(batch, builder.subwords.mask_id, seed=0)
    hidden = builder.subwords.tokenizer.convert_ids_to_tokens(before[batch.token_ids != before].tolist())
    assert 0.03 < len(hidden) / len(batch.piece_word) < 0.15
    assert not {".", "[CLS]", "[SEP]", "to", "the"} & set(hidden)


@pytest.mark.parametrize(
    ("family", "settings", "kept"), [("bert", {}, 4), ("bert", {"small_data": False}, 6), ("modernbert", {}, 6)]
)
def test_few_labels_drop_the_top_layers_once(train, tmp_path, family, settings, kept):
    settings = settings | {"encoder": str(save_encoder(tmp_path / "encoder", family, layers=6)), "epochs": 1}
    tagger, _ = train(corpus(4), settings, unlabelled=corpus(2, seed=2))
    again = Tagger.from_pretrained(tmp_path / "model", device="cpu")
    assert again.predict(corpus(2), threshold=0.01) == tagger.predict(corpus(2), threshold=0.01)
    onwards, _ = train(corpus(4), {"epochs": 1}, "next", init=tmp_path / "model")
    assert [t._model.network.encoder.depth for t in (tagger, again, onwards)] == [kept] * 3


@pytest.mark.parametrize("shares", [(1.0, 1.0), (0.25, 0.0)])
def test_the_loss_on_words_is_the_likelihood_of_their_labels(make_builder, shares):
    documents = [marked("[Bank of [Arden]PLACE]ORG grew."), marked("To [Kessel]PLACE [Lindow]PLACE")]
    builder = make_builder(labels=("ORG", "PLACE"))
    batch = collate([PackedGraph(builder.compact(document), shares).open() for document in documents])
    logits = torch.randn(8, 2)
    none, org, place = torch.cat([torch.zeros(8, 1), logits], dim=1).softmax(1).T
    unmarked = none + (1 - shares[0]) * org + (1 - shares[1]) * place
    chances = [org, org, org + place, unmarked, unmarked, unmarked, place, place]
    expected = -sum(chance[word].log() for word, chance in enumerate(chances))
    assert word_loss(logits, word_targets(batch, 2)).item() == pytest.approx(expected.item(), rel=1e-5)


def test_a_long_epoch_says_how_long_is_left(train, caplog, monkeypatch):
    monkeypatch.setattr("sgtgeo.training.loop._SECONDS_BETWEEN_LINES", 0)
    train(corpus(4), {"epochs": 1})
    assert re.search(r"step 1/\d+  \d+\.\d min left", caplog.text)


def test_a_type_that_is_never_guessed_is_not_taken_to_be_absent(make_builder):
    builder = make_builder(labels=("PERSON", "PLACE"))
    own = Example(Document("Anja"), [PackedGraph(builder.compact(Document("Anja")), 1.0)], b"")
    data = with_guesses(TrainingData([own], [], [], None), [marked("[Anja]PERSON left Arden.")], builder)
    assert data.graphs[-1].open().labelled_share.tolist() == [[1.0, 0.0]]


def proposed(source, *scores):
    document = marked(source)
    return replace(document, entities=[replace(e, score=s) for e, s in zip(document.entities, scores, strict=True)])


def test_guesses_agree_within_and_across_documents():
    documents = [
        proposed("[Anja]PERSON met anja at [Noon]PLACE.", 0.9, 0.9),
        proposed("[Anja]PLACE left at noon for the [Anja Museum]ORG.", 0.6, 0.9),
        proposed("[Anja]PERSON came at noon.", 0.8),
    ]
    assert agree(documents, 0.5, LabelSpace((), 8, nested=True, multi_label=False), SplitBy()) == [
        marked("[Anja]PERSON met [anja]PERSON at Noon."),
        marked("[Anja]PERSON left at noon for the [Anja Museum]ORG."),
        marked("[Anja]PERSON came at noon."),
    ]


def test_tasks_that_are_still_to_do_are_bare_text_but_labelled_and_dev_texts_are_not(train, tmp_path):
    dev, todo = corpus(2, seed=1), corpus(5, seed=2)
    _, record = train(corpus(20) + bare(todo + todo + corpus(3)), {"epochs": 6})
    assert (record["bare_documents"], record["documents"]) == (5, 20)
    assert not list(tmp_path.glob("*.checkpoint"))
    with pytest.raises(SgtgeoError, match="no text that is not training or dev data"):
        train(corpus(4), out="other", dev=dev, unlabelled=dev + corpus(2))


def test_the_labels_of_bare_text_are_never_read(train, tmp_path):
    for name, documents in (("gold", corpus(4, seed=2)), ("bare", bare(corpus(4, seed=2)))):
        assert train(corpus(20), {"epochs": 5}, name, unlabelled=documents)[1]["bare_documents"] == 4
    assert (tmp_path / "gold/model.safetensors").read_bytes() == (tmp_path / "bare/model.safetensors").read_bytes()


@pytest.mark.parametrize("documents", [9, 1])
def test_bare_text_past_the_limit_is_left_out_and_pointed_out(train, caplog, documents):
    texts = [Document(f"Anja came {number} times. " * (9 // documents)) for number in range(documents)]
    train(corpus(2), {"epochs": 1, "unlabelled_words": 32}, unlabelled=texts)
    assert "only its first 30 words are used" in caplog.text
    assert "with 30 words" in caplog.text


def test_one_chance_guess_does_not_mark_a_whole_book():
    book = proposed("[May]PERSON left. " + "It may rain. " * 2000, 0.9)
    assert not agree([book], 0.5, LabelSpace((), 8, nested=False, multi_label=False), SplitBy())[0].entities


def test_a_twin_of_a_partial_label_is_the_longest_name():
    documents = [marked("[New York]PLACE grew."), *[marked("[York]PLACE fell.")] * 3, Document("I like New York.")]
    assert list(with_marked_twins(documents, SplitBy()))[-1] == marked("I like [New York]PLACE.")


def test_a_run_with_bare_text_goes_on_from_either_stage(train, tmp_path, monkeypatch):
    arguments = {"settings": {"epochs": 5, "checkpoint_minutes": 0}, "unlabelled": corpus(4, seed=2), "resume": True}
    step, numbers = Learner.step, []

    def counted(self, number, prepared):
        numbers.append(number)
        if len(numbers) in kills:
            raise KeyboardInterrupt
        return step(self, number, prepared)

    monkeypatch.setattr(Learner, "step", counted)
    kills = []
    train(corpus(20), out="whole", **arguments)
    steps, kills = len(numbers), [9, len(numbers) - 9]
    assert numbers[: kills[1]].count(0) == 2
    numbers.clear()
    for _ in kills:
        with pytest.raises(KeyboardInterrupt):
            train(corpus(20), **arguments)
        with pytest.raises(SgtgeoError, match=r"had bare text|digest was"):
            train(corpus(20), **arguments | {"unlabelled": None})
    with pytest.raises(SgtgeoError, match="digest was"):
        train(corpus(20), **arguments | {"unlabelled": corpus(4, seed=3)})
    train(corpus(20), **arguments)
    assert len(numbers) == steps + len(kills)
    assert (tmp_path / "model/model.safetensors").read_bytes() == (tmp_path / "whole/model.safetensors").read_bytes()


def test_labels_and_a_dictionary_each_teach_their_own_types(train):
    names = [("PERSON", name) for name in PEOPLE]
    others = {"unlabelled": corpus(12, 2), "dictionary": names, "dev": only(corpus(5, 1), "PLACE")}
    tagger, record = train(only(corpus(12), "PLACE"), {"renamed_copies": 1}, **others)
    assert list(record["dev"]["by_type"]) == ["PLACE"]
    by_type = tagger.evaluate(corpus(10, seed=3)).by_type
    assert min(by_type["PERSON"].f1, by_type["PLACE"].f1) > 0.8


def test_a_type_that_a_text_says_nothing_of_gets_no_gradient_there(make_builder):
    graph = make_builder(labels=("PERSON", "PLACE")).compact(marked("[Anja]PERSON left Arden."))
    batch = collate([PackedGraph(graph, (1.0, 0.0)).open()])
    logits = torch.randn(batch.num_nodes, 2, requires_grad=True)
    span_loss(logits, Gold.among(batch.span_words, batch)).backward()
    assert logits.grad[:, 0].all()
    assert logits.grad[:, 1].abs().max() < 1e-6


def test_the_twins_of_partial_labels_are_marked_unless_the_name_is_seldom_marked():
    documents = [marked("[Anja]PERSON saw [Hope]PERSON at the [Anja Museum]ORG."), *[Document("Anja has hope.")] * 3]
    documents.append(Document("No hope."))
    completed = list(with_marked_twins(documents, SplitBy()))
    assert completed == [documents[0], *[marked("[Anja]PERSON has hope.")] * 3, documents[4]]


def test_partial_labels_do_not_teach_to_miss(train):
    thinned = [replace(d, entities=d.entities[place % 3 :: 3]) for place, d in enumerate(corpus(30))]
    recalls = [
        train(thinned, out=str(partial), partial=partial)[0].evaluate(corpus(10, seed=2)).recall
        for partial in (False, True)
    ]
    assert recalls[1] > recalls[0] + 0.15
    with pytest.raises(SgtgeoError, match="matched_share=1"):
        train(thinned, {"matched_share": 1}, partial=True)


def test_init_adds_a_type_and_keeps_those_that_the_files_do_not_mark(train, tmp_path):
    train(only(corpus(30), "PLACE", "ORG"), out="first")
    dev = only(corpus(6, seed=1), "PERSON")
    # An encoder that began at random has more to learn than the rate for keeping types allows.
    rate = {"encoder_learning_rate": 1e-3}
    tagger, record = train(only(corpus(12, seed=4), "PERSON"), rate, init=tmp_path / "first", dev=dev)
    assert tagger.labels == ("ORG", "PERSON", "PLACE")
    assert min(counts.f1 for counts in tagger.evaluate(corpus(10, seed=2)).by_type.values()) > 0.85
    assert list(record["dev"]["by_type"]) == ["PERSON"]
    rates = [
        train(data, {"epochs": 1}, name, init=tmp_path / "first")[0]._model.settings.encoder_learning_rate
        for name, data in (("all", corpus(4)), ("some", only(corpus(4), "PLACE")))
    ]
    assert rates[0] == pytest.approx(1.6 * rates[1])
    with pytest.raises(SgtgeoError, match="heads is 2 in the model of --init"):
        train(corpus(4), {"heads": 4}, "third", init=tmp_path / "first")


def test_init_takes_a_token_classifier_s_encoder_and_types(train, tiny_encoder, tmp_path):
    tags = dict(enumerate(["O", "B-WORD"]))
    classifier = transformers.AutoModelForTokenClassification.from_pretrained(tiny_encoder, id2label=tags)
    classifier.classifier.bias.data[1] = 9
    classifier.save_pretrained(tmp_path / "classifier")
    transformers.AutoTokenizer.from_pretrained(tiny_encoder).save_pretrained(tmp_path / "classifier")
    train(only(corpus(12), "PERSON"), {"small_data": False, "holdout": 0}, init=tmp_path / "classifier")
    [tagged] = Tagger.from_pretrained(tmp_path / "model").predict("Mira Holt went to Arden.")
    assert {("Mira Holt", "PERSON"), ("went", "WORD")} <= {(e.text, e.label) for e in tagged.entities}


def test_dev_scores_are_those_of_the_thresholds_that_are_set(train):
    tagger, record = train(corpus(12), {"epochs": 6, "thresholds.PLACE": 1 - 1e-9}, dev=corpus(4, seed=1))
    assert record["dev"]["by_type"]["PLACE"]["predicted"] == 0
    assert record["dev"]["f1"] == tagger.evaluate(corpus(4, seed=1)).f1 > 0


def test_the_weights_of_the_old_types_move_to_their_new_places(tagger):
    old = tagger._model
    label_space = replace(old.label_space, labels=("A", "ORG", "PERSON", "PET", "PLACE"))
    network = build_model(old.network.encoder, old.settings, label_space)
    network.state_dict()["scorer.classifier.bias"].fill_(-99)
    network.state_dict()["refiner.scores.weight"].zero_()
    take_weights(network, label_space.labels, old)
    widened = Tagger(replace(old, network=network, label_space=label_space), tagger._builder)
    for now, then in zip(widened.predict(corpus(5)), tagger.predict(corpus(5)), strict=True):
        assert {e.key: e.score for e in now.entities} == pytest.approx({e.key: e.score for e in then.entities})


def test_tensorboard_gets_each_epoch_s_scores(train, tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    _, record = train(corpus(8), {"epochs": 3}, dev=corpus(3, seed=1), log_to="TensorBoard")
    logged = events.EventAccumulator(str(tmp_path / "model.logs/model")).Reload()
    for tag, name in (("train/loss", "loss"), ("dev/f1", "f1")):
        assert [event.value for event in logged.Scalars(tag)] == pytest.approx([row[name] for row in record["epochs"]])


@pytest.mark.parametrize(("name", "message"), [("tensorbored", "no such tracker"), ("dvclive", "pip install dvclive")])
def test_a_tracker_that_is_not_there_is_refused(train, name, message):
    with pytest.raises(SgtgeoError, match=message):
        train(corpus(4), log_to=[name])
