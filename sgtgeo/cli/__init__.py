"""The ``sgtgeo`` command: parse arguments, call the library, print."""

import logging
import sys
from importlib import import_module

import typer

from sgtgeo.cli.terminal import MessageHandler
from sgtgeo.errors import SgtgeoError

_COMMANDS = ("demo", "train", "predict", "evaluate", "score", "convert", "inspect")


def build_app() -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback(help="Find named entities, nested ones too, in whole documents.")(lambda: None)
    for name in _COMMANDS:
        app.command(name)(getattr(import_module(f"sgtgeo.cli.{name}"), name))
    return app


def main(arguments: list[str] | None = None) -> None:
    """Run a command and exit. A mistake gets one line on standard error and exit status 1."""
    logger = logging.getLogger("sgtgeo")
    handler = MessageHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        build_app()(arguments, prog_name="sgtgeo")
    except SgtgeoError as error:
        logger.error("%s", error)
        sys.exit(1)
    except OSError as error:
        logger.error("%s", f"{error.filename}: {error.strerror}." if error.filename else error)
        sys.exit(1)
    finally:
        logger.removeHandler(handler)
