import json
import os
import signal
import subprocess
import sys
from dataclasses import replace

import pytest

import sgtgeo
from tests.tiny import QUICK, corpus, marked


@pytest.fixture
def run(command):
    """Runs a command in a folder that holds ``gold.jsonl``."""
    sgtgeo.write(corpus(30), "gold.jsonl")
    return command


def test_train_predict_evaluate(run, tiny_encoder, tmp_path):
    (tmp_path / "quick.json").write_text(json.dumps(QUICK))
    options = ["--encoder", tiny_encoder, "--config", "quick.json", "--set", "graph=same", "--seed", 3]
    status, out, messages = run("train", "gold.jsonl", "--out", "model", *options)
    assert (status, out) == (0, "model\n")
    assert "3 of 30 texts are held out" in messages
    assert "epoch 12/12" in messages
    settings = json.loads((tmp_path / "model/sgtgeo.json").read_text())["settings"]
    assert (settings["graph"], settings["seed"], settings["layers"]) == ("same", 3, 2)

    (tmp_path / "new.txt").write_text("It rained in Kessel all day.")
    status, out, messages = run("predict", "model", "new.txt")
    [entity] = json.loads(out)["entities"]
    assert (status, messages) == (0, "")
    assert entity == {"start": 13, "end": 19, "label": "PLACE", "text": "Kessel", "score": entity["score"], "group": 1}

    run("predict", "model", "gold.jsonl", "--out", "tagged.jsonl")
    scored = json.loads(run("score", "gold.jsonl", "tagged.jsonl", "--json")[1])
    evaluated = json.loads(run("evaluate", "model", "gold.jsonl", "--json", "--html", "errors.html")[1])
    assert evaluated["f1"] == scored["f1"] > 0.9
    assert "Kessel" in (tmp_path / "errors.html").read_text()


@pytest.mark.parametrize("options", ["--out page.htm", "--to HTML --out page.htm"])
def test_a_page_gets_the_attention_weights(run, tiny_model, tagger, tmp_path, options):
    run("predict", tiny_model, "gold.jsonl", *options.split())
    sgtgeo.write(tagger.predict(corpus(30), attention=True), "expected.html")
    assert (tmp_path / "page.htm").read_text() == (tmp_path / "expected.html").read_text()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_command_leaves_nothing_behind(tmp_path, number):
    with subprocess.Popen(
        [sys.executable, "-m", "sgtgeo", "convert", "-", "--out", tmp_path / "out.jsonl"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # A background job inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        # More than a pipe holds, so this returns only once the command is at work.
        process.stdin.write(b'{"text": "Anja left."}\n' * 50_000)
        process.stdin.flush()
        process.send_signal(number)
        assert process.wait() == 128 + number
        assert b"Traceback" not in process.stderr.read()
    assert not list(tmp_path.iterdir())


def test_a_label_that_the_terminal_cannot_show_is_escaped(tmp_path):
    sgtgeo.write([sgtgeo.Document("a", [sgtgeo.Entity(0, 1, "地")])], tmp_path / "a.jsonl")
    command = [sys.executable, "-m", "sgtgeo", "score", *[tmp_path / "a.jsonl"] * 2]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert b"\\u5730" in subprocess.run(command, env=environment, capture_output=True, check=True).stdout


def test_inspect(run, tiny_encoder):
    sgtgeo.write([marked("[[Port Vell]PLACE Museum]ORG. [Port Vell]PLACE of [An]Xja.")], "small.jsonl")
    facts = json.loads(run("inspect", "small.jsonl", "--encoder", tiny_encoder, "--json")[1])
    assert [facts[key] for key in ("documents", "sentences", "words", "nodes", "entities")] == [
        1,
        2,
        9,
        10,
        4,
    ]
    assert (facts["types"], facts["decoding"]) == ({"ORG": 1, "PLACE": 2, "X": 1}, "nested")
    assert (facts["overlapping_entities"], facts["entities_that_are_nodes"]) == (2, 3)
    assert facts["edges"] == {"total": 38, "nested": 22, "identical": 6, "self": 10}
    assert {cause: count for cause, count in facts["unreachable"].items() if count} == {
        "total": 1,
        "inside_word": 1,
    }
    full = run("inspect", "small.jsonl", "--encoder", tiny_encoder, "--json", "--set", "graph=full")[1]
    assert json.loads(full)["edges"]["total"] == 100


def test_labels_reach_the_terminal_as_text(run, tiny_encoder):
    sgtgeo.write([sgtgeo.Document("Anja", [sgtgeo.Entity(0, 2, "[red]\x1b[2J")])], "odd.jsonl")
    out = run("inspect", "odd.jsonl", "--encoder", tiny_encoder)[1]
    assert "[red]\\x1b[2J" in out
    assert "starts or ends inside a word" in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train absent.jsonl --out m", "absent.jsonl"),
        ("train gold.jsonl --dev absent.jsonl --out m", "absent.jsonl"),
        ("train bad.jsonl --out m", "bad.jsonl:2"),
        ("train gold.jsonl --out m --set epoch=3", "Did you mean 'epochs'?"),
        ("train gold.jsonl --out m --set epochs", "KEY=VALUE"),
        ("train gold.jsonl --out m --config absent.toml", "absent.toml"),
        ("train gold.jsonl --out m --encoder ./absent", "encoder './absent' can't be loaded"),
        ("train gold.jsonl --out gold.jsonl", "is a file"),
        (
            "train gold.jsonl --out m --encoder {encoder} --set candidates=trees --trees absent.ptb",
            "absent.ptb",
        ),
        ("predict absent gold.jsonl", "absent: no such model folder"),
        ("predict . gold.jsonl", "not an sgtgeo model"),
        ("predict {model} absent.txt", "absent.txt"),
        ("predict {model} gold.jsonl --to nonsense", "nonsense"),
        ("predict {model} gold.jsonl --out gold.jsonl", "gold.jsonl"),
        ("evaluate {model} gold.jsonl --html gold.jsonl", "gold.jsonl"),
        ("predict {model} . --out bad.jsonl", "would replace this input"),
        ("convert gold.jsonl --to conll --out gold.jsonl", "would replace this input"),
        ("evaluate {model} gold.jsonl --html .", "this is a folder"),
    ],
)
def test_a_mistake_gets_one_line(run, tiny_model, tiny_encoder, tmp_path, arguments, message):
    (tmp_path / "bad.jsonl").write_text('{"text": "a"}\n{"text": \n')
    status, out, messages = run(*arguments.format(model=tiny_model, encoder=tiny_encoder).split())
    [line] = messages.splitlines()
    assert (status, out) == (1, "")
    assert line.startswith("error: ")
    assert message in line
    assert not (tmp_path / "m").exists()


def test_running_out_of_memory_ends_in_one_line(run, tiny_encoder, tmp_path):
    options = ["--encoder", tiny_encoder, "--set", f"boundary_channels={10**14}"]
    status, out, messages = run("train", "gold.jsonl", "--out", "m", *options)
    assert (status, out, (tmp_path / "m").exists()) == (1, "", False)
    assert messages.splitlines()[-1].startswith("error: out of memory")


@pytest.mark.parametrize(
    ("library", "program"),
    [
        ("torch", "from sgtgeo.cli import main; main(['--help'])"),
        # PyG imports transformers whenever it can, so only its absence shows that the layer does not.
        ("transformers", "from sgtgeo.nn import SpanGraphTransformer; SpanGraphTransformer(8)"),
    ],
)
def test_what_runs_without_a_library(library, program):
    blocked = f"import sys; sys.modules[{library!r}] = None; {program}"
    run = subprocess.run([sys.executable, "-c", blocked], capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr


def test_train_on_bare_text_with_a_dictionary(run, tiny_encoder, tmp_path):
    (tmp_path / "names.txt").write_text("PERSON\tAnja\nPLACE\tKässel\n", encoding="cp1252")
    (tmp_path / "text.txt").write_text("Anja went to Kässel. Anja left.", encoding="cp1252")
    (tmp_path / "stale.jsonl").write_text('{"text": "It rained.", "entities": [[4, 99, "X"]]}')
    options = ["--dictionary", "names.txt", "--encoding", "cp1252", "--encoder", tiny_encoder, "--set", "epochs=1"]
    status, out, messages = run("train", "text.txt", "stale.jsonl", "--out", "model", *options)
    assert (status, out) == (0, "model\n")
    assert "dictionary matches: 2 PERSON, 1 PLACE" in messages


def test_seen_and_unseen_come_from_the_files_that_are_named(run, tiny_model):
    sgtgeo.write([marked("[Anja]PERSON saw [Kessel]PLACE and [Orn]PLACE.")], "test.jsonl")
    sgtgeo.write([marked("[Anja]PERSON left Orn.")], "a.jsonl")
    sgtgeo.write([marked("To [Kessel]PLACE.")], "b.jsonl")
    arguments = ["evaluate", tiny_model, "test.jsonl", "--json"]
    assert json.loads(run(*arguments)[1])["by_seen"] == {}
    groups = json.loads(run(*arguments, "--seen", "a.jsonl", "--seen", "b.jsonl")[1])["by_seen"]
    assert {name: counts["gold"] for name, counts in groups.items()} == {"seen": 2, "unseen": 1}


@pytest.mark.parametrize(
    "line",
    [
        "train gold.jsonl --out m --encoder {encoder}",
        "predict {model} gold.jsonl",
        "evaluate {model} gold.jsonl",
        "inspect gold.jsonl --encoder {encoder} --set context=embedding --set context_encoder={encoder}",
        "demo",
    ],
)
def test_the_device_reaches_the_library(run, tiny_model, tiny_encoder, line):
    status, _, messages = run(*line.format(model=tiny_model, encoder=tiny_encoder).split(), "--device", "abacus")
    assert status == 1
    assert "device 'abacus'" in messages


@pytest.mark.parametrize(
    "line", ["evaluate {model} odd.jsonl", "score odd.jsonl gold.jsonl", "score gold.jsonl odd.jsonl"]
)
def test_a_mistake_in_all_the_labels_is_named(run, tiny_model, line):
    def result(change):
        sgtgeo.write([replace(d, entities=list(map(change, d.entities))) for d in corpus(30)], "odd.jsonl")
        return run(*line.format(model=tiny_model).split(), "--json")

    status, out, messages = result(lambda e: replace(e, label=e.label[:3].lower()))
    assert (status, out and json.loads(out)["f1"]) == ((0, 0) if "evaluate" in line else (1, ""))
    assert "have none in common" in messages
    status, out, messages = result(lambda e: sgtgeo.Entity(e.start, e.end - 1, e.label))
    assert (status, out) == (1, "")
    assert "ends seem to be one too small" in messages
    assert json.loads(run("score", "odd.jsonl", "odd.jsonl", "--json")[1])["f1"] == 1


def test_evaluate_scores_a_text_by_its_later_file(run, tiny_model):
    right = corpus(3, seed=9)
    sgtgeo.write([replace(d, entities=d.entities[:1]) for d in right], "old.jsonl")
    sgtgeo.write(right, "fixed.jsonl")
    both, later = (
        run("evaluate", tiny_model, *files, "--json") for files in (["old.jsonl", "fixed.jsonl"], ["fixed.jsonl"])
    )
    assert both[1] == later[1]
    assert "differently: 3" in both[2]
