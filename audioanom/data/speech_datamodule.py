"""The LightningDataModule for corrupted TIMIT, LibriSpeech or any folder of speech."""

from functools import cached_property, lru_cache

import numpy as np
from torch.utils.data import DataLoader, TensorDataset, default_collate

from audioanom.audio.distortions import LABELS
from audioanom.config_data import SpeechData
from audioanom.data.datamodule import DataModule
from audioanom.data.speech_clips import DistortedClips, load_speech


class SpeechDataModule(DataModule):
    """Batches are (batch, time) clips and their labels."""

    def __init__(self, data: SpeechData, seed: int) -> None:
        super().__init__(data, seed)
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

        return self.training_loader(self.clips["train"], count, clip)

    def val_dataloader(self) -> DataLoader:
        clips = self._validation_clips
        return self.validation_loader(clips, range(len(clips)), workers=0)

    @cached_property
    def _validation_clips(self) -> TensorDataset:
        """They never change, and their number is bounded, so they are made once."""
        clips = self.clips["val"]
        return TensorDataset(*default_collate([clips[number] for number in range(len(clips))]))
