import json
from dataclasses import asdict, replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sgtgeo
from sgtgeo import Document, Entity
from sgtgeo.cli import main
from sgtgeo.review.choice import choose
from sgtgeo.review.mistakes import doubts
from sgtgeo.text import SplitBy, segment
from sgtgeo.text.occurrences import Occurrences, name_of
from tests.tiny import QUICK, corpus, marked

USUAL = [marked(f"[Port Vell]PLACE grew in {year}.") for year in range(1801, 1805)]
WORDS = st.lists(st.sampled_from(["NO", "no", "cat", "Cats", "-", "a", "b", "ab"]), min_size=1, max_size=8).map(
    " ".join
)


def scored(document, score=0.9):
    return replace(document, entities=[replace(entity, score=score) for entity in document.entities])


@given(WORDS, st.lists(WORDS.map(lambda words: " ".join(words.split()[:2])), max_size=4))
def test_occurrences_are_the_spans_that_spell_a_name(text, mentions):
    split = segment(Document(text, sentences=[(0, len(text))]))
    ranges = [(a, b) for a in split.starts.tolist() for b in split.ends.tolist() if a < b]
    spans = {(a, b, name_of(text[a:b])) for a, b in ranges if "-" not in (text[a], text[b - 1])}
    found = set(Occurrences(mentions)(split))
    assert found <= {span for span in spans if span[2] in map(name_of, mentions)}
    assert found >= {(a, b, name) for a, b, name in spans if text[a:b] in mentions}


@pytest.mark.parametrize(
    ("source", "kind", "suggested", "evidence"),
    [
        ("Port Vell grew.", "missed", "Port Vell", "marked as PLACE in 4 of 4 other places"),
        ("[Port Vell]PERSON grew.", "type", "Port Vell", "marked as PLACE in 4 of 4 other places"),
        ("Port [Vell]PLACE grew.", "boundary", "Port Vell", "marked as PLACE in 4 of 4 other places"),
        ("[Port Vell]PLACE [grew]PLACE.", "spurious", None, "not marked in 4 of 4 other places"),
    ],
)
def test_twins_show_a_mistake_that_the_model_has_learnt_by_heart(source, kind, suggested, evidence):
    documents = [*USUAL, marked(source)]
    [doubt] = doubts(documents, list(map(scored, documents)), {"PERSON": 0.5, "PLACE": 0.5}, SplitBy())
    assert (doubt.place, doubt.kind, doubt.suggested and doubt.suggested.text) == (4, kind, suggested)
    assert doubt.evidence.startswith(evidence)


def test_the_model_shows_a_mistake_that_has_no_twin_but_has_no_say_on_other_types():
    labelled, found = marked("Arden and [Pell]PET met Dov."), marked("[Arden]PLACE and Pell met [Dov]PERSON.")
    [doubt] = doubts([*USUAL, labelled], list(map(scored, [*USUAL, found])), {"PERSON": 0.5, "PLACE": 0.5}, SplitBy())
    assert (doubt.kind, doubt.suggested.text, doubt.evidence) == ("missed", "Arden", "the model finds it (0.90)")


def test_a_name_within_a_longer_one_is_no_mistake():
    documents = [*USUAL, marked("The [Port Vell Museum]ORG grew.")]
    assert doubts(documents, list(map(scored, documents)), {"ORG": 0.5, "PLACE": 0.5}, SplitBy()) == []


def test_the_choice_prefers_new_doubtful_names_and_takes_no_text_twice():
    def bare(name, score):
        return scored(marked(f"[{name}]PLACE grew."), score)

    documents = [
        bare("Arden", 0.99),
        bare("Kessel", 0.5),
        bare("Kessel", 0.5),
        bare("Port Vell", 0.5),
        bare("Dov", 0.3),
    ]
    chosen = choose([*documents, Document(" "), scored(USUAL[0], 0.5)], USUAL, 9)
    assert [(choice.place, choice.names) for choice in chosen] == [
        (1, ["Kessel"]),
        (4, ["Dov"]),
        (0, ["Arden"]),
        (3, []),
    ]
    assert [choice.score for choice in chosen] == sorted((choice.score for choice in chosen), reverse=True)


def run(*arguments):
    with pytest.raises(SystemExit) as exit:
        main(list(map(str, arguments)))
    assert exit.value.code == 0


@pytest.fixture
def export(tmp_path):
    """Half done, of a project with names of its own, and with one label lost."""
    tasks = []
    for place, document in enumerate([*corpus(3, seed=2), *corpus(12)]):
        values = [{"start": e.start, "end": e.end, "labels": [e.label]} for e in document.entities[place == 5 :]]
        results = [{"from_name": f"of {value['labels'][0]}", "to_name": "body", "value": value} for value in values]
        annotations = [{"result": results}] if place >= 3 else []
        tasks.append({"id": place, "data": {"note": document.text}, "annotations": annotations})
    (tmp_path / "export.json").write_text(json.dumps(tasks))
    return tmp_path / "export.json"


def test_what_goes_back_to_label_studio_fits_its_project(tiny_model, export, tmp_path, capsys):
    run("review", tiny_model, export, "--top", 2, "--to", "label-studio", "--out", tmp_path / "next.json")
    tasks, lost = json.loads((tmp_path / "next.json").read_text()), corpus(12)[2].entities[0]
    assert tasks[0]["data"]["id"] == "5"
    assert tasks[0]["data"]["review"].startswith(f'missed at {lost.start}-{lost.end}: nothing -> "{lost.text}"')
    assert tasks[0]["data"]["review"] in capsys.readouterr().out
    assert {task["data"]["id"] for task in tasks[-2:]} < {"0", "1", "2"}
    for task in tasks:
        is_labelled = int(task["data"]["id"]) >= 3
        assert task.keys() == {"data", "annotations" if is_labelled else "predictions"}
        [prediction] = task["annotations" if is_labelled else "predictions"]
        assert task["data"].keys() == {"note", "id", "review", "review_score"}
        for result in prediction["result"]:
            assert (result["from_name"], result["to_name"]) == (f"of {result['value']['labels'][0]}", "body")
        assert is_labelled or prediction["score"] == pytest.approx(1 - task["data"]["review_score"])
    assert [document.text for document in sgtgeo.read(tmp_path / "next.json")] == [t["data"]["note"] for t in tasks]


def test_label_studio_gets_no_label_that_its_project_lacks(tiny_model, export, tmp_path, capsys):
    tasks = json.loads(export.read_text())
    for annotation in (annotation for task in tasks for annotation in task["annotations"]):
        annotation["result"] = [result for result in annotation["result"] if result["from_name"] == "of PERSON"]
    export.write_text(json.dumps(tasks))
    run("review", tiny_model, export, "--to", "label-studio", "--out", tmp_path / "next.json")
    assert {entity.label for d in sgtgeo.read(tmp_path / "next.json") for entity in d.entities} == {"PERSON"}
    assert "of 'PLACE' left out" in capsys.readouterr().err


@pytest.mark.parametrize("format", ["jsonl", "doccano", "prodigy"])
def test_chosen_documents_come_marked_by_the_model(tiny_model, tagger, tmp_path, capsys, format):
    sgtgeo.write([Document(d.text, id="\x1b[2J", labelled=False) for d in corpus(6)], tmp_path / "bare.jsonl")
    run("review", tiny_model, tmp_path / "bare.jsonl", "--top", 3, "--to", format)
    printed = capsys.readouterr()
    (tmp_path / "next.jsonl").write_text(printed.out)
    chosen = list(sgtgeo.read(tmp_path / "next.jsonl"))
    keys = [[[entity.key for entity in d.entities] for d in side] for side in (chosen, tagger.predict(chosen))]
    assert (len(chosen), keys[0]) == (3, keys[1])
    assert "To label: 3" in printed.err
    assert "\x1b" not in printed.err


def test_a_project_whose_text_is_called_review_reads_before_and_after(tiny_model, tmp_path):
    (tmp_path / "a.json").write_text(json.dumps([{"data": {"review": "Anja left Arden."}, "annotations": []}]))
    run("review", tiny_model, tmp_path / "a.json", "--to", "label-studio", "--out", tmp_path / "b.json")
    assert [asdict(d)["text"] for d in sgtgeo.read([tmp_path / "a.json", tmp_path / "b.json"])] == [
        "Anja left Arden."
    ] * 2


def test_a_mention_with_a_gap_is_left_alone():
    gapped = Document("Port and Vell", [Entity(0, 13, "PLACE", fragments=((0, 4), (9, 13)))])
    assert doubts([gapped], [Document(gapped.text)], {"PLACE": 0.5}, SplitBy()) == []


@pytest.mark.parametrize(("threshold", "is_said"), [(0.3, False), (0.5, True)])
def test_the_model_is_said_to_find_nothing_only_below_its_threshold(threshold, is_said):
    documents = [marked("[Hope]PERSON left."), *[Document("No hope.")] * 2]
    found = [replace(d, entities=[replace(e, score=0.4) for e in d.entities]) for d in documents]
    [doubt] = doubts(documents, found, {"PERSON": threshold}, SplitBy())
    assert (doubt.kind, "finds nothing" in doubt.evidence) == ("spurious", is_said)


def test_a_wrong_label_that_the_model_knows_by_heart_shows_through_the_folds(tiny_encoder, tmp_path, capsys):
    wrong = marked("It rained in [Zyx]PERSON all day.", "wrong")
    sgtgeo.write([*corpus(12), wrong], tmp_path / "train.jsonl")
    settings = QUICK | {"folds": 2, "holdout": 0, "epochs": 16, "encoder_learning_rate": 3e-3}
    tagger = sgtgeo.train(tmp_path / "train.jsonl", out=tmp_path / "model", encoder=tiny_encoder, settings=settings)
    assert [entity.key for entity in tagger.predict(wrong)[0].entities] == [wrong.entities[0].key]

    def listed():
        with pytest.raises(SystemExit, match="0"):
            main(["review", str(tmp_path / "model"), str(tmp_path / "train.jsonl"), "--top", "99"])
        return capsys.readouterr().err

    assert '"Zyx" as PERSON ->' in listed()
    assert "Zyx" not in (tmp_path / "model.held-out.json").read_text()
    (tmp_path / "model.held-out.json").unlink()
    assert "Zyx" not in listed()
