"""The LightningDataModule for one DCASE 2017 scene."""

import torch
from lightning import LightningDataModule
from torch.utils.data import DataLoader, DistributedSampler, Subset

from audioanom.config import Data
from audioanom.data.dcase import SUBSETS, TRAIN, VALIDATION
from audioanom.data.scene import NormalWindows, load_scene
from audioanom.errors import AudioanomError

MIN_TRAINING_WINDOWS = 32


class SceneDataModule(LightningDataModule):
    """Batches are (batch, time) windows of normal audio.

    The cache is built on construction, which any number of ranks or runs may do at once, so
    that a fault in the data shows before a run starts.
    """

    def __init__(self, data: Data, sample_rate: int, seed: int) -> None:
        super().__init__()
        self.data, self.seed = data, seed
        self.recordings = load_scene(data, data.scene, SUBSETS, sample_rate)
        self.train_windows = NormalWindows(self.recordings[TRAIN])
        self.val_windows = NormalWindows(self.recordings[VALIDATION])
        if len(self.train_windows) < MIN_TRAINING_WINDOWS or not self.val_windows:
            raise AudioanomError(
                f"scene '{data.scene}' has {len(self.train_windows)} normal windows in {TRAIN} and "
                f"{len(self.val_windows)} in {VALIDATION}; it needs {MIN_TRAINING_WINDOWS} and 1"
            )

    def train_dataloader(self) -> DataLoader:
        ranks, rank = (
            (self.trainer.world_size, self.trainer.global_rank) if self.trainer else (1, 0)
        )
        # Even on one process: its order depends on seed and epoch alone, as resuming needs.
        sampler = DistributedSampler[int](self.train_windows, ranks, rank, seed=self.seed)
        return self._loader(self.train_windows, sampler)

    def val_dataloader(self) -> DataLoader:
        # A fixed shuffle, so that limit_val_batches samples every recording.
        generator = torch.Generator().manual_seed(self.seed)
        order = torch.randperm(len(self.val_windows), generator=generator).tolist()
        return self._loader(Subset(self.val_windows, order))

    def _loader(
        self, windows: NormalWindows | Subset, sampler: DistributedSampler | None = None
    ) -> DataLoader:
        return DataLoader(
            windows,
            self.data.batch_size,
            sampler=sampler,
            num_workers=self.data.workers,
            persistent_workers=self.data.workers > 0,
        )
