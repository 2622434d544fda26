import subprocess
import sys

import pytest

from sgtgeo import SgtgeoError

spacy = pytest.importorskip("spacy")

TEXT = "The Bank of Arden hired Dov."


@pytest.fixture
def pipeline(tiny_model):
    def pipeline(patterns=(), **config):
        nlp = spacy.blank("en")
        if patterns:
            nlp.add_pipe("entity_ruler").add_patterns(patterns)
        nlp.add_pipe("sgtgeo", config={"model": str(tiny_model), "device": "cpu", **config})
        return nlp

    return pipeline


def named(spans):
    return [(span.text, span.label_) for span in spans]


def test_spans_hold_every_entity_and_ents_the_outermost(pipeline, tagger):
    doc = pipeline()(TEXT)
    assert named(doc.spans["sgtgeo"]) == [("Bank of Arden", "ORG"), ("Arden", "PLACE"), ("Dov", "PERSON")]
    assert named(doc.ents) == [("Bank of Arden", "ORG"), ("Dov", "PERSON")]
    assert doc.spans["sgtgeo"].attrs["scores"] == [e.score for e in tagger.predict(TEXT)[0].entities]


def test_a_stream_gives_what_single_texts_give(pipeline):
    nlp = pipeline(spans_key="sc")
    texts = ["", TEXT, " \n", "😀  It rained in Kessel all day.\r\n"]
    streamed = [named(doc.spans["sc"]) for doc in nlp.pipe(texts)]
    assert streamed == [named(doc.spans["sc"]) for doc in map(nlp, texts)]
    assert ("Kessel", "PLACE") in streamed[-1]


def test_earlier_entities_stay_unless_overwritten(pipeline):
    patterns = [{"label": "FIRM", "pattern": "Bank"}]
    assert named(pipeline(patterns)(TEXT).ents) == [("Bank", "FIRM"), ("Arden", "PLACE"), ("Dov", "PERSON")]
    assert named(pipeline(patterns, overwrite_ents=True)(TEXT).ents)[0] == ("Bank of Arden", "ORG")


def test_an_entity_inside_a_token_is_widened_and_counted(pipeline, caplog):
    nlp = pipeline()
    doc = nlp(spacy.tokens.Doc(nlp.vocab, TEXT.split(), [True] * 5 + [False]))
    assert named(doc.ents)[-1] == ("Dov.", "PERSON")
    assert doc.spans["sgtgeo"].attrs["offsets"][-1] == [24, 27]
    assert caplog.messages[-1] == "entities that were widened to spaCy's token boundaries: 1"


def test_a_pipeline_and_its_docs_can_be_saved(pipeline, tmp_path):
    pipeline().to_disk(tmp_path)
    nlp = spacy.load(tmp_path)
    doc = spacy.tokens.Doc(nlp.vocab).from_bytes(nlp(TEXT).to_bytes())
    assert len(doc.spans["sgtgeo"]) == len(doc.spans["sgtgeo"].attrs["scores"]) == 3
    assert list(nlp.pipe_labels["sgtgeo"]) == ["ORG", "PERSON", "PLACE"]


def test_mistakes_are_named(pipeline):
    with pytest.raises(SgtgeoError, match="has no model"):
        spacy.blank("en").add_pipe("sgtgeo")
    with pytest.raises(SgtgeoError, match="Did you mean 'threshold'"):
        pipeline(settings={"treshold": 0.4})


def test_spacy_finds_the_factory_without_loading_the_models_code():
    program = "import spacy, sys; print(spacy.blank('en').has_factory('sgtgeo'), 'sgtgeo.tagger' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "True False\n"
