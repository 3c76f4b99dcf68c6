"""What a detector asks of every way of scoring."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from audioanom.audio.features import LogMel, mel_filters
from audioanom.inference.settings import DetectorSettings
from audioanom.inference.stages import Stage


class NormalAudio(Protocol):
    def blocks(self) -> Iterable[np.ndarray]:
        """One unbroken stretch, at the model's rate."""


class Scorer(ABC):
    """A network, and what was measured on one scene's normal audio."""

    calibrates_first = False  # before training, since the network's input depends on it
    hears_lasting_changes = True
    least_judged_s = 0.25  # in less, having no event would mean nothing

    def __init__(
        self, network: Any, settings: DetectorSettings, scene: int, device: torch.device
    ) -> None:
        self.network, self.settings, self.device = network, settings, device
        self.scene = torch.tensor([scene])
        self.calibration: dict[str, Tensor] = {}
        # A multiple of 32 samples keeps the FFT quick.
        self.frame = 32 * round(settings.scoring.frame_s * settings.sample_rate / 32)

    @property
    def shortest(self) -> int:
        """The fewest samples that can be scored."""
        return self.frame

    def frames_in(self, seconds: float) -> float:
        return seconds / (self.frame / self.settings.sample_rate)

    @abstractmethod
    def calibrate(self, train: Iterable[NormalAudio], held_out: Sequence[NormalAudio]) -> None:
        """Fill `calibration`."""

    @abstractmethod
    def calibration_shapes(self) -> dict[str, tuple[int, ...]]: ...

    @abstractmethod
    def stages(self, follow_drift_s: float | None = None) -> list[Stage]:
        """From audio at the model's rate to a score for each frame: about 1 where it is normal."""

    def spectra(self) -> LogMel:
        """The bands that a report shows."""
        rate, size = self.settings.sample_rate, 32 * round(self.settings.sample_rate / 500)
        return LogMel(size, mel_filters(rate, size, 96, (0, rate / 2)))

    def usual_spectrum(self, before: Tensor, during: Tensor) -> Tensor:
        """What an event should have sounded like, from the median `spectra` before and in it."""
        return before

    def cutoff_hz(self, audio: Tensor) -> float | None:
        """Where a filter has taken from `audio` a top band that the training audio had."""
        return None
