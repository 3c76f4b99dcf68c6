"""Clips of speech with real-world faults, their noise backgrounds and their DataModule."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch.utils.data import DataLoader, Dataset

from audioanom.audio.levels import is_silent
from audioanom.audio.reading import audio_files
from audioanom.classifiers.config import SPEECH_RATE
from audioanom.classifiers.faults import FAULTS
from audioanom.classifiers.faults.simulation.augment import another_voice
from audioanom.classifiers.faults.simulation.chain import Draw, Sources, recording
from audioanom.classifiers.faults.views import repeated_to
from audioanom.config.data import FaultData
from audioanom.data.cache import CachedAudio, cached
from audioanom.data.datamodule import DataModule
from audioanom.data.speakers import name_hash
from audioanom.data.speech import Speech, load_speech
from audioanom.errors import AudioanomError
from audioanom.inference.settings import CLIP_LIMITS_S

TEST_SHARE, VALIDATION_SHARE = 0.25, 0.1  # of the backgrounds
MAX_DRAWS = 1000  # of a crop that is not silent
MAX_VALIDATION_CLIPS = 320  # after each epoch; calibration uses all
SHORT_SHARE = 0.12  # of training clips, which stand for short files
# How often training draws these faults, against 1 for the others; the hardest are drawn most.
EMPHASIS = {"codec": 2.2, "noise": 1.7, "reverb": 1.3, "band_limited": 1.5, "quantization": 0.6}


class FaultyClips(Dataset[tuple[torch.Tensor, torch.Tensor]]):
    """Clip n, (time, 2), and a 0 or 1 for each label, are a function of the seed and n alone."""

    def __init__(
        self,
        speech: Sequence[Speech],
        backgrounds: Sequence[Path],
        data: FaultData,
        seed: int,
        split: str,
    ) -> None:
        self.speech, self.backgrounds, self.data = speech, backgrounds, data
        self._seed, self._split = [seed, *split.encode()], split
        self._background_audio = [cached(path, SPEECH_RATE, data.cache) for path in backgrounds]
        for path, audio in zip(backgrounds, self._background_audio, strict=True):
            if audio.samples < SPEECH_RATE or is_silent(audio.read(0, 60 * SPEECH_RATE)):
                raise AudioanomError(f"the background {path} is silent, or shorter than a second")
        # A long file is drawn as often as the short ones that it could be cut into.
        self._ends = np.cumsum([one.audio.samples for one in speech])

    def __len__(self) -> int:
        return self.data.epoch_clips if self._split == "train" else self.data.test_clips

    def __getitem__(self, number: int) -> tuple[torch.Tensor, torch.Tensor]:
        rng = np.random.default_rng([*self._seed, number])
        own = [self._drawn_speech(rng)]

        def speech(samples: int, rng: Generator) -> np.ndarray:
            return _sounding((own.pop() if own else self._drawn_speech(rng)).audio, samples, rng)

        background: Draw | None = self._background if self.backgrounds else None
        emphasis = EMPHASIS if self._split == "train" else {}
        sources = Sources(SPEECH_RATE, speech, background, self.data.snr_range, emphasis)
        seconds = self.data.clip_s
        if self._split == "train" and rng.random() < SHORT_SHARE:
            seconds = rng.uniform(CLIP_LIMITS_S[0], seconds)
        clip, faults = recording(sources, round(seconds * SPEECH_RATE), rng)
        whole = repeated_to(torch.from_numpy(clip)[None], round(self.data.clip_s * SPEECH_RATE))[0]
        present = [not faults, *(fault in faults for fault in FAULTS)]
        return whole, torch.tensor(present, dtype=torch.float32)

    def speaker(self, number: int) -> str:
        return self._drawn_speech(np.random.default_rng([*self._seed, number])).utterance.speaker

    def _drawn_speech(self, rng: Generator) -> Speech:
        return self.speech[np.searchsorted(self._ends, rng.integers(self._ends[-1]), "right")]

    def _background(self, samples: int, rng: Generator) -> np.ndarray:
        audio = self._background_audio[rng.integers(len(self.backgrounds))]
        return another_voice(_sounding(audio, 2 * samples, rng), SPEECH_RATE, rng)[:samples]


class FaultDataModule(DataModule):
    """Batches are (batch, time, 2) clips and (batch, labels) targets. No clip is used twice."""

    def __init__(self, data: FaultData, seed: int) -> None:
        super().__init__(data, seed)
        self.clips = load_faulty_clips(data, ("train", "val", "test"), seed)

    def train_dataloader(self) -> DataLoader:
        size = len(clips := self.clips["train"])
        return self.training_loader(clips, size, lambda epoch, place: epoch * size + place)

    def val_dataloader(self) -> DataLoader:
        numbers = range(min(len(self.clips["val"]), MAX_VALIDATION_CLIPS))
        return self.validation_loader(self.clips["val"], numbers, self.data.workers)


def load_faulty_clips(data: FaultData, splits: Sequence[str], seed: int) -> dict[str, FaultyClips]:
    backgrounds, speech = split_backgrounds(data.backgrounds), load_speech(data, splits, seed)
    return {name: FaultyClips(speech[name], backgrounds[name], data, seed, name) for name in splits}


def split_backgrounds(folder: str | None) -> dict[str, list[Path]]:
    """Whole files, picked by a hash of their names so that no seed moves one."""
    files = audio_files(Path(folder)) if folder and Path(folder).is_dir() else []
    if folder and len(files) < 3:
        raise AudioanomError(
            f"data.backgrounds {folder} must be a folder of three recordings or more, "
            "since whole ones are kept for validation and for the test"
        )
    files.sort(key=lambda file: name_hash(file.name))
    test, val = (max(1, round(share * len(files))) for share in (TEST_SHARE, VALIDATION_SHARE))
    return {"test": files[:test], "val": files[test : test + val], "train": files[test + val :]}


def _sounding(audio: CachedAudio, samples: int, rng: Generator) -> np.ndarray:
    """A crop, mirrored at its end if the audio is too short."""
    for _ in range(MAX_DRAWS):
        start = int(rng.integers(max(1, audio.samples - samples)))
        if not is_silent(crop := audio.read(start, start + samples)):
            break
    return np.pad(crop, (0, samples - len(crop)), "reflect")
