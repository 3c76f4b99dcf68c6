"""The DCASE 2020 baseline's score: its error on five log-mel frames, over the usual error."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import torch
from torch import Tensor
from torch.utils.data import Dataset
from torchaudio.functional import melscale_fbanks

from audioanom.audio.exportable import power_spectrum, windows_at
from audioanom.audio.features import neighbours
from audioanom.detectors.base import ExampleSource, NormalAudio, TrainableScorer, with_shapes
from audioanom.detectors.dcase_ae.examples import StackedFrames
from audioanom.detectors.dcase_ae.network import STACKED_FRAMES
from audioanom.detectors.examples import FrameStore
from audioanom.inference.events import Frames
from audioanom.inference.stages import Stage, run_through

POWER_FLOOR = 2.2e-16  # float64's epsilon


class ReconstructionScorer(TrainableScorer):
    exports_to_onnx = True

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        rate, bands = self.settings.sample_rate, self.settings.scoring.bands
        self._taper = torch.hann_window(2 * self.frame)
        self._filters = melscale_fbanks(
            self.frame + 1, *self.band_hz, bands, rate, "slaney", "slaney"
        )

    @property
    def shortest(self) -> int:
        return 2 * self.frame

    @classmethod
    def examples(cls, scorers: Sequence[Self], source: ExampleSource) -> Dataset:
        first = scorers[0]
        return StackedFrames(FrameStore(first.band_stage, first.settings.scoring.bands, source))

    def calibrate(self, train: Iterable[NormalAudio], held_out: Sequence[NormalAudio]) -> None:
        self.calibration = {"usual_error": torch.tensor(1.0)}
        errors = [part for one in held_out for part in run_through(self.stages(), one.blocks())]
        self.calibration = {"usual_error": torch.cat(errors).median()}

    def load_calibration(self, stored: dict[str, Tensor]) -> None:
        self.calibration = with_shapes(stored, usual_error=())

    def clip_score(self, frames: Frames) -> float:
        return float(frames.score.mean())  # as the challenge's baseline ranks clips

    def band_stage(self) -> Stage:
        return Stage.of_frames(self._decibels, self.frame, 1024)

    def stages(self, follow_drift_s: float | None = None) -> list[Stage]:
        return [
            self.band_stage(),
            Stage(self._error, STACKED_FRAMES // 2, STACKED_FRAMES // 2, chunk=1024),
            Stage(self.smooth, self.smoothing_reach, self.smoothing_reach),
        ]

    def _decibels(self, audio: Tensor, wanted: slice) -> Tensor:
        """Windows of two frames, centred on each; at the edges they move inwards."""
        frames = torch.arange((wanted.stop - wanted.start) // self.frame) * self.frame
        starts = (wanted.start + frames - self.frame // 2).clamp(max=audio.shape[0] - self.shortest)
        windows = windows_at(audio, starts.clamp(min=0), self.shortest)
        power = power_spectrum(windows * (self._taper * self.settings.gain))
        return 10 * (power @ self._filters + POWER_FLOOR).log10()

    def _error(self, frames: Tensor, wanted: slice) -> Tensor:
        firsts = torch.arange(wanted.start, wanted.stop) - STACKED_FRAMES // 2
        errors = self.network(neighbours(frames, firsts, STACKED_FRAMES).flatten(1), self.scene)
        return errors / self.calibration["usual_error"]
