"""Naming an event: by the views that lead, and by what changed against the usual spectrum."""

from typing import NamedTuple

import numpy as np
import torch

from audioanom.detectors.monitor.front_end import DB, FrontEnd
from audioanom.detectors.monitor.views.levels import LevelsView
from audioanom.inference.events import Explanation


class Clues(NamedTuple):
    """An event's frames."""

    evidence: dict[str, np.ndarray]  # of each view
    spectra: np.ndarray  # (frames, bands) log powers
    backgrounds: np.ndarray


class Explainer:
    def __init__(self, front_end: FrontEnd, levels: LevelsView) -> None:
        self._levels = levels
        filters = front_end.log_mel.filters.numpy()
        self._centres_hz = filters.argmax(axis=0) / front_end.frame_s

    def __call__(self, clues: Clues) -> Explanation:
        leader = max(clues.evidence, key=lambda name: clues.evidence[name].mean())
        during = np.median(clues.spectra, axis=0)
        usual = self._levels.usual_spectrum(*map(torch.from_numpy, (clues.backgrounds[0], during)))
        change = (during - usual.numpy()) / DB
        peak = np.abs(change).argmax()
        band = self._centres_hz[change / change[peak] > 0.5]
        causes = {"new_sounds": "sound", "loudness": "sound", "impacts": "impacts"}
        causes |= {"modulation": "rhythm", "intervals": "rhythm", "levels": "level"}
        cause = causes.get(leader, "spectrum")
        return Explanation(cause, float(band[0]), float(band[-1]), float(change[peak]))
