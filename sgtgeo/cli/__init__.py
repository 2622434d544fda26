"""The ``sgtgeo`` command: parse arguments, call the library, print."""

import io
import logging
import signal
import sys
from importlib import import_module
from typing import Annotated

import typer

from sgtgeo import __version__
from sgtgeo.cli.command import Command
from sgtgeo.cli.libraries import collect_seldom, keep_freed_memory, share_cores
from sgtgeo.cli.terminal import MessageHandler
from sgtgeo.errors import SgtgeoError

_COMMANDS = ("demo", "train", "predict", "redact", "serve", "evaluate", "review", "score", "convert", "inspect")


def build_app() -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_before_any_command)
    for name in _COMMANDS:
        app.command(name, cls=Command)(getattr(import_module(f"sgtgeo.cli.{name}"), name))
    return app


def _print_version(asked: bool) -> None:
    if asked:
        print(f"sgtgeo {__version__}")
        raise typer.Exit


def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version and exit.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Find named entities, nested ones too, in whole documents."""


def main(arguments: list[str] | None = None) -> None:
    """Run a command and exit. A mistake gets one line on standard error and exit status 1."""
    share_cores()
    collect_seldom()
    keep_freed_memory()
    logger = logging.getLogger("sgtgeo")
    handler = MessageHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # As an exception, so that half-written files are removed on the way out.
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        build_app()(arguments, prog_name="sgtgeo")
    except (SgtgeoError, OSError, MemoryError, RuntimeError) as error:
        if (message := _explain(error)) is None:
            raise
        logger.error("%s", message)
        sys.exit(1)
    finally:
        signal.signal(signal.SIGTERM, previous)
        logger.removeHandler(handler)


def _explain(error: Exception) -> str | None:
    """One line for what the user can mend; ``None`` for a fault of ours, which keeps its traceback."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, SgtgeoError | OSError):
        return str(error)
    if isinstance(error, MemoryError) or any(sign in str(error) for sign in ("out of memory", "allocate memory")):
        return "out of memory. Lower section_words, or in training batch_tokens or train_section_words."
    return None
