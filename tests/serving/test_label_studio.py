"""Requests as Label Studio sends them."""

import json

import pytest

import sgtgeo
from sgtgeo.serving.http import label_studio
from sgtgeo.serving.replicas import LocalReplica
from sgtgeo.serving.spec import ModelSpec
from tests.serving.client import Held, serving
from tests.serving.refusal import DENSE, LIMIT, LISTS_EDGES

TEXT = "😀 The Bank of Arden hired Dov."
INTERFACE = """<View>
  <Text name="title" value="$title"/>
  <Choices name="topic" toName="title"><Choice value="PERSON"/></Choices>
  <Labels name="who" toName="story"><Label value="Person"/></Labels>
  <Labels name="where" toName="story">
    <Label value="Location" alias="LOC" predicted_values="GPE, PLACE"/><Label value="Date"/>
  </Labels>
  <View><Text name="story" value="$body"/></View>
</View>"""


def predict(client, data, interface=INTERFACE):
    tasks = [{"id": number, "data": fields, "project": 1, "annotations": []} for number, fields in enumerate(data)]
    parameters = {"login": None, "password": None, "context": None}
    return client.call("/predict", {"tasks": tasks, "project": "1.17", "label_config": interface, "params": parameters})


def test_connecting_and_predicting(client, caplog):
    assert client.call("/health").body["status"] == "UP"
    setup = {"project": "1.17", "schema": INTERFACE, "hostname": "", "access_token": "x", "extra_params": None}
    assert [client.call("/setup", setup).body for _ in range(2)] == [{"model_version": "v1"}] * 2
    assert caplog.text.count("gets no marks of: ORG") == 1

    first, second = predict(client, [{"title": "Anja", "body": TEXT}, {"$undefined$": ""}]).body["results"]
    assert [(r["from_name"], r["to_name"], r["type"], r["value"]) for r in first["result"]] == [
        ("where", "story", "labels", {"start": 14, "end": 19, "text": "Arden", "labels": ["LOC"]}),
        ("who", "story", "labels", {"start": 26, "end": 29, "text": "Dov", "labels": ["Person"]}),
    ]
    assert first["score"] == min(region["score"] for region in first["result"])
    assert second == {"model_version": "v1", "score": None, "result": []}
    assert client.call("/webhook", {"action": "ANNOTATION_CREATED"}).status == client.call("/metrics").status == 200


def test_a_prediction_reads_back_as_the_model_s_entities(client, tagger, tmp_path):
    labels = "".join(f'<Label value="{label}"/>' for label in tagger.labels)
    interface = f'<View><Labels name="l" toName="t">{labels}</Labels><Text name="t" value="$item.text"/></View>'
    [prediction] = predict(client, [{"item": {"text": TEXT}}], interface).body["results"]
    (tmp_path / "tasks.json").write_text(json.dumps([{"data": {"text": TEXT}, "predictions": [prediction]}]))
    assert next(sgtgeo.read(tmp_path / "tasks.json")).entities == tagger.predict(TEXT)[0].entities


@pytest.mark.parametrize(
    ("interface", "cause"),
    [
        (None, "'label_config': input should be"),
        ("<View>", "not plain XML"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><View>&b;</View>', "not plain XML"),
        ('<View><Text name="t" value="$body" valueType="url"/></View>', "no <Text"),
        (INTERFACE.replace("Person", "Human").replace("PLACE", "X"), "types: ORG, PERSON, PLACE"),
    ],
)
def test_a_project_that_does_not_fit_is_told_why(client, interface, cause):
    status, body, _ = predict(client, [{"body": TEXT}], interface)
    assert status == 422
    assert cause in body["detail"]


def test_a_task_that_cannot_be_tagged_costs_the_others_nothing():
    data = [{"body": TEXT}, {"title": "no body"}, {"body": DENSE.text}, {"body": TEXT}]
    with serving(LocalReplica(ModelSpec.of(LISTS_EDGES, device="cpu", settings=LIMIT))) as client:
        first, empty, dense, last = predict(client, data).body["results"]
    assert len(first["result"]) == len(last["result"]) > 0
    assert empty == {"error": "task 2: no text in data.body."}
    assert (list(dense), "over max_edges" in dense["error"]) == (["error"], True)


def test_a_slow_answer_is_never_silent_for_long(replica, monkeypatch):
    monkeypatch.setattr(label_studio, "_SECONDS_OF_SILENCE", 0.01)
    held = Held(replica)
    with serving(held) as client:
        connection = client.send("/predict", {"tasks": [{"data": {"body": f"{TEXT} HOLD"}}], "label_config": INTERFACE})
        response = connection.getresponse()
        assert response.read(3) == b"   "
        held.go.set()
        [prediction] = json.loads(response.read())["results"]
        connection.close()
    assert prediction["result"][0]["value"]["text"] == "Arden"
