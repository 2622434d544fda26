"""From documents to a saved model."""

import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from os import PathLike
from typing import Any, Literal, NamedTuple, overload

from sgtgeo.device import DeviceName
from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats.dictionary import Entries
from sgtgeo.graph.transform import TreePaths
from sgtgeo.model.trained import TrainedModel
from sgtgeo.settings import choose_settings
from sgtgeo.tagger import Tagger
from sgtgeo.training.corpus import Corpus, Files, read_corpus
from sgtgeo.training.cross_validation import fit_scorers
from sgtgeo.training.data import TrainingData, label
from sgtgeo.training.destination import TEACHER, Destination
from sgtgeo.training.earlier import EarlierModel
from sgtgeo.training.engine import processes
from sgtgeo.training.engine.tracking import checked_trackers, tracking
from sgtgeo.training.fine_tuning import Initial
from sgtgeo.training.model_plan import Plan
from sgtgeo.training.plan import make_plan
from sgtgeo.training.refiner import fit_refiner
from sgtgeo.training.rounding import check_int8
from sgtgeo.training.scorer import Run, best_f1
from sgtgeo.training.selection import calibrate
from sgtgeo.training.splits import for_student
from sgtgeo.training.texts import Texts

logger = logging.getLogger(__name__)


@overload
def train(data: Files = (), *, dry_run: Literal[False] = False, **options: Any) -> Tagger: ...
@overload
def train(data: Files = (), *, dry_run: bool, **options: Any) -> Tagger | Plan: ...
def train(  # type: ignore[misc]
    data: Files = (),
    *,
    dev: Files | None = None,
    out: str | PathLike[str] | None = None,
    encoder: str | PathLike[str] | None = None,
    config: str | PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int | None = None,
    trees: TreePaths = (),
    dictionary: Entries | None = None,
    unlabelled: Files | None = None,
    teacher: str | PathLike[str] | None = None,
    pseudo_labels: Files | None = None,
    partial: bool = False,
    init: str | PathLike[str] | None = None,
    log_to: str | Sequence[str] = (),
    resume: bool = False,
    overwrite: bool = False,
    dry_run: bool = False,
    device: DeviceName = None,
) -> Tagger | Plan:
    """Train a model, and return it as a ``Tagger``.

    Under ``accelerate launch`` or ``torchrun`` every process calls this, and gets the same model.

    Args:
        data: Documents or paths, or anything that ``sgtgeo.read`` takes. Those not labelled are bare text if
            the labels are few, and are else left out.
        dev: Likewise. It chooses the epoch, trains the graph, and fits the threshold. Its texts are left out of
            ``data``. Without it, a part of ``data`` is held out, or with few labels each of several folds in turn.
        out: The model folder. It is written when training has ended, so a failed run leaves it as it was.
            Until then its checkpoints lie beside it.
        encoder: A Hugging Face name or folder. By default one that suits the data, the device and the language.
        config: A TOML or JSON file of settings, which ``settings``, ``encoder`` and ``seed`` overrule.
        settings: Values by name, such as ``{"preset": "paper", "graph": "same"}``.
        trees: Files of bracketed trees for ``data`` and ``dev``, under ``candidates=trees``.
        dictionary: A file of names with their types, or pairs of a type and a name. Its matches in the text of
            ``unlabelled``, or without that of ``data``, take the place of any entities there.
        unlabelled: Bare text, for ``teacher`` to label, or else a first model that learns from ``data``.
        teacher: An sgtgeo model or a token classifier to distil. ``data`` then needs no labels.
        pseudo_labels: Another system's output, with or without offsets, which may be wrong or incomplete.
        partial: What ``data`` does not mark is unknown.
        init: An sgtgeo model or a token classifier to fine-tune. It keeps the types that ``data`` does not mark.
        log_to: Experiment trackers, by their names in accelerate, such as ``tensorboard``.
        resume: Go on from the checkpoint of ``out``, if there is one. The other arguments must be as they were.
            If the run has ended, its model is returned as it is.
        overwrite: Replace a model in ``out``, or an unfinished run's checkpoint.
        dry_run: Train and write nothing, and return the plan, which ``print`` shows.
        device: ``cpu``, ``cuda`` or ``cuda:N``. By default CUDA where there is one, else the CPU.

    Raises:
        SgtgeoError: The data, settings, encoder or ``out`` are at fault. That is checked before the first step,
            but for what depends on a self-training's teacher.

    Example::

        tagger = sgtgeo.train("train.jsonl", dev="dev.jsonl", out="model", settings={"epochs": 3})
    """
    asked = choose_settings(config, settings, encoder=encoder, seed=seed)
    if resume and out is None:
        raise SgtgeoError("resume needs out, since the checkpoint lies beside that folder. Give the out of the run.")
    destination = None if out is None else Destination(out, [init, teacher], resume=resume, overwrite=overwrite)
    folder = destination.folder if destination else None
    trackers = checked_trackers(log_to, folder)
    with ExitStack() as stack:
        process = stack.enter_context(processes.joined(device))
        if destination and not dry_run:
            if destination.is_done():
                logger.warning("%s: training is done, so nothing is changed. To train again, pass --overwrite", out)
                return Tagger.from_pretrained(destination.folder, device=process.device, trees=trees)
            stack.enter_context(destination.claimed(process))
        initial = None if init is None else Initial(init, process.device, trees)
        given = None if teacher is None else EarlierModel(teacher, process.device, trees)
        asked = initial.inherited(asked) if initial else asked
        asked = given.inherited(asked) if given else asked
        asked = destination.as_begun(asked) if destination else asked

        corpus = read_corpus(
            data, dev, unlabelled, dictionary, pseudo_labels, asked, partial=partial, has_teacher=given is not None
        )
        corpus = initial.seeing(corpus, is_all_held_out=asked.freeze_scorer) if initial else corpus
        corpus = given.seeing(corpus) if given else corpus
        plan, corpus = make_plan(asked, corpus, initial, given, process, destination.plans() if destination else {})
        if dry_run:
            return plan
        log = stack.enter_context(tracking(trackers if process.is_main else (), folder, plan.settings))
        run = Run(plan, process, initial, destination, corpus.digest(), log, given.fingerprint if given else None)
        return _carry_out(corpus, run, given, trees)


def _carry_out(corpus: Corpus, run: Run, teacher: EarlierModel | None, trees: TreePaths) -> Tagger:
    started = time.monotonic()
    run.begin()
    if run.plan.teacher:
        model, proposed, data = _self_train(corpus, run, run.plan.teacher, trees)
    else:
        model, proposed, data = _fit(_label(corpus, run, teacher.tagger() if teacher else None, trees), run)
    unseen = chain(data.corpus.dev, data.corpus.gold if model.settings.freeze_scorer else ())
    check_int8(model, unseen, data.builder, run.process)
    model.training["seconds"] = round(time.monotonic() - started + sum(run.earlier_seconds), 1)
    run.finish(model, proposed, corpus, data)
    return Tagger(model, data.builder)


class _Trained(NamedTuple):
    """``proposed`` is the held-out documents with people's labels, with all that the model proposes there."""

    model: TrainedModel
    proposed: list[Document]
    data: TrainingData


def _label(corpus: Corpus, run: Run, teacher: Tagger | None, trees: TreePaths) -> TrainingData:
    data = label(corpus, run.plan, run.initial, teacher, trees, run.process)
    if run.initial and run.role != TEACHER:
        run.initial.refuse_to_forget((source.targets for source in data.sources), run.plan.settings)
    return data


def _fit(data: TrainingData, run: Run) -> _Trained:
    """The stages that follow the labelling."""
    scorer, held_out = fit_scorers(data, run)
    model, refined = fit_refiner(scorer, held_out, run.process)
    return _Trained(*calibrate(model, held_out, refined), data)


def _self_train(corpus: Corpus, run: Run, plan: Plan, trees: TreePaths) -> _Trained:
    """A first model follows ``plan``, and then teaches. Dev data may prefer it to a student of its size."""
    logger.info("self-training: first a teacher, to label the bare text")
    of_teacher = replace(run, plan=plan, role=TEACHER)
    first = _fit(_label(replace(corpus, bare=Texts()), of_teacher, None, trees), of_teacher)
    data = _label(for_student(corpus, plan.settings), run, Tagger(first.model, first.data.builder), trees)
    may_stay = len({(own.encoder, own.encoder_layers) for own in (plan.settings, run.plan.settings)}) == 1
    # Under --init, only the student is sure to keep the earlier model's types.
    may_stay &= not (run.initial and run.initial.types_to_rehearse(corpus))
    if may_stay and first.proposed and not data.dev:
        logger.warning("the bare text has too few entities to calibrate a student, so the teacher is kept as the model")
        return first
    logger.info("now the student")
    student = _fit(data, run)
    if may_stay and student.proposed and best_f1(first.model) > best_f1(student.model):
        logger.warning("the teacher scores higher on dev, so it is kept as the model, and the bare text is not used")
        return first
    return student._replace(proposed=[*first.proposed, *student.proposed])
