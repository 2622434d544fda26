"""What the peers share: settings, and flat labels on sgtgeo's sentences."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt, ValidationError

from sgtgeo import Document, Entity, SgtgeoError
from sgtgeo.device import choose_device
from sgtgeo.document import Range
from sgtgeo.model.encoder.precision import has_bfloat16
from sgtgeo.model.label_space import entity_types


class SystemSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    seed: int = 0

    @classmethod
    def resolve(cls, values: Mapping[str, Any], place: str) -> dict[str, Any]:
        try:
            return cls.model_validate(values).model_dump()
        except ValidationError as error:
            problem = error.errors()[0]
            raise SgtgeoError(f"{place}: {problem['loc'][0]}: {problem['msg']}.") from None


class PeerSettings(SystemSettings):
    """Of those that fine-tune a transformer."""

    encoder: str = "FacebookAI/roberta-base"
    epochs: PositiveInt = 5
    learning_rate: PositiveFloat = 5e-5
    batch_size: PositiveInt = 16


def trains_in_bfloat16() -> bool:
    """As sgtgeo does, so that the training times compare."""
    return has_bfloat16(choose_device())


def trainer_arguments(settings: Mapping[str, Any]) -> dict[str, Any]:
    """For ``TrainingArguments``, without the warm-up, whose name differs between its versions."""
    return {
        "num_train_epochs": settings["epochs"],
        "learning_rate": settings["learning_rate"],
        "per_device_train_batch_size": settings["batch_size"],
        "weight_decay": 0.01,
        "seed": settings["seed"],
        "bf16": trains_in_bfloat16(),
        "use_cpu": choose_device().type == "cpu",
        "optim": "adamw_torch_fused",
        "save_strategy": "no",
        "logging_strategy": "no",
        "report_to": "none",
        "disable_tqdm": True,
    }


def tag_names(documents: Iterable[Document]) -> list[str]:
    return ["O", *(f"{prefix}-{label}" for label in entity_types(documents) for prefix in "BI")]


def outermost(entities: Iterable[Entity]) -> list[Entity]:
    """What a flat tagger learns from nested ``entities``, which are in a ``Document``'s order."""
    kept: list[Entity] = []
    for entity in entities:
        if not entity.fragments and (not kept or entity.start >= kept[-1].end):
            kept.append(entity)
    return kept


def bio_tags(words: Sequence[Range], entities: Sequence[Entity]) -> list[str]:
    """A tag for each of ``words``; a word belongs to the entity that it overlaps. ``entities`` don't overlap."""
    tags, upcoming, previous = [], iter(entities), None
    entity = next(upcoming, None)
    for start, end in words:
        while entity is not None and entity.end <= start:
            entity = next(upcoming, None)
        if entity is None or end <= entity.start:
            tags.append("O")
        else:
            tags.append(f"{'I' if entity is previous else 'B'}-{entity.label}")
            previous = entity
    return tags
