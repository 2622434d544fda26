from sgtgeo import Document, Entity
from sgtgeo.graph.gold import Miss
from sgtgeo.model.coverage import measure_coverage
from sgtgeo.model.label_space import LabelSpace, infer_label_space
from tests.tiny import marked


def test_each_cause_is_counted(make_builder):
    source = marked(
        "[An]Xja met[ Pell]X at [Arden. Then]X [Bank of the Bay]X , [Port Vell Marrow Bay]X , "
        "[Port [Vell]X]X , [Dov]NEW"
    )
    document = Document(source.text, [*source.entities, Entity(0, 8, "X", fragments=((0, 4), (5, 8)))])
    builder = make_builder(splitting="coarse")
    coverage = measure_coverage([(document, [builder(document)])], LabelSpace(("X",), 3, False, False))
    assert (coverage.entities, coverage.nodes) == (9, 4)
    assert coverage.misses == dict.fromkeys(Miss, 1)
    sections = list(builder.sections(document, 5))
    assert len(sections) == 2
    assert measure_coverage([(document, sections)], LabelSpace(("X",), 3, False, False)) == coverage


def test_the_training_data_says_how_to_decode(make_builder):
    def label_space(*sources, **values):
        builder = make_builder(labels=("X", "Y"), **values)
        return infer_label_space(
            [builder(marked(source)) for source in sources],
            builder.labels,
            **{"max_width": None, "decoding": "auto"} | values,
        )

    nested, wide = "[Port [Vell]Y]X", "[" + "Anja " * 11 + "Pell]X"
    assert label_space(wide) == LabelSpace(("X", "Y"), 12, nested=False, multi_label=False)
    assert label_space(nested) == LabelSpace(("X", "Y"), 8, nested=True, multi_label=False)
    assert label_space("[[Vell]Y]X") == LabelSpace(("X", "Y"), 8, nested=False, multi_label=True)
    assert label_space(nested, wide, "[Anja]X, " * 1500) == LabelSpace(("X", "Y"), 8, nested=False, multi_label=False)
    assert label_space(nested, decoding="flat", max_width=4) == LabelSpace(
        ("X", "Y"), 4, nested=False, multi_label=False
    )
