import pytest

from sgtgeo.serving.recipe import Recipe
from sgtgeo.serving.workers import LocalWorker
from tests.cli.conftest import command  # noqa: F401


@pytest.fixture(scope="session")
def worker(tiny_model):
    return LocalWorker(Recipe.of(tiny_model, device="cpu"))


@pytest.fixture(scope="module")
def client(worker):
    from tests.serving.client import serving

    with serving(worker) as client:
        yield client
