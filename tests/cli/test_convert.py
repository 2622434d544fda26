import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

import sgtgeo
from sgtgeo.formats import read
from tests.formats.samples import EXPECTED, FILES, content


@pytest.fixture
def convert(command, tmp_path):
    """Runs the command in a folder of the sample files, and gives its status, output and messages."""
    for name, (_, text) in FILES.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    return partial(command, "convert")


def test_files_of_different_formats_are_chained(convert):
    assert convert("bioc.xml", "spert.json", "--out", "both.conll")[:2] == (0, "")
    assert content(read("both.conll", format="conll")) == EXPECTED * 2


@pytest.mark.parametrize(
    ("data", "flags", "expected"),
    [
        (b"Zo\xeb\nran", "--from lines --encoding cp1252", [("Zoë", []), ("ran", [])]),
        (b"n,body\n1,Ada\n", "--text-column body", [("Ada", [])]),
        (
            b"a B-X B-Y B-Z\n\nb O O O\n",
            "--tag-column 2 --tag-column 4 --sentences-per-document 1",
            [("a", ["X", "Z"]), ("b", [])],
        ),
        (b'{"tokens": ["a"], "ner_tags": [1]}', "--tag-names O,B-X", [("a", ["X"])]),
        (b'{"text": "a", "entities": [[0, 9, "X"]]}', "--skip-bad-mentions", [("a", [])]),
    ],
)
def test_flags_reach_the_reader(convert, tmp_path, data, flags, expected):
    (tmp_path / "in").write_bytes(data)
    status, output, _ = convert("in", *flags.split())
    records = map(json.loads, output.splitlines())
    assert (status, [(r["text"], [e["label"] for e in r["entities"] or []]) for r in records]) == (0, expected)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("own.jsonl missing", "missing: no such file"),
        ("own.jsonl --to docx", "--to one of"),
        ("own.jsonl --from pubtator", "own.jsonl:1: expected a title"),
        ("own.jsonl --out no/folder", "its folder does not exist"),
        ("own.jsonl --max-document-chars 5", "over 5 characters"),
        ("own.jsonl --empty-documents maybe", "labelled or unlabelled"),
        ("own.jsonl --max-json-depth 1", "too deeply"),
    ],
)
def test_a_mistake_gets_one_line_and_no_output(convert, arguments, cause):
    status, output, messages = convert(*arguments.split())
    assert (status, output, messages.count("\n")) == (1, "", 1)
    assert cause in messages


def test_a_pipe_is_utf8_in_any_locale_and_needs_no_torch():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "sgtgeo", "convert", "-", "--to", "conll"],
        input=FILES["own.jsonl"][1].encode(),
        capture_output=True,
        env=os.environ | {"LC_ALL": "C", "PYTHONIOENCODING": "ascii"},
        check=True,
    )
    assert result.stdout.decode() == FILES["columns.conll"][1]
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.decode().splitlines()}
    assert "sgtgeo.formats" in imported
    assert not imported & {"torch", "transformers", "pandas", "datasets", "defusedxml"}


@pytest.mark.parametrize("flag", ["--text-column", "--out", "--encoding"])
def test_a_second_value_never_replaces_the_first(convert, flag):
    status, output, messages = convert("table.csv", flag, "id", f"{flag}=text")
    assert (status, output) == (1, "")
    assert messages == f"error: {flag} is given 2 times, but takes one value. Give it once.\n"


@pytest.mark.parametrize("out", ["x.xlsx", "x.TSV", "x.xml.gz", "x.txt", "x.ann", "x.parquet --to csv", "x.jsonl.zip"])
def test_an_extension_of_another_format_is_refused(convert, tmp_path, out):
    status, _, messages = convert("own.jsonl", "--out", *out.split())
    assert (status, list(tmp_path.glob("x.*"))) == (1, [])
    assert "End the name in .jsonl" in messages


def test_a_json_file_holds_json_and_a_text_extension_gives_way_to_the_flag(convert, tmp_path):
    convert("own.jsonl", "--out", "x.json")
    assert [record["text"] for record in json.loads((tmp_path / "x.json").read_bytes())] == [t for t, _ in EXPECTED]
    assert content(read("x.json")) == EXPECTED
    convert("own.jsonl", "--to", "conll", "--out", "x.tsv")
    assert (tmp_path / "x.tsv").read_text(encoding="utf-8") == FILES["columns.conll"][1]


def test_the_version_is_the_package_s(command):
    from setuptools.config.setupcfg import read_configuration

    version = read_configuration(Path(sgtgeo.__file__).parents[1] / "setup.cfg")["metadata"]["version"]
    assert command("--version") == (0, f"sgtgeo {version}\n", "")
    assert sgtgeo.__version__ == version


def test_types_are_merged_swapped_and_dropped_on_reading(convert):
    flags = [f"--rename-type={pair}" for pair in ("PER=LOC", "LOC=PER", "ORG=", "GPE=LOC")]
    status, output, messages = convert("own.jsonl", *flags)
    entities = [json.loads(line)["entities"] for line in output.splitlines()]
    assert (status, [[entity["label"] for entity in row] for row in entities]) == (0, [["LOC", "LOC", "PER"], []])
    assert "1 mention dropped" in messages
    assert "not found (first: 'GPE')" in messages
    assert "OLD=NEW" in convert("own.jsonl", "--rename-type", "PER")[2]
