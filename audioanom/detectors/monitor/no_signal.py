"""Telling a dead or unplugged input from a machine that has only become quieter."""

import numpy as np

from audioanom.audio.features import POWER_FLOOR
from audioanom.detectors.monitor.front_end import DB, FrontEnd

MIN_DEAD_DROP_DB = 30  # of most bands; a room's own noise seldom lies this far below its machine
MIN_HISS_DROP_DB = 25  # of the loudest bands, when what remains is white like an amplifier's noise
LOUDEST_BANDS = 5
MAX_HISS_UNEVENNESS_DB = 2  # the median deviation of bands from flat; one frame of it has about 1


def dead_frames(front_end: FrontEnd, spectra: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """From (frames, bands) and (bands,), in decibels."""
    widths = np.log(front_end.log_mel.filters.sum(dim=0).clamp(min=POWER_FLOOR).numpy()) / DB
    loudest = (usual - widths).argsort()[-LOUDEST_BANDS:]
    drops = usual - spectra
    dead = (drops > MIN_DEAD_DROP_DB).mean(axis=1) > 0.5
    if (has_fallen := drops[:, loudest].mean(axis=1) > MIN_HISS_DROP_DB).any():
        densities = spectra[has_fallen] - widths
        deviations = np.abs(densities - np.median(densities, axis=1, keepdims=True))
        dead[has_fallen] |= np.median(deviations, axis=1) < MAX_HISS_UNEVENNESS_DB
    return dead
