"""The trained classifier that users, `fit` and `evaluate` all name distortions with."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from audioanom.audio.reading import Audio, Source, is_silent, opened
from audioanom.errors import AudioanomError
from audioanom.inference.hardware import is_fast_at_bf16
from audioanom.inference.settings import ClassifierSettings

SILENCE = "silence"
SHORTEST_S = 0.25
BATCH = 8  # clips; more no longer fit in the cache


@dataclass(frozen=True)
class Diagnosis:
    start_s: float
    end_s: float
    label: str
    probability: float


class Classifier:
    """Picks the likeliest of its labels."""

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
        """The labels of each stretch of a file, or of an array at `sample_rate`."""
        with opened(audio, sample_rate) as source:
            return self._diagnose(source, channel)

    def probabilities(self, clips: Tensor) -> Tensor:
        """(clips, time) at the model's rate to (clips, labels)."""
        return self.activation(self.logits(clips))

    @torch.inference_mode()
    def logits(self, clips: Tensor) -> Tensor:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16):
            return self.network(clips.to(self.device)).float().cpu()

    @staticmethod
    def activation(logits: Tensor) -> Tensor:
        return logits.softmax(dim=1)

    def _diagnose(self, source: Source, channel: int | None) -> list[Diagnosis]:
        diagnoses = []
        for spans, clips in self._stretches(
            source.conformed(self.sample_rate, channel), source.name
        ):
            best = self.probabilities(torch.from_numpy(clips)).max(dim=1)
            for span, clip, chance, index in zip(spans, clips, *best, strict=True):
                answer = (SILENCE, 1.0) if is_silent(clip) else (self.labels[index], chance.item())
                diagnoses.append(Diagnosis(*span, *answer))
        return diagnoses

    def _stretches(
        self, blocks: Iterable[np.ndarray], source: str
    ) -> Iterator[tuple[list[tuple[float, float]], np.ndarray]]:
        """Batches of clips, with their starts and ends in seconds."""
        rate, start = self.sample_rate, 0
        for clips in _tiles(blocks, round(self.settings.stretch_s * rate)):
            if (length := clips.shape[1]) < SHORTEST_S * rate:
                raise AudioanomError(
                    f"{source} is too short to classify: {length / rate:.3f} s, "
                    f"where {SHORTEST_S} s is the least"
                )
            starts = range(start, start := start + len(clips) * length, length)
            yield [(at / rate, (at + length) / rate) for at in starts], clips


def _tiles(blocks: Iterable[np.ndarray], length: int) -> Iterator[np.ndarray]:
    """Batches of (clips, time, ...) that tile the audio. Under half a clip joins the one before."""
    held = next(blocks := iter(blocks))
    for block in blocks:
        held = np.concatenate([held, block])
        while len(held) >= (BATCH + 1) * length:
            yield held[: BATCH * length].reshape(BATCH, length, *held.shape[1:])
            held = held[BATCH * length :]
    if whole := max(0, (len(held) - length // 2) // length):
        yield held[: whole * length].reshape(whole, length, *held.shape[1:])
    yield held[None, whole * length :]
