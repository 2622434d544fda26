import pytest

from sgtgeo.text.languages import known_codes, language
from tests.text.splitting import sentences


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("de", ["Sie kam am 9. November, z. B. mit Prof. Adler bzw. Hr. Berg.", "Es war 1989.", "Berlin feierte."]),
        ("de-AT", ["Er wurde 3.", "Sie sagte: „Gut.“", "Wien jubelte."]),
        ("es", ["La Sra. Ruiz vive en la Av. Mayor.", "¿Vino el Dr. Gil?"]),
        ("fr", ["Mme. Roux et M. Blanc sont là.", "Paris dort."]),
        ("pt_BR", ["A Dra. Lima chegou.", "Recife festejou."]),
        ("ru", ["Он жил на ул. Ленина.", "Москва спала."]),
        ("pl", ["Mieszka przy ul. Długiej.", "Kraków śpi."]),
        ("nb", ["Hun kom 2. Pinsedag.", "Oslo sov."]),
        ("en", ["It was 9.", "November came."]),
    ],
)
def test_sentences(code, expected):
    assert sentences(" ".join(expected), language=code) == expected


def test_every_known_language_loads_and_over_twenty_have_both_lists():
    languages = list(map(language, known_codes()))
    assert language("xx") not in languages
    assert (
        sum(
            len(known.function_words) > 100 and known.abbreviations != language("xx").abbreviations
            for known in languages
        )
        > 20
    )


@pytest.mark.parametrize("code", ["xx", "", "auto", "base", "../en"])
def test_an_unknown_language_has_only_international_abbreviations(code):
    assert not language(code).function_words
    assert sentences("Dr. Berg kam. Sie ging.", language=code) == ["Dr. Berg kam.", "Sie ging."]
