"""The LightningDataModule for a detector, on a folder, a file or a DCASE corpus."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.utils.data import DataLoader

from audioanom.config_data import SceneData
from audioanom.data.datamodule import DataModule
from audioanom.data.frames import FrameStore, IntrudedCrops, StackedFrames
from audioanom.data.recordings import NormalWindows, Stretch
from audioanom.data.scenes import Scene
from audioanom.inference.scorers import Monitor, Reconstruction

CROPS_IN_AN_EPOCH, VALIDATION_CROPS = 1600, 128  # for each scene


class DetectorDataModule(DataModule):
    """Batches of normal audio, in the form that the scorers' network learns from."""

    def __init__(
        self, data: SceneData, seed: int, scenes: Sequence[Scene], scorers: Sequence[Any]
    ) -> None:
        super().__init__(data, seed)
        self._scorers = scorers
        self.train_items = self._items([scene.train for scene in scenes], CROPS_IN_AN_EPOCH)
        self.val_items = self._items([scene.held_out for scene in scenes], VALIDATION_CROPS)

    def train_dataloader(self) -> DataLoader:
        size = len(self.train_items)
        is_fresh = isinstance(self.train_items, IntrudedCrops)  # no epoch repeats another's crops
        return self.training_loader(
            self.train_items, size, lambda epoch, at: is_fresh * epoch * size + at
        )

    def val_dataloader(self) -> DataLoader:
        # A fixed shuffle, so that limit_val_batches samples every recording.
        generator = torch.Generator().manual_seed(self.seed)
        order = torch.randperm(len(self.val_items), generator=generator).tolist()
        return self.validation_loader(self.val_items, order, self.data.workers)

    def _items(self, scenes: list[list[Stretch]], crops: int) -> Any:
        if not isinstance(self._scorers[0], Monitor | Reconstruction):
            return NormalWindows(scenes)
        store = FrameStore(self._scorers, scenes, self.data.cache)
        if isinstance(self._scorers[0], Reconstruction):
            return StackedFrames(store)
        return IntrudedCrops(store, self._scorers, crops * len(scenes), self.seed)
