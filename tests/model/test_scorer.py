import pytest
import torch

from sgtgeo.graph import ToSpanGraph
from sgtgeo.model.encoder import WordEncoder
from sgtgeo.model.network import collate
from sgtgeo.model.scorer import BiaffineScorer, illegible
from tests.tiny import save_encoder


@pytest.mark.parametrize("family", ["bert", "xlm-roberta"])
def test_a_span_is_illegible_if_it_has_unknown_pieces_and_else_only_signs_and_little_context(tmp_path, family):
    builder = ToSpanGraph(save_encoder(tmp_path, family))
    encoder = WordEncoder.blank(builder.subwords, word_shapes=False)
    spans = torch.cat([torch.combinations(torch.arange(1, 5), with_replacement=True), torch.tensor([[0, 0], [5, 5]])])
    batch = collate([builder(text) for text in ("Anja", "ሰላም, ዓለም Dov", "ሰላም went to Arden")])
    assert spans[illegible(batch, spans, encoder)].tolist() == [[1, 1], [1, 2], [1, 3], [2, 3], [3, 3]]


@pytest.mark.parametrize("max_width", [1, 2, 9])
def test_a_span_s_logits_and_gradients_are_the_same_in_the_band_or_wider(tagger, make_builder, max_width):
    sizes = {"boundary_channels": 4, "span_channels": 5, "dropout": 0.0, "span_convolution": False}
    scorer = BiaffineScorer(tagger._model.network.encoder, 3, max_width=max_width, inside_words=True, **sizes).eval()
    batch = collate([make_builder()(text) for text in ("Anja left Port Vell. Of the sea", "Bank of Arden")])
    spans, inputs = scorer.prepare(batch)
    first_pass = scorer(spans, inputs)
    starts, ends = scorer.biaffine.boundaries(first_pass.words)
    inside = torch.nn.functional.logsigmoid(scorer.inside(first_pass.words))
    expected = (
        scorer.classifier(scorer.biaffine(starts[spans[:, 0]], ends[spans[:, 1]]))
        + torch.stack([inside[first : last + 1].sum(0) for first, last in spans.tolist()])
        + scorer.node_bias * (torch.arange(len(spans)) < batch.num_nodes)[:, None]
    )
    assert bool(len(inputs[1].wide)) == (max_width < 4)
    torch.testing.assert_close(first_pass.logits, expected)
    weights = [weight for name, weight in scorer.named_parameters() if not name.startswith("encoder")]
    gradients = [torch.autograd.grad(logits.sin().sum(), weights) for logits in (first_pass.logits, expected)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("max_width", [1, 2, 9])
def test_the_convolution_joins_only_neighbouring_spans_of_one_sentence(tagger, make_builder, max_width):
    sizes = {"boundary_channels": 4, "span_channels": 5, "dropout": 0.0, "inside_words": True}
    scorer = BiaffineScorer(tagger._model.network.encoder, 3, max_width=max_width, span_convolution=True, **sizes)
    batch = collate([make_builder()(text) for text in ("Anja left Port Vell. Of the sea", "Bank of Arden", "Dov")])
    spans, (_, inputs) = scorer.prepare(batch)
    logits, convolution = torch.randn(len(spans), 3) * 9, scorer.convolution
    torch.testing.assert_close(convolution(logits, inputs.table), logits)
    torch.nn.init.normal_(convolution.output.weight)
    cells = {row: (first, last - first) for row, (first, last) in enumerate(spans.tolist()) if last - first < max_width}
    sentence = batch.word_sentence[spans[:, 0]]

    def convolved(layer, values):
        result = torch.zeros(len(spans), len(layer.bias))
        for row, (first, reach) in cells.items():
            result[row] = layer.bias
            for other, (start, length) in cells.items():
                if sentence[row] == sentence[other] and max(abs(start - first), abs(length - reach)) <= 1:
                    result[row] += layer.weight[:, :, start - first + 1, length - reach + 1] @ values[other]
        return result

    features = torch.stack([logits.sigmoid(), (logits / 5 + 2).relu()], dim=2).flatten(1)
    expected = logits + convolved(convolution.output, torch.nn.functional.gelu(convolved(convolution.hidden, features)))
    torch.testing.assert_close(convolution(logits, inputs.table), expected, atol=1e-4, rtol=1e-4)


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
