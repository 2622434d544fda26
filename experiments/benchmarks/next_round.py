"""What ``--init`` and ``review`` give on BC5CDR.

python -m experiments.benchmarks.next_round {init,mistakes,choice} --data CORPORA --models DIR [--seeds N...]
"""

import argparse
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import sgtgeo
from experiments.corpora import Corpus, Draw, find_corpus
from experiments.options import add_override_options, exit_on_mistake
from sgtgeo import Document, Entity, Tagger
from sgtgeo.cli.libraries import quiet_libraries
from sgtgeo.cli.options import assigned
from sgtgeo.review.worklist import likely_mistakes, review
from sgtgeo.text import segment

_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
# The models of the whole corpus are only where a measurement starts, so they train briefly.
_BRIEF = {"epochs": 3, "holdout": 0, "small_data": False}
_OF_DISEASES, _OF_CHEMICALS = 350, 50
_SPOILED_SHARE, _MISTAKES = 0.05, 50
_ROUND = 20


@dataclass(frozen=True)
class Bench:
    """A model that is in ``models`` already is not trained again."""

    corpus: Corpus
    split: str
    models: Path
    settings: dict[str, Any]

    def train(self, name: str, documents: Sequence[Document], seed: int, **more: Any) -> Tagger:
        more = {"settings": self.settings} | more | ({} if "init" in more else {"encoder": _ENCODER})
        return sgtgeo.train(documents, out=self.models / name, resume=True, seed=seed, **more)

    def f1(self, tagger: Tagger) -> dict[str, float]:
        report = tagger.evaluate(self.corpus.read(self.split))
        return {"all": 100 * report.f1} | {label: 100 * counts.f1 for label, counts in report.by_type.items()}


def init(bench: Bench, seed: int) -> str:
    """A model of diseases goes on with other abstracts, which mark only chemicals."""
    documents = bench.corpus.read("train")
    first = bench.train("diseases", _only("Disease", documents[:_OF_DISEASES]), 0, settings=_BRIEF)
    new = _only("Chemical", random.Random(seed).sample(documents[_OF_DISEASES:], _OF_CHEMICALS))
    before, after = bench.f1(first), bench.f1(bench.train(f"both-{seed}", new, seed, init=bench.models / "diseases"))
    return (
        f"diseases {before['Disease']:.1f} before and {after['Disease']:.1f} after; chemicals {after['Chemical']:.1f}"
    )


def mistakes(bench: Bench, seed: int) -> str:
    """The model is trained on the spoiled labels, as a user's would be."""
    right = bench.corpus.read("train")
    generator = random.Random(seed)
    spoiled = [spoil(document, generator) for document in right]
    tagger = bench.train(f"spoiled-{seed}", spoiled, seed, settings=_BRIEF)
    found = likely_mistakes(tagger, spoiled)
    hits = []
    for doubt in found:
        changed = {e.key for e in right[doubt.place].entities} ^ {e.key for e in spoiled[doubt.place].entities}
        hits.append(any(start < doubt.mention.end and doubt.mention.start < end for start, end, *_ in changed))
    return f"spoiled: {sum(hits[:_MISTAKES])} of the first {_MISTAKES}, and {sum(hits)} of all {len(hits)}"


def choice(bench: Bench, seed: int) -> str:
    """A second round of documents, as ``review`` chooses them and at random."""
    first, others = Draw(_ROUND, bare_text=False, halved=False, seed=seed).of(bench.corpus.read("train"))
    bare = [replace(document, entities=[], label_source="none") for document in others]
    ids = {
        item.document.id for item in review(bench.train(f"first-{seed}", first, seed), first + bare, _ROUND).to_label
    }
    rounds = {"chosen": [document for document in others if document.id in ids], "random": others[:_ROUND]}
    return "; ".join(
        f"{name} {bench.f1(bench.train(f'{name}-{seed}', first + more, seed))['all']:.1f} "
        f"with {sum(segment(document).num_words for document in more):,} more words"
        for name, more in rounds.items()
    )


def spoil(document: Document, generator: random.Random) -> Document:
    """Some labels are dropped, get the other type, take in the next word, or have a false one beside them."""
    text, entities = segment(document), list[Entity]()
    words = zip(text.starts.tolist(), text.ends.tolist(), text.words, strict=True)
    free = [
        (a, b) for a, b, word in words if word.isalpha() and all(b <= e.start or e.end <= a for e in document.entities)
    ]
    for entity in document.entities:
        following = next((word for word in free if word[0] == entity.end + 1), None)
        ways: list[list[Entity]] = [[entity]]
        if generator.random() < _SPOILED_SHARE and free:
            other = "Disease" if entity.label == "Chemical" else "Chemical"
            ways = [[], [replace(entity, label=other)], [entity, Entity(*generator.choice(free), entity.label)]]
            ways += [[Entity(entity.start, following[1], entity.label)]] if following else []
        entities += generator.choice(ways)
    return replace(document, entities=entities)


def _only(label: str, documents: Sequence[Document]) -> list[Document]:
    return [replace(d, entities=[entity for entity in d.entities if entity.label == label]) for d in documents]


_MEASURES: dict[str, Callable[[Bench, int], str]] = {"init": init, "mistakes": mistakes, "choice": choice}


@exit_on_mistake
def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=_MEASURES)
    parser.add_argument("--data", type=Path, required=True, help="has the folder bc5cdr")
    parser.add_argument("--models", type=Path, required=True, help="those that are there are used again")
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    add_override_options(parser)
    options = parser.parse_args(arguments)
    quiet_libraries()
    corpus = find_corpus(options.data, "bc5cdr", trees=False, dictionary=False)
    bench = Bench(corpus, options.split, options.models, assigned(options.set))
    for seed in options.seeds or (0, 1, 2):
        print(f"draw {seed}: {_MEASURES[options.measure](bench, seed)}", flush=True)
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
