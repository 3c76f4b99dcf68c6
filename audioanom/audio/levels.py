"""The level of audio."""

import numpy as np


def rms(audio: np.ndarray) -> float:
    """Never zero, so that it can divide."""
    return float(np.sqrt(np.mean(np.square(audio)))) or 1e-9


def amplitude(decibels: float) -> float:
    return 10 ** (decibels / 20)


def is_silent(audio: np.ndarray) -> bool:
    """Constant, but for the dither of 16-bit audio."""
    return not len(audio) or bool(np.ptp(audio) <= 4 / 32768)
