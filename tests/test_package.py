import pytest

import sgtgeo


@pytest.mark.parametrize("name", sgtgeo.__all__)
def test_each_public_name_loads_from_its_home(name):
    assert getattr(sgtgeo, name).__name__ == name
