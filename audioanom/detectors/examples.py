"""Normal audio as training examples: windows of samples, or frames of bands."""

import tempfile
from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate

import numpy as np
import torch
from torch.utils.data import Dataset

from audioanom.detectors.base import ExampleSource, NormalAudio
from audioanom.inference.stages import Stage, run_through


class NormalWindows(Dataset[tuple[torch.Tensor, int]]):
    """Every window of each scene's segments, with the number of its scene."""

    def __init__(self, scenes: Sequence[Sequence[NormalAudio]]) -> None:
        self._segments = [(one, scene) for scene, many in enumerate(scenes) for one in many]
        self._firsts = list(accumulate((one.window_count for one, _ in self._segments), initial=0))

    def __len__(self) -> int:
        return self._firsts[-1]

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        which = bisect_right(self._firsts, index) - 1
        (segment, scene), offset = self._segments[which], index - self._firsts[which]
        return torch.from_numpy(segment.window(offset)), scene

    def typical_rms(self, sampled: int = 1000) -> float:
        """The median level of the windows that are not digital silence; 0 if all are."""
        indices = range(0, len(self), len(self) // sampled + 1)
        levels = [self[index][0].square().mean().sqrt().item() for index in indices]
        return float(np.median([level for level in levels if level] or [0]))


class FrameStore:
    """Every segment's frames end to end, in a temporary file, so that memory stays flat."""

    def __init__(self, band_stage: Callable[[], Stage], bands: int, source: ExampleSource) -> None:
        rows = []
        with tempfile.TemporaryFile(dir=source.scenes[0][0].scratch_folder) as file:
            for scene, segments in enumerate(source.scenes):
                for segment in segments:
                    parts = run_through([band_stage()], segment.blocks())
                    written = sum(file.write(part.numpy().tobytes()) for part in parts)
                    rows.append((scene, written // (4 * bands)))
            file.flush()
            self.frames = np.asarray(np.memmap(file, np.float32, "r")).reshape(-1, bands)
        self.scenes, self.lengths = np.array(rows).T
        self.ends = self.lengths.cumsum()

    def segment_of(self, frames: np.ndarray | int) -> np.ndarray:
        return np.asarray(self.ends.searchsorted(frames, "right"))
