import pytest

import sgtgeo
from sgtgeo import Document, Entity, SgtgeoError, Tagger
from tests.tiny import marked

NAMES = [
    ("Ill", "heart failure", "HF"),
    ("Ill", "anemia", "AN"),
    ("Ill", "edema", "ED"),
    ("Ill", "hyperparathyroidism", "HP"),
    ("Ill", "type 1 diabetes", "T1"),
    ("Ill", "AF", "FIB"),
    ("Ill", "cold", "C1"),
    ("Ill", "cold", "C2"),
    ("Ill", "hyperkinesia", "K1"),
    ("Ill", "hyperkinesis", "K2"),
    ("Ill", "fever", ""),
    ("PER", "Orla Venn", "OV"),
    ("PER", "Venn", "V"),
    ("PER", "Daniel Williams", "DW"),
]


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("[Heart-failures]ILL [anaemia]ILL [oedema]ILL [anemic]ILL [heart failure]DRUG", "HF AN ED AN -"),
        ("[hypoparathyroidism]ILL [type 2 diabetes]ILL [right heart failure]ILL [enema]ILL [+]ILL", "- - - - -"),
        ("[cold]ILL [hyperkinesic]ILL [fever]ILL", "- - -"),
        ("[CF]ILL, [heart failure]ILL ([HeF]ILL). [HeF]ILL, [AF]ILL", "- HF HF HF FIB"),
        ("[atrial flutter]ILL ([AF]ILL)", "- -"),
        ("[Dr. Órla Venn]PER; [Venn]PER; [O. Venn]PER", "OV OV OV"),
        ("[Tom Venn]PER; [Venn]PER", "- V"),
        ("[Daniela Williams]PER; [Daniel William]PER; [Daniel Wiliams]PER", "- - DW"),
    ],
)
def test_a_mention_gets_the_id_that_fits_it_beyond_doubt(text, ids):
    [document] = sgtgeo.link([marked(text)], NAMES)
    assert [entity.meta.get("concept_id", "-") for entity in document.entities] == ids.split()


def test_the_score_says_how_the_name_fits_and_a_given_id_stays():
    document = marked("[heart failure]ILL ([HF]ILL), [anaemia]ILL, edema")
    document.entities.append(Entity(29, 34, "ILL", "edema", meta={"concept_id": "mine"}))
    [linked] = sgtgeo.link(document, NAMES)
    assert [list(e.meta.values()) for e in linked.entities] == [["HF", 1], ["HF", 0.9], ["AN", 0.92], ["mine"]]
    assert document.entities[0].meta == {}


def test_a_list_that_can_link_nothing_is_named(caplog):
    with pytest.raises(SgtgeoError, match="none has an id"):
        sgtgeo.link([], [("A", "b")])
    with pytest.raises(SgtgeoError, match="can't link a str"):
        sgtgeo.link("anemia", NAMES)
    sgtgeo.link(Document("anemia", [Entity(0, 6, "Disease")]), NAMES)
    assert "none has the type of a mention (Disease)" in caplog.text


@pytest.mark.parametrize(("matching", "id"), [("loose", "Q1"), ("exact", None)])
def test_a_tagger_links_what_its_model_finds(tiny_model, matching, id):
    tagger = Tagger.from_pretrained(
        tiny_model, names=[("PERSON", "Tomás Reyes", "Q1")], settings={"matching": matching}
    )
    [document] = tagger.predict("Tomas Reyes went to Arden.")
    assert [entity.meta.get("concept_id") for entity in document.entities] == [id, None]
