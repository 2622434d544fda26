"""What few labels, ``--teacher``, ``--init``, ``--pseudo-labels`` and ``review`` give on BC5CDR.

python -m experiments.benchmarks.next_round MEASURE --data CORPORA --models DIR [--seeds N...]
"""

import argparse
import json
import random
import re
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
_OF_NEW_TYPE = 50
_HUB_TAGGER = "dslim/bert-base-NER"
_SPOILED_SHARE, _MISTAKES = 0.05, 50
_ROUND = 20
# Of a document's names, as a language model lists them.
_ANSWERED, _MISSED, _LOOSE, _SPURIOUS = 200, 0.25, 0.1, 0.1


@dataclass(frozen=True)
class Bench:
    """A model that is in ``models`` already is not trained again."""

    data: Path
    split: str
    models: Path
    settings: dict[str, Any]

    @property
    def corpus(self) -> Corpus:
        return self.other("bc5cdr")

    def other(self, name: str) -> Corpus:
        return find_corpus(self.data, name, trees=False, dictionary=False)

    def train(self, name: str, documents: Sequence[Document], seed: int, **more: Any) -> Tagger:
        more = {"settings": self.settings, "encoder": None if "init" in more else _ENCODER} | more
        return sgtgeo.train(documents, out=self.models / name, resume=True, seed=seed, **more)

    def draw(self, seed: int) -> tuple[list[Document], list[Document]]:
        """A first round of training documents, and the others."""
        return Draw(_ROUND, bare_text=False, halved=False, seed=seed).of(self.corpus.read("train"))

    def f1(self, tagger: Tagger) -> dict[str, float]:
        report = tagger.evaluate(self.corpus.read(self.split))
        return {"all": 100 * report.f1} | {label: 100 * counts.f1 for label, counts in report.by_type.items()}


def few(bench: Bench, seed: int) -> str:
    """From a few abstracts, with the encoder that training chooses."""
    labelled, _ = bench.draw(seed)
    return f"{bench.f1(bench.train(f'few-{seed}', labelled, seed, encoder=None))['all']:.1f}"


def student(bench: Bench, seed: int) -> str:
    """The model of ``few`` teaches on the other training abstracts."""
    labelled, others = bench.draw(seed)
    bench.train(f"few-{seed}", labelled, seed, encoder=None)
    taught = bench.train(f"student-{seed}", labelled, seed, unlabelled=others, teacher=bench.models / f"few-{seed}")
    return f"{bench.f1(taught)['all']:.1f}"


def init(bench: Bench, seed: int) -> str:
    """A model of BC5CDR goes on with abstracts from AnatEM, whose types are joined into one."""
    first, anatem = bench.train("bc5cdr", bench.corpus.read("train"), 0, settings=_BRIEF), bench.other("anatem")
    new = _as_anatomy(random.Random(seed).sample(anatem.read("train"), _OF_NEW_TYPE))
    both = bench.train(f"both-{seed}", new, seed, init=bench.models / "bc5cdr")
    return _kept_and_learnt(first, both, bench.corpus.read(bench.split), _as_anatomy(anatem.read(bench.split)))


def hub(bench: Bench, seed: int) -> str:
    """A tagger of CoNLL-2003 from the Hub goes on with BC5CDR's diseases."""
    new = _diseases(random.Random(seed).sample(bench.corpus.read("train"), _OF_NEW_TYPE))
    first, both = Tagger.from_pretrained(_HUB_TAGGER), bench.train(f"hub-{seed}", new, seed, init=_HUB_TAGGER)
    news = bench.other("conll2003").read(bench.split)
    return _kept_and_learnt(first, both, news, _diseases(bench.corpus.read(bench.split)))


def pseudo(bench: Bench, seed: int) -> str:
    """From the right labels, and from spoiled ones that are taken as they are or as pseudo-labels."""
    generator = random.Random(seed)
    right = generator.sample(bench.corpus.read("train"), _ANSWERED)
    bench.models.mkdir(parents=True, exist_ok=True)
    (path := bench.models / f"answers-{seed}.json").write_text(json.dumps([answer(d, generator) for d in right]))
    answers = list(sgtgeo.read(path))
    taggers = {
        "right labels": bench.train(f"right-{seed}", right, seed),
        "spoiled, as gold": bench.train(f"as-gold-{seed}", [replace(d, label_source="people") for d in answers], seed),
        "as pseudo-labels": bench.train(f"pseudo-{seed}", [], seed, pseudo_labels=answers),
    }
    scores = [f"{name} {bench.f1(tagger)['all']:.1f}" for name, tagger in taggers.items()]
    return "; ".join([f"the spoiled labels themselves {100 * sgtgeo.score(right, answers).f1:.1f}", *scores])


def answer(document: Document, generator: random.Random) -> dict[str, Any]:
    """Names without offsets. Some are missed, take in the word before, or are any word; and one is made up."""
    text, names = document.text, [["an invented name", "Disease"]]
    for (name, label), start in {(e.text, e.label): e.start for e in document.entities}.items():
        chance = generator.random()
        if chance > _MISSED:
            looser = text[text.rfind(" ", 0, max(start - 1, 0)) + 1 : start] + name
            names.append([looser if chance < _MISSED + _LOOSE else name, label])
        if generator.random() < _SPURIOUS:
            names.append([generator.choice(re.findall(r"\b[a-z]{6,}\b", text)), label])
    return {"text": text, "entities": names}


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
    first, others = bench.draw(seed)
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


def _as_anatomy(documents: Sequence[Document]) -> list[Document]:
    return [replace(d, entities=[replace(entity, label="Anatomy") for entity in d.entities]) for d in documents]


def _diseases(documents: Sequence[Document]) -> list[Document]:
    return [replace(d, entities=[entity for entity in d.entities if entity.label == "Disease"]) for d in documents]


def _kept_and_learnt(first: Tagger, both: Tagger, old: Sequence[Document], new: Sequence[Document]) -> str:
    before, after = (_f1_of_their_types(tagger, old) for tagger in (first, both))
    return f"the old types {before:.1f} before and {after:.1f} after; the new one {_f1_of_their_types(both, new):.1f}"


def _f1_of_their_types(tagger: Tagger, gold: Sequence[Document]) -> float:
    types = {entity.label for document in gold for entity in document.entities}
    found = [replace(d, entities=[e for e in d.entities if e.label in types]) for d in tagger.stream(gold)]
    return 100 * sgtgeo.score(gold, found).f1


_MEASURES: dict[str, Callable[[Bench, int], str]] = {
    "few": few,
    "student": student,
    "init": init,
    "hub": hub,
    "pseudo": pseudo,
    "mistakes": mistakes,
    "choice": choice,
}


@exit_on_mistake
def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=_MEASURES)
    parser.add_argument("--data", type=Path, required=True, help="has the folders bc5cdr, anatem and conll2003")
    parser.add_argument("--models", type=Path, required=True, help="those that are there are used again")
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    add_override_options(parser)
    options = parser.parse_args(arguments)
    quiet_libraries()
    bench = Bench(options.data, options.split, options.models, assigned(options.set))
    for seed in options.seeds or (0, 1, 2):
        print(f"draw {seed}: {_MEASURES[options.measure](bench, seed)}", flush=True)
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
