import re
import string
from itertools import accumulate

import pytest
import transformers
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

from sgtgeo import Document, SgtgeoError
from sgtgeo.graph import ToSpanGraph
from sgtgeo.graph.subwords import Subwords, word_shape
from sgtgeo.settings import Settings
from tests.tiny import save_encoder

WRITTEN = "Kohl's U.S. bank (Port-Vell) didn't pay $1.5 million, or 3%; he said: \"no IL-2/IL-3!\" 北京。"


def joined_tokens(text):
    return Document(text, words=[match.span() for match in re.finditer(r"\S+", text)])


@pytest.mark.parametrize(
    ("family", "expected", "max_tokens"),
    [
        ("bert", "[CLS] [SEP] Anja left Port - Vell [SEP]", 64),
        ("roberta", "<s> </s> ĠAnja Ġleft ĠPort - Vell </s>", 62),
        ("xlm-roberta", "<s> </s> ▁Anja ▁left ▁Port - V e l l </s>", 62),
        ("modernbert", "[CLS] [SEP] ĠAnja Ġleft ĠPort - Vell [SEP]", 64),
    ],
)
def test_each_family_s_markers_spaces_and_limit(tmp_path, family, expected, max_tokens):
    builder = ToSpanGraph(settings=Settings(encoder=str(save_encoder(tmp_path, family))))
    tokenizer = builder.subwords.tokenizer
    assert " ".join(tokenizer.convert_ids_to_tokens(builder(Document("Anja left Port-Vell")).token_ids)) == expected
    assert builder.subwords.max_tokens == max_tokens

    assert builder("北京").token_ids.tolist() == builder(joined_tokens("北 京")).token_ids.tolist()

    data = builder(Document("[SEP] </s> <pad> [MASK] <s>"))
    assert not set(data.token_ids[data.piece_token].tolist()) & set(tokenizer.all_special_ids)


@pytest.fixture(scope="module", params=["byte-level", "byte-level-prefix", "metaspace", "first", "t5", "prepend"])
def spacing_builder(request):
    """One for each way in which a tokenizer marks spaces, with pieces that hold signs and cross words."""
    kind = request.param
    backend = Tokenizer(models.Unigram() if kind in ("metaspace", "t5") else models.BPE())
    if kind == "prepend":
        backend.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    backend.pre_tokenizer = {
        "byte-level": pre_tokenizers.ByteLevel(add_prefix_space=False),
        "byte-level-prefix": pre_tokenizers.ByteLevel(add_prefix_space=True),
        "metaspace": pre_tokenizers.Metaspace(),
        "first": pre_tokenizers.Metaspace(prepend_scheme="first"),
        "t5": pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]),
        "prepend": pre_tokenizers.Split("▁", "merged_with_next"),
    }[kind]
    trainer = trainers.UnigramTrainer if kind in ("metaspace", "t5") else trainers.BpeTrainer
    alphabet = pre_tokenizers.ByteLevel.alphabet() if "byte" in kind else list(string.printable.strip())
    options = {"special_tokens": ["</s>"], "initial_alphabet": alphabet, "show_progress": False}
    backend.train_from_iterator([WRITTEN, "U S Vell IL 2 a . - ( ,"] * 3, trainer(**options))
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="</s>")
    return ToSpanGraph(Subwords(tokenizer, transformers.BertConfig(num_hidden_layers=1))), kind


def piece_ids(builder, document):
    graph = builder(document)
    return graph.token_ids[graph.piece_token].tolist()


@given(
    st.lists(st.lists(st.sampled_from([*"USa2.,-('北", "Vell", "IL"]), min_size=1, max_size=4), min_size=1, max_size=5)
)
def test_pieces_are_the_tokenizer_s_own_unless_one_would_cross_words(spacing_builder, chunks):
    builder, kind = spacing_builder
    text, lead = " ".join(map("".join, chunks)), " " * (kind == "byte-level")
    document, tokenizer = Document(text, sentences=[(0, len(text))]), builder.subwords.tokenizer
    own = tokenizer(lead + text, add_special_tokens=False, return_offsets_mapping=True)
    ids, starts = piece_ids(builder, document), builder(document).word_offsets[1:, 0] + len(lead)
    assert "".join(tokenizer.convert_ids_to_tokens(ids)) == "".join(own.tokens())
    if not any((lead + text)[a:start].strip() and start < b for a, b in own["offset_mapping"] for start in starts):
        assert ids == own["input_ids"]


def test_a_corpus_of_tokens_keeps_its_spaces_except_in_a_script_that_writes_none(spacing_builder):
    builder, _ = spacing_builder
    tokens = "Kohl 's U.S. bank ( IL-2 ) , 北 京 。 a"
    assert piece_ids(builder, joined_tokens(tokens)) == piece_ids(builder, "Kohl 's U.S. bank ( IL-2 ) ,北京。a")
    assert piece_ids(builder, joined_tokens(tokens)) != piece_ids(builder, tokens)
    # Tokens that touch show that the spaces are the writer's.
    assert piece_ids(builder, Document("北 京a", words=[(0, 1), (2, 3), (3, 4)])) == piece_ids(builder, "北 京a")


@given(st.lists(st.text("USa2Vel", min_size=1, max_size=6), min_size=1, max_size=4))
def test_a_word_in_parts_keeps_its_pieces_unless_a_part_would_have_none(spacing_builder, words):
    fine, _ = spacing_builder
    coarse, text = ToSpanGraph(fine.subwords, settings={"splitting": "coarse"}), " ".join(words)
    graph, spell = fine(text), fine.subwords.tokenizer.convert_ids_to_tokens
    assert graph.piece_word.unique().tolist() == list(range(len(graph.word_offsets)))
    now, before = (spell(piece_ids(builder, text)) for builder in (fine, coarse))
    assert "".join(now) == "".join(before)
    # Each piece has one sign for each character or space, and the text is read after a space.
    piece_starts = list(accumulate(map(len, before[:-1]), initial=-1))
    if all(
        any(start - (f" {text}"[start] == " ") <= at < end for at in piece_starts)
        for start, end in graph.word_offsets.tolist()
    ):
        assert now == before
        assert graph.piece_word.tolist() == [int((graph.word_offsets[:, 1] <= at).sum()) for at in piece_starts]


def test_a_part_reads_the_pieces_that_start_in_it(tmp_path):
    transformers.BertConfig(num_hidden_layers=1).save_pretrained(tmp_path)
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "pe", "##rk", "##2", "mrna", "m", "rna"]
    (tmp_path / "vocab.txt").write_text("\n".join(pieces))
    graph = ToSpanGraph(tmp_path)("pERK2 mRNA")
    assert [pieces[id] for id in graph.token_ids[graph.piece_token]] == ["pe", "##rk", "##2", "m", "rna"]
    assert graph.piece_word.tolist() == [0, 1, 2, 3, 4]


def test_an_added_token_is_one_piece_inside_a_compound(tmp_path):
    plain = Subwords.from_pretrained(str(save_encoder(tmp_path, "xlm-roberta")))
    plain.tokenizer.add_tokens(["Zrb"])
    ids = piece_ids(ToSpanGraph(Subwords(plain.tokenizer, plain.config)), "Anja-Zrb")
    assert plain.tokenizer.convert_ids_to_tokens(ids) == ["▁Anja", "-", "Zrb"]


@pytest.mark.parametrize(
    ("words", "lower", "warns"), [("Anja", True, True), ("Anja", False, False), ("anja", True, False)]
)
def test_a_cased_vocabulary_behind_a_lower_casing_tokenizer_gets_a_warning(tmp_path, caplog, words, lower, warns):
    transformers.BertConfig(num_hidden_layers=1).save_pretrained(tmp_path)
    (tmp_path / "vocab.txt").write_text("\n".join(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "left", words]))
    if not lower:
        (tmp_path / "tokenizer_config.json").write_text('{"do_lower_case": false}')
    ToSpanGraph(tmp_path)
    assert ("its tokenizer lower-cases" in caplog.text) == warns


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
