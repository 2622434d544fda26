import pytest

from sgtgeo.errors import SgtgeoError
from tests.formats.samples import found

START = '<?xml version="1.0"?>\n'
TEXT = "😀 Mira Sand left Lund."
ENTITIES = [("Mira Sand", "PER"), ("Lund", "LOC")]
XML = {
    "i2b2": f"""<deid><TEXT><![CDATA[{TEXT}]]></TEXT><TAGS>
        <NAME id="P0" start="2" end="11" text="Mira Sand" TYPE="PER" comment=""/><LOC spans="17~21" text="Lund"/>
        </TAGS></deid>""",
    "elements": f"""<notes><note><text>{TEXT}</text><marks>
        <mark><start>2</start><end>11</end><type>PER</type></mark><LOC start="17" end="21">Lund</LOC>
        </marks></note></notes>""",
    "ddi": f"""<document><sentence text="{TEXT}">
        <entity charOffset="2-10" type="PER" text="Mira Sand"/><entity charOffset="17-20" type="LOC" text="Lund"/>
        </sentence></document>""",
    "xmi": f"""<xmi:XMI xmlns:xmi="http://www.omg.org/XMI" xmlns:cas="http:///uima/cas.ecore"
        xmlns:core="http:///de/tudarmstadt/ukp/dkpro/core/api/type.ecore" xmlns:own="http:///webanno/custom.ecore">
        <core:Token sofa="1" begin="0" end="2"/><core:NamedEntity sofa="1" begin="3" end="12" value="PER"/>
        <own:Place sofa="1" begin="18" end="22" label="LOC"/><cas:Sofa xmi:id="1" sofaString="{TEXT}"/></xmi:XMI>""",
    "muc": """<DOC><TEXT>😀 <ENAMEX TYPE="PER">Mira
        <b>Sand</b> </ENAMEX>left <LOC>Lund</LOC>.</TEXT></DOC>""",
    "tei": """<TEI xmlns="http://www.tei-c.org/ns/1.0"><teiHeader><persName>Editor</persName></teiHeader><text>
        <p>😀 <rs type="PER"><forename>Mira</forename><lb/>Sand</rs> <choice><sic>left</sic><corr>x</corr></choice>
        <name type="LOC">Lu<lb break="no"/>nd</name>.</p></text></TEI>""",
}


@pytest.mark.parametrize("name", XML)
def test_every_kind_of_xml_gives_the_same_document(load, name):
    documents = load(START + XML[name], "note.xml")
    assert ([(d.id, d.text) for d in documents], found(documents)) == ([("note", TEXT)], ENTITIES)
    assert [(d.text, d.labelled) for d in load(START + XML[name], text_only=True)] == [(TEXT, False)]


def test_inline_mentions_nest_and_blocks_stay_apart(load):
    tei = "<TEI><head>News</head><p><orgName>Bank of <placeName type='city'>Lund</placeName></orgName></p></TEI>"
    [document] = load(tei)
    assert (document.text, document.entities[1].meta) == ("News\n\nBank of Lund", {"type": "city"})
    assert found([document]) == [("Bank of Lund", "orgName"), ("Lund", "placeName")]


def test_a_file_may_hold_several_documents(load):
    documents = load(
        f'{START}<all><doc id="a"><text>Take <drug>zinc</drug></text></doc><doc><text>No</text></doc></all>'
    )
    assert [(d.id, d.text, len(d.entities)) for d in documents] == [("a", "Take zinc", 1), ("input-2", "No", 0)]


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        ("<list><item>Mira</item></list>", "no text with offsets or inline mentions"),
        ('<a><b><text>Mira</text></b>\n<PER start="0" end="4" text="Mira"/></a>', "input:3: <PER> has offsets"),
        ('<a><TEXT>Mira</TEXT>\n<PER start="0" end="4" text="Olaf"/></a>', "input:3: mention 0-4 is 'Olaf'"),
        ("<XMI/>", "holds no text"),
    ],
)
def test_what_does_not_fit_is_refused(load, xml, message):
    with pytest.raises(SgtgeoError, match=message):
        load(START + xml)
