import gc
import sys

import pytest

import sgtgeo


@pytest.mark.parametrize("name", sgtgeo.__all__)
def test_each_public_name_loads_from_its_home(name):
    assert getattr(sgtgeo, name).__name__ == name


@pytest.mark.parametrize(("collects", "has_frozen"), [(True, False), (True, True), (False, False)])
def test_an_import_pauses_the_collector_and_leaves_it_as_it_was(monkeypatch, collects, has_frozen):
    def fail(module):
        raise ImportError(f"collecting: {gc.isenabled()}")

    monkeypatch.delitem(sys.modules, "sgtgeo.errors", raising=False)
    monkeypatch.setattr(sgtgeo, "import_module", fail)
    if has_frozen:
        gc.freeze()
    if not collects:
        gc.disable()
    try:
        with pytest.raises(ImportError, match="collecting: False"):
            sgtgeo.SgtgeoError  # noqa: B018
        assert gc.isenabled() == collects
        assert gc.get_freeze_count() or not has_frozen
    finally:
        gc.unfreeze()
        gc.enable()
