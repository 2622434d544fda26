"""The routes, over real connections."""

import json
import logging
import socket
from base64 import b64encode

import pytest

from sgtgeo import Document, Tagger
from sgtgeo.serving.batches import Asked, Failure
from sgtgeo.serving.recipe import Recipe
from sgtgeo.serving.workers import LocalWorker
from tests.serving.client import Held, answer, request, serving


def test_tag_gives_the_records_of_predict(client, tagger):
    records = [
        {"id": 7, "text": "😀 The Bank of Arden hired Dov.", "year": [1843, None], "entities": [[0, 999, "STALE"]]},
        {"text": ""},
        {"text": "Anja \ud83d left.", "sentences": [[0, 12]]},
    ]
    expected = tagger.predict(Document.from_dict(record | {"entities": None}) for record in records)
    status, body, _ = client.call("/tag", {"documents": records})
    assert (status, body) == (200, {"documents": [document.to_dict() for document in expected]})
    assert {"Bank of Arden", "Arden"} <= {entity["text"] for entity in body["documents"][0]["entities"]}
    assert client.tag()[:2] == (200, {"documents": []})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_body_as_windows_saves_it(client, encoding):
    body = json.dumps(request("Anja saw Kässel."), ensure_ascii=False).encode(encoding)
    assert client.call("/tag", body)[:2] == client.tag("Anja saw Kässel.")[:2]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"", 400, "not JSON"),
        (b'{"documents": [', 400, "line 1 column 16"),
        (b'{"documents": [{"text": "\xe4"}]}', 400, "byte 25"),
        (b"[" * 100_000, 400, "nested too deep"),
        (b'{"documents": [{"text": "a", "x": ' + b"[" * 700 + b"]" * 700 + b"}]}", 400, "nested too deep"),
        ([{"text": "a"}], 422, "not a JSON object"),
        ({"text": "a"}, 422, "no list 'documents'"),
        ({"documents": [], "threshold": 0.9}, 422, "unknown field 'threshold'"),
        ({"documents": [{"text": "a"}, "b"]}, 422, "record 2: a record needs a text"),
        ({"documents": [{"text": None}]}, 422, "record 1: a document's text must be a string"),
        ({"documents": [{"text": "a", "words": [[0, 5]]}]}, 422, "record 1: word 0-5"),
        (request(*[""] * 10_001), 413, "--max-documents"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_told_the_cause(client, body, status, cause):
    refusal = client.call("/tag", body)
    assert refusal.status == status
    assert cause in refusal.body["detail"]


def test_a_body_that_is_too_large_too_slow_or_compressed(worker):
    with serving(worker, max_request_bytes=1_000, max_upload_seconds=0.3, max_waiting_bytes=1) as client:
        # Only the headers are sent, so the answer can't have waited for the body.
        assert client.call("/tag", b"", {"Content-Length": "1001"}).status == 413
        assert client.call("/tag", iter([b" " * 600] * 2)).status == 413
        assert client.call("/tag", b"{", {"Content-Length": "10"}).status == 408
        assert client.call("/tag", b"{}", {"Content-Encoding": "gzip"}).status == 415
        # There is room for one request, so none of those has kept its place.
        assert client.call("/tag", iter([b'{"documents"', b": []}"])).status == 200


def test_overload_gets_503_and_large_requests_leave_room_for_small_ones(worker):
    held = Held(worker)
    with serving(held, max_waiting_bytes=150_000) as client:
        large = request("HOLD" + " " * 100_000)
        first = client.send("/tag", large)
        held.holding.wait()
        refusal = client.call("/tag", large)
        assert (refusal.status, refusal.headers["Retry-After"]) == (503, "1")
        assert client.tag("Anja left.").status == client.call("/health").status == 200
        held.holding.clear()
        small = [client.send("/tag", request("HOLD")) for _ in range(2)]
        held.holding.wait()
        client.call("/health")
        assert client.tag("Anja left.").status == 503
        held.go.set()
        assert [answer(connection).status for connection in (first, *small)] == [200] * 3
        assert client.call("/tag", large).status == 200


def test_the_work_of_a_client_that_has_left_is_dropped(worker):
    held = Held(worker)
    with serving(held) as client:
        first = client.send("/tag", request("HOLD"))
        held.holding.wait()
        leaver = client.send("/tag", request("gone"))
        leaver.sock.shutdown(socket.SHUT_WR)
        assert leaver.sock.recv(1) == b""
        leaver.close()
        client.call("/health")
        held.go.set()
        assert answer(first).status == client.tag("last").status == 200
    assert held.batches == [["HOLD"], ["last"]]


def test_a_document_that_cannot_be_tagged_fails_alone(tiny_model):
    worker = LocalWorker(Recipe.of(tiny_model, device="cpu", settings={"max_edges": 200}))
    texts = ["Anja left.", "Anja met Pell in Arden. " * 50, "Dov left."]
    first, failure, last = worker.tag(list(map(Document, texts)), Asked())
    assert (first[0].text, type(failure), last[0].text) == ("Anja", Failure, "Dov")
    with serving(worker) as client:
        status, body, _ = client.tag(*texts)
    assert status == 422
    assert body["detail"].startswith("record 2: ")
    assert "over max_edges=200" in body["detail"]


def test_no_text_is_logged_even_when_the_server_is_at_fault(client, caplog, capfd, monkeypatch):
    secret = "Quenneville"
    caplog.set_level(logging.DEBUG)
    client.call(f"/tag?text={secret}", request(secret))
    client.call("/tag", secret.encode())
    monkeypatch.setattr(Document, "to_dict", lambda document: {}[document.text])
    assert client.tag(secret).status == 500
    monkeypatch.setattr(Tagger, "predict", lambda _, documents, **__: {}[documents[0].text])
    assert client.tag(secret).status == 500
    assert caplog.text.count("KeyError") == 2
    assert secret not in caplog.text + "".join(capfd.readouterr())


def test_a_token_is_needed_wherever_the_model_runs(worker):
    with serving(worker, token="s3:cret") as client:
        for path in ("/tag", "/view", "/predict", "/setup"):
            for offered in ("", "Bearer s3", "Bearer ä", "Basic !", "Basic " + b64encode(b"s3:cret").decode()):
                assert client.call(path, request("a"), {"Authorization": offered}).status == 401
        for offered in ("Bearer s3:cret", "bearer s3:cret", "Basic " + b64encode(b"anyone:s3:cret").decode()):
            assert client.tag("a", headers={"Authorization": offered, "Host": "tagger.example"}).status == 200
        assert client.call("/health")[:2] == (200, {"status": "UP"})


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),
        ({"Host": "[::1]:9"}, 200),
        ({"Host": "rebound.example", "Origin": "http://rebound.example"}, 403),
        ({"Origin": "https://elsewhere.example"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_without_a_token_other_sites_pages_are_refused(client, headers, status):
    assert client.tag("a", headers=headers).status == status


def test_openapi_describes_what_tag_answers(client):
    operation = client.call("/openapi.json").body["paths"]["/tag"]["post"]
    schema = operation["responses"]["200"]["content"]["application/json"]["schema"]
    described = schema["properties"]["documents"]["items"]["properties"]["entities"]["items"]["required"]
    assert described == list(client.tag("Anja left.").body["documents"][0]["entities"][0])
    assert operation["requestBody"]["content"]["application/json"]["schema"]["required"] == ["documents"]
    assert client.call("/docs").status == 404
