"""A Hugging Face token classifier as a scorer."""

import math
from collections import Counter
from itertools import product

import numpy as np
import pytest
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

import sgtgeo
from sgtgeo import Document, SgtgeoError, Tagger
from sgtgeo.cli import main
from sgtgeo.graph import ToSpanGraph
from sgtgeo.graph.spacing import continues_token
from sgtgeo.graph.tagger_subwords import TaggerSubwords
from sgtgeo.model.storage.checksums import fingerprint
from sgtgeo.model.tag_scorer import span_chances
from sgtgeo.model.tags import read_tags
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
    labels, roles, _ = read_tags(tags)
    spans = [(first, last) for first in range(5) for last in range(first, 5) if last < 4 or first == 4]
    by_role = torch.einsum("wt,trl->rwl", chances, roles.double())
    found = span_chances(by_role, torch.tensor(goes_on)[:, None], torch.tensor(spans))
    wanted = [[expected[*span, label] for label in labels] for span in spans]
    torch.testing.assert_close(found, torch.tensor(wanted, dtype=torch.float64))


@pytest.mark.parametrize(
    "tags",
    [
        ["O", "PER-B", "PER-I", "PER-E", "PER-S"],
        ["O", "B-PER", "M-PER", "E-PER", "W-PER"],
        ["o", "b-PER", "i-PER", "l-PER", "u-PER"],
        ["OTHER", "B_PER", "I_PER", "E_PER", "S_PER", "X", "[CLS]", "<pad>", "I-O"],
    ],
)
def test_other_spellings_of_one_scheme(tags):
    labels, roles, _ = read_tags(tags)
    assert labels == ("PER",)
    assert roles[:, :, 0].nonzero().tolist() == [[1, 0], [2, 1], [3, 2], [4, 3]]


def test_types_that_only_look_like_something_else():
    assert read_tags(["O", "E_MAIL", "OTHER", "START_DATE"]).labels == ("E_MAIL", "OTHER", "START_DATE")
    assert read_tags(["O", "B-OTHER", "B-VITAMIN-B", "I-X"]).labels == ("OTHER", "VITAMIN-B", "X")
    assert read_tags(["O", "B", "I"]).labels == ("ENTITY",)


@pytest.mark.parametrize(
    "tags", [["NOUN", "VERB", "X"], ["O", "A-PER", "Z-PER"], ["O", "B-PER", "Q-PER"], ["O", "BEGIN-PER"], ["O"]]
)
def test_an_unknown_scheme_is_refused(tags):
    with pytest.raises(ValueError, match="no known scheme"):
        read_tags(tags)


def save_classifier(folder, family="bert", tags=BIO, template=None):
    """Random, and so sure of itself that its likeliest tags decide. ``template`` gives it other markers."""
    save_encoder(folder, family)
    if template:
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        markers = [(marker, tokenizer.token_to_id(marker)) for marker in template.split() if marker != "$A"]
        tokenizer.post_processor = processors.TemplateProcessing(template, special_tokens=markers)
        tokenizer.save(str(folder / "tokenizer.json"))
    torch.manual_seed(1)
    model = transformers.AutoModelForTokenClassification.from_pretrained(folder, id2label=dict(enumerate(tags)))
    torch.nn.init.normal_(model.classifier.weight, std=1e5)
    model.save_pretrained(folder)
    return model.eval()


def unrefined(folder, text):
    tagger = Tagger.from_pretrained(folder, settings={"refine": "none", "precision": "fp32"})
    return [[(e.start, e.end, e.label) for e in document.entities] for document in tagger.predict(text)]


@pytest.mark.filterwarnings("ignore:Tokenizer does not support real words")
@pytest.mark.parametrize(
    ("family", "template"),
    [
        *((family, None) for family in ("bert", "roberta", "xlm-roberta", "distilbert", "modernbert")),
        ("t5", "$A </s>"),
        ("xlm-roberta", "$A </s> <s>"),
        ("roberta", "$A"),
    ],
)
def test_without_the_vote_it_finds_what_its_own_pipeline_finds(tmp_path, family, template):
    save_classifier(tmp_path, family, template=template)
    # The pipeline takes a piece that is only a space for a word, so each word here opens with one of the vocabulary.
    texts = ["Then Mira Holt left Kesselxyz all day", "Anja went to the Arden Museum", "Dov hired Okaforsson in Pell2"]
    pipeline = transformers.pipeline("ner", str(tmp_path), aggregation_strategy="first", device="cpu")
    expected = [
        [(e["start"] + (text[e["start"]] == " "), e["end"], e["entity_group"]) for e in pipeline(text)]
        for text in texts
    ]
    assert unrefined(tmp_path, texts) == expected
    assert all(expected)


def test_a_piece_may_cover_several_words(tiny_encoder):
    pieces = ["<unk>", "</s>", "▁", "北京", "▁IL", "-2", "▁or"]
    backend = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=0))
    backend.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, unk_token="<unk>", eos_token="</s>")
    subwords = TaggerSubwords(tokenizer, transformers.AutoConfig.from_pretrained(tiny_encoder))
    graph = ToSpanGraph(subwords)("IL-2 or 北京北京")
    assert graph.token_ids.tolist() == tokenizer("IL-2 or 北京北京").input_ids
    assert graph.piece_word.tolist() == [0, 1, 3, 4, 4, 6]


def save_lookup(folder, tag_of):
    """A BERT that gives each of these pieces its tag, whatever the context, and all others O."""
    tags = ["O", *sorted(set(tag_of.values()))]
    model, tokenizer = save_classifier(folder, tags=tags), transformers.AutoTokenizer.from_pretrained(folder)
    chosen = [tags.index(tag_of.get(piece, "O")) for piece in tokenizer.convert_ids_to_tokens(range(len(tokenizer)))]
    with torch.no_grad():
        model.bert.embeddings.word_embeddings.weight.copy_(10 * torch.eye(32)[chosen])
        model.classifier.weight.copy_(10 * torch.eye(32)[: len(tags)])
    model.save_pretrained(folder)
    return folder


def test_what_joins_tokens_into_one_entity(tmp_path):
    tag_of = {"北": "B-LOC", "京": "I-LOC", "Arden": "B-LOC", "-": "B-LOC", "Anja": "B-PER", "+": "X", "Dov": "X"}
    texts = ["北京北京", "Arden-Arden Arden", "Anja+Dov Dov", "to Arden.Anja went", "Arden\tArden", "Anja \ufffd"]
    found = unrefined(save_lookup(tmp_path, tag_of), texts)
    assert [[text[start:end] for start, end, _ in own] for text, own in zip(texts, found, strict=True)] == [
        *(["北京", "北京"], ["Arden-Arden", "Arden"], ["Anja+Dov"], ["Arden", "Anja"], ["Arden", "Arden"], ["Anja"])
    ]


def test_what_the_encoder_cannot_read_is_no_entity(tmp_path):
    save_lookup(tmp_path, {"[UNK]": "I-PER", "Anja": "B-PER", "-": "I-PER"})
    assert unrefined(tmp_path, ["ሰላም ዓለም", "to ሰላም-ዓለም", "Anja ሰላም"]) == [[], [], [(0, 8, "PER")]]


def test_in_raw_text_only_a_stop_inside_a_sentence_continues_a_token():
    text = segment(Document('J. Berg of Acme Inc., a U.S. firm, said "no." Jean-Paul left York.NATO too.'))
    flags = continues_token(text, joined_tokens=np.zeros(text.num_sentences, dtype=bool))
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
    save_classifier(tmp_path, tags=["NOUN", "VERB"])
    with pytest.raises(SgtgeoError, match=r"such as 'NOUN', 'VERB', follow no known scheme.* id2label"):
        Tagger.from_pretrained(tmp_path)
