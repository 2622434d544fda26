import json
import tomllib
from functools import partial
from pathlib import Path

import pytest

import sgtgeo
from sgtgeo import SgtgeoError
from sgtgeo.cli import main
from sgtgeo.settings import Settings, usual_encoder
from sgtgeo.training.corpus import Corpus
from sgtgeo.training.splits import folds_of, split_dev
from sgtgeo.training.texts import Texts
from tests.tiny import corpus, marked, save_encoder
from tests.training.test_few_labels import bare

TECHNIQUES = {"swapped_copies": 19, "subword_masking": 0.15, "word_loss": True, "encoder_layers": 4, "folds": 3}


@pytest.fixture(scope="module")
def deep_encoder(tmp_path_factory):
    return save_encoder(tmp_path_factory.mktemp("deep"), layers=6)


@pytest.fixture
def plan(deep_encoder):
    def make(data=None, settings=None, **options):
        return sgtgeo.train(
            data or corpus(12), encoder=deep_encoder, settings=settings, dry_run=True, device="cpu", **options
        )

    return make


def techniques(plan):
    return {name: getattr(plan.settings, name) for name in TECHNIQUES}


@pytest.mark.parametrize(("name", "off"), [*dict.fromkeys(TECHNIQUES, 0).items()])
def test_each_technique_for_few_labels_is_a_setting_of_its_own(plan, name, off):
    off = 6 if name == "encoder_layers" else off
    assert techniques(plan(settings={name: off})) == TECHNIQUES | {name: off}


def test_modernbert_gets_a_higher_rate_than_its_depth_would_give(tmp_path):
    encoders = (save_encoder(tmp_path / family, family, layers=96) for family in ("bert", "modernbert"))
    bert, modern = (sgtgeo.train(corpus(4), encoder=e, settings={"encoder_layers": 96}, dry_run=True) for e in encoders)
    assert modern.settings.encoder_learning_rate == pytest.approx(3.5 * bert.settings.encoder_learning_rate)


def test_the_preset_only_chooses_values(plan):
    assert techniques(plan()) == TECHNIQUES
    assert techniques(plan(settings={"small_data": False})) == dict.fromkeys(TECHNIQUES, 0) | {"encoder_layers": 6}
    assert plan(settings={"small_data": False, "word_loss": True}).settings.word_loss
    assert [plan(settings={"epochs": epochs}).settings.swapped_copies for epochs in (1, 20, 200)] == [19, 4, 1]


def test_a_student_of_much_text_trains_its_whole_encoder_for_longer(plan, monkeypatch):
    texts = corpus(200, seed=1)
    size, students = sum(len(document.text) for document in texts), []
    for limit in (size, 1000):
        monkeypatch.setattr("sgtgeo.training.corpus._MUCH_TEXT_CHARACTERS", limit + 1)
        students.append(plan(unlabelled=texts))
    assert [(own.teacher.settings.encoder_layers, own.settings.encoder_layers) for own in students] == [(4, 4), (4, 6)]
    assert students[1].settings.epochs == 4
    # People's labels still get their twenty passes, and no more.
    larger = plan(corpus(100, seed=2), unlabelled=texts).settings
    assert larger.epochs * (1 + larger.swapped_copies) == 20
    assert larger.epochs > 1


def test_folds_stand_in_for_dev_data_that_is_small_or_absent(plan):
    assert [plan(dev=dev).settings.folds for dev in (None, corpus(3, seed=1), corpus(100, seed=1))] == [3, 3, 0]
    self_training = plan(unlabelled=corpus(3, seed=1))
    assert (self_training.teacher.settings.folds, self_training.settings.folds) == (3, 0)
    assert (plan(partial=True).settings.folds, plan(partial=True).settings.graph) == (0, "none")
    assert (plan(corpus(1)).settings.folds, plan(corpus(2)).settings.folds) == (0, 2)


def test_a_dry_run_prints_what_the_model_then_records_and_writes_nothing(deep_encoder, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    sgtgeo.write(corpus(6), "train.jsonl")
    command = f"train train.jsonl --out model --encoder {deep_encoder} --set epochs=1 --set swapped_copies=1".split()
    with pytest.raises(SystemExit, match="0"):
        main([*command, "--dry-run"])
    printed = capsys.readouterr().out
    assert list(Path().iterdir()) == [Path("train.jsonl")]
    assert all("# " in line for line in printed.splitlines())
    assert "Expected time" in printed
    with pytest.raises(SystemExit, match="0"):
        main(command)
    planned = tomllib.loads(printed)
    assert {"batch_tokens", "folds", "encoder_layers"} <= planned.keys()
    assert planned.items() <= json.loads(Path("model/sgtgeo.json").read_text())["settings"].items()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"encoder_layers": 7}, "the encoder has 6"),
        ({"folds": 1}, "nothing to train on"),
        ({"extra_edges": "list,lost"}, "no kind 'lost'"),
        ({"folds": 0, "refine": "graph"}, "learns on held-out labels"),
    ],
)
def test_settings_that_can_t_be_followed_are_refused(plan, settings, message):
    with pytest.raises(SgtgeoError, match=message):
        plan(settings=settings)


@pytest.mark.parametrize(
    ("values", "device", "part"),
    [
        ({}, "cpu", "all-MiniLM-L6"),
        ({"language": "EN_gb"}, "cuda", "/roberta-base"),
        ({"language": "de"}, "cpu", "multilingual"),
        ({"language": "de"}, "cuda", "xlm-roberta"),
    ],
)
def test_the_encoder_follows_the_device_and_the_language_unless_it_is_set(values, device, part):
    assert part in usual_encoder(Settings(**values), device)[0]
    assert usual_encoder(Settings(**values, preset="paper"), device) is None
    assert usual_encoder(Settings(**values, encoder="FacebookAI/roberta-base"), device) is None


@pytest.mark.parametrize(
    ("budget", "options", "teacher", "student"),
    [
        (1e9, {}, None, "base"),
        (0, {}, None, "small"),
        (1e9, {"settings": {"small_data": False}}, None, "small"),
        (1e9, {"unlabelled": corpus(200, seed=1)}, "base", "base"),
        ("just under", {"unlabelled": corpus(200, seed=1)}, "base", "small"),
        ("just under", {"data": corpus(12) + bare(corpus(200, seed=1))}, None, "base"),
        (1e9, {"data": corpus(12) + bare(corpus(200, seed=1))}, "base", "base"),
        (1e9, {"data": corpus(12) + bare(corpus(2, seed=1))}, None, "base"),
        (0, {"unlabelled": corpus(200, seed=1)}, "small", "small"),
        (1e9, {"unlabelled": corpus(200, seed=1), "settings": {"preset": "fast"}}, "base", "small"),
    ],
)
def test_few_labels_get_the_largest_encoders_that_fit_the_time(
    deep_encoder, tiny_encoder, monkeypatch, budget, options, teacher, student
):
    names = {str(deep_encoder): "base", str(tiny_encoder): "small"}
    encoders = {(True, True): str(tiny_encoder), (False, True): str(deep_encoder)}
    monkeypatch.setattr("sgtgeo.settings._USUAL_ENCODERS", encoders)
    make = partial(sgtgeo.train, dry_run=True, device="cpu", **{"data": corpus(12)} | options)
    budget = make().core_seconds * 0.99 if budget == "just under" else budget
    monkeypatch.setattr("sgtgeo.training.plan._BUDGET_SECONDS", budget)
    plan = make()
    assert (plan.teacher and names[plan.teacher.settings.encoder], names[plan.settings.encoder]) == (teacher, student)
    assert not plan.teacher or plan.teacher.settings.encoder_layers > 0


@pytest.mark.parametrize("copies", [1, 3])
@pytest.mark.parametrize(("count", "sentences"), [(30, 1), (2, 1), (1, 20)])
def test_held_out_text_is_apart_from_training_text_and_no_entity_is_lost(count, sentences, copies):
    texts = [" ".join(f"[Anja]PERSON went to [Kessel]PLACE {d}{s}." for s in range(sentences)) for d in range(count)]
    whole = Corpus([], Texts(), Texts(map(marked, texts * copies)))
    split = split_dev(whole, Settings(holdout=0.1, train_section_words=6))
    training, dev = ({document.text for document in part} for part in (split.gold, split.dev))
    assert not training & dev
    assert (len(dev), len(training | dev)) == (max(round(count * sentences / 10), 1), count * sentences)
    assert split.gold.entities + split.dev.entities == whole.gold.entities
    folds = folds_of(split_dev(whole, Settings(folds=2, train_section_words=6)), 2, seed=0)
    assert list(map(len, folds)) == [count * sentences // 2] * 2
    assert not folds[0] & folds[1]
