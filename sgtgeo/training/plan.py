"""The second stage of a training: which models are trained, and on which encoders."""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from sgtgeo.errors import SgtgeoError
from sgtgeo.graph.edge_kinds import edge_kinds
from sgtgeo.settings import Settings, usual_encoder
from sgtgeo.training.corpus import Corpus
from sgtgeo.training.earlier import EarlierModel
from sgtgeo.training.engine.processes import Process
from sgtgeo.training.fine_tuning import Initial
from sgtgeo.training.model_plan import Encoder, Plan, encoder_size, plan_model
from sgtgeo.training.splits import for_student
from sgtgeo.training.texts import Texts

logger = logging.getLogger(__name__)

# Half an hour of two cores, which are not twice as fast as one.
_BUDGET_SECONDS = 3000

Begun = Mapping[str, Mapping[str, Any]]


def make_plan(
    asked: Settings,
    corpus: Corpus,
    initial: Initial | None,
    teacher: EarlierModel | None,
    process: Process,
    begun: Begun,
) -> tuple[Plan, Corpus]:
    """With the part of the corpus that it uses. It depends on sizes and the kind of device, and loads no weights.

    Args:
        begun: What a stopped run had chosen for its ``scorer`` and its ``teacher``. That is kept.
    """
    if asked.precision == "int8":
        raise SgtgeoError("settings: precision=int8 is for tagging. Leave it out, and set it on the trained model.")
    if asked.freeze_scorer and not (initial and corpus.gold and not corpus.pseudo):
        raise SgtgeoError(
            "settings: freeze_scorer needs --init, and only fully labelled documents that its model has not seen."
        )
    edge_kinds(asked)

    model = partial(plan_model, initial=initial, process=process)
    encoders = _encoder_options(asked, corpus, process.device.type, has_teacher=teacher is not None)
    plan = None
    if corpus.is_taught and not teacher:
        plan = _self_training(model, asked, encoders, corpus, process.device.type, begun)
        if not plan:
            logger.warning("the documents that are not labelled are left out. --unlabelled would learn from them")
            corpus = replace(corpus, bare=Texts())
    size = encoder_size(teacher.model.network.encoder.depth, teacher.model.subwords) if teacher else 0
    plan = plan or _first_in_budget(model(asked, e, corpus, begun.get("scorer", {}), size) for e in encoders)
    if "encoder" in plan.reasons:
        logger.info("encoder: %s, since %s", plan.settings.encoder, plan.reasons["encoder"])
    if plan.settings.graph != asked.graph:
        logger.warning("no graph is trained, since no text with full labels is held out. --dev would give it some")
    return plan, corpus


def _first_in_budget(plans: Iterable[Plan]) -> Plan:
    """Or else the last."""
    for plan in plans:
        if plan.core_seconds <= _BUDGET_SECONDS:
            break
    return plan


def _self_training(
    model: Callable[..., Plan], asked: Settings, encoders: list[Encoder], corpus: Corpus, device_type: str, begun: Begun
) -> Plan | None:
    """``None`` if nobody asked for it, and the bare text is too little or would cost the model its larger encoder."""
    is_optional = corpus.is_bare_text_unasked and "teacher" not in begun
    if is_optional and (begun or corpus.bare.characters < corpus.gold.characters + corpus.partial.characters):
        return None
    of_teacher, without = _teacher_settings(asked), replace(corpus, bare=Texts())
    options = _encoder_options(of_teacher, corpus, device_type)
    first = _first_in_budget(model(of_teacher, e, without, begun.get("teacher", {}), 0) for e in options)
    size, known = encoder_size(first.settings.encoder_layers, first.subwords), for_student(corpus, first.settings)
    # No student has a larger encoder than its teacher.
    own = [e for e in encoders[:-1] if e and e[0] == first.settings.encoder] + encoders[-1:]
    students = (model(asked, encoder, known, begun.get("scorer", {}), size) for encoder in own)
    plan = _first_in_budget(
        replace(p, teacher=first, core_seconds=p.core_seconds + first.core_seconds) for p in students
    )
    return None if is_optional and own[1:] and plan.settings.encoder != first.settings.encoder else plan


def _encoder_options(asked: Settings, corpus: Corpus, device_type: str, *, has_teacher: bool = False) -> list[Encoder]:
    """The most accurate first. The last is taken whatever it costs."""
    small, base = usual_encoder(asked, "cpu"), usual_encoder(asked, "cuda")
    if not (small and base) or small == base:
        return [small]
    if has_teacher:
        return [(small[0], f"a student is to be small, and the setting language is {asked.language}")]
    if device_type != "cpu":
        return [base]
    if not (corpus.has_few_labels and corpus.marked_types):
        return [small]
    return [(base[0], f"it learns more from few labels. --encoder {small[0]} trains and tags much faster"), small]


def _teacher_settings(asked: Settings) -> Settings:
    """What is asked of a self-training's first model. That of a fast model need not be fast itself."""
    if asked.preset != "fast":
        return asked
    of_preset = Settings(preset="fast").model_dump(exclude_unset=True)
    given = asked.model_dump(exclude_unset=True)
    return Settings(**{name: value for name, value in given.items() if (name, value) not in of_preset.items()})
