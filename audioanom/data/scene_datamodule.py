"""The LightningDataModule for one DCASE 2017 scene."""

import torch
from torch.utils.data import DataLoader, DistributedSampler, Subset

from audioanom.audio.windows import WINDOW_S
from audioanom.config import SceneData
from audioanom.data.datamodule import DataModule
from audioanom.data.dcase import SUBSETS, TRAIN, VALIDATION
from audioanom.data.scene import NormalWindows, load_scene
from audioanom.errors import AudioanomError

MIN_STRETCH_S = 0.5  # a shorter one has no background to speak of
MIN_NORMAL_S = 4


class SceneDataModule(DataModule):
    """Batches are (batch, time) windows of normal audio."""

    def __init__(self, data: SceneData, sample_rate: int, seed: int) -> None:
        super().__init__(data, seed)
        self.recordings = load_scene(data, SUBSETS, sample_rate)
        self.train_windows = NormalWindows(self.recordings[TRAIN])
        self.val_windows = NormalWindows(self.recordings[VALIDATION])
        self.calibration_runs = [
            (recording, run)
            for recording, run in self.train_windows.runs
            if len(run) * WINDOW_S > MIN_STRETCH_S
        ]
        normal_s = sum(len(run) for _, run in self.calibration_runs) * WINDOW_S
        if normal_s < MIN_NORMAL_S or not self.val_windows:
            raise AudioanomError(
                f"scene '{data.scene}' has too little normal audio: {normal_s:.1f} s in {TRAIN}, "
                f"which needs {MIN_NORMAL_S} s, and {len(self.val_windows)} windows in {VALIDATION}"
            )

    def train_dataloader(self) -> DataLoader:
        sampler = DistributedSampler[int](self.train_windows, *self.ranks_and_rank, seed=self.seed)
        return self.loader(self.train_windows, sampler)

    def val_dataloader(self) -> DataLoader:
        # A fixed shuffle, so that limit_val_batches samples every recording.
        generator = torch.Generator().manual_seed(self.seed)
        order = torch.randperm(len(self.val_windows), generator=generator).tolist()
        return self.loader(Subset(self.val_windows, order))
