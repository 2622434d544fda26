"""GermEval 2014 from raw text: what splitting leaves in reach, and with --out, a multilingual encoder's F1.

python -m experiments.benchmarks.german GERMEVAL_FOLDER [--out MODEL]

It trains on the development set, of which a tenth is held out, and scores the test set.
"""

import argparse
from pathlib import Path

import numpy as np
import regex

import sgtgeo
from sgtgeo import Document, Entity
from sgtgeo.cli.libraries import quiet_libraries
from sgtgeo.inspection import inspect_corpus
from sgtgeo.settings import Settings

ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_ADDED_SPACE = regex.compile(r"(?<=[(\[„]) | (?=[.,;:!?)\]“])")
_QUOTATION = regex.compile(r'"( )[^"\n]*( )"')


def as_raw_text(document: Document) -> Document:
    """Its sentences as one paragraph, with no spaces around punctuation and no given words or sentences."""
    kept = np.ones(len(document.text), dtype=bool)
    kept[[match.start() for match in _ADDED_SPACE.finditer(document.text)]] = False
    kept[[match.start(group) for match in _QUOTATION.finditer(document.text) for group in (1, 2)]] = False
    moved = np.append(0, np.cumsum(kept)).tolist()
    text = "".join(character for character, keep in zip(document.text, kept, strict=True) if keep)
    return Document(text.replace("\n", " "), [Entity(moved[e.start], moved[e.end], e.label) for e in document.entities])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--out", help="The model folder to write.")
    parser.add_argument("--epochs", type=int, default=7)
    options = parser.parse_args()
    quiet_libraries()
    dev, test = (list(map(as_raw_text, sgtgeo.read(options.folder / f"NER-de-{s}.tsv"))) for s in ("dev", "test"))
    print("| `language` | Sentences | Nodes a word | Entities | Cut by a sentence's end | Out of reach |")
    print("|---|--:|--:|--:|--:|--:|")
    for language in ("en", "de"):
        facts = inspect_corpus(test, Settings(encoder=ENCODER, language=language))
        cut, total = facts["unreachable"]["crosses_sentences"], facts["unreachable"]["total"]
        size = f"{facts['sentences']:,} | {facts['nodes'] / facts['words']:.2f}"
        print(f"| `{language}` | {size} | {facts['entities']:,} | {cut} | {total} |", flush=True)
    if options.out:
        sgtgeo.train(dev, out=options.out, encoder=ENCODER, settings={"language": "de", "epochs": options.epochs})
        report = sgtgeo.Tagger.from_pretrained(options.out).evaluate(test)
        print(f"\nPrecision {report.precision:.1%}, recall {report.recall:.1%}, F1 {report.f1:.1%}")


if __name__ == "__main__":
    main()
