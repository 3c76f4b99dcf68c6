"""The best moments of many recordings, with one place for each sound."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from audioanom.detectors.scanning.lasting import Windows, lasting_moments
from audioanom.detectors.scanning.moment import MAX_BANDS, Moment
from audioanom.detectors.scanning.recording import Scanned
from audioanom.inference.events import MERGE_GAP_S

SPARE_SOUNDS = 2000  # kept beyond the top, since a weak one may yet be heard loudly
MIN_SIMILARITY = 0.95  # the cosine between the signatures of repeats; from benchmarks/scan.py

Placed = tuple[int, Moment]  # with the number of its recording


class Ranking:
    """Leader clustering: a moment joins the sound that it is most like, or starts a new one."""

    def __init__(self, top: int) -> None:
        self._top = top
        self._sounds: list[Placed] = []
        self._signatures = np.zeros((top + SPARE_SOUNDS, MAX_BANDS), np.float32)
        self._scores = np.zeros(len(self._signatures))
        self._windows = defaultdict[int, list[Windows]](list)  # by their number of bands

    def add(self, number: int, scanned: Scanned) -> None:
        for moment in scanned.moments:
            self._place(number, moment)
        for windows in scanned.windows:
            self._windows[windows.levels.shape[-1]].append(windows)

    def finish(self) -> list[Placed]:
        """The top, best first. Of two moments that overlap, only the better is in it."""
        while self._windows:
            for number, moment in lasting_moments(Windows.join(self._windows.popitem()[1])):
                self._place(number, moment)
        best, taken = list[Placed](), defaultdict[int, list[Moment]](list)
        for number, moment in sorted(self._sounds, key=lambda placed: -placed[1].score):
            if len(best) < self._top and not any(_touch(moment, one) for one in taken[number]):
                best.append((number, moment))
                taken[number].append(moment)
        return best

    def _place(self, number: int, moment: Moment) -> None:
        known = len(self._sounds)
        similarities = self._signatures[: max(1, known)] @ moment.signature.astype(np.float32)
        if similarities[row := int(similarities.argmax())] >= MIN_SIMILARITY:
            count = self._sounds[row][1].count + 1
            if moment.score <= self._scores[row]:
                number, moment = self._sounds[row]
            moment = replace(moment, count=count)
        elif known < len(self._scores):
            row = known
        elif moment.score <= self._scores[row := int(self._scores.argmin())]:
            return
        self._sounds[row : row + 1] = [(number, moment)]
        self._signatures[row], self._scores[row] = moment.signature, moment.score


def _touch(one: Moment, other: Moment) -> bool:
    return max(one.onset_s, other.onset_s) < min(one.offset_s, other.offset_s) + MERGE_GAP_S
