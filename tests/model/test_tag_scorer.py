"""A Hugging Face token classifier as a scorer."""

import math
from collections import Counter
from itertools import product

import pytest
import torch
import transformers

import sgtgeo
from sgtgeo import Document, SgtgeoError, Tagger
from sgtgeo.cli import main
from sgtgeo.graph.spacing import continues_token
from sgtgeo.model.storage.checksums import fingerprint
from sgtgeo.model.tag_scorer import read_tags, span_chances
from sgtgeo.text import segment
from tests.tiny import edit_json, save_encoder

BIO = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]


def entities_of(tags, goes_on):
    """As seqeval's lenient reading has them."""
    found, is_open = [], False
    for place, tag in enumerate(tags):
        prefix, label = tag.split("-") if "-" in tag else ("I", tag)
        if tag != "O" and is_open and goes_on[place] and prefix in "IEL" and found[-1][2] == label:
            found[-1] = (found[-1][0], place, label)
        elif tag != "O":
            found.append((place, place, label))
        is_open = tag != "O" and prefix in "BI"
    return found


@pytest.mark.parametrize("tags", [BIO, ["O", "PER", "LOC"], ["B-X", "I-X", "E-X", "S-X", "O", "U-Y", "L-Y"]])
def test_a_span_s_chance_is_the_sum_over_all_taggings_that_mark_it(tags):
    goes_on = [False, True, True, True, False]
    chances = torch.randn(5, len(tags), dtype=torch.float64, generator=torch.Generator().manual_seed(0)).softmax(1)
    expected, rows = Counter(), chances.tolist()
    for tagging in product(range(len(tags)), repeat=5):
        for entity in entities_of([tags[tag] for tag in tagging], goes_on):
            expected[entity] += math.prod(row[tag] for row, tag in zip(rows, tagging, strict=True))
    labels, roles = read_tags(tags)
    spans = [(first, last) for first in range(5) for last in range(first, 5) if last < 4 or first == 4]
    by_role = torch.einsum("wt,trl->rwl", chances, roles.double())
    found = span_chances(by_role, torch.tensor(goes_on)[:, None], torch.tensor(spans))
    wanted = [[expected[*span, label] for label in labels] for span in spans]
    torch.testing.assert_close(found, torch.tensor(wanted, dtype=torch.float64))


def save_classifier(folder, family="bert", tags=BIO):
    """Random, and so sure of itself that its likeliest tags decide."""
    save_encoder(folder, family)
    torch.manual_seed(1)
    model = transformers.AutoModelForTokenClassification.from_pretrained(folder, id2label=dict(enumerate(tags)))
    torch.nn.init.normal_(model.classifier.weight, std=1000)
    model.save_pretrained(folder)
    return model.eval()


@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert", "modernbert"])
def test_without_the_vote_it_finds_what_the_tags_of_first_pieces_mark(tmp_path, family):
    model = save_classifier(tmp_path, family)
    tokens = ["Then", "Mira", "J.", "Holt", "left", "Kessel-Lindow", "xyz", "all", "day"]
    text, tokenizer = " ".join(tokens), transformers.AutoTokenizer.from_pretrained(tmp_path)
    words = [(text.index(token), text.index(token) + len(token)) for token in tokens]
    pieces = tokenizer([" " + token for token in tokens], add_special_tokens=False).input_ids
    ids = [tokenizer.cls_token_id, *(piece for word in pieces for piece in word), tokenizer.sep_token_id]
    best = model(torch.tensor([ids])).logits[0].argmax(1)
    tags = [BIO[best[1 + sum(map(len, pieces[:place]))]] for place in range(len(tokens))]
    expected = [(words[first][0], words[last][1], label) for first, last, label in entities_of(tags, [True] * 9)]
    tagger = Tagger.from_pretrained(tmp_path, settings={"refine": "none", "precision": "fp32"})
    [found] = tagger.predict(Document(text, words=words, sentences=[(0, len(text))]))
    assert [(entity.start, entity.end, entity.label) for entity in found.entities] == expected != []


def test_in_raw_text_only_a_stop_inside_a_sentence_continues_a_token():
    text = segment(Document('J. Berg of Acme Inc., a U.S. firm, said "no." Jean-Paul left York.'))
    flags = continues_token(text, joined_tokens=False)
    assert [(text.words[place - 1], text.words[place]) for place in flags.nonzero()[0]] == [
        *(("J", "."), ("Inc", "."), ("U", "."), (".", "S"), ("S", "."))
    ]


def test_it_votes_by_default_runs_as_a_job_and_is_not_saved(tmp_path):
    save_classifier(folder := tmp_path / "classifier")
    text = "Anja left Arden. Then Arden hired Anja. It rained in Anja all day. Dov went to Arden."
    [voted], [plain] = (Tagger.from_pretrained(folder, settings=s).predict(text) for s in ({}, {"refine": "none"}))
    assert voted.entities != plain.entities
    (tmp_path / "notes.txt").write_text(text)
    with pytest.raises(SystemExit, match="0"):
        main(["predict", str(folder), str(tmp_path / "notes.txt"), "--out", str(tmp_path / "out.jsonl")])
    assert [e.key for e in next(iter(sgtgeo.read(tmp_path / "out.jsonl"))).entities] == [e.key for e in voted.entities]
    with pytest.raises(SgtgeoError, match="can't be saved"):
        Tagger.from_pretrained(folder).save_pretrained(tmp_path / "copy")
    save_classifier(tmp_path / "other", tags=["O", "B-A", "I-A", "B-B", "I-B"])
    assert fingerprint(folder) != fingerprint(tmp_path / "other")


def test_what_is_no_trained_tagger_is_refused(tmp_path):
    save_encoder(tmp_path)
    with pytest.raises(SgtgeoError, match="not a token classifier"):
        Tagger.from_pretrained(tmp_path)
    edit_json(tmp_path / "config.json", architectures=["BertForTokenClassification"])
    with pytest.raises(SgtgeoError, match="tags have no names"):
        Tagger.from_pretrained(tmp_path)
    edit_json(tmp_path / "config.json", id2label=dict(enumerate(BIO)))
    with pytest.raises(SgtgeoError, match="weights are missing, such as classifier"):
        Tagger.from_pretrained(tmp_path)
