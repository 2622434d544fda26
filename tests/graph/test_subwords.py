import pytest

from sgtgeo import Document, SgtgeoError
from sgtgeo.graph import ToSpanGraph
from sgtgeo.graph.subwords import word_shape
from sgtgeo.settings import Settings
from tests.tiny import save_encoder


@pytest.mark.parametrize(
    ("family", "expected", "max_tokens"),
    [
        ("bert", "[CLS] [SEP] Anja left Port - Vell [SEP]", 64),
        ("roberta", "<s> </s> ĠAnja Ġleft ĠPort - Vell </s>", 62),
        ("xlm-roberta", "<s> </s> ▁Anja ▁left ▁Port - ▁Vell </s>", 62),
        ("modernbert", "[CLS] [SEP] ĠAnja Ġleft ĠPort - Vell [SEP]", 64),
    ],
)
def test_each_family_s_markers_spaces_and_limit(tmp_path, family, expected, max_tokens):
    builder = ToSpanGraph(settings=Settings(encoder=str(save_encoder(tmp_path, family))))
    tokenizer = builder.subwords.tokenizer
    assert " ".join(tokenizer.convert_ids_to_tokens(builder(Document("Anja left Port-Vell")).token_ids)) == expected
    assert builder.subwords.max_tokens == max_tokens

    raw, tokenised = (builder(Document(text)).token_ids.tolist() for text in ("北京", "北 京"))
    assert raw == tokenised

    data = builder(Document("[SEP] </s> <pad> [MASK] <s>"))
    assert not set(data.token_ids[data.piece_token].tolist()) & set(tokenizer.all_special_ids)


def test_a_word_that_the_tokenizer_drops_still_gets_a_piece(make_builder):
    data = make_builder()(Document("Anja \ufffd Pell"))
    assert data.piece_word.tolist() == [0, 1, 2]


def test_shapes_tell_case_and_digits_apart():
    assert [word_shape(word) for word in ("12", "p53", "gene", "DNA", "Anja", "mRNA", "-", "北")] == [
        *range(1, 8),
        7,
    ]


def test_an_incomplete_encoder_is_refused(tmp_path):
    for path in save_encoder(tmp_path).glob("tokenizer*"):
        path.unlink()
    with pytest.raises(SgtgeoError, match="can't be loaded"):
        ToSpanGraph(settings=Settings(encoder=str(tmp_path)))


@pytest.mark.parametrize(
    "noise", ["ﬁ İstanbul e\u0301 👩‍👩‍👧", "\ufffd \u200b \ud83d", "Москва すし", "x" * 99], ids=range(4)
)
def test_unusual_text_shifts_no_neighbour_s_pieces(make_builder, noise):
    builder, text = make_builder(), f"Anja {noise} Kessel"
    data = builder(Document(text))
    pieces = builder.subwords.tokenizer.convert_ids_to_tokens(data.token_ids[data.piece_token])
    ranges = data.word_offsets[data.piece_word].tolist()
    assert (pieces[0], ranges[0]) == ("Anja", [0, 4])
    assert (pieces[-1], ranges[-1]) == ("Kessel", [len(text) - 6, len(text)])
