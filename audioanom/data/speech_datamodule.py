"""The LightningDataModule for corrupted TIMIT, LibriSpeech or any folder of speech."""

from functools import cached_property, lru_cache

import numpy as np
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, TensorDataset, default_collate

from audioanom.audio.distortions import LABELS
from audioanom.config_data import SpeechData
from audioanom.data.datamodule import DataModule
from audioanom.data.speech_clips import DistortedClips, load_speech
from audioanom.nets.filter_banks import FilterBanks


class _Bands(Dataset[tuple[Tensor, int]]):
    def __init__(self, clips: DistortedClips) -> None:
        self._clips, self._banks = clips, FilterBanks()

    def __getitem__(self, number: int) -> tuple[Tensor, int]:
        clip, label = self._clips[number]
        return self._banks.log_bands(clip[None])[0], label


class SpeechDataModule(DataModule):
    """Batches are (batch, time) clips, or with `as_bands` their filter banks, and their labels."""

    def __init__(self, data: SpeechData, seed: int, as_bands: bool = False) -> None:
        super().__init__(data, seed)
        self._as_bands = as_bands
        speech = load_speech(data, ("train", "val", "test"), seed)
        self.clips = {split: DistortedClips(speech[split], data, seed, split) for split in speech}

    def train_dataloader(self) -> DataLoader:
        """Each utterance once an epoch, as the number of a clip that no other epoch uses."""
        count = len(self.clips["train"].speech)

        @lru_cache(1)
        def labels(epoch: int) -> np.ndarray:
            return np.random.default_rng([self.seed, epoch]).permutation(count) % len(LABELS)

        def clip(epoch: int, utterance: int) -> int:
            return (epoch * count + utterance) * len(LABELS) + int(labels(epoch)[utterance])

        return self.training_loader(self._inputs("train"), count, clip)

    def val_dataloader(self) -> DataLoader:
        clips = self._validation_clips
        return self.validation_loader(clips, range(len(clips)), workers=0)

    @cached_property
    def _validation_clips(self) -> TensorDataset:
        """They never change, and their number is bounded, so they are made once."""
        inputs, count = self._inputs("val"), len(self.clips["val"])
        return TensorDataset(*default_collate([inputs[number] for number in range(count)]))

    def _inputs(self, split: str) -> Dataset[tuple[Tensor, int]]:
        return _Bands(self.clips[split]) if self._as_bands else self.clips[split]
