"""What the scripts' command lines share."""

import argparse
import functools
import re
import sys
from collections.abc import Callable
from pathlib import Path

from experiments.store import OWN_RESULTS
from experiments.study import Study, read_study
from sgtgeo import SgtgeoError
from sgtgeo.cli.options import assigned
from sgtgeo.cli.terminal import visible

Main = Callable[[list[str] | None], int]


def add_override_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--set", action="append", metavar="KEY=VALUE", help="change a setting in every run")
    parser.add_argument("--seeds", type=int, nargs="+", default=(), metavar="N")


def add_device_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", type=_device, metavar="D", help="cpu, cuda or cuda:N")


def _device(text: str) -> str:
    if not re.fullmatch(r"cpu|cuda(:\d+)?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not cpu, cuda or cuda:N")
    return text


def add_study_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("studies", type=Path, nargs="+", metavar="STUDY")
    parser.add_argument("--results", type=Path, default=OWN_RESULTS, help=f"has runs.csv (default: {OWN_RESULTS})")
    add_override_options(parser)


def read_studies(options: argparse.Namespace) -> list[Study]:
    return [read_study(path, assigned(options.set), options.seeds) for path in options.studies]


def exit_on_mistake(main: Main) -> Callable[..., int]:
    """A mistake gets one line and status 1."""

    @functools.wraps(main)
    def guarded(arguments: list[str] | None = None) -> int:
        try:
            return main(arguments)
        except (SgtgeoError, OSError) as error:
            print(f"error: {visible(str(error))}", file=sys.stderr)
            return 1

    return guarded
