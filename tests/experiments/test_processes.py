import os
import subprocess
import time

from experiments.processes import Job, Launcher


def hang(fifo):
    subprocess.Popen(["sleep", "600"], stdout=os.open(fifo, os.O_WRONLY))
    yield "started"
    time.sleep(600)


def meet(fifo, mode):
    os.close(os.open(fifo, mode))


def job(function, *arguments):
    return Job(function.__name__, f"tests.experiments.test_processes:{function.__name__}", arguments)


def test_closing_kills_a_job_with_the_processes_that_it_started(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    reader = os.open(tmp_path / "fifo", os.O_RDONLY | os.O_NONBLOCK)
    events = Launcher().run([job(hang, tmp_path / "fifo")])
    assert next(events)[1] == "started"
    events.close()
    os.set_blocking(reader, True)
    # It ends once no process holds the other end.
    assert os.read(reader, 1) == b""


def test_jobs_run_side_by_side_and_one_that_hangs_is_stopped(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    pair = [job(meet, tmp_path / "fifo", mode) for mode in (os.O_RDONLY, os.O_WRONLY)]
    assert [ended.cause for _, ended in Launcher().run(pair, at_once=2, limit=300)] == [None, None]
    assert [ended.cause for _, ended in Launcher().run(pair[:1], limit=1)] == ["it was stopped after 1 seconds."]
