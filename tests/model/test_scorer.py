import pytest
import torch

from sgtgeo.graph import ToSpanGraph
from sgtgeo.model.encoder import WordEncoder
from sgtgeo.model.network import collate
from sgtgeo.model.scorer import illegible
from tests.tiny import save_encoder


@pytest.mark.parametrize("family", ["bert", "xlm-roberta"])
def test_a_span_is_illegible_if_it_has_unknown_pieces_and_else_only_signs_and_little_context(tmp_path, family):
    builder = ToSpanGraph(save_encoder(tmp_path, family))
    encoder = WordEncoder.blank(builder.subwords, word_shapes=False)
    spans = torch.cat([torch.combinations(torch.arange(1, 5), with_replacement=True), torch.tensor([[0, 0], [5, 5]])])
    batch = collate([builder(text) for text in ("Anja", "ሰላም, ዓለም Dov", "ሰላም went to Arden")])
    assert spans[illegible(batch, spans, encoder)].tolist() == [[1, 1], [1, 2], [1, 3], [2, 3], [3, 3]]


def test_text_that_the_encoder_cannot_read_gets_no_entity_at_any_threshold(tagger):
    [unread, read] = tagger.predict(["ሰላም ዓለም ሰላም", "ሰላም went to Arden."], threshold=1e-4)
    assert not unread.entities
    assert "Arden" in [entity.text for entity in read.entities]


def test_such_text_gets_one_warning(tiny_encoder, caplog):
    builder = ToSpanGraph(tiny_encoder)
    builder("ሰላም went to Arden")
    assert not caplog.text
    builder("ሰላም ዓለም, Dov"), builder("ሰላም")
    assert caplog.text.count("that the encoder does not know") == 1
