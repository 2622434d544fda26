import re
from pathlib import Path

import pytest

from sgtgeo import SgtgeoError
from sgtgeo.settings import Settings, choose_settings, make_settings


def test_the_paper_preset_has_the_paper_s_values():
    paper = Settings(preset="paper")
    assert (paper.alpha, paper.context_sentences, paper.layers, paper.threshold) == (0.9, 50, 4, 0.5)
    assert paper.learning_rate == paper.encoder_learning_rate == 2e-5
    assert (paper.candidates, paper.max_twins, paper.pre_norm, paper.block_sentences) == (
        "trees",
        None,
        False,
        1,
    )
    assert Settings(**paper.model_dump()) == paper


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.toml", 'preset = "paper"\nlayers = 2\nseed = 1\nheads = 2'),
        ("a.JSON", '\ufeff{"preset": "paper", "layers": 2, "seed": 1, "heads": 2}'),
    ],
)
def test_later_sources_overrule_earlier_ones(tmp_path, name, content):
    (tmp_path / name).write_text(content, encoding="utf-8")
    values = {"heads": "8", "seed": "2", "threshold": "null", "pre_norm": "true"}
    chosen = choose_settings(tmp_path / name, values, seed=3, encoder=None)
    assert chosen == Settings(preset="paper", layers=2, heads=8, seed=3, threshold=None, pre_norm=True)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"epoch": 3}, "unknown setting 'epoch'. Did you mean 'epochs'?"),
        ({"graph": "dense"}, "graph='dense': .*'sparse', 'same', 'nested', 'full' or 'none'"),
        ({"layers": "0"}, "layers='0': .*greater than 0"),
        ({"learning_rate": "nan"}, "learning_rate='nan'"),
        ({"max_twins": "none"}, "written null"),
        ({"heads": 3}, "must be a multiple of heads"),
    ],
)
def test_bad_values(values, message):
    with pytest.raises(SgtgeoError, match=message):
        make_settings(values)


@pytest.mark.parametrize(("content", "message"), [("a = = 1", "line 1"), ("layer = 1", "unknown setting")])
def test_a_bad_file_is_named(tmp_path, content, message):
    (tmp_path / "a.toml").write_text(content)
    with pytest.raises(SgtgeoError, match=f"a.toml: .*{message}"):
        choose_settings(tmp_path / "a.toml", None)


def test_the_docs_give_every_setting_with_its_two_values():
    page = (Path(__file__).parents[1] / "docs/settings.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(\w+)` \| `(.*?)` \| (?:`(.*?)` )?\|", page, re.MULTILINE)
    assert {name for name, *_ in rows} == set(Settings.model_fields)
    assert make_settings({name: default for name, default, _ in rows}) == Settings()
    assert make_settings({name: paper or default for name, default, paper in rows}) == Settings(preset="paper")
