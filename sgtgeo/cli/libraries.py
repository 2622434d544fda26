"""What other libraries print."""

import sys


def quiet_libraries() -> None:
    """Keep transformers' reports on unused weights out of the output, and its bars out of log files."""
    from huggingface_hub.utils import logging as hub_logging
    from transformers.utils import logging

    logging.set_verbosity_error()
    hub_logging.set_verbosity_error()
    if not sys.stderr.isatty():
        logging.disable_progress_bar()
