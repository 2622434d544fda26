"""``predict`` as a job: kills, changes, bad records and workers."""

import multiprocessing
import os
import shutil
import signal
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch

import sgtgeo
from sgtgeo import Document, Tagger
from sgtgeo.cli import libraries, main
from sgtgeo.serving.jobs import local
from sgtgeo.serving.jobs.journal import Journal
from sgtgeo.serving.jobs.progress import Counts, Progress
from sgtgeo.serving.jobs.source import Summary
from sgtgeo.serving.jobs.state import State
from sgtgeo.serving.replicas import LocalReplica
from sgtgeo.serving.spec import ModelSpec
from tests.serving.refusal import DENSE, LISTS_EDGES
from tests.tiny import corpus

DOCUMENTS = [replace(document, meta={"row": number}) for number, document in enumerate(corpus(24, seed=5))]


@pytest.fixture
def predict(command, tiny_model, monkeypatch):
    """Tags ``in.jsonl``, in batches of about three documents."""
    monkeypatch.setattr(local, "batch_characters", lambda on_gpu: 650)
    sgtgeo.write(DOCUMENTS, "in.jsonl")
    return lambda flags, model=tiny_model: command("predict", model, "in.jsonl", "--device", "cpu", *flags.split())


@pytest.fixture
def interrupted(predict, monkeypatch):
    """Runs ``predict`` with Ctrl-C in its third batch."""

    def interrupted(flags, **model):
        tag, calls = LocalReplica.tag, iter(range(2))
        with monkeypatch.context() as patch:
            patch.setattr(LocalReplica, "tag", lambda *a: tag(*a) if next(calls, None) is not None else ctrl_c())
            status, _, messages = predict(flags, **model)
        assert status == 130
        assert "run the same command with --resume" in messages

    def ctrl_c():
        raise KeyboardInterrupt

    return interrupted


def names():
    return sorted(path.name for path in Path().iterdir())


def keys(path):
    return [(d.id, d.meta, [entity.key for entity in d.entities]) for d in sgtgeo.read(path)]


@pytest.mark.parametrize("suffix", ["html.gz", "parquet"])
def test_a_job_killed_at_three_points_ends_with_the_same_bytes(predict, tiny_model, suffix):
    def run(out, batches=None, cut=0):
        """In a process that is killed once it has added ``batches`` to the journal, the last short of ``cut`` bytes."""

        def add(journal, batch, results, add=Journal.add, added=[]):  # noqa: B006
            add(journal, batch, results)
            with Path(f"{out}.log").open("a") as log:
                print(*(document.id for document in batch), file=log)
            added.append(batch)
            if len(added) == batches or (batches == "all" and batch[-1].id == DOCUMENTS[-1].id):
                path = State(Path(out)).results / "journal"
                os.truncate(path, path.stat().st_size - cut)
                os.kill(os.getpid(), signal.SIGKILL)

        def work():
            torch.set_num_threads(1)
            Journal.add = add
            main(["predict", str(tiny_model), "in.jsonl", "--device", "cpu", "--out", out, "--resume"])

        process = multiprocessing.get_context("fork").Process(target=work)
        process.start()
        process.join()
        assert (process.exitcode, Path(out).exists()) == ((-signal.SIGKILL, False) if batches else (0, True))

    whole, broken = f"whole.{suffix}", f"broken.{suffix}"
    run(whole)
    run(broken, 1)
    run(broken, 3, cut=9)
    run(broken, "all")
    run(broken)
    assert Path(broken).read_bytes() == Path(whole).read_bytes()
    # Only the batch whose line was torn is tagged twice.
    batches = Path(f"{whole}.log").read_text().splitlines()
    assert Path(f"{broken}.log").read_text().splitlines() == batches[:4] + batches[3:]
    left = {path.name for path in Path().rglob("*") if path.is_file()}
    assert left - {"lock"} == {broken, f"{broken}.log", "in.jsonl", whole, f"{whole}.log", "done.json"}


def test_resume_refuses_whatever_would_change_the_results(predict, interrupted, tiny_model, tagger):
    model = shutil.copytree(tiny_model, "model")
    interrupted("--out out.jsonl", model=model)
    assert "Pass --resume to go on" in predict("--out out.jsonl")[2]
    assert "another --set" in predict("--out out.jsonl --resume --set threshold=0.9")[2]
    assert "another kind of output" in predict("--out out.jsonl --resume --to html")[2]
    Tagger.from_pretrained(model, settings={"threshold": 0.123}).save_pretrained(model)
    assert "another model" in predict("--out out.jsonl --resume", model)[2]
    for changed in (
        [*DOCUMENTS, Document("More.")],
        DOCUMENTS[::-1],
        [*DOCUMENTS[:-1], replace(DOCUMENTS[-1], meta={})],
    ):
        sgtgeo.write(changed, "in.jsonl")
        status, _, message = predict("--out out.jsonl --resume")
        assert (status, message.count("\n")) == (1, 1)
        assert "another input" in message

    sgtgeo.write(DOCUMENTS, "in.jsonl")
    status, _, messages = predict("--out out.jsonl --resume --overwrite")
    assert (status, "going on after" in messages) == (0, True)
    sgtgeo.write(tagger.predict(DOCUMENTS), "expected.jsonl")
    assert keys("out.jsonl") == keys("expected.jsonl")


@pytest.mark.parametrize("out", ["--out out.jsonl", "--out out --to brat"])
def test_resume_after_success_succeeds_and_replaces_nothing(predict, monkeypatch, out):
    path = Path(out.split()[1])
    assert (predict(out)[0], names()) == (0, ["in.jsonl", path.name])
    inode = path.stat().st_ino
    assert predict(f"{out} --resume")[0] == 0
    monkeypatch.setattr(ModelSpec, "load", lambda *_: pytest.fail("it would tag again"))
    assert predict(f"{out} --resume")[::2] == (0, f"{path}: this job is finished already\n")
    assert "ended with another --set" in predict(f"{out} --resume --set threshold=0.9")[2]
    assert path.stat().st_ino == inode
    next(path.glob("*.ann"), path).write_text("corrected by hand")
    assert "ended with another output" in predict(f"{out} --resume")[2]


def test_resume_does_not_take_another_file_for_its_own(predict):
    Path("out.jsonl").write_text("a week's work")
    assert (predict("--out out.jsonl --resume")[0], Path("out.jsonl").read_text()) == (1, "a week's work")
    assert predict("--out out.jsonl --resume --overwrite")[0] == 0
    assert len(keys("out.jsonl")) == len(DOCUMENTS)


@pytest.mark.parametrize("out", ["--out out.jsonl", ""])
def test_an_input_that_shrinks_is_an_error(predict, monkeypatch, out):
    sgtgeo.write(corpus(9), "in.jsonl")

    def load(*arguments, load=ModelSpec.load):
        sgtgeo.write(corpus(7), "in.jsonl")
        return load(*arguments)

    monkeypatch.setattr(ModelSpec, "load", load)
    status, _, messages = predict(out)
    assert (status, Path("out.jsonl").exists()) == (1, False)
    assert "the input changed while the job ran: it had 9 documents, and 7 were read" in messages


def test_output_without_entities_is_still_the_model_s(predict):
    sgtgeo.write([Document("Nothing else happened.")], "in.jsonl")
    assert predict("--out out.jsonl")[0] == 0
    assert {(len(d.entities), d.label_source) for d in sgtgeo.read("out.jsonl")} == {(0, "model")}


def test_a_machine_without_the_driver_s_cache_finds_a_hub_model_in_its_own(tiny_model, tmp_path, monkeypatch, tagger):
    for machine in ("driver", "node"):
        repository = tmp_path / machine / "models--someone--tagger"
        shutil.copytree(tiny_model, repository / "snapshots" / ("0" * 40))
        (repository / "refs").mkdir()
        (repository / "refs/main").write_text("0" * 40)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "driver"))
    spec = ModelSpec.of("someone/tagger", device="cpu")
    shutil.rmtree(tmp_path / "driver")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "node"))
    assert spec.load().labels == tagger.labels


def test_overwrite_starts_again(predict, interrupted):
    interrupted("--out out.jsonl")
    assert predict("--out out.jsonl --overwrite --set threshold=0.999999")[0] == 0
    assert Path("out.jsonl").read_text() == predict("--set threshold=0.999999")[1]


def test_a_journal_of_other_texts_is_not_trusted(tmp_path):
    journal, entities = Journal(tmp_path / "journal"), [[sgtgeo.Entity(0, 1, "X", score=0.1)]]
    for text in "abc":
        journal.add([Document(text)], entities)
    documents = map(Document, "axc")
    assert list(journal.replay(documents)) == [([Document("a")], entities)]
    assert [document.text for document in (*journal.unmatched, *documents)] == ["x", "c"]


def test_two_jobs_do_not_share_an_output(predict, monkeypatch):
    second = []
    monkeypatch.setattr(Journal, "add", lambda *_: second or second.append(predict("--out out.jsonl --overwrite")))
    assert (predict("--out out.jsonl")[0], len(keys("out.jsonl"))) == (0, len(DOCUMENTS))
    assert "another job is writing this" in second[0][2]


def test_a_pipe_cannot_be_resumed(predict):
    assert "--resume can't work on a pipe" in predict("--resume")[2]


@pytest.mark.parametrize("out", ["--out out.jsonl", ""])
def test_bad_records_stop_a_job_or_are_each_named_once(predict, out):
    expected = predict("")[1]
    lines = Path("in.jsonl").read_text().splitlines()
    lines[10:10] = ['{"text": "cut sh']
    lines[20:20] = ['{"text": ["a"]}']
    Path("in.jsonl").write_text("\n".join(lines))
    status, _, message = predict(out)
    assert (status, names()) == (1, ["in.jsonl"])
    assert message.startswith("error: in.jsonl:11: ")
    assert message.endswith("pass --skip-bad-records.\n")

    status, printed, messages = predict(f"{out} --skip-bad-records")
    first, second, count = (line for line in messages.splitlines() if line.startswith("warning"))
    assert first.startswith("warning: skipped: in.jsonl:11: ")
    assert second.startswith("warning: skipped: in.jsonl:21: ")
    assert (status, count) == (0, "warning: 2 bad records skipped.")
    assert (Path("out.jsonl").read_text() if out else printed) == expected


@pytest.mark.parametrize(("way_on", "count"), [("--set max_edges=100000", 25), ("--set max_edges=2000", 24)])
def test_a_document_that_cannot_be_tagged_costs_no_finished_work(predict, way_on, count):
    sgtgeo.write([*DOCUMENTS[:9], DENSE, *DOCUMENTS[9:]], "in.jsonl")
    status, _, messages = predict("--out out.jsonl --set max_edges=2000", LISTS_EDGES)
    assert status == 1
    assert "with --resume\nerror: document 'dense'" in messages
    status, _, messages = predict(f"--out out.jsonl --resume --skip-bad-records {way_on}", LISTS_EDGES)
    assert (status, len(keys("out.jsonl"))) == (0, count)
    assert "going on after" in messages
    assert ("1 bad record skipped" in messages) == (count == 24)


def test_workers_keep_the_order_and_a_killed_one_costs_no_finished_work(predict, monkeypatch, forking):
    sgtgeo.write(corpus(90), "in.jsonl")

    def add(journal, batch, results, add=Journal.add):
        add(journal, batch, results)
        if any(document.id == "d30" for document in batch):
            first, _ = multiprocessing.active_children()
            first.kill()

    with monkeypatch.context() as patch:
        patch.setattr(Journal, "add", add)
        status, _, messages = predict("--out out.jsonl --workers 2")
    assert (status, multiprocessing.active_children()) == (1, [])
    assert "with --resume\nerror: a worker process was killed" in messages
    assert predict("--out out.jsonl --resume")[0] == predict("--out alone.jsonl")[0] == 0
    assert keys("out.jsonl") == keys("alone.jsonl")


def test_workers_divide_the_threads_and_take_the_gpus_in_turn(tiny_model, monkeypatch):
    threads = []
    monkeypatch.setattr(torch, "get_num_threads", lambda: 8)
    monkeypatch.setattr(torch, "set_num_threads", threads.append)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(Tagger, "from_pretrained", lambda _, device, **__: device)
    assert [ModelSpec.of(tiny_model).load(number, 3) for number in range(3)] == ["cuda:0", "cuda:1", "cuda:0"]
    assert ModelSpec.of(tiny_model, device="cuda:1").load(0, 16) == "cuda:1"
    assert ModelSpec.of(tiny_model, settings={"precision": "int8"}).load(1, 2) is None
    assert threads == [2, 2, 2, 1, 4]


@pytest.mark.parametrize(
    ("quota", "given", "expected"),
    [
        ("max 100000", {}, {"OMP_WAIT_POLICY": "PASSIVE", "GOMP_SPINCOUNT": "1000"}),
        ("150000 100000", {"OMP_WAIT_POLICY": "ACTIVE"}, {"OMP_NUM_THREADS": "2"}),
        ("150000 100000", {"GOMP_SPINCOUNT": "5", "OMP_NUM_THREADS": "7"}, {}),
    ],
)
def test_threads_wait_quietly_and_keep_to_a_container_s_share(tmp_path, monkeypatch, quota, given, expected):
    (tmp_path / "cpu.max").write_text(quota)
    with monkeypatch.context() as patch:
        patch.setattr(libraries, "_CPU_QUOTA", tmp_path / "cpu.max")
        patch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
        patch.setattr(os, "environ", environment := dict(given))
        patch.delitem(sys.modules, "torch")
        libraries.share_cores()
    assert environment == given | expected


def test_progress_counts_earlier_work_as_done_but_not_as_speed(caplog):
    caplog.set_level("INFO")
    now = [0]
    progress = Progress(Summary(10_000, 1_000_000), lambda: now[0])
    progress.recall(Counts(5_000, 100_000, 500_000))
    now[0] = 100
    progress.start()
    for _ in range(8):
        now[0] += 2
        progress.add(Counts(1, 500, 100))
    progress.finish()
    assert caplog.messages == [
        "going on after 5,000 documents",
        "5,003 of 10,000 documents, 250 words a second, 2 h 46 min left",
        "5,008 of 10,000 documents, 250 words a second, 2 h 46 min left",
        "tagged 8 documents in 16 s, 250 words a second",
    ]
