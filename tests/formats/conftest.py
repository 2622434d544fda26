import pytest

from sgtgeo.formats import read


@pytest.fixture
def save(tmp_path):
    """Writes text or bytes, exactly as given, to a file."""

    def save(content, name="input"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def load(save):
    """The documents of a file with this content."""
    return lambda content, name="input", **options: list(read(save(content, name), **options))
