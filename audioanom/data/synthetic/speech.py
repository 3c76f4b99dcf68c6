"""Synthetic babble in a folder for each speaker, so that a first run needs no download."""

from pathlib import Path

import numpy as np
import soundfile
from numpy.random import Generator
from scipy.signal import butter, iirpeak, lfilter
from tqdm import tqdm

from audioanom.classifiers.config import SPEECH_RATE as RATE
from audioanom.data.cache import built_once

VERSION = 1  # raise it when the sound changes
FORMANT_RANGES_HZ = ((300, 800), (900, 2200), (2300, 3200), (3400, 4500))


def synthetic_speech(cache_dir: Path) -> Path:
    """The corpus's root, written on first use."""
    return built_once(cache_dir / f"synthetic-speech-{VERSION}", lambda r: write_speech(r, 60, 6))


def write_speech(root: Path, speakers: int, utterances_each: int) -> None:
    rng = np.random.default_rng(0)
    for speaker in tqdm(range(speakers), "Making synthetic speech", leave=False):
        folder = root / f"synthetic_{speaker:02d}"
        folder.mkdir(parents=True)
        pitch_hz, room_db = rng.uniform(85, 240), rng.uniform(-60, -45)
        for number in range(utterances_each):
            audio = np.concatenate([_syllable(rng, pitch_hz) for _ in range(18)])[: 3 * RATE]
            audio = audio / audio.std() + 10 ** (room_db / 20) * rng.standard_normal(len(audio))
            soundfile.write(folder / f"{number}.wav", 0.5 * audio / np.abs(audio).max(), RATE)


def _syllable(rng: Generator, pitch_hz: float) -> np.ndarray:
    """A hiss, a vowel and a pause."""
    hiss = rng.standard_normal(int(rng.uniform(0.02, 0.1) * RATE))
    hiss = lfilter(*butter(2, rng.uniform(2000, 5000), "highpass", fs=RATE), hiss)

    samples = int(rng.uniform(0.13, 0.25) * RATE)
    glide_hz = pitch_hz * np.linspace(rng.uniform(0.85, 1.2), rng.uniform(0.85, 1.2), samples)
    pulses = np.diff(np.floor(np.cumsum(glide_hz / RATE)), prepend=0)
    glottal = lfilter([1], [1, -0.9], pulses - pulses.mean())
    formants = (iirpeak(rng.uniform(*span), 8, RATE) for span in FORMANT_RANGES_HZ)
    vowel = np.sum([lfilter(*formant, glottal) for formant in formants], axis=0)

    parts = ((hiss, rng.uniform(0.02, 0.3)), (vowel, rng.uniform(0.3, 1)))
    sounds = [part * np.hanning(len(part)) * level / part.std() for part, level in parts]
    return np.concatenate([*sounds, np.zeros(int(rng.exponential(0.06) * RATE))])
