import pytest


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ("<p>Mira <b>Sa</b>nd\n  left</p><p>Lund &amp; Bo&nbsp;Ek", "Mira Sand left\n\nLund & Bo\xa0Ek"),
        ("<head><title>T</title><style>p{}</style><body><script>a='<p>x'</script><!-- y -->Mira", "Mira"),
        ("<ul><li>Mira<li hidden>x<li>Ole</ul><table><tr><td>a<td>b</table>", "Mira\n\nOle\n\na\n\nb"),
        ('<div style="display: none"><div>x</div>y</div>Mira<br>Ole<br/><br>Ivo', "Mira\nOle\n\nIvo"),
        ('<div><span hidden>x</div><img alt="y" hidden>Mira</b>', "Mira"),
        ("<pre>a  b\n c</pre>Lund<sup>2</sup>", "a  b\n c\n\nLund²"),
        ("", ""),
    ],
)
def test_only_what_a_browser_shows_is_the_text(load, page, text):
    (document,) = load(page, "page.HTML")
    assert (document.id, document.text, document.labelled) == ("page", text, False)


def test_a_page_is_known_without_its_extension_and_the_markup_can_be_kept(load, caplog):
    page = "<!DOCTYPE html><p>Mira</p>"
    assert load(page)[0].text == "Mira"
    assert "--from text keeps the markup" in caplog.text
    assert load(page, "page.html", format="text")[0].text == page


@pytest.mark.parametrize(
    "page", ["<p hidden>no<div>yes</div>", "<table><tr hidden><td>no<tr><td>yes</table>", "<dt hidden>no<dd>yes"]
)
def test_a_hidden_element_without_its_end_tag_hides_only_itself(load, page):
    assert load(page, "a.html")[0].text == "yes"
