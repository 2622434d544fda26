"""The fourth stage of a training: a scorer for each fold, and then the model's own."""

import logging
from itertools import chain

from torch import Tensor

from sgtgeo.corpus.repeats import text_key
from sgtgeo.model.network import SpanModel
from sgtgeo.model.trained import TrainedModel
from sgtgeo.training.calibration import GoldMentions
from sgtgeo.training.data import TrainingData
from sgtgeo.training.held_out import HeldOut, Section, scored
from sgtgeo.training.scorer import Run, fit_scorer, new_network
from sgtgeo.training.splits import folds_of
from sgtgeo.training.texts import Texts

logger = logging.getLogger(__name__)


def fit_scorers(data: TrainingData, run: Run) -> tuple[TrainedModel, HeldOut]:
    """The model's own scorer, with its proposals for the dev data and those of the folds' scorers for their folds."""
    corpus, labels = data.corpus, data.label_space.labels
    dev = list(chain(corpus.dev, corpus.gold if run.plan.settings.freeze_scorer else ()))
    network, in_folds, out_of_fold = _fit_folds(data, run, len(dev))
    scorer, documents = fit_scorer(network, data, run), Texts(chain(dev, in_folds))
    # The dev data, which comes first, may mark types that the training files do not.
    unscored = [data.unscored] * len(data.dev) + [set(labels) - corpus.marked_types] * (len(documents) - len(data.dev))
    sections = scored(scorer, dev, 0, data.builder, run.process) + out_of_fold
    return scorer, HeldOut(documents, GoldMentions(documents, labels, unscored), sections, data.label_space)


def _fit_folds(data: TrainingData, run: Run, first: int) -> tuple[SpanModel, Texts, list[Section]]:
    """The network that the model's own scorer starts as; and the folds' documents and proposals, from number ``first``.

    With few labels that network has the mean of the folds' weights, so that it has the good of their training too.
    """
    settings = run.plan.settings
    documents, sections, mean = Texts(), list[Section](), dict[str, Tensor]()
    folds = folds_of(data.corpus, settings.folds or 0, settings.seed)
    for number, keys in enumerate(folds, 1):
        logger.info(
            "fold %d of %d: a scorer that has not seen those texts, so that its mistakes show", number, len(folds)
        )
        scorer = fit_scorer(new_network(data, run), data.without(keys), run, f".fold-{number}")
        texts = [d for d in data.corpus.gold if text_key(d.text) in keys]
        sections += scored(scorer, texts, first + len(documents), data.builder, run.process)
        for document in texts:
            documents.append(document)
        # Twice the training would take a model twice as far from the one of --init.
        if settings.small_data and not run.initial:
            for name, weight in scorer.network.state_dict().items():
                mean[name] = mean.get(name, weight).lerp(weight, 1 / number)
        del scorer
    if folds:
        logger.info("now the model's own scorer, on all the texts")
    network = new_network(data, run)
    if mean:
        network.load_state_dict(mean)
    return network, documents, sections
