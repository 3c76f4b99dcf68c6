"""The distance from each window's embedding to the nearest normal one, over the usual distance.

The memory of normal embeddings is a k-center coreset, as in PatchCore (Roth et al., 2022).
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any, cast

import torch
from torch import Tensor

from audioanom.detectors.base import NormalAudio, TrainableScorer, with_shapes
from audioanom.detectors.coreset import kcenter_coreset
from audioanom.detectors.embedding import EmbeddingConfig
from audioanom.errors import AudioanomError, inform, warn
from audioanom.inference.stages import Stage, run_through

BATCH_WINDOWS = 32
# Of an embedding's length. Held-out audio that repeats the training audio is at distance 0.
MIN_USUAL_DISTANCE = 1e-2


class NearestNeighbourScorer(TrainableScorer):
    needs_threads = True
    scores_on_gpu = True

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._config = cast(EmbeddingConfig, self.settings.network)
        self._window = max(self.frame, round(self._config.window_s * self.settings.sample_rate))

    @property
    def shortest(self) -> int:
        return self._window

    def prepare(self, train: Iterable[NormalAudio], held_out: Sequence[NormalAudio]) -> None:
        if self.network.model is not None:  # all scenes share it
            return
        self.network.fetch(self._config.encoder, self._config.layers)
        if (rate := self.network.sample_rate) < self.settings.sample_rate:
            warn(f"{self._config.encoder} hears nothing above {rate / 2:g} Hz")

    def calibrate(self, train: Iterable[NormalAudio], held_out: Sequence[NormalAudio]) -> None:
        memory = self._memory_of(train)
        distances = torch.cat([_nearest(one, memory) for one in self._embeddings(held_out)])
        least = MIN_USUAL_DISTANCE * memory.norm(dim=1).median()
        self.calibration = {"memory": memory, "usual_distance": distances.median().maximum(least)}

    def load_calibration(self, stored: dict[str, Tensor]) -> None:
        channels = self.network.model.config.hidden_size
        self.calibration = with_shapes(stored, memory=(None, channels), usual_distance=())
        if self.calibration["usual_distance"] <= 0:
            raise ValueError("its usual distance is not positive")

    def stages(self, follow_drift_s: float | None = None) -> list[Stage]:
        return [
            self._embedding_stage(),
            Stage(self._score),
            Stage(self.smooth, self.smoothing_reach, self.smoothing_reach),
        ]

    def _embedding_stage(self) -> Stage:
        after = max(self._window - self.frame, self.frame)
        return Stage(self._embed, self._window, after, self.frame, BATCH_WINDOWS * self.frame)

    def _embed(self, audio: Tensor, wanted: slice) -> Tensor:
        """A window centred on each frame. At the edges it moves inwards: padding is unusual."""
        frames = torch.arange(wanted.start, wanted.stop - self.frame + 1, self.frame)
        latest = len(audio) - self._window
        starts = (frames - (self._window - self.frame) // 2).clamp(0, latest)
        starts[len(audio) - frames < 2 * self.frame] = latest  # the last frame takes the remainder
        windows = audio.unfold(0, self._window, 1)[starts] * self.settings.gain
        return self.network(windows, self.settings.sample_rate)

    def _score(self, embeddings: Tensor, wanted: slice) -> Tensor:
        distances = _nearest(embeddings[wanted], self.calibration["memory"])
        return distances / self.calibration["usual_distance"]

    def _embeddings(self, segments: Iterable[NormalAudio]) -> Iterator[Tensor]:
        used = skipped = 0
        for segment in segments:
            if any(total >= self._window for total in accumulate(map(len, segment.blocks()))):
                used += 1
                yield from run_through([self._embedding_stage()], segment.blocks())
            else:
                skipped += 1
        if not used:
            raise AudioanomError("the normal audio is in pieces shorter than model.window_s")
        if skipped:
            inform(f"Skipped {skipped} pieces of normal audio shorter than model.window_s.")

    def _memory_of(self, segments: Iterable[NormalAudio]) -> Tensor:
        """Thinned whenever it has doubled, so time is linear in the audio and space is fixed."""
        size, parts, held = self._config.memory_size, [], 0
        for embeddings in self._embeddings(segments):
            parts.append(embeddings)
            if (held := held + len(embeddings)) >= 2 * size:
                parts, held = [_thinned(torch.cat(parts), size)], size
        return _thinned(torch.cat(parts), size)


def _thinned(points: Tensor, size: int) -> Tensor:
    return points if len(points) <= size else points[kcenter_coreset(points, [0], size - 1)]


def _nearest(points: Tensor, memory: Tensor) -> Tensor:
    # In float32, the matrix product inside cdist rounds small distances differently for each batch.
    return torch.cdist(points.double(), memory.double()).amin(dim=1).float()
