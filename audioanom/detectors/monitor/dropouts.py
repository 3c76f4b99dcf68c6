"""Filling in short dropouts in the training audio, so that they are not learned as normal.

Frequent ones would hide each other from the screening, and setting all of them aside would cut the
audio into pieces too short to learn from.
"""

from collections.abc import Iterator

import numpy as np

from audioanom.audio.masks import runs_of
from audioanom.detectors.base import NormalAudio, SetAside

SLICE_S, MAX_DROPOUT_S = 0.004, 0.5  # a longer one is set aside like any other odd sound
MIN_DEPTH_DB = 50  # below the median slice
MAX_EDGE_DB, EDGE_SLICES = 20, 6  # below it, on both sides; a real sound fades more slowly
MAX_SHARE = 0.1  # of a block; with more, the silences belong to the sound


class Concealed:
    """Normal audio in which each dropout is replaced by the mirror image of the audio beside it."""

    def __init__(self, audio: NormalAudio, rate: int) -> None:
        self._audio, self._rate = audio, rate
        self.dropouts: list[SetAside] = []  # filled by reading all blocks

    def blocks(self) -> Iterator[np.ndarray]:
        found, done = [], 0
        for block in self._audio.blocks():
            filled = block.copy()
            for gap in _dropouts(block, self._rate):
                start_s, end_s = ((done + at) / self._rate for at in (gap.start, gap.stop))
                if not any(a < end_s and start_s < b for a, b in self._audio.confirmed_spans):
                    found.append(SetAside(self._audio, start_s, end_s))
                    filled[gap] = _mirrored(filled, gap)
            done += len(block)
            yield filled
        self.dropouts = found


def _dropouts(block: np.ndarray, rate: int) -> list[slice]:
    size = max(1, round(SLICE_S * rate))
    slices = block[: len(block) // size * size].reshape(-1, size)
    if not len(powers := np.einsum("ij,ij->i", slices, slices)):
        return []
    usual = np.median(powers)

    def is_dropout(run: slice) -> bool:
        sides = powers[: run.start][-EDGE_SLICES:], powers[run.stop :][:EDGE_SLICES]
        is_abrupt = all(side.max(initial=0) > usual * 10 ** (-MAX_EDGE_DB / 10) for side in sides)
        return is_abrupt and run.stop - run.start <= MAX_DROPOUT_S / SLICE_S

    runs = [*filter(is_dropout, runs_of(powers < usual * 10 ** (-MIN_DEPTH_DB / 10)))]
    if sum(run.stop - run.start for run in runs) > MAX_SHARE * len(powers):
        return []
    # The slice on each side holds an edge of the dropout.
    return [slice((run.start - 1) * size, (run.stop + 1) * size) for run in runs]


def _mirrored(block: np.ndarray, gap: slice) -> np.ndarray:
    length = gap.stop - gap.start
    beside = block[gap.start - length : gap.start] if gap.start >= length else block[gap.stop :]
    return np.resize(beside[:length][::-1], length)
