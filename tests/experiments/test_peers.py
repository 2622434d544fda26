import pytest

from experiments.benchmarks.peers import common, token_classifier
from experiments.corpora import Corpus
from sgtgeo import Document, score, write
from tests.tiny import corpus, marked


def test_flat_tags_keep_the_outer_entities_apart():
    document = marked("[a [b]X]Y [c]Y d")
    words = [(start, start + 1) for start in range(0, 8, 2)]
    assert common.bio_tags(words, common.outermost(document.entities)) == ["B-Y", "I-Y", "B-Y", "O"]


@pytest.mark.parametrize("unit", ["sentence", "document"])
def test_the_token_classifier_learns_and_tags_at_the_right_offsets(unit, tiny_encoder, tmp_path):
    write(corpus(40), tmp_path / "train.jsonl")
    write(corpus(3, seed=1), tmp_path / "dev.jsonl")
    files = Corpus({split: tmp_path / f"{split}.jsonl" for split in ("train", "dev")})
    values = {
        "encoder": str(tiny_encoder),
        "unit": unit,
        "epochs": 10 if unit == "sentence" else 40,
        "learning_rate": 5e-3,
        "batch_size": 4,
    }
    token_classifier.train(files, token_classifier.resolve(values, "test"), tmp_path / "model")
    gold = marked(" ".join(["[Mira Holt]PERSON went to [Kessel]PLACE."] * 20))
    [tagged] = token_classifier.tag(tmp_path / "model", files, [Document(gold.text)])
    assert score([gold], [tagged]).f1 > 0.7
    assert tagged.entities[-1].end == gold.entities[-1].end
