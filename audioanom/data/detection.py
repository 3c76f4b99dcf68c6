"""The LightningDataModule for a detector, on a folder, a file or a DCASE corpus."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.utils.data import DataLoader

from audioanom.config.data import SceneData
from audioanom.data.datamodule import DataModule
from audioanom.data.scenes import Scene
from audioanom.detectors.base import ExampleSource, TrainableScorer


class DetectionDataModule(DataModule):
    """Batches of normal audio, in the form that the scorers' network learns from."""

    def __init__(
        self,
        data: SceneData,
        seed: int,
        scenes: Sequence[Scene],
        scorers: Sequence[TrainableScorer],
    ) -> None:
        super().__init__(data, seed)
        train = ExampleSource([scene.train for scene in scenes], True, seed)
        held_out = ExampleSource([scene.held_out for scene in scenes], False, seed)
        self.train_items: Any = scorers[0].examples(scorers, train)
        self.val_items: Any = scorers[0].examples(scorers, held_out)
        self._is_endless = scorers[0].has_endless_examples

    def train_dataloader(self) -> DataLoader:
        size = len(self.train_items)
        stride = size if self._is_endless else 0  # so that no epoch repeats another's examples
        return self.training_loader(self.train_items, size, lambda epoch, at: epoch * stride + at)

    def val_dataloader(self) -> DataLoader:
        # A fixed shuffle, so that limit_val_batches samples every recording.
        generator = torch.Generator().manual_seed(self.seed)
        order = torch.randperm(len(self.val_items), generator=generator).tolist()
        return self.validation_loader(self.val_items, order, self.data.workers)
