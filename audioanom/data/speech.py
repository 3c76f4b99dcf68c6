"""The usable utterances of each split, decoded."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from audioanom.audio.levels import is_silent
from audioanom.classifiers.config import SPEECH_RATE
from audioanom.config.data import SpeechData
from audioanom.data.annotations import Utterance
from audioanom.data.cache import CachedAudio, cached
from audioanom.data.layouts import find_utterances
from audioanom.data.speakers import split_by_speaker
from audioanom.data.synthetic.speech import synthetic_speech
from audioanom.errors import AudioanomError, inform

MAX_VALIDATION_UTTERANCES = 200
MAX_NAMES_SHOWN = 3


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


def load_speech(data: SpeechData, splits: Sequence[str], seed: int) -> dict[str, list[Speech]]:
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


def _usable(utterances: list[Utterance], data: SpeechData, split: str) -> list[Speech]:
    usable, skipped = [], defaultdict(list)
    for utterance in tqdm(utterances, f"Decoding {split}", unit="file", leave=False, delay=0.5):
        try:
            audio = cached(utterance.path, SPEECH_RATE, data.cache, data.channel)
        except AudioanomError as error:
            skipped["unreadable"].append(str(error))
            continue
        speech = Speech(utterance, audio)
        if audio.samples <= data.longer_than_s * SPEECH_RATE:
            skipped[f"too short ({data.longer_than_s:g} s or less)"].append(str(utterance.path))
        elif speech.sounding_crop(round(data.clip_s * SPEECH_RATE), 0) is None:
            skipped["silent"].append(str(utterance.path))
        else:
            usable.append(speech)
    for reason, names in skipped.items():
        named = ", ".join(names[:MAX_NAMES_SHOWN]) + ", ..." * (len(names) > MAX_NAMES_SHOWN)
        inform(f"Skipped {len(names)} {split} files as {reason}: {named}")
    return usable
