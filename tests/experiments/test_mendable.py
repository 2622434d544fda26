from experiments.benchmarks.mendable import Mistake, mistakes
from tests.tiny import marked


def test_each_mistake_gets_the_edges_that_hold_its_answer(make_builder):
    gold = marked("[Anja]P went. [Anja]P left [Port Vell]L. [Dov]P and [Pell]P saw [Old Vell]L. [Arden]L rained.")
    found = marked("[Anja]P went. Anja left [Port Vell]L. [Dov]P and [Pell]L saw Old [Vell]L. Arden [rained]L.")
    assert list(mistakes(gold, found, make_builder().compact(gold))) == [
        Mistake("missed", True, True, {"identical"}),
        Mistake("type", True, False, {"next in a list"}),
        Mistake("boundary", True, False, {"nested", "same last word"}),
        Mistake("missed", True, False, set()),
        Mistake("type", False, False, {"next in a list"}),
        Mistake("boundary", False, True, {"identical", "nested"}),
        Mistake("spurious", False, False, set()),
    ]
