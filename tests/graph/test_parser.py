"""benepar itself, as a small ChartParser saved in the layout of its released models."""

import shutil

import pytest
import torch
import transformers
from nltk import Tree

import sgtgeo
from sgtgeo import Document, SgtgeoError
from sgtgeo.graph import ToSpanGraph
from sgtgeo.graph.parser import benepar_loading
from tests.graph.strategies import node_texts
from tests.tiny import QUICK, corpus, edit_json, save_encoder

benepar = pytest.importorskip("benepar")

TREE = Tree.fromstring("(TOP (S (NP (W Mira) (W Holt)) (VP (W left) (NP (W Port-Vell))) (W .)))")
WORDS = TREE.leaves()


def save_t5(folder):
    pieces = ["<pad>", "</s>", "<unk>", "▁", "▁Mira", "▁Holt", "▁left", "▁Port", "-", "Vell", "."]
    tokenizer = transformers.T5Tokenizer(vocab=[(piece, -1.0) for piece in pieces], extra_ids=0)
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    config = transformers.T5Config(vocab_size=len(tokenizer), d_model=32, d_kv=8, d_ff=32, num_layers=1, num_heads=2)
    transformers.T5Model(config).save_pretrained(folder)


@pytest.fixture(scope="module", params=["t5", "bert"])
def parser_folder(request, tmp_path_factory):
    """A parser that has learnt ``TREE``."""
    from benepar import nkutil, parse_chart

    folder = tmp_path_factory.mktemp(request.param)
    (save_t5 if request.param == "t5" else save_encoder)(folder)
    dropouts = ("morpho_emb_dropout", "relu_dropout", "residual_dropout", "attention_dropout")
    hparams = nkutil.HParams(
        **dict.fromkeys(dropouts, 0.0),
        **dict.fromkeys(("d_model", "d_ff", "d_label_hidden", "d_tag_hidden"), 32),
        **dict.fromkeys(("use_pretrained", "use_encoder", "predict_tags", "force_root_constituent"), True),
        use_chars_lstm=False,
        pretrained_model=str(folder),
        encoder_max_len=24,
        num_heads=2,
        num_layers=1,
        d_kv=8,
        tag_loss_scale=1.0,
    )
    with benepar_loading(torch.device("cpu")):
        parser = parse_chart.ChartParser({"W": 0}, {"": 0, "S": 1, "NP": 2, "VP": 3}, None, hparams)
    sentence = type("Parsed", (benepar.InputSentence,), {"tree": TREE})(
        words=WORDS, escaped_words=WORDS, tags=["W"] * 5, space_after=[True, True, True, False, False]
    )
    [(_, batch)] = parser.encode_and_collate_subbatches([sentence], 100)
    optimizer = torch.optim.Adam(parser.eval().parameters(), 5e-3)
    for _ in range(60):
        optimizer.zero_grad()
        parser.compute_loss(batch).backward()
        optimizer.step()

    (folder / "model.safetensors").unlink()
    parser.pretrained_model.config.benepar = parser.config
    parser.pretrained_model.config.save_pretrained(folder)
    torch.save(parser.state_dict(), folder / "benepar_model.bin")
    return folder


def test_the_parser_s_tree_gives_the_nodes(make_builder, parser_folder):
    builder = make_builder(candidates="trees", parser=str(parser_folder))
    document = Document("Mira Holt left Port-Vell. " * 2)
    sentence = [
        "Mira Holt left Port-Vell.",
        "Mira Holt",
        "Mira",
        "Holt",
        "left Port-Vell",
        "left",
        "Port-Vell",
        ".",
    ]
    assert node_texts(builder(document), document) == sentence * 2
    assert builder(document).sentence_unparsed.sum() == 0


def test_a_refused_sentence_falls_back_and_is_counted(make_builder, parser_folder):
    builder = make_builder(candidates="trees", parser=str(parser_folder))
    document = Document("Anja, " * 20 + "\n\nMira Holt left Port-Vell.")
    assert node_texts(builder(document), document)[:22] == [
        *["Anja"] * 20,
        "Mira Holt left Port-Vell.",
        "Mira Holt",
    ]
    assert builder(document).sentence_unparsed.sum() == 1
    blank = Document("Anja \ufffd")
    assert "Anja" in node_texts(builder(blank), blank)


def test_only_benepar_s_tokenizer_gets_the_old_method(parser_folder):
    with benepar_loading(torch.device("cpu")):
        tokenizer = benepar.retokenization.Retokenizer(str(parser_folder)).tokenizer
        other = transformers.AutoTokenizer.from_pretrained(parser_folder)
    t5, bert = [7, 8, tokenizer.eos_token_id], [tokenizer.cls_token_id, 7, 8, tokenizer.sep_token_id]
    assert tokenizer.build_inputs_with_special_tokens([7, 8]) == (t5 if "t5" in parser_folder.name else bert)
    assert not hasattr(other, "build_inputs_with_special_tokens")


def test_the_parser_stays_on_the_cpu_beside_a_gpu(parser_folder, tiny_encoder, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    builder = ToSpanGraph(tiny_encoder, settings={"candidates": "trees", "parser": str(parser_folder)}, device="cpu")
    assert builder._trees._parser._parser.device == torch.device("cpu")


def test_a_parser_s_folder_cannot_name_a_kernel(make_builder, parser_folder, tmp_path):
    folder = shutil.copytree(parser_folder, tmp_path / "parser")
    edit_json(folder / "config.json", attn_implementation="someone/kernel")
    document = Document("Mira Holt left Port-Vell.")
    assert "left Port-Vell" in node_texts(make_builder(candidates="trees", parser=str(folder))(document), document)


def test_the_paper_preset_trains_and_tags_with_the_parser(parser_folder, tiny_encoder, tmp_path):
    settings = {
        **QUICK,
        "preset": "paper",
        "parser": str(parser_folder),
        "encoder_learning_rate": 1e-3,
        "epochs": 8,
    }
    sgtgeo.train(corpus(12), dev=corpus(2, seed=1), out=tmp_path, encoder=tiny_encoder, settings=settings)
    with pytest.raises(SgtgeoError, match="Set parser to its folder"):
        sgtgeo.Tagger.from_pretrained(tmp_path)
    tagger = sgtgeo.Tagger.from_pretrained(tmp_path, settings={"parser": str(parser_folder)})
    assert tagger.evaluate(corpus(4)).f1 > 0.5


def test_a_missing_or_broken_parser_has_a_way_out(make_builder, tmp_path):
    for name in ("no_such_parser", str(tmp_path)):
        with pytest.raises(SgtgeoError, match="set candidates=runs"):
            make_builder(candidates="trees", parser=name)
