"""The threshold at which normal audio gives a chosen number of false alarms an hour."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.signal import find_peaks

from audioanom.inference.events import MERGE_GAP_S, Frames

MIN_ALARMS = 10  # to count a rate, within 1 / √10; with fewer expected, it is extrapolated
TAIL_PEAKS = 100  # the highest ones, to which the tail is fitted
MIN_MARGIN = 0.01  # in log score, for audio that never varies
# In log score. A normal sound that is missing from the training audio can still raise an alarm.
UNHEARD_MARGIN = 0.1


def calibrated_threshold(normal: Sequence[Frames], per_hour: float) -> float:
    """Peaks over threshold: the highest log scores of held-out audio get an exponential tail."""
    peaks = np.sort(np.concatenate([_peaks(frames) for frames in normal]))[::-1]
    allowed = per_hour * sum(frames.end_s[-1] for frames in normal) / 3600
    count = max(1, min(len(peaks) // 2, max(TAIL_PEAKS, int(MIN_ALARMS * allowed))))
    base = peaks[min(count, len(peaks) - 1)]
    scale = max((peaks[:count] - base).mean(), MIN_MARGIN)
    # The predictive quantile, which is higher the fewer peaks the scale was measured on.
    fitted = base + scale * count * ((count / allowed) ** (1 / max(count, 5)) - 1)
    counted = peaks[min(int(allowed), len(peaks) - 1)]
    unheard = UNHEARD_MARGIN * max(0, 1 - allowed / MIN_ALARMS)
    return math.exp(max(fitted, counted + MIN_MARGIN) + unheard)


def hours_to_count(per_hour: float) -> float:
    """The held-out audio in which that rate could be counted."""
    return MIN_ALARMS / per_hour


def _peaks(frames: Frames) -> np.ndarray:
    """One for each alarm that some threshold would raise."""
    logs = np.log(frames.score.clip(min=1e-12))
    apart = max(1, round(MERGE_GAP_S / (frames.end_s[0] - frames.start_s[0])))
    found, _ = find_peaks(np.pad(logs, 1, constant_values=-np.inf), distance=apart)
    return logs[found - 1]
