"""The LightningDataModule for one DCASE 2017 scene."""

import torch
from torch.utils.data import DataLoader, DistributedSampler, Subset

from audioanom.config import SceneData
from audioanom.data.datamodule import DataModule
from audioanom.data.dcase import SUBSETS, TRAIN, VALIDATION
from audioanom.data.scene import NormalWindows, load_scene
from audioanom.errors import AudioanomError

MIN_TRAINING_WINDOWS = 32


class SceneDataModule(DataModule):
    """Batches are (batch, time) windows of normal audio."""

    def __init__(self, data: SceneData, sample_rate: int, seed: int) -> None:
        super().__init__(data, seed)
        self.recordings = load_scene(data, SUBSETS, sample_rate)
        self.train_windows = NormalWindows(self.recordings[TRAIN])
        self.val_windows = NormalWindows(self.recordings[VALIDATION])
        if len(self.train_windows) < MIN_TRAINING_WINDOWS or not self.val_windows:
            raise AudioanomError(
                f"scene '{data.scene}' has {len(self.train_windows)} normal windows in {TRAIN} and "
                f"{len(self.val_windows)} in {VALIDATION}; it needs {MIN_TRAINING_WINDOWS} and 1"
            )

    def train_dataloader(self) -> DataLoader:
        sampler = DistributedSampler[int](self.train_windows, *self.ranks_and_rank, seed=self.seed)
        return self.loader(self.train_windows, sampler)

    def val_dataloader(self) -> DataLoader:
        # A fixed shuffle, so that limit_val_batches samples every recording.
        generator = torch.Generator().manual_seed(self.seed)
        order = torch.randperm(len(self.val_windows), generator=generator).tolist()
        return self.loader(Subset(self.val_windows, order))
