"""A small fictional corpus, for the demo and for trying things out. See README.md beside this file."""

from pathlib import Path

__all__ = ["DEV", "TRAIN", "UNSEEN"]

TRAIN = Path(__file__).with_name("train.jsonl")
DEV = Path(__file__).with_name("dev.jsonl")
UNSEEN = Path(__file__).with_name("unseen.txt")
