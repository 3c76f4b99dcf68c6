"""Choosing a few points that cover many (Gonzalez, 1985)."""

from collections.abc import Sequence

import torch
from torch import Tensor


def kcenter_coreset(points: Tensor, first: Sequence[int], count: int) -> list[int]:
    """The rows `first`, and up to `count` more, each the farthest from all before it."""
    centred = points - points.mean(dim=0)
    sizes, chosen = centred.square().sum(dim=1), [int(row) for row in first]
    gaps = torch.cdist(centred, centred[chosen]).amin(dim=1).square()
    for _ in range(min(count, len(points) - len(chosen))):
        chosen.append(farthest := int(gaps.argmax()))
        gaps = gaps.minimum(sizes - 2 * (centred @ centred[farthest]) + sizes[farthest])
    return chosen
