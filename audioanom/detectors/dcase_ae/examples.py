"""The autoencoder's training examples."""

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from audioanom.detectors.dcase_ae.network import STACKED_FRAMES
from audioanom.detectors.examples import FrameStore


class StackedFrames(Dataset[tuple[Tensor, ...]]):
    """Each frame with its neighbours."""

    def __init__(self, store: FrameStore) -> None:
        self._store = store

    def __len__(self) -> int:
        return len(self._store.frames)

    def __getitems__(self, numbers: list[int]) -> tuple[Tensor, ...]:
        store, centres = self._store, np.array(numbers)
        which = store.segment_of(centres)
        ends = store.ends[which, None]
        rows = centres[:, None] + np.arange(STACKED_FRAMES) - STACKED_FRAMES // 2
        stacks = store.frames[rows.clip(ends - store.lengths[which, None], ends - 1)]
        return torch.from_numpy(stacks).flatten(1), torch.from_numpy(store.scenes[which])
