"""How faint a sound a detector hears, measured by adding sounds to its own normal audio."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy import fft
from scipy.signal.windows import tukey

from audioanom.data.recordings import Segment
from audioanom.inference.detector import Detector

TRIALS = 15  # five each of a tone, a burst of noise and a knock
CLIP_S, SOUND_S, KNOCK_DECAY_S = 6.0, 1.0, 0.05
LEVELS_DB = range(-42, 31, 2)  # the sound's RMS over SOUND_S, against the clip's


def level_heard_db(detector: Detector, segments: Sequence[Segment], seed: int) -> float | None:
    """The level at which half of the sounds raise an alarm; None if the loudest level does not."""
    rng, rate, levels = np.random.default_rng(seed), detector.sample_rate, []
    weights = np.array([one.seconds for one in segments]) ** 2  # long ones give whole clips
    for trial in range(TRIALS):
        segment = segments[rng.choice(len(segments), p=weights / weights.sum())]
        clip = segment.excerpt(rng.uniform(0, max(0, segment.seconds - CLIP_S)), CLIP_S)
        sound = _sound(trial % 3, min(int(SOUND_S * rate), len(clip) // 2), detector, rng)
        levels.append(_lowest_level_heard(detector, clip, sound * clip.std()))
    return median if np.isfinite(median := float(np.median(levels))) else None


def _lowest_level_heard(detector: Detector, clip: np.ndarray, sound: np.ndarray) -> float:
    start = (len(clip) - len(sound)) * 3 // 4
    start_s, end_s = (at / detector.sample_rate for at in (start, start + len(sound)))

    def is_heard(level_db: int) -> bool:
        mixed = clip.copy()
        mixed[start : start + len(sound)] += sound * 10 ** (level_db / 20)
        frames = detector.score_blocks([mixed], "the self-test")
        during = frames.score[(frames.end_s > start_s) & (frames.start_s < end_s)]
        return bool(during.max() >= detector.event_finder().threshold)

    lowest = bisect_left(LEVELS_DB, True, key=is_heard)
    return LEVELS_DB[lowest] if lowest < len(LEVELS_DB) else np.inf


def _sound(kind: int, samples: int, detector: Detector, rng: Generator) -> np.ndarray:
    """With an RMS of 1, somewhere in the upper five octaves of the band that the model hears."""
    rate, (low_hz, high_hz) = detector.sample_rate, detector.scorer.band_hz
    centre_hz = np.exp(rng.uniform(np.log(max(low_hz, high_hz / 32)), np.log(high_hz)))
    times = np.arange(samples) / rate
    if kind == 0:
        sound = np.sin(2 * np.pi * centre_hz * times)
    else:
        hertz = fft.rfftfreq(samples, 1 / rate)
        is_inside = (hertz >= max(low_hz, centre_hz / 2)) & (hertz <= min(high_hz, 2 * centre_hz))
        sound = fft.irfft(fft.rfft(rng.standard_normal(samples)) * is_inside, samples)
    sound *= np.exp(-times / KNOCK_DECAY_S) if kind == 2 else tukey(samples, 0.1)
    return (sound / (sound.std() or 1)).astype(np.float32)
