"""Every setting, and the presets. docs/settings.md says what each one does."""

from __future__ import annotations

import json
import tomllib
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from os import PathLike, fspath
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from sgtgeo.errors import SgtgeoError, first_line
from sgtgeo.text.languages import plain_code

Count = Annotated[int, Field(gt=0)]
Positive = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Chance = Annotated[float, Field(ge=0, lt=1)]
Threshold = Annotated[float, Field(gt=0, lt=1)]
Refine = Literal["graph", "vote", "none"]

_PAPER: dict[str, Any] = {
    "splitting": "coarse",
    "candidates": "trees",
    "extra_edges": None,
    "twins": "exact",
    "max_twins": None,
    "section_words": None,
    "context": "both",
    "context_encoder": "princeton-nlp/sup-simcse-bert-base-uncased",
    "context_pooling": "pooler",
    "block_sentences": 1,
    "context_sentences": 50,
    "context_reach": None,
    "word_shapes": False,
    "inside_words": False,
    "span_convolution": False,
    "node_features": "vectors",
    "layers": 4,
    "bias_per_head": False,
    "pre_norm": False,
    "max_width": 512,
    "calibration": False,
    "threshold": 0.5,
    "batch_tokens": 768,
    "encoder_learning_rate": 2e-5,
    "learning_rate": 2e-5,
    "weight_decay": 0.0,
    "freeze_embeddings": False,
    "attention_dropout": True,
    "small_data": False,
    "train_section_words": None,
    "matching": "exact",
    "matched_share": 1.0,
    "renamed_copies": 0,
}
_FAST: dict[str, Any] = {
    "encoder_layers": 0,
    "context": "none",
    "span_convolution": False,
    "subword_masking": 0.1,
    "word_loss": True,
}
_PRESETS = {"paper": _PAPER, "fast": _FAST}

# By whether the device is a CPU, and whether the language is English.
_USUAL_ENCODERS = {
    (True, True): "sentence-transformers/all-MiniLM-L6-v2",
    (True, False): "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    (False, True): "FacebookAI/roberta-base",
    (False, False): "FacebookAI/xlm-roberta-base",
}

# No weight depends on these, so they may differ between training and tagging.
TAGGING_SETTINGS = (
    "refine",
    "threshold",
    "thresholds",
    "decoding",
    "precision",
    "candidates",
    "parser",
    "context_encoder",
    "line_breaks",
    "section_words",
    "max_sentence_words",
    "max_edges",
    "matching",
)
# Under node_features=scores, no scorer depends on these.
SECOND_STAGE_SETTINGS = frozenset(
    {"graph", "extra_edges", "max_twins", "score_channels", "layers", "heads", "max_distance", "refine"}
)


class Settings(BaseModel):
    """A preset with any values changed. ``None`` is "no limit" for a limit, else "from the data and the device"."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    preset: Literal["default", "fast", "paper"] = "default"
    encoder: Annotated[str, Field(min_length=1)] = "FacebookAI/roberta-base"
    encoder_layers: Annotated[int, Field(ge=0)] | None = None
    precision: Literal["auto", "fp32", "bf16", "int8"] = "auto"

    language: str = "en"
    line_breaks: Literal["auto", "space", "sentence"] = "auto"
    splitting: Literal["fine", "coarse"] = "fine"
    max_sentence_words: Count = 512
    section_words: Count | None = 20_000

    candidates: Literal["runs", "trees"] = "runs"
    candidate_words: Count = 6
    parser: str = "benepar_en3"
    graph: Literal["sparse", "same", "nested", "full", "none"] = "sparse"
    extra_edges: str | None = "last_word,list,similar"
    twins: Literal["loose", "exact"] = "loose"
    max_twins: Count | None = 8
    max_edges: Count = 20_000_000

    context: Literal["auto", "both", "overlap", "distance", "embedding", "none"] = "auto"
    context_encoder: Annotated[str, Field(min_length=1)] = "sentence-transformers/all-MiniLM-L6-v2"
    context_pooling: Literal["mean", "pooler"] = "mean"
    alpha: Share = 0.9
    sigma: Positive = 2.0
    block_sentences: Count | None = None
    context_sentences: Count | None = None
    context_reach: Count | None = 256
    max_tokens: Annotated[int, Field(ge=8)] = 512

    word_shapes: bool = True
    inside_words: bool = True
    span_convolution: bool | None = None
    boundary_channels: Count = 64
    span_channels: Count = 128
    node_features: Literal["scores", "vectors"] = "scores"
    score_channels: Count = 32
    layers: Count = 2
    heads: Count = 4
    max_distance: Count = 32
    bias_per_head: bool = True
    pre_norm: bool = True
    dropout: Chance = 0.1

    refine: Refine | None = None
    max_width: Count | None = None
    decoding: Literal["auto", "flat", "nested"] = "auto"
    calibration: bool = True
    threshold: Threshold | None = None
    thresholds: dict[str, Threshold] | None = None

    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    epochs: Count | None = None
    batch_tokens: Count | None = None
    encoder_learning_rate: Positive | None = None
    learning_rate: Positive | None = None
    warmup: Chance = 0.1
    weight_decay: Annotated[float, Field(ge=0)] = 0.01
    freeze_embeddings: bool = True
    attention_dropout: bool = False
    small_data: bool | None = None
    swapped_copies: Annotated[int, Field(ge=0)] | None = None
    subword_masking: Chance | None = None
    word_loss: bool | None = None
    holdout: Chance | None = None
    folds: Annotated[int, Field(ge=0)] | None = None
    freeze_scorer: bool = False
    keep_types: bool = True
    unlabelled_words: Annotated[int, Field(ge=0)] | None = 300_000
    train_section_words: Count | None = 2_000
    checkpoint_minutes: Annotated[float, Field(ge=0)] = 5.0

    matching: Literal["loose", "exact"] = "loose"
    matched_share: Annotated[float, Field(gt=0, le=1)] = 0.3
    renamed_copies: Annotated[int, Field(ge=0)] = 4

    @model_validator(mode="before")
    @classmethod
    def _fill_from_preset(cls, values: Any) -> Any:
        return {**_PRESETS.get(str(values.get("preset")), {}), **values} if isinstance(values, Mapping) else values

    @model_validator(mode="after")
    def _check_heads(self) -> Self:
        name = "score_channels" if self.node_features == "scores" else "span_channels"
        if getattr(self, name) % self.heads:
            raise ValueError(f"{name} ({getattr(self, name)}) must be a multiple of heads ({self.heads})")
        return self

    @model_validator(mode="after")
    def _check_folds(self) -> Self:
        if self.folds == 1:
            raise ValueError("folds=1 would leave nothing to train on. Give 0, or at least 2")
        return self

    @model_validator(mode="after")
    def _check_refine(self) -> Self:
        if self.refine not in (None, *self.refine_choices):
            kind = "no graph layers" if self.graph == "none" else "a graph on span vectors"
            raise ValueError(f"refine={self.refine}: a model with {kind} takes only {' or '.join(self.refine_choices)}")
        return self

    @property
    def refine_choices(self) -> tuple[Refine, ...]:
        """The values that ``refine`` may take."""
        if self.graph == "none":
            return "none", "vote"
        # Span vectors are trained together with their graph, and score poorly without it.
        return ("graph",) if self.node_features == "vectors" else ("graph", "vote", "none")

    def without_edges(self) -> Settings:
        """For building graphs whose edges nothing reads."""
        return self.model_copy(update={"graph": "none", "refine": None})


def make_settings(values: Mapping[str, Any], place: str = "settings") -> Settings:
    """Settings from values that may be strings, as a command line gives them; ``"null"`` is ``None``.

    ``thresholds.TYPE`` is one entry of ``thresholds``.

    Raises:
        SgtgeoError: A name is unknown or a value invalid; the message starts with ``place``.
    """
    values = _with_thresholds(values)
    for name in values:
        if name not in Settings.model_fields:
            near = get_close_matches(name, Settings.model_fields, n=1)
            way_out = f"Did you mean {near[0]!r}?" if near else f"There are: {', '.join(Settings.model_fields)}."
            raise SgtgeoError(f"{place}: unknown setting {name!r}. {way_out}")
    try:
        return Settings.model_validate({name: None if v == "null" else v for name, v in values.items()})
    except ValidationError as error:
        problem = error.errors()[0]
        subject = f"{'.'.join(map(str, problem['loc']))}={problem['input']!r}: " if problem["loc"] else ""
        cause = problem["msg"].removeprefix("Value error, ").replace("Input", "the value")
        hint = " No value is written null." if str(problem["input"]).lower() in ("none", "") else ""
        raise SgtgeoError(f"{place}: {subject}{cause}.{hint}") from None


def _with_thresholds(values: Mapping[str, Any]) -> dict[str, Any]:
    prefix = "thresholds."
    by_type = {name.removeprefix(prefix): value for name, value in values.items() if str(name).startswith(prefix)}
    others = {name: value for name, value in values.items() if not str(name).startswith(prefix)}
    earlier = others.get("thresholds")
    return others | (
        {"thresholds": {**(earlier if isinstance(earlier, Mapping) else {}), **by_type}} if by_type else {}
    )


def check_thresholds(thresholds: Mapping[str, float] | None, labels: Sequence[str]) -> None:
    """Refuse a threshold for a type that is not among the model's ``labels``."""
    if unknown := sorted((thresholds or {}).keys() - set(labels)):
        raise SgtgeoError(f"thresholds: the model has no type {unknown[0]!r}. It has: {', '.join(labels)}.")


def usual_encoder(settings: Settings, device_type: str) -> tuple[str, str] | None:
    """Unless one is set, the encoder that suits the device and the language, and why."""
    if "encoder" in settings.model_fields_set or settings.preset == "paper":
        return None
    is_cpu, is_english = device_type == "cpu", plain_code(settings.language) == "en"
    if settings.encoder_layers == 0:
        return _USUAL_ENCODERS[True, is_english], "only its word embeddings are used"
    larger = _USUAL_ENCODERS[False, is_english]
    on_cpu = f"it trains in minutes on a CPU. --encoder {larger} is larger and slower"
    return _USUAL_ENCODERS[is_cpu, is_english], on_cpu if is_cpu else "there is a GPU. --encoder names another"


def _read_settings(path: str | PathLike[str]) -> dict[str, Any]:
    """The checked values in a flat TOML or JSON file."""
    parse = json.loads if Path(path).suffix.lower() == ".json" else tomllib.loads
    try:
        values = parse(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SgtgeoError(f"{path}: {error.strerror}. Give the path of a TOML or JSON file.") from None
    except (ValueError, RecursionError) as error:
        raise SgtgeoError(f"{path}: {first_line(error)}. Settings are flat TOML, or JSON in a .json file.") from None
    if not isinstance(values, dict):
        raise SgtgeoError(f"{path}: expected an object of settings, not a {type(values).__name__}.")
    make_settings(values, str(path))
    return values


def choose_settings(config: str | PathLike[str] | None, values: Mapping[str, Any] | None, **named: Any) -> Settings:
    """The preset, overruled by the file ``config``, then by ``values``, then by those of ``named`` that are set."""
    named = {name: fspath(v) if isinstance(v, PathLike) else v for name, v in named.items() if v is not None}
    return make_settings({**(_read_settings(config) if config else {}), **(values or {}), **named})
