"""``predict --ray`` on a real local Ray."""

import json
import os
import re
import subprocess
import sys
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil
import pytest

import sgtgeo
from sgtgeo import Document
from sgtgeo.formats.plumbing.buckets import Url
from sgtgeo.serving.jobs.state import State
from tests.serving.client import wait_until
from tests.serving.storage import upload
from tests.tiny import corpus

# One cluster serves every job, since it is slow to start. Its owner says how to join, and runs each line of its input.
OWNER = """
import json, os, sys
from sgtgeo.serving.jobs.ray_cluster import connected

with connected("local"):
    import ray
    from ray.util import placement_group, remove_placement_group
    print(json.dumps({**os.environ, "RAY_ADDRESS": ray.get_runtime_context().gcs_address}), flush=True)
    for line in sys.stdin:
        print(eval(line), flush=True)
"""
# Each job has a process to itself, as a user's has.
DRIVER = """
import os, sys, time
from sgtgeo.serving.jobs import job
job.batch_characters = lambda on_gpu: 3_000
from sgtgeo.cli import main
from sgtgeo.serving.jobs import on_ray, ray_readers

def run(arguments, **patches):
    vars(on_ray).update(patches)
    main([*arguments.split(), "--ray", "auto"])

class Dying:
    def load(self, *_): pass
    def write(self, part): os._exit(1)

class Interrupted(on_ray.Progress):
    def add(self, counts): raise KeyboardInterrupt

class Copying:
    def load(self, *_): pass
    def write(self, part):
        on_ray.write(on_ray.pickle.loads(part.documents), part.path)
        return 0, [], []

class Changing(ray_readers.Readers):
    def parts(self, *arguments):
        os.replace("changed.jsonl", "in.jsonl")
        return super().parts(*arguments)

class Deadly(ray_readers.Readers):
    def scan(self, count): list(ray_readers._in_parallel(os._exit, [1], count, in_order=True))

def meet(item):
    folder, name = item
    open(os.path.join(folder, name), "w").close()
    for _ in range(3_000):
        if len(os.listdir(folder)) == 2:
            return [os.getpid()]
        time.sleep(0.1)
    return []
"""
ONE = "--workers 1 --device cpu"


class Cluster(NamedTuple):
    owner: subprocess.Popen
    environment: dict

    def ask(self, code):
        print(code, file=self.owner.stdin, flush=True)
        return self.owner.stdout.readline().strip()

    def start(self, code):
        line = [sys.executable, "-c", DRIVER + code]
        return subprocess.Popen(line, env=self.environment, stderr=subprocess.PIPE, text=True)

    def run(self, arguments, patches=""):
        return outcome(self.start(f"run({arguments!r}, {patches})"))


def outcome(driver):
    """Its messages, with its status as the last line."""
    try:
        return f"{driver.communicate(timeout=600)[1]}status {driver.returncode}\n"
    finally:
        driver.kill()


@pytest.fixture(scope="module")
def cluster(s3):
    environment = os.environ | {"PYTHONPATH": str(Path(sgtgeo.__file__).parents[1]), "CUDA_VISIBLE_DEVICES": ""}
    # The paths of Ray's sockets must be short.
    with TemporaryDirectory() as temporary:
        # At their usual priority, Ray's workers would get next to no time beside other tests.
        environment |= {"RAY_TMPDIR": temporary, "RAY_worker_niceness": "0"}
        line, pipes = [sys.executable, "-c", OWNER], {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(line, env=environment, text=True, **pipes) as owner:
            try:
                yield Cluster(owner, json.loads(owner.stdout.readline()))
                owner.communicate(timeout=120)
            finally:
                owner.terminate()


def write_corpus(folder):
    """Large files, small ones, two of one name, and what a job warns of. No document has an id."""
    documents = [Document(document.text, meta={"row": row}) for row, document in enumerate(corpus(300))]
    for name, share in {"2/x.jsonl": documents[:200], "10/x.parquet": documents[200:290]}.items():
        Path(folder, name).parent.mkdir(parents=True)
        sgtgeo.write(share, Path(folder, name))
    for number, document in enumerate(documents[290:]):
        Path(folder, f"note {number}.txt").write_text(document.text)
    Path(folder, "README").touch()
    with Path(folder, "2/x.jsonl").open("a") as file:
        file.write("{bad\n")


def found(source):
    return [(d.id, d.text, d.label_source, d.meta.get("row"), [e.key for e in d.entities]) for d in sgtgeo.read(source)]


def warnings(messages):
    return sorted(line for line in messages.splitlines() if line.startswith(("warning", "error")))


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


def test_a_cluster_keeps_to_itself_outlives_an_actor_and_does_as_a_local_job(cluster, command, tiny_model):
    write_corpus("in")
    job, results = f"predict {tiny_model} in {ONE} --skip-bad-records --resume", State(Path("parts")).results
    # To a job, cores that are all taken and then set free are a cluster that grows from nothing.
    assert cluster.ask("(taken := placement_group([{'CPU': ray.cluster_resources()['CPU']}])).wait(300)") == "True"
    driver = cluster.start(f"run('{job} --out parts')")
    wait_until(lambda: driver.poll() is not None or results.exists())
    cluster.ask("remove_placement_group(taken)")
    wait_until(lambda: driver.poll() is not None or any(results.glob("*.jsonl")))
    assert driver.poll() is None, outcome(driver)
    processes = [psutil.Process(driver.pid), *psutil.Process(cluster.owner.pid).children(recursive=True)]
    [actor] = [process for process in processes if title(process).startswith("ray::_Actor")]
    actor.kill()
    written = len(list(results.glob("*.jsonl")))
    assert {address.is_loopback for address in addresses(processes)} == {True}
    # The effect of the patch: this is the process that would ask the clouds' metadata services.
    assert [process for process in processes if "dashboard.py" in title(process)] == []
    messages = outcome(driver)
    assert messages.endswith("warning: 1 bad record skipped.\nstatus 0\n")
    assert warnings(messages) == warnings(command(*job.split(), "--out", "local.jsonl")[2])
    assert found("parts") == found("local.jsonl")
    parts = sorted(path.name for path in Path("parts").iterdir())
    assert parts == [f"part-{number:05}.jsonl" for number in range(len(parts))]
    assert written < len(parts) - 1
    assert [path.name for path in results.parent.rglob("*") if path.name != "lock"] == ["done.json"]
    assert cluster.run(f"{job} --out parts").endswith("parts: this job is finished already\nstatus 0\n")


def test_a_bad_record_stops_a_job_as_it_does_a_local_one(cluster, command, tiny_model):
    write_corpus("in")
    job = f"predict {tiny_model} in {ONE}"
    assert cluster.run(f"{job} --out parts") == command(*job.split(), "--out", "local.jsonl")[2] + "status 1\n"


def test_files_are_read_at_the_same_time(cluster, command):
    readers = "set(ray_readers._in_parallel(meet, [(os.getcwd(), name) for name in 'ab'], 2, in_order=True))"
    assert outcome(cluster.start(f"with on_ray.connected('auto'): sys.exit(10 + len({readers}))")) == "status 12\n"


def test_readers_and_actors_that_die_or_never_start_end_the_job(cluster, command, tiny_model):
    sgtgeo.write(corpus(3), "in.jsonl")
    job = f"predict {tiny_model} in.jsonl --out parts"
    assert "error: actors died 3 times from document 'd0' on" in cluster.run(f"{job} {ONE}", "_Actor=Dying")
    assert "error: a reader was lost" in cluster.run(f"{job} {ONE}", "Readers=Deadly")
    messages = cluster.run(f"{job} --device cuda", "_MINUTES_TO_START=0.01")
    assert messages.startswith("the cluster has no GPU yet")
    assert "error: no actor has started in 0.01 minutes" in messages
    assert os.listdir() == ["in.jsonl"]  # noqa: PTH208


def test_parts_of_an_input_that_changed_are_not_kept_once_it_is_put_back(cluster, command, tiny_model):
    sgtgeo.write(corpus(90), "in.jsonl")
    sgtgeo.write(corpus(90, seed=1), "changed.jsonl")
    job = f"predict {tiny_model} in.jsonl --out parts --resume {ONE}"
    messages = cluster.run(job, "_Actor=Copying, Readers=Changing")
    assert "with --resume\nerror: in.jsonl: the input changed while the job ran" in messages
    assert "began with another input" in cluster.run(job)
    sgtgeo.write(corpus(90), "in.jsonl")
    assert cluster.run(job, "_Actor=Copying").endswith("status 0\n")
    assert [document.text for document in sgtgeo.read("parts")] == [document.text for document in corpus(90)]


def test_a_job_from_and_to_object_storage_resumes_and_does_as_a_local_job(cluster, bucket, command, tiny_model):
    from pyarrow.fs import FileSelector

    write_corpus("people")
    flags, out = f"--skip-bad-records --keep row --to parquet {ONE}", "s3://corpus/jobs/tagged"
    job = f"redact {tiny_model} {upload('people', 'people')} {flags} --out {out}"
    assert cluster.run(job, "Progress=Interrupted").endswith("with --resume\nstatus 130\n")
    assert not Url(out).exists()
    assert "Pass --resume to go on" in cluster.run(job)
    messages = cluster.run(f"{job} --resume")
    assert ("going on after" in messages, "people" in messages, messages[-9:]) == (True, False, "status 0\n")
    assert warnings(messages) == warnings(
        command("redact", tiny_model, "people", *flags.split(), "--out", "a.parquet")[2]
    )
    assert found(out) == found("a.parquet")
    left = [
        file.base_name for file in bucket.get_file_info(FileSelector("corpus/jobs", recursive=True)) if file.is_file
    ]
    assert [name for name in left if not re.fullmatch(r"part-\d{5}\.parquet", name)] == ["done.json"]
    assert "finished already" in cluster.run(f"{job} --resume")
    assert "this exists" in cluster.run(job)

    sgtgeo.write(corpus(2), "two.jsonl")
    job = f"predict {tiny_model} two.jsonl --out {out} --to parquet {ONE} --resume"
    assert "ended with another input" in cluster.run(job)
    State(Url(out)).receipt.unlink()
    assert "is not the job's result, and was not replaced" in cluster.run(job, "_Actor=Copying")
    assert found(out) == found("a.parquet")
    assert cluster.run(f"{job} --overwrite").endswith("status 0\n")
    assert [document.id for document in sgtgeo.read(out)] == ["d0", "d1"]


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
