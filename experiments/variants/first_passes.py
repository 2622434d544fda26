"""Trains scorers, and stores their first passes: over dev and test, and out of fold over the training text.

python -m experiments.variants.first_passes CORPUS... --data CORPORA --out DIR [--set KEY=VALUE]...
"""

import argparse
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import sgtgeo
from experiments.corpora import Corpus, find_corpus
from experiments.options import add_device_option, exit_on_mistake
from experiments.variants import stored
from sgtgeo import Document, Tagger
from sgtgeo.cli.libraries import quiet_libraries
from sgtgeo.cli.options import assigned
from sgtgeo.corpus.overlap import outside
from sgtgeo.corpus.repeats import text_key
from sgtgeo.graph import SpanGraphData
from sgtgeo.model.label_space import LabelSpace
from sgtgeo.model.storage import loading
from sgtgeo.model.storage.sharing import shareable
from sgtgeo.settings import SECOND_STAGE_SETTINGS, Settings, make_settings
from sgtgeo.text import SplitBy
from sgtgeo.training.calibration import GoldMentions
from sgtgeo.training.corpus import FEW_ENTITIES
from sgtgeo.training.held_out import HeldOut, sections_of
from sgtgeo.training.texts import Texts

PUBLISHED = Path(__file__).parents[1] / "results" / "first_passes"
OF_THE_GRAPH = {*SECOND_STAGE_SETTINGS, "threshold", "calibration"}
_FOLDS = 3


def path_of(folder: Path, name: str, split: str) -> Path:
    return folder / f"{name}.{split}.npz.xz"


def make(corpus: Corpus, name: str, folder: Path, values: Mapping[str, Any], device: str | None) -> None:
    """Store those that ``folder`` lacks for these settings.

    The training text gets one if its labels are few, or if ``folds`` is set. No scorer sees the dev data, so each
    keeps its last epoch.
    """
    train = corpus.read("train")
    has_few_labels = sum(len(document.entities) for document in train) < FEW_ENTITIES
    asked = {key: value for key, value in values.items() if key not in OF_THE_GRAPH}
    settings = make_settings({"small_data": has_few_labels, "folds": _FOLDS * has_few_labels, **asked})
    own = settings.model_dump(include=settings.model_fields_set - {"folds"}) | {"graph": "none", "holdout": 0}
    origin: dict[str, Any] = {"settings": own, "data": corpus.digest()}

    def lacks(split: str, origin: Mapping[str, Any]) -> bool:
        path = path_of(folder, name, split)
        return not path.exists() or stored.header_of(path)["origin"] != origin

    def trained(documents: Sequence[Document], out: Path | None = None) -> Tagger:
        apart = list(outside(corpus.read("dev"), documents))
        return sgtgeo.train(
            apart, settings=own | {"folds": 0}, out=out, overwrite=True, trees=corpus.trees, device=device
        )

    if lacks("dev", origin) or lacks("test", origin):
        path_of(folder, name, "train").unlink(missing_ok=True)
        model = folder / f"{name}.model"
        tagger = trained(train, model)
        _store_dev_and_test(tagger, loading.load(model).label_space, corpus, folder, name, origin)
    if (folds := settings.folds) and lacks("train", origin := origin | {"folds": folds}):
        label_space, graphs = stored.load(path_of(folder, name, "dev"), corpus.read("dev")).label_space, {}
        first_place = {text_key(document.text): place for place, document in reversed(list(enumerate(train)))}
        for fold in range(folds):
            held = {place: d for place, d in enumerate(train) if first_place[text_key(d.text)] % folds == fold}
            tagger = trained([document for place, document in enumerate(train) if place not in held])
            for place, graph in zip(held, tagger.graphs(held.values()), strict=True):
                graphs[place] = with_labels(graph, tagger.labels, label_space.labels)
        stored.save(
            path_of(folder, name, "train"),
            first_pass(train, sorted(graphs.items()), label_space),
            _splitting(settings),
            origin,
        )


def make_with(model: str, corpus: Corpus, name: str, folder: Path, device: str | None) -> None:
    """Store those of a model that is trained already, over dev and test."""
    tagger, label_space = Tagger.from_pretrained(model, device=device), loading.load(model).label_space
    origin = {"settings": {"encoder": shareable(tagger.settings).encoder, "small_data": False}, "data": corpus.digest()}
    _store_dev_and_test(tagger, label_space, corpus, folder, name, origin)


def _store_dev_and_test(
    tagger: Tagger, label_space: LabelSpace, corpus: Corpus, folder: Path, name: str, origin: Mapping[str, Any]
) -> None:
    for split in ("dev", "test"):
        documents = corpus.read(split)
        held_out = first_pass(documents, enumerate(tagger.graphs(documents)), label_space)
        stored.save(path_of(folder, name, split), held_out, _splitting(tagger.settings), origin)


def _splitting(settings: Settings) -> SplitBy:
    return SplitBy(*(getattr(settings, name) for name in SplitBy._fields))


def with_labels(graph: SpanGraphData, own: Sequence[str], labels: Sequence[str]) -> SpanGraphData:
    """With a column of logits for each of ``labels``. A fold's scorer may have seen no mention of one."""
    logits = graph.logits.new_full((graph.num_nodes, len(labels)), -20.0)
    logits[:, [labels.index(label) for label in own]] = graph.logits
    graph.logits = logits
    return graph


def first_pass(
    documents: Sequence[Document], graphs: Iterable[tuple[int, SpanGraphData]], label_space: LabelSpace
) -> HeldOut:
    sections = [section for number, graph in graphs for section in sections_of(number, [graph])]
    return HeldOut(Texts(documents), GoldMentions(documents, label_space.labels), sections, label_space)


@exit_on_mistake
def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", nargs="+", metavar="CORPUS")
    parser.add_argument("--data", type=Path, required=True, help="a folder with a folder for each corpus")
    parser.add_argument("--out", type=Path, required=True)
    scorer = parser.add_mutually_exclusive_group()
    scorer.add_argument("--set", action="append", metavar="KEY=VALUE")
    scorer.add_argument("--model", help="take this model or Hub tagger, and train none")
    add_device_option(parser)
    options = parser.parse_args(arguments)
    quiet_libraries()
    for name in options.corpora:
        corpus = find_corpus(options.data, name, trees=False, dictionary=False)
        if options.model:
            make_with(options.model, corpus, name, options.out, options.device)
        else:
            make(corpus, name, options.out, assigned(options.set), options.device)
    return 0


if __name__ == "__main__":
    sys.exit(main())
