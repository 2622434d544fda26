"""Checks a GPU against the CPU, times the layer, training and tagging, and makes the results that are lacking.

python -m experiments.gpu --data CORPORA --encoder DIR --minutes N --out DIR [--device cpu]
"""

import argparse
import re
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil

from experiments.gpu import inputs
from experiments.gpu.journal import Journal
from experiments.gpu.steps import Steps
from experiments.gpu.task import Setup
from experiments.options import add_device_option, exit_on_mistake
from sgtgeo import SgtgeoError

# For starting Python, and for killing, writing and clearing up.
_SECONDS_IN_RESERVE = 10


class _OutOfTime(BaseException):
    """Not an ``Exception``, so that no library's handler takes it."""


@contextmanager
def _until(deadline: float) -> Iterator[None]:
    """Leaves its block at that reading of ``time.monotonic``, or when a scheduler says to stop."""

    def stop(*_: Any) -> None:
        raise _OutOfTime

    previous = {number: signal.signal(number, stop) for number in (signal.SIGALRM, signal.SIGTERM)}
    try:
        signal.setitimer(signal.ITIMER_REAL, max(deadline - time.monotonic(), 1e-3))
        yield
    except _OutOfTime:
        # The server that jobs are forked from may still be importing, and would hold a pipe on our output open.
        for child in psutil.Process().children():
            child.terminate()
        print("out of time. The same command goes on from here", flush=True)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        for number, handler in previous.items():
            signal.signal(number, handler)


def _parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, metavar="CORPORA", help="has a folder for each corpus")
    parser.add_argument("--encoder", type=Path, required=True, metavar="DIR", help=f"a copy of {inputs.ENCODER}")
    parser.add_argument("--minutes", type=float, required=True, metavar="N", help="it ends within this time")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="for results; it goes on from them")
    parser.add_argument("--models", type=Path, default=Path("runs"), metavar="DIR", help="for the studies' models")
    parser.add_argument("--only", type=re.compile, default="", metavar="REGEX", help="tasks, such as '^[12]' or base")
    parser.add_argument("--studies", type=Path, nargs="+", default=[], metavar="FILE", help="for step 4, in order")
    parser.add_argument("--at-once", type=int, metavar="N", help="runs that share the device in step 4")
    parser.add_argument("--commit", metavar="TEXT", help="what to record as the commit where there is no git")
    add_device_option(parser)
    parser.set_defaults(device="cuda")
    options = parser.parse_args(arguments)
    if not 0 < options.minutes < 1e6 or (options.at_once is not None and options.at_once < 1):
        parser.error("--minutes and --at-once must be positive")
    return options


@exit_on_mistake
def main(arguments: list[str] | None = None) -> int:
    """The status is 1 if anything failed. Running out of time is no failure."""
    started, options = time.monotonic(), _parse(arguments)
    if not (options.data / "bc5cdr").is_dir():
        raise SgtgeoError(f"{options.data}: it has no folder bc5cdr. Check --data.")
    with TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        scratch = Path(temporary)
        setup = Setup(scratch / "corpora", scratch, options.device)
        private = {setup.data: "CORPORA", scratch: "SCRATCH", options.encoder: "ENCODER", options.models: "MODELS"}
        private |= {Path(__file__).parents[2]: ".", Path(sys.prefix): "PYTHON"}
        journal = Journal(options.out, scratch, "cpu" if setup.small else "cuda", private)
        with _until(deadline := started + 60 * options.minutes - _SECONDS_IN_RESERVE):
            inputs.stand_in(options.encoder, scratch / "cache")
            if setup.small:
                inputs.unpack(options.data / "bc5cdr", scratch / "whole/bc5cdr")
                inputs.cut(scratch / "whole", setup.data)
            else:
                inputs.unpack(options.data, setup.data)
            Steps(setup, journal, options).run(deadline)
        journal.export()
    return int(journal.failed)


if __name__ == "__main__":
    sys.exit(main())
