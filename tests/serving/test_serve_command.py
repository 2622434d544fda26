"""``sgtgeo serve`` as a process."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys

import psutil
import pytest

from sgtgeo import SgtgeoError, Tagger
from sgtgeo.serving.spec import ModelSpec
from tests.serving.client import Client, answer, request, wait_until


def test_sigterm_finishes_what_was_accepted(tiny_model):
    line = [sys.executable, "-m", "sgtgeo", "serve", tiny_model, "--port", "0", "--device", "cpu"]
    environment = os.environ | {"SGTGEO_TOKEN": ""}
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True, env=environment, start_new_session=True) as server:
        try:
            address, _, port = server.stderr.readline().rpartition(":")
            assert address == "serving on http://127.0.0.1"
            client = Client(int(port))
            waiting = client.send("/tag", request("Anja left."))
            body = json.dumps(request("Dov left.")).encode()
            arriving = client.send("/tag", body[:5], {"Content-Length": str(len(body))})
            assert client.call("/health").status == 200
            children = psutil.Process(server.pid).children()
            # As systemd does.
            os.killpg(server.pid, signal.SIGTERM)
            wait_until(lambda: not any(c.status == "LISTEN" for c in psutil.Process(server.pid).net_connections()))
            arriving.send(body[5:])
            found = [answer(connection).body["documents"][0]["entities"] for connection in (waiting, arriving)]
            assert [entities[0]["text"] for entities in found] == ["Anja", "Dov"]
            assert (server.wait(), server.stderr.read()) == (0, "")
            wait_until(lambda: not any(c.is_running() and c.status() != psutil.STATUS_ZOMBIE for c in children))
        finally:
            server.kill()


@pytest.mark.parametrize("token", ["", " "])
def test_another_address_needs_a_token(command, tiny_model, monkeypatch, token):
    monkeypatch.setenv("SGTGEO_TOKEN", token)
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it would listen"))
    status, _, message = command("serve", tiny_model, "--host", "0.0.0.0", "--port", 0)
    assert status == 1
    assert "Set a token in SGTGEO_TOKEN" in message


def test_mistakes_get_one_line(command, tiny_model, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert command("serve", tiny_model, "--port", port)[::2] == (
            1,
            f"error: can't listen on 127.0.0.1:{port}: address already in use. Choose another --host or --port.\n",
        )
    assert "must be above 0" in command("serve", tiny_model, "--port", 0, "--max-documents", 0)[2]
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert command("serve", tiny_model, "--port", 0)[2] == (
        "error: sgtgeo serve needs uvicorn. Install sgtgeo with its extra serve.\n"
    )


def test_a_model_that_was_replaced_meanwhile_is_not_loaded(tiny_model, tmp_path):
    spec = ModelSpec.of(shutil.copytree(tiny_model, tmp_path / "model"))
    Tagger.from_pretrained(tiny_model, settings={"threshold": 0.123}).save_pretrained(tmp_path / "model")
    with pytest.raises(SgtgeoError, match="the model has changed"):
        spec.load()
