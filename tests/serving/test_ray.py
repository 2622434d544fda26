"""``predict --ray`` on a real local Ray."""

import os
import re
import subprocess
import sys
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest

import sgtgeo
from sgtgeo.serving.jobs.state import State
from tests.serving.client import wait_until
from tests.tiny import corpus

# One cluster serves every job, since it takes long to start.
JOBS = """
import os, sys
from sgtgeo.serving.jobs import job
job.batch_characters = lambda on_gpu: 3_000
from sgtgeo.cli import main
from sgtgeo.serving.jobs import on_ray, ray_cluster
from contextlib import nullcontext
from threading import Timer

def predict(out, *flags):
    try:
        main(["predict", *sys.argv[1:], "--out", out, "--ray", "auto", "--skip-bad-records", "--resume", *flags])
    except SystemExit as exit:
        print("status", exit.code, file=sys.stderr)

class Dying:
    def load(self, *_): pass
    def write(self, part): os._exit(1)

with ray_cluster.connected("local"):
    import ray
    on_ray.connected = lambda _: nullcontext()
    # To a job, cores that are all taken and then set free are a cluster that grows from nothing.
    taken = ray.util.placement_group([{"CPU": ray.cluster_resources()["CPU"]}])
    assert taken.wait(300)
    Timer(1, ray.util.remove_placement_group, [taken]).start()
    for _ in range(2):
        predict("parts", "--workers", "1", "--device", "cpu")
    on_ray._Actor = Dying
    predict("deadly", "--workers", "1", "--device", "cpu")
    on_ray._MINUTES_TO_START = 0.01
    predict("no room", "--device", "cuda")
"""


def title(process):
    with suppress(psutil.Error):
        return " ".join(process.cmdline())
    return ""


def addresses(processes):
    found = set()
    for process in processes:
        with suppress(psutil.Error):
            found |= {ip_address(end.ip) for c in process.net_connections() for end in (c.laddr, c.raddr) if end}
    return {getattr(address, "ipv4_mapped", None) or address for address in found}


def test_jobs_on_a_cluster_that_keeps_to_itself_and_whose_actors_die_or_never_start(tiny_model, tagger, tmp_path):
    documents, out = corpus(300), tmp_path / "parts"
    sgtgeo.write(documents, tmp_path / "in.jsonl")
    with (tmp_path / "in.jsonl").open("a") as file:
        file.write("{bad\n")
    line = [sys.executable, "-c", JOBS, tiny_model, "in.jsonl"]
    environment = os.environ | {"PYTHONPATH": str(Path(sgtgeo.__file__).parents[1]), "CUDA_VISIBLE_DEVICES": ""}
    # The paths of Ray's sockets must be short.
    with (
        TemporaryDirectory() as temporary,
        subprocess.Popen(
            line, cwd=tmp_path, env=environment | {"RAY_TMPDIR": temporary}, stderr=subprocess.PIPE, text=True
        ) as job,
    ):
        try:
            wait_until(lambda: job.poll() is not None or (State(out).results / "part-00001.jsonl").exists())
            assert job.poll() is None, job.stderr.read()
            cluster = psutil.Process(job.pid).children(recursive=True)
            [actor] = [process for process in cluster if title(process).startswith("ray::_Actor")]
            actor.kill()
            written = len(list(State(out).results.glob("part-*")))
            assert {address.is_loopback for address in addresses(cluster)} == {True}
            # The effect of the patch: this is the process that would ask the clouds' metadata services.
            assert [process for process in cluster if "dashboard.py" in title(process)] == []
            messages = job.stderr.read()
            assert job.wait() == 0, messages
        finally:
            job.terminate()
    assert written < len(list(out.iterdir())) - 1
    found = [(d.id, [entity.key for entity in d.entities]) for d in sgtgeo.read(out)]
    assert found == [(d.id, [entity.key for entity in d.entities]) for d in tagger.predict(documents)]
    assert {document.label_source for document in sgtgeo.read(out)} == {"model"}
    first, again, deadly, no_room, _ = re.split(r"(?<=status \d\n)", messages)
    assert first.count("in.jsonl:301") == 1
    assert first.endswith("warning: 1 bad record skipped.\nstatus 0\n")
    assert again == "parts: this job is finished already\nstatus 0\n"
    assert "error: actors died 3 times from document 'd0' on" in deadly
    assert no_room.startswith("the cluster has no GPU yet")
    assert "error: no actor has started in 0.01 minutes" in no_room
    assert sorted(path.name for path in tmp_path.iterdir()) == [State(out).folder.name, "in.jsonl", "parts"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "--ray can't work on a pipe"),
        ("--out parts --to csv", "jsonl or parquet parts"),
        ("--out mine --overwrite", "holds other files than parts"),
    ],
)
def test_mistakes_are_refused_before_ray_starts(command, tiny_model, flags, message):
    sgtgeo.write(corpus(1), "in.jsonl")
    Path("mine").mkdir()
    Path("mine/thesis.txt").touch()
    status, _, messages = command("predict", tiny_model, "in.jsonl", "--ray", "local", *flags.split())
    assert (status, messages.count("\n")) == (1, 1)
    assert message in messages


def test_without_ray_one_line_says_what_to_install(command, tiny_model, monkeypatch):
    sgtgeo.write(corpus(1), "in.jsonl")
    monkeypatch.setitem(sys.modules, "ray", None)
    messages = command("predict", tiny_model, "in.jsonl", "--ray", "local", "--out", "parts")[2]
    assert messages == "error: --ray needs ray. Install sgtgeo with its extra ray.\n"
