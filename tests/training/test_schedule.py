from itertools import islice

import pytest

from sgtgeo.settings import Settings
from sgtgeo.training.engine.batches import shuffled_batches
from sgtgeo.training.schedule import Schedule, Sizes, choose_schedule, epochs_over_taught_text, passes_over_few_labels


def schedule(documents, most_tokens, share=1, processes=1, **values):
    """For documents of 384 tokens and an encoder of MiniLM's size."""
    return choose_schedule(
        Settings(**values), Sizes([384] * documents, 384 * documents, 0, share < 1, 6 * 384, most_tokens, processes)
    )


def test_batches_fill_up_to_their_token_count_and_cover_each_epoch():
    counts = [10, 300, 40, 55, 60, 5, 99, 1]
    epochs = list(islice(shuffled_batches(counts, 100, seed=0), 3))
    assert epochs[0] != epochs[1]
    for batches in epochs:
        assert sorted(index for batch in batches for index in batch) == list(range(8))
        sizes = [sum(counts[index] for index in batch) for batch in batches]
        assert all(size <= 100 or len(batch) == 1 for size, batch in zip(sizes, batches, strict=True))
        assert all(size + counts[following[0]] > 100 for size, following in zip(sizes, batches[1:], strict=False))


@pytest.mark.parametrize(("documents", "share", "epochs"), [(20, 1, 40), (460, 1, 10), (9000, 1, 3), (9000, 0.3, 1)])
def test_on_a_cpu_only_the_epochs_follow_the_data(documents, share, epochs):
    assert schedule(documents, 768, share) == pytest.approx(Schedule(768, epochs, 2e-3, 2e-4))


def test_a_gpu_gets_larger_batches_where_the_data_leaves_enough_steps():
    assert schedule(20, 16384) == schedule(20, 768)
    assert schedule(460, 16384) == pytest.approx(Schedule(3532, 12, 4e-3, 4e-4))
    assert schedule(460, 16384, processes=2) == pytest.approx(Schedule(1766, 12, 4e-3, 4e-4))
    assert schedule(70, 16384).epochs == 40
    assert schedule(460, 16384, epochs=4) == pytest.approx(Schedule(1177, 4, 2e-3 * 1.238, 2e-4 * 1.238), rel=1e-3)
    assert schedule(90_000, 16384) == pytest.approx(Schedule(16384, 4, 4e-3, 4e-4))
    assert schedule(90_000, 2048).batch_tokens == 2048


def test_values_that_are_set_stand_on_any_device():
    assert schedule(460, 16384, batch_tokens=768) == schedule(460, 768)
    assert schedule(460, 16384, preset="paper") == schedule(460, 768, preset="paper") == Schedule(768, 10, 2e-5, 2e-5)
    assert schedule(460, 16384, learning_rate=0.1, encoder_learning_rate=0.2)[2:] == (0.1, 0.2)


@pytest.mark.parametrize(("documents", "epochs", "batch"), [(2, 5, 192), (20, 1, 300), (100, 1, 768), (1000, 1, 768)])
@pytest.mark.parametrize("most_tokens", [768, 16384])
def test_few_labels_get_enough_steps_on_any_device(documents, epochs, batch, most_tokens):
    graphs = [300] * min(passes_over_few_labels(300 * documents), 20) * documents
    sizes = Sizes(graphs, 300 * documents, 0, False, 2304, most_tokens)
    assert choose_schedule(Settings(small_data=True), sizes)[:2] == (batch, epochs)
    assert choose_schedule(Settings(small_data=True), sizes._replace(processes=3))[:2] == (batch // 3, epochs)


@pytest.mark.parametrize(
    ("case", "rate"),
    [
        ({}, 8e-5),
        ({"is_slow": True}, 1.2e-4),
        ({"is_much_taught": True}, 2e-4),
        ({"is_slow": True, "keeps_types": True}, 5e-5),
    ],
)
def test_with_few_labels_the_encoder_gets_a_share_of_its_rate(case, rate):
    sizes = Sizes([384] * 20, 384 * 20, 0, False, 6 * 384, 768, **case)
    assert choose_schedule(Settings(small_data=True), sizes).encoder_learning_rate == pytest.approx(rate)


@pytest.mark.parametrize(
    ("tokens", "folds", "epochs"), [(60_000, 0, 4), (150_000, 0, 3), (150_000, 2, 1), (2_000_000, 0, 1)]
)
def test_a_student_and_its_folds_share_the_passes_over_much_text(tokens, folds, epochs):
    assert epochs_over_taught_text(tokens, folds) == epochs
