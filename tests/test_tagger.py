from itertools import repeat

import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sgtgeo
from sgtgeo import Document, Entity, SgtgeoError, Tagger
from sgtgeo.text import segment_for_model
from sgtgeo.text.words import split_words
from tests.tiny import corpus, marked

KNOWN = marked(
    "The [Bank of [Arden]PLACE]ORG hired [Mira Holt]PERSON. Then [Dov]PERSON left the [[Arden]PLACE Museum]ORG."
)


def keys(document):
    return [entity.key for entity in document.entities]


def found(document):
    return [(entity.text, entity.label) for entity in document.entities]


def test_finds_nested_entities_in_raw_text(tagger):
    [document] = tagger.predict(KNOWN.text)
    assert keys(document) == keys(KNOWN)
    assert tagger.labels == ("ORG", "PERSON", "PLACE")
    assert tagger.evaluate(iter(corpus(10, seed=5))).f1 > 0.95


def test_one_result_for_each_input_in_order(tagger):
    texts = ["", KNOWN.text, " \n\t", "of the", "\u200b\u00ad\x00", "...", KNOWN.text, ""]
    documents = tagger.predict(texts)
    assert [document.text for document in documents] == texts
    assert [len(document.entities) for document in documents] == [0, 6, 0, 0, 0, 0, 6, 0]
    assert [keys(tagger.predict(text)[0]) for text in texts] == list(map(keys, documents))
    assert tagger.predict([]) == []


def test_a_document_keeps_its_fields_and_is_not_changed(tagger):
    document = Document(KNOWN.text, [Entity(0, 3, "OLD")], "a", meta={"source": "wire"})
    [tagged] = tagger.predict([document])
    assert (tagged.id, tagged.meta, keys(tagged)) == ("a", {"source": "wire"}, keys(KNOWN))
    assert found(document) == [("The", "OLD")]


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-5), ("bf16", 0.03)])
def test_a_batch_gives_what_its_texts_give_alone(tiny_model, precision, tolerance):
    tagger = Tagger.from_pretrained(tiny_model, settings={"precision": precision})
    texts = [" ".join(d.text for d in corpus(size, seed=size)) for size in (1, 9, 2, 30)] + ["Anja."]
    for together, text in zip(tagger.predict(texts), texts, strict=True):
        [alone] = tagger.predict(text)
        assert keys(together) == keys(alone)
        assert [e.score for e in together.entities] == pytest.approx([e.score for e in alone.entities], abs=tolerance)


@pytest.mark.parametrize("gap", ["\u00a0", "\t", "\r\n", " \u200b ", " \u00ad ", " \x07 ", "   "])
def test_invisible_characters_move_no_label(tagger, gap):
    [document] = tagger.predict(KNOWN.text.replace(" ", gap))
    assert found(document) == [(text.replace(" ", gap), label) for text, label in found(KNOWN)]


@pytest.mark.parametrize(
    "noise",
    ["ﬁ İstanbul e\u0301 👩‍👩‍👧", "[SEP] </s> <pad>", "北京大学 Москва مرحبا すし", "x" * 5000, "\ud83d"],
    ids=range(5),
)
def test_offsets_hold_after_unusual_text(tiny_model, noise):
    tagger = Tagger.from_pretrained(tiny_model, settings={"section_words": 1})
    [document] = tagger.predict(f"{noise}\n\nIt rained in Kessel all day.")
    last = document.entities[-1]
    assert (last.start, last.text, last.label) == (len(noise) + 15, "Kessel", "PLACE")


@given(st.text(max_size=60))
def test_any_text_is_tagged_to_its_last_word_on_word_boundaries(eager_tagger, text):
    [document] = eager_tagger.predict(text)
    split = segment_for_model(Document(text), eager_tagger.settings)
    words = list(zip(split.starts.tolist(), split.ends.tolist(), strict=True))
    assert "".join(text[a:b] for a, b in words) == "".join(text[a:b] for a, b in split_words(text))
    covered = [word for e in document.entities for word in words if e.start <= word[0] and word[1] <= e.end]
    assert (document.text, covered) == (text, words)
    assert {e.start for e in document.entities} <= {start for start, _ in words}
    assert {e.end for e in document.entities} <= {end for _, end in words}


@pytest.fixture(scope="module")
def eager_tagger(tiny_model):
    return Tagger.from_pretrained(tiny_model, settings={"threshold": 1e-300, "decoding": "flat"})


@pytest.mark.parametrize("text", ["Anja went to Kessel " * 2500, "It rained in Kessel all day\n" * 5000], ids=range(2))
def test_every_word_of_an_endless_sentence_is_scored(eager_tagger, text):
    [document] = eager_tagger.predict(text)
    assert "".join(entity.text for entity in document.entities).replace(" ", "").replace("\n", "") == "".join(
        text.split()
    )


def test_sections_lose_nothing(tiny_model):
    gold = marked("It rained in [Kessel]PLACE all day. [Anja]PERSON went to [Arden]PLACE. " * 40)
    [document] = Tagger.from_pretrained(tiny_model, settings={"section_words": 24}).predict(gold.text)
    assert keys(document) == keys(gold)


def test_stream_reads_only_a_batch_ahead(tagger):
    texts = iter([KNOWN.text] * 5000)
    assert keys(next(tagger.stream(texts))) == keys(KNOWN)
    assert len(list(texts)) > 4000


def test_an_endless_stream_of_blank_texts_gives_results(tagger):
    assert next(tagger.stream(repeat(" "))).text == " "


def test_evaluate_reads_a_path_and_leaves_out_what_is_not_labelled(tagger, tmp_path):
    sgtgeo.write([KNOWN, Document("Anja went to Kessel.", labelled=False)], tmp_path / "test.jsonl")
    for path in (str(tmp_path / "test.jsonl"), [tmp_path / "test.jsonl"]):
        report = tagger.evaluate(path)
        assert (report.f1, report.documents, report.by_seen) == (1, 1, {})
    with pytest.raises(SgtgeoError, match="Anja went"):
        tagger.evaluate("Anja went to Kessel")


def test_evaluate_gives_no_score_for_labels_that_do_not_fit_the_text(tagger):
    short = [Document(d.text, [Entity(e.start, e.end - 1, e.label) for e in d.entities]) for d in corpus(5)]
    with pytest.raises(SgtgeoError, match="one too small"):
        tagger.evaluate(short)


def test_evaluate_trims_spans_and_counts_those_inside_words(tagger, caplog):
    report = tagger.evaluate([marked("It rained in[ Kessel ]PLACE all day."), marked("[An]PERSONja left.")])
    assert (report.gold, report.correct) == (2, 1)
    assert "trimmed of spaces at either end: 1" in caplog.text
    assert "count as missed: 1" in caplog.text
    with pytest.raises(SgtgeoError, match="seen is one string"):
        sgtgeo.score([KNOWN], [KNOWN], seen="train.jsonl")


def test_attention_points_at_neighbours_in_the_same_document(tagger):
    document = tagger.predict(["Anja went to Kessel.", KNOWN.text], attention=True)[1]
    first, second = (entity for entity in document.entities if entity.text == "Arden")
    assert (second.start, second.end) in [(start, end) for start, end, _ in first.attention]
    assert {KNOWN.text[start:end] for start, end, _ in second.attention} >= {"Arden", "Arden Museum"}
    assert len({(start, end) for start, end, _ in second.attention}) == len(second.attention)
    assert 0 < sum(weight for *_, weight in second.attention) < 1


def test_flat_decoding_can_be_asked_for(tiny_model):
    [document] = Tagger.from_pretrained(tiny_model, settings={"decoding": "flat"}).predict(KNOWN.text)
    assert len(document.entities) == 4


def test_a_type_unknown_to_the_model_is_a_miss_with_a_warning(tagger, caplog):
    report = tagger.evaluate([marked("It [rained]WEATHER in [Kessel]PLACE all day.")], seen=corpus(40))
    assert (report.gold, report.correct) == (2, 1)
    assert (report.by_seen["seen"].gold, report.by_seen["unseen"].gold) == (1, 1)
    assert "WEATHER" in caplog.text


def test_a_table_is_tagged_by_row(tagger):
    [document] = tagger.predict(pandas.DataFrame({"id": ["a"], "text": [KNOWN.text]}))
    assert (document.id, keys(document)) == ("a", keys(KNOWN))
    assert tagger.evaluate(KNOWN).f1 == 1


def test_mistakes(tagger, tiny_model):
    for wrong in (tiny_model, {"text": "a"}, b"a"):
        with pytest.raises(SgtgeoError, match="input 0 is a"):
            tagger.predict(wrong)
    for device in ("gpu", "mps", "meta", "cuda:99"):
        with pytest.raises(SgtgeoError, match=f"device '{device}' can't be used"):
            Tagger.from_pretrained(tiny_model, device=device)
    with pytest.raises(SgtgeoError, match="input 1 is a NoneType"):
        tagger.predict(["a", None])
    with pytest.raises(SgtgeoError, match="layers is fixed by training"):
        Tagger.from_pretrained(tiny_model, settings={"layers": 3})


def test_each_type_can_have_a_threshold_of_its_own(tiny_model, tagger, tmp_path):
    def types(tagger, **options):
        return {entity.label for document in tagger.predict(corpus(5), **options) for entity in document.entities}

    never = 1 - 1e-12
    assert types(tagger, threshold={"PERSON": never}) == {"ORG", "PLACE"}
    Tagger.from_pretrained(tiny_model, settings={"thresholds.ORG": str(never)}).save_pretrained(tmp_path)
    strict = Tagger.from_pretrained(tmp_path, settings={"thresholds": {"PLACE": never}})
    assert types(strict) == {"PERSON"}
    assert types(strict, threshold={"ORG": 0.5}) == {"ORG", "PERSON"}
    assert types(strict, threshold=0.5) == {"ORG", "PERSON", "PLACE"}
    assert types(Tagger.from_pretrained(tiny_model, settings={"threshold": never, "thresholds.ORG": 0.5})) == {"ORG"}
    with pytest.raises(SgtgeoError, match="no type 'Org'"):
        tagger.predict("Anja left.", threshold={"Org": 0.5})
    with pytest.raises(SgtgeoError, match=r"thresholds\.ORG=2"):
        tagger.predict("Anja left.", threshold={"ORG": 2})
