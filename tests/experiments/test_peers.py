import os
import shutil
from functools import cache
from itertools import pairwise, product

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoModelForTokenClassification

from experiments.benchmarks import tagging
from experiments.benchmarks.peers import common, spanmarker, token_classifier, viterbi
from experiments.corpora import SPLITS, Corpus
from experiments.systems import load_system
from sgtgeo import Document, SgtgeoError, score, write
from tests.tiny import corpus, marked, save_encoder


def test_flat_tags_keep_the_outer_entities_apart():
    document = marked("[a [b]X]Y [c]Y d")
    words = [(start, start + 1) for start in range(0, 8, 2)]
    assert common.bio_tags(words, common.outermost(document.entities)) == ["B-Y", "I-Y", "B-Y", "O"]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    write(corpus(40), folder / "train.jsonl")
    write(corpus(3, seed=1), folder / "dev.jsonl")
    return Corpus({split: folder / f"{split}.jsonl" for split in ("train", "dev")})


@pytest.fixture(scope="module")
def train(files, tiny_encoder, tmp_path_factory):
    @cache
    def run(peer, **values):
        folder = tmp_path_factory.mktemp("peer") / "model"
        usual = {"encoder": str(tiny_encoder), "epochs": 10, "learning_rate": 5e-3, "batch_size": 4}
        peer.train(files, peer.resolve(usual | values, "test"), folder)
        return folder

    return run


@pytest.mark.parametrize(("values", "least_f1"), [({}, 1.0), ({"unit": "document", "epochs": 40}, 0.7)])
def test_the_token_classifier_learns_and_tags_at_the_right_offsets(values, least_f1, train, files):
    # Two windows or more, when it is read whole.
    gold = marked(" ".join(["[Mira Holt]PERSON went to [Kessel]PLACE."] * 20))
    [tagged] = token_classifier.tag(train(token_classifier, **values), files, [Document(gold.text)])
    # Trained on short documents, the tiny encoder has never seen a window's later positions.
    assert score([gold], [tagged]).f1 >= least_f1
    assert tagged.entities[-1].end == gold.entities[-1].end


@pytest.mark.parametrize("family", ["roberta", "xlm-roberta"])
def test_the_token_classifier_keeps_spaces_and_stops_out_of_its_entities(family, train, files, tmp_path):
    folder = train(token_classifier, encoder=str(save_encoder(tmp_path, family)))
    gold = marked("[Mira Holt]PERSON went to [Port Vell]PLACE.")
    for system in (token_classifier, viterbi):
        assert score([gold], system.tag(folder, files, [Document(gold.text)])).f1 == 1


def test_the_token_classifier_trains_a_float16_encoder_in_float32(train, tiny_encoder, tmp_path):
    encoder = shutil.copytree(tiny_encoder, tmp_path / "encoder")
    AutoModel.from_pretrained(encoder).half().save_pretrained(encoder)
    folder = train(token_classifier, encoder=str(encoder), epochs=1)
    assert AutoModelForTokenClassification.from_pretrained(folder).dtype == torch.float32


@pytest.mark.parametrize("length", range(5))
def test_the_best_path_is_the_likeliest_of_all_well_formed_ones(length):
    names = ["O", "B-X", "I-X", "B-Y", "I-Y"]
    before = {"I-X": ("B-X", "I-X"), "I-Y": ("B-Y", "I-Y")}
    paths = [
        list(path)
        for path in product(range(5), repeat=length)
        if all(names[a] in before.get(names[b], names) for a, b in pairwise((0, *path)))
    ]
    for probabilities in np.random.default_rng(length).dirichlet([0.5] * 5, (20, length)):
        best = max(paths, key=lambda path: probabilities[range(length), path].prod())
        assert viterbi.best_path(probabilities, names) == best


def test_viterbi_makes_no_entity_of_a_stray_inside_tag(train, files, tmp_path):
    folder = shutil.copytree(train(token_classifier), tmp_path / "model")
    model = AutoModelForTokenClassification.from_pretrained(folder)
    model.classifier.weight.data.zero_()
    chances = {"I-PLACE": 0.55, "O": 0.45}
    model.classifier.bias.data = torch.tensor(
        [chances.get(name, 1e-6) for name in model.config.id2label.values()]
    ).log()
    model.save_pretrained(folder)
    documents = [Document("went to")]
    assert [entity.text for entity in token_classifier.tag(folder, files, documents)[0].entities] == ["went to"]
    assert not viterbi.tag(folder, files, documents)[0].entities


@pytest.mark.skipif("SPANMARKER_PYTHON" not in os.environ, reason="needs SpanMarker's environment")
def test_spanmarker_learns_and_tags_at_the_right_offsets(train, files, tmp_path):
    config = save_encoder(tmp_path) / "tokenizer_config.json"
    # The class's name in transformers 4.
    config.write_text(config.read_text().replace("TokenizersBackend", "PreTrainedTokenizerFast"))
    lengths = {"entity_max_length": 4, "model_max_length": 32, "marker_max_length": 16}
    folder = train(spanmarker, encoder=str(tmp_path), epochs=20, **lengths)
    gold = [marked("Nothing else happened. [Mira Holt]PERSON went to [Kessel]PLACE."), marked(""), corpus(1)[0]]
    tagged = spanmarker.tag(folder, files, [Document(document.text) for document in gold])
    assert [[e.key for e in d.entities] for d in tagged] == [
        [e.key for e in common.outermost(d.entities)] for d in gold
    ]


def test_spanmarker_without_its_environment(files, monkeypatch, tmp_path):
    monkeypatch.delenv("SPANMARKER_PYTHON", raising=False)
    with pytest.raises(SgtgeoError, match="Set SPANMARKER_PYTHON"):
        spanmarker.tag(tmp_path, files, [Document("Dov left.")])


def test_spacy_is_not_taught_that_a_word_with_an_entity_inside_is_none():
    spacy = pytest.importorskip("spacy")
    from experiments.benchmarks.peers.spacy_ner import as_doc

    doc = as_doc(spacy.blank("en"), marked("[Bank of [Arden]PLACE]ORG hired [Pell]PERSONs."))
    assert [token.ent_iob_ for token in doc] == ["B", "I", "I", "O", "", "O"]


def test_the_tagging_benchmark_scores_and_times_each_system(
    files, tiny_model, tiny_encoder, tmp_path, capsys, monkeypatch
):
    pytest.importorskip("spacy")
    spacy_ner, models = load_system("spacy"), tmp_path / "models/tiny"
    spacy_ner.train(files, spacy_ner.resolve({"epochs": 25}, "test"), models / "spacy")
    (models / "own").symlink_to(tiny_model)
    (tmp_path / "tiny").mkdir()
    for split in SPLITS:
        write(corpus(3, seed=2), tmp_path / f"tiny/{split}.jsonl")
    # Each start would take seconds.
    monkeypatch.setattr(tagging, "to_first_line", lambda *_: None)
    monkeypatch.setattr(tagging, "_STARTS", 1)
    capsys.readouterr()
    arguments = [models.parent, "--data", tmp_path, "--encoder", tiny_encoder, "--plot", tmp_path / "plot.png"]
    assert tagging.main(list(map(str, arguments))) == 0
    rows = [[cell.strip() for cell in line.split("|")[1:]] for line in capsys.readouterr().out.splitlines()[4:]]
    flat = [Document(d.text, common.outermost(d.entities)) for d in corpus(3, seed=2)]
    at_best = f"{100 * score(corpus(3, seed=2), flat).f1:.1f}"
    assert [(row[0], row[2]) for row in rows] == [
        ("sgtgeo, own", "100.0"),
        ("spaCy", at_best),
        ("transformers pipeline", ""),
    ]
    speeds = [float(row[3].replace(",", "")) for row in rows]
    assert [float(row[4]) for row in rows] == pytest.approx([s / speeds[1] for s in speeds], rel=0.05, abs=0.01)
    assert (tmp_path / "plot.png").stat().st_size
