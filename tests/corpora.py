"""Where the real corpora are. Tests that need them skip without them."""

import os
from pathlib import Path

import pytest

DATA = Path(os.environ.get("SGTGEO_DATA", Path(__file__).parents[2] / "shared" / "data"))

needs_corpora = pytest.mark.skipif(not DATA.is_dir(), reason="set SGTGEO_DATA to the folder of real corpora")
