"""The routes, over real connections."""

import json
import logging
import multiprocessing
import socket
import sys
import time
from base64 import b64encode
from contextlib import ExitStack
from functools import partial

import jsonschema
import pytest

from sgtgeo import Document, Tagger
from sgtgeo.model.inference import Finder
from sgtgeo.serving.batches import PROBE, Failure, Options
from sgtgeo.serving.http import server
from sgtgeo.serving.http.scheduler import LONG_DOCUMENT_CHARACTERS
from sgtgeo.serving.replicas import LocalReplica, ProcessReplica
from sgtgeo.serving.spec import ModelSpec
from tests.serving.client import Held, answer, request, serving, wait_until
from tests.serving.refusal import DENSE, LIMIT, LISTS_EDGES
from tests.tiny import corpus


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
    assert {record["label_source"] for record in body["documents"]} == {"model"}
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
        ([{"text": "a"}], 422, "the body: input should be"),
        ({"text": "a"}, 422, "'documents': field required. Send {"),
        ({"documents": [], "threshold": 0.9}, 422, "'threshold': extra inputs"),
        ({"documents": [{"text": "a"}, "b"]}, 422, "record 2: input should be"),
        ({"documents": [{"text": None}]}, 422, "record 1, 'text': input should be a valid string"),
        ({"documents": [{"text": "a", "words": [[0, 5]]}]}, 422, "record 1: word 0-5"),
        (request(*[""] * 10_001), 413, "--max-documents"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_told_the_cause(client, body, status, cause):
    refusal = client.call("/tag", body)
    assert refusal.status == status
    assert cause in refusal.body["detail"]


def test_a_field_that_parses_but_is_too_deep_to_pass_on_is_refused(client):
    # `torch.compile` raises the process's recursion limit, so a fixed depth would depend on the order of the tests.
    depth = sys.getrecursionlimit() * 7 // 10
    refusal = client.call("/tag", b'{"documents": [{"text": "a", "x": ' + b"[" * depth + b"]" * depth + b"}]}")
    assert refusal.status == 400
    assert "nested too deep" in refusal.body["detail"]


def test_a_body_that_is_too_large_too_slow_or_compressed(replica):
    with serving(replica, max_request_bytes=1_000, max_upload_seconds=0.3, max_waiting_bytes=1) as client:
        # Only the headers are sent, so the answer can't have waited for the body.
        assert client.call("/tag", b"", {"Content-Length": "1001"}).status == 413
        assert client.call("/tag", iter([b" " * 600] * 2)).status == 413
        assert client.call("/tag", b"{", {"Content-Length": "10"}).status == 408
        assert client.call("/tag", b"{}", {"Content-Encoding": "gzip"}).status == 415
        # There is room for one request, so none of those has kept its place.
        assert client.call("/tag", iter([b'{"documents"', b": []}"])).status == 200


def test_overload_gets_503_and_large_requests_leave_room_for_small_ones(replica):
    held = Held(replica)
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


def test_the_work_of_a_client_that_has_left_is_dropped(replica):
    held = Held(replica)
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


@pytest.fixture
def start(tiny_model, forking):
    return partial(ProcessReplica, ModelSpec.of(tiny_model, device="cpu"))


def test_a_long_document_is_stopped_when_its_client_leaves(start, monkeypatch, tmp_path):
    def stream(tagger, documents, stream=Tagger.stream, **options):
        if documents is not PROBE and documents[0].text.startswith("ENDLESS"):
            (tmp_path / "begun").touch()
            time.sleep(6_000)
        return stream(tagger, documents, **options)

    monkeypatch.setattr(Tagger, "stream", stream)
    spaces = " " * LONG_DOCUMENT_CHARACTERS
    with serving(start) as client:
        leaver = client.send("/tag", request("ENDLESS" + spaces))
        wait_until((tmp_path / "begun").exists)
        behind = client.send("/tag", request("Anja left." + spaces))
        leaver.sock.shutdown(socket.SHUT_RDWR)
        leaver.close()
        assert answer(behind).body["documents"][0]["entities"][0]["text"] == "Anja"
        assert len(multiprocessing.active_children()) == 2


def test_after_a_fatal_error_the_model_is_loaded_again_or_health_says_that_it_cannot(start, monkeypatch, tmp_path):
    spoilt = []

    # As CUDA does: every later call in that process fails too.
    def stream(tagger, documents, stream=Tagger.stream, **options):
        spoilt.extend([] if documents is PROBE else [d for d in documents if d.text == "FATAL"])
        if spoilt or (tmp_path / "no GPU").exists():
            raise RuntimeError("CUDA error: an illegal memory access was encountered")
        return stream(tagger, documents, **options)

    monkeypatch.setattr(Tagger, "stream", stream)
    with serving(start) as client:
        assert [client.tag("FATAL").status, client.call("/health").status, client.tag("a").status] == [503, 200, 200]
        (tmp_path / "no GPU").touch()
        assert [client.tag("a").status, client.call("/health").status] == [503, 503]
        (tmp_path / "no GPU").unlink()
        assert [client.tag("a").status, client.call("/health").status] == [200, 200]


def test_a_worker_for_long_documents_that_cannot_start_leaves_the_server_healthy(replica):
    with serving([replica].pop) as client:
        assert client.tag("a", " " * (LONG_DOCUMENT_CHARACTERS + 1)).status == 503
        assert client.call("/health").status == client.tag("Anja left.").status == 200


def test_the_server_outlives_a_killed_worker(start, caplog):
    with serving(start) as client:
        [worker] = multiprocessing.active_children()
        worker.kill()
        assert client.tag("Anja left.").body["documents"][0]["entities"][0]["text"] == "Anja"
    assert "Starting another" in caplog.text
    assert multiprocessing.active_children() == []


def is_closed(connection):
    try:
        return connection.recv(1) == b""
    except ConnectionResetError:
        return True


def test_idle_connections_are_closed_and_one_that_waits_for_its_answer_is_not(replica, monkeypatch):
    monkeypatch.setattr(server, "_IDLE_SECONDS", 0.5)
    held = Held(replica)
    with serving(held) as client:
        waiting = client.send("/tag", request("HOLD"))
        held.holding.wait()
        address = "127.0.0.1", client.port
        with socket.create_connection(address, 60) as silent, socket.create_connection(address, 60) as halting:
            halting.sendall(b"POST /tag HTTP/1.1\r\nHo")
            assert [is_closed(silent), is_closed(halting)] == [True, True]
        held.go.set()
        assert answer(waiting).status == 200


def test_too_many_connections_cost_the_oldest_idle_ones(replica, monkeypatch):
    monkeypatch.setattr(server, "_IDLE_SECONDS", 6_000)
    monkeypatch.setattr(server, "_MOST_CONNECTIONS", 10)
    held = Held(replica)
    with serving(held) as client, ExitStack() as stack:
        waiting = client.send("/tag", request("HOLD"))
        held.holding.wait()
        idle = [stack.enter_context(socket.create_connection(("127.0.0.1", client.port), 60)) for _ in range(30)]
        assert all(map(is_closed, idle[:21]))
        held.go.set()
        assert answer(waiting).status == client.tag("a").status == 200


def test_a_refused_document_fails_alone_and_the_others_stay_in_batches(monkeypatch):
    replica = LocalReplica(ModelSpec.of(LISTS_EDGES, device="cpu", settings=LIMIT))
    good, passes = corpus(63), []
    expected = [[entity.key for entity in found] for found in replica.tag(good, Options())]
    monkeypatch.setattr(Finder, "_entities", lambda *a, run=Finder._entities: passes.append(1) or run(*a))
    results = replica.tag([*good[:40], DENSE, *good[40:]], Options())
    assert type(results.pop(40)) is Failure
    assert [[entity.key for entity in found] for found in results] == expected
    assert len(passes) <= 6
    with serving(replica) as client:
        status, body, _ = client.tag("Anja left.", DENSE.text)
    assert status == 422
    assert body["detail"].startswith("record 2: ")
    assert "over max_edges=2,000" in body["detail"]


def test_no_text_is_logged_even_when_the_server_is_at_fault(client, caplog, capfd, monkeypatch):
    secret = "Quenneville"
    caplog.set_level(logging.DEBUG)
    client.call(f"/tag?text={secret}", request(secret))
    client.call("/tag", secret.encode())
    monkeypatch.setattr(Document, "to_dict", lambda document: {}[document.text])
    assert client.tag(secret).status == 500
    monkeypatch.setattr(Tagger, "stream", lambda _, documents, **__: [] if documents is PROBE else {}[secret])
    assert client.tag(secret).status == 500
    assert caplog.text.count("KeyError") == 2
    assert secret not in caplog.text + "".join(capfd.readouterr())


def test_a_token_is_needed_wherever_the_model_runs(replica):
    with serving(replica, token="s3:cret") as client:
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


def test_openapi_describes_what_tag_takes_and_answers(client):
    description = client.call("/openapi.json").body
    operation = description["paths"]["/tag"]["post"]

    def fits(value, part):
        schema = part["content"]["application/json"]["schema"] | {"components": description["components"]}
        return jsonschema.Draft202012Validator(schema).is_valid(value)

    good, answers = request("Anja left."), operation["responses"]
    assert (fits(good, operation["requestBody"]), fits({"documents": [{}]}, operation["requestBody"])) == (True, False)
    assert (fits(client.call("/tag", good).body, answers["200"]), fits(good, answers["200"])) == (True, False)
    assert fits(client.call("/tag", {}).body, answers["4XX"])
    assert client.call("/docs").status == 404
