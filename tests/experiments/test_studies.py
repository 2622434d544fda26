"""The studies that ship, and the format."""

import json
import math
import re
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import sgtgeo
from experiments.arms import Arm, gather
from experiments.corpora import Corpus, Draw, find_corpus
from experiments.curve import curves
from experiments.figure import f1_by_length, recall_by_repeats
from experiments.gpu.merge import merge
from experiments.report import write_report
from experiments.revisions import REVISIONS
from experiments.run import distinct
from experiments.store import PUBLISHED, Store
from experiments.study import make_study, read_study
from experiments.systems import sgt
from experiments.worker import record_run
from sgtgeo import SgtgeoError, Tagger
from sgtgeo.metrics.groups import GROUP_ORDER
from sgtgeo.settings import Settings
from sgtgeo.training.engine.batches import shuffled_batches
from sgtgeo.training.schedule import Sizes, choose_schedule
from tests.tiny import SMALL

STUDIES = Path(__file__).parents[2] / "experiments/studies"
PAPER = sorted(STUDIES.glob("paper/*.toml"))
KINDS = ("gold", "predicted", "correct")


def study(**changes):
    return make_study({"title": "T", "corpora": {"c": {}}, "arms": {"a": {}}} | changes, "s", "s.toml")


def schedule(run, tokens=300, most_tokens=768):
    """The steps and the rates for 500 documents of ``tokens``, on a device that has room for ``most_tokens``."""
    sizes = Sizes([tokens] * 500, tokens * 500, 0, False, encoder=2304, largest_batch=most_tokens)
    chosen = choose_schedule(Settings(**run.settings), sizes)
    steps = chosen.epochs * len(next(shuffled_batches(sizes.graphs, chosen.batch_tokens, 0)))
    return steps, chosen.learning_rate, chosen.encoder_learning_rate


def test_each_kind_of_run_in_the_paper_s_studies_runs_on_fixtures(data, tiny_encoder, tmp_path):
    tiny = {"encoder": str(tiny_encoder), "context_encoder": str(tiny_encoder), "gold_trees": True, "epochs": 1}
    store, studies = Store(tmp_path), [read_study(path, SMALL | tiny, seeds=[0]) for path in PAPER]
    seen = set()
    for run in (run for study in studies for run in study.runs):
        choices = {("graph", run.settings.get("graph")), ("context", run.settings.get("context")), run.supervision}
        if choices - seen:
            seen |= choices
            corpus = find_corpus(data, run.corpus, trees=run.gold_trees, dictionary=run.supervision == "distant")
            record_run(run, corpus, store, tmp_path / "models", "abc")
    rows = [row for row in store.rows().values() if row["system"] == "sgtgeo"]
    assert {row["graph"] for row in rows} == {"sparse", "same", "full", "none"}
    assert {row["context"] for row in rows} == {"both", "overlap", "distance", "embedding", "none"}
    assert {row["candidates"] for row in rows} == {"gold trees"}
    assert all((float(row["edges_a_word"]) > 0) == (row["graph"] != "none") for row in rows)
    assert re.search(r"\| SGT \| 1 of 1 \|.*\| 88.98 \|", write_report(studies[:1], store).read_text())


def test_the_system_sgtgeo_trains_what_the_command_would(data, tiny_encoder, tmp_path):
    values = SMALL | {"encoder": str(tiny_encoder), "small_data": None, "epochs": 1, "swapped_copies": 0, "folds": 2}
    [run] = study(every=values | {"batch_tokens": "null"}).runs
    corpus = Corpus({split: data / f"genia/{split}.jsonl" for split in ("train", "dev")}, draw=Draw(4, False, False, 0))
    sgt.train(corpus, run.settings, tmp_path / "model")
    planned = sgtgeo.train(corpus.read("train"), settings=values, dry_run=True).settings
    trained = Tagger.from_pretrained(tmp_path / "model").settings
    assert trained.model_dump(exclude={"encoder"}) == planned.model_dump(exclude={"encoder"})
    assert planned.train_section_words < Settings().train_section_words


def test_an_arm_with_no_graph_does_not_get_the_vote(data, tiny_encoder, tmp_path):
    values = SMALL | {"encoder": str(tiny_encoder), "epochs": 1, "graph": "none", "supervision": "distant"}
    corpus = find_corpus(data, "bc5cdr", trees=False, dictionary=True)
    sgt.train(corpus, study(every=values).runs[0].settings, tmp_path / "model")
    assert Tagger.from_pretrained(tmp_path / "model").settings.refine == "none"


@pytest.mark.parametrize("path", PAPER, ids=lambda path: path.stem)
def test_context_does_not_change_the_steps_of_the_paper_s_studies(path):
    runs = [run for run in read_study(path, seeds=[0]).runs if run.system == "sgtgeo"]
    assert len({schedule(run, 300 if run.settings["context"] == "none" else 3000, 16384) for run in runs}) == 1


def test_the_paper_s_studies_cover_its_tables_and_corpora_at_its_settings(data):
    studies = [read_study(path) for path in PAPER]
    runs = distinct(run for study in studies for run in study.runs)
    assert [study.table for study in studies] == [1, 2, 3, 4, 5, 6]
    assert {run.corpus for run in runs} == {folder.name for folder in data.iterdir()}
    assert {run.settings["learning_rate"] for run in runs if run.system == "sgtgeo"} == {2e-5}


@pytest.mark.parametrize("path", sorted(STUDIES.glob("small/*.toml")), ids=lambda path: path.stem)
def test_no_two_arms_of_a_small_study_are_the_same(path):
    runs = read_study(path).runs
    assert len(distinct(runs)) == len(runs) > 0


def test_each_tuned_peer_is_reported_at_its_best_settings_on_dev():
    store, tried = Store(PUBLISHED), read_study(STUDIES / "small/peers_tuning.toml").runs
    rising = sorted(tried, key=lambda run: float(store.finished(run)["dev_f1"]))
    best = {(run.corpus, run.system): run.model for run in rising}
    reported = [run for run in read_study(STUDIES / "small/peers.toml").runs if run.seed == 0]
    assert {(run.corpus, run.system): run.model for run in reported if (run.corpus, run.system) in best} == best


def test_the_viterbi_rows_decode_the_reported_token_classifiers():
    runs = read_study(STUDIES / "small/peers.toml").runs
    stock = {run.id for run in runs if run.system == "token_classifier"}
    assert {run.model for run in runs if run.system == "token_classifier_viterbi"} == stock != set()


def put(store, run, *, without=(), data="d", singles=(10, 10, 8), f1=80, **more):
    settings = {name: value for name, value in run.settings.items() if name not in without}
    counts = {f"{kind}_{group}": 0 for kind in KINDS for group in GROUP_ORDER["by_repeats"]}
    counts |= {f"{kind}{group}": n for kind, n in zip(KINDS, singles, strict=True) for group in ("", "_1")}
    row = {"run": run.id, "test_f1": f1, "data": data, "settings": json.dumps(settings), "revision": run.revision}
    store.put(row | more, [{"split": "test", "words": 50, **counts}])


def test_a_row_that_lacks_a_setting_is_outdated(tmp_path):
    store, (whole, lacking) = Store(tmp_path), study(arms={"a": {}, "b": {"twins": "exact"}}).runs
    put(store, whole)
    put(store, lacking, without=["twins"])
    assert store.finished(whole)
    assert not store.finished(lacking)


def test_a_row_of_earlier_code_is_shown_as_out_of_date_and_compared_with_no_current_one(tmp_path, monkeypatch):
    both, store = study(arms={"a": {}, "b": {"graph": "none"}}), Store(tmp_path)
    for run in both.runs:
        put(store, run)
    assert "Difference" in write_report([both], store).read_text()
    monkeypatch.setitem(REVISIONS, "scores", 0)
    assert [bool(store.finished(run)) for run in both.runs] == [False, True]
    text = write_report([both], store).read_text()
    assert "| a | 1 of 1, out of date |" in text
    assert "| b | 1 of 1 |" in text
    assert "Difference" not in text


@pytest.mark.parametrize(("arm", "part"), [({}, "scorer"), ({"documents": 5}, "small")])
def test_a_merge_replaces_an_outdated_run_and_no_current_one(tmp_path, monkeypatch, arm, part):
    [run], (new, old) = study(arms={"a": arm}).runs, (Store(tmp_path / name) for name in ("new", "old"))
    with monkeypatch.context() as earlier:
        earlier.setitem(REVISIONS, part, 0)
        put(old, run, system="sgtgeo")
    put(new, run, system="sgtgeo")
    assert merge(old, new) == []
    assert merge(new, old) == [run.id]


def test_f1_is_plotted_against_the_documents_where_each_size_has_one_arm(tmp_path):
    arms = {"few": {"documents": [20, 5]}, "all": {}, "with text": {"documents": 5, "bare_text": True}}
    plain, unclear = study(arms=arms), study(arms=arms | {"other": {"twins": "exact"}})
    store = Store(tmp_path)
    for run in unclear.runs:
        put(store, run, f1=run.draw.documents if run.draw else 80)
    [(label, line)] = curves(plain, "c", gather(plain, store)["c"]).items()
    assert (label, list(line.items())) == ("sgtgeo", [(5, 5), (20, 20), (math.inf, 80)])
    assert "by-size" not in write_report([unclear], store).read_text()
    assert "(s-c-by-size.png)" in write_report([plain], store).read_text()
    assert (tmp_path / "s-c-by-size.png").read_bytes().startswith(b"\x89PNG")


def test_every_published_row_is_a_finished_run_of_a_study():
    store, studies = Store(PUBLISHED), [read_study(path) for path in STUDIES.glob("small/*.toml")]
    rows = store.rows()
    assert {run.id for study in studies for run in study.runs if run.id in rows and store.finished(run)} == rows.keys()
    assert {path.name for path in (PUBLISHED / "documents").iterdir()} == {store.documents(run).name for run in rows}


@pytest.mark.parametrize("last_column", ["settings", "edges_a_word"], ids=["752d27f", "a576e1f"])
def test_a_table_of_an_earlier_release_is_reported_and_added_to(tmp_path, last_column):
    both, store = study(arms={"a": {}, "b": {"graph": "none"}}), Store(tmp_path)
    old, new = both.runs
    settings = '{"graph":"sparse","twin_dropout":0.5,"batch_tokens":768,"learning_rate":0.002}'
    put(store, old, f1=71, settings=settings, revision="scorer 1, scores 3")
    table = pd.read_csv(tmp_path / "runs.csv")
    table.loc[:, :last_column].to_csv(tmp_path / "runs.csv", index=False)
    assert "| a | 1 of 1, out of date | 71.00 |" in write_report([both], store).read_text()
    put(store, new)
    assert store.finished(new)
    assert store.rows()[old.id]["settings"] == settings


@pytest.mark.parametrize(
    ("other", "cells"),
    [
        ({"batch_tokens": 2790}, ["768", "2790"]),
        ({"learning_rate": 3.8e-3}, ["0.002, 0.0002", "0.0038, 0.0002"]),
        ({"encoder_learning_rate": 3.8e-4}, ["0.002, 0.0002", "0.002, 0.00038"]),
    ],
)
def test_seeds_with_other_batches_or_rates_are_not_pooled(tmp_path, other, cells):
    seeds, store = study(every={"batch_tokens": "null", "seeds": [0, 1, 2]}), Store(tmp_path)
    usual = {"batch_tokens": 768, "learning_rate": 2e-3, "encoder_learning_rate": 2e-4}
    for run, f1, changes in zip(seeds.runs, (80, 60, 82), ({}, other, {"batch_tokens": 740}), strict=True):
        put(store, run, f1=f1, **usual | changes)
    first, second = [line for line in write_report([seeds], store).read_text().splitlines() if " of 3 |" in line]
    assert (first[:30], first.split(" | ")[-1]) == ("| a | 2 of 3 | 81.00 ± 1.41 | ", f"{cells[0]} |")
    assert re.fullmatch(rf"\| a, schedule 2 \| 1 of 3 \| 60.00 \|.*\| {cells[1]} \|", second)


def test_a_study_s_steps_follow_the_device_only_if_it_says_so():
    arms = {"a": {}, "b": {"batch_tokens": 768, "learning_rate": 2e-3}, "c": {"batch_tokens": "null"}}
    unset, given, left_open = study(arms=arms).runs
    assert unset.id == given.id != left_open.id
    assert schedule(unset) == schedule(unset, most_tokens=16384) == schedule(left_open)
    steps, rate, _ = schedule(left_open, most_tokens=16384)
    assert steps < schedule(unset)[0]
    assert rate > schedule(unset)[1]


def test_runs_on_different_files_are_not_compared(tmp_path):
    store, both = Store(tmp_path), study(arms={"a": {}, "b": {"graph": "none"}})
    for run in both.runs:
        put(store, run, data=run.arm)
    with pytest.raises(SgtgeoError, match="made from different files"):
        gather(both, store)


def test_wrong_mentions_do_not_move_the_plot_by_repeats(tmp_path):
    store, both = Store(tmp_path), study(arms={"a": {}, "b": {"graph": "none"}})
    for run, predicted in zip(both.runs, (8, 20), strict=True):
        put(store, run, singles=(10, predicted, 8))
    assert [recall_by_repeats(arm) for arm in gather(both, store)["c"].values()] == [{"1": 80}] * 2


def test_the_plot_by_length_pools_each_fifth_of_the_documents_and_averages_seeds():
    words = [100, 10, 90, 20, 80, 30, 70, 40, 60, 50]
    seeds = [
        pd.DataFrame({"words": words, "gold": words, "predicted": words, "correct": correct}) for correct in (9, 3)
    ]
    expected = {f"{n}–{n + 10}": 100 * 12 / (2 * n + 10) for n in (10, 30, 50, 70, 90)}
    assert f1_by_length(Arm("a", 2, "test", [{}, {}], seeds)) == pytest.approx(expected)


def test_an_arm_overrules_its_corpus_and_all_arms_of_a_seed_come_first():
    arms = {"a": {"layers": 3}, "b": {"only_on": ["c"]}}
    runs = study(every={"layers": 1, "seeds": [5, 6]}, corpora={"c": {"layers": 2}, "d": {}}, arms=arms).runs
    expected = [("c", "a", 3), ("c", "b", 2), ("d", "a", 3)]
    assert [(r.seed, r.corpus, r.arm, r.settings["layers"]) for r in runs] == [
        (s, *e) for s in (5, 6) for e in expected
    ]


def test_lists_make_a_grid_of_arms():
    grid = study(every={"layers": [1, 4], "seeds": [0]}, arms={"a": {"heads": [2, 8]}, "b": {"layers": 3}}).runs
    assert [(run.arm, run.settings["layers"], run.settings["heads"]) for run in grid] == [
        *((f"a, layers={layers}, heads={heads}", layers, heads) for layers in (1, 4) for heads in (2, 8)),
        ("b", 3, 4),
    ]
    assert grid[0].id == study(arms={"c": {"layers": 1, "heads": 2}}).runs[0].id
    assert study(every={"layers": [1, 4]}, baseline="a, layers=4").baseline


def test_a_draw_follows_the_seed_and_hides_the_labels_of_bare_text(data):
    arms = {"few": {"documents": 2, "bare_text": True}, "half": {"documents": 3, "supervision": "partial"}, "all": {}}
    runs = study(every={"seeds": [0, 1]}, arms=arms).runs
    assert len({run.id for run in runs}) == 6
    whole = find_corpus(data, "bc5cdr", trees=False, dictionary=False)
    few, half, _, other, *_ = (replace(whole, draw=run.draw) for run in runs)
    assert len(few.read("train")) == 2
    assert few.read("train") != other.read("train")
    assert sorted(d.text for d in few.read("train") + few.bare_text()) == sorted(d.text for d in whole.read("train"))
    assert not any(document.labelled for document in few.bare_text())
    kept, given = ({(d.text, e) for d in corpus.read("train")[:2] for e in d.entities} for corpus in (half, few))
    assert set() < kept < given


def test_a_run_has_one_id_however_it_is_written():
    ids = [run.id for run in study(arms={"a": {}, "b": {"graph": "sparse"}, "c": {"graph": "same"}}).runs]
    assert ids[0] == ids[1] != ids[2]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"arms": {"a": {"grahp": "same"}}}, "s.toml, arm 'a': unknown setting 'grahp'"),
        ({"arms": {"a": {"seed": 1}}}, "give seeds"),
        ({"arms": {"a": {"only_on": ["x"]}}}, "no corpus here"),
        ({"arms": {"a": {"system": "token_classifier", "supervision": "distant"}}}, "can't be distantly"),
        ({"arms": {"a": {"layers": []}}}, "layers is an empty list"),
        ({"arms": {"a": {"system": "sgtgoe"}}}, "arm 'a': system 'sgtgoe' can't be imported"),
        ({"arms": {"a": {"system": "json"}}}, "has no function resolve"),
        ({"arms": {}}, "s.toml: arms"),
        ({"corpora": {"../c": {}}}, "s.toml: corpora"),
        ({"baseline": "b"}, "which is no arm"),
    ],
)
def test_mistakes(changes, message):
    with pytest.raises(SgtgeoError, match=message):
        study(**changes)
