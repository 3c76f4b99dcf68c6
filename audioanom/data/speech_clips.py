"""Usable utterances, and distorted clips cut from them."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import Dataset
from tqdm import tqdm

from audioanom.audio.distortions import LABELS, as_read_from_another_rate, distort
from audioanom.audio.reading import is_silent
from audioanom.config_data import CorpusData, SpeechData
from audioanom.data.cache import CachedAudio, cached
from audioanom.data.speech_corpus import Utterance, find_utterances, split_by_speaker
from audioanom.data.synthetic_speech import synthetic_speech
from audioanom.errors import AudioanomError
from audioanom.nets import SPEECH_RATE

MAX_VALIDATION_UTTERANCES = 200
NAMED_IN_A_REPORT = 3


@dataclass(frozen=True)
class Speech:
    utterance: Utterance
    audio: CachedAudio

    def sounding_crop(self, length: int, start: int) -> np.ndarray | None:
        """The first crop from `start` on, wrapping round, that is not silent."""
        latest = self.audio.samples - length
        for at in (*range(start, latest, length), latest, *range(0, start, length)):
            if not is_silent(crop := self.audio.read(at, at + length)):
                return crop
        return None


def load_speech(data: CorpusData, splits: Sequence[str], seed: int) -> dict[str, list[Speech]]:
    root = Path(data.root) if data.root else synthetic_speech(data.cache)
    found = split_by_speaker(find_utterances(root))
    most = {"val": MAX_VALIDATION_UTTERANCES, "test": data.test_utterances}
    loaded = {}
    for split in splits:
        usable = _usable(found[split], data, split)
        if not usable:
            raise AudioanomError(
                f"{root} has no usable speech for the {split} split. It needs three speakers or "
                f"more, with files longer than data.longer_than_s={data.longer_than_s:g}"
            )
        drawn = np.random.default_rng(seed).permutation(len(usable))[: most.get(split)]
        loaded[split] = [usable[index] for index in sorted(drawn)]
    return loaded


def _usable(utterances: list[Utterance], data: CorpusData, split: str) -> list[Speech]:
    usable, skipped = [], defaultdict(list)
    for utterance in tqdm(utterances, f"Decoding {split}", unit="file", leave=False, delay=0.5):
        try:
            speech = Speech(
                utterance, cached(utterance.path, SPEECH_RATE, data.cache, data.channel)
            )
        except AudioanomError as error:
            skipped["unreadable"].append(str(error))
            continue
        if speech.audio.samples <= data.longer_than_s * SPEECH_RATE:
            skipped[f"too short ({data.longer_than_s:g} s or less)"].append(str(utterance.path))
        elif speech.sounding_crop(round(data.clip_s * SPEECH_RATE), 0) is None:
            skipped["silent"].append(str(utterance.path))
        else:
            usable.append(speech)
    for reason, names in skipped.items():
        named = ", ".join(names[:NAMED_IN_A_REPORT]) + ", ..." * (len(names) > NAMED_IN_A_REPORT)
        print(f"Skipped {len(names)} {split} files as {reason}: {named}", file=sys.stderr)
    return usable


class DistortedClips(Dataset[tuple[torch.Tensor, int]]):
    """Clip n is a function of the seed and n alone, whichever worker makes it.

    Clips 0 to len - 1 are every utterance in all five ways. Later ones go round again, each
    with a new crop and distortion.
    """

    def __init__(self, speech: Sequence[Speech], data: SpeechData, seed: int, split: str) -> None:
        self.speech, self.data = speech, data
        self._seed = [seed, *split.encode()]
        self._resampled_share = data.resampled_share if split == "train" else 0

    def __len__(self) -> int:
        return len(self.speech) * len(LABELS)

    def __getitem__(self, number: int) -> tuple[torch.Tensor, int]:
        rng = np.random.default_rng([*self._seed, number])
        utterance, label = divmod(number % len(self), len(LABELS))
        speech, length = self.speech[utterance], round(self.data.clip_s * SPEECH_RATE)
        start = int(rng.integers(speech.audio.samples - length + 1))
        if (clean := speech.sounding_crop(length, start)) is None:  # sound only across a boundary
            clean = speech.audio.read(start, start + length)
        lowest_db, highest_db = self.data.snr_range
        pcm = distort(
            clean, LABELS[label], rng.uniform(lowest_db, highest_db), self.data.mixing, rng
        )
        clip = pcm * np.float32(1 / 32768)
        if rng.random() < self._resampled_share:
            clip = as_read_from_another_rate(clip, SPEECH_RATE, rng)
        return torch.from_numpy(clip), label
