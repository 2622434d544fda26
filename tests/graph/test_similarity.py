import pytest
import torch
import transformers

from sgtgeo import Document, SgtgeoError
from sgtgeo.graph.similarity import SentenceEncoder
from tests.graph.test_context import windows
from tests.tiny import save_encoder

SENTENCES = ["Anja went.", "It rained in Kessel all day.", "Nothing happened.", "Pell left.", "Then Dov hired Anja."]


def plain_embedding(folder, sentence, pooling):
    inputs = transformers.AutoTokenizer.from_pretrained(folder)(sentence, return_tensors="pt")
    output = transformers.AutoModel.from_pretrained(folder)(**inputs)
    return output.pooler_output[0] if pooling == "pooler" else output.last_hidden_state[0].mean(0)


@pytest.mark.parametrize("pooling", ["mean", "pooler"])
def test_each_sentence_gets_its_most_similar_one(make_builder, tiny_encoder, pooling):
    builder = make_builder(
        context="embedding",
        context_encoder=str(tiny_encoder),
        context_pooling=pooling,
        block_sentences=1,
        context_sentences=2,
    )
    vectors = [plain_embedding(tiny_encoder, sentence, pooling) for sentence in SENTENCES]
    pieces = [builder.subwords.tokenizer.tokenize(sentence) for sentence in SENTENCES]
    expected, distances = [], []
    for i, own in enumerate(vectors):
        j = max(set(range(len(vectors))) - {i}, key=lambda j: torch.cosine_similarity(own, vectors[j], dim=0))
        expected.append(["[CLS]", *pieces[j] * (j < i), "[SEP]", *pieces[i], "[SEP]", *pieces[j] * (j > i)])
        distances.append(abs(i - j))
    assert max(distances) > 1
    assert windows(builder, builder(Document(" ".join(SENTENCES)))) == expected


def test_any_sentence_gets_a_vector(tiny_encoder):
    vectors = SentenceEncoder(str(tiny_encoder), "mean")(["Anja " * 500, "\ud800", "[SEP]", *SENTENCES * 5])
    torch.testing.assert_close(vectors.norm(dim=1), torch.ones(28))
    torch.testing.assert_close(vectors[3:8], vectors[-5:])


def test_an_encoder_that_cannot_serve_is_named(tmp_path):
    with pytest.raises(SgtgeoError, match=r"context_encoder .* can't be loaded"):
        SentenceEncoder(str(tmp_path), "mean")
    with pytest.raises(SgtgeoError, match="Set context_pooling=mean"):
        SentenceEncoder(str(save_encoder(tmp_path, "modernbert")), "pooler")
