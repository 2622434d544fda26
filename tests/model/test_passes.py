import random

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sgtgeo.graph import SpanGraphData
from sgtgeo.model.encoder.passes import Planner


def windows(lengths):
    """Each token's id is its place, and every other token is the one piece of a word."""
    tokens = torch.arange(sum(lengths))
    pieces = {"piece_token": tokens[::2], "piece_word": tokens[::2] // 2}
    return SpanGraphData(token_ids=tokens, token_shape=tokens, window_length=torch.tensor(lengths), **pieces)


@given(st.lists(st.integers(1, 500), min_size=1, max_size=90), st.booleans(), st.booleans(), st.booleans())
def test_each_window_is_one_line_and_each_piece_is_read_once(lengths, packs, on_cpu, in_bfloat16):
    data = windows(lengths)
    lines, pieces = [], {}
    for call in Planner(packs, -1, 500, on_cpu, in_bfloat16)(data).calls:
        ids = call.ids.flatten()
        grid = ids[call.row_of_cell].view(call.is_token.shape) if packs else call.ids
        assert call.is_token.any(dim=1).all()
        assert packs or grid.size(1) <= 500
        used = 1 + int(call.cell_of_row.max()) // grid.size(1) if packs else int((grid[:, 0] >= 0).sum())
        lines += [line[mask].tolist() for line, mask in zip(grid[:used], call.is_token, strict=False)]
        if packs:
            assert torch.equal(grid.flatten()[call.cell_of_row][ids >= 0], ids[ids >= 0])
        pieces |= dict(zip(call.piece_words.tolist(), ids[call.piece_rows].tolist(), strict=True))
    assert sorted(lines) == [part.tolist() for part in data.token_ids.split(lengths)]
    assert pieces == dict(enumerate(data.piece_token.tolist()))


@pytest.mark.parametrize("packs", [True, False])
def test_a_gpu_meets_few_shapes(packs):
    generator, grids, rows = random.Random(0), set(), set()
    for _ in range(300):
        longest = generator.choice([40, 150, 512])
        lengths = [generator.randint(4, longest) for _ in range(generator.randint(1, 30_000 // longest))]
        for call in Planner(packs, 0, 512, on_cpu=False, in_bfloat16=True)(windows(lengths)).calls:
            grids.add(call.is_token.shape)
            rows.add(call.ids.numel())
    assert len(grids) <= 36
    assert len(rows) <= 16
