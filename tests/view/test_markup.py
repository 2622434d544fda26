import random
import re
from collections import defaultdict
from html.parser import HTMLParser
from itertools import count, islice

from sgtgeo import Document, Entity
from sgtgeo.view import fragment, page
from sgtgeo.view.markup import Mark, marked_text


class Boxes(HTMLParser):
    """The text of a marked document, and the characters and tags of each mention's boxes."""

    def __init__(self, html):
        super().__init__()
        self.text, self.open, self.characters, self.tags = "", [], defaultdict(list), defaultdict(list)
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        if tag == "span":
            assert int(attributes["data-at"]) == len(self.text)
        if tag == "mark":
            self.open.append(int(attributes["data-mention"]))
            self.tags[self.open[-1]].append(None)
        self.in_tag = tag == "small"

    def handle_endtag(self, tag):
        if tag == "mark":
            self.open.pop()

    def handle_data(self, data):
        if self.in_tag:
            self.tags[self.open[-1]][-1] = data
            return
        for mention in self.open:
            self.characters[mention] += range(len(self.text), len(self.text) + len(data))
        self.text += data


def test_boxes_cover_exactly_their_mentions_however_they_nest_or_cross():
    rng = random.Random(0)
    for _ in range(300):
        text = "".join(rng.choices("a <>&\"'\r\n😀é", k=15))
        entities = []
        for _ in range(rng.randint(0, 7)):
            a, b, c, d = sorted(rng.sample(range(16), 4))
            fragments = ((a, b), (c, d)) if rng.random() < 0.3 else ()
            entities.append(Entity(a, d, "X", fragments=fragments, attention=((b, c, 1.0),)))
        boxes = Boxes(marked_text(text, [Mark(entity, '"X"', 0) for entity in entities]))
        assert (boxes.text, boxes.open) == (text, [])
        for number, entity in enumerate(entities):
            pieces = entity.fragments or [(entity.start, entity.end)]
            assert boxes.characters[number] == [at for piece in pieces for at in range(*piece)]
            *earlier, last = boxes.tags[number]
            assert (any(earlier), last) == (False, '"X"')


def test_what_utf8_or_a_browser_would_lose_is_shown_as_a_replacement_character():
    assert "a\ufffd\ufffdb".encode() in fragment(Document("a\0\ud800b")).encode()


def test_a_page_streams():
    endless = (Document(f"text {number}") for number in count())
    assert "text 2" in "".join(islice(page(endless), 5))


def test_each_type_has_its_own_colour_throughout_a_page():
    labels = [f"T{number}" for number in range(18)]
    documents = [Document("a", [Entity(0, 1, label)]) for label in labels + labels[::-1]]
    hues = re.findall(r'<li style="--hue:(\d+)"', "".join(page(documents)))
    assert len(set(hues)) == 18
    assert hues == hues[::-1]
