"""Reading and writing ``s3://`` URLs, on a real server."""

from pathlib import Path
from types import SimpleNamespace

import pytest

import sgtgeo
from sgtgeo import Document, SgtgeoError
from sgtgeo.formats.plumbing import buckets
from sgtgeo.serving.jobs.state import locked
from tests.serving.storage import upload
from tests.tiny import corpus


def test_a_folder_reads_as_on_a_disk_with_no_request_but_one_for_each_file(bucket, command, monkeypatch):
    Path("in").mkdir()
    sgtgeo.write(corpus(9), "in/brat", format="brat")
    for name in ("a b%20?#é.jsonl.gz", "10.parquet", "9.conll", "9.csv", ".hidden.jsonl"):
        sgtgeo.write(corpus(2), Path("in", name))
    Path("in/README").write_text("No document.")
    Path("in/empty.txt").touch()
    url, (status, printed, messages) = upload("in", "all"), command("convert", "in")
    assert command("convert", url) == (status, printed, messages.replace("in/", f"{url}/"))
    assert (status, printed.count("\n")) == (0, 18)
    assert len(list(sgtgeo.read([f"{url}/9.csv", "in/9.csv", Path(f"{url}/brat/d0.ann")]))) == 5

    assert f"{url}/typo: no such file or folder" in command("convert", f"{url}/typo")[2]

    requests, file_system = [], buckets._file_system
    monkeypatch.setattr(buckets, "_file_system", lambda name: requests.append(name) or file_system(name))
    sgtgeo.read(f"{url}/brat")
    assert len(requests) < 5


def test_a_file_is_written_whole_or_not_at_all(bucket):
    def failing():
        yield from corpus(3)
        raise KeyboardInterrupt

    sgtgeo.write(corpus(2), url := "s3://corpus/written/a.jsonl.gz")
    with pytest.raises(KeyboardInterrupt):
        sgtgeo.write(failing(), url)
    with pytest.raises(SgtgeoError, match="read without its labels"):
        sgtgeo.write(sgtgeo.read(url, text_only=True), url)
    assert list(sgtgeo.read(url)) == corpus(2)


def test_a_file_that_cannot_be_fetched_is_no_bad_record(bucket):
    sgtgeo.write([Document("Ada left.")], url := "s3://corpus/lost.parquet")
    documents = sgtgeo.read(url, on_bad_record=pytest.fail)
    bucket.delete_file("corpus/lost.parquet")
    with pytest.raises(SgtgeoError, match=f"{url}: .*Check the URL"):
        next(documents)


def test_wrong_keys_get_one_line(bucket, command, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "another-made-up-secret")
    monkeypatch.setattr(buckets, "_file_system", buckets._file_system.__wrapped__)
    status, _, message = command("convert", "s3://corpus/ready")
    assert (status, message.count("\n"), "made-up" in message) == (1, 1, False)
    assert message.startswith("error: s3://corpus/ready: ACCESS_DENIED")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("s3://corpus/ready --out s3://corpus/out.jsonl", "only a job with --ray writes to object storage"),
        ("s3://corpus/ready --ray local --out s3://corpus", "Give --out s3://BUCKET/FOLDER"),
        ("s3://corpus/ready --ray local --out s3://typo/out", "Give --out s3://BUCKET/FOLDER"),
        ("s3://corpus/ready --ray local --out s3://corpus/ready --overwrite", "Give --out s3://BUCKET/FOLDER"),
        ("s3://corpus --ray local --out s3://corpus/out", "lie one in the other"),
        (". --ray local --out s3://corpus/out", "no such model folder"),
    ],
)
def test_mistakes_are_refused_before_any_work(bucket, command, line, message):
    Path("note.txt").write_text("Ada left.")
    status, _, messages = command("predict", "no-model", *line.split())
    assert (status, messages.count("\n")) == (1, 1)
    assert message in messages


@pytest.mark.parametrize(
    "url", ["s3://KEY:SECRET@corpus/a", "s3://KEY:SEC/RET@corpus", "s3://corpus/a?endpoint_override=SECRET"]
)
def test_keys_and_options_in_a_url_are_refused_and_not_shown(url):
    with pytest.raises(SgtgeoError, match="no keys or options") as caught:
        buckets.as_path(url)
    assert "SEC" not in str(caught.value)


def test_a_model_is_not_written_to_a_folder_named_s3(tagger, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for save in (tagger.save_pretrained, lambda out: sgtgeo.train(corpus(4), out=out)):
        with pytest.raises(SgtgeoError, match="can't be written to S3"):
            save("s3://corpus/model")
    assert not list(tmp_path.iterdir())


def test_a_job_that_fails_before_it_begins_leaves_the_state_of_another(bucket):
    job = SimpleNamespace(out=buckets.Url("s3://corpus/shared/tagged"), resume=False, overwrite=False)
    with locked(job) as first:
        first.begin(job, {})
        with pytest.raises(SgtgeoError), locked(job):
            raise SgtgeoError("a bad record")
        assert [path.name for path in first.folder.iterdir()] == ["job.json"]
    assert not first.folder.exists()
