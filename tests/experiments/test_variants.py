import shutil
import sys

import numpy as np
import pandas as pd
import pytest

import sgtgeo
from experiments.variants import first_passes, stored
from experiments.variants.__main__ import main
from sgtgeo import SgtgeoError, Tagger
from sgtgeo.model.storage import loading
from sgtgeo.text import SplitBy
from tests.training.test_refine import SETTINGS, twin_corpus

OWN = """
import torch
from torch_geometric.nn import SAGEConv as Layer

def first_and_last(graph):
    return torch.tensor([[0], [graph.num_nodes - 1]])

def wild(graph):
    return torch.tensor([[0], [graph.num_nodes]])
"""


@pytest.fixture(scope="module")
def compared(tiny_encoder, tmp_path_factory):
    """The folder in which all variants have been compared, and the command."""
    folder = tmp_path_factory.mktemp("variants")
    for seed, (split, count) in enumerate({"train": 120, "dev": 60, "test": 40}.items()):
        sgtgeo.write(twin_corpus(count, seed), folder / f"{split}.jsonl")
    command = [str(folder / f"{split}.jsonl") for split in ("train", "dev", "test")]
    command += [f"--set={name}={value}" for name, value in (SETTINGS | {"encoder": tiny_encoder}).items()]
    assert main([*command, "--seeds", "0", "1", "--out", str(folder / "out")]) == 0
    return folder / "out", command


@pytest.fixture
def again(compared, tmp_path, monkeypatch, capsys):
    out = shutil.copytree(compared[0], tmp_path / "out")
    (tmp_path / "mine.py").write_text(OWN)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    monkeypatch.setattr(sgtgeo, "train", lambda *_, **__: pytest.fail("the scorer was trained again"), raising=False)

    def run(*more):
        return main([*compared[1], "--out", str(out), "--seeds", "0", "1", *more]), capsys.readouterr().err, scores(out)

    return run


def scores(out):
    return pd.read_csv(out / "variants.csv", keep_default_na=False).set_index("variant")["test_f1"]


def test_only_the_variants_that_have_identical_edges_learn_from_twins(compared):
    f1 = scores(compared[0])
    assert f1[["vote", "same", "sparse", "ours", "GATv2Conv", "TransformerConv", "no layers"]].min() > 95
    assert f1[["none", "no edges", "nested"]].max() < 85
    assert "| ours | " in (compared[0] / "variants.md").read_text()
    assert (compared[0] / "variants.png").stat().st_size > 5000


def test_the_baselines_score_what_the_tagger_does(compared, tmp_path):
    settings = {"freeze_scorer": True, "graph": "none"}
    sgtgeo.train(twin_corpus(60, 1), init=compared[0] / "corpus.model", settings=settings, out=tmp_path)
    for refine in ("none", "vote"):
        report = Tagger.from_pretrained(tmp_path, settings={"refine": refine}).evaluate(twin_corpus(40, 2))
        assert 100 * report.f1 == pytest.approx(scores(compared[0])[refine], abs=2)


def test_one_s_own_layer_and_edges_are_added_without_training_the_rest_again(again):
    status, messages, f1 = again("--layer", "mine:Layer", "--edges", "mine:first_and_last")
    assert (status, messages.splitlines()) == (0, ["corpus: mine:Layer", "corpus: mine:first_and_last"])
    assert f1[["mine:Layer", "mine:first_and_last", "ours"]].min() > 95


def test_rows_of_other_settings_are_not_mixed_in(again):
    status, messages, f1 = again("--set", "layers=1", "--only", "same")
    assert (status, "its rows are of other settings" in messages, "nested" in f1) == (1, True, True)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--edges", "mine:wild"], "mine:wild: it must return [2, num_edges] integers"),
        (["--layer", "mine:Absent"], "Give MODULE:NAME"),
        (["--only", "best"], "no such variant"),
        (["--set", "graph=same"], "would make the variants one"),
    ],
)
def test_mistakes_get_one_line(again, more, message):
    status, messages, _ = again(*more)
    assert status == 1
    assert message in messages


def test_a_stored_first_pass_opens_as_it_was_and_only_with_its_texts(tagger, tiny_model, tmp_path):
    documents = [*twin_corpus(3, 0), sgtgeo.Document("", []), *twin_corpus(2, 1)]
    made = first_passes.first_pass(documents, enumerate(tagger.graphs(documents)), loading.load(tiny_model).label_space)
    stored.save(path := tmp_path / "pass", made, SplitBy(splitting=tagger.settings.splitting), {})
    opened = stored.load(path, documents)
    np.testing.assert_array_equal(opened.mentions, made.mentions)
    for voted in (False, True):
        np.testing.assert_allclose(opened.logits(voted=voted), made.logits(voted=voted), atol=1 / 60)
    for then, now in zip(made.sections, opened.sections, strict=True):
        for name in ("first", "last", "sentence", "is_candidate", "nearest"):
            np.testing.assert_array_equal(getattr(now.proposals.nodes, name), getattr(then.proposals.nodes, name))
    with pytest.raises(SgtgeoError, match="of other texts"):
        stored.load(path, documents[::-1])


def test_few_labels_get_folds_and_the_dev_labels_are_not_learnt(tiny_encoder, tmp_path):
    (folder := tmp_path / "data/tiny").mkdir(parents=True)
    for seed, split in enumerate(("train", "dev", "test")):
        sgtgeo.write(twin_corpus(9, seed), folder / f"{split}.jsonl")
    data, passes = ["--data", str(folder.parent)], tmp_path / "passes"
    settings = [f"--set=encoder={tiny_encoder}", "--set=epochs=1", "--set=swapped_copies=0"]
    assert first_passes.main(["tiny", *data, "--out", str(passes), *settings]) == 0
    assert stored.header_of(passes / "tiny.train.npz.xz")["origin"]["folds"] == 3
    (passes / "tiny.dev.npz.xz").unlink()
    assert (
        main(["--corpus", "tiny", *data, "--first-passes", str(passes), "--out", str(tmp_path), "--only", "same"]) == 0
    )
    assert (
        first_passes.main(["tiny", *data, "--out", str(tmp_path / "again"), "--model", str(passes / "tiny.model")]) == 0
    )
    mentions = [
        stored.load(own / "tiny.test.npz.xz", twin_corpus(9, 2)).mentions for own in (passes, tmp_path / "again")
    ]
    np.testing.assert_array_equal(*mentions)
