"""The LightningDataModule for corrupted TIMIT, LibriSpeech or any folder of speech."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset, default_collate

from audioanom.audio.distortions import LABELS
from audioanom.config import SpeechData
from audioanom.data.datamodule import DataModule
from audioanom.data.speech_clips import DistortedClips, load_speech


class FreshClips(DistributedSampler[int]):
    """Each utterance once an epoch, as the number of a clip that no other epoch uses."""

    def __init__(self, utterances: int, ranks: int, rank: int, seed: int) -> None:
        super().__init__(range(utterances), ranks, rank, seed=seed)  # type: ignore[arg-type]
        self._utterances = utterances

    def __iter__(self) -> Iterator[int]:
        labels = np.random.default_rng([self.seed, self.epoch]).permutation(self._utterances)
        for utterance in super().__iter__():
            earlier = self.epoch * self._utterances + utterance
            yield earlier * len(LABELS) + int(labels[utterance]) % len(LABELS)


class SpeechDataModule(DataModule):
    """Batches are (batch, time) clips and their labels."""

    def __init__(self, data: SpeechData, seed: int) -> None:
        super().__init__(data, seed)
        speech = load_speech(data, ("train", "val", "test"), seed)
        self.clips = {split: DistortedClips(speech[split], data, seed, split) for split in speech}

    def train_dataloader(self) -> DataLoader:
        clips = self.clips["train"]
        return self.loader(clips, FreshClips(len(clips.speech), *self.ranks_and_rank, self.seed))

    def val_dataloader(self) -> DataLoader:
        return DataLoader(self._validation_clips, self.data.batch_size)

    @cached_property
    def _validation_clips(self) -> TensorDataset:
        """They never change, and their number is bounded, so they are made once."""
        clips = self.clips["val"]
        return TensorDataset(*default_collate([clips[number] for number in range(len(clips))]))
