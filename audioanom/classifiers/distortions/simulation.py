"""The paper's five distortions, mixed into speech at a chosen SNR."""

import numpy as np
import soxr
import tsaug
from numpy.random import Generator
from scipy.signal import resample, resample_poly

from audioanom.audio.levels import amplitude, rms
from audioanom.audio.reading import MonoResampler

AUGMENTERS = {
    "time_warp": tsaug.TimeWarp,
    "pool": tsaug.Pool,
    "dropout": tsaug.Dropout,
    "drift": tsaug.Drift,
    "noise": tsaug.AddNoise,
}
DISTORTIONS = tuple(AUGMENTERS)
LEVELS_DBFS = (-36, -24)  # RMS; speech peaks about 20 dB higher
MAX_PEAK = 0.98


def added_term(
    clean: np.ndarray, label: str, snr_db: float, mixing: str, rng: Generator
) -> np.ndarray:
    """What the distortion adds to `clean`, `snr_db` below it in power."""
    # Given a number, tsaug would spend a third of its time seeding generators of its own.
    term = AUGMENTERS[label](seed=rng.bit_generator).augment(clean)
    if mixing == "residual":
        term = term - clean
    return term * (rms(clean) * amplitude(-snr_db) / rms(term))


def distort(
    clean: np.ndarray, label: str, snr_db: float, mixing: str, rng: Generator
) -> np.ndarray:
    """16-bit PCM at a random level: mixing raises the level by an amount that tells the class."""
    mixed = clean + added_term(clean, label, snr_db, mixing, rng)
    level = amplitude(rng.uniform(*LEVELS_DBFS))
    divisor = max(rms(mixed) / level, np.abs(mixed).max() / MAX_PEAK)
    return np.rint(mixed * (32768 / divisor)).astype(np.int16)


def as_read_from_another_rate(audio: np.ndarray, rate: int, rng: Generator) -> np.ndarray:
    """The audio as our reader gives it from a 16-bit file at a higher rate: its top band gone."""
    factor = int(rng.choice([2, 3]))
    upsamplers = (
        lambda: soxr.resample(audio, rate, factor * rate),  # a steep filter,
        lambda: resample_poly(audio, factor, 1),  # a gentle one,
        lambda: resample(audio, factor * len(audio)),  # and none, as if recorded at that rate
    )
    stored = np.rint(upsamplers[rng.integers(len(upsamplers))]() * 32768) / 32768
    return MonoResampler(factor * rate, rate)(stored, last=True)
