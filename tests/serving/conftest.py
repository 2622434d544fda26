from contextlib import nullcontext
from shutil import which

import pytest
import torch

from sgtgeo.serving import replicas
from sgtgeo.serving.replicas import LocalReplica
from sgtgeo.serving.spec import ModelSpec
from tests.cli.conftest import command  # noqa: F401


@pytest.fixture(scope="session")
def replica(tiny_model):
    return LocalReplica(ModelSpec.of(tiny_model, device="cpu"))


@pytest.fixture(scope="module")
def client(replica):
    from tests.serving.client import serving

    with serving(replica) as client:
        yield client


@pytest.fixture
def forking(monkeypatch):
    """Workers are forked, which saves each the seconds of importing torch. With one thread that is safe."""
    monkeypatch.setattr(replicas, "_START_METHOD", "fork")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """A client of a real S3 server; ``None`` without SeaweedFS."""
    from tests.serving.storage import s3_server

    with s3_server(tmp_path_factory.mktemp("s3")) if which("weed") else nullcontext() as store:
        yield store


@pytest.fixture
def bucket(s3):
    return s3 or pytest.skip("needs SeaweedFS's program weed")
