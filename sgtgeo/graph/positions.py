"""Relative positions between spans (Eq. 9)."""

from torch import Tensor


def relative_positions(targets: Tensor, sources: Tensor) -> Tensor:
    """Sentence, start and end offsets of each target from its source.

    Args:
        targets: ``[..., 4]`` as (sentence, start, end, phrase).
        sources: The same, broadcast against ``targets``.

    Returns:
        ``[..., 3]``; start and end offsets are 0 between the same phrase in different sentences.
    """
    offsets = targets[..., :3] - sources[..., :3]
    identical = (targets[..., 3] == sources[..., 3]) & (offsets[..., 0] != 0)
    offsets[..., 1:] *= ~identical[..., None]
    return offsets
