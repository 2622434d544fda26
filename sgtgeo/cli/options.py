"""Arguments and flags of the commands that build or run a model."""

from pathlib import Path
from typing import Annotated

import typer

from sgtgeo.errors import SgtgeoError

Model = Annotated[
    str,
    typer.Argument(metavar="MODEL", help="An sgtgeo model or a token classifier: a folder, or a Hugging Face Hub id."),
]
Encoder = Annotated[
    str | None, typer.Option("--encoder", metavar="NAME", help="A Hugging Face encoder's name or folder.")
]
Config = Annotated[Path | None, typer.Option("--config", metavar="FILE", help="Settings in TOML or JSON.")]
Assignments = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting. May be repeated.")
]
Trees = Annotated[
    list[Path] | None,
    typer.Option("--trees", metavar="FILE", help="Bracketed trees, for candidates=trees. May be repeated."),
]
Names = Annotated[
    Path | None, typer.Option("--names", metavar="FILE", help="Known names with their types, to mark as well.")
]
Patterns = Annotated[
    Path | None, typer.Option("--patterns", metavar="FILE", help="Types with regular expressions, to mark as well.")
]
Types = Annotated[
    str | None, typer.Option("--types", metavar="T,T", help="The types to hide. By default all, built-in ones too.")
]
Device = Annotated[
    str | None,
    typer.Option("--device", metavar="D", help="cpu, cuda, cuda:1 and so on. By default CUDA where there is one."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def assigned(assignments: list[str] | None) -> dict[str, str]:
    values = {}
    for assignment in assignments or []:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise SgtgeoError(f"--set {assignment}: no value. Write --set KEY=VALUE.")
        values[name.strip()] = value.strip()
    return values


def split_types(types: str | None) -> list[str] | None:
    return None if types is None else [name.strip() for name in types.split(",") if name.strip()]


def model_files(model: str, trees: list[Path] | None, *lists: Path | None) -> list[Path]:
    """What loading a model reads."""
    return [Path(model).expanduser(), *(trees or []), *filter(None, lists)]
