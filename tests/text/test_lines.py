import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sgtgeo
from sgtgeo import Document, Entity
from sgtgeo.graph.gold import place_entities
from sgtgeo.text import SplitBy, segment
from tests.corpora import DATA, needs_corpora
from tests.text.splitting import sentences

PROSE = (
    "The ferry that the Tarnwick Harbour Company runs between Port Vell and Lindow was held up for two days, and "
    "Ida Berg told Omar Haddad of the Arden Evening Post that Lin Wei would look into it before the winter."
)


@pytest.mark.parametrize("newline", ["\n", " \r\n", "\u2028"])
@pytest.mark.parametrize(
    "lines",
    [
        ["Speakers", "Ida Berg", "Omar Haddad", "Lin Wei", "Rosa Marin"],
        ["Ida Berg", "Omar Haddad"],
        ["aspirin", "acute kidney injury", "chronic liver disease", "warfarin"],
        ["Arden Museum of Natural History", "Lindow Institute of Technology", "Both open on Monday."],
        ["From: Ida Berg", "To: Omar Haddad", "Subject: The ferry between Port Vell and Lindow", "Cc: Lin Wei"],
        ["Arden Museum Annual Report", "Ida Berg opened the new wing."],
        ["Results in Arden", PROSE],
        [PROSE[:-1], "Rosa Marin agreed."],
        ["# What the Tarnwick Harbour Company has said about the ferry to Lindow", "Ida Berg spoke first."],
        ["- ask the Tarnwick Harbour Company about the ferry that goes to Lindow", "- call Ida Berg"],
        [
            "Ida Berg, Professor of Marine Chemistry at the University of Arden",
            "Omar Haddad, Director of the Lindow Museum of Modern Art, Lindow",
            "Lin Wei, Chair of the Board of the Tarnwick Harbour Company",
        ],
        ["王小明", "李华", "张伟"],
    ],
)
def test_each_item_is_a_sentence(lines, newline):
    assert sentences(newline.join(lines) + newline) == lines


@pytest.mark.parametrize("indent", ["", "    ", "> "])
@pytest.mark.parametrize("prose", [PROSE, PROSE.lower()[:-1]])
@pytest.mark.parametrize("width", [36, 72, 120])
def test_wrapped_prose_is_one_sentence(width, prose, indent):
    assert len(sentences(textwrap.indent(textwrap.fill(prose, width), indent))) == 1


@pytest.mark.parametrize(
    "text",
    [
        "Bank of\nArden",
        "Ida\nBerg\nleft\nthe\nferry.",
        "The Tarnwick Ferry\n  Company sailed.",
        "Arden Mu-\nseum",
        "昨天上午我们一行人在北京参观了很有名的清华\n大学和它的图书馆。",
    ],
)
def test_a_short_line_may_be_wrapped_too(text):
    assert sentences(text) == [text]


@pytest.mark.parametrize(
    "parts",
    [
        ["- Phone the Lindow Salt\n  Works on\n  Monday", "- Pay Ida Berg"],
        ["12) Ask Arden Light\n    Railway", "13) Rest"],
        ["Sold to:  Marrow Bay\n          Oyster Farm", "Agent:    Lin Wei"],
        ["- Arden", "  - Ida Berg", "  - Lin Wei"],
        ["Send to:  Ida Berg", "          Arden Museum", "          Lindow"],
    ],
)
def test_a_hanging_indent_goes_on_but_for_an_address_or_an_inner_list(parts):
    assert sentences("\n".join(parts)) == [part.strip() for part in parts]


def test_a_tab_ends_a_cell_unless_it_indents_or_stands_for_every_space():
    assert sentences("Ida Berg \t\tArden\nLin\tPort Vell") == ["Ida Berg", "Arden", "Lin", "Port Vell"]
    for whole in ("Ida\tBerg\tleft\tthe\tferry.", "Bank of\t\n\tArden"):
        assert sentences(whole, line_breaks="space") == [whole]


@given(st.lists(st.sampled_from([*"\n\r >-.#\t", "of", "Arden Harbour Company ", "- a"]), max_size=20).map("".join))
def test_auto_lies_between_the_other_two(text):
    space, auto, sentence = (
        set(segment(Document(text), SplitBy(line_breaks=value), as_typeset=True).bounds.tolist())
        for value in ("space", "auto", "sentence")
    )
    assert space <= auto <= sentence


def test_a_heading_and_a_list_around_wrapped_prose():
    wrapped = textwrap.fill(PROSE, 72)
    assert sentences(f"Ferry News\n{wrapped}\nIda Berg\nLin Wei") == ["Ferry News", wrapped, "Ida Berg", "Lin Wei"]


def test_the_setting_overrules_the_look_of_the_lines():
    assert sentences("Ida Berg\nLin Wei\n\nRosa", line_breaks="space") == ["Ida Berg\nLin Wei", "Rosa"]
    lines = textwrap.wrap(PROSE, 72)
    assert sentences("\n".join(lines), line_breaks="sentence") == lines
    assert sentences(Document("Ida\nBerg", sentences=[(0, 8)]), line_breaks="sentence") == ["Ida\nBerg"]


def test_the_setting_reaches_the_graph(make_builder):
    counts = [len(make_builder(line_breaks=value)("Ida Berg\nLin Wei").sentence_start) for value in ("auto", "space")]
    assert counts == [2, 1]


def wrapped(document, width):
    text, place, start = "", {}, 0
    for line in textwrap.wrap(document.text, width, break_long_words=False):
        start = document.text.index(line, start)
        place.update({start + column: len(text) + column for column in range(len(line))})
        text, start = f"{text}{line}\n", start + len(line)
    return Document(text, [Entity(place[e.start], place[e.end - 1] + 1, e.label) for e in document.entities])


@needs_corpora
def test_wrapping_abstracts_loses_next_to_no_entities():
    def lost(documents):
        return sum(p.miss is not None for d in documents for p in place_entities(d.entities, segment(d)))

    documents = list(sgtgeo.read(DATA / "bc5cdr/CDR_DevelopmentSet.PubTator.txt"))
    assert lost(wrapped(document, 72) for document in documents) <= lost(documents) + 3
