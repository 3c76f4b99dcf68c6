"""The trained classifier that users, `fit` and `evaluate` all name distortions with."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from audioanom.audio.reading import Audio, is_silent, opened
from audioanom.errors import AudioanomError
from audioanom.inference.hardware import is_fast_at_bf16
from audioanom.inference.settings import ClassifierSettings

SILENCE = "silence"
SHORTEST_S = 0.25
BATCH = 16


@dataclass(frozen=True)
class Diagnosis:
    start_s: float
    end_s: float
    label: str
    probability: float


class Classifier:
    def __init__(self, network: nn.Module, settings: ClassifierSettings, device: torch.device):
        self.network = network.to(device).eval()
        self.settings = settings
        self.labels = settings.labels
        self.sample_rate = settings.sample_rate
        self.device = device
        self.bf16 = settings.bf16 and is_fast_at_bf16(device)

    def classify(
        self, audio: Audio, sample_rate: float | None = None, *, channel: int | None = None
    ) -> list[Diagnosis]:
        """The likeliest label for each stretch of a file, or of an array at `sample_rate`."""
        with opened(audio, sample_rate) as source:
            return self._classify(source.conformed(self.sample_rate, channel), source.name)

    def _classify(self, blocks: Iterable[np.ndarray], source: str) -> list[Diagnosis]:
        rate, start, diagnoses = self.sample_rate, 0, []
        for clips in _stretches(blocks, round(self.settings.stretch_s * rate)):
            length = clips.shape[1]
            if length < SHORTEST_S * rate:
                raise AudioanomError(
                    f"{source} is too short to classify: {length / rate:.3f} s, "
                    f"where {SHORTEST_S} s is the least"
                )
            best = self.probabilities(torch.from_numpy(clips)).max(dim=1)
            for clip, index, chance in zip(clips, best.indices, best.values.tolist(), strict=True):
                answer = (SILENCE, 1.0) if is_silent(clip) else (self.labels[index], chance)
                diagnoses.append(Diagnosis(start / rate, (start + length) / rate, *answer))
                start += length
        return diagnoses

    @torch.inference_mode()
    def probabilities(self, clips: Tensor) -> Tensor:
        """(clips, time) at the model's rate to (clips, labels)."""
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16):
            logits = self.network(clips.to(self.device))
        return logits.float().softmax(dim=1).cpu()


def _stretches(blocks: Iterable[np.ndarray], length: int) -> Iterator[np.ndarray]:
    """Batches of (clips, time) that tile the audio. Under half a stretch joins the one before."""
    held = np.empty(0, np.float32)
    for block in blocks:
        held = np.concatenate([held, block])
        while len(held) >= (BATCH + 1) * length:
            yield held[: BATCH * length].reshape(BATCH, length)
            held = held[BATCH * length :]
    whole = max(0, (len(held) - length // 2) // length)
    if whole:
        yield held[: whole * length].reshape(whole, length)
    yield held[None, whole * length :]
