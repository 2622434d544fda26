"""``predict --ray`` on a real local Ray."""

import os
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

SMALL_PARTS = """
from sgtgeo.serving.jobs import job
job.batch_characters = lambda on_gpu: 3_000
from sgtgeo.cli import main
main()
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


def test_a_killed_actor_costs_no_document_and_the_cluster_keeps_to_itself(tiny_model, tagger, tmp_path):
    documents, out = corpus(300), tmp_path / "parts"
    sgtgeo.write(documents, tmp_path / "in.jsonl")
    with (tmp_path / "in.jsonl").open("a") as file:
        file.write("{bad\n")
    line = [sys.executable, "-c", SMALL_PARTS, "predict", tiny_model, tmp_path / "in.jsonl", "--out", out]
    line += ["--ray", "local", "--workers", "1", "--device", "cpu", "--skip-bad-records"]
    # The paths of Ray's sockets must be short.
    with (
        TemporaryDirectory() as temporary,
        subprocess.Popen(line, env=os.environ | {"RAY_TMPDIR": temporary}, stderr=subprocess.PIPE, text=True) as job,
    ):
        try:
            wait_until(lambda: job.poll() is not None or (State(out).results / "part-00001.jsonl").exists())
            assert job.poll() is None, job.stderr.read()
            cluster = psutil.Process(job.pid).children(recursive=True)
            [actor] = [process for process in cluster if title(process).startswith("ray::MapWorker")]
            actor.kill()
            written = len(list(State(out).results.glob("part-*")))
            assert {address.is_loopback for address in addresses(cluster)} == {True}
            assert [process for process in cluster if "dashboard.py" in title(process)] == []
            messages = job.stderr.read()
            assert job.wait() == 0, messages
        finally:
            job.terminate()
    assert written < len(list(out.iterdir())) - 1
    found = [(d.id, [entity.key for entity in d.entities]) for d in sgtgeo.read(out)]
    assert found == [(d.id, [entity.key for entity in d.entities]) for d in tagger.predict(documents)]
    assert "in.jsonl:301" in messages
    assert messages.endswith("warning: 1 bad record skipped.\n")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.jsonl", "parts"]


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
