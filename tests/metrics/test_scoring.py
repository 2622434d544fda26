import json
import random
from collections import Counter

import pytest
from seqeval.metrics import classification_report
from seqeval.metrics.sequence_labeling import get_entities

from sgtgeo import Document, Entity, SgtgeoError
from sgtgeo.metrics import Counts, Errors, score
from sgtgeo.metrics.outcomes import outcomes
from sgtgeo.metrics.pairing import in_gold_order

TEXT = "Bank of New York sued Ada Byron in York."


def tagged(*mentions):
    return [Document(TEXT, [Entity(*mention) for mention in mentions])]


def random_pair(rng, most=6, labels="AB"):
    text = "".join(rng.choices("xy", k=rng.choice([12, 499, 500, 999, 1000, 2000, 4999, 5000])))

    def mentions():
        starts = [rng.randrange(9) for _ in range(rng.randint(0, most))]
        return [Entity(start, start + rng.choice([1, 1, 2, 3]), rng.choice(labels)) for start in starts]

    gold = mentions()
    return Document(text, gold), Document(text, mentions() + gold[::2])


def overlap(a, b):
    return a.start < b.end and b.start < a.end


def test_scores_equal_seqevals():
    rng = random.Random(0)
    tags = ["O", "O", "B-PER", "I-PER", "B-LOC", "I-LOC", "B-ORG"]
    gold = [rng.choices(tags, k=rng.randint(1, 20)) for _ in range(100)]
    predicted = [[tag if rng.random() < 0.8 else rng.choice(tags) for tag in row] for row in gold]

    def document(row):
        entities = [Entity(2 * first, 2 * last + 1, label) for label, first, last in get_entities(row)]
        return Document("w " * len(row), entities)

    report = score(map(document, gold), map(document, predicted))
    expected = classification_report(gold, predicted, output_dict=True)
    assert list(report.by_type) == ["LOC", "ORG", "PER"]
    for name, counts in {"micro avg": report, **report.by_type}.items():
        ours = {"precision": counts.precision, "recall": counts.recall, "f1-score": counts.f1}
        assert ours | {"support": counts.gold} == pytest.approx(expected[name])


def test_breakdowns_equal_brute_force():
    rng = random.Random(1)
    pairs = [random_pair(rng, most=12) for _ in range(150)]
    seen = {"x", "xy"}

    def length(entity, document):
        limits = {"0-499": 499, "500-999": 999, "1000-1999": 1999, "2000-4999": 4999}
        return next((name for name, most in limits.items() if len(document.text) <= most), "5000+")

    def repeats(entity, document):
        places = {other.start for other in document.entities if other.text == entity.text}
        return {1: "1", 2: "2", 3: "3-4", 4: "3-4"}.get(len(places), "5+")

    rules = {
        "by_type": lambda e, d: e.label,
        "by_nesting": lambda e, d: "nested" if sum(overlap(e, o) for o in d.entities) > 1 else "flat",
        "by_length": length,
        "by_repeats": repeats,
        "by_seen": lambda e, d: "seen" if e.text in seen else "unseen",
    }
    report = score(*zip(*pairs, strict=True), seen=seen)
    assert list(report.by_repeats) == ["1", "2", "3-4", "5+"]
    for name, rule in rules.items():
        gold = Counter(rule(e, g) for g, _ in pairs for e in g.entities)
        correct = Counter(rule(e, g) for g, p in pairs for e in g.entities if e in p.entities)
        wrong = Counter(rule(e, p) for g, p in pairs for e in p.entities if e not in g.entities)
        assert getattr(report, name) == {
            group: Counts(gold=gold[group], predicted=correct[group] + wrong[group], correct=correct[group])
            for group in gold + wrong
        }
    errors = report.errors
    assert errors.boundary + errors.type + errors.missed == report.gold - report.correct
    assert errors.boundary + errors.type + errors.spurious == report.predicted - report.correct


def test_boundary_errors_are_the_largest_possible_pairing():
    def largest(gold, predicted):
        if not gold:
            return 0
        taking = [1 + largest(gold[1:], predicted - {p}) for p in predicted if overlap(gold[0], p)]
        return max([largest(gold[1:], predicted), *taking])

    rng = random.Random(2)
    for _ in range(500):
        gold, predicted = (document.entities for document in random_pair(rng, labels="A"))
        expected = largest([e for e in gold if e not in predicted], set(predicted) - set(gold))
        assert [side.count("boundary") for side in outcomes(gold, predicted)] == [expected, expected]


@pytest.mark.parametrize(
    ("predicted", "errors"),
    [
        ([(0, 16, "ORG"), (8, 16, "PLACE")], {}),
        ([(0, 16, "ORG"), (12, 16, "PLACE")], {"boundary": 1}),
        ([(0, 16, "ORG"), (8, 16, "PERSON")], {"type": 1}),
        ([(8, 16, "ORG")], {"type": 1, "missed": 1}),
        ([(0, 16, "ORG"), (12, 16, "PERSON")], {"missed": 1, "spurious": 1}),
        ([(0, 16, "ORG"), (8, 11, "PLACE"), (12, 16, "PLACE")], {"boundary": 1, "spurious": 1}),
        ([(0, 16, "ORG"), (16, 21, "PLACE")], {"missed": 1, "spurious": 1}),
    ],
)
def test_kinds_of_error(predicted, errors):
    report = score(tagged((0, 16, "ORG"), (8, 16, "PLACE")), tagged(*predicted))
    assert report.errors == Errors(**{"boundary": 0, "type": 0, "missed": 0, "spurious": 0} | errors)


def test_a_discontinuous_mention_is_not_matched_by_its_envelope():
    gold = [Document(TEXT, [Entity(0, 16, "ORG", fragments=((0, 4), (12, 16)))])]
    assert score(gold, tagged((0, 16, "ORG"))).correct == 0
    assert score(gold, gold).f1 == 1


def test_two_types_on_one_span_count_twice_and_a_repeated_mention_once():
    report = score(tagged((8, 16, "ORG"), (8, 16, "PLACE")), tagged((8, 16, "ORG"), (8, 16, "ORG")))
    assert (report.precision, report.recall) == (1, 0.5)


def test_nothing_to_score_gives_zeros():
    for report in (score([], []), score(tagged(), tagged())):
        assert (report.precision, report.recall, report.f1, report.by_type) == (0, 0, 0, {})


def test_the_report_as_json():
    report = json.loads(json.dumps(score(tagged((0, 16, "ORG"), (35, 39, "X")), tagged((35, 39, "X"))).to_dict()))
    assert (report["precision"], report["recall"], report["documents"]) == (1, 0.5, 1)
    assert report["by_type"]["X"] == dict.fromkeys(["precision", "recall", "f1", "gold", "predicted", "correct"], 1)
    assert report["by_seen"] == {}
    assert report["errors"] == {"boundary": 0, "type": 0, "missed": 1, "spurious": 0}


@pytest.mark.parametrize(
    ("gold", "predicted", "message"),
    [
        (tagged() * 3, tagged(), "3 gold documents and 1 predicted"),
        ([], tagged() * 2, "0 gold documents and 2 predicted"),
        (
            [Document("a b", id="d")],
            [Document("a  b")],
            r"document 1 \('d'\): from character 2 .* 'b' .* ' b'",
        ),
        ("gold.jsonl", "pred.jsonl", "sgtgeo.read"),
    ],
)
def test_sides_that_do_not_correspond_are_refused(gold, predicted, message):
    with pytest.raises(SgtgeoError, match=message):
        score(gold, predicted)


def test_reordering_goes_by_id_and_text_and_then_by_text():
    gold = [Document("a", id="1"), Document("a", id="2"), Document("b", id="2")]
    assert in_gold_order(gold, gold[::-1]) == gold
    renamed = [Document("b", id="x"), Document("a", id="y"), Document("a", id="z")]
    assert [document.id for document in in_gold_order(gold, renamed)] == ["y", "z", "x"]
