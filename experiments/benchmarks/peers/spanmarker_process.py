"""The part of spanmarker.py that runs in SpanMarker's environment, where sgtgeo is not installed.

python spanmarker_process.py train|tag FILE    # FILE holds the arguments as JSON, and then the result
"""

import json
import sys
from pathlib import Path
from typing import Any

from datasets import Dataset
from quick_dropout import use_quick_dropout
from span_marker import SpanMarkerModel, Trainer
from span_marker.model_card import ModelCardCallback
from transformers import TrainingArguments, set_seed


def train(
    folder: str,
    encoder: str,
    labels: list[str],
    lengths: dict[str, int],
    arguments: dict[str, Any],
    tokens: list[list[str]],
    tags: list[list[int]],
) -> None:
    set_seed(arguments["seed"])
    on_cpu = arguments["use_cpu"]
    # On a CPU, dropout sends the fused attention down a slower path in fp32.
    attention = {"attn_implementation": "eager"} if on_cpu else {}
    model = SpanMarkerModel.from_pretrained(encoder, labels=labels, **attention, **lengths)
    if on_cpu:
        use_quick_dropout(model)
    trainer = Trainer(
        model,
        TrainingArguments(str(Path(folder).with_name("trainer")), warmup_ratio=0.1, **arguments),
        Dataset.from_dict({"tokens": tokens, "ner_tags": tags}),
    )
    trainer.remove_callback(ModelCardCallback)
    trainer.train()
    trainer.save_model(folder)


def tag(folder: str, tokens: list[list[str]], batch_size: int, device: str) -> list[Any]:
    model = SpanMarkerModel.from_pretrained(folder).to(device)
    found = model.predict(tokens, batch_size=batch_size)
    keys = ("word_start_index", "word_end_index", "label", "score")
    return [[[span[key] for key in keys] for span in spans] for spans in found]


if __name__ == "__main__":
    exchange = Path(sys.argv[2])
    exchange.write_text(json.dumps({"train": train, "tag": tag}[sys.argv[1]](**json.loads(exchange.read_text()))))
