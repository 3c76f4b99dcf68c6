"""The level of audio."""

import math

import numpy as np

MIN_POWER = 1e-12  # -120 dB, which digital silence is given


def rms(audio: np.ndarray) -> float:
    """Never zero, so that it can divide."""
    return float(np.sqrt(np.mean(np.square(audio)))) or 1e-9


def amplitude(decibels: float) -> float:
    return 10 ** (decibels / 20)


def power_db(mean_square: float) -> float:
    """Against full scale."""
    return 10 * math.log10(max(mean_square, MIN_POWER))


class LevelMeter:
    """The RMS level of all channels, or of one, counted from 1."""

    def __init__(self) -> None:
        self._energy, self._samples = 0.0, 0

    def add(self, block: np.ndarray, channel: int | None) -> None:
        heard = (block if channel is None or block.ndim == 1 else block[:, channel - 1]).ravel()
        self._energy += float(np.einsum("i,i", heard, heard))
        self._samples += len(heard)

    @property
    def level_db(self) -> float:
        return power_db(self._energy / self._samples)


def is_silent(audio: np.ndarray) -> bool:
    """Constant, but for the dither of 16-bit audio."""
    return not len(audio) or bool(np.ptp(audio) <= 4 / 32768)
