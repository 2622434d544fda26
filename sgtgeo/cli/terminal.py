"""Printing. Users' text reaches the terminal as text, never as markup or control codes."""

import logging
import re
import sys

from rich.console import Console

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: str) -> str:
    """``text`` on one line, with its control characters spelled out."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def results() -> Console:
    """The console on standard output."""
    return Console(markup=False, emoji=False, highlight=False)


class MessageHandler(logging.Handler):
    """Prints each log record as one line on standard error."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        print(prefix + visible(record.getMessage()), file=sys.stderr)
