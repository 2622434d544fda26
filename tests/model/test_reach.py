from sgtgeo import Document, Entity
from sgtgeo.graph.gold import Miss
from sgtgeo.model.reach import measure_reach
from sgtgeo.model.scheme import Scheme, infer_scheme
from tests.tiny import marked


def test_each_cause_is_counted(make_builder):
    source = marked(
        "[An]Xja met[ Pell]X at [Arden. Then]X [Bank of the Bay]X , [Port Vell Marrow Bay]X , "
        "[Port [Vell]X]X , [Dov]NEW"
    )
    document = Document(source.text, [*source.entities, Entity(0, 8, "X", fragments=((0, 4), (5, 8)))])
    builder = make_builder()
    reach = measure_reach([(document, [builder(document)])], Scheme(("X",), 3, False, False))
    assert (reach.entities, reach.nodes) == (9, 4)
    assert reach.misses == dict.fromkeys(Miss, 1)
    sections = list(builder.sections(document, 5))
    assert len(sections) == 2
    assert measure_reach([(document, sections)], Scheme(("X",), 3, False, False)) == reach


def test_the_training_data_says_how_to_decode(make_builder):
    def scheme(*sources, **values):
        builder = make_builder(labels=("X", "Y"), **values)
        return infer_scheme(
            [builder(marked(source)) for source in sources],
            builder.labels,
            **{"max_width": None, "decoding": "auto"} | values,
        )

    nested, wide = "[Port [Vell]Y]X", "[" + "Anja " * 11 + "Pell]X"
    assert scheme(wide) == Scheme(("X", "Y"), 12, nested=False, multi_label=False)
    assert scheme(nested) == Scheme(("X", "Y"), 8, nested=True, multi_label=False)
    assert scheme("[[Vell]Y]X") == Scheme(("X", "Y"), 8, nested=False, multi_label=True)
    assert scheme(nested, wide, "[Anja]X, " * 1500) == Scheme(("X", "Y"), 8, nested=False, multi_label=False)
    assert scheme(nested, decoding="flat", max_width=4) == Scheme(("X", "Y"), 4, nested=False, multi_label=False)
