"""Tiny real encoders, and a corpus that they learn in seconds."""

import json
import random
import re
import string

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

from sgtgeo import Document, Entity

PEOPLE = ["Mira Holt", "Tomas Reyes", "Anja", "Pell", "Ruth Okafor", "Dov"]
PLACES = ["Arden", "Port Vell", "Kessel", "Lindow", "Marrow Bay"]
SENTENCES = [
    "[{person}]PERSON went to [{place}]PLACE.",
    "The [Bank of [{place}]PLACE]ORG hired [{person}]PERSON.",
    "It rained in [{place}]PLACE all day.",
    "Then [{person}]PERSON left the [[{place}]PLACE Museum]ORG.",
    "Nothing else happened.",
]
SMALL = {"boundary_channels": 16, "span_channels": 32, "layers": 2, "heads": 2, "precision": "fp32"}
# Every corpus here is small, and most tests are of what happens to a large one.
SMALL |= {"small_data": False}
# `auto` would give so small an encoder no context, unlike the default encoder.
QUICK = SMALL | {"context": "both", "epochs": 12, "batch_tokens": 96, "learning_rate": 1e-2, "freeze_embeddings": False}


def marked(source, id=None):
    """A document from text such as ``[Bank of [Arden]PLACE]ORG``."""
    text, opened, entities = "", [], []
    for part in re.split(r"(\[|\][A-Z]+)", source):
        if part == "[":
            opened.append(len(text))
        elif part.startswith("]"):
            entities.append(Entity(opened.pop(), len(text), part[1:]))
        else:
            text += part
    return Document(text, entities, id)


def corpus(count, seed=0):
    generator = random.Random(seed)

    def sentence():
        return generator.choice(SENTENCES).format(person=generator.choice(PEOPLE), place=generator.choice(PLACES))

    return [marked(" ".join(sentence() for _ in range(4)), f"d{index}") for index in range(count)]


def save_encoder(folder, family="bert", positions=64, layers=2):
    """Write a randomly initialised encoder of a real architecture, with its kind of tokenizer."""
    tokenizer = _tokenizer(family)
    sizes = {
        "vocab_size": len(tokenizer),
        "hidden_size": 32,
        "num_hidden_layers": layers,
        "num_attention_heads": 2,
        "intermediate_size": 64,
        "max_position_embeddings": positions,
        "pad_token_id": tokenizer.pad_token_id,
    }
    if family == "modernbert":
        sizes |= {f"{name}_token_id": tokenizer.cls_token_id for name in ("cls", "bos")}
        sizes |= {f"{name}_token_id": tokenizer.sep_token_id for name in ("sep", "eos")}
    if family == "t5":
        sizes = {"vocab_size": len(tokenizer), "d_model": 32, "d_kv": 16, "d_ff": 64, "num_layers": 2, "num_heads": 2}
    torch.manual_seed(0)
    transformers.AutoModel.from_config(transformers.AutoConfig.for_model(family, **sizes)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def edit_json(path, **values):
    path.write_text(json.dumps(json.loads(path.read_text(encoding="utf-8")) | values), encoding="utf-8")


def _tokenizer(family):
    words = sorted({word for document in corpus(50) for word in re.findall(r"\w+", document.text)})
    letters = sorted(string.ascii_letters + string.digits + string.punctuation + "北京")
    if family in ("bert", "modernbert"):
        special = {"pad": "[PAD]", "unk": "[UNK]", "cls": "[CLS]", "sep": "[SEP]", "mask": "[MASK]"}
    else:
        special = {"cls": "<s>", "pad": "<pad>", "sep": "</s>", "unk": "<unk>", "mask": "<mask>"}
    markers = list(special.values())
    if family == "bert":
        pieces = dict.fromkeys([*markers, *words, *letters, *("##" + letter for letter in letters)])
        backend = Tokenizer(models.WordPiece({piece: i for i, piece in enumerate(pieces)}, unk_token="[UNK]"))
        backend.normalizer = normalizers.BertNormalizer(lowercase=False)
        backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    elif family in ("xlm-roberta", "t5"):
        pieces = [*markers, "▁", *("▁" + word for word in words), *letters]
        backend = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=3))
        backend.pre_tokenizer = pre_tokenizers.Metaspace()
    else:
        backend = Tokenizer(models.BPE())
        backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        backend.decoder = decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(special_tokens=markers, initial_alphabet=alphabet, show_progress=False)
        backend.train_from_iterator([" " + word for word in words], trainer)
    ends = [(special[name], markers.index(special[name])) for name in ("cls", "sep")]
    backend.post_processor = processors.TemplateProcessing(f"{ends[0][0]} $A {ends[1][0]}", special_tokens=ends)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, **{f"{name}_token": marker for name, marker in special.items()}
    )
