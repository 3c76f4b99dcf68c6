"""A network's errors on audio, in its precision and on its device."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from audioanom.audio import mulaw
from audioanom.inference.hardware import is_fast_at_bf16
from audioanom.inference.settings import DetectorSettings
from audioanom.nets.predictor import Predictor

CPU_CHUNK, GPU_CHUNK = 1 << 13, 1 << 17  # samples in one pass; a CPU's should stay in its cache


class Prediction:
    def __init__(self, network: Predictor, settings: DetectorSettings, device: torch.device):
        self.network = network.to(device).eval()
        self.settings = settings
        self.device = device
        self.bf16 = settings.bf16 and is_fast_at_bf16(device)
        self.chunk = CPU_CHUNK if device.type == "cpu" else GPU_CHUNK
        self.chunk = max(self.chunk, 1024 * network.stride)  # or its deepest layers get few steps

    def error(self, audio: np.ndarray, wanted: slice) -> np.ndarray:
        """The waveform less the network's estimate of it."""
        scaled = self._scaled(audio)
        expected = self._run(self.network.expected_audio, mulaw.to_codes(scaled)[None])[0]
        return (scaled - expected)[wanted].cpu().numpy()

    def paper_scores(self, windows: np.ndarray) -> np.ndarray:
        """The paper's score for (windows, time): each alone, as MSE between μ-law levels."""
        scores = []
        for codes in mulaw.to_codes(self._scaled(windows)).split(
            self.chunk // windows.shape[1] or 1
        ):
            error = self._run(self.network.paper_levels, codes) - mulaw.to_levels(codes)
            scores.append(error.square().mean(dim=1))
        return torch.cat(scores).cpu().numpy()

    def _scaled(self, audio: np.ndarray) -> Tensor:
        return torch.from_numpy(audio).to(self.device) * self.settings.gain

    @torch.inference_mode()
    def _run(self, method: Callable[[Tensor], Tensor], codes: Tensor) -> Tensor:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16):
            return method(codes)
