"""Recordings, cached at a model's rate and cut into the paper's windows."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import torch
from torch.utils.data import Dataset

from audioanom.audio.decoding import BLOCK
from audioanom.audio.windows import WINDOW_S, normal_runs, window_count, window_length, window_start
from audioanom.data.cache import CachedAudio
from audioanom.data.labelled import Labelled


@dataclass(frozen=True)
class Recording:
    labelled: Labelled
    audio: CachedAudio
    rate: int

    @property
    def window_count(self) -> int:
        return window_count(self.audio.samples, self.rate)

    def windows(self, run: range) -> np.ndarray:
        """(windows, time)."""
        starts = np.array([window_start(index, self.rate) for index in run])
        length = window_length(self.rate)
        audio = self.audio.read(starts[0], starts[-1] + length)
        return audio[(starts - starts[0])[:, None] + np.arange(length)]

    def blocks(self, start: int = 0, stop: int | None = None) -> Iterator[np.ndarray]:
        stop = self.audio.samples if stop is None else stop
        return (self.audio.read(at, min(at + BLOCK, stop)) for at in range(start, stop, BLOCK))

    def normal_stretches(self) -> list["Stretch"]:
        return [Stretch(self, run) for run in normal_runs(self.labelled.spans, self.window_count)]


@dataclass(frozen=True)
class Stretch:
    """Consecutive windows that touch no event."""

    recording: Recording
    run: range

    @property
    def seconds(self) -> float:
        return len(self.run) * WINDOW_S

    def blocks(self) -> Iterator[np.ndarray]:
        start, stop = (
            window_start(at, self.recording.rate) for at in (self.run.start, self.run.stop)
        )
        return self.recording.blocks(start, stop)


class NormalWindows(Dataset[tuple[torch.Tensor, int]]):
    """Every window of each scene's stretches, with the number of its scene."""

    def __init__(self, scenes: Sequence[Sequence[Stretch]]) -> None:
        self._stretches = [(one, scene) for scene, many in enumerate(scenes) for one in many]
        self._firsts = list(accumulate((len(one.run) for one, _ in self._stretches), initial=0))

    def __len__(self) -> int:
        return self._firsts[-1]

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        which = bisect_right(self._firsts, index) - 1
        (stretch, scene), offset = self._stretches[which], index - self._firsts[which]
        window = stretch.recording.windows(stretch.run[offset : offset + 1])[0]
        return torch.from_numpy(window), scene

    def typical_rms(self, sampled: int = 1000) -> float:
        """The median level of the windows that are not digital silence; 0 if all are."""
        indices = range(0, len(self), len(self) // sampled + 1)
        levels = [self[index][0].square().mean().sqrt().item() for index in indices]
        return float(np.median([level for level in levels if level] or [0]))
