"""The trained classifier that users, `fit` and `evaluate` all name distortions with."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import torch
from torch import Tensor, nn

from audioanom.audio.levels import is_silent
from audioanom.audio.reading import MIN_GAP_S, AudioInput, Source, opened
from audioanom.errors import AudioanomError
from audioanom.inference.diagnoses import SILENCE, Diagnosis
from audioanom.inference.hardware import is_fast_at_bf16, on_each_core
from audioanom.inference.settings import ClassifierSettings

MIN_AUDIO_S = 0.25
BATCH_CLIPS = 16


class Classifier:
    """Picks the likeliest of its labels."""

    def __init__(self, network: nn.Module, settings: ClassifierSettings, device: torch.device):
        self.network = network.to(device).eval()
        self.settings = settings
        self.labels = settings.labels
        self.sample_rate = settings.sample_rate
        self.device = device
        self.bf16 = settings.bf16 and is_fast_at_bf16(device)
        self.min_input_s = MIN_AUDIO_S  # of the network
        self.export_samples = self.sample_rate // 8  # traced for ONNX; few, since an LSTM is slow

    def classify(
        self, audio: AudioInput, sample_rate: float | None = None, *, channel: int | None = None
    ) -> list[Diagnosis]:
        """The labels of each stretch of a file, or of an array at `sample_rate`."""
        with opened(audio, sample_rate) as timeline:
            parts = timeline.map_parts(lambda part: self._diagnose(part, channel))
        diagnoses: list[Diagnosis] = []
        for at_s, rows in parts:
            if at_s - (end_s := diagnoses[-1].end_s if diagnoses else 0) > MIN_GAP_S:
                diagnoses.append(Diagnosis(end_s, at_s, SILENCE, 1.0))  # nothing to judge
            diagnoses += [replace(r, start_s=at_s + r.start_s, end_s=at_s + r.end_s) for r in rows]
        return diagnoses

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
        diagnoses, blocks = [], source.resampled(self.sample_rate, channel)
        for span, clip, probabilities in self._stretches(blocks, source.name):
            best = self.labels[probabilities.argmax()], float(probabilities.max())
            diagnoses.append(Diagnosis(*span, *((SILENCE, 1.0) if is_silent(clip) else best)))
        return diagnoses

    def _stretches(
        self, blocks: Iterable[np.ndarray], source: str
    ) -> Iterator[tuple[tuple[float, float], np.ndarray, np.ndarray]]:
        """Each one's start and end in seconds, its audio, and its probabilities."""
        rate, start = self.sample_rate, 0

        def judged(clips: np.ndarray) -> Iterable[tuple[np.ndarray, np.ndarray]]:
            if (seconds := clips.shape[1] / rate) < MIN_AUDIO_S:
                raise AudioanomError(
                    f"{source} is too short to classify: {seconds:.3f} s, "
                    f"where {MIN_AUDIO_S} s is the least"
                )
            return zip(clips, self.probabilities(torch.from_numpy(clips)).numpy(), strict=True)

        batches = _tiles(blocks, round(self.settings.stretch_s * rate))
        for clip, probabilities in chain.from_iterable(on_each_core(judged, batches, self.device)):
            yield (start / rate, (start + len(clip)) / rate), clip, probabilities
            start += len(clip)


def _tiles(blocks: Iterable[np.ndarray], length: int) -> Iterator[np.ndarray]:
    """Batches of (clips, time, ...) that tile the audio. Under half a clip joins the one before."""
    held = next(blocks := iter(blocks))
    for block in blocks:
        held = np.concatenate([held, block])
        while len(held) >= (BATCH_CLIPS + 1) * length:
            yield held[: BATCH_CLIPS * length].reshape(BATCH_CLIPS, length, *held.shape[1:])
            held = held[BATCH_CLIPS * length :]
    if whole := max(0, (len(held) - length // 2) // length):
        yield held[: whole * length].reshape(whole, length, *held.shape[1:])
    yield held[None, whole * length :]
