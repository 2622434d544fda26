import os
import signal
from contextlib import closing
from functools import partial

import pytest

from sgtgeo.pool import Worker, WorkerLost


def test_a_worker_outlasts_the_signals_that_come_while_it_starts():
    with closing(Worker(partial(map, abs), "spawn")) as worker:
        for stop in (signal.SIGINT, signal.SIGTERM):
            os.kill(worker.process.pid, stop)
        assert worker(-3) == 3


def test_an_exception_arrives_with_its_place_and_ends_the_worker():
    with closing(Worker(partial(map, abs), "spawn")) as worker:
        with pytest.raises(TypeError, match="In a worker process"):
            worker("three")
        with pytest.raises(WorkerLost):
            worker(-3)
