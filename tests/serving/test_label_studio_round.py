"""The whole round against a real Label Studio. ``.ci/label-studio`` installs one and runs this."""

import json
import os
import secrets
import socket
import subprocess
from contextlib import closing, suppress
from http.client import HTTPConnection
from ipaddress import ip_network
from pathlib import Path
from threading import Thread, Timer

import pytest

import sgtgeo
from sgtgeo import Document
from sgtgeo.serving.batches import Options
from sgtgeo.serving.http import label_studio
from sgtgeo.serving.replicas import LocalReplica
from sgtgeo.serving.spec import ModelSpec
from tests.serving.client import Held, serving, wait_until
from tests.serving.refusal import DENSE, LIMIT, LISTS_EDGES
from tests.tiny import corpus, marked

PROGRAM = os.environ.get("LABEL_STUDIO_PROGRAM")
pytestmark = pytest.mark.skipif(not PROGRAM, reason="run by .ci/label-studio")

PATIENCE = 5
LOOPBACK = ip_network("127.0.0.0/8")
VARIABLES = {
    "COLLECT_ANALYTICS": "false",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
    "LATEST_VERSION_CHECK": "false",
    "FEATURE_FLAGS_OFFLINE": "true",
    # It may call loopback, and nothing else.
    "USE_DEFAULT_BANNED_SUBNETS": "false",
    "USER_ADDITIONAL_BANNED_SUBNETS": ",".join(["::/0", *map(str, ip_network("0.0.0.0/0").address_exclude(LOOPBACK))]),
    "ML_TIMEOUT_PREDICT": str(PATIENCE),
    "ML_TIMEOUT_HEALTH": "60",
    "ML_TIMEOUT_SETUP": "60",
}
# The model also knows ORG.
TYPES = ("PERSON", "PLACE")
INTERFACE = """<View>
  <Labels name="kind" toName="story"><Label value="PERSON"/><Label value="PLACE"/></Labels>
  <Text name="story" value="$body"/>
</View>"""


@pytest.fixture
def api(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port, token = free.getsockname()[1], secrets.token_hex(20)
    line = [PROGRAM, "start", "--no-browser", "--internal-host", "127.0.0.1", "--port", str(port)]
    line += ["--data-dir", tmp_path / "data", "--username", "test@localhost", "--password", secrets.token_hex()]
    line += ["--user-token", token, "--enable-legacy-api-token"]
    environment = {f"LABEL_STUDIO_{name}": value for name, value in VARIABLES.items()}
    environment |= {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}

    def api(path, body=None):
        with closing(HTTPConnection("127.0.0.1", port, timeout=600)) as connection:
            headers = {"Authorization": f"Token {token}", "Content-Type": "application/json"}
            connection.request("GET" if body is None else "POST", f"/api/{path}", body and json.dumps(body), headers)
            content = (response := connection.getresponse()).read().decode()
        assert response.status < 300, content
        return json.loads(content) if content.startswith(("{", "[")) else content

    def is_up():
        assert process.poll() is None
        with suppress(ConnectionError):
            return api("projects")

    with subprocess.Popen(line, env=environment) as process:
        try:
            wait_until(is_up)
            yield api
        finally:
            process.terminate()


def keys(entities):
    return sorted((e.start, e.end, e.label) for e in entities if e.label in TYPES)


def marks(entry):
    return sorted((r["value"]["start"], r["value"]["end"], *r["value"]["labels"]) for r in entry["result"])


def annotation(document):
    region = {"from_name": "kind", "to_name": "story", "type": "labels"}
    values = [{"start": a, "end": b, "text": document.text[a:b], "labels": [t]} for a, b, t in keys(document.entities)]
    return {"result": [region | {"value": value} for value in values]}


def test_predict_correct_export_review_and_train(api, command, tiny_model, tiny_encoder, monkeypatch):
    def project(title):
        return api("projects/", {"title": title, "label_config": INTERFACE})["id"]

    def export(project, kind="JSON"):
        return api(f"projects/{project}/export?exportType={kind}&download_all_tasks={str(kind == 'JSON').lower()}")

    gold = [marked("😀 [Dov]PERSON went to [Arden]PLACE. HOLD"), *corpus(11, seed=7)]
    first = project("first")
    api(f"projects/{first}/import", [{"body": document.text} for document in (*gold, DENSE)])

    # One task is refused, and the answer takes longer than Label Studio waits in silence.
    monkeypatch.setattr(label_studio, "_SECONDS_OF_SILENCE", 1)
    held = Held(LocalReplica(ModelSpec.of(LISTS_EDGES, device="cpu", settings=LIMIT)))
    Thread(target=lambda: held.holding.wait() and Timer(2 * PATIENCE, held.go.set).start(), daemon=True).start()
    with serving(held, token="s3cret") as client:
        login = {"auth_method": "BASIC_AUTH", "basic_auth_user": "anyone", "basic_auth_pass": "s3cret"}
        api("ml/", {"project": first, "title": "sgtgeo", "url": f"http://127.0.0.1:{client.port}", **login})
        everything = {"selectedItems": {"all": True, "excluded": []}}
        api(f"dm/actions?id=retrieve_tasks_predictions&project={first}", everything)
    *tasks, refused = (task["id"] for task in sorted(export(first), key=lambda task: task["id"]))
    predictions = {entry["task"]: marks(entry) for entry in api(f"predictions/?project={first}")}
    found = held.replica.tag(gold, Options())
    assert predictions == dict(zip(tasks, map(keys, found), strict=True))
    assert any(predictions.values())
    assert refused not in predictions

    # People do eight tasks, and overlook a name in the last.
    done = [*gold[:7], Document(gold[7].text, [e for e in gold[7].entities if e.label in TYPES][1:])]
    for task, document in zip(tasks, done, strict=False):
        api(f"tasks/{task}/annotations/", annotation(document))
    Path("export.json").write_text(json.dumps(export(first)))
    by_people = {d.text: keys(d.entities) for d in sgtgeo.read("export.json") if d.label_source == "people"}
    assert by_people == {document.text: keys(document.entities) for document in done}
    Path("export.conll").write_text(export(first, "CONLL2003"))
    assert len(list(sgtgeo.read("export.conll"))) == len(done)

    assert command("review", tiny_model, "export.json", "--to", "label-studio", "--out", "next.json")[0] == 0
    second = project("second")
    api(f"projects/{second}/import", json.loads(Path("next.json").read_text()))
    listed = {task["data"]["body"]: task for task in export(second)}
    assert marks(listed[done[7].text]["annotations"][0]) == keys(done[7].entities)
    assert listed[gold[8].text]["annotations"] == []
    proposed = [mark for entry in api(f"predictions/?project={second}") for mark in marks(entry)]
    assert {label for _, _, label in proposed} == set(TYPES)

    api(f"tasks/{listed[gold[8].text]['id']}/annotations/", annotation(gold[8]))
    Path("again.json").write_text(json.dumps(export(second)))
    flags = ["--out", "model", "--encoder", tiny_encoder, "--device", "cpu", "--set", "epochs=1"]
    status, _, messages = command("train", "export.json", "again.json", *flags)
    assert status == 0, messages
    assert sgtgeo.Tagger.from_pretrained("model").labels == TYPES
