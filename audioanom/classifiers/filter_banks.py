"""The features of TCAN and its baselines, computed inside the model."""

import torch
from torch import Tensor, nn
from torchaudio.transforms import MelSpectrogram

from audioanom.audio.exportable import power_spectrum
from audioanom.classifiers.config import SPEECH_RATE

BANDS, WINDOW, HOP = 40, 512, 256


def unit_level(audio: Tensor) -> Tensor:
    """Each clip at an RMS of 1, so that no answer depends on the recording level."""
    return audio / audio.square().mean(dim=1, keepdim=True).sqrt().clamp(min=1e-10)


class FilterBanks(nn.Module):
    """(batch, time) audio to (batch, frames, 40): 32 ms windows, every 16 ms, standardised."""

    def __init__(self) -> None:
        super().__init__()
        self.mel = MelSpectrogram(SPEECH_RATE, WINDOW, hop_length=HOP, n_mels=BANDS, center=False)
        self.standardise = nn.BatchNorm1d(BANDS, affine=False)

    def forward(self, audio: Tensor) -> Tensor:
        """In place of audio it takes `log_bands(audio)`, which a loader's workers can compute."""
        bands = self.log_bands(audio) if audio.dim() == 2 else audio
        return self.standardise(bands.flatten(0, 1)).view(bands.shape)

    def log_bands(self, audio: Tensor) -> Tensor:
        with torch.autocast(audio.device.type, enabled=False):
            # Calling `mel` would take half as long again, over roots that it then squares.
            frames = unit_level(audio).unfold(1, WINDOW, HOP) * self.mel.spectrogram.window
            return (power_spectrum(frames) @ self.mel.mel_scale.fb + 1e-6).log()
