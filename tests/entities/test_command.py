"""``sgtgeo redact`` and ``evaluate --redact``, through the command line."""

import json
import os
import subprocess
import sys
import traceback
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

import sgtgeo
from sgtgeo.entities.messages import discreet
from sgtgeo.entities.redaction import Redactor
from sgtgeo.formats.registry import WRITE_FORMATS
from tests.cli.conftest import command  # noqa: F401
from tests.tiny import marked

TEXT = "Mira Holt went to Arden. It rained in Kessel all day."


@pytest.fixture
def redact(command, tiny_model):  # noqa: F811
    Path("notes").mkdir()
    record = {"id": "holt-1", "text": TEXT, "by": "Holt", "year": 1999, "entities": [[0, 9, "X", "Holt"]]}
    Path("notes/Mira Holt's (1).jsonl").write_text(json.dumps(record) + "\n")
    return lambda *arguments: command("redact", tiny_model, "notes", *arguments)


def written():
    """All that lies outside the input, with its names."""
    paths = [path for path in Path().rglob("*") if path.parts[0] != "notes"]
    return b" ".join(bytes(path) + (path.read_bytes() if path.is_file() else b"") for path in paths).lower()


@pytest.mark.parametrize("format", sorted(set(WRITE_FORMATS) - {"docbin", "parquet"}))
def test_no_format_holds_what_was_hidden(redact, format):
    status, _, messages = redact("--types=PERSON", "--to", format, "--out=out", "--resume")
    everything = written() + messages.lower().encode()
    assert (status, b"[person]" in everything or format == "conll") == (0, True)
    assert b"holt" not in everything


def test_names_patterns_and_kept_fields(redact):
    Path("names.csv").write_text("type,name\nWHEN,all day\nDAY,all day\n")
    Path("patterns").write_text("ACT\tHolt went\n")
    arguments = ["--names=names.csv", "--patterns=patterns", "--keep=id", "--keep=year", "--with=pseudonym"]
    record = json.loads(redact(*arguments)[1])
    assert record["text"] == "[PERSON 1] to [PLACE 1]. It rained in [PLACE 2] [WHEN 1]."
    assert (record["id"], record["year"], "by" in record) == ("[PERSON]-1", 1999, False)


def test_a_pattern_leaves_the_running_number(redact):
    Path("patterns").write_text("NUMBER\t[0-9]+\n")
    assert json.loads(redact("--patterns=patterns")[1])["id"] == "1"


def test_a_txt_file_gets_the_text_and_a_finished_job_is_not_taken_for_another(redact):
    assert redact("--types=PERSON", "--with=mask", "--out=a.txt", "--resume")[0] == 0
    assert Path("a.txt").read_text() == "█" * 9 + TEXT[9:] + "\n"
    assert "another choice of what to hide" in redact("--with=mask", "--out=a.txt", "--resume")[2]


def test_a_stopped_job_leaves_no_name_and_goes_on(redact, monkeypatch):
    with Path("notes/Mira Holt's (1).jsonl").open("a") as file:
        file.write('{"name": "Mira Holt"}\n{"text": "Mira Holt\n')
    arguments = ["--skip-bad-records", "--keep=id", "--out=out.jsonl"]
    with monkeypatch.context() as patch:
        patch.setattr(Redactor, "__call__", lambda *_: (_ for _ in ()).throw(sgtgeo.SgtgeoError("stopped at 'Holt'.")))
        status, _, first = redact(*arguments)
    assert (status, b"journal" in written(), b"holt" in written()) == (1, True, False)
    status, _, second = redact(*arguments, "--resume")
    assert (status, "going on after 1 documents" in second, "a file in input 1, line 2" in second) == (0, True, True)
    assert "holt" not in (first + second + redact()[2]).lower()
    assert next(sgtgeo.read("out.jsonl")).text == "[PERSON] went to [PLACE]. It rained in [PLACE] all day."


@pytest.mark.parametrize("folder", ["notes", "."])
def test_messages_name_no_file_and_no_number(redact, command, tiny_model, folder):  # noqa: F811
    Path("notes/Re: Holt.jsonl").write_text('{"text": 5551234567}\n')
    Path("notes/Re: Holt (2).conll").write_text("Mira B-PER\nHolt I-PER\n")
    messages = command("redact", tiny_model, folder, "--skip-bad-records")[2]
    assert ("must be a string" in messages, "(first: a file in input 1" in messages) == (True, True)
    assert ("Holt" in messages, "555" in messages) == (False, False)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Mira Holt, 555 0143, will page Ray", "…"),
        ("'x' must be a string, not 'to page 12 in 1999'.", "… must be a string, not …."),
        ("in/at 12:30:45 Holt.csv:7: no column 'Holt'", "a file in input 2, line 7: no column …"),
        ("in.txt: No space left on device.", "input 1: No space left on device."),
        ("1,200 of 5,000 documents, 310 words a second, 1 h 3 min left", None),
    ],
)
def test_a_message_keeps_only_our_wording_and_counts(message, expected):
    assert discreet(message, ["in.txt", "in"]) == (expected or message)


def test_a_traceback_quotes_nothing(redact, monkeypatch):
    monkeypatch.setattr(Redactor, "__call__", lambda _, document: {}[document.text])
    with pytest.raises(RuntimeError) as caught:
        redact()
    trace = "".join(traceback.format_exception(caught.value))
    assert ("KeyError" in trace, "in <lambda>" in trace, "Holt" in trace) == (True, True, False)


@pytest.mark.parametrize("flags", [["--workers=2"], ["--ray=local", "--workers=1"]], ids=["workers", "ray"])
def test_other_processes_hide_the_same(redact, tiny_model, flags):
    with Path("notes/Mira Holt's (1).jsonl").open("a") as file:
        file.write('{"text": ["Mira Holt"]}\n{"text": "It rained on Ms Quill."}\n')
    Path("notes/.names").write_text("WHO\tall day\nPERSON\tAna Quill\n")
    arguments = ["--types=PERSON", "--names=notes/.names", "--skip-bad-records", "--device=cpu"]
    line = [sys.executable, "-m", "sgtgeo", "redact", tiny_model, "notes", "--out=out", *arguments, *flags]
    # The paths of Ray's sockets must be short.
    with TemporaryDirectory() as temporary:
        variables = {"PYTHONPATH": str(Path(sgtgeo.__file__).parents[1]), "RAY_TMPDIR": temporary}
        job = subprocess.run(line, env=os.environ | variables, capture_output=True, text=True, check=False)
    assert (job.returncode, "skipped: a file in input 1, line 2" in job.stderr) == (0, True), job.stderr
    assert b"holt" not in written() + job.stderr.lower().encode()
    expected = [json.loads(record)["text"] for record in redact(*arguments)[1].splitlines()]
    assert [(document.id, document.text) for document in sgtgeo.read("out")] == list(zip("12", expected, strict=True))
    assert expected[0] == "[PERSON] went to Arden. It rained in Kessel [WHO]."


def test_a_listed_person_is_hidden_by_any_part_and_under_any_type():
    redactor = Redactor(["PER"], names=[("Patient", "Rose Núñez"), ("Bank", "SWIFT")], patterns=[("CASE", r"C-\d")])
    hidden = redactor(sgtgeo.Document("Ms Nunez got a rose from NÚÑEZ, R. by swift in C-1", []))
    assert hidden.text == "Ms [Patient] got a rose from [Patient], R. by [Bank] in [CASE]"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--types=PERSON,PER"], "no type PER. Choose among EMAIL, IBAN, ORG, PERSON, PHONE, PLACE, URL"),
        (["--out=notes/Mira Holt's (1).jsonl", "--overwrite"], "would replace this input"),
        (["--with=stars"], "one of type, pseudonym, mask"),
    ],
)
def test_refusals(redact, arguments, message):
    status, output, messages = redact(*arguments)
    assert (status, output, message in messages) == (1, "", True)


def test_evaluate_measures_what_would_be_hidden(command, tiny_model):  # noqa: F811
    sgtgeo.write(marked("[Mira Holt]PERSON went to [Arden]PLACE. Nothing [holt]PERSON happened."), "gold.jsonl")
    arguments = ["evaluate", tiny_model, "gold.jsonl", "--redact", "--types=PERSON"]
    coverage = json.loads(command(*arguments, "--json")[1])["coverage"]
    assert (coverage["entities"], coverage["covered"], coverage["letters"]) == (1, 1, 12)
    assert "Every mention" in command(*arguments)[1]
