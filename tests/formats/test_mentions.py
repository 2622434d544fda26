import pytest

from sgtgeo.errors import SgtgeoError
from sgtgeo.formats.annotations.mentions import unit_readings
from tests.formats.samples import content, found, json_lines


def record(text, *mentions):
    keys = ("start", "end", "label", "text")
    return json_lines({"text": text, "entities": [dict(zip(keys, m, strict=False)) for m in mentions]})


@pytest.mark.parametrize(
    ("text", "stated"),
    [
        pytest.param("😀😀 Ada ran", 5, id="UTF-16 units"),
        pytest.param("ééé Ada ran", 7, id="UTF-8 bytes"),
        pytest.param("a\r\nb\r\nAda ran", 4, id="CRLF counted as one"),
        pytest.param("a\nb\nAda ran", 6, id="LF counted as two"),
        pytest.param("e\u0301 Ada ran", 2, id="composed accents"),
        pytest.param("😀😀😀\r\nAda ran", 7, id="both"),
    ],
)
def test_offsets_in_other_units_are_repaired_and_counted(load, caplog, text, stated):
    start = text.index("Ada")
    assert content(load(record(text, (stated, stated + 3, "PER", "Ada")))) == [(text, [(start, start + 3, "PER")])]
    (message,) = caplog.messages
    assert message.startswith("1 mention moved")


def test_readings_agree_with_encoding_each_prefix():
    text = "\né😀\r\n中\n\r\ra"
    swapped = lambda prefix: prefix.replace("\n", "\r\n").replace("\r\r\n", "\n")  # noqa: E731
    utf8, utf16 = (lambda s: len(s.encode())), (lambda s: len(s.encode("utf-16-le")) // 2)
    measures = [
        lambda s: len(swapped(s)),
        utf8,
        lambda s: utf8(swapped(s)),
        utf16,
        lambda s: utf16(swapped(s)),
    ]
    for reading, measure in zip(unit_readings(text), measures, strict=True):
        expected = {measure(text[:cut]): cut for cut in range(len(text) + 1)}
        assert [reading(offset) for offset in range(-2, 40)] == [expected.get(at, -1) for at in range(-2, 40)]


def test_a_mention_that_fits_by_chance_moves_with_the_rest(load):
    (document,) = load(record("😀😀 a a Bo", (5, 6, "X", "a"), (9, 11, "X", "Bo")))
    assert [entity.start for entity in document.entities] == [3, 7]


def test_two_possible_repairs_are_an_error(load):
    with pytest.raises(SgtgeoError, match="several repairs fit"):
        load(record("😀 xaxaxc", (6, 7, "X", "a")))


def test_other_spaces_or_punctuation_leave_the_offsets_standing(load, caplog):
    assert found(load(record("an IL-2 gene", (3, 12, "DNA", "IL 2  gene.")))) == [("IL-2 gene", "DNA")]
    assert "1 mention kept in place" in caplog.text


@pytest.mark.parametrize(
    ("mention", "cause"),
    [
        ((0, 3, "PER", "Bob"), "is 'Bob', but the text there is 'Ada'"),
        ((0, 2, "PER", "Ada"), "the text there is 'Ad'"),
        ((4, 99, "PER"), "not a range"),
        ((-3, 3, "PER"), "not a range"),
        ((2, 2, "PER"), "not a range"),
        ((0, 3, " "), "no label"),
        ((0.5, 3, "PER"), "not a mention"),
        ((True, 3, "PER"), "not a mention"),
    ],
)
def test_a_bad_mention_stops_or_is_skipped(load, caplog, mention, cause):
    text = record("fine") + record("Ada ran", mention, (4, 7, "ACT"))
    with pytest.raises(SgtgeoError, match=f"input:2: .*{cause}.*--skip-bad-mentions"):
        load(text)
    assert not caplog.messages
    assert found(load(text, skip_bad_mentions=True)) == [("ran", "ACT")]
    assert "1 bad mention skipped" in caplog.text


def test_two_types_are_both_kept_and_a_repeat_counts_once(load, caplog):
    documents = load(record("Paris", (0, 5, "LOC"), (0, 5, "PER"), (0, 5, "LOC")))
    assert found(documents) == [("Paris", "LOC"), ("Paris", "PER")]
    assert "1 repeated mention kept once" in caplog.text


def test_mentions_inside_a_word_and_across_sentences_are_kept(load):
    documents = load(record("antiviral. Drug", (4, 9, "X"), (4, 15, "Y")))
    assert found(documents) == [("viral. Drug", "Y"), ("viral", "X")]


def test_each_piece_is_trimmed_of_all_that_is_no_part_of_a_word(load):
    entity = {"start": 0, "end": 12, "label": "X", "fragments": [[0, 6], [7, 8], [9, 12]]}
    (document,) = load(json_lines({"text": "\u00a0lung\u200b   ca\n", "entities": [entity]}))
    assert document.entities[0].key == (1, 11, "X", ((1, 5), (9, 11)))
