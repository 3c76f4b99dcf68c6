"""Clips of speech with the paper's five distortions, and their LightningDataModule."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, TensorDataset, default_collate

from audioanom.classifiers.config import SPEECH_RATE
from audioanom.classifiers.distortions.simulation import (
    DISTORTIONS,
    as_read_from_another_rate,
    distort,
)
from audioanom.classifiers.filter_banks import FilterBanks
from audioanom.config.data import DistortionData
from audioanom.data.datamodule import DataModule
from audioanom.data.speech import Speech, load_speech


class DistortedClips(Dataset[tuple[torch.Tensor, int]]):
    """Clip n is a function of the seed and n alone, whichever worker makes it.

    Clips 0 to len - 1 are every utterance in all five ways. Later ones go round again, each
    with a new crop and distortion.
    """

    def __init__(
        self, speech: Sequence[Speech], data: DistortionData, seed: int, split: str
    ) -> None:
        self.speech, self.data = speech, data
        self._seed = [seed, *split.encode()]
        self._resampled_share = data.resampled_share if split == "train" else 0

    def __len__(self) -> int:
        return len(self.speech) * len(DISTORTIONS)

    def __getitem__(self, number: int) -> tuple[torch.Tensor, int]:
        rng = np.random.default_rng([*self._seed, number])
        utterance, label = divmod(number % len(self), len(DISTORTIONS))
        speech, length = self.speech[utterance], round(self.data.clip_s * SPEECH_RATE)
        start = int(rng.integers(speech.audio.samples - length + 1))
        if (clean := speech.sounding_crop(length, start)) is None:  # sound only across a boundary
            clean = speech.audio.read(start, start + length)
        snr_db = rng.uniform(*self.data.snr_range)
        pcm = distort(clean, DISTORTIONS[label], snr_db, self.data.mixing, rng)
        clip = pcm * np.float32(1 / 32768)
        if rng.random() < self._resampled_share:
            clip = as_read_from_another_rate(clip, SPEECH_RATE, rng)
        return torch.from_numpy(clip), label


class _Bands(Dataset[tuple[Tensor, int]]):
    def __init__(self, clips: DistortedClips) -> None:
        self._clips, self._banks = clips, FilterBanks()

    def __getitem__(self, number: int) -> tuple[Tensor, int]:
        clip, label = self._clips[number]
        return self._banks.log_bands(clip[None])[0], label


class DistortionDataModule(DataModule):
    """Batches are (batch, time) clips, or with `as_bands` their filter banks, and their labels."""

    def __init__(self, data: DistortionData, seed: int, as_bands: bool = False) -> None:
        super().__init__(data, seed)
        self._as_bands = as_bands
        speech = load_speech(data, ("train", "val", "test"), seed)
        self.clips = {split: DistortedClips(speech[split], data, seed, split) for split in speech}

    def train_dataloader(self) -> DataLoader:
        """Each utterance once an epoch, as the number of a clip that no other epoch uses."""
        count = len(self.clips["train"].speech)

        @lru_cache(1)
        def labels(epoch: int) -> np.ndarray:
            return np.random.default_rng([self.seed, epoch]).permutation(count) % len(DISTORTIONS)

        def clip(epoch: int, utterance: int) -> int:
            return (epoch * count + utterance) * len(DISTORTIONS) + int(labels(epoch)[utterance])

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
