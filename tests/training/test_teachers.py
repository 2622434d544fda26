"""Learning from a model's labels: a teacher's, or another system's output."""

import json
import random
from dataclasses import replace

import pytest
import torch

import sgtgeo
from sgtgeo import Document, Entity, SgtgeoError, Tagger
from sgtgeo.cli import main
from sgtgeo.corpus.repeats import text_key
from sgtgeo.model.label_space import LabelSpace
from sgtgeo.model.loss import WordTargets, word_loss
from sgtgeo.model.network import collate
from sgtgeo.settings import Settings
from sgtgeo.text import SplitBy
from sgtgeo.training.augmentation import swapped_copies
from sgtgeo.training.corpus import Corpus
from sgtgeo.training.engine.learner import Learner
from sgtgeo.training.examples import Example
from sgtgeo.training.labellers import Targets, pseudo
from sgtgeo.training.labellers.agreement import smoothed
from sgtgeo.training.labellers.teacher import taught, with_types_of
from sgtgeo.training.splits import split_dev
from sgtgeo.training.texts import Texts
from tests.tiny import corpus, edit_json, marked
from tests.training.conftest import FEW
from tests.training.test_few_labels import bare, only, proposed

FLAT = LabelSpace((), 8, nested=False, multi_label=False)


def command(line, encoder, **settings):
    values = FEW | {"encoder": encoder} | settings
    assignments = [f"--set={name}={json.dumps(v) if v is None else v}" for name, v in values.items()]
    with pytest.raises(SystemExit, match="0"):
        main([*line.split(), "--device", "cpu", *assignments])


def test_a_teacher_needs_no_gold_and_agreement_with_it_is_never_reported_as_f1(
    tiny_model, tiny_encoder, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    sgtgeo.write(bare(corpus(70, seed=5)), "texts.jsonl")
    command(f"train texts.jsonl --teacher {tiny_model} --out student", tiny_encoder, epochs=6, holdout=0.3)
    student, record = Tagger.from_pretrained("student"), json.loads((tmp_path / "student/sgtgeo.json").read_text())
    assert student.evaluate(corpus(10, seed=2)).f1 > 0.85
    assert set(record["training"]["refine"]) == {"graph", "vote", "none"}
    assert record["training"]["dev"] is None
    assert "None: no fully labelled text" in (tmp_path / "student/README.md").read_text()
    assert json.loads((tmp_path / "student.held-out.json").read_text())["documents"] == {}


def test_the_teacher_s_labels_say_nothing_of_a_type_that_only_people_mark(train_few, tiny_model, tmp_path):
    gold = [marked(f"It [rained]WEATHER in Arden all day {number}.") for number in range(6)]
    # Without the record of what the teacher has learnt, its labels are what is held out.
    Tagger.from_pretrained(tiny_model).save_pretrained(tmp_path / "teacher")
    options = {"teacher": tmp_path / "teacher", "unlabelled": corpus(70, seed=5)}
    student, record = train_few(gold, {"epochs": 6, "holdout": 0.3, "refine": "graph"}, **options)
    assert record["unscored"] == ["WEATHER"]
    [tagged] = student.predict("It rained in Kessel all day.")
    assert [(e.text, e.label) for e in tagged.entities] == [("rained", "WEATHER"), ("Kessel", "PLACE")]


def test_only_text_that_is_new_to_the_teacher_is_held_out(tiny_model, tiny_encoder):
    def folds(gold):
        options = {"teacher": tiny_model, "unlabelled": corpus(3, seed=5), "encoder": tiny_encoder, "dry_run": True}
        return sgtgeo.train(gold, **options).settings.folds

    assert (folds(corpus(40)[:12]), folds(corpus(12, seed=7))) == (0, 2)


def test_all_that_a_teacher_held_out_is_held_out_from_its_student_too():
    gold = corpus(300)
    learnt = frozenset(text_key(document.text) for document in gold[30:])
    whole = Corpus([], Texts(), Texts(gold), bare=Texts(corpus(1, seed=5)), learnt_before=learnt)
    assert len(split_dev(whole, Settings(holdout=0.1)).dev) >= 28


def test_too_little_bare_text_costs_no_model_its_graph_and_feigns_none(train_few, tiny_model):
    little = {"unlabelled": corpus(2, seed=5)}
    tagger, record = train_few(corpus(12), {"epochs": 4, "folds": 2}, **little)
    assert (record["dev"]["documents"], record["bare_documents"], tagger.settings.graph) == (12, 0, "sparse")
    assert train_few([], {"epochs": 1}, "student", teacher=tiny_model, **little)[0].settings.graph == "none"


def test_an_earlier_model_s_entity_displaces_a_doubtful_one(tagger):
    doubtful = Targets(Texts([proposed("It rained in [Arden all]TIME day.", 0.2)]), {"TIME": 1.0})
    [joined] = with_types_of(tagger, doubtful, ["PLACE"], FLAT).documents
    assert [e.text for e in joined.entities] == ["Arden"]


def test_a_student_has_its_teacher_s_language(tiny_model, tiny_encoder, tmp_path):
    Tagger.from_pretrained(tiny_model).save_pretrained(tmp_path / "teacher")
    path = tmp_path / "teacher/sgtgeo.json"
    edit_json(path, settings=json.loads(path.read_text())["settings"] | {"language": "de"})
    plan = sgtgeo.train(bare(corpus(3, seed=5)), teacher=path.parent, encoder=tiny_encoder, dry_run=True)
    assert plan.settings.language == "de"


def test_what_can_t_be_taught_is_refused(train_few, tiny_model):
    with pytest.raises(SgtgeoError, match="no text that is not training or dev data"):
        train_few(corpus(4), teacher=tiny_model)
    with pytest.raises(SgtgeoError, match="it finds no entity in the bare text"):
        train_few([Document("Nothing else happened.")], teacher=tiny_model)
    with pytest.raises(SgtgeoError, match="would label the same text"):
        train_few(bare(corpus(4)), teacher=tiny_model, dictionary=[("PERSON", "Anja")])
    with pytest.raises(SgtgeoError, match="no copy of it would be left"):
        sgtgeo.train(bare(corpus(4)), teacher=tiny_model, out=tiny_model, overwrite=True)


def test_a_stopped_run_does_not_go_on_with_another_teacher(train_few, tiny_model, tmp_path, monkeypatch):
    Tagger.from_pretrained(tiny_model, settings={"threshold": 0.9}).save_pretrained(tmp_path / "other")
    step = Learner.step
    monkeypatch.setattr(Learner, "step", lambda self, number, batch: step(self, number, batch) if number < 2 else 1 / 0)
    with pytest.raises(ZeroDivisionError):
        train_few(bare(corpus(4, seed=5)), {"checkpoint_minutes": 0}, teacher=tiny_model)
    with pytest.raises(SgtgeoError, match="the model of --teacher was"):
        train_few(bare(corpus(4, seed=5)), teacher=tmp_path / "other", resume=True)


def test_a_type_that_the_teacher_never_finds_is_not_taken_to_be_absent(tagger):
    texts = Corpus([], Texts(), bare=Texts([Document("It rained in Arden all day.")]))
    assert taught(tagger, texts, tagger.labels, Settings()).shares == {"PLACE": 1.0}


def test_a_teacher_s_score_moves_halfway_to_its_name_s_mean():
    documents = [proposed("[Anja]PERSON met [Dov]PERSON.", 0.9, 0.2), Document("Anja left Dov.", [])]
    scores = [[(e.text, e.score) for e in d.entities] for d in smoothed(documents, 0.05, FLAT, SplitBy())]
    assert scores == [[("Anja", pytest.approx(0.675)), ("Dov", 0.2)], [("Anja", pytest.approx(0.225))]]


def test_a_doubtful_target_stays_doubtful_in_a_copy():
    [copy] = swapped_copies([proposed("[Anja]PERSON met [Dov]PERSON.", 0.9, 0.2)], 1, seed=0)
    assert [(e.text, e.score) for e in copy.entities] == [("Anja", None), ("Dov", 0.2)]


def test_the_loss_on_words_shares_a_word_as_its_soft_target_says(make_builder):
    example = Example(proposed("[Anja]PERSON left", 0.25), make_builder(labels=("PERSON",)), None, {"PERSON": 1})
    logits = torch.tensor([[1.0], [-2.0]])
    loss = word_loss(logits, WordTargets.of(collate(list(example.open_graphs()))))
    expected = torch.nn.functional.binary_cross_entropy_with_logits(
        logits, torch.tensor([[0.25], [0]]), reduction="sum"
    )
    torch.testing.assert_close(loss, expected)


def test_a_language_model_s_answers_without_offsets_give_a_tagger(tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    generator, lines = random.Random(0), []
    for document in only(corpus(50), "PERSON", "PLACE"):
        kept = [e for e in document.entities if generator.random() < 0.7]
        names = [[document.text[e.start : e.end + 3 * (generator.random() < 0.1)], e.label] for e in kept]
        lines.append(json.dumps({"text": document.text, "entities": [*names, ["Nobody Real", "PERSON"]]}))
    (tmp_path / "answers.jsonl").write_text("\n".join(lines))
    command("train --pseudo-labels answers.jsonl --out model", tiny_encoder, epochs=6)
    assert Tagger.from_pretrained("model").evaluate(only(corpus(10, seed=2), "PERSON", "PLACE")).f1 > 0.9


def test_pseudo_labels_outvote_each_other_s_slips():
    right, missed = marked("[Anja]PERSON came at noon."), Document("Anja left at noon.", [])
    wrong = marked("[Anja]PERSON ate at [noon]PLACE.")
    targets = pseudo.cleaned(Corpus([], Texts(), pseudo=Texts([right, right, missed, wrong])), Settings())
    assert [[e.text for e in document.entities] for document in targets.documents] == [["Anja"]] * 4


def test_people_s_labels_overrule_pseudo_labels_and_alone_are_scored(train_few, caplog):
    gold = corpus(4)
    answers = [replace(d, entities=[Entity(0, 3, "WRONG", score=0.9)], label_source="model") for d in gold]
    tagger, record = train_few(gold, {"epochs": 1, "folds": 2}, pseudo_labels=answers + corpus(5, seed=3))
    assert "WRONG" not in tagger.labels
    assert "also training or dev data: 4 of 9" in caplog.text
    assert (record["dev"]["documents"], record["bare_documents"]) == (4, 5)
