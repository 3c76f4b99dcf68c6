"""The classifier of real-world faults, of which a stretch can have several or none."""

import numpy as np
import torch
from torch import Tensor, nn

from audioanom.audio.levels import is_silent
from audioanom.audio.reading import Source
from audioanom.classifiers.faults import FAULT_LABELS, WIDE_BAND_HZ
from audioanom.classifiers.faults.views import repeated_to, two_views
from audioanom.inference.classifier import Classifier
from audioanom.inference.diagnoses import SILENCE, Diagnosis
from audioanom.inference.settings import ClassifierSettings

PRESENCE_THRESHOLD = 0.5  # the probability from which a fault is reported
# The network ignores level, so it would call the room tone of a pause noise.
STEADY_DB = 14  # the most that a pause's loudest cell is above its lower quartile
QUIET_DBFS = -55
PAUSE_DB, FAINT_DB = 22, 45  # below the file's speech, if steady; and whether steady or not
CELL = 800  # samples: 50 ms


class FaultClassifier(Classifier):
    def __init__(self, network: nn.Module, settings: ClassifierSettings, device: torch.device):
        if settings.labels != list(FAULT_LABELS):
            raise ValueError("its labels are not the faults")
        super().__init__(network, settings, device)
        self.min_input_s = settings.stretch_s  # `logits` repeats a shorter clip
        self.export_samples = 2 * self.sample_rate + 1

    def logits(self, clips: Tensor) -> Tensor:
        return super().logits(repeated_to(clips, round(self.settings.stretch_s * self.sample_rate)))

    @staticmethod
    def activation(logits: Tensor) -> Tensor:
        return logits.sigmoid()

    def _diagnose(self, source: Source, channel: int | None) -> list[Diagnosis]:
        views = two_views(source.resampled(source.rate, channel), source.rate, self.sample_rate)
        stretches = [
            (span, probabilities.tolist(), _level_and_range_db(clip[:, 0]))
            for span, clip, probabilities in self._stretches(views, source.name)
        ]
        diagnoses, pauses = [], _pauses(*np.transpose([loudness for *_, loudness in stretches]))
        for (span, probabilities, _), is_pause in zip(stretches, pauses, strict=True):
            if source.rate < 2 * WIDE_BAND_HZ:
                probabilities[FAULT_LABELS.index("band_limited")] = 1.0
            found = [(SILENCE, 1.0)] if is_pause else _found(probabilities)
            diagnoses += [Diagnosis(*span, *one) for one in found]
        return diagnoses


def reported(probabilities: np.ndarray) -> np.ndarray:
    """Whether each label gets a row: (..., labels)."""
    faults = probabilities[..., 1:] >= PRESENCE_THRESHOLD
    return np.concatenate([~faults.any(axis=-1, keepdims=True), faults], axis=-1)


def _found(row: list[float]) -> list[tuple[str, float]]:
    found = [(FAULT_LABELS[index], row[index]) for index in np.flatnonzero(reported(np.array(row)))]
    return sorted(found, key=lambda pair: -pair[1])


def _level_and_range_db(clip: np.ndarray) -> tuple[float, float]:
    if is_silent(clip):
        return -200, 0
    power = clip[: len(clip) // CELL * CELL].reshape(-1, CELL).var(axis=1) + 1e-14
    return 10 * np.log10(power.mean()), 10 * np.log10(power.max() / np.sort(power)[len(power) // 4])


def _pauses(level_db: np.ndarray, range_db: np.ndarray) -> np.ndarray:
    """Steady and quiet, or too faint to be heard beside the rest of the file."""
    below_db = np.quantile(level_db, 0.9, method="higher") - level_db
    is_quiet = (level_db < QUIET_DBFS) | (below_db > PAUSE_DB)
    return (is_quiet & (range_db < STEADY_DB)) | (below_db > FAINT_DB)
