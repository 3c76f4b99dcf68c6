"""The LightningDataModule for speech with real-world faults."""

from torch.utils.data import DataLoader

from audioanom.config_data import FaultData
from audioanom.data.datamodule import DataModule
from audioanom.data.fault_clips import load_faulty_clips

MOST_VALIDATION_CLIPS = 320  # after each epoch; calibration uses all


class FaultDataModule(DataModule):
    """Batches are (batch, time, 2) clips and (batch, labels) targets. No clip is used twice."""

    def __init__(self, data: FaultData, seed: int) -> None:
        super().__init__(data, seed)
        self.clips = load_faulty_clips(data, ("train", "val", "test"), seed)

    def train_dataloader(self) -> DataLoader:
        size = len(clips := self.clips["train"])
        return self.training_loader(clips, size, lambda epoch, place: epoch * size + place)

    def val_dataloader(self) -> DataLoader:
        numbers = range(min(len(self.clips["val"]), MOST_VALIDATION_CLIPS))
        return self.validation_loader(self.clips["val"], numbers, self.data.workers)
