"""One scene's recordings, cached at a model's rate and cut into the paper's windows."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import Dataset
from tqdm import tqdm

from audioanom.audio.reading import BLOCK
from audioanom.audio.windows import normal_runs, window_count, window_length, window_start
from audioanom.config import SceneData
from audioanom.data.cache import CachedAudio, cached
from audioanom.data.dcase import Mixture, find_mixtures
from audioanom.data.synthetic_beach import synthetic_beach
from audioanom.errors import AudioanomError


@dataclass(frozen=True)
class Recording:
    mixture: Mixture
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

    def blocks(self, run: range | None = None) -> Iterator[np.ndarray]:
        """The audio of a run of windows, or all of it."""
        start, stop = 0, self.audio.samples
        if run is not None:
            start, stop = window_start(run.start, self.rate), window_start(run.stop, self.rate)
        return (self.audio.read(at, min(at + BLOCK, stop)) for at in range(start, stop, BLOCK))


def load_scene(data: SceneData, subsets: Sequence[str], rate: int) -> dict[str, list[Recording]]:
    root = Path(data.root) if data.root else synthetic_beach(data.cache)
    try:
        found = find_mixtures(root, data.scene, subsets)
    except AudioanomError as error:
        if data.root:
            raise
        raise AudioanomError(f"{error} (the data is synthetic until data.root is set)") from error
    recordings: dict[str, list[Recording]] = {subset: [] for subset in subsets}
    listed = [(subset, mixture) for subset in subsets for mixture in found[subset]]
    with tqdm(listed, "Decoding", unit="file", leave=False, delay=0.5) as progress:
        for subset, mixture in progress:
            recording = Recording(mixture, cached(mixture.path, rate, data.cache), rate)
            _check_length(recording)
            recordings[subset].append(recording)
    return recordings


def _check_length(recording: Recording) -> None:
    path, seconds = recording.mixture.path, recording.audio.samples / recording.rate
    if not recording.window_count:
        raise AudioanomError(f"{path} is shorter than one window: {seconds:.3f} s")
    for event in recording.mixture.events:
        if event.onset_s >= seconds:
            raise AudioanomError(
                f"{path} ends at {seconds:.1f} s, before its event at {event.onset_s:.1f} s: "
                "was it cut short?"
            )


class NormalWindows(Dataset[torch.Tensor]):
    """Every window that touches no event."""

    def __init__(self, recordings: Sequence[Recording]) -> None:
        self.runs = [
            (recording, run)
            for recording in recordings
            for run in normal_runs(recording.mixture.spans, recording.window_count)
        ]
        self._firsts = list(accumulate((len(run) for _, run in self.runs), initial=0))

    def __len__(self) -> int:
        return self._firsts[-1]

    def __getitem__(self, index: int) -> torch.Tensor:
        which = bisect_right(self._firsts, index) - 1
        recording, run = self.runs[which]
        offset = index - self._firsts[which]
        return torch.from_numpy(recording.windows(run[offset : offset + 1])[0])

    def typical_rms(self, sampled: int = 1000) -> float:
        """The median level of the windows that are not digital silence; 0 if all are."""
        step = len(self) // sampled + 1
        levels = [self[index].square().mean().sqrt().item() for index in range(0, len(self), step)]
        return float(np.median([level for level in levels if level] or [0]))
