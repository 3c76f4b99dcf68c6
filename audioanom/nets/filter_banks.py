"""The features of TCAN and its baselines, computed inside the model."""

import torch
from torch import Tensor, nn
from torchaudio.transforms import MelSpectrogram

from audioanom.nets import SPEECH_RATE

BANDS = 40


def unit_level(audio: Tensor) -> Tensor:
    """Each clip at an RMS of 1, so that no answer depends on the recording level."""
    return audio / audio.square().mean(dim=1, keepdim=True).sqrt().clamp(min=1e-10)


class FilterBanks(nn.Module):
    """(batch, time) audio to (batch, frames, 40): 32 ms windows, every 16 ms, standardised."""

    def __init__(self) -> None:
        super().__init__()
        self.mel = MelSpectrogram(SPEECH_RATE, 512, hop_length=256, n_mels=BANDS, center=False)
        self.standardise = nn.BatchNorm1d(BANDS, affine=False)

    def forward(self, audio: Tensor) -> Tensor:
        with torch.autocast(audio.device.type, enabled=False):
            return self.standardise((self.mel(unit_level(audio)) + 1e-6).log()).mT
