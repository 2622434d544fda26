"""Saving and loading."""

import html
import io
import json
import os
import resource
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

import sgtgeo
from sgtgeo import SgtgeoError, Tagger
from sgtgeo.model.storage.checksums import checksums, fingerprint
from sgtgeo.model.storage.sharing import shareable
from sgtgeo.settings import Settings
from tests.tiny import QUICK, corpus, edit_json, save_encoder

FILES = ["sgtgeo.json", "model.safetensors", "encoder/config.json", "encoder/tokenizer.json"]


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def copy(tiny_model, tmp_path):
    return shutil.copytree(tiny_model, tmp_path / "model")


@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta", "modernbert"])
def test_a_loaded_model_is_the_trained_one_and_needs_no_encoder(tmp_path, family):
    encoder = save_encoder(tmp_path / "encoder", family)
    settings = {**QUICK, "epochs": 2, "threshold": 1e-3}
    trained = sgtgeo.train(corpus(6), dev=corpus(2, seed=1), out=tmp_path / "a/b", encoder=encoder, settings=settings)
    shutil.rmtree(encoder)
    texts = [*corpus(2, seed=3), "Anja met Pell " * 60]
    expected = trained.predict(texts)
    assert all(document.entities for document in expected)
    assert Tagger.from_pretrained(tmp_path / "a/b").predict(texts) == expected


def test_the_folder_holds_no_pickle_and_its_card_has_the_scores(tiny_model):
    assert set(contents(tiny_model)) == {*FILES, "README.md", "encoder/tokenizer_config.json"}
    config = json.loads((tiny_model / "sgtgeo.json").read_text())
    assert config["format_version"] == 4
    assert f"| {100 * config['training']['dev']['f1']:.1f} | " in (tiny_model / "README.md").read_text()


def test_the_card_shows_labels_and_the_encoder_s_name_as_text(tmp_path):
    label, name = "a|<b>*c*[d](e)", "__f__ `g`"
    documents = [replace(d, entities=[replace(e, label=label) for e in d.entities]) for d in corpus(3)]
    encoder, settings = save_encoder(tmp_path / name), {**QUICK, "epochs": 1}
    sgtgeo.train(documents[1:], dev=documents[:1], out=tmp_path / "model", encoder=encoder, settings=settings)
    page = MarkdownIt().enable("table").render((tmp_path / "model/README.md").read_text())
    assert f"<td>{html.escape(label)}</td>" in page
    assert f" on {name}</h1>" in page


def test_the_folder_holds_no_path_and_carries_a_local_context_encoder(tmp_path):
    private = tmp_path / "private-place"
    encoder, ranker = save_encoder(private / "mine"), save_encoder(private / "ranker")
    for name, field in (("config.json", "_name_or_path"), ("tokenizer_config.json", "special_tokens_map_file")):
        (encoder / name).write_text(json.dumps(json.loads((encoder / name).read_text()) | {field: str(encoder)}))
    settings = QUICK | {"epochs": 1, "threshold": 1e-3, "context": "embedding", "max_tokens": 24}
    settings |= {"context_encoder": str(ranker), "parser": r"C:\private-place\parser"}
    trained = sgtgeo.train(corpus(6), dev=corpus(2, seed=1), out=tmp_path / "a", encoder=encoder, settings=settings)
    expected = trained.predict(corpus(2, seed=3))
    shutil.rmtree(private)
    Tagger.from_pretrained(tmp_path / "a").save_pretrained(tmp_path / "b")
    for folder in (tmp_path / "a", tmp_path / "b"):
        files = contents(folder)
        assert [
            name for name in files if b"private-place" in files[name] or tmp_path.name.encode() in files[name]
        ] == []
        assert b"base_model" not in files["README.md"]
        assert Tagger.from_pretrained(folder).predict(corpus(2, seed=3)) == expected


@pytest.mark.parametrize("change", [{"threshold": 0.93}, {"decoding": "flat"}, {"section_words": 5}], ids=str)
def test_the_card_drops_scores_that_are_no_longer_the_model_s(tiny_model, tmp_path, change):
    Tagger.from_pretrained(tiny_model, settings=change).save_pretrained(tmp_path / "a")
    Tagger.from_pretrained(tmp_path / "a").save_pretrained(tmp_path / "b")
    for name in ("a", "b"):
        card = (tmp_path / name / "README.md").read_text()
        assert f"`{min(change)}` changed after training" in card
        assert "| F1 |" not in card


def test_the_card_keeps_scores_that_still_hold(tiny_model, tmp_path):
    threshold = json.loads((tiny_model / "sgtgeo.json").read_text())["threshold"]
    same = {"threshold": threshold, "decoding": "nested", "max_edges": 10**9}
    Tagger.from_pretrained(tiny_model, settings=same).save_pretrained(tmp_path)
    assert (tmp_path / "README.md").read_text() == (tiny_model / "README.md").read_text()


@pytest.mark.parametrize(
    ("given", "stored"), [("parsers/en", "parsers/en"), ("benepar_en3", "benepar_en3"), ("../../me/en", "./en")]
)
def test_only_a_harmless_path_to_a_parser_is_stored(given, stored):
    assert shareable(Settings(parser=given)).parser == stored


def test_saving_needs_no_call_that_windows_lacks(tagger, tmp_path, monkeypatch):
    monkeypatch.delattr("pathlib.Path.is_mount")
    tagger.save_pretrained(tmp_path / "model")
    assert (tmp_path / "model/sgtgeo.json").exists()


def test_loading_by_hub_id_from_the_cache_with_no_network(tiny_model, tmp_path):
    repository = tmp_path / "hub/models--someone--tagger"
    shutil.copytree(tiny_model, repository / "snapshots" / ("0" * 40))
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("0" * 40)
    program = """
import sgtgeo
print(sgtgeo.Tagger.from_pretrained("someone/tagger").predict("Anja went to Kessel.")[0].entities[1].text)
for call in (
    lambda: sgtgeo.Tagger.from_pretrained("someone/other"),
    lambda: sgtgeo.train([sgtgeo.Document("a", [sgtgeo.Entity(0, 1, "X")])], encoder="someone/encoder"),
):
    try:
        call()
    except sgtgeo.SgtgeoError as error:
        print(error)
"""
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub")}
    run = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True, check=True)
    found, no_model, no_encoder = run.stdout.splitlines()
    assert found == "Kessel"
    assert no_model.startswith("someone/other: can't be loaded: it is neither a folder")
    assert no_encoder.startswith("encoder 'someone/encoder' can't be loaded")


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("damage", ["missing", "truncated", "foreign"])
@pytest.mark.parametrize("has_checksums", [True, False])
def test_a_broken_folder_gets_one_line(copy, name, damage, has_checksums):
    if not has_checksums:
        edit_json(copy / "sgtgeo.json", checksums=None)
    content = (copy / name).read_bytes()
    (copy / name).unlink()
    if damage != "missing":
        (copy / name).write_bytes(content[: len(content) // 2] if damage == "truncated" else b'{"a": 1}')
    with pytest.raises(SgtgeoError, match=name.split("/")[0]) as caught:
        Tagger.from_pretrained(copy)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda config: config.update(format_version=99, settings={"new": 1}), "format 99.* Upgrade sgtgeo"),
        (lambda config: config.update(format_version=1), "format 1, which no release wrote"),
        (lambda config: config["settings"].update(layers=1), "model.safetensors: .*no place for"),
        (lambda config: config["settings"].pop("heads"), "sgtgeo.json: .*no 'heads'"),
        (lambda config: config["settings"].update(layers=3), "model.safetensors: missing or damaged"),
        (lambda config: config["settings"].update(layers="x"), "sgtgeo.json: .*settings: layers"),
    ],
)
def test_a_config_that_does_not_fit(copy, change, message):
    config = json.loads((copy / "sgtgeo.json").read_text())
    change(config)
    (copy / "sgtgeo.json").write_text(json.dumps(config))
    with pytest.raises(SgtgeoError, match=message):
        Tagger.from_pretrained(copy)


def test_weights_that_were_partly_overwritten_are_refused(copy):
    with (copy / "model.safetensors").open("rb+") as weights:
        weights.seek(-2_000, os.SEEK_END)
        weights.write(bytes(64))
    with pytest.raises(SgtgeoError, match=r"model\.safetensors: damaged, or from another model"):
        Tagger.from_pretrained(copy)


def test_files_from_two_models_are_refused(tiny_model, tiny_encoder, tmp_path):
    other = tmp_path / "other"
    sgtgeo.train(corpus(6), dev=corpus(2, seed=1), out=other, encoder=tiny_encoder, settings=QUICK | {"epochs": 1})
    tokenizer = json.loads((other / "encoder/tokenizer.json").read_text())
    vocabulary = tokenizer["model"]["vocab"]
    vocabulary["Anja"], vocabulary["rained"] = vocabulary["rained"], vocabulary["Anja"]
    (other / "encoder/tokenizer.json").write_text(json.dumps(tokenizer))
    (other / "encoder/added_tokens.json").write_text('{"Kes": 5}')
    for name in ("sgtgeo.json", "model.safetensors", "encoder/tokenizer.json", "encoder/added_tokens.json"):
        mixed = shutil.copytree(tiny_model, tmp_path / f"mixed-{name[-10:]}")
        shutil.copy(other / name, mixed / name)
        with pytest.raises(SgtgeoError, match=r"from another model|not a file of this model"):
            Tagger.from_pretrained(mixed)


def test_a_copy_that_went_through_windows_or_a_mac_is_the_same_model(tiny_model, tagger, copy):
    for path in copy.rglob("*.json"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    (copy / "encoder/._config.json").write_bytes(b"\0")
    (copy / "README.md").write_text("My own card.")
    assert Tagger.from_pretrained(copy, device="cpu").predict(corpus(2)) == tagger.predict(corpus(2))
    assert fingerprint(copy) == fingerprint(tiny_model)


def test_the_fingerprint_of_a_model_without_checksums_covers_its_weights(copy):
    edit_json(copy / "sgtgeo.json", checksums=None)
    before = fingerprint(copy)
    (copy / "model.safetensors").write_bytes(b"other")
    assert fingerprint(copy) != before


def test_saving_over_a_model_keeps_the_user_s_other_files(tagger, copy):
    (copy / "notes").mkdir()
    (copy / "notes/README.md").write_text("mine")
    expected = contents(copy)
    (copy / "model.safetensors").write_bytes(b"older")
    tagger.save_pretrained(copy)
    assert contents(copy).keys() == expected.keys()
    assert all(contents(copy)[name] == expected[name] for name in ("notes/README.md", "model.safetensors"))
    assert [path.name for path in copy.parent.iterdir()] == ["model"]


@pytest.mark.parametrize("room", [100, 6_000, 50_000])
def test_a_full_disk_leaves_the_old_model_whole(tagger, copy, room):
    before, limits = contents(copy), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(SgtgeoError, match="can't be written"):
            tagger.save_pretrained(copy)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(copy) == before
    assert [path.name for path in copy.parent.iterdir()] == ["model"]


def test_places_that_must_not_be_replaced(tagger, tmp_path, monkeypatch):
    (tmp_path / "thesis.txt").write_text("mine")
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    places = {
        "..": "holds files",
        "../thesis.txt": "is a file",
        "../thesis.txt/a": "can't be written",
        ".": "working",
    }
    for place, message in places.items():
        with pytest.raises(SgtgeoError, match=message):
            tagger.save_pretrained(place)
    assert contents(tmp_path) == {"thesis.txt": b"mine"}


def test_code_in_a_folder_is_neither_run_nor_offered(copy, tmp_path, monkeypatch, capsys):
    (copy / "encoder/config.json").write_text('{"model_type": "trocr", "auto_map": {"AutoModel": "mine.Model"}}')
    edit_json(copy / "sgtgeo.json", checksums=checksums(copy))
    (copy / "encoder/mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    monkeypatch.setattr(sys, "stdin", io.StringIO("y\n"))
    with pytest.raises(SgtgeoError, match="encoder"):
        Tagger.from_pretrained(copy)
    assert not (tmp_path / "ran").exists()
    assert capsys.readouterr().out == ""
