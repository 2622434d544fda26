import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import sgtgeo
from sgtgeo.cli import main

ROOT = Path(__file__).parents[1]


def test_the_tutorial_s_commands_run_and_end_in_a_tagged_folder(tiny_encoder, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "sgtgeo/sample", tmp_path / "sgtgeo/sample")
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/tutorial.md").read_text("utf-8")
    # An encoder with random weights learns too little to be sure of anything.
    quick = f"--encoder {shlex.quote(str(tiny_encoder))} --set threshold=0.02"
    quick += " --set epochs=2 --set swapped_copies=0 --set folds=2"
    page = re.sub(r"(?m)^sgtgeo (train|inspect) ", rf"\g<0>{quick} ", page)
    for language, block in re.findall(r"```(sh|python)\n(.*?)```", page, re.DOTALL):
        if language == "python":
            exec(block, {})
            continue
        for line in block.splitlines():
            program, *arguments = shlex.split(line)
            if program != "sgtgeo":
                subprocess.run(line, shell=True, check=True)
                continue
            with pytest.raises(SystemExit) as exit:
                main(arguments)
            assert exit.value.code == 0, capsys.readouterr().err
    assert [document.labelled for document in sgtgeo.read("export.json")] == [True] * 15 + [False] * 56
    assert sum("unsure of" in document.meta["review"] for document in sgtgeo.read("next.json")) == 20
    [in_folder], [in_file] = sgtgeo.read("tagged"), sgtgeo.read("tagged.jsonl")
    assert in_folder.text == Path("notes/unseen.txt").read_text("utf-8")
    assert [e.key for e in in_folder.entities] == [e.key for e in in_file.entities] != []
    assert "unseen" in capsys.readouterr().out
