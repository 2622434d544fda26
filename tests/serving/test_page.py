"""The server's page in headless Chromium."""

import pytest

from sgtgeo import Document, Entity, Tagger
from sgtgeo.serving.http.page import _drawn
from sgtgeo.serving.replicas import LocalReplica
from sgtgeo.serving.spec import ModelSpec
from tests.serving.client import Held, serving
from tests.view.test_browser import browser, pytestmark, selected, texts  # noqa: F401

TEXT = "The Bank of Arden hired Anja. It rained in Arden all day. Then Orn Pell left <b>Kessel Holt</b>."


@pytest.fixture
def visit(browser):  # noqa: F811
    """Opens a server's page, and fails the test if the page raises or asks anyone else for anything."""
    tab = browser.new_page()
    faults, requests, own = [], set(), set()
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("console", lambda message: "Failed to load resource" in message.text or faults.append(message.text))
    tab.on("request", lambda request: requests.add(request.url))

    def visit(client):
        home = f"http://127.0.0.1:{client.port}/"
        own.update([home, f"{home}view"])
        tab.goto(home)
        tab.get_by_label("Text").fill(TEXT)
        tab.get_by_role("button").click()
        return tab

    yield visit
    tab.close()
    assert (faults, requests) == ([], own)


def test_nested_entities_twins_attention_and_pinning(visit, client, tagger):
    tab = visit(client)
    inner = tab.locator("mark mark", has_text="Arden")
    inner.wait_for()
    assert texts(tab.locator(".sgtgeo-text")) == [TEXT]
    tab.get_by_label("Text").focus()
    inner.hover()
    assert tab.locator("mark.twin [data-at]").evaluate_all("runs => runs.map(run => run.dataset.at)") == ["43"]
    [entity] = [e for e in tagger.predict(TEXT, attention=True)[0].entities if (e.start, e.end) == (12, 17)]
    attended = tab.locator(".sgtgeo-details li bdi").all_text_contents()
    assert attended == [TEXT[start:end] for start, end, _ in entity.attention] != []
    assert tab.evaluate("document.activeElement.id") == "text"
    tab.locator("mark", has_text="Anja").last.hover()
    assert tab.locator("mark.twin").count() == 0
    inner.click()
    tab.locator("mark", has_text="Anja").last.hover()
    assert selected(tab) == ["Arden"]


def test_the_slider_shows_what_the_model_finds_at_that_threshold(visit, client, tagger, tiny_model):
    def entities(threshold):
        return Tagger.from_pretrained(tiny_model, settings={"threshold": threshold}).predict(TEXT)[0].entities

    tab = visit(client)
    tab.locator("mark").first.wait_for()
    assert texts(tab.locator("mark")) == [entity.text for entity in tagger.predict(TEXT)[0].entities]
    scores = sorted(entity.score for entity in entities(0.05))
    counts = []
    for threshold in (0.05, (scores[-3] + scores[-2]) / 2):
        tab.get_by_role("slider").evaluate(
            "(slider, value) => { slider.value = value; slider.dispatchEvent(new Event('input')) }", threshold
        )
        assert texts(tab.locator("mark")) == [entity.text for entity in entities(threshold)]
        assert tab.locator("small").count() == tab.locator("mark").count()
        counts.append(sum(map(int, tab.locator(".sgtgeo-legend b").all_text_contents())))
    assert counts == [len(scores), 2]


def test_the_page_keeps_to_thresholds_by_type(visit, tagger, tiny_model):
    found = tagger.predict(TEXT)[0].entities
    weakest = min(found, key=lambda entity: entity.score)
    settings = {"thresholds": {weakest.label: (weakest.score + 1) / 2}}
    strict = Tagger.from_pretrained(tiny_model, settings=settings).predict(TEXT)[0].entities
    assert 0 < len(strict) < len(found)
    with serving(LocalReplica(ModelSpec.of(tiny_model, device="cpu", settings=settings))) as client:
        tab = visit(client)
        tab.locator("mark").first.wait_for()
        assert texts(tab.locator("mark")) == [entity.text for entity in strict]
        assert tab.get_by_role("slider").count() == 0


def test_the_page_asks_for_the_token(visit, replica):
    with serving(replica, token="s3cret") as client:
        tab = visit(client)
        tab.get_by_text("Give the server's token.").wait_for()
        for wrong in ("secret", "s3cr€t"):
            tab.get_by_label("Token").fill(wrong)
            tab.get_by_role("button").click()
            tab.get_by_text("The token is wrong.").wait_for()
        tab.get_by_label("Token").fill("s3cret")
        tab.get_by_role("button").click()
        tab.locator("mark").first.wait_for()


def test_twins_need_not_share_a_type():
    entities = [Entity(0, 4, "PLACE"), Entity(9, 13, "ORG"), Entity(18, 21, "ORG")]
    first, second, third = (m["name"] for m in _drawn(Document("York and York and Dov", entities))["mentions"])
    assert first == second != third


def test_the_page_says_what_is_going_on_and_shows_a_result_only_under_its_text(visit, replica):
    held = Held(replica)
    with serving(held) as client:
        tab = visit(client)
        status, marks = tab.locator("#status"), tab.locator("mark")
        marks.first.wait_for()
        tab.get_by_label("Text").fill("Anja left. HOLD")
        assert (marks.count(), status.text_content()) == (0, "")
        tab.get_by_role("button").click()
        tab.get_by_role("slider").press("ArrowLeft")
        assert status.text_content() == "Tagging…"
        held.go.set()
        marks.first.wait_for()
        found = texts(marks)
    tab.get_by_role("button").click()
    tab.get_by_text("The server does not answer.").wait_for()
    assert texts(marks) == found
    tab.route("**/view", lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"))
    tab.get_by_role("button").click()
    tab.get_by_text("Status 502 came with no result").wait_for()
    assert texts(marks) == found
