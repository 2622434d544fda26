"""The pages in headless Chromium, driven by real clicks and keys."""

import re
import shutil
from pathlib import Path

import pytest

import sgtgeo
from sgtgeo import Document, Entity
from sgtgeo.cli.report import write_comparison
from sgtgeo.metrics import score
from sgtgeo.view import page
from tests.cli.conftest import command  # noqa: F401

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
OFFLINE = [
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="no Chromium on PATH")

# The emoji is one code point and two of JavaScript's characters.
TEXT = "😀 Bank of York fell.\r\nYork wept, and Ada left."
STORY = Document(
    TEXT,
    [
        Entity(2, 14, "ORG", score=0.9),
        Entity(10, 14, "PLACE", score=0.75, attention=((22, 31, 0.15), (22, 26, 0.6), (2, 6, 0.3))),
        Entity(37, 40, "PERSON", score=0.5),
    ],
    "story",
    label_source="people",
)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", *OFFLINE])
        yield browser.new_context()


@pytest.fixture
def show(browser, tmp_path):
    """Opens HTML, and fails the test if the page raises, complains or asks for anything else."""
    tab = browser.new_page()
    path = tmp_path / "page.html"
    faults, requests = [], set()
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("console", lambda message: faults.append(message.text))
    tab.on("request", lambda request: requests.add(request.url))

    def show(pieces):
        path.write_bytes("".join(pieces).encode())
        tab.goto(path.as_uri())
        return tab

    yield show
    tab.close()
    assert (faults, requests) == ([], {path.as_uri()})


def notebook(*documents):
    return ['<!doctype html><meta charset="utf-8">', *(document._repr_html_() for document in documents)]


def lit(tab):
    weights = "runs => runs.map(run => [run.textContent, Number(run.style.getPropertyValue('--weight'))])"
    return tab.locator(".sgtgeo-text .sgtgeo-lit").evaluate_all(weights)


def texts(locator):
    """Without the tags."""
    return locator.evaluate_all("all => all.map(e => [...e.querySelectorAll('span')].map(r => r.textContent).join(''))")


def selected(tab):
    return texts(tab.locator("mark[aria-current]"))


def style(locator, name):
    return locator.evaluate("(e, name) => getComputedStyle(e)[name]", name)


def test_text_legend_scores_and_nesting_are_drawn(show):
    tab = show(page([STORY]))
    assert texts(tab.locator(".sgtgeo-text")) == [TEXT]
    assert tab.locator(".sgtgeo-legend li").all_text_contents() == ["ORG 1", "PERSON 1", "PLACE 1"]
    outer, inner, _ = tab.locator("mark").all()
    assert tab.get_by_text("PLACE 0.75").is_visible()
    tab.locator(".sgtgeo-text").select_text()
    assert tab.evaluate("getSelection().toString()").split() == TEXT.split()
    assert style(inner, "borderTopColor") != style(outer, "borderTopColor")
    big, small = outer.bounding_box(), inner.bounding_box()
    assert big["y"] + 2 < small["y"] < small["y"] + small["height"] < big["y"] + big["height"] - 2


@pytest.mark.parametrize("pieces", [list(page([STORY, STORY])), notebook(STORY, STORY)], ids=["page", "notebook"])
def test_a_click_lights_what_the_mention_attended_to_in_its_own_document(show, pieces):
    tab = show(pieces)
    mention = tab.locator("article").nth(1).locator("mark mark")
    mention.click()
    assert selected(tab) == ["York"]
    assert lit(tab) == [["Bank", 0.5], ["York", 1], [" wept", 0.25]]
    assert len({style(run, "backgroundColor") for run in tab.locator(".sgtgeo-text .sgtgeo-lit").all()}) == 3
    assert tab.locator(".sgtgeo-details li").all_text_contents() == [
        "York 0.60",
        "Bank 0.30",
        "York wept 0.15",
    ]
    mention.click()
    assert (selected(tab), lit(tab)) == ([], [])


def test_an_entity_of_the_list_lights_its_mentions(show):
    entities = [Entity(0, 9, "PERSON"), Entity(13, 17, "PLACE"), Entity(19, 23, "PERSON")]
    tab = show(page([Document("Orla Venn of York. Venn left.", entities)]))
    listed = tab.locator(".sgtgeo-entities li")
    assert listed.all_text_contents() == ["Orla Venn 2", "York 1"]
    listed.first.click()
    assert texts(tab.locator("mark.sgtgeo-same")) == ["Orla Venn", "Venn"]
    assert style(tab.locator("mark").last, "outlineStyle") == "dashed"
    listed.last.press("Enter")
    assert texts(tab.locator("mark.sgtgeo-same")) == ["York"]
    tab.get_by_label("Type").select_option("PLACE")
    assert [item.is_visible() for item in listed.all()] == [False, True]


def test_the_keyboard_reaches_selects_moves_and_clears(show):
    tab = show(page([STORY]))
    steps = [
        *[("Tab", [])] * 2,
        ("Enter", ["Bank of York"]),
        ("ArrowLeft", ["Bank of York"]),
        ("ArrowRight", ["York"]),
        ("Tab", ["York"]),
        ("Space", ["Ada"]),
        ("Escape", []),
    ]
    for key, expected in steps:
        tab.keyboard.press(key)
        assert selected(tab) == expected, key
        assert bool(lit(tab)) == (expected == ["York"]), key


def test_an_attended_span_far_down_the_page_can_be_jumped_to(show):
    text = "York" + "\n" * 200 + "York"
    tab = show(page([Document(text, [Entity(0, 4, "PLACE", attention=((204, 208, 1.0),))])]))
    tab.locator("mark").click()
    twin = tab.locator('[data-at="204"]')
    assert twin.bounding_box()["y"] > tab.viewport_size["height"]
    tab.locator(".sgtgeo-details li").click()
    assert 0 < twin.bounding_box()["y"] < tab.viewport_size["height"]


def test_the_panel_names_its_numbers_and_leaves_the_mention_in_sight(show):
    text = "York\n" * 100
    tab = show(
        page(
            [
                Document(
                    text, [Entity(at, at + 4, "PLACE", score=0.9, attention=((0, 4, 0.5),)) for at in range(0, 500, 5)]
                )
            ]
        )
    )
    mention = tab.locator("mark").nth(50)
    mention.evaluate("mark => scrollBy(0, mark.getBoundingClientRect().bottom - innerHeight + 4)")
    box = mention.bounding_box()
    tab.mouse.click(box["x"] + 5, box["y"] + 5)
    box, panel = mention.bounding_box(), tab.locator(".sgtgeo-details")
    assert 0 < box["y"] + box["height"] < panel.bounding_box()["y"] < tab.viewport_size["height"]
    assert re.fullmatch(
        r"York · PLACE, score 0.90, characters 250-254Attention weights:York 0.50", panel.text_content()
    )


def test_a_crossing_mention_is_selected_whole(show):
    tab = show(page([Document("one two three", [Entity(0, 7, "A"), Entity(4, 13, "B")])]))
    tab.locator("mark").last.click()
    assert selected(tab) == ["two", " three"]


@pytest.mark.parametrize("draw", [page, lambda documents: notebook(*documents)], ids=["page", "notebook"])
def test_markup_in_text_labels_and_ids_stays_text(show, draw):
    markup = "\"'></script></style><i>x</i><script>console.log(1)</script>&amp;"
    entity = Entity(0, len(markup), markup, attention=((0, 30, 1.0),))
    tab = show(draw([Document(markup, [entity], markup)]))
    tab.locator("mark").click()
    assert tab.locator("i").count() == 0
    assert tab.locator("h2, .sgtgeo-legend bdi, small").all_text_contents() == [markup] * 3
    assert texts(tab.locator(".sgtgeo-text")) == [markup]


def test_the_page_follows_the_dark_theme_and_fits_a_phone(show):
    tab = show(page([STORY, Document("x" * 5000, [Entity(10, 4000, "WORD")], "y" * 300), Document("")]))
    light = style(tab.locator("mark").first, "color")
    tab.emulate_media(color_scheme="dark")
    assert (light, style(tab.locator("mark").first, "color")) == ("rgb(0, 0, 0)", "rgb(255, 255, 255)")
    tab.set_viewport_size({"width": 360, "height": 700})
    assert tab.locator("html, article").evaluate_all("all => all.every(e => e.scrollWidth <= e.clientWidth)")


def test_the_comparison_names_each_error_and_can_hide_faultless_documents(show, tmp_path):
    guess = Document(TEXT, [Entity(2, 6, "ORG"), Entity(10, 14, "<i>"), Entity(22, 26, "PLACE")])
    sides = [STORY, STORY], [guess, STORY]
    write_comparison(tmp_path / "comparison.html", score(*sides), *sides)
    tab = show((tmp_path / "comparison.html").read_text(encoding="utf-8"))
    faulty, faultless = tab.locator("article").all()
    assert faulty.locator("li").all_text_contents() == ["boundary 1", "type 1", "missed 1", "spurious 1"]
    tags = faulty.locator("mark").evaluate_all("marks => marks.map(mark => mark.lastChild.textContent)")
    assert list(map(list, zip(texts(faulty.locator("mark")), tags, strict=True))) == [
        ["Bank of York", "gold ORG 0.90"],
        ["Bank", "predicted ORG"],
        ["York", "gold PLACE 0.75"],
        ["York", "predicted <i>"],
        ["York", "spurious PLACE"],
        ["Ada", "missed PERSON 0.50"],
    ]
    overall, first_type = tab.locator("tbody tr").all()[:2]
    assert overall.locator("td").all_text_contents() == ["Overall", "50.00", "50.00", "50.00", "6", "6"]
    assert first_type.locator("td").first.text_content() == "<i>"
    tab.get_by_label("Only documents with errors").check()
    assert (faulty.is_visible(), faultless.is_visible()) == (True, False)


def test_a_report_filters_by_type_defines_its_terms_and_fits_a_phone(show, command):  # noqa: F811
    long = "A_TYPE_WITH_A_RATHER_LONG_NAME"
    gold = [Document(f"Ada left York {n}.", [Entity(0, 3, "PERSON"), Entity(9, 13, long)]) for n in range(2)]
    gold.append(Document("Bo left.", [Entity(0, 2, "PERSON")]))
    sgtgeo.write(gold, "gold.jsonl")
    sgtgeo.write([Document(gold[0].text, gold[0].entities[:1]), gold[1], Document("Bo left.", [])], "found.jsonl")
    assert command("score", "gold.jsonl", "found.jsonl", "--html", "report.html")[0] == 0
    tab = show(Path("report.html").read_text(encoding="utf-8"))
    tab.set_viewport_size({"width": 390, "height": 800})
    assert tab.locator("th").evaluate_all("all => all.every(e => e.getBoundingClientRect().right <= 390)")
    assert {
        *tab.locator("thead").first.locator("th").all_text_contents()[1:],
        "type",
        "boundary",
        "missed",
        "spurious",
    } <= {*tab.locator("dt").all_text_contents()}
    assert tab.evaluate("find('missed PERSON')")
    tab.get_by_label("Type").select_option(long)
    assert tab.locator("small:visible").all_text_contents() == [f"missed {long}", long]
    tab.get_by_label("Only documents with errors").check()
    assert texts(tab.locator(".sgtgeo-text:visible")) == ["Ada left York 0."]
    assert tab.get_by_role("status").text_content() == "1 of 3 documents"
