"""A study's TOML file, and the runs that it stands for. docs/experiments.md has the format."""

import hashlib
import json
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError

from experiments.corpora import Draw
from experiments.revisions import revision_of
from experiments.systems import MODULES, load_system, trainer_of
from sgtgeo import SgtgeoError

Layer = dict[str, Any]

_LISTS = ("seeds", "only_on")
_OF_DISTANT_SUPERVISION = ("matching", "matched_share", "renamed_copies")


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid")

    title: str
    table: int | None = None
    baseline: str | None = None
    every: Layer = {}
    corpora: Annotated[dict[Annotated[str, Field(pattern=r"^\w[\w.-]*$")], Layer], Field(min_length=1)]
    arms: Annotated[dict[str, Layer], Field(min_length=1)]


class _Choices(BaseModel):
    """The keys of a layer that are not the system's settings."""

    model_config = ConfigDict(extra="allow")

    system: Annotated[str, Field(pattern=r"^\w+(\.\w+)*$")] = "sgtgeo"
    supervision: Literal["full", "distant", "partial"] = "full"
    documents: PositiveInt | None = None
    bare_text: bool = False
    seeds: Annotated[list[int], Field(min_length=1)] = [0]
    gold_trees: bool = False
    score_test: bool = True
    only_on: list[str] | None = None


@dataclass(frozen=True)
class Run:
    """One training run.

    Attributes:
        id: The same in every study that has this run, and unchanged when a preset is retuned.
        model: The ``id`` of the run that trains its model, which is mostly its own.
        settings: All of the system's, the seed among them.
    """

    id: str
    model: str
    corpus: str
    arm: str
    system: str
    supervision: str
    seed: int
    gold_trees: bool
    score_test: bool
    settings: dict[str, Any]
    draw: Draw | None = None

    @property
    def revision(self) -> str:
        return revision_of(self.system, self.settings, self.draw is not None)


@dataclass(frozen=True)
class Study:
    """``table`` is the paper's. Every arm is compared with ``baseline``, and the first one in Figure 3 too."""

    name: str
    title: str
    table: int | None
    baseline: str | None
    runs: list[Run]


def read_study(path: Path, overrides: Mapping[str, Any] | None = None, seeds: Sequence[int] = ()) -> Study:
    try:
        content = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise SgtgeoError(f"{path}: {getattr(error, 'strerror', None) or error}.") from None
    return make_study(content, f"{path.resolve().parent.name}-{path.stem}", str(path), overrides, seeds)


def make_study(
    content: Mapping[str, Any],
    name: str,
    place: str,
    overrides: Mapping[str, Any] | None = None,
    seeds: Sequence[int] = (),
) -> Study:
    """All arms of one seed come before the next seed, so that a study that is cut short is still a fair table.

    Args:
        overrides: Values that overrule the file's in every run.
        seeds: These instead of the file's.
    """
    runs, names = [], set()
    try:
        file = _File.model_validate(content)
        for corpus, of_corpus in file.corpora.items():
            for written, of_arm in file.arms.items():
                layer = {**file.every, **of_corpus, **of_arm, **(overrides or {})}
                for arm, values in _grid(written, layer, place):
                    choices = _Choices.model_validate(values)
                    if unknown := set(choices.only_on or ()) - file.corpora.keys():
                        raise SgtgeoError(f"{place}: arm {arm!r} is only_on {min(unknown)!r}, which is no corpus here.")
                    names.add(arm)
                    if choices.only_on is None or corpus in choices.only_on:
                        for turn, seed in enumerate(seeds or choices.seeds):
                            runs.append((turn, _run(corpus, arm, choices, seed, f"{place}, arm {arm!r}")))
    except ValidationError as error:
        problem = error.errors()[0]
        raise SgtgeoError(f"{place}: {'.'.join(map(str, problem['loc']))}: {problem['msg']}.") from None
    if file.baseline not in (None, *names):
        raise SgtgeoError(f"{place}: baseline is {file.baseline!r}, which is no arm. There are: {sorted(names)}.")
    ordered = [run for _, run in sorted(runs, key=lambda pair: pair[0])]
    return Study(name, file.title, file.table, file.baseline, ordered)


def _grid(arm: str, layer: Layer, place: str) -> Iterator[tuple[str, Layer]]:
    """An arm for each combination of the values that are lists, named after them."""
    lists = {key: values for key, values in layer.items() if isinstance(values, list) and key not in _LISTS}
    for key, values in lists.items():
        if not values:
            raise SgtgeoError(f"{place}, arm {arm!r}: {key} is an empty list. Give it at least one value.")
    for combination in product(*lists.values()):
        point = dict(zip(lists, combination, strict=True))
        yield ", ".join([arm, *(f"{key}={value}" for key, value in point.items())]), layer | point


def _run(corpus: str, arm: str, choices: _Choices, seed: int, place: str) -> Run:
    system, values = load_system(trainer_of(choices.system), place), choices.model_extra or {}
    if "seed" in values:
        raise SgtgeoError(f"{place}: give seeds, a list, instead of seed.")
    if choices.supervision == "distant" and trainer_of(choices.system) in MODULES.keys() - {"sgtgeo", "dictionary"}:
        raise SgtgeoError(f"{place}: {choices.system} can't be distantly supervised.")
    draw, is_partial = None, choices.supervision == "partial"
    if choices.documents and choices.supervision != "distant":
        draw = Draw(choices.documents, choices.bare_text, is_partial, seed)
    elif choices.documents or choices.bare_text or is_partial:
        raise SgtgeoError(f"{place}: bare_text and partial need documents, and distant supervision takes none of them.")
    # As runs.csv will give them back, with lists for tuples.
    settings = json.loads(json.dumps(system.resolve({**values, "seed": seed}, place)))
    if choices.supervision == "full":
        settings = {name: value for name, value in settings.items() if name not in _OF_DISTANT_SUPERVISION}
    gold_trees = choices.gold_trees and settings.get("candidates") == "trees"
    usual = system.resolve({"preset": settings["preset"]} if "preset" in settings else {}, place)
    changed = {name: value for name, value in settings.items() if value != usual.get(name) and name != "seed"}
    drawn = [draw.documents, draw.bare_text] if draw else []
    identity = json.dumps([choices.supervision, gold_trees, settings.get("preset"), changed, *drawn], sort_keys=True)
    digest, name = hashlib.sha256(identity.encode()).hexdigest()[:8], choices.system
    id, model = (f"{corpus}-{owner}-{digest}-{seed}" for owner in (name, trainer_of(name)))
    return Run(id, model, corpus, arm, name, choices.supervision, seed, gold_trees, choices.score_test, settings, draw)
