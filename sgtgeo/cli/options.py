"""Arguments and flags of the commands that build or run a model."""

from pathlib import Path
from typing import Annotated

import typer

from sgtgeo.errors import SgtgeoError

Model = Annotated[str, typer.Argument(metavar="MODEL", help="A model folder, or a Hugging Face Hub id.")]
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
Html = Annotated[
    Path | None, typer.Option("--html", metavar="PATH", help="Also write a page of gold against predicted.")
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


def check_output(flag: str, output: Path | None, inputs: list[Path]) -> None:
    """Refuse, before any work, a result that has nowhere to go or would replace an input."""
    if output is None:
        return
    if not output.parent.is_dir():
        raise SgtgeoError(f"{output}: its folder does not exist. Make it, or choose another {flag}.")
    if output.is_dir() and flag == "--html":
        raise SgtgeoError(f"{output}: this is a folder. Give {flag} the name of a file.")
    if output.is_file():
        places = [output, *output.resolve().parents]
        if any(path.exists() and path.samefile(place) for path in inputs for place in places):
            raise SgtgeoError(f"{output}: the result would replace this input. Choose another {flag}.")
