"""Other libraries: whether they are there, and what they print."""

import logging
import sys
from importlib.util import find_spec

from sgtgeo.cli.terminal import MessageHandler
from sgtgeo.errors import SgtgeoError


def require(extra: str, purpose: str, *modules: str) -> None:
    """Refuse in one line if a module of an extra is not installed."""
    for module in modules:
        if find_spec(module) is None:
            raise SgtgeoError(f"{purpose} needs {module}. Install sgtgeo with its extra {extra}.")


def set_up_process() -> None:
    """Make a process that loads a model, such as a worker, print as the command does."""
    logger = logging.getLogger("sgtgeo")
    if not logger.handlers:
        logger.addHandler(MessageHandler())
    quiet_libraries()


def quiet_libraries() -> None:
    """Keep transformers' reports on unused weights out of the output, and its bars out of log files."""
    from huggingface_hub.utils import logging as hub_logging
    from transformers.utils import logging as transformers_logging

    transformers_logging.set_verbosity_error()
    hub_logging.set_verbosity_error()
    if not sys.stderr.isatty():
        transformers_logging.disable_progress_bar()
