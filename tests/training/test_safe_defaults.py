"""What ``sgtgeo train`` refuses or leaves out, so that no work is lost and no score is wrong."""

import json
import shutil
from pathlib import Path

import pytest

import sgtgeo
from sgtgeo import Document, Entity
from sgtgeo.cli import main
from tests.tiny import QUICK, corpus, marked

TRAIN, DEV = corpus(8), corpus(3, seed=1)


@pytest.fixture
def train(tmp_path, tiny_encoder, monkeypatch, capsys):
    """Runs the command on files made of the keywords' documents, and gives its status and messages."""
    monkeypatch.chdir(tmp_path)
    Path("settings.json").write_text(json.dumps(QUICK | {"epochs": 1, "encoder": str(tiny_encoder)}))

    def run(arguments="a.jsonl --dev dev.jsonl", **files):
        for name, documents in ({"a": TRAIN, "dev": DEV} | files).items():
            sgtgeo.write(documents, f"{name}.jsonl")
        with pytest.raises(SystemExit) as exit:
            main(f"train {arguments} --out model --config settings.json".split())
        return exit.value.code, capsys.readouterr().err

    return run


def contents():
    return {path: path.read_bytes() for path in Path("model").rglob("*") if path.is_file()}


def record():
    return json.loads(Path("model/sgtgeo.json").read_text())["training"]


def entities(documents):
    return sum(len(document.entities) for document in documents)


def test_a_model_is_replaced_only_when_asked(train, tiny_model):
    (shutil.copytree(tiny_model, Path("model")) / "README.md").write_text("my card")
    before = contents()
    status, messages = train()
    assert (status, contents()) == (1, before)
    assert messages == "error: model: holds a model. Choose another --out, or pass --overwrite to replace it.\n"
    assert train("a.jsonl --overwrite")[0] == 0
    assert len(record()["epochs"]) == 1


def test_resuming_a_finished_run_changes_nothing(train, tiny_model):
    shutil.copytree(tiny_model, "model")
    before = contents()
    status, messages = train("a.jsonl --resume")
    assert (status, contents()) == (0, before)
    assert "training is done" in messages


def test_a_checkpoint_is_not_destroyed(train):
    Path("model.checkpoint").write_bytes(b"hours of work")
    status, messages = train()
    assert (status, Path("model.checkpoint").read_bytes()) == (1, b"hours of work")
    assert "--resume" in messages
    assert "--overwrite" in messages


def test_what_is_not_labelled_is_neither_learnt_nor_scored(train):
    todo = [Document(document.text, labelled=False) for document in corpus(40, seed=2)]
    status, messages = train(a=TRAIN + todo[:23], dev=DEV + todo[23:])
    assert (status, record()["dev"]["documents"]) == (0, 3)
    assert "training data: left out 23 of 31 documents as not labelled" in messages
    assert "dev data: left out 17 of 20 documents as not labelled" in messages
    assert record()["words"] == sum(len(document.text.replace(".", " .").split()) for document in TRAIN)
    status, messages = train("a.jsonl --overwrite", a=todo)
    assert status == 1
    assert "labelled" in messages


def test_dev_texts_are_left_out_of_training(train):
    tokenised = Document(DEV[1].text.replace(".", " ."), [Entity(0, DEV[1].text.index(" "), "PERSON")])
    status, messages = train(a=[*TRAIN, DEV[0], tokenised])
    assert (status, record()["entities"]) == (0, entities(TRAIN))
    assert "left out because their text is also dev data: 2" in messages
    status, messages = train("dev.jsonl --dev dev.jsonl --overwrite")
    assert status == 1
    assert "every text is also dev data" in messages


def test_dev_texts_are_left_out_under_a_dictionary_too(train):
    Path("names.tsv").write_text("PERSON\tAnja\nPERSON\tDov\nPLACE\tArden\n")
    assert "also dev data: 3" in train("a.jsonl dev.jsonl --dev dev.jsonl --dictionary names.tsv")[1]


def test_a_model_s_output_never_overrules_other_labels(train):
    guess = Document(TRAIN[0].text, [Entity(0, TRAIN[0].text.index(" "), "NEW", score=0.9)])
    assert train("a.jsonl b.jsonl --dev dev.jsonl", b=[guess])[0] == 0
    assert record()["entities"] == entities(TRAIN)


def test_dev_sentences_are_noticed_however_they_were_grouped(train):
    sentences = [f"Anja B-PERSON\n{number} O\n" + "happened O\n" * 6 + "\n" for number in range(60)]
    Path("a.conll").write_text("".join(sentences))
    Path("dev.conll").write_text("".join(sentences[-17:]))
    status, messages = train("a.conll --dev dev.conll")
    assert (status, record()["entities"]) == (0, 40)
    assert "also dev data: 2" in messages


def test_one_file_of_misfits_is_refused_among_larger_good_ones(train):
    short = [Document(d.text, [Entity(e.start, e.end - 1, e.label) for e in d.entities], "bad") for d in corpus(5, 7)]
    status, messages = train("a.jsonl b.jsonl", a=corpus(40), b=short)
    assert status == 1
    assert "from 'bad' on" in messages
    assert "one too small" in messages


def test_a_tokenised_copy_with_the_same_mentions_is_no_other_labelling(train):
    copies = [marked("[Anja]PERSON left. [Dov]PERSON came."), marked("[Anja]PERSON left . [Dov]PERSON came .")]
    assert "differently" not in train(a=TRAIN + copies)[1]
    assert record()["entities"] == entities(TRAIN) + 4


def test_of_two_labellings_the_later_counts(train):
    corrected = Document(TRAIN[0].text, [Entity(0, TRAIN[0].text.index(" "), "PERSON")])
    status, messages = train("a.jsonl b.jsonl --dev dev.jsonl", b=[corrected])
    assert (status, record()["entities"]) == (0, entities(TRAIN[1:]) + 1)
    assert "labels the same text differently: 1, such as 'd0'" in messages


def test_a_file_that_marks_another_type_adds_to_the_labels(train):
    layer = [Document(d.text, [Entity(d.text.rindex(" ") + 1, len(d.text), "NEW")]) for d in TRAIN]
    assert train("a.jsonl b.jsonl --dev dev.jsonl", b=layer)[0] == 0
    assert record()["entities"] == entities(TRAIN) + len(TRAIN)


def test_output_is_not_learnt_and_overrules_nothing(train, tagger):
    output = [*tagger.predict(corpus(3, seed=7)), *tagger.predict(TRAIN[:2], threshold=0.9999)]
    status, messages = train("a.jsonl b.jsonl --dev dev.jsonl --set unlabelled_words=0", b=output)
    assert (status, record()["entities"]) == (0, entities(TRAIN))
    assert "left out 5 of 13 documents as a model's output" in messages


@pytest.mark.parametrize("name", ["a", "dev"])
@pytest.mark.parametrize(
    ("start", "end", "cause"),
    [(0, -1, "ends seem to be one too small"), (1, 0, "starts seem to count from 1"), (2, -1, "code points")],
)
def test_labels_that_do_not_fit_the_text_are_refused(train, name, start, end, cause):
    moved = [
        Document(d.text, [Entity(e.start + start, e.end + end, e.label) for e in d.entities if len(e.text) > 3])
        for d in corpus(8, seed=5)
    ]
    status, messages = train(**{name: moved})
    assert (status, Path("model").exists()) == (1, False)
    assert cause in messages
