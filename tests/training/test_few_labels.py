"""Few labels, bare text, partial labels, and going on from a model."""

import json
import re
from collections import Counter
from dataclasses import replace
from datetime import date

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.utils import parameters_to_vector

import sgtgeo
from sgtgeo import Document, Entity, SgtgeoError, Tagger
from sgtgeo.model.label_space import LabelSpace
from sgtgeo.model.loss import Gold, WordTargets, span_loss, word_loss
from sgtgeo.model.network import collate
from sgtgeo.model.storage import loading
from sgtgeo.text import SplitBy
from sgtgeo.training.augmentation import swapped_copies
from sgtgeo.training.engine.batches import PackedGraph
from sgtgeo.training.engine.learner import Learner
from sgtgeo.training.engine.loop import fit
from sgtgeo.training.engine.masking import mask
from sgtgeo.training.examples import Example
from sgtgeo.training.labellers import LABELLERS, Targets
from sgtgeo.training.labellers.agreement import agree
from sgtgeo.training.labellers.people import with_marked_twins
from sgtgeo.training.texts import Texts
from tests.tiny import PEOPLE, corpus, marked, save_encoder


def only(documents, *labels):
    return [replace(d, entities=[e for e in d.entities if e.label in labels]) for d in documents]


def bare(documents):
    return [Document(document.text) for document in documents]


def test_a_holdout_that_is_set_stands_and_is_recorded_by_position(train_few, tmp_path):
    documents = [*bare(corpus(2, seed=9)), *corpus(10)]
    _, record = train_few(documents, {"holdout": 0.3, "epochs": 3, "unlabelled_words": 0})
    held = [documents[place] for place in record["held_out_documents"]]
    assert (len(held), record["documents"]) == (3, 7)
    assert {t: row["gold"] for t, row in record["dev"]["by_type"].items()} == Counter(
        e.label for d in held for e in d.entities
    )
    assert '"d3"' not in (tmp_path / "model/sgtgeo.json").read_text()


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
    mask(batch, builder.subwords.mask_id, 0.15, seed=0)
    hidden = builder.subwords.tokenizer.convert_ids_to_tokens(before[batch.token_ids != before].tolist())
    assert 0.03 < len(hidden) / len(batch.piece_word) < 0.15
    assert not {".", "[CLS]", "[SEP]", "to", "the"} & set(hidden)


@pytest.mark.parametrize(
    ("family", "settings", "kept"), [("bert", {}, 4), ("bert", {"small_data": False}, 6), ("modernbert", {}, 6)]
)
def test_few_labels_drop_the_top_layers_once(train_few, tmp_path, family, settings, kept):
    settings = settings | {"encoder": str(save_encoder(tmp_path / "encoder", family, layers=6)), "epochs": 1}
    tagger, _ = train_few(corpus(4), settings, unlabelled=corpus(2, seed=2))
    again = Tagger.from_pretrained(tmp_path / "model", device="cpu")
    assert again.predict(corpus(2), threshold=0.01) == tagger.predict(corpus(2), threshold=0.01)
    train_few(corpus(4), {"epochs": 1}, "next", init=tmp_path / "model")
    assert [loading.load(tmp_path / name).network.encoder.depth for name in ("model", "next")] == [kept] * 2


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
    assert word_loss(logits, WordTargets.of(batch)).item() == pytest.approx(expected.item(), rel=1e-5)


def test_a_long_epoch_says_how_long_is_left(train_few, caplog, monkeypatch):
    monkeypatch.setattr("sgtgeo.training.engine.loop._SECONDS_BETWEEN_LINES", 0)
    train_few(corpus(4), {"epochs": 1})
    assert re.search(r"step 1/\d+  \d+\.\d min left", caplog.text)


def proposed(source, *scores):
    document = marked(source)
    return replace(document, entities=[replace(e, score=s) for e, s in zip(document.entities, scores, strict=True)])


def test_pseudo_labels_agree_within_and_across_documents():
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


def test_tasks_that_are_still_to_do_are_bare_text_but_labelled_and_dev_texts_are_not(train_few, tmp_path):
    dev, todo = corpus(2, seed=1), corpus(25, seed=2)
    _, record = train_few(corpus(20) + bare(todo + todo + corpus(3)), {"epochs": 6})
    assert (record["bare_documents"], record["documents"]) == (25, 20)
    assert not list(tmp_path.glob("*.checkpoint"))
    with pytest.raises(SgtgeoError, match="no text that is not training or dev data"):
        train_few(corpus(4), out="other", dev=dev, unlabelled=dev + corpus(2))


def test_the_labels_of_bare_text_are_never_read(train_few, tmp_path):
    for name, documents in (("gold", corpus(4, seed=2)), ("bare", bare(corpus(4, seed=2)))):
        assert train_few(corpus(20), {"epochs": 5}, name, unlabelled=documents)[1]["bare_documents"] == 4
    assert (tmp_path / "gold/model.safetensors").read_bytes() == (tmp_path / "bare/model.safetensors").read_bytes()


@pytest.mark.parametrize("documents", [9, 1])
def test_bare_text_past_the_limit_is_left_out_and_pointed_out(train_few, caplog, documents):
    texts = [Document(f"Anja came {number} times. " * (9 // documents)) for number in range(documents)]
    train_few(corpus(2), {"epochs": 1, "unlabelled_words": 32}, unlabelled=texts)
    assert "only its first 30 words are used" in caplog.text
    assert f"bare text: {min(documents, 6)} documents" in caplog.text


def test_one_chance_find_does_not_mark_a_whole_book():
    book = proposed("[May]PERSON left. " + "It may rain. " * 2000, 0.9)
    assert not agree([book], 0.5, LabelSpace((), 8, nested=False, multi_label=False), SplitBy())[0].entities


def test_a_twin_of_a_partial_label_is_the_longest_name():
    documents = [marked("[New York]PLACE grew."), *[marked("[York]PLACE fell.")] * 3, Document("I like New York.", [])]
    assert list(with_marked_twins(documents, SplitBy()))[-1] == marked("I like [New York]PLACE.")


def test_a_run_with_bare_text_goes_on_from_either_stage(train_few, tmp_path, monkeypatch):
    arguments = {"settings": {"epochs": 5, "checkpoint_minutes": 0}, "unlabelled": corpus(4, seed=2), "resume": True}
    step, numbers = Learner.step, []

    def counted(self, number, prepared):
        numbers.append(number)
        if len(numbers) in kills:
            raise KeyboardInterrupt
        return step(self, number, prepared)

    monkeypatch.setattr(Learner, "step", counted)
    kills = []
    train_few(corpus(20), out="whole", **arguments)
    steps, kills = len(numbers), [9, len(numbers) - 9]
    assert numbers[: kills[1]].count(0) == 2
    numbers.clear()
    for _ in kills:
        with pytest.raises(KeyboardInterrupt):
            train_few(corpus(20), **arguments)
        with pytest.raises(SgtgeoError, match=r"had bare text|digest was"):
            train_few(corpus(20), **arguments | {"unlabelled": None})
    with pytest.raises(SgtgeoError, match="digest was"):
        train_few(corpus(20), **arguments | {"unlabelled": corpus(4, seed=3)})
    train_few(corpus(20), **arguments)
    assert len(numbers) == steps + len(kills)
    assert (tmp_path / "model/model.safetensors").read_bytes() == (tmp_path / "whole/model.safetensors").read_bytes()


def test_labels_and_a_dictionary_each_teach_their_own_types(train_few):
    names = [("PERSON", name) for name in PEOPLE]
    others = {"unlabelled": corpus(12, 2), "dictionary": names, "dev": only(corpus(5, 1), "PLACE")}
    tagger, record = train_few(only(corpus(12), "PLACE"), {"renamed_copies": 1}, **others)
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
    documents = [
        marked("[Anja]PERSON saw [Hope]PERSON at the [Anja Museum]ORG."),
        *[Document("Anja has hope.", [])] * 3,
    ]
    documents.append(Document("No hope.", []))
    completed = list(with_marked_twins(documents, SplitBy()))
    assert completed == [documents[0], *[marked("[Anja]PERSON has hope.")] * 3, documents[4]]


def test_partial_labels_do_not_teach_to_miss(train_few):
    thinned = [replace(d, entities=d.entities[place % 3 :: 3]) for place, d in enumerate(corpus(30))]
    recalls = [
        train_few(thinned, out=str(partial), partial=partial)[0].evaluate(corpus(10, seed=2)).recall
        for partial in (False, True)
    ]
    assert recalls[1] > recalls[0] + 0.15
    with pytest.raises(SgtgeoError, match="matched_share=1"):
        train_few(thinned, {"matched_share": 1}, partial=True)


def test_tensorboard_gets_each_epoch_s_scores(train_few, tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    _, record = train_few(corpus(8), {"epochs": 3}, dev=corpus(3, seed=1), log_to="TensorBoard")
    logged = events.EventAccumulator(str(tmp_path / "model.logs/model")).Reload()
    for tag, name in (("train/loss", "loss"), ("dev/f1", "f1")):
        assert [event.value for event in logged.Scalars(tag)] == pytest.approx([row[name] for row in record["epochs"]])


@pytest.mark.parametrize(("name", "message"), [("tensorbored", "no such tracker"), ("dvclive", "pip install dvclive")])
def test_a_tracker_that_is_not_there_is_refused(train_few, name, message):
    with pytest.raises(SgtgeoError, match=message):
        train_few(corpus(4), log_to=[name])


@pytest.mark.parametrize("case", ["few labels", "many labels", "init"])
def test_the_scorer_starts_from_the_mean_of_its_folds_only_with_few_labels_and_no_earlier_model(
    train_few, tiny_model, monkeypatch, case
):
    starts, ends = [], []

    def watched(network, *arguments, **options):
        starts.append(parameters_to_vector(network.parameters()).detach())
        progress = fit(network, *arguments, **options)
        ends.append(parameters_to_vector(network.parameters()).detach())
        return progress

    monkeypatch.setattr("sgtgeo.training.scorer.fit", watched)
    settings = {"epochs": 1, "folds": 3, "swapped_copies": 1, "small_data": case != "many labels"}
    train_few(corpus(9, seed=7), settings, init=tiny_model if case == "init" else None)
    assert len(starts) == 4
    assert not torch.allclose(starts[0], ends[0])
    # A fold that started from another would know its own held-out texts.
    assert all(torch.equal(start, starts[0]) for start in starts[:3])
    torch.testing.assert_close(starts[3], torch.stack(ends[:3]).mean(0) if case == "few labels" else starts[0])


def test_few_labels_at_their_defaults_are_all_trained_on_and_scored_out_of_fold(tiny_encoder, tmp_path):
    settings = {"learning_rate": 1e-2, "freeze_embeddings": False, "batch_tokens": 768}
    tagger = sgtgeo.train(corpus(12), out=tmp_path / "model", encoder=tiny_encoder, settings=settings, device="cpu")
    record = json.loads((tmp_path / "model/sgtgeo.json").read_text())["training"]
    assert (record["documents"], record["dev"]["documents"], record["held_out_documents"]) == (12, 12, [])
    assert record["entities"] == record["dev"]["gold"] == sum(len(document.entities) for document in corpus(12))
    assert date.fromisoformat(record["date"])
    assert tagger.evaluate(corpus(10, seed=2)).f1 > 0.85
    assert Tagger.from_pretrained(tmp_path / "model", device="cpu").predict(corpus(3)) == tagger.predict(corpus(3))


def test_one_sentence_over_the_limit_of_bare_text_gives_its_first_part(train_few, caplog):
    _, record = train_few(
        corpus(20), {"epochs": 5, "unlabelled_words": 8}, unlabelled=[Document("Anja went to Arden " * 9)]
    )
    assert "only its first 8 words are used" in caplog.text
    assert record["bare_documents"] == 1


def test_soft_targets_and_weights_are_what_the_loss_takes(make_builder):
    builder = make_builder(labels=("PERSON", "PLACE"))
    document = Document("Anja, Arden", [Entity(0, 4, "PERSON", score=0.25), Entity(6, 11, "PLACE")])
    batch = collate([graph.open() for graph in Example(document, builder, None, {"PERSON": 1, "PLACE": 1}, 3).graphs])
    logits = torch.zeros(2, 2, requires_grad=True)
    span_loss(logits, Gold.among(batch.span_words, batch)).backward()
    torch.testing.assert_close(logits.grad, 3 * (0.5 - torch.tensor([[0.25, 0], [0, 1]])))


def test_a_new_labeller_is_one_row(train_few, monkeypatch):
    def weather(corpus, settings):
        return Targets(Texts([marked("It [rained]WEATHER in Arden all day.")] * 8), {"WEATHER": 1.0}, is_bare_text=True)

    monkeypatch.setattr("sgtgeo.training.data.LABELLERS", [*LABELLERS, weather])
    [tagged] = train_few(corpus(8))[0].predict("It rained in Kessel all day.")
    assert [e.text for e in tagged.entities if e.label == "WEATHER"] == ["rained"]


def test_a_partly_labelled_document_is_learnt_beside_the_gold_ones(train_few):
    partly = [
        replace(document, entities=document.entities[:1], label_source="partial") for document in corpus(3, seed=2)
    ]
    _, record = train_few(corpus(6) + partly, {"epochs": 1, "folds": 2})
    assert (record["documents"], record["dev"]["documents"]) == (9, 6)


def test_dev_scores_are_those_of_the_thresholds_that_are_set(train_few):
    _, record = train_few(corpus(12), {"epochs": 6, "thresholds.PLACE": 1 - 1e-9}, dev=corpus(4, seed=1))
    assert record["dev"]["by_type"]["PLACE"]["predicted"] == 0 < record["dev"]["f1"]
